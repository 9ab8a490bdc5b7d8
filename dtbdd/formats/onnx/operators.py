"""Operators that compute on scores: weighting and adding members, links, and picking the best class."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dtbdd.errors import InputError
from dtbdd.formats.onnx.graph import Node
from dtbdd.formats.onnx.layout import integers, is_column_axis
from dtbdd.formats.onnx.sums import Sum, added
from dtbdd.formats.onnx.tensors import (
    FLOAT,
    ROWS,
    Columns,
    Complement,
    Label,
    RowTotal,
    Scores,
    Stack,
    Tensor,
    unmodelled,
)
from dtbdd.space.arrays import Array
from dtbdd.space.floats import MAX32

_SAFE_EXPONENT = 80  # Below this, sums of exponentials stay finite in float32.


def _raw(tensor: Tensor) -> Scores:
    if not isinstance(tensor, Scores) or tensor.dtype.kind != "f":
        raise unmodelled("arithmetic on anything but the scores of trees")
    if tensor.link != "identity":
        raise unmodelled(f"arithmetic on scores after their link ({tensor.link})")
    return tensor


def _with(scores: Scores, total: Sum) -> Scores:
    return Scores(total, scores.dtype, scores.shape, scores.link)


def _per_column(scores: Scores, constant: Array) -> Array:
    """A constant that is the same for all rows, with one entry per column."""
    along_columns = constant.size == scores.shape[-1] and constant.shape[-1:] == scores.shape[-1:]
    if constant.dtype.kind != "f" or constant.ndim > len(scores.shape) or not (constant.size == 1 or along_columns):
        raise unmodelled("a constant of this type or shape")
    if not np.isfinite(constant).all():
        raise InputError("its constant is not finite")
    return np.broadcast_to(constant.ravel(), scores.sum.width)


def _scaled(tensor: Tensor, constant: Tensor, divide: bool) -> Tensor:
    if not isinstance(tensor, Scores) or not isinstance(constant, np.ndarray):
        raise unmodelled("arithmetic other than weighting the scores of trees by constants")
    factors = _per_column(tensor, constant)
    if (factors == 1).all():
        return tensor
    if divide and not factors.all():
        raise InputError("it divides by zero")
    if tensor.link == "exp" and factors.min() > 0:  # XGBoost's exports keep the base score outside the link.
        offsets = np.log(factors.astype(np.float64))
        return _with(tensor, tensor.sum.plus(-offsets if divide else offsets))
    if tensor.link == "sigmoid" and divide and (factors == 100).all():  # As in exports of LightGBM's forests.
        return Scores(tensor.sum, tensor.dtype, tensor.shape, "sigmoid/100")
    return _with(tensor, _raw(tensor).sum.times(factors, divide))


def multiply(node: Node, left: Tensor, right: Tensor) -> Tensor:
    return _scaled(right, left, False) if isinstance(left, np.ndarray) else _scaled(left, right, False)


def divide(node: Node, left: Tensor, right: Tensor) -> Tensor:
    if isinstance(right, RowTotal) and right.of is left and right.shape == (ROWS, 1) and not right.truncated:
        return Scores(right.of.sum, right.of.dtype, right.of.shape, "softmax")
    return _scaled(left, right, True)


def negate(node: Node, tensor: Tensor) -> Tensor:
    return _scaled(tensor, np.array(-1, _raw(tensor).dtype), False)


def _total(tensors: Sequence[Tensor]) -> Scores:
    members = [_raw(tensor) for tensor in tensors]
    if len({member.shape for member in members}) != 1:
        raise unmodelled("adding scores of different shapes")
    return _with(members[0], added([member.sum for member in members], members[0].dtype))


def add(node: Node, *tensors: Tensor) -> Tensor:
    match tensors:
        case (RowTotal() as total, np.ndarray() as zero) if zero.size == 1 and zero.ndim <= 2 and not zero.any():
            return total
        case (Label() as label, np.ndarray() as first) if label.classes.dtype.kind == first.dtype.kind == "i":
            if first.size == 1 and first.ndim <= len(label.shape):  # ML.NET counts classes from 1.
                return replace(label, classes=label.classes + first.item())
        case (Scores() as scores, np.ndarray() as offsets) | (np.ndarray() as offsets, Scores() as scores):
            return _with(scores, _raw(scores).sum.plus(_per_column(scores, offsets)))
    return _total(tensors)


def subtract(node: Node, left: Tensor, right: Tensor) -> Tensor:
    match left, right:
        case (np.ndarray() as one, Scores(link="sigmoid" | "sigmoid/100") as scores) if scores.sum.width == 1:
            if _per_column(scores, one)[0] == 1:
                return Complement(scores)
        case (Scores() as scores, np.ndarray() as offsets):
            return _with(scores, _raw(scores).sum.plus(-_per_column(scores, offsets)))
    return add(node, left, negate(node, right))


def weighted_sum(node: Node, tensor: Tensor, weights: Tensor) -> Tensor:
    """MatMul with one column of constants, as Spark weights its boosted trees."""
    if isinstance(tensor, Columns):
        raise unmodelled("mixing columns of the input")
    scores = _raw(tensor)
    if not isinstance(weights, np.ndarray) or weights.dtype != scores.dtype:
        raise unmodelled()
    if (scores.shape, weights.shape) != ((ROWS, scores.sum.width), (scores.sum.width, 1)):
        raise unmodelled("a product with anything but one column of weights")
    if scores.sum.base.any() or any(part.values.shape[1] > 1 for part in scores.sum.parts):
        raise unmodelled("weighting trees that have several scores or a base value")
    weighted = scores.sum.times(_per_column(scores, weights.ravel())).unscaled()
    parts = tuple(part._replace(first=np.zeros_like(part.first)) for part in weighted.parts)
    total = replace(weighted, parts=parts, base=np.zeros(1))
    return Scores(total.rounded_again(scores.dtype, 0), scores.dtype, (ROWS, 1))


def above_threshold(node: Node, tensor: Tensor) -> Tensor:
    """Binarizer on one score, which gives ML.NET's label."""
    if not isinstance(tensor, Scores) or tensor.sum.width != 1 or not tensor.sum.float32:
        raise unmodelled()
    if tensor.link not in ("identity", "sigmoid"):
        raise unmodelled()
    return Label(tensor.sum, np.arange(2, dtype=FLOAT), tensor.shape, node.number("threshold"), tensor.link)


