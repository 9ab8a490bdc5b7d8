"""The graphs that skl2onnx writes for a calibrator and for an IsolationForest, recognised from their outputs.

Each node on the way back to the trees must be the expected one. Any other graph is traced as usual.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.onnx.graph import Graph, Node, element_type
from dtbdd.formats.onnx.kernels import class_labels
from dtbdd.formats.onnx.layout import joined
from dtbdd.formats.onnx.sums import Sum, added, side_by_side
from dtbdd.formats.onnx.tensors import FLOAT, ROWS, SOME_OF_SOFTMAX, Scores
from dtbdd.formats.onnx.tracing import Trace
from dtbdd.space.arrays import Array
from dtbdd.space.values import as_value
from dtbdd.trees.nodes import LEAF
from ensembles.links import Link, isolation_link
from ensembles.steps import Step, Steps

Back = tuple[Trace, Sum, dict[str, Any]]
"""The trace up to the trees, their sum, and the model's fields for what follows it."""

_ON_LEAVES: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Div": np.divide,
    "Equal": np.equal,
    "Greater": np.greater,
    "Log": lambda x: np.log(x.astype(np.float64)).astype(x.dtype),
    "Max": np.maximum,
    "Mul": np.multiply,
}
_MOST_STEPS = 64  # From a tree to its path length.


class _MismatchError(Exception):
    pass


def _need(holds: Any) -> None:
    if not holds:
        raise _MismatchError


def find(graph: Graph) -> Back | None:
    for pattern in _calibrated, _isolation:
        try:
            return pattern(_Reader(graph))
        except _MismatchError:
            continue
    return None


