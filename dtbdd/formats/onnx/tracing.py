"""Run a graph on symbols in place of numbers, to find what each output is as a function of the input."""

import graphlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd import files, limits
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.onnx import kernels, layout, operators
from dtbdd.formats.onnx.graph import Graph, Input, Node
from dtbdd.formats.onnx.tensors import DOUBLE, FLOAT, ROWS, Columns, Tensor, unmodelled
from dtbdd.space.features import Feature, Kind, Lookup, Naming, Schema
from dtbdd.space.values import spell

_ML = "ai.onnx.ml"
_ENSEMBLES = {
    "TreeEnsembleClassifier": kernels.classifier,
    "TreeEnsembleRegressor": kernels.regressor,
    "TreeEnsemble": kernels.ensemble,
}
_MANY = 2**31
# Each operator, with the least and the most inputs that it takes.
_OPERATORS: dict[tuple[str, str], tuple[Callable[..., Tensor], int, int]] = {
    ("", "Add"): (operators.add, 2, 2),
    ("", "ArgMax"): (operators.argmax, 1, 1),
    ("", "Cast"): (layout.cast, 1, 1),
    ("", "Concat"): (layout.concat, 1, _MANY),
    ("", "Constant"): (layout.constant, 0, 0),
    ("", "ConstantOfShape"): (layout.constant_of_shape, 1, 1),
    ("", "Div"): (operators.divide, 2, 2),
    ("", "Equal"): (operators.equal, 2, 2),
    ("", "Exp"): (operators.link("exp"), 1, 1),
    ("", "Flatten"): (layout.flatten, 1, 1),
    ("", "Gather"): (layout.gather, 2, 2),
    ("", "Identity"): (layout.identity, 1, 1),
    ("", "Mean"): (operators.mean, 1, _MANY),
    ("", "Mul"): (operators.multiply, 2, 2),
    ("", "Neg"): (operators.negate, 1, 1),
    ("", "ReduceMean"): (operators.reduce, 1, 2),
    ("", "ReduceSum"): (operators.reduce, 1, 2),
    ("", "Reshape"): (layout.reshape, 1, 2),
    ("", "Shape"): (layout.shape_of, 1, 1),
    ("", "Sigmoid"): (operators.link("sigmoid"), 1, 1),
    ("", "Slice"): (layout.slice_columns, 1, 5),
    ("", "Softmax"): (operators.link("softmax"), 1, 1),
    ("", "Softplus"): (operators.link("softplus"), 1, 1),
    ("", "Squeeze"): (layout.squeeze, 1, 2),
    ("", "Sub"): (operators.subtract, 2, 2),
    ("", "Sum"): (operators.add, 1, _MANY),
    ("", "Unsqueeze"): (layout.unsqueeze, 1, 2),
    ("", "Where"): (operators.where, 3, 3),
    (_ML, "ArrayFeatureExtractor"): (layout.extract, 2, 2),
    (_ML, "ZipMap"): (layout.zip_map, 1, 1),
}


def _key(node: Node) -> tuple[str, str]:
    return "" if node.domain == "ai.onnx" else node.domain, node.op


def _is_ensemble(node: Node) -> bool:
    return node.domain == _ML and node.op in _ENSEMBLES


def _in_order(graph: Graph) -> list[Node]:
    """The nodes, each after those that it reads. onnxruntime sorts them too."""
    names = [entry.name for entry in graph.inputs] + list(graph.constants)
    names += [name for node in graph.nodes for name in node.outputs if name]
    known = set(names)
    if len(known) < len(names):
        raise InputError("two tensors of the graph have the same name")
    for name in [*(name for node in graph.nodes for name in node.inputs if name), *graph.outputs]:
        if name not in known:
            raise InputError(f"the tensor {spell(name)} is used but never made")
    makers = {name: node for node in graph.nodes for name in node.outputs if name}
    needs = {node: [makers[name] for name in node.inputs if name in makers] for node in graph.nodes}
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError:
        raise InputError("the nodes of the graph form a cycle") from None


