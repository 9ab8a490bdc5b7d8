"""Run a graph on symbols in place of numbers, to find what each output is as a function of the input."""

import graphlib
from collections.abc import Callable, Sequence
from typing import Any

from dtbdd import files
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.onnx import bins, columnwise, counters, encoders, kernels, layout, operators
from dtbdd.formats.onnx.graph import Graph, Node
from dtbdd.formats.onnx.inputs import Inputs
from dtbdd.formats.onnx.tensors import ROWS, Columns, Tensor, unmodelled
from dtbdd.space.values import spell

_ML = "ai.onnx.ml"
_ENSEMBLES = {
    "TreeEnsembleClassifier": kernels.classifier,
    "TreeEnsembleRegressor": kernels.regressor,
    "TreeEnsemble": kernels.ensemble,
}
_MANY = 2**31
# Each operator, with the least and the most inputs that it takes.
_Operators = dict[tuple[str, str], tuple[Callable[..., Tensor | list[Tensor]], int, int]]
_OPERATORS: _Operators = {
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
    ("", "MatMul"): (operators.weighted_sum, 2, 2),
    ("", "Max"): (layout.lone_maximum, 1, _MANY),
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
    (_ML, "Binarizer"): (operators.above_threshold, 1, 1),
    (_ML, "LabelEncoder"): (encoders.label_encoder, 1, 1),
    (_ML, "ZipMap"): (layout.zip_map, 1, 1),
}
# These come first where a node reads columns of the input.
_BEFORE_TREES: _Operators = {
    **{("", op): (columnwise.arithmetic, 2, 2) for op in ("Add", "Sub", "Mul", "Div")},
    **{("", op): (columnwise.compare, 2, 2) for op in columnwise.COMPARISONS},
    **{("", op): (columnwise.logic, 2, 2) for op in columnwise.LOGIC},
    **{("", op): (columnwise.unary, 1, 1) for op in columnwise.UNARY},
    ("", "ArgMax"): (columnwise.argmax, 1, 1),
    ("", "Cast"): (columnwise.cast, 1, 1),
    ("", "Clip"): (columnwise.clip, 1, 3),
    ("", "ReduceSum"): (columnwise.reduce_sum, 1, 2),
    ("", "Split"): (layout.split, 1, 2),
    ("", "Where"): (columnwise.where, 3, 3),
    (_ML, "Binarizer"): (encoders.binarizer, 1, 1),
    (_ML, "CategoryMapper"): (encoders.category_mapper, 1, 1),
    (_ML, "FeatureVectorizer"): (encoders.feature_vectorizer, 1, _MANY),
    (_ML, "Imputer"): (encoders.imputer, 1, 1),
    (_ML, "OneHotEncoder"): (encoders.one_hot, 1, 1),
    (_ML, "Scaler"): (encoders.scaler, 1, 1),
}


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
    """The `outputs` of a graph, and its `inputs`."""

    def __init__(self, graph: Graph) -> None:
        modelled = _OPERATORS | _BEFORE_TREES
        for node in graph.nodes:
            if not _is_ensemble(node) and node.key not in modelled:
                raise unmodelled(str(node))
        if not any(map(_is_ensemble, graph.nodes)):
            raise UnsupportedError("the ONNX graph holds no tree ensemble")
        self.inputs = Inputs(graph, list(filter(_is_ensemble, graph.nodes)))
        self._early = set(
            graph.up_to([name for node in filter(_is_ensemble, graph.nodes) for name in node.inputs]).nodes
        )
        self.notes = self.inputs.notes
        self._is_ours = graph.is_ours
        self._tensors: dict[str, Any] = {**graph.constants, **self.inputs.tensors}
        for node in _in_order(graph):
            with files.naming(str(node)):
                self._tensors.update(zip(node.outputs, self._run(node), strict=False))
        self.outputs: list[Tensor] = [self._tensors[name] for name in graph.outputs]

    def _run(self, node: Node) -> Sequence[Tensor | counters.Keys]:
        inputs: list[Any] = [self._tensors[name] if name else None for name in node.inputs]
        makes_keys = self._is_ours and node.key == ("", "MatMul")
        if makes_keys or any(isinstance(tensor, counters.Keys) for tensor in inputs):
            keys = counters.step(node, inputs)
            return [keys if keys.values is None else self.inputs.counted(keys)]
        if _is_ensemble(node):
            if len(inputs) != 1 or not isinstance(inputs[0], Columns) or inputs[0].shape[:-1] != (ROWS,):
                raise unmodelled("an ensemble that reads anything but columns of the input")
            if node in self._early:
                return [bins.binned(node, inputs[0])]
            results = _ENSEMBLES[node.op](node, self.inputs.read(inputs[0]))
        else:
            early = any(isinstance(tensor, Columns) for tensor in inputs) and node.key in _BEFORE_TREES
            if not early and node.key not in _OPERATORS:
                raise unmodelled("its use on anything but columns of the input")
            operator, least, most = (_BEFORE_TREES if early else _OPERATORS)[node.key]
            if not least <= len(inputs) <= most or not all(node.inputs[:least]):
                raise InputError(f"it cannot take {len(inputs)} inputs")
            results = made if isinstance(made := operator(node, *inputs), list) else [made]
            if early and isinstance(results[0], Columns):
                self.inputs.note_checks(results[0])
        if len(node.outputs) > len(results):
            raise InputError(f"it cannot have {len(node.outputs)} outputs")
        return results
