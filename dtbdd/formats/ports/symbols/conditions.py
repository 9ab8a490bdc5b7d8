"""A port's inputs, and conditions on them. Those on one input are always a single `Test`."""

from collections.abc import Iterable
from typing import Any

from dtbdd.formats.ports.symbols.scalars import NotModelledError, Type
from dtbdd.space.values import ValueSet, spell

EVERYTHING = ~ValueSet()
MISSING = ValueSet((), True)


class Column:
    """One input. What it holds shows in how the port uses it."""

    def __init__(self, name: str, declared: Type) -> None:
        self.name, self.declared = name, declared
        self.holds = ""  # "numbers" or "words", once that is known.
        self.is_flag = False
        self.words: dict[str, int] = {}
        self.read_uncast = False  # Some test sees it without a cast to float32.
        self.rejects = ValueSet()
        self.comparisons: dict[Any, Condition] = {}
        self._tests: dict[ValueSet, Test] = {}

    def use_as(self, holds: str) -> None:
        if self.holds not in ("", holds):
            raise NotModelledError(f"the use of {spell(self.name)} both as a number and as text")
        self.holds = holds

    def among(self, values: ValueSet) -> "Condition":
        if not values:
            return False
        if values.nan and values.intervals == EVERYTHING.intervals:
            return True
        test = self._tests.get(values)
        if test is None:
            test = self._tests[values] = Test(self, values)
        return test


class Test:
    """The input is one of `values`. Words count by their codes."""

    __slots__ = "column", "meets", "opposite", "values"

    def __init__(self, column: Column, values: ValueSet) -> None:
        self.column, self.values = column, values
        self.opposite: Condition | None = None
        self.meets: dict[Test, Condition] = {}


class Both:
    __slots__ = "first", "second"

    def __init__(self, first: "Condition", second: "Condition") -> None:
        self.first, self.second = first, second


class Not:
    __slots__ = ("inner",)

    def __init__(self, inner: "Condition") -> None:
        self.inner = inner


class Order:
    """A relation between two `Value`s that trees give, such as two classes' scores."""

    __slots__ = "left", "relation", "right"

    def __init__(self, relation: str, left: Any, right: Any) -> None:
        self.relation, self.left, self.right = relation, left, right


Condition = bool | Test | Both | Not | Order


def negate(condition: Condition) -> Condition:
    if isinstance(condition, Test):
        if condition.opposite is None:
            condition.opposite = condition.column.among(~condition.values)
        return condition.opposite
    if isinstance(condition, bool):
        return not condition
    return condition.inner if isinstance(condition, Not) else Not(condition)


def both(first: Condition, second: Condition) -> Condition:
    if first is False or second is True or first is second:
        return first
    if second is False or first is True:
        return second
    if isinstance(first, Test) and isinstance(second, Test) and first.column is second.column:
        if second not in first.meets:
            first.meets[second] = first.column.among(first.values & second.values)
        return first.meets[second]
    return Both(first, second)


def either(first: Condition, second: Condition) -> Condition:
    if first is False or second is True:
        return second
    if second is False or first is True:
        return first
    return negate(both(negate(first), negate(second)))


def any_of(conditions: Iterable[Condition]) -> Condition:
    found: Condition = False
    for condition in conditions:
        found = either(found, condition)
    return found


def branching(condition: Condition, yes: Condition, no: Condition) -> Condition:
    if yes is no:
        return yes
    if yes is True:
        return either(condition, no)
    if no is True:
        return either(negate(condition), yes)
    return either(both(condition, yes), both(negate(condition), no))


def has_order(condition: Condition) -> bool:
    pending, seen = [condition], set()
    while pending:
        part = pending.pop()
        if isinstance(part, Order):
            return True
        if isinstance(part, Not):
            pending.append(part.inner)
        elif isinstance(part, Both) and part not in seen:
            seen.add(part)
            pending += part.first, part.second
    return False