class Trace:
    """The `outputs` of a graph, and the `schema` of its inputs."""

    def __init__(self, graph: Graph) -> None:
        for node in graph.nodes:
            if not _is_ensemble(node) and _key(node) not in _OPERATORS:
                raise unmodelled(str(node))
        if not any(map(_is_ensemble, graph.nodes)):
            raise UnsupportedError("the ONNX graph holds no tree ensemble")
        self.notes: list[str] = []
        self._graph = graph
        self._tensors: dict[str, Tensor] = dict(graph.constants)
        self._names: list[str] = []
        self._types: list[np.dtype] = []
        self._narrowed: dict[int, bool] = {}
        for entry in graph.inputs:
            self._declare(entry)
        for node in _in_order(graph):
            with files.naming(str(node)):
                self._tensors.update(zip(node.outputs, self._run(node), strict=False))
        self.outputs = [self._tensors[name] for name in graph.outputs]

    def _declare(self, entry: Input) -> None:
        if entry.dtype not in (FLOAT, DOUBLE, np.int32, np.int64) or len(entry.shape) > 2:
            raise unmodelled(f"the input {spell(entry.name)}, which is not a table of numbers,")
        single = len(self._graph.inputs) == 1
        flat = len(entry.shape) == 1 and not single  # One value per row.
        width = 1 if flat else entry.shape[-1] if entry.shape else None
        if width is None:
            readers = [node for node in self._graph.nodes if entry.name in node.inputs]
            if not single or not readers or not all(map(_is_ensemble, readers)):
                raise UnsupportedError(f"the input {spell(entry.name)} has no fixed width; export it with one")
            width = max(int(node.integers("nodes_featureids").max(initial=0)) for node in readers) + 1
            self.notes.append(f"the ONNX input has no fixed width; its trees read {width} columns")
        start = len(self._names)
        limits.check(start + width, limits.FEATURES, "features")
        self._names += [entry.name if width == 1 else f"{entry.name}[{column}]" for column in range(width)]
        self._types += [entry.dtype] * width
        narrowed, shape = np.full(width, entry.dtype == FLOAT), (ROWS,) if flat else (ROWS, width)
        self._tensors[entry.name] = Columns(start + np.arange(width), narrowed, entry.dtype, shape)

    def _run(self, node: Node) -> list[Tensor]:
        inputs: list[Any] = [self._tensors[name] if name else None for name in node.inputs]
        if _is_ensemble(node):
            if len(inputs) != 1 or not isinstance(inputs[0], Columns) or inputs[0].shape[:-1] != (ROWS,):
                raise unmodelled("an ensemble that reads anything but columns of the input")
            self._note_casts(inputs[0])
            results = _ENSEMBLES[node.op](node, inputs[0])
        else:
            operator, least, most = _OPERATORS[_key(node)]
            if not least <= len(inputs) <= most or not all(node.inputs[:least]):
                raise InputError(f"it cannot take {len(inputs)} inputs")
            results = [operator(node, *inputs)]
        if len(node.outputs) > len(results):
            raise InputError(f"it cannot have {len(node.outputs)} outputs")
        return results

    def _note_casts(self, columns: Columns) -> None:
        narrowed = columns.narrowed | (columns.dtype != DOUBLE)  # Integers meet float32 thresholds as float32.
        for feature, cast in zip(columns.features.tolist(), narrowed.tolist(), strict=True):
            if self._narrowed.setdefault(feature, cast) != cast:
                raise unmodelled("reading one column in two precisions")

    @property
    def schema(self) -> Schema:
        features = []
        for position, dtype in enumerate(self._types):
            real, float32 = dtype.kind == "f", self._narrowed.get(position, dtype == FLOAT)
            features.append(Feature("", Kind.NUMERIC if real else Kind.NOMINAL, float32, missing=real, infinite=real))
        named = len(self._graph.inputs) > 1  # As exports from a data frame are. onnxruntime takes inputs by name.
        schema = Schema.of_library(self._names if named else None, features)
        return replace(schema, lookup=Lookup.NAME if schema.naming is Naming.NAMES else Lookup.POSITION)