class _Reader:
    """Follows tensors back to the nodes that make them."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        made = [name for node in graph.nodes for name in node.outputs if name]
        self.makers = {name: node for node in graph.nodes for name in node.outputs if name}
        _need(len(made) == len(self.makers) and not self.makers.keys() & graph.constants.keys())
        _need(all(node.domain in ("", "ai.onnx", "ai.onnx.ml") for node in graph.nodes))

    def source(self, name: str) -> str:
        """The tensor that `name` is a mere copy of."""
        for _ in self.graph.nodes:
            if not (node := self.makers.get(name)) or node.op != "Identity" or len(node.inputs) != 1:
                break
            name = node.inputs[0]
        return name

    def op(self, name: str) -> str:
        return node.op if (node := self.makers.get(self.source(name))) else ""

    def node(self, name: str) -> Node:
        _need(self.op(name))
        return self.makers[self.source(name)]

    def inputs(self, name: str, op: str, count: int | None = None, **attributes: int) -> list[str]:
        node = self.node(name)
        _need(node.op == op and node.inputs and count in (None, len(node.inputs)))
        _need(all(node.integer(key, int(key == "keepdims")) == value for key, value in attributes.items()))
        return [self.source(given) for given in node.inputs]

    def constant(self, name: str) -> Array:
        _need(self.source(name) in self.graph.constants)
        return self.graph.constants[self.source(name)]

    def number(self, name: str) -> float:
        constant = self.constant(name)
        _need(constant.size == 1 and constant.ndim <= 2 and constant.dtype.kind in "fi" and np.isfinite(constant).all())
        return float(constant.item())

    def with_number(self, name: str, op: str, at: int, expected: float | None = None) -> tuple[str, float]:
        """The other input of a node whose input `at` is one number, and that number."""
        inputs = self.inputs(name, op, 2)
        _need(expected in (None, number := self.number(inputs[at])))
        return inputs[1 - at], number

    def column(self, name: str) -> str:
        """The tensor that was reshaped to one column."""
        tensor, shape = self.inputs(name, "Reshape", 2)
        _need(self.constant(shape).tolist() == [-1, 1])
        return tensor

    def traced(self, names: list[str]) -> tuple[Trace, list[Scores]]:
        """These tensors, each of which must be one column of scores."""
        trace = Trace(self.graph.up_to(names))
        scores = [tensor for tensor in trace.outputs if isinstance(tensor, Scores) and tensor.shape == (ROWS, 1)]
        _need(len(scores) == len(names) and all(each.dtype.kind == "f" for each in scores))
        return trace, scores


def _calibrated(reader: _Reader) -> Back:
    mean, fields = _classifier_outputs(reader)
    total, count = reader.with_number(mean, "Div", 1)
    columns = [_fold_columns(reader, fold) for fold in reader.inputs(total, "Sum")]
    _need(count == len(columns) and len({len(fold) for fold in columns}) == 1)
    curves = [[_calibrator(reader, column) for column in fold] for fold in columns]
    trace, scores = reader.traced([raw for fold in curves for raw, _ in fold])
    sums, folds, width = [], [], len(columns[0])
    for at, fold in enumerate(curves):
        inner = joined(scores[at * width : (at + 1) * width])
        _need(inner.link != SOME_OF_SOFTMAX and len({steps[0].name for _, steps in fold}) == 1)
        float32 = inner.dtype == FLOAT
        steps = [
            Step(same[0].name, tuple(numbers for step in same for numbers in step.numbers), float32)
            for same in zip(*(steps for _, steps in fold), strict=True)
        ]
        ending = Step("complement" if width == 1 else "normalise", (), float32)
        folds.append((*Link(inner.link).as_folds(width, float32)[0], *steps, ending))
        sums.append(inner.sum)
    link, raw = Link("CalibratedClassifierCV", folds=tuple(folds)), side_by_side(sums)
    rule = link.larger_output(raw.width, raw.float32 or raw.output32) if fields["classes"] else None
    return trace, raw, fields | {"link": link, "rule": rule}


def _classifier_outputs(reader: _Reader) -> tuple[str, dict[str, Any]]:
    """The tensor of probabilities behind all outputs, and the classes and keys that they go by."""
    fields: dict[str, Any] = {"classes": None, "keys": None, "labels_only": True}
    sources, lists = set(), []
    for name in reader.graph.outputs:
        if reader.op(name) in ("ZipMap", "Div"):
            _need(fields["labels_only"])
            fields["labels_only"] = False
            if reader.op(name) == "ZipMap":
                lists.append(tuple(class_labels(reader.node(name)).tolist()))
                name = reader.inputs(name, "ZipMap", 1)[0]
        elif not reader.op(name):
            lists.append(tuple(map(as_value, reader.constant(name).ravel())))
            continue
        else:
            _need(fields["classes"] is None)
            name, fields["classes"] = _label(reader, name)
        sources.add(reader.source(name))
    _need(len(sources) == 1 and len({*lists, *filter(None, [fields["classes"]])}) <= 1)
    return sources.pop(), fields | {"keys": lists[0] if lists and not fields["labels_only"] else None}


def _label(reader: _Reader, name: str) -> tuple[str, tuple[Any, ...]]:
    casts = []
    for _ in range(_MOST_STEPS):
        if reader.op(name) == "Cast":
            casts.append(element_type(reader.node(name).integer("to")))
            name = reader.inputs(name, "Cast", 1)[0]
        elif reader.op(name) == "Reshape":
            name = reader.inputs(name, "Reshape", 2)[0]
    listed, best = reader.inputs(name, "ArrayFeatureExtractor", 2)
    classes = reader.constant(listed).ravel()
    for dtype in casts[::-1]:
        _need((dtype.kind == "O") == (classes.dtype.kind == "O"))
        classes = classes.astype(dtype)
    return reader.inputs(best, "ArgMax", 1, axis=1, select_last_index=0)[0], tuple(map(as_value, classes))


def _fold_columns(reader: _Reader, name: str) -> list[str]:
    """What each calibrator of a fold gives. Two classes have one."""
    if reader.op(name) == "Concat":
        first, second = reader.inputs(name, "Concat", 2, axis=1)
        _need(reader.with_number(first, "Sub", 0, 1)[0] == second)
        return [second]
    # (p + z) / (total + z * classes), where z is 1 if the total is 0.
    (table, zero), (total, spare) = (reader.inputs(part, "Add", 2) for part in reader.inputs(name, "Div", 2))
    columns = reader.inputs(table, "Concat", axis=1)
    summed, *axes = reader.inputs(total, "ReduceSum", keepdims=1)
    _need(
        summed == table and (reader.constant(axes[0]) if axes else reader.node(total).integers("axes")).tolist() == [1]
    )
    _need(len(columns) > 1 and reader.with_number(spare, "Mul", 1, len(columns))[0] == zero)
    _need(reader.inputs(reader.inputs(reader.inputs(zero, "Cast", 1)[0], "Not", 1)[0], "Cast", 1, to=9) == [total])
    return columns


def _calibrator(reader: _Reader, name: str) -> tuple[str, Steps]:
    """The score that one calibrator reads, and its steps."""
    if reader.op(name) == "Div":  # 1 / (1 + exp(a x + b))
        power = reader.with_number(reader.with_number(name, "Div", 0, 1)[0], "Add", 0, 1)[0]
        product, offset = reader.with_number(reader.inputs(power, "Exp", 1)[0], "Add", 1)
        raw, factor = reader.with_number(product, "Mul", 0)
        return raw, (Step.of("multiply", [-factor]), Step.of("add", [-offset]), Step("sigmoid"))
    heights, nearest = reader.inputs(reader.column(name), "ArrayFeatureExtractor", 2)
    distances = reader.inputs(nearest, "ArgMin", 1, axis=1, select_last_index=0)[0]
    clipped, places = reader.inputs(reader.inputs(distances, "Abs", 1)[0], "Sub", 2)
    raw, low, high = reader.inputs(reader.column(clipped), "Clip", 3)
    xs, ys = reader.constant(places), reader.constant(heights)
    _need(xs.ndim == 1 and xs.size and xs.shape == ys.shape and xs.dtype == ys.dtype and xs.dtype.kind == "f")
    _need((reader.number(low), reader.number(high)) == (xs[0], xs[-1]))
    return raw, (Step("nearest", ((*xs.tolist(), *ys.tolist()),)),)


def _isolation(reader: _Reader) -> Back:
    _need(len(reader.graph.outputs) >= 2)
    label, decision, *further = map(reader.source, reader.graph.outputs)
    outlier = reader.with_number(reader.with_number(label, "Add", 1, 1)[0], "Mul", 1, -2)[0]
    _need(reader.with_number(reader.inputs(outlier, "Cast", 1, to=7)[0], "Less", 1, 0)[0] == decision)
    negated, offset = reader.with_number(decision, "Add", 1)
    exponent = reader.with_number(reader.inputs(negated, "Neg", 1)[0], "Pow", 0, 2)[0]
    depths, divisor = reader.with_number(reader.inputs(exponent, "Neg", 1)[0], "Div", 1)
    if further:
        raise UnsupportedError("an IsolationForest with a third output is not modelled; export without score_samples")
    lengths = reader.inputs(depths, "Sum")
    trees = [_tree_behind(reader, name) for name in lengths]
    trace, scores = reader.traced(trees)
    tables = []
    for name, tree, leaves in zip(lengths, trees, scores, strict=True):
        _need(leaves.sum.is_table and leaves.link == "identity")
        table = _at_leaves(reader, name, {tree: leaves.sum.dense()[0].astype(leaves.dtype)}, _MOST_STEPS)
        _need(table.dtype == FLOAT and np.isfinite(table[leaves.sum.parts[0].nodes.split == LEAF]).all())
        tables.append(leaves.sum.with_table(table))
    _need(divisor > 0)
    total, link = replace(added(tables, FLOAT).rounded_again(FLOAT), divisor=divisor), isolation_link(offset, True)
    return trace, total, {"link": link, "classes": (-1, 1), "rule": link.pull_back(0.0, float32=True)}


def _tree_behind(reader: _Reader, name: str) -> str:
    for _ in range(_MOST_STEPS):
        if reader.op(name) == "TreeEnsembleRegressor":
            return name
        name = reader.inputs(name, reader.op(name))[0]
    raise _MismatchError


def _at_leaves(reader: _Reader, name: str, known: dict[str, Array], steps: int) -> Array:
    """Run the nodes between one tree and `name` on a column that has a row for each of the tree's nodes."""
    if name in known:
        return known[name]
    if not reader.op(name):
        reader.number(name)
        return reader.constant(name).reshape(1, 1)
    _need(steps)
    node = reader.node(name)
    inputs = [reader.column(name)] if node.op == "Reshape" else reader.inputs(name, node.op)
    _need(node.op in (*_ON_LEAVES, "Reshape", "Cast", "LabelEncoder"))
    _need(len(inputs) == 1 + (node.op in _ON_LEAVES and node.op != "Log"))
    result, *others = (_at_leaves(reader, given, known, steps - 1) for given in inputs)
    if node.op == "Cast":
        _need(node.integer("to") in (1, 7))
        result = result.astype(element_type(node.integer("to")))
    elif node.op == "LabelEncoder":
        keys, values = node.integers("keys_int64s").tolist(), node.floats("values_floats").tolist()
        _need(result.dtype == np.int64 and len(set(keys)) == len(keys) == len(values) > 0)
        table, default = dict(zip(keys, values, strict=True)), node.number("default_float")
        result = np.array([[table.get(key, default)] for key in result.ravel().tolist()], FLOAT)
    elif node.op != "Reshape":
        _need(all(each.dtype == FLOAT for each in (result, *others)))
        result = _ON_LEAVES[node.op](result, *others)
    return known.setdefault(name, result)
