"""Operators that move values about without changing them: reshaping, picking and joining columns, casts."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError
from dtbdd.formats.onnx.graph import Node, element_type
from dtbdd.formats.onnx.kernels import class_labels
from dtbdd.formats.onnx.sums import side_by_side
from dtbdd.formats.onnx.tensors import (
    DOUBLE,
    FLOAT,
    ROWS,
    SOME_OF_SOFTMAX,
    Columns,
    Complement,
    Label,
    RowTotal,
    Scores,
    Shape,
    ShapeOf,
    Stack,
    Tensor,
    unmodelled,
)
from dtbdd.space.arrays import Array

Shaped = Columns | Scores | Label | RowTotal


def integers(node: Node, name: str, given: Tensor | None) -> list[int]:
    """A list that older operator sets keep in an attribute, and newer ones in a constant input."""
    if given is None:
        return node.integers(name).tolist()
    if not isinstance(given, np.ndarray) or given.dtype.kind != "i":
        raise unmodelled(f"a computed list of {name}")
    return given.ravel().tolist()


def _shaped(tensor: Tensor | None) -> Shaped:
    if not isinstance(tensor, Shaped):
        raise unmodelled()
    return tensor


def _reshaped(tensor: Shaped, shape: Sequence[int]) -> Tensor:
    """Axes of length 1 may come and go, and columns may regroup, but each row must stay a row."""
    by_rows = isinstance(tensor, Columns) and tensor.shape[0] == ROWS and [*shape[:1]] == [ROWS]
    if by_rows and min(shape[1:], default=1) > 0 and math.prod(shape) == math.prod(tensor.shape):
        return replace(tensor, shape=tuple(shape))
    if [size for size in shape if size != 1] != [size for size in tensor.shape if size != 1]:
        raise unmodelled("a shape that mixes rows and columns")
    return replace(tensor, shape=tuple(shape))


def identity(node: Node, tensor: Tensor) -> Tensor:
    return tensor


def lone_maximum(node: Node, *tensors: Tensor) -> Tensor:
    """ML.NET copies a tensor so."""
    if len(tensors) > 1:
        raise unmodelled()
    return tensors[0]


def constant(node: Node) -> Tensor:
    if "value" in node:
        return node.tensor("value")
    if "value_float" in node or "value_floats" in node:
        return node.floats("value_floats") if "value_floats" in node else np.array(node.number("value_float"), FLOAT)
    if "value_int" in node or "value_ints" in node:
        return node.integers("value_ints") if "value_ints" in node else np.array(node.integer("value_int"))
    raise unmodelled("this kind of constant")


def shape_of(node: Node, tensor: Tensor) -> Tensor:
    if "start" in node or "end" in node:
        raise unmodelled()
    return ShapeOf(_shaped(tensor).shape)


def constant_of_shape(node: Node, shape: Tensor) -> Tensor:
    value = node.tensor("value") if "value" in node else np.zeros(1, FLOAT)
    if not isinstance(shape, ShapeOf) or value.size != 1:
        raise unmodelled()
    return np.full([abs(size) for size in shape.shape], value.item(), value.dtype)  # One row stands for all.


def reshape(node: Node, tensor: Tensor, shape: Tensor | None = None) -> Tensor:
    tensor, sizes = _shaped(tensor), integers(node, "shape", shape)
    sizes = [tensor.shape[axis] if size == 0 and axis < len(tensor.shape) else size for axis, size in enumerate(sizes)]
    if sizes == [ROWS, -1]:
        sizes[1] = -math.prod(tensor.shape)
    return _reshaped(tensor, sizes)


def flatten(node: Node, tensor: Tensor) -> Tensor:
    tensor, axis = _shaped(tensor), node.integer("axis", 1)
    return _reshaped(tensor, [math.prod(tensor.shape[:axis]), math.prod(tensor.shape[axis:])])


def squeeze(node: Node, tensor: Tensor, axes: Tensor | None = None) -> Tensor:
    tensor = _shaped(tensor)
    dropped = {axis % len(tensor.shape) for axis in integers(node, "axes", axes)}
    kept = [size for axis, size in enumerate(tensor.shape) if (axis not in dropped if dropped else size != 1)]
    return _reshaped(tensor, kept)


def unsqueeze(node: Node, tensor: Tensor, axes: Tensor | None = None) -> Tensor:
    tensor, added = _shaped(tensor), integers(node, "axes", axes)
    shape = list(tensor.shape)
    for axis in sorted(axis % (len(tensor.shape) + len(added)) for axis in added):
        shape.insert(axis, 1)
    return _reshaped(tensor, shape)


def is_column_axis(shape: Shape, axis: int) -> bool:
    return len(shape) == 2 and shape[0] == ROWS and axis in (1, -1)


def _table(tensor: Tensor, axis: int) -> Columns | Scores:
    """`axis` must be the last one, and not that of the rows."""
    if isinstance(tensor, Columns) and tensor.shape[:-1][:1] == (ROWS,) and axis in (-1, len(tensor.shape) - 1):
        return tensor
    if not isinstance(tensor, Columns | Scores) or not is_column_axis(tensor.shape, axis):
        raise unmodelled()
    return tensor


def _picked(tensor: Columns | Scores, picks: Sequence[int]) -> Columns | Scores:
    width = tensor.shape[-1]
    if not picks or not all(-width <= pick < width for pick in picks):
        raise InputError(f"it picks no column, or one beyond the {width} that there are")
    columns, shape = [pick % width for pick in picks], (*tensor.shape[:-1], len(picks))
    if isinstance(tensor, Columns):
        starts = range(0, len(tensor.origins), width)
        limits.check(len(starts) * len(columns), limits.FEATURES, "columns")
        return Columns(tuple(tensor.origins[start + at] for start in starts for at in columns), tensor.dtype, shape)
    link = SOME_OF_SOFTMAX if tensor.link == "softmax" else tensor.link
    return Scores(tensor.sum.columns(columns), tensor.dtype, shape, link, (tensor, tuple(columns)))


def _looked_up(table: Array, label: Label) -> Label:
    if table.ndim != 1 or label.classes.dtype.kind != "i":
        raise unmodelled()
    if label.classes.min() < 0 or label.classes.max() >= len(table):
        raise InputError(f"a class index is beyond the {len(table)} labels that it lists")
    return replace(label, classes=table[label.classes])


def gather(node: Node, tensor: Tensor, picks: Tensor) -> Tensor:
    if isinstance(tensor, np.ndarray) and isinstance(picks, Label):
        return _looked_up(tensor, picks)
    if not isinstance(picks, np.ndarray) or picks.ndim > 1:
        raise unmodelled()
    result = _picked(_table(tensor, node.integer("axis")), integers(node, "indices", picks))
    return result if picks.ndim else replace(result, shape=result.shape[:-1])


def extract(node: Node, tensor: Tensor, picks: Tensor) -> Tensor:
    if isinstance(tensor, np.ndarray) and isinstance(picks, Label):
        return replace(_looked_up(tensor, picks), shape=(1, ROWS))
    return _picked(_table(tensor, -1), integers(node, "indices", picks))


def slice_columns(node: Node, tensor: Tensor, *given: Tensor | None) -> Tensor:
    names = "starts", "ends", "axes", "steps"
    starts, ends, axes, steps = (integers(node, name, (*given, *[None] * 4)[i]) for i, name in enumerate(names))
    if not len(starts) == len(ends) == len(axes) == 1 or steps not in ([], [1]):
        raise unmodelled()
    table = _table(tensor, axes[0])
    return _picked(table, range(table.shape[-1])[starts[0] : ends[0]])


def split(node: Node, tensor: Tensor, given: Tensor | None = None) -> list[Tensor]:
    table, count = _table(tensor, node.integer("axis")), len(node.outputs)
    width = table.shape[-1]
    sizes = integers(node, "split", given) or [width // max(count, 1)] * count
    if len(sizes) != count or sum(sizes) != width or min(sizes) < 1:
        raise unmodelled("a split into parts that are empty, or do not add up to the whole,")
    return [_picked(table, range(end - size, end)) for size, end in zip(sizes, accumulate(sizes), strict=True)]


def joined(members: Sequence[Scores]) -> Scores:
    """The columns of all `members`, side by side."""
    first = members[0]
    if len(members) == 1:
        return first
    if first.picked_from and all(m.picked_from and m.picked_from[0] is first.picked_from[0] for m in members):
        whole = first.picked_from[0]
        if [c for m in members if m.picked_from for c in m.picked_from[1]] == list(range(whole.sum.width)):
            return whole
    if any(member.link != first.link or "softmax" in member.link for member in members):
        raise unmodelled("joining scores that have gone through a softmax, or through different links,")
    total = side_by_side([member.sum for member in members])
    return Scores(total, first.dtype, (ROWS, total.width), first.link)


def concat(node: Node, *tensors: Tensor) -> Tensor:
    axis = node.integer("axis", 1)
    match tensors:
        case (Complement(of=scores, paired=False), second) if second is scores and is_column_axis(scores.shape, axis):
            if scores.link == "sigmoid":
                return Scores(scores.sum.mirrored(), scores.dtype, (ROWS, 2), "sigmoid")
            return Complement(scores, paired=True)
    members = [tensor for tensor in tensors if isinstance(tensor, Scores)]
    if members and len(members) == len(tensors):
        if axis == 0 and all(member.shape == (1, ROWS, members[0].sum.width) for member in members):
            return Stack(tuple(members))
        if all(is_column_axis(member.shape, axis) for member in members):
            return joined(members)
    inputs = [tensor for tensor in tensors if isinstance(tensor, Columns) and _table(tensor, axis)]
    if not inputs or len(inputs) < len(tensors) or len({(c.dtype, c.shape[:-1]) for c in inputs}) > 1:
        raise unmodelled()
    limits.check(sum(len(columns.origins) for columns in inputs), limits.FEATURES, "columns")
    groups = range(math.prod(inputs[0].shape[1:-1]))
    runs = (c.origins[group * c.shape[-1] : (group + 1) * c.shape[-1]] for group in groups for c in inputs)
    shape = (*inputs[0].shape[:-1], sum(columns.shape[-1] for columns in inputs))
    return Columns(tuple(origin for run in runs for origin in run), inputs[0].dtype, shape)


def cast(node: Node, tensor: Tensor) -> Tensor:
    dtype = element_type(node.integer("to"))
    match tensor:
        case np.ndarray() if (dtype.kind == "O") == (tensor.dtype.kind == "O"):
            return tensor.astype(dtype)
        case Label() if (dtype.kind == "O") == (tensor.classes.dtype.kind == "O"):
            return replace(tensor, classes=tensor.classes.astype(dtype))
        case Scores() if dtype in (FLOAT, DOUBLE):
            if dtype == FLOAT and tensor.link == "identity" and not (tensor.sum.float32 or tensor.sum.output32):
                tensor = replace(tensor, sum=replace(tensor.sum, output32=True))
            return replace(tensor, dtype=dtype)
        case RowTotal() if dtype.kind == "i" and dtype.itemsize >= 4:
            return replace(tensor, truncated=True)
    raise unmodelled(f"a cast to {'string' if dtype.kind == 'O' else dtype.name} at this place")


def zip_map(node: Node, tensor: Tensor) -> Tensor:
    keys = tuple(class_labels(node).tolist())
    if isinstance(tensor, Complement) and tensor.paired and len(keys) == 2:
        return Complement(replace(tensor.of, keys=keys), paired=True)
    if not isinstance(tensor, Scores):
        raise unmodelled()
    if tensor.shape != (ROWS, len(keys)):
        raise InputError(f"{len(keys)} labels do not fit {tensor.sum.width} scores")
    return replace(tensor, keys=keys)
