"""The inputs and outputs of another graph, put round ours, so that the service which calls that need not change."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dtbdd.errors import InputError, UnsupportedError, require
from dtbdd.formats.onnx.expressions import ML, Operand, Term, cast, op
from dtbdd.formats.onnx.writer.columns import TABLE, Port
from dtbdd.space.features import Naming
from dtbdd.space.matching import shortlist
from dtbdd.space.names import match_names
from dtbdd.space.values import Value, spell
from dtbdd.trees.model import Model

_FLOATS, _INTEGERS = ("float32", "float64"), ("int32", "int64")
_MAPS = "maps"  # The type of what a ZipMap gives.


class Outside(str):
    """The name of one of the other graph's inputs, which may also be that of one of ours."""


class Slot(NamedTuple):
    """A column of an input."""

    port: Port
    at: int

    @property
    def name(self) -> str:
        """As the reader calls it."""
        return self.port.name if (self.port.width or 1) == 1 else f"{self.port.name}[{self.at}]"


class Signature:
    """`inputs` and `outputs` have a width of None where they have one axis, and of 0 where the file leaves it open."""

    def __init__(self, data: bytes) -> None:
        self._onnx = require("onnx", "writing ONNX", "dtbdd[onnx]")
        from google.protobuf.message import DecodeError

        try:
            self.stock = self._onnx.load_model_from_string(data)
        except DecodeError:
            raise InputError("this is no ONNX graph, or it is cut off") from None
        graph = copy.deepcopy(self.stock.graph)  # Its outputs' shapes are put right below.
        constants = {tensor.name for tensor in graph.initializer}
        self.declared_inputs = [entry for entry in graph.input if entry.name not in constants]
        self.declared_outputs = list(graph.output)
        if not self.declared_inputs or not self.declared_outputs:
            raise InputError("this is no ONNX graph with inputs and outputs")
        self._makers = {name: node for node in graph.node for name in node.output}
        for entry in self.declared_outputs:
            self._declare_as_returned(entry)
        self.inputs, self.outputs = ([*map(self._port, own)] for own in (self.declared_inputs, self.declared_outputs))
        self.classes, self._keys = (_labels(graph, kind) for kind in ("TreeEnsembleClassifier", "ZipMap"))
        for port in self.inputs:
            if port.dtype not in (*_FLOATS, *_INTEGERS, "string"):
                raise UnsupportedError(f"the input {spell(port.name)} is of {port.dtype}, which is not written")
        if len(floats := {port.dtype for port in self.inputs} & {*_FLOATS}) > 1:
            raise UnsupportedError("inputs of both float32 and float64 are not written, as a proof is for one type")
        self.dtype = floats.pop() if floats else "float64"

    def _declare_as_returned(self, entry: Any) -> None:
        """Of a regressor's output, CatBoost declares an axis too few, and skl2onnx one column for several."""
        node, axes = self._makers.get(entry.name), entry.type.tensor_type.shape.dim
        if node is None or node.op_type != "TreeEnsembleRegressor":
            return
        width = next((attribute.i for attribute in node.attribute if attribute.name == "n_targets"), 1)
        if len(axes) == 1:
            axes.add(dim_value=width)
        elif len(axes) == 2 and axes[1].dim_value:
            axes[1].dim_value = width

    @property
    def is_classifier(self) -> bool:
        return bool(self.classes or self._keys) or len(self.outputs) > 1

    def _port(self, entry: Any) -> Port:
        if entry.type.sequence_type.elem_type.HasField("map_type"):
            return Port(entry.name, _MAPS, None)
        tensor = entry.type.tensor_type
        if not tensor.elem_type or len(tensor.shape.dim) > 2:
            raise UnsupportedError(f"{spell(entry.name)} is neither a column nor a table")
        dtype = self._onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        widths = [size.dim_value for size in tensor.shape.dim[1:]] if tensor.HasField("shape") else [0]
        return Port(entry.name, "string" if dtype.kind == "O" else dtype.name, widths[0] if widths else None)

    @property
    def takes_words(self) -> bool:
        return any(port.dtype == "string" for port in self.inputs)

    def goes_by_name(self, model: Model) -> bool:
        one_each = all((port.width or 1) == 1 for port in self.inputs)
        return one_each and len(self.inputs) > 1 and model.schema.naming is not Naming.POSITIONS

    def slots(self, model: Model) -> dict[str, Slot]:
        """Where each of the model's columns comes from. One that no tree reads may be absent."""
        names, ports = model.schema.names, self.inputs
        if len(ports) == 1 and ports[0].width == 0:
            ports = [ports[0]._replace(width=len(names))]
        slots = [Slot(port, at) for port in ports for at in range(port.width or 1)]
        if not self.goes_by_name(model):
            if len(slots) != len(names):
                raise UnsupportedError(f"the model has {len(names):,} columns, and the other graph {len(slots):,}")
            return dict(zip(names, slots, strict=True))
        places = match_names(names, [slot.name for slot in slots])
        found = {name: slots[at] for name, at in zip(names, places, strict=True) if at is not None}
        read = model.schema.per_input(np.bincount(model.nodes.splits.feature, minlength=len(model.schema.tested)))
        if absent := [name for name, count in zip(names, read, strict=True) if count and name not in found]:
            raise UnsupportedError(f"the other graph has no input for {shortlist(absent)}")
        return found

    def feeds(self, model: Model, ours: Sequence[Port]) -> dict[str, Operand]:
        """What stands for each of our own inputs."""
        slots, names = self.slots(model), model.schema.names
        if [port.name for port in ours] != [TABLE] or ours[0].dtype == "string":
            return {port.name: self._column(slots[port.name], port) for port in ours if port.name in slots}
        if len(self.inputs) == 1 and self.inputs[0].width is not None:
            return {TABLE: self._typed(Outside(self.inputs[0].name), self.inputs[0], ours[0])}
        numbers = {name: slot for name, slot in slots.items() if slot.port.dtype != "string"}
        tested = (names[at] for at in np.unique(model.nodes.splits.feature).tolist() if at < len(names))
        if words := [name for name in tested if name not in numbers] or ([] if numbers else names):
            raise UnsupportedError(f"the model takes numbers in {shortlist(words)}, and the other graph words")
        columns = {name: self._column(slot, ours[0]) for name, slot in numbers.items()}
        unread = next(iter(columns.values()))
        return {TABLE: op("Concat", *(columns.get(name, unread) for name in names), axis=1)}

    def _column(self, slot: Slot, ours: Port) -> Operand:
        column: Operand = Outside(slot.port.name)
        if slot.port.width is None:
            column = op("Reshape", column, [-1, 1])
        elif slot.port.width > 1:
            column = op("Gather", column, [slot.at], axis=1)
        return self._typed(column, slot.port, ours)

    def _typed(self, given: Operand, theirs: Port, ours: Port) -> Operand:
        if (theirs.dtype == "string") != (ours.dtype == "string"):
            raise UnsupportedError(
                f"the other graph's {spell(theirs.name)} is of {theirs.dtype}, where the model takes {ours.dtype}"
            )
        return given if theirs.dtype == ours.dtype else cast(given, np.dtype(ours.dtype).type)

    def label_output(self, model: Model) -> Port | None:
        """Of two outputs the first that is no map. A lone one of floats is the scores, if the model has any."""
        tensors = [port for port in self.outputs if port.dtype != _MAPS]
        if exact := [port for port in tensors if port.dtype not in _FLOATS]:
            return exact[0]
        is_label = model.classes is not None and (len(self.outputs) > 1 or not model.outputs)
        return min(tensors, key=lambda port: port.width or 0) if tensors and is_label else None

    def values_output(self, model: Model) -> Port | None:
        others = [port for port in self.outputs if port != self.label_output(model)]
        if len(others) > 1 or (others and others[0].dtype not in (*_FLOATS, _MAPS)):
            raise UnsupportedError(f"only a label and scores are written, and not {spell(others[-1].name)}")
        return others[0] if others else None

    def results(self, model: Model, ours: Mapping[Port, Operand]) -> dict[Port, Operand]:
        """The other graph's outputs, in its order."""
        label = next((result for port, result in ours.items() if port.width is None), None)
        values = next(((port.width, result) for port, result in ours.items() if port.width), None)
        found: dict[Port, Operand] = {}
        for port in self.outputs:
            if port == self.label_output(model) and isinstance(label, Term):
                found[port] = _as_label(label, port)
            elif port == self.values_output(model) and values is not None:
                found[port] = self._as_values(model, *values, port)
            else:
                raise UnsupportedError(f"the model gives nothing for the other graph's output {spell(port.name)}")
        return found

    def _as_values(self, model: Model, width: int, values: Operand, port: Port) -> Operand:
        if port.dtype == _MAPS:
            keys = self._keys or model.classes or ()
            if len(keys) != width:
                raise UnsupportedError(f"{spell(port.name)} has {len(keys)} keys, and the model {width} scores")
            if model.classes is not None and set(keys) == set(model.classes) and keys != model.classes:
                raise UnsupportedError(f"{spell(port.name)} lists the classes in another order than the model")
            attribute = "classlabels_strings" if isinstance(keys[0], str) else "classlabels_int64s"
            return Term("ZipMap", (cast(values, np.float32),), {attribute: list(keys)}, ML)
        if port.width not in (0, width) and (port.width, width) != (None, 1):
            raise UnsupportedError(f"{spell(port.name)} has {port.width or 1} columns, and the model gives {width}")
        values = cast(values, np.float32) if port.dtype == "float32" else values
        return op("Reshape", values, [-1]) if port.width is None else values


def _as_label(label: Term, port: Port) -> Operand:
    classes, place = label.inputs
    assert isinstance(classes, np.ndarray)
    are_words = classes.dtype == object
    typed = classes if are_words or port.dtype == "string" else classes.astype(port.dtype)
    if are_words != (port.dtype == "string") or (typed != classes).any():
        raise UnsupportedError(f"{spell(port.name)} is of {port.dtype}, and cannot hold {shortlist(classes.tolist())}")
    picked = op("Gather", typed, place)
    return op("Reshape", picked, [-1, 1]) if port.width else picked


def _labels(graph: Any, operator: str) -> tuple[Value, ...] | None:
    for node in graph.node:
        for attribute in node.attribute if node.op_type == operator else ():
            if attribute.name.startswith("classlabels_") and (attribute.ints or attribute.strings):
                return (*attribute.ints, *(text.decode(errors="replace") for text in attribute.strings))
    return None
