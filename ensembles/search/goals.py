"""What a search is after, as threads and executors see it; and the goal of finding where no sum is negative."""

from collections import deque
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Protocol

from dtbdd import limits
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from ensembles.search._problem import Root
from ensembles.search.presolve import merged
from ensembles.search.tree_sums import Forest, IntegerSum, Sum


class Target(Protocol):
    """One forest to search. Its tables are made when they are first needed, which may be never."""

    top: int  # A bound before any search.
    step: int  # Once a point is found, only totals so much higher matter. With 0, all points do.
    nodes: int

    @property
    def forest(self) -> Forest: ...

    @property
    def root(self) -> Root: ...

    def real(self, bound: int) -> Fraction:
        """A bound in the units of the goal's `level`."""


class Goal(Protocol):
    """Regions whose bound is above `level` are searched, until the goal is `satisfied`. Threads share it."""

    level: Fraction
    satisfied: bool
    best_first: bool  # False if `level` never rises, so that any order of the regions is as good.
    wants_bound: bool  # False if the question is whether a given level is beaten, which only the end answers.

    @property
    def targets(self) -> Sequence[Target]: ...

    def memory(self, which: int) -> int:
        """The bytes for a target's tables, and again for its open regions. The rest is for the problems at hand."""

    def need(self, which: int) -> int:
        """The least total of a target's leaves that beats `level`."""

    def offer(self, which: int, point: Array) -> None: ...


class Conjunction:
    """The goal that no sum is negative, and its only target. Such points wait in `found`."""

    level, step = Fraction(-1), 0
    satisfied = best_first = wants_bound = False

    def __init__(self, sums: list[Sum], budget: Budget) -> None:
        self._scaled, self._budget = [IntegerSum.of(total) for total in sums], budget
        self.top = min(own.top - own.least_for_zero for own in self._scaled)
        self.nodes = sum(len(own.value) for own in self._scaled)
        self.found: deque[Array] = deque()

    @property
    def targets(self) -> Sequence[Target]:
        return [self]

    @cached_property
    def forest(self) -> Forest:
        parts = [own if self._budget.timed_out else merged(own) for own in self._scaled]
        return Forest.of(parts, [-own.least_for_zero for own in self._scaled])

    @cached_property
    def root(self) -> Root:
        return Root(self.forest, self.memory(0), self._budget.check)

    def real(self, bound: int) -> Fraction:
        return Fraction(bound)

    def memory(self, which: int) -> int:
        return limits.ENGINE_BYTES // 4

    def need(self, which: int) -> int:
        return 0

    def offer(self, which: int, point: Array) -> None:
        self.found.append(point)