def mean(node: Node, *tensors: Tensor) -> Tensor:
    total = _total(tensors)
    return _scaled(total, np.array(len(tensors), total.dtype), True)


def reduce(node: Node, tensor: Tensor, axes: Tensor | None = None) -> Tensor:
    """ReduceSum and ReduceMean: over stacked members, or over the columns."""
    over, keep = integers(node, "axes", axes), node.integer("keepdims", 1)
    if isinstance(tensor, Stack) and over == [0]:
        result = (mean if node.op == "ReduceMean" else add)(node, *tensor.members)
        assert isinstance(result, Scores)
        return result if keep else replace(result, shape=result.shape[1:])
    if (
        isinstance(tensor, Scores)
        and node.op == "ReduceSum"
        and len(over) == 1
        and is_column_axis(tensor.shape, over[0])
    ):
        shape = (ROWS, 1) if keep else (ROWS,)
        if tensor.link == "exp" and tensor.sum.magnitude() + math.log(tensor.sum.width) < _SAFE_EXPONENT:
            return RowTotal(tensor, shape)
        if _raw(tensor).sum.columns_match(1):
            return Scores(tensor.sum.columns([1]).times(np.full(1, 2, tensor.dtype)), tensor.dtype, shape)
    raise unmodelled()


def link(name: str) -> Callable[[Node, Tensor], Tensor]:
    def operator(node: Node, tensor: Tensor) -> Tensor:
        scores = _raw(tensor)
        if name == "softmax" and not is_column_axis(scores.shape, node.integer("axis", 1)):
            raise unmodelled()
        return Scores(scores.sum, scores.dtype, scores.shape, name)

    return operator


def argmax(node: Node, tensor: Tensor) -> Tensor:
    axis, shape = node.integer("axis"), (ROWS, 1) if node.integer("keepdims", 1) else (ROWS,)
    if node.integer("select_last_index"):
        raise unmodelled("select_last_index")
    if isinstance(tensor, Complement) and tensor.paired and axis in (1, -1):
        return Label(tensor.of.sum, np.arange(2), shape, cut=MAX32)  # A hundredth of a probability never wins.
    if not isinstance(tensor, Scores) or not is_column_axis(tensor.shape, axis):
        raise unmodelled()
    return Label(tensor.sum, np.arange(tensor.sum.width), shape, link=tensor.link, by_argmax=True)


def _winners(label: Label) -> Array:
    """For a single tree, the position of the class at each node."""
    total = label.sum
    if len(total.parts) > 1 or len(total.parts[0].first) > 1 or label.link != "identity":
        raise unmodelled("a vote whose members are not single trees")
    if total.scale != 1 or total.divisor != 1 or total.roundings:
        raise unmodelled("a vote on scaled scores")
    table = total.dense()[0] + total.base
    if label.cut is not None:
        return (table[:, -1] > label.cut).astype(np.intp)
    return table.astype(np.float32 if total.float32 or (total.output32 and label.by_argmax) else np.float64).argmax(
        axis=1
    )


def equal(node: Node, left: Tensor, right: Tensor) -> Tensor:
    match left, right:
        case (Label(shape=(-1, 1)) as label, np.ndarray() as row) if row.size and row.shape in (
            (row.size,),
            (1, row.size),
        ):
            hits = label.classes[:, None] == row.ravel()
            return Scores(label.sum.with_table(hits[_winners(label)]), np.dtype(np.bool_), (ROWS, row.size))
        case (RowTotal(of=scores), np.ndarray() as zero) if zero.size == 1 and not zero.any():
            # A guard against dividing by zero. It is idle if the total, at least the geometric mean's, stays above 1.
            width = scores.sum.width
            if scores.sum.least(np.full(width, 1 / width)) + math.log(width) > 0.1 and scores.sum.magnitude() < 20:
                return np.zeros((), np.bool_)
    raise unmodelled()


def where(node: Node, condition: Tensor, yes: Tensor, no: Tensor) -> Tensor:
    if not isinstance(condition, Scores) or condition.dtype.kind != "b" or not condition.sum.is_table:
        raise unmodelled()
    if not isinstance(yes, np.ndarray) or not isinstance(no, np.ndarray):
        raise unmodelled()
    table = np.where(condition.sum.dense()[0] != 0, _per_column(condition, yes), _per_column(condition, no))
    return Scores(condition.sum.with_table(table), yes.dtype, condition.shape)
