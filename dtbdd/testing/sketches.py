"""Trees as plain nested tuples, with a meaning that owes nothing to the engines. A *sketch* is a `Branch` or a leaf."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, product
from random import Random
from typing import Any, NamedTuple

COMPARISONS = {"<=": operator.le, "<": operator.lt, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    name: str
    op: str = "holds"  # Or a comparison, "in", or "case" for one branch of a multiway split.
    operand: Any = None
    missing: bool = False  # NaN passes.
    among: tuple[Any, ...] = ()  # All cases of a multiway split that has no default.

    def passes(self, value: Any) -> bool:
        if value != value:
            return self.missing
        if self.op in COMPARISONS:
            return COMPARISONS[self.op](value, self.operand)
        if self.op == "holds":
            return bool(value)
        return value in self.operand if self.op == "in" else value == self.operand


class Branch(NamedTuple):
    condition: Condition
    yes: Any
    no: Any


Sketch = Any
Groups = Sequence[Sequence[Condition]]
"""Conditions to draw from: first a group, then one of its members."""
Live = Mapping[str, int]
"""For each feature that a path has tested, which of its values are left, as a bit mask."""


def attributes(names: Sequence[str]) -> list[Condition]:
    return [Condition(name) for name in names]


def comparisons(name: str, thresholds: Sequence[float]) -> list[Condition]:
    return [Condition(name, *rest) for rest in product(COMPARISONS, thresholds, (False, True))]


def subsets(name: str, values: Sequence[Any]) -> list[Condition]:
    chosen = [members for size in range(len(values)) for members in combinations(values, size + 1)]
    return [Condition(name, "in", members, missing) for members, missing in product(chosen, (False, True))]


def cases(name: str, values: Sequence[Any], default: bool = True) -> list[Condition]:
    return [Condition(name, "case", value, among=() if default else tuple(values)) for value in values]


def grow(random: Random, groups: Groups, leaf: Callable[[], Any], depth: int, group: Any = None) -> Sketch:
    """A random sketch. Every choice is simplest at 0, which is where Hypothesis shrinks to."""
    if not depth or not random.randrange(6):
        return leaf()
    group = group or random.choice(groups)
    condition = random.choice(group)
    more_cases = group if condition.op == "case" and random.randrange(3) else None
    yes = grow(random, groups, leaf, depth - 1)
    return Branch(condition, yes, grow(random, groups, leaf, depth - 1, more_cases))


def leaf_at(sketch: Sketch, row: Mapping[str, Any]) -> Any:
    while isinstance(sketch, Branch):
        sketch = sketch.yes if sketch.condition.passes(row[sketch.condition.name]) else sketch.no
    return sketch


def parts(sketch: Sketch, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Sketch]]:
    """Each subtree in preorder, with the fields that lead to it."""
    yield path, sketch
    if isinstance(sketch, Branch):
        yield from parts(sketch.yes, (*path, 1))
        yield from parts(sketch.no, (*path, 2))


def with_part(sketch: Sketch, path: Sequence[int], part: Sketch) -> Sketch:
    if not path:
        return part
    return sketch._replace(**{Branch._fields[path[0]]: with_part(sketch[path[0]], path[1:], part)})


def elected(labels: Sequence[Any]) -> Any:
    return max(sorted(set(labels)), key=labels.count)


class Inputs:
    """Conditions, and for each feature enough values to stand for all that these can tell apart."""

    def __init__(self, groups: Groups, nan: bool = False) -> None:
        self.groups, self.nan = groups, nan
        self.conditions = [condition for group in groups for condition in group]
        values: dict[str, dict[Any, None]] = {}
        for condition in self.conditions:
            values.setdefault(condition.name, {}).update(dict.fromkeys(self._telling(condition)))
        self.values = {name: list(own) for name, own in values.items()}
        self._masks: dict[Condition, int] = {}

    def _telling(self, condition: Condition) -> list[Any]:
        if condition.op == "holds":
            return [False, True]
        found: list[Any]
        if condition.op in COMPARISONS:
            found = [math.nextafter(condition.operand, to) for to in (-math.inf, condition.operand, math.inf)]
        else:
            found = list(condition.among or [*(condition.operand if condition.op == "in" else [condition.operand]), ""])
        return found + ([math.nan] if self.nan else [])

    def sides(self, live: Live, condition: Condition) -> tuple[Live | None, Live | None]:
        """What is left where the condition holds and where it fails; None for a side that no input takes."""
        values = self.values[condition.name]
        if condition not in self._masks:
            self._masks[condition] = sum(condition.passes(value) << k for k, value in enumerate(values))
        left, mask = live.get(condition.name, (1 << len(values)) - 1), self._masks[condition]
        yes, no = ({**live, condition.name: kept} if kept else None for kept in (left & mask, left & ~mask))
        return yes, no

    def within(self, sketch: Sketch, live: Live) -> Sketch:
        """The sketch without the tests that `live` and the tests above them decide."""
        if not isinstance(sketch, Branch):
            return sketch
        yes, no = self.sides(live, sketch.condition)
        if yes is None or no is None:
            return self.within(sketch.no if yes is None else sketch.yes, live)
        return Branch(sketch.condition, self.within(sketch.yes, yes), self.within(sketch.no, no))

    def leaves(self, members: Sequence[Sketch], live: Live) -> Iterator[list[Any]]:
        """Each combination of the members' leaves that some input reaches."""
        at = next((k for k, member in enumerate(members) if isinstance(member, Branch)), None)
        if at is None:
            yield list(members)
            return
        for child, left in zip(members[at][1:], self.sides(live, members[at].condition), strict=True):
            if left is not None:
                yield from self.leaves([*members[:at], child, *members[at + 1 :]], left)
