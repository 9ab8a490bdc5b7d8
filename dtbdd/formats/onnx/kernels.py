"""What onnxruntime makes of an ensemble node's sums. Where it departs from the specification, so does this."""

from dataclasses import replace

import numpy as np

from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.onnx.forests import Forest, Weights, grow, indexed_trees, listed_trees, numbers
from dtbdd.formats.onnx.graph import Node
from dtbdd.formats.onnx.sums import Sum
from dtbdd.formats.onnx.tensors import DOUBLE, FLOAT, ROWS, Label, Reading, Scores, Tensor
from dtbdd.space.arrays import Array
from dtbdd.trees.nodes import LEAF

_LINKS = {"NONE": "identity", "LOGISTIC": "sigmoid", "SOFTMAX": "softmax"}
# The specification has SOFTMAX as 1 and LOGISTIC as 2.
_TRANSFORMS = dict(enumerate(("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT")))
_AGGREGATES = dict(enumerate(("AVERAGE", "SUM", "MIN", "MAX")))
_SPARSE = "leaves that give no weight for some output are not modelled here; give every leaf a weight for each"


def _link(transform: str) -> str:
    if transform not in _LINKS:
        raise UnsupportedError(f"the post_transform {transform!r} is not modelled; export the raw scores")
    return _LINKS[transform]


def _base(node: Node, double: bool, *sizes: int) -> Array:
    base = numbers(node, "base_values", double).astype(np.float64)
    if len(base) not in (0, *sizes):
        raise InputError(f"{len(base)} base values do not fit {sizes[-1]} outputs")
    return base


def _sum(forest: Forest, base: Array, double: bool) -> Sum:
    base = base if len(base) else np.zeros(len(forest.ever))
    return Sum((forest.part,), base, float32=not double, output32=double)


def _regression(forest: Forest, base: Array, double: bool, aggregate: str, transform: str) -> Scores:
    total, link = _sum(forest, base, double), _link(transform)
    if aggregate not in ("SUM", "AVERAGE"):
        raise UnsupportedError(f"the aggregate_function {aggregate!r} is not modelled, only SUM and AVERAGE")
    if total.width == 1:
        link = "identity"
    else:  # An output that no leaf on the way mentions is 0, without its base.
        if total.base[forest.ever & ~forest.always].any():
            raise UnsupportedError(_SPARSE)
        total = replace(total, base=np.where(forest.ever, total.base, 0.0))
    if aggregate == "AVERAGE":
        total = replace(total, divisor=float(len(forest.part.first)))
    if total.divisor != 1:
        total = replace(total, roundings=1)
    if total.base.any():
        total = replace(total, roundings=total.roundings + 1)
    return Scores(total, FLOAT, (ROWS, total.width), link)


def regressor(node: Node, columns: Reading) -> list[Tensor]:
    double = columns.dtype == DOUBLE
    targets = node.integer("n_targets")
    forest = grow(*listed_trees(node, "target", double), columns, targets)
    aggregate, transform = node.text("aggregate_function", "SUM"), node.text("post_transform", "NONE")
    return [_regression(forest, _base(node, double, targets), double, aggregate, transform)]


def ensemble(node: Node, columns: Reading) -> list[Tensor]:
    double = columns.dtype == DOUBLE
    forest = grow(*indexed_trees(node, double), columns, node.integer("n_targets"))
    aggregate, transform = node.integer("aggregate_function", 1), node.integer("post_transform")
    names = _AGGREGATES.get(aggregate, str(aggregate)), _TRANSFORMS.get(transform, str(transform))
    scores = _regression(forest, np.empty(0), double, *names)
    return [replace(scores, sum=replace(scores.sum, output32=False), dtype=columns.dtype)]


def class_labels(node: Node) -> Array:
    words = node.texts("classlabels_strings")
    return np.array(words, dtype=object) if words else node.integers("classlabels_int64s")


def classifier(node: Node, columns: Reading) -> list[Tensor]:
    double, classes, link = columns.dtype == DOUBLE, class_labels(node), _link(node.text("post_transform", "NONE"))
    branching, weights = listed_trees(node, "class", double)
    forest = grow(branching, weights, columns, len(classes))
    del branching
    if len(classes) == 2:
        return _two_classes(forest, weights, _base(node, double, 1, 2), double, classes, link)
    base = _base(node, double, len(classes))
    total = replace(_sum(forest, base, double), roundings=int(base.any()))
    if len(classes) == 1:
        if link != "identity" or classes.dtype == object:
            raise UnsupportedError("a classifier with one class is not modelled")
        return [Label(total, np.arange(2), (ROWS,), cut=0.0), Scores(total, FLOAT, (ROWS, 1))]
    if not len(base) and not forest.always.all() and not _best_is_positive(forest):
        raise UnsupportedError(_SPARSE)  # A class that no leaf on the way mentions cannot win, even against losses.
    return [Label(total, classes, (ROWS,)), Scores(total, FLOAT, (ROWS, len(classes)), link)]


def _best_is_positive(forest: Forest) -> bool:
    nodes, values, _ = forest.part
    positive = (values.max(axis=1) > 0) | (nodes.split != LEAF)
    return bool(values.min() >= 0 and np.logical_and.reduceat(positive, nodes.roots).any())


def _two_classes(
    forest: Forest, weights: Weights, base: Array, double: bool, classes: Array, link: str
) -> list[Tensor]:
    """The label is never an argmax here. It is a cut on one score, at 0.5 if that looks like a probability."""
    if (forest.ever != forest.always).any() or not forest.ever[weights.output].all() or not forest.ever.any():
        raise UnsupportedError(_SPARSE)
    one_sided = not forest.ever.all()
    cut = 0.5 if one_sided and weights.value.min() >= 0 else 0.0
    if not one_sided and classes.dtype != object:
        classes = np.arange(2)
    first = base[:1] if len(base) and forest.ever[0] else np.zeros(1)
    total = replace(_sum(forest, np.append(first, 0.0), double), roundings=int(base.any()))
    deciding = None
    if not forest.ever[1]:
        alone = replace(total, base=first)  # Every tree feeds output 0 only.
        if len(base) == 2:  # The scores come out as (s, 0), though the label follows s.
            deciding = alone
        else:
            total = alone.mirrored(1.0 if cut and link != "sigmoid" else 0.0)
            link = "identity" if link == "softmax" else link
            if total.parts[0].first.size == 1 and not first.any() and cut and link == "identity":
                second = alone.parts[0].values.astype(np.float32)
                total = total if double else total.with_table(np.hstack([1 - second, second]))
    elif len(base) == 2:  # The weights of the second class are dropped.
        total = replace(total.columns([0]), base=base[1:]).mirrored()
        if not forest.ever[0]:
            total = replace(total, base=total.base * [0, 1])
    return [Label(deciding or total, classes, (ROWS,), cut), Scores(total, FLOAT, (ROWS, 2), link)]
