"""What is being maximised, and the best point so far."""

import math
import threading
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property

import numpy as np

from dtbdd import limits
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_down, round_up
from ensembles.search._climb import Climber
from ensembles.search._problem import Root
from ensembles.search.presolve import merged
from ensembles.search.tree_sums import BEYOND, Forest, IntegerSum, Peak, Sum, exactly_at

LAST_RESORT_WORK = 10_000_000


class Objective:
    """A `Target`: one sum to maximise."""

    def __init__(self, total: Sum, memory: int, budget: Budget) -> None:
        self.total, self.scaled = total, IntegerSum.of(total)
        self.top, self.step, self.nodes = self.scaled.top, self.scaled.step, len(self.scaled.value)
        self._memory, self._budget = memory, budget

    @cached_property
    def forest(self) -> Forest:
        return Forest.of([merged(self.scaled)], [0])

    @cached_property
    def root(self) -> Root:
        return Root(self.forest, self._memory, self._budget.check)

    def real(self, bound: int) -> Fraction:
        return self.scaled.real(bound)

    def rounded_up_at(self, point: Array) -> Fraction:
        trees = self.scaled.trees
        return self.scaled.real(int(self.scaled.value[trees.leaves(point[None])].sum()))


class Incumbent:
    """A `Goal`: the best point of any sum.

    `level` is what a point must beat to matter: the floor, or the best value met, with its leaves rounded up.
    """

    best_first = True

    def __init__(self, sums: list[Sum], budget: Budget, floor: float, enough: float) -> None:
        nodes = [len(total.trees.test) + 1 for total in sums]
        self._shares = [count / sum(nodes) for count in nodes]
        self.targets = [Objective(total, self.memory(which), budget) for which, total in enumerate(sums)]
        self._floor, self._enough, self._lock = floor, enough, threading.Lock()
        self._point, self._which = np.zeros(sums[0].trees.grid.axes, np.int32), 0
        self._best = self.level = exactly_at(sums[0], self._point)
        self.satisfied = self.wants_bound = False
        self._needs: dict[int, tuple[Fraction, int]] = {}  # Per sum, for the last level that was asked about.
        if math.isfinite(floor):
            self.level = max(self.level, Fraction(floor))
        for which in range(len(sums)):
            self.offer(which, self._point)

    def memory(self, which: int) -> int:
        return int(limits.ENGINE_BYTES // 4 * self._shares[which])

    def offer(self, which: int, point: Array) -> None:
        objective = self.targets[which]
        value, level = exactly_at(objective.total, point), objective.rounded_up_at(point)
        with self._lock:
            if value > self._best:
                self._best, self._point, self._which = value, point, which
            self.satisfied = round_down(self._best) > self._enough
            self.level = max(self.level, level)
            self.wants_bound = self.level > self._floor

    def need(self, which: int) -> int:
        if self._floor == math.inf:
            return BEYOND
        level, need = self._needs.get(which, (None, 0))
        if level is not self.level:
            level = self.level
            need = self.targets[which].scaled.least_above(level)
            self._needs[which] = level, need
        return need

    def climb(self, budget: Budget) -> None:
        """A little local search, for when branch and bound has no room."""
        for which, objective in enumerate(self.targets):
            if not budget.step() or self.satisfied:
                return
            forest = Forest.of([objective.scaled], [0])
            climber = Climber(forest, np.arange(forest.grid.axes if len(forest.roots) else 0), 0)
            climber.climb(None, LAST_RESORT_WORK)
            self.offer(which, climber.point)

    def bounds(self, open_bounds: Iterable[Fraction]) -> Peak:
        """Given the bounds of all regions that are still open."""
        with self._lock:
            upper = round_up(max([self.level, *open_bounds]))
            return Peak(round_down(self._best), max(upper, self._floor), self._point, self._which)
