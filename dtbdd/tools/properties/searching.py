"""The two searches behind every property: for the largest value of something, and for a point that flips a label."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from dtbdd.checkers._walk import Walk
from dtbdd.checkers.walk import finds
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_down, round_up
from dtbdd.space.grid import Grid
from dtbdd.tools.properties.findings import Proved
from dtbdd.trees.cell_trees import CellTrees
from ensembles.engines.ties import from_above
from ensembles.engines.worst_case import Windows
from ensembles.search import maximise, satisfy
from ensembles.sums.terms import Terms
from ensembles.sums.window import Window

UNREAL = (
    "it may fail for some values of the model's counters (CTR), but no categories were found that give those values"
)

_WALKERS, _ROUNDS = 64, 60
_BOXES_FOR_A_SIZE = 20_000  # Where no verdict waits, trying every box stops after so many steps.
_TIES_TRIED = 2_000
_POINTS_AT_ONCE = 1_024

Value = Callable[[Array], Array]


class Region(NamedTuple):
    """The cells from `low` to `high` of each axis, with a point among them. The whole grid has no `number`."""

    grid: Grid
    low: Array
    high: Array
    centre: Array
    number: int | None = None

    @classmethod
    def of(cls, grid: Grid, windows: Windows, number: int) -> "Region":
        return cls(grid, windows.low[number], windows.high[number], windows.centre[number], number)

    def restrict(self, sums: Iterable[Terms]) -> list[Terms]:
        """Over a grid whose points are `low` less than ours."""
        if self.number is None:
            return list(sums)
        return list(map(Window(self.grid, self.low, self.high).restrict, sums))

    def proved(self, rule: str, sums: list[Terms], bound: float = 0.0) -> Proved:
        return Proved(rule, sums, bound) if self.number is None else Proved(rule, sums, bound, self.low, self.high)


def regions(grid: Grid, windows: Windows | None, centre: Array) -> list[Region]:
    if windows is None:
        return [Region(grid, np.zeros(grid.axes, np.int32), grid.sizes - 1, centre)]
    distinct = np.sort(np.unique(np.hstack([windows.low, windows.high]), axis=0, return_index=True)[1])
    return [Region.of(grid, windows, at) for at in distinct.tolist()]


@dataclass(frozen=True)
class Goal:
    """`value` is to be maximised. It is the largest of `sums`, or at most `bound` of the maximum of each.

    It is `tight` if it is largest where a sum is. `boxes` are trees on whose leaves alone it depends.
    With `settle`, only the points which that gives are inputs.
    """

    value: Value
    sums: list[Terms]
    boxes: Callable[[], CellTrees]
    bound: Callable[[Array], float] | None = None
    settle: Callable[[Array], Array] | None = None
    tight: bool = True

    def above(self, tops: Iterable[float]) -> float:
        most = max(tops, default=0.0) if self.bound is None else self.bound(np.array(list(tops)))
        return math.inf if math.isnan(most) else most


class Best(NamedTuple):
    """The largest value is at least `lower`, which `point` of the `region` has, and at most `upper`."""

    lower: float
    upper: float
    point: Array
    region: Region

    def improved(self, goal: Goal, points: Array, region: Region) -> "Best":
        points = points if goal.settle is None else goal.settle(points)
        values = in_batches(goal.value, points)
        top = int(values.argmax())
        return Best(float(values[top]), self.upper, points[top], region) if values[top] > self.lower else self


def in_batches(value: Value, points: Array) -> Array:
    parts = np.split(points, range(_POINTS_AT_ONCE, len(points), _POINTS_AT_ONCE))
    return np.concatenate([value(part) for part in parts])


def largest(
    goal: Goal,
    where: list[Region],
    budget: Budget,
    proof: list[Proved],
    best: Best | None = None,
    floor: float = -math.inf,
    enough: float = math.inf,
) -> Best:
    """Values up to `floor` are not looked for, and the search stops at one above `enough`. Adds to `proof`."""
    if best is None:
        centres = np.array([region.centre for region in where])
        centres = centres if goal.settle is None else goal.settle(centres)
        top = int((values := in_batches(goal.value, centres)).argmax())
        best = Best(float(values[top]), math.inf, centres[top], where[top])
    tops, upper = [round_up(terms.upper) for terms in goal.sums], -math.inf
    known = min(best.upper, goal.above(tops))
    if known <= max(floor, best.lower):
        proof += [Proved("each", [terms], top) for terms, top in zip(goal.sums, tops, strict=True)]
        return best._replace(upper=max(known, best.lower))
    for region in where:
        if best.lower > enough or budget.expired:
            return best._replace(upper=known)
        best = (_by_sums if goal.tight else _by_parts)(goal, region, budget, proof, best, floor, enough)
        upper = max(upper, best.upper)
    return best._replace(upper=max(best.lower, min(upper, known)))


def _by_sums(
    goal: Goal, region: Region, budget: Budget, proof: list[Proved], best: Best, floor: float, enough: float
) -> Best:
    sums = region.restrict(goal.sums)
    top, floor = max(round_up(terms.upper) for terms in sums), max(floor, best.lower)
    if goal.above([top]) > floor:
        if goal.bound is not None:
            floor, enough = level_for(goal, floor), level_for(goal, enough)
        varying = [from_above(terms.coarsened()) for terms in sums]
        found = maximise(varying, budget, floor=floor, enough=enough, jobs=budget.jobs)
        best, top = best.improved(goal, found.point[None] + region.low, region), found.upper
        if goal.settle is not None and goal.above([top]) > best.lower:
            best = climbed(goal, region, budget, best, found.point + region.low)
    proof.append(region.proved("each", goal.sums, top))
    return best._replace(upper=goal.above([top]))


def level_for(goal: Goal, value: float) -> float:
    """About the largest total of a goal's one sum that keeps it within `value`."""
    low, high = round_down(goal.sums[0].lower), round_up(goal.sums[0].upper)
    if goal.above([high]) <= value or goal.above([low]) > value:
        return math.inf if goal.above([high]) <= value else -math.inf
    for _ in range(54):
        middle = (low + high) / 2
        low, high = (low, middle) if goal.above([middle]) > value else (middle, high)
    return low


