"""What follows the trees, in standard operators. The writer emits these formulas, and the reader recognises them.

Numbers pass between steps as float64. A step in float32 rounds its results, which for + - * / is just what float32
arithmetic gives. onnxruntime's own Sigmoid and float32 Exp are rougher than the C library's, so neither is used.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from dtbdd.formats.onnx.expressions import Operand, Term, cast, op
from ensembles.step_kinds import AFFINE, CURVES

Round = Callable[[Operand], Operand]
_OPERATORS = {"multiply": "Mul", "divide": "Div", "add": "Add"}


def rounding(float32: bool) -> Round:
    return (lambda x: cast(cast(x, np.float32), np.float64)) if float32 else (lambda x: x)


def _columns(x: Operand, picks: Operand | list[int] | int) -> Term:
    return op("Gather", x, picks, axis=1)


def _row_total(x: Operand) -> Term:
    """Added from left to right, which ReduceSum does not promise."""
    return _columns(op("CumSum", x, 1), [-1])


def _sigmoid(x: Operand, r: Round) -> Operand:
    return op("Reciprocal", r(op("Add", r(op("Exp", op("Neg", x))), 1.0)))


def _sigmoids(x: Operand, r: Round) -> Operand:
    """For several classes, whose equal scores must stay equal.

    onnxruntime has one Exp for whole SIMD registers and another for the numbers left over, so each number fills one.
    """
    powers = op("Gather", op("Exp", op("Tile", op("Unsqueeze", op("Neg", x), [2]), [1, 1, 8])), 0, axis=2)
    return op("Reciprocal", r(op("Add", r(powers), 1.0)))


def _softmax(x: Operand, r: Round) -> Operand:
    powers = r(op("Exp", r(op("Sub", x, op("ReduceMax", x, [1])))))
    return op("Div", powers, r(_row_total(powers)))


def _normalise(x: Operand, r: Round) -> Operand:
    parts = op("Where", op("Equal", _row_total(x), 0.0), 1.0, x)
    return op("Div", parts, r(_row_total(parts)))


def _log1p(x: Operand) -> Operand:
    """The quotient makes up for the rounding of 1 + x."""
    whole = op("Add", x, 1.0)
    return op("Where", op("Equal", whole, 1.0), x, op("Mul", op("Log", whole), op("Div", x, op("Sub", whole, 1.0))))


def _arcsinh(x: Operand, r: Round) -> Operand:
    size = op("Abs", x)
    inverse = op("Reciprocal", size)
    divisor = op("Add", inverse, op("Sqrt", op("Add", op("Mul", inverse, inverse), 1.0)))
    return op("Mul", op("Sign", x), _log1p(op("Add", size, op("Div", size, divisor))))


def _sinh(x: Operand, r: Round) -> Operand:
    return op("Mul", op("Tanh", x), op("Mul", op("Add", op("Exp", x), op("Exp", op("Neg", x))), 0.5))


# Each leaves the rounding of its result to `step`.
_FUNCTIONS: dict[str, Callable[[Operand, Round], Operand]] = {
    "sigmoid": _sigmoid,
    "softmax": _softmax,
    "normalise": _normalise,
    "complement": lambda x, r: op("Concat", op("Sub", 1.0, x), x, axis=1),
    "mirror": lambda x, r: op("Concat", op("Neg", x), x, axis=1),
    "second": lambda x, r: _columns(x, [-1]),
    "argmax": lambda x, r: cast(op("ArgMax", x, axis=1, keepdims=1), np.float64),
    "step": lambda x, r: cast(op("Greater", x, 0.0), np.float64),
    "exp": lambda x, r: op("Exp", x),
    "exp2": lambda x, r: op("Pow", 2.0, x),
    "power_of_two": lambda x, r: op("Pow", np.array([2.0]), x),
    "expm1": lambda x, r: op("Mul", op("Tanh", op("Mul", x, 0.5)), op("Add", op("Exp", x), 1.0)),
    "log": lambda x, r: op("Log", op("Max", x, 0.0)),
    "log1p": lambda x, r: _log1p(op("Max", x, -1.0)),
    "softplus": lambda x, r: op("Add", op("Max", x, 0.0), _log1p(op("Exp", op("Neg", op("Abs", x))))),
    "sqrt": lambda x, r: op("Sqrt", op("Max", x, 0.0)),
    "cbrt": lambda x, r: op("Mul", op("Sign", x), op("Pow", op("Abs", x), 1 / 3)),
    "square": lambda x, r: op("Mul", x, x),
    "signed_square": lambda x, r: op("Mul", x, op("Abs", x)),
    "tanh": lambda x, r: op("Tanh", x),
    "sinh": _sinh,
    "arcsinh": _arcsinh,
    "identity": lambda x, r: op("Sum", x),  # With a node of its own, it cannot pass for the end of the step before.
}
STEPS = (*AFFINE, *CURVES, *_FUNCTIONS)
FORMS = (*((name, False) for name in STEPS), ("sigmoid", True))  # Each step's name, and `several` where it matters.


def _on_curve(name: str, x: Operand, xs: Operand, ys: Operand, float32: bool) -> Operand:
    r, x = rounding(float32), op("Clip", x, op("Gather", xs, 0), op("Gather", xs, -1))
    if name == "nearest":
        return op("Gather", ys, op("ArgMin", op("Abs", r(op("Sub", x, xs))), axis=1, keepdims=1))
    # On a point of the curve, SciPy takes the segment before it in float32, and NumPy the one after it in float64.
    passed = op("ReduceSum", cast(op("Less" if float32 else "LessOrEqual", xs, x), np.int32), [1])
    left = op("Max", op("Sub", cast(passed, np.int64), 1), 0)
    right = op("Min", op("Add", left, 1), op("Sub", op("Size", xs), 1))
    x0, x1, y0, y1 = (op("Gather", points, at) for points in (xs, ys) for at in (left, right))
    slope = r(op("Div", r(op("Sub", y1, y0)), r(op("Sub", x1, x0))))
    return op("Where", op("Equal", x, x0), y0, op("Add", r(op("Mul", slope, r(op("Sub", x, x0)))), y0))


def step(name: str, float32: bool, x: Operand, constants: Sequence[Operand] = (), several: bool = False) -> Operand:
    """A `Step` on values of its own precision. An affine one has a row of constants, and a curve xs, ys per column."""
    r = rounding(float32)
    if several and name == "sigmoid":
        return r(_sigmoids(x, r))
    if name in AFFINE:
        return r(op(_OPERATORS[name], x, *constants))
    if name in CURVES:
        curves = enumerate(zip(constants[::2], constants[1::2], strict=True))
        return r(op("Concat", *(_on_curve(name, _columns(x, [at]), *xy, float32) for at, xy in curves), axis=1))
    return r(_FUNCTIONS[name](x, r))


def running_total(before: Operand | None, rounds: Operand) -> Term:
    """`before` plus each of the `rounds` in turn, whose shape is (rows, rounds, scores). Totals have one round."""
    if before is not None:
        rounds = op("Concat", before, rounds, axis=1)
    return _columns(op("CumSum", rounds, 1), [-1])


def leaf_rows(table: Operand, numbers: Operand) -> Term:
    """For trees whose leaves hold row numbers of a table: those rows, with a round for each tree."""
    return op("Gather", table, cast(numbers, np.int64))


def last_total(total: Operand) -> Term:
    return op("Squeeze", total, [1])


def share(raw: Operand, columns: Operand) -> Term:
    """The raw scores that one fold reads."""
    return _columns(raw, columns)


def mean(folds: Sequence[Operand], count: Operand, float32: bool) -> Operand:
    r = rounding(float32)
    return r(op("Div", reduce(lambda total, fold: r(op("Add", total, fold)), folds), count))


def largest(scores: Operand) -> Term:
    return op("ArgMax", scores, axis=1, keepdims=0)


def past_cut(scores: Operand, cut: Operand, below: bool, first: bool) -> Term:
    return cast(op("LessOrEqual" if below else "Greater", _columns(scores, 0 if first else -1), cut), np.int64)


def leaf_number(tree: Operand) -> Term:
    """For a single tree, whose leaves hold row numbers of tables."""
    return cast(_columns(tree, 0), np.int64)
