"""Bounds on a value, for telling that an integer cannot overflow or an exponent cannot grow large."""

import math
from typing import Any

from dtbdd.formats.ports.symbols.scalars import OPERATIONS
from dtbdd.formats.ports.symbols.values import Choice, Constant, Input, Operation, Value, memo_of

_ANY = -math.inf, math.inf
_MONOTONE = {"add", "subtract", "multiply", "max", "min", "negate", "same", "cast", "exp", "floor", "ceil", "truncate"}
_DIVIDING = {"divide", "quotient", "floor quotient"}


def bounds(value: Value) -> tuple[Any, Any]:
    """Exact for integers. For floats they leave rounding out, and a missing value counts as 0."""
    if isinstance(value, Constant):
        return (0, 0) if value.may_be_missing or isinstance(value.value, str) else (value.value, value.value)
    if isinstance(value, Input):
        declared = value.column.declared
        ends = (declared.low, declared.high) if declared.whole else _ANY
        for name, _, constants in value.steps:
            ends = result_bounds(name, [ends, *((constant, constant) for constant in constants)])
        return _within_type(value, ends)
    if not isinstance(value, Choice | Operation):
        return 0, 0
    memo = memo_of(value)
    if "bounds" not in memo:
        if isinstance(value, Choice):
            yes, no = bounds(value.yes), bounds(value.no)
            memo["bounds"] = min(yes[0], no[0]), max(yes[1], no[1])
        else:
            memo["bounds"] = _within_type(value, result_bounds(value.name, [bounds(own) for own in value.operands]))
    return memo["bounds"]


def _within_type(value: Value, ends: tuple[Any, Any]) -> tuple[Any, Any]:
    kind = value.type
    return (kind.low, kind.high) if kind.whole and not kind.low <= ends[0] <= ends[1] <= kind.high else ends


def result_bounds(name: str, operands: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    """Before any wrapping."""
    first, last = operands[0], operands[-1]
    if any(abs(end) > 1e300 for end in (*first, *last)):
        return _ANY
    if name in ("and", "or", "xor") and min(first[0], last[0]) >= 0:
        return 0, 2 ** int(max(first[1], last[1])).bit_length() - 1
    if name in ("remainder", "modulo"):
        most = max(map(abs, last))
        return -most, most
    if name == "abs":
        return 0, max(map(abs, first))
    shifts = name.startswith("shift") and 0 <= last[0] <= last[1] < 256
    divides = name in _DIVIDING and not last[0] <= 0 <= last[1]
    if not (name in _MONOTONE or shifts or divides):
        return _ANY
    corners = [(end,) for end in first] if len(operands) == 1 else [(a, b) for a in first for b in last]
    results = [OPERATIONS[name](*corner) for corner in corners]
    return min(results), max(results)
