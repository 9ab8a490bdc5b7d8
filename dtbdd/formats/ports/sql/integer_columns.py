"""The inputs on which a query decides otherwise if their columns hold integers, as in `income / 1000 > 50`.

The query is evaluated once more with those inputs as integers, and each comparison is held to its first reading.
"""

import math
from collections.abc import Iterator, Sequence

from dtbdd.formats.ports.sql.expressions import Expressions
from dtbdd.formats.ports.sql.queries import Query
from dtbdd.formats.ports.symbols.algebra import Algebra
from dtbdd.formats.ports.symbols.conditions import MISSING, Both, Column, Condition, Not, Test
from dtbdd.formats.ports.symbols.scalars import DECIMAL, FLOAT64, MIXED, SIGNED, NotModelledError, Type
from dtbdd.formats.ports.symbols.values import Input, Value
from dtbdd.space.values import ValueSet

# It leaves room to multiply. A test on larger numbers comes out as one that parts.
_INTEGER = Type("an integer", True, -(2**44), 2**44)
_BIGINTS = ValueSet.of([(-(2.0**63), 2.0**63)], True)


class _IntegerAlgebra(Algebra):
    def missing(self, value: Value) -> Condition:
        """Unlike an integer of C, one of SQL can be missing."""
        return value.column.among(MISSING) if isinstance(value, Input) else super().missing(value)

    def apply(self, name: str, kind: Type, *operands: Value) -> Value:
        """Decimals are taken as exact, however many digits they get."""
        if kind is DECIMAL and name in ("multiply", "divide") and any(own.is_raw for own in operands):
            return self.convert(super().apply(name, MIXED, *operands), DECIMAL)
        return super().apply(name, kind, *operands)


class _OnIntegers(Expressions):
    def __init__(self, query: Query, dialect: str, integers: set[str]) -> None:
        super().__init__(query, dialect, FLOAT64)
        self.algebra, self._integers = _IntegerAlgebra(), integers

    def _input(self, name: str) -> Input:
        return Input(Column(name, _INTEGER), SIGNED[64]) if name in self._integers else super()._input(name)

    def _as_integer(self, value: Value, kind: Type) -> Value:
        """An overflow is no concern here, as it is one for doubles too."""
        if value.is_raw and value.type.whole:
            return value
        return super()._as_integer(value, kind)


def parting_on_integers(query: Query, dialect: str, doubles: Expressions, outputs: Sequence[str]) -> set[str]:
    """Names of inputs. `doubles` has evaluated these `outputs`."""
    suspects = doubles.in_arithmetic
    if not suspects:
        return set()
    integers = _OnIntegers(query, dialect, suspects)
    try:
        for name in outputs:
            integers.output(name)
    except NotModelledError:
        return suspects
    if len(integers.comparisons) != len(doubles.comparisons):  # Some test on the way is always true or false.
        return suspects
    parting: set[str] = set()
    for ours, theirs in zip(doubles.comparisons, integers.comparisons, strict=True):
        if not _alike_on_integers(ours, theirs):
            parting |= suspects.intersection([*_inputs_of(ours), *_inputs_of(theirs)]) or suspects
    return parting


def _alike_on_integers(ours: Condition, theirs: Condition) -> bool:
    if isinstance(ours, Not) and isinstance(theirs, Not):
        return _alike_on_integers(ours.inner, theirs.inner)
    if isinstance(ours, Both) and isinstance(theirs, Both):
        return _alike_on_integers(ours.first, theirs.first) and _alike_on_integers(ours.second, theirs.second)
    if not (isinstance(ours, Test | bool) and isinstance(theirs, Test | bool)):
        return False
    first, second = _passing(ours), _passing(theirs)
    apart = ((first & ~second) | (second & ~first)) & _BIGINTS
    return not apart.nan and all(math.ceil(low) > high for low, high in apart.intervals)


def _passing(condition: Test | bool) -> ValueSet:
    if isinstance(condition, Test):
        return condition.values
    return ~ValueSet() if condition else ValueSet()


def _inputs_of(condition: Condition) -> Iterator[str]:
    if isinstance(condition, Test):
        yield condition.column.name
    elif isinstance(condition, Not):
        yield from _inputs_of(condition.inner)
    elif isinstance(condition, Both):
        yield from _inputs_of(condition.first)
        yield from _inputs_of(condition.second)
