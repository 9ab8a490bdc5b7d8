"""The file: terms as nodes, with the inputs, the outputs and the metadata."""

import graphlib
import json
from collections.abc import Mapping, Set
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from dtbdd import limits
from dtbdd.errors import UnsupportedError, require
from dtbdd.formats.onnx.expressions import ML, Operand, Term, op
from dtbdd.formats.onnx.graph import FEATURE_NAMES, PRODUCER
from dtbdd.formats.onnx.writer.columns import Columns, Port
from dtbdd.formats.onnx.writer.like import Outside, Signature
from dtbdd.formats.onnx.writer.outputs import computed_in, outputs
from dtbdd.space.features import Naming
from dtbdd.trees.model import Model
from dtbdd.version import VERSION

_OPSETS, _IR_VERSION = {"": 18, ML: 5}, 10


class Written(NamedTuple):
    """The bytes of a graph, and how to call it. `columns` names what its inputs hold, in order."""

    data: bytes
    inputs: list[Port]
    outputs: list[Port]
    columns: list[str]
    by_code: bool  # Categories that have codes are given as those.


def write(
    model: Model,
    dtype: str,
    labels_only: bool,
    by_code: bool,
    none_is_missing: Set[int],
    metadata: Mapping[str, str],
    like: Signature | None = None,
) -> Written:
    """The graph for `model`, with numbers of `dtype` as its inputs. Nothing here proves it right."""
    onnx = require("onnx", "writing ONNX", "dtbdd[onnx]")
    columns = Columns(
        model.schema, model.nodes.splits, np.dtype(dtype).type, computed_in(model), by_code, none_is_missing
    )
    names = columns.names if like is None else list(like.slots(model))
    if model.schema.naming is not Naming.POSITIONS:
        metadata = {**metadata, FEATURE_NAMES: json.dumps(names)}
    opsets = [onnx.helper.make_opsetid(*entry) for entry in _OPSETS.items()]
    proto = onnx.ModelProto(ir_version=_IR_VERSION, opset_import=opsets)
    proto.producer_name, proto.producer_version, proto.graph.name = PRODUCER, VERSION, "model"
    onnx.helper.set_model_props(proto, {**metadata, "dtbdd_version": proto.producer_version})
    try:
        results = outputs(model, columns, labels_only)
        if like is None:
            inputs, builder = columns.ports, _Builder(onnx, proto.graph, columns.ports, {})
            ports = builder.finish(results)
            proto.graph.input.extend(map(builder.declared, inputs))
            proto.graph.output.extend(map(builder.declared, ports))
        else:
            inputs, builder = like.inputs, _Builder(onnx, proto.graph, like.inputs, like.feeds(model, columns.ports))
            ports = builder.finish(like.results(model, results))
            proto.graph.input.extend(like.declared_inputs)
            proto.graph.output.extend(like.declared_outputs)
    except UnicodeError:
        raise UnsupportedError("a name, a category or a label is not valid Unicode, which ONNX requires") from None
    limits.check(proto.ByteSize(), limits.FILE_BYTES, "bytes")
    data = proto.SerializeToString()
    onnx.checker.check_model(data, full_check=True)
    return Written(data, inputs, ports, names, by_code)


class _Builder:
    """`feeds` has what stands for our own inputs, where the graph has others."""

    def __init__(self, onnx: Any, graph: Any, inputs: list[Port], feeds: Mapping[str, Operand]) -> None:
        self._feeds = feeds
        self._onnx, self._graph, self._taken, self._numbers = onnx, graph, {port.name for port in inputs}, count()
        self._names: dict[int, str] = {}  # By the identity of a term or a constant.

    def finish(self, results: Mapping[Port, Operand]) -> list[Port]:
        """Add all that the results need. Returns their ports, renamed where a column has taken the name."""
        ends = [
            own if isinstance(own, Term) and own.op == "ZipMap" else op("Identity", own) for own in results.values()
        ]
        ports = [port._replace(name=self._name(end, port.name)) for port, end in zip(results, ends, strict=True)]
        needs, pending = dict[Term, list[Term]](), list(ends)
        while pending:
            if (term := pending.pop()) not in needs:
                needs[term] = [given for given in self._inputs(term) if isinstance(given, Term)]
                pending += needs[term]
        for term in graphlib.TopologicalSorter(needs).static_order():
            node = self._graph.node.add(
                op_type=term.op, domain=term.domain, input=map(self._tensor, self._inputs(term))
            )
            node.output.append(self._name(term, term.name or f"{term.op}_{next(self._numbers)}"))
            node.attribute.extend(self._attribute(*entry) for entry in term.attributes.items())
        return ports

    def _inputs(self, term: Term) -> list[Operand]:
        is_ours = (isinstance(given, str) and not isinstance(given, Outside) for given in term.inputs)
        return [self._feeds.get(str(own), own) if ours else own for own, ours in zip(term.inputs, is_ours, strict=True)]

    def _name(self, thing: Operand, wanted: str) -> str:
        if id(thing) not in self._names:
            while wanted in self._taken:
                wanted += "_"
            self._taken.add(self._names.setdefault(id(thing), wanted))
        return self._names[id(thing)]

    def _tensor(self, operand: Operand) -> str:
        if isinstance(operand, np.ndarray) and id(operand) not in self._names:
            name = self._name(operand, f"constant_{next(self._numbers)}")
            self._graph.initializer.append(self._onnx.numpy_helper.from_array(operand, name))
        return operand if isinstance(operand, str) else self._names[id(operand)]

    def _attribute(self, name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype == np.int64 and not name.endswith("_tensor"):
            # The helper would look at each entry.
            return self._onnx.AttributeProto(name=name, type=self._onnx.AttributeProto.INTS, ints=value.tolist())
        tensor = isinstance(value, np.ndarray)
        return self._onnx.helper.make_attribute(name, self._onnx.numpy_helper.from_array(value) if tensor else value)

    def declared(self, port: Port) -> Any:
        kind = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(object if port.dtype == "string" else port.dtype))
        return self._onnx.helper.make_tensor_value_info(port.name, kind, ["N", *filter(None, [port.width])])