def _by_parts(
    goal: Goal, region: Region, budget: Budget, proof: list[Proved], best: Best, floor: float, enough: float
) -> Best:
    """No sum says what the value is. Bound it by each sum's maximum, and if that leaves a gap, try every box."""
    sums = region.restrict(goal.sums)
    tops = [round_up(terms.upper) for terms in sums]

    def is_open() -> bool:
        return best.lower <= enough and goal.above(tops) > max(floor, best.lower)

    if is_open() and region.number is None:
        best = climbed(goal, region, budget, best, best.point, enough)
    peaks = [region.centre]
    for at, terms in enumerate(sums):
        if is_open():
            found = maximise(
                [from_above(terms)], budget.part(budget.remaining / (len(sums) - at + 1)), jobs=budget.jobs
            )
            tops[at] = found.upper
            peaks.append(found.point + region.low)
    best = best.improved(goal, np.array(peaks), region)
    if is_open():
        best = climbed(goal, region, budget, best, np.array(peaks), enough)
    if is_open() and goal.settle is None:
        every = Terms(trees := goal.boxes(), np.zeros(len(trees.test)))
        steps = budget if enough < math.inf else budget.steps(_BOXES_FOR_A_SIZE)
        points = (box.point() for box in finds(Walk(region.restrict([every])[0].trees), steps))
        with suppress(OutOfBudget):
            for batch in _batches(points):
                if (best := best.improved(goal, batch + region.low, region)).lower > enough:
                    break
            else:
                proof.append(region.proved("boxes", [every]))
                return best._replace(upper=best.lower)
    proof += [region.proved("each", [terms], top) for terms, top in zip(goal.sums, tops, strict=True)]
    return best._replace(upper=goal.above(tops))


def _batches(points: Iterator[Array]) -> Iterator[Array]:
    size = 1
    while batch := list(islice(points, size)):
        yield np.array(batch)
        size = min(4 * size, 256)


def climbed(goal: Goal, region: Region, budget: Budget, best: Best, starts: Array, enough: float = math.inf) -> Best:
    """`best`, or what points from `starts` and at random reach by changing one axis at a time."""
    generator, settle = np.random.default_rng(0), goal.settle or (lambda points: points)
    points = generator.integers(region.low, region.high + 1, (_WALKERS, region.grid.axes), dtype=np.int32)
    points[::2] = np.resize(starts, points[::2].shape)
    points, movable = settle(points), np.flatnonzero(region.low < region.high)
    values = goal.value(points)
    for _ in range(_ROUNDS if len(movable) else 0):
        if values.max() > enough or budget.timed_out:
            break
        axes, moved = generator.choice(movable, _WALKERS), points.copy()
        moved[np.arange(_WALKERS), axes] = generator.integers(region.low[axes], region.high[axes] + 1)
        now = goal.value(moved := settle(moved))
        points[now >= values], values = moved[now >= values], np.maximum(now, values)
    return best.improved(goal, points[[values.argmax()]], region)


class Flip(NamedTuple):
    """A point that flips the label; or None, and whether that is so everywhere or only outside the tie band."""

    point: Array | None
    exact: bool = True


def find_flip(
    goal: Goal, ways: Callable[[bool], Iterable[list[Terms]]], region: Region, budget: Budget, proof: list[Proved]
) -> Flip:
    """Look for a point where the goal's value is positive. Raises `OutOfBudget` if it cannot tell.

    At such a point no sum of some one of `ways(False)` is negative; and outside the tie band, of `ways(True)`.
    """
    nothing = Best(0.0, math.inf, region.centre, region)
    for clear in False, True:
        tried = 0
        for way in ways(clear):
            sums, before = region.restrict(way), tried
            is_open = all(terms.upper >= 0 for terms in sums)
            for batch in _batches(satisfy([from_above(own.coarsened()) for own in sums], budget)) if is_open else ():
                if (best := nothing.improved(goal, batch + region.low, region)).lower > 0:
                    return Flip(best.point)
                if goal.settle is not None and (goal.value(batch + region.low) > 0).any():
                    if (best := climbed(goal, region, budget, nothing, batch + region.low, 0)).lower > 0:
                        return Flip(best.point)
                    raise OutOfBudget(UNREAL)
                if (tried := tried + len(batch)) > _TIES_TRIED and not clear:
                    break
            if tried > _TIES_TRIED and not clear:
                break
            proof.append(region.proved("boxes" if tried > before else "together", way))
        else:
            return Flip(None, not clear)
    raise AssertionError("the second pass always returns")


def why_open(budget: Budget, goal: Goal) -> str:
    """Why the bounds of a search that is over settle nothing."""
    if budget.timed_out:
        return "the time ran out"
    return "the memory ran out" if goal.settle is None else UNREAL
