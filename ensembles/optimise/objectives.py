"""The two common kinds of objective: one that rises with a sum, and one that sums only bound."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from dtbdd.checkers._walk import Walk
from dtbdd.checkers.walk import finds
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_down, round_up
from dtbdd.trees.cell_trees import CellTrees
from ensembles import search as kernel
from ensembles.optimise.climbing import climb
from ensembles.optimise.objective import Aim, Bounds, Objective, OnPoints, from_above, totals_at
from ensembles.optimise.window import Window
from ensembles.sums.terms import Terms

_BOXES_FOR_A_SIZE = 20_000  # Where no verdict waits, trying every box stops after so many steps.
_LARGEST_BATCH = 256


@dataclass(frozen=True)
class FromTops(Objective):
    """`function` gives the values. They are at most `ceiling` of the sums' maxima, by default the largest of those."""

    sums: list[Terms]
    function: OnPoints | None = None  # By default the largest of the sums.
    ceiling: Callable[[Array], float] | None = None
    settle: OnPoints | None = None

    def value(self, points: Array) -> Array:
        if self.function is None:
            return np.asarray(totals_at(self.sums, points).max(axis=0))
        return self.function(points)

    def above(self, tops: Iterable[float]) -> float:
        most = max(tops, default=0.0) if self.ceiling is None else self.ceiling(np.array(list(tops)))
        return math.inf if math.isnan(most) else most

    def bounds(self, lowest: Array, highest: Array) -> Array:
        if self.ceiling is None:
            return np.asarray(highest.max(axis=0))
        return np.array([self.above(tops) for tops in highest.T])

    def bound(self, sums: list[Terms]) -> float:
        return self.above(round_up(terms.upper) for terms in sums)


class Largest(FromTops):
    """It is largest where a sum is. With a `ceiling`, there is just one sum."""

    def search(self, window: Window, sums: list[Terms], best: Bounds, budget: Budget, aim: Aim) -> Bounds:
        floor, enough = max(aim.floor, best.lower), aim.enough
        if self.ceiling is not None:
            floor, enough = self.level_for(floor), self.level_for(enough)
        peak = highest(sums, budget, Aim(floor, enough))
        point, upper = window.outside(peak.point), self.above([peak.upper])
        best = self.improved(best, point[None], window.number)
        if self.settle is not None and upper > best.lower:
            best = climb(self, window, best, point, budget)
        return best._replace(upper=upper)

    def level_for(self, value: float) -> float:
        """About the largest total of the one sum that keeps the objective within `value`."""
        low, high = round_down(self.sums[0].lower), round_up(self.sums[0].upper)
        if self.above([high]) <= value:
            return math.inf
        if self.above([low]) > value:
            return -math.inf
        for _ in range(54):
            middle = (low + high) / 2
            if self.above([middle]) > value:
                high = middle
            else:
                low = middle
        return low


@dataclass(frozen=True, kw_only=True)
class ByParts(FromTops):
    """No sum says what the value is. It depends only on the leaves that are reached in `trees`."""

    trees: Callable[[], CellTrees]

    def search(self, window: Window, sums: list[Terms], best: Bounds, budget: Budget, aim: Aim) -> Bounds:
        """Bound it by each sum's maximum, and if that leaves a gap, try every box."""
        tops, peaks = [round_up(terms.upper) for terms in sums], [window.centre]

        def is_open() -> bool:
            return best.lower <= aim.enough and self.above(tops) > max(aim.floor, best.lower)

        if window.number is None and is_open():
            best = climb(self, window, best, best.point, budget, aim.enough)
        for at, terms in enumerate(sums):
            if is_open():
                peak = highest([terms], budget.part(budget.remaining / (len(sums) - at + 1)), Aim())
                tops[at] = peak.upper
                peaks.append(window.outside(peak.point))
        best = self.improved(best, np.array(peaks), window.number)
        if is_open():
            best = climb(self, window, best, np.array(peaks), budget, aim.enough)
        best = best._replace(upper=self.above(tops))
        if not is_open() or self.settle is not None:
            return best
        trees = self.trees()
        inside = window.restrict(Terms(trees, np.zeros(len(trees.test)))).trees
        steps = budget if aim.enough < math.inf else budget.steps(_BOXES_FOR_A_SIZE)
        return try_every_box(self, window, inside, best, steps, aim.enough)


def highest(sums: list[Terms], budget: Budget, aim: Aim) -> kernel.Peak:
    """The kernel's branch and bound, on the largest of some sums."""
    varying = [from_above(terms.coarsened()) for terms in sums]
    return kernel.maximise(varying, budget, floor=aim.floor, enough=aim.enough, jobs=budget.jobs)


def try_every_box(
    objective: Objective, window: Window, trees: CellTrees, best: Bounds, budget: Budget, enough: float = math.inf
) -> Bounds:
    """Evaluate a point for each combination of leaves of the restricted `trees`. If that ends, the bounds meet."""
    boxes, size = finds(Walk(trees), budget), 1
    with suppress(OutOfBudget):
        while points := [box.point() for box in islice(boxes, size)]:
            best = objective.improved(best, window.outside(np.array(points)), window.number)
            if best.lower > enough or best.lower >= best.upper:
                return best
            size = min(4 * size, _LARGEST_BATCH)
        return best._replace(upper=best.lower)
    return best
