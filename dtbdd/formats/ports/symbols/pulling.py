"""A comparison of a scaled or cast input with a constant, as a set of the input's own numbers."""

import math
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from dtbdd.formats.ports.symbols.conditions import Condition
from dtbdd.formats.ports.symbols.scalars import FLOAT32, FLOAT64, NotModelledError, fold, is_missing, to_float32
from dtbdd.formats.ports.symbols.values import Input
from dtbdd.space.floats import round_down, round_up
from dtbdd.space.values import ValueSet, before_cast

_CAST_TO_FLOAT32 = ("cast", FLOAT32, ())
_ALL_OR_NONE = ("<=", math.inf), (">", math.inf), (">=", -math.inf), ("<", -math.inf)
_DOUBLE, _BITS = struct.Struct("d"), struct.Struct("q")
_LAST_RANK = _BITS.unpack(_DOUBLE.pack(math.inf))[0]


def compare_input(relation: str, value: Input, constant: Any) -> Condition:
    column = value.column
    key = relation, value.steps, constant
    if key not in column.comparisons:
        column.comparisons[key] = False if is_missing(constant) else column.among(_passing(relation, value, constant))
    return column.comparisons[key]


def _passing(relation: str, value: Input, constant: Any) -> ValueSet:
    column = value.column
    if isinstance(constant, str):
        if relation != "==":
            raise NotModelledError("a comparison of text by its order")
        column.use_as("words")
        return ValueSet.points([column.words.setdefault(constant, len(column.words))])
    column.use_as("numbers")
    is_all_or_none = (relation, constant) in _ALL_OR_NONE
    if value.steps[:1] != (_CAST_TO_FLOAT32,) and not is_all_or_none:
        column.read_uncast = True
    if not value.steps:
        return _plainly(relation, constant)
    if value.steps == (_CAST_TO_FLOAT32,) and abs(constant) < 1e38:
        return before_cast(_plainly(relation, constant))
    if relation == "==":
        return _passing("<=", value, constant) & _passing(">=", value, constant)
    passing = _plainly(relation, constant)
    return _half_line(lambda number: _passes(relation, _after_steps(value, number), constant, passing))


def _passes(relation: str, result: Any, constant: Any, passing: ValueSet) -> bool:
    if isinstance(result, float):
        return result in passing
    return bool(relation.endswith("=") if result == constant else (result < constant) == relation.startswith("<"))


def _plainly(relation: str, constant: Any) -> ValueSet:
    below = above = constant
    if not isinstance(constant, float):
        below, above = round_down(Fraction(constant)), round_up(Fraction(constant))
    if relation == "==":
        return ValueSet.of([(above, below)])
    if relation in ("<=", ">="):
        return ValueSet.of([(-math.inf, below) if relation == "<=" else (above, math.inf)])
    if relation == "<":
        return ValueSet.of([(-math.inf, math.nextafter(above, -math.inf))] if above > -math.inf else [])
    return ValueSet.of([(math.nextafter(below, math.inf), math.inf)] if below < math.inf else [])


def _after_steps(value: Input, number: Any) -> Any:
    """Numbers that the input's type does not hold are out of scope, and only have to keep their order."""
    declared = value.column.declared
    if declared.whole:
        number = math.floor(min(max(number, declared.low), declared.high))
    elif declared is FLOAT32:
        number = to_float32(number)
    for name, kind, constants in value.steps:
        if kind.whole and isinstance(number, float):
            number = int(min(max(fold(name, FLOAT64, number, *constants), kind.low), kind.high))
        else:
            number = fold(name, kind, number, *constants)
    return number


def _half_line(holds: Callable[[float], bool]) -> ValueSet:
    """Where a condition holds that changes at most once along the doubles."""
    low, high, at_start = -_LAST_RANK, _LAST_RANK, holds(-math.inf)
    if holds(math.inf) == at_start:
        return ValueSet.of([(-math.inf, math.inf)] if at_start else [])
    while high - low > 1:
        middle = (low + high) // 2
        if holds(_ranked(middle)) == at_start:
            low = middle
        else:
            high = middle
    return ValueSet.of([(-math.inf, _ranked(low)) if at_start else (_ranked(high), math.inf)])


def _ranked(rank: int) -> float:
    return math.copysign(_DOUBLE.unpack(_BITS.pack(abs(rank)))[0], rank)
