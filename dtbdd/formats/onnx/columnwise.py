"""Standard operators on columns of the input, before the trees: casts, comparisons, and arithmetic with constants."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError
from dtbdd.formats.front import MISSING, Origin, Step, Table
from dtbdd.formats.onnx.chains import SPELLED, TO_FLOAT32, Operand, WordTable, combined, exact, finite_constant
from dtbdd.formats.onnx.graph import Node, element_type
from dtbdd.formats.onnx.layout import integers
from dtbdd.formats.onnx.tensors import BOOL, DOUBLE, FLOAT, INT64, ROWS, Columns, Tensor, unmodelled
from dtbdd.space.arrays import Array
from dtbdd.space.floats import MAX32, widen

# Each with the name that causes give its constant.
_ARITHMETIC: dict[str, tuple[np.ufunc, str]] = {
    "Add": (np.add, "offset"),
    "Sub": (np.subtract, "mean"),
    "Mul": (np.multiply, "factor"),
    "Div": (np.divide, "scale"),
}
COMPARISONS: dict[str, np.ufunc] = {
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
}
LOGIC: dict[str, np.ufunc] = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}
# Each with the kinds of type that it takes.
UNARY: dict[str, tuple[np.ufunc, str]] = {
    "Abs": (np.abs, "f"),
    "Ceil": (np.ceil, "f"),
    "Floor": (np.floor, "f"),
    "IsNaN": (np.isnan, "f"),
    "Neg": (np.negative, "f"),
    "Not": (np.logical_not, "b"),
}
_LAST_FINITE_AS_FLOAT32 = float(widen(MAX32))


def of_type(tensor: Tensor | None, *types: np.dtype | type) -> Columns:
    if not isinstance(tensor, Columns):
        raise unmodelled()
    if tensor.dtype not in types:
        name = "string" if tensor.dtype == object else tensor.dtype.name
        raise InputError(f"it has no version for {name} input, so onnxruntime cannot load the model")
    return tensor


def after(columns: Columns, dtype: np.dtype, *steps: Step | Table) -> Columns:
    """Every column after the same steps."""
    return Columns(tuple(origin.then(*steps) for origin in columns.origins), dtype, columns.shape)


def entrywise(tensors: Sequence[Tensor], dtype: np.dtype, entry: Callable[..., Origin]) -> Columns:
    """`entry` of the operands at each place, after broadcasting."""
    lists: list[Sequence[Operand]] = []
    shapes = []
    for tensor in tensors:
        if not isinstance(tensor, Columns | np.ndarray) or (isinstance(tensor, Columns) and tensor.shape[0] != ROWS):
            raise unmodelled()
        if isinstance(tensor, Columns) and any(origin.steps[-1:] == (SPELLED,) for origin in tensor.origins):
            raise unmodelled("this use of a number that was cast to a word")
        lists.append(tensor.origins if isinstance(tensor, Columns) else exact(tensor).ravel().tolist())
        shapes.append(tuple(map(abs, tensor.shape)))
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError("the shapes of its inputs do not fit each other") from None
    if 0 in shape or shape[0] != 1 or any(isinstance(t, Columns) and len(t.shape) < len(shape) for t in tensors):
        raise unmodelled("a shape that mixes rows and columns")
    limits.check(math.prod(shape), limits.FEATURES, "columns")
    places = [np.broadcast_to(np.arange(math.prod(own)).reshape(own), shape).ravel().tolist() for own in shapes]
    operands = zip(*([entries[at] for at in own] for entries, own in zip(lists, places, strict=True)), strict=True)
    return Columns(tuple(entry(*each) for each in operands), dtype, (ROWS, *shape[1:]))


def _common_type(*tensors: Tensor) -> np.dtype:
    types = {tensor.dtype if isinstance(tensor, Columns | np.ndarray) else None for tensor in tensors}
    if None in types:
        raise unmodelled("combining columns of the input with the scores of trees")
    if len(types) > 1:
        raise InputError("its inputs have different types, so onnxruntime cannot load the model")
    return np.dtype(types.pop())


def arithmetic_step(name: str, op: str, constant: float, dtype: np.dtype, first: bool = False) -> Step:
    """One rounded operation with a constant, which is its `first` operand or its second."""
    function, fact = _ARITHMETIC[op]
    if not math.isfinite(constant) or (op == "Div" and (first or not constant)):
        raise unmodelled("a constant that is not finite, or a division by zero or by a column,")
    number = dtype.type(constant)

    def apply(values: Array) -> Array:
        return function(number, values.astype(dtype)) if first else function(values.astype(dtype), number)

    # Zero times an infinity is NaN, so it matters where a cast overflows.
    special = (-_LAST_FINITE_AS_FLOAT32, _LAST_FINITE_AS_FLOAT32) if op == "Mul" and not constant else ()
    return Step(name, apply, special, facts={"offset" if first and op == "Sub" else fact: constant})


def arithmetic(node: Node, left: Tensor, right: Tensor) -> Tensor:
    dtype, function = _common_type(left, right), _ARITHMETIC[node.op][0]
    if dtype.kind != "f":
        raise unmodelled("arithmetic on columns that are not float or double")

    def entry(one: Operand, other: Operand) -> Origin:
        if isinstance(one, Origin) and isinstance(other, float):
            return one.then(arithmetic_step(node.op, node.op, other, dtype))
        if isinstance(other, Origin) and isinstance(one, float):
            return other.then(arithmetic_step(node.op, node.op, one, dtype, first=True))
        if node.op == "Div":  # Chains do not tell 0 from -0.
            return combined(node, _no_division, (one, other))
        return combined(node, lambda a, b: function(a.astype(dtype), b.astype(dtype)), (one, other))

    return entrywise((left, right), dtype, entry)


def _no_division(*operands: Array) -> Array:
    raise unmodelled("a division by a column")


def compare(node: Node, left: Tensor, right: Tensor) -> Tensor:
    words, function = _common_type(left, right).kind == "O", COMPARISONS[node.op]
    if words and node.op != "Equal":
        raise InputError("words have no order, so onnxruntime cannot load the model")

    @cache
    def step(constant: float | str, first: bool) -> Step | Table:
        if isinstance(constant, str):
            return WordTable(node.op, {constant: 1.0}, 0.0)
        special = [constant] if math.isfinite(constant) else []
        return Step(node.op, lambda x: function(constant, x) if first else function(x, constant), special)

    def entry(one: Operand, other: Operand) -> Origin:
        if isinstance(one, Origin) and not isinstance(other, Origin):
            return one.then(step(other, False))
        if isinstance(other, Origin) and not isinstance(one, Origin):
            return other.then(step(one, True))
        if isinstance(one, Origin) and one == other and not words:  # A test for NaN.
            return one.then(Step(node.op, lambda x: function(x, x)))
        return combined(node, function, (one, other), words)

    return entrywise((left, right), BOOL, entry)


def logic(node: Node, left: Tensor, right: Tensor) -> Tensor:
    if _common_type(left, right) != BOOL:
        raise InputError("its inputs are not truth values, so onnxruntime cannot load the model")
    return entrywise((left, right), BOOL, lambda *operands: combined(node, LOGIC[node.op], operands))


def where(node: Node, condition: Tensor, yes: Tensor, no: Tensor) -> Tensor:
    dtype = _common_type(yes, no)
    if _common_type(condition) != BOOL:
        raise InputError("its condition is not a truth value, so onnxruntime cannot load the model")

    def entry(*operands: Operand) -> Origin:
        return combined(node, np.where, operands, dtype.kind == "O", picks=True)

    return entrywise((condition, yes, no), dtype, entry)


def unary(node: Node, columns: Columns) -> Tensor:
    function, kind = UNARY[node.op]
    if columns.dtype.kind != kind:
        raise unmodelled("this type of input")
    return after(columns, BOOL if node.op == "IsNaN" else columns.dtype, Step(node.op, function, special=(0.0,)))


def clip(node: Node, tensor: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    if not isinstance(tensor, Columns) or tensor.dtype.kind != "f":
        raise unmodelled()
    largest, ends = float(np.finfo(tensor.dtype).max), []
    for name, given, default in ("min", low, -largest), ("max", high, largest):
        if given is None:
            ends.append(node.number(name) if name in node else default)
        elif isinstance(given, np.ndarray) and given.size == 1 and given.dtype == tensor.dtype:
            ends.append(given.item())
        else:
            raise unmodelled("a bound that is not one constant of the input's type")
    if math.isnan(ends[0]) or math.isnan(ends[1]):
        raise unmodelled("NaN as a bound")
    return after(tensor, tensor.dtype, Step(node.op, lambda x: np.minimum(np.maximum(x, ends[0]), ends[1])))


def truncation(name: str, bits: int = 64) -> Step:
    """A cast to an integer. On x86-64, NaN and all that is out of range become the least one."""
    end = 2.0 ** (bits - 1)
    return Step(name, lambda x: np.where(np.abs(x) < end, np.trunc(x), -end), special=(-end, end))


def cast(node: Node, columns: Columns) -> Tensor:
    old, new = columns.dtype, element_type(node.integer("to"))
    if old == new or (object not in (old, new) and (new == DOUBLE or np.can_cast(old, new))):
        return replace(columns, dtype=new)
    if old.kind != "O" and new == FLOAT:
        return after(columns, new, TO_FLOAT32)
    if old.kind != "O" and new == BOOL:
        return after(columns, new, Step(node.op, lambda x: x != 0, special=(0.0,)))
    if old.kind == "f" and new in (np.int32, np.int64):
        return after(columns, new, truncation(node.op, 8 * new.itemsize))
    if old.kind == "i" and new.kind == "O":
        return after(columns, new, SPELLED)
    if old.kind in "iu" and new.kind in "iu":
        return entrywise([columns], new, lambda one: combined(node, lambda x: x.astype(old).astype(new), [one]))
    raise unmodelled("a cast of a column from words to numbers, or from floats to words or small integers,")


def _along_last_axis(
    node: Node, columns: Tensor, axes: list[int], function: Callable[..., Array], dtype: np.dtype
) -> Tensor:
    if not isinstance(columns, Columns) or columns.dtype.kind not in "fi" or columns.shape[0] != ROWS:
        raise unmodelled()
    if len(columns.shape) < 2 or axes not in ([-1], [len(columns.shape) - 1]):
        raise unmodelled()
    width = columns.shape[-1]
    groups = (columns.origins[start : start + width] for start in range(0, len(columns.origins), width))
    shape = (*columns.shape[:-1], 1) if node.integer("keepdims", 1) else columns.shape[:-1]
    provided: list[Origin] = []

    def entry(*group: Origin) -> Origin:
        # skl2onnx's bins all end in a 1 that is made from the first binned column, as 0 * x + 1.
        *own, last = group
        if own and last.column != own[0].column and last.steps and _holds_numbers(last):
            constant = finite_constant(last)
            if constant is not None:
                provided.append(last.then(Step(node.op, rejects=MISSING)))
                return combined(node, function, [*own, constant])
        return combined(node, function, group)

    return Columns(tuple(entry(*group) for group in groups), dtype, shape, tuple(provided))


def _holds_numbers(origin: Origin) -> bool:
    return not any(isinstance(step, WordTable) or step is SPELLED for step in origin.steps)


def argmax(node: Node, columns: Columns) -> Tensor:
    def first_largest(best: Array, *others: Array) -> Array:
        place = np.zeros(len(best))
        for number, values in enumerate(others, 1):  # NaN never takes the lead, and never loses it.
            place, best = np.where(values > best, number, place), np.where(values > best, values, best)
        return place

    if node.integer("select_last_index"):
        raise unmodelled("select_last_index")
    return _along_last_axis(node, columns, [node.integer("axis")], first_largest, INT64)


def reduce_sum(node: Node, columns: Tensor, axes: Tensor | None = None) -> Tensor:
    def total(*terms: Array) -> Array:
        if not np.isin(terms, (0, 1)).all():  # Other sums depend on the order of adding.
            raise unmodelled("a sum of anything but zeros and ones")
        return np.sum(terms, axis=0)

    over = integers(node, "axes", axes)
    if isinstance(columns, Columns) and over == [1] and len(columns.shape) == 3 and columns.shape[:2] == (ROWS, 1):
        # ML.NET's bag of one word.
        return columns if node.integer("keepdims", 1) else replace(columns, shape=(ROWS, columns.shape[2]))
    return _along_last_axis(node, columns, over, total, _common_type(columns))
