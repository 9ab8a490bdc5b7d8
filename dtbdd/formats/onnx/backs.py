"""The graphs that skl2onnx writes for a calibrator and for an IsolationForest, recognised from their outputs.

Each node on the way back to the trees must be the expected one. Any other graph is traced as usual.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.onnx.expressions import ANY_RANK, ML, Hole, Operand, Term, cast, ml, op
from dtbdd.formats.onnx.graph import Graph, element_type
from dtbdd.formats.onnx.kernels import class_labels
from dtbdd.formats.onnx.layout import joined
from dtbdd.formats.onnx.matching import Matcher, MismatchError, need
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
_BOOL = 9  # ONNX's number for the type.
_X = Hole()


def find(graph: Graph) -> Back | None:
    for pattern in _calibrated, _isolation:
        try:
            need(all(node.key[0] in ("", ML) for node in graph.nodes))
            return pattern(Matcher(graph, loose=True))
        except MismatchError:
            continue
    return None


def _constant() -> Hole:
    return Hole(ANY_RANK, None)


def _as_column(tensor: Operand) -> Term:
    return op("Reshape", tensor, [-1, 1])


def _traced(graph: Graph, names: list[str]) -> tuple[Trace, list[Scores]]:
    """These tensors, each of which must be one column of scores."""
    trace = Trace(graph.up_to(names))
    scores = [tensor for tensor in trace.outputs if isinstance(tensor, Scores) and tensor.shape == (ROWS, 1)]
    need(len(scores) == len(names) and all(each.dtype.kind == "f" for each in scores))
    return trace, scores


def _calibrated(matcher: Matcher) -> Back:
    mean, fields = _classifier_outputs(matcher)
    found = matcher.need(op("Div", _X, count := Hole(0)), mean)
    columns = [_fold_columns(matcher, fold) for fold in matcher.inputs(found[_X], "Sum")]
    need(matcher.number(found[count]) == len(columns) and len({len(fold) for fold in columns}) == 1)
    curves = [[_calibrator(matcher, column) for column in fold] for fold in columns]
    trace, scores = _traced(matcher.graph, [raw for fold in curves for raw, _ in fold])
    sums, folds, width = [], [], len(columns[0])
    for at, fold in enumerate(curves):
        inner = joined(scores[at * width : (at + 1) * width])
        need(inner.link != SOME_OF_SOFTMAX and len({steps[0].name for _, steps in fold}) == 1)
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


def _classifier_outputs(matcher: Matcher) -> tuple[str, dict[str, Any]]:
    """The tensor of probabilities behind all outputs, and the classes and keys that they go by."""
    fields: dict[str, Any] = {"classes": None, "keys": None, "labels_only": True}
    sources, lists = set(), []
    for name in matcher.graph.outputs:
        if matcher.op(name) in ("ZipMap", "Div"):
            need(fields["labels_only"])
            fields["labels_only"] = False
            if matcher.op(name) == "ZipMap":
                lists.append(tuple(class_labels(matcher.node(name)).tolist()))
                name = matcher.need(ml("ZipMap", _X), name)[_X]
        elif not matcher.op(name):
            lists.append(tuple(map(as_value, matcher.constant(name).ravel())))
            continue
        else:
            need(fields["classes"] is None)
            name, fields["classes"] = _label(matcher, name)
        sources.add(matcher.source(name))
    need(len(sources) == 1 and len({*lists, *filter(None, [fields["classes"]])}) <= 1)
    return sources.pop(), fields | {"keys": lists[0] if lists and not fields["labels_only"] else None}


def _label(matcher: Matcher, name: str) -> tuple[str, tuple[Any, ...]]:
    """The probabilities behind a label, and its classes."""
    casts = []
    for _ in range(_MOST_STEPS):
        if found := matcher.match(op("Cast", _X), name):
            casts.append(element_type(matcher.node(name).integer("to")))
        elif not (found := matcher.match(op("Reshape", _X, _constant()), name)):
            break
        name = found[_X]
    listed = _constant()
    found = matcher.need(ml("ArrayFeatureExtractor", listed, op("ArgMax", _X, axis=1, select_last_index=0)), name)
    classes = matcher.constant(found[listed]).ravel()
    for dtype in casts[::-1]:
        need((dtype.kind == "O") == (classes.dtype.kind == "O"))
        classes = classes.astype(dtype)
    return found[_X], tuple(map(as_value, classes))


def _fold_columns(matcher: Matcher, name: str) -> list[str]:
    """What each calibrator of a fold gives. Two classes have one."""
    if found := matcher.match(op("Concat", op("Sub", 1, _X), _X, axis=1), name):
        return [found[_X]]
    # (p + z) / (total + z * classes), where z is 1 if the total is 0.
    total, count = Hole(), Hole(0)
    is_zero = op("Cast", op("Not", op("Cast", total, to=_BOOL)))
    found = matcher.need(op("Div", op("Add", _X, is_zero), op("Add", total, op("Mul", is_zero, count))), name)
    columns = matcher.inputs(found[_X], "Concat", axis=1)
    need(len(columns) > 1 and matcher.number(found[count]) == len(columns))
    summed, *given = matcher.inputs(found[total], "ReduceSum", keepdims=1)
    axes = matcher.constant(given[0]) if given else matcher.node(found[total]).integers("axes")
    need(summed == found[_X] and axes.tolist() == [1])
    return columns


def _calibrator(matcher: Matcher, name: str) -> tuple[str, Steps]:
    """The score that one calibrator reads, and its steps."""
    factor, offset = Hole(0), Hole(0)
    sigmoid = op("Div", 1, op("Add", 1, op("Exp", op("Add", op("Mul", factor, _X), offset))))
    if found := matcher.match(sigmoid, name):
        multiply = Step.of("multiply", [-matcher.number(found[factor])])
        return found[_X], (multiply, Step.of("add", [-matcher.number(found[offset])]), Step("sigmoid"))
    places, heights, low, high = _constant(), _constant(), Hole(0), Hole(0)
    distances = op("Abs", op("Sub", _as_column(op("Clip", _X, low, high)), places))
    nearest = op("ArgMin", distances, axis=1, select_last_index=0)
    found = matcher.need(_as_column(ml("ArrayFeatureExtractor", heights, nearest)), name)
    xs, ys = matcher.constant(found[places]), matcher.constant(found[heights])
    need(xs.ndim == 1 and xs.size and xs.shape == ys.shape and xs.dtype == ys.dtype and xs.dtype.kind == "f")
    need((matcher.number(found[low]), matcher.number(found[high])) == (xs[0], xs[-1]))
    return found[_X], (Step("nearest", ((*xs.tolist(), *ys.tolist()),)),)


def _isolation(matcher: Matcher) -> Back:
    need(len(matcher.graph.outputs) >= 2)
    label, shown, *further = matcher.graph.outputs
    usual_length, added_last = Hole(0), Hole(0)
    decision = op("Add", op("Neg", op("Pow", 2, op("Neg", op("Div", _X, usual_length)))), added_last)
    found = matcher.need(op("Add", op("Mul", cast(op("Less", decision, 0), np.int64), -2), 1), label)
    need(found[decision] == matcher.source(shown))
    divisor, offset = matcher.number(found[usual_length]), matcher.number(found[added_last])
    if further:
        raise UnsupportedError("an IsolationForest with a third output is not modelled; export without score_samples")
    lengths = matcher.inputs(found[_X], "Sum")
    trees = [_tree_behind(matcher, name) for name in lengths]
    trace, scores = _traced(matcher.graph, trees)
    tables = []
    for name, tree, leaves in zip(lengths, trees, scores, strict=True):
        need(leaves.sum.is_table and leaves.link == "identity")
        table = _at_leaves(matcher, name, {tree: leaves.sum.dense()[0].astype(leaves.dtype)}, _MOST_STEPS)
        need(table.dtype == FLOAT and np.isfinite(table[leaves.sum.parts[0].nodes.split == LEAF]).all())
        tables.append(leaves.sum.with_table(table))
    need(divisor > 0)
    total, link = replace(added(tables, FLOAT).rounded_again(FLOAT), divisor=divisor), isolation_link(offset, True)
    return trace, total, {"link": link, "classes": (-1, 1), "rule": link.pull_back(0.0, float32=True)}


def _tree_behind(matcher: Matcher, name: str) -> str:
    for _ in range(_MOST_STEPS):
        if matcher.op(name) == "TreeEnsembleRegressor":
            return name
        need(matcher.node(name).inputs)
        name = matcher.source(matcher.node(name).inputs[0])
    raise MismatchError


def _at_leaves(matcher: Matcher, name: str, known: dict[str, Array], steps: int) -> Array:
    """Run the nodes between one tree and `name` on a column that has a row for each of the tree's nodes."""
    if name in known:
        return known[name]
    if not matcher.op(name):
        matcher.number(name)
        return matcher.constant(name).reshape(1, 1)
    need(steps)
    node = matcher.node(name)
    if node.op == "Reshape":
        return _at_leaves(matcher, matcher.need(_as_column(_X), name)[_X], known, steps - 1)
    need(node.op in (*_ON_LEAVES, "Cast", "LabelEncoder"))
    inputs = [matcher.source(given) for given in node.inputs]
    need(len(inputs) == (1 if node.op in ("Cast", "LabelEncoder", "Log") else 2))
    result, *others = (_at_leaves(matcher, given, known, steps - 1) for given in inputs)
    if node.op == "Cast":
        need(node.integer("to") in (1, 7))
        result = result.astype(element_type(node.integer("to")))
    elif node.op == "LabelEncoder":
        keys, values = node.integers("keys_int64s").tolist(), node.floats("values_floats").tolist()
        need(result.dtype == np.int64 and len(set(keys)) == len(keys) == len(values) > 0)
        table, default = dict(zip(keys, values, strict=True)), node.number("default_float")
        result = np.array([[table.get(key, default)] for key in result.ravel().tolist()], FLOAT)
    else:
        need(all(each.dtype == FLOAT for each in (result, *others)))
        result = _ON_LEAVES[node.op](result, *others)
    return known.setdefault(name, result)
