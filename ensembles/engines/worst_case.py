"""The largest value of a function of some sums of trees: everywhere, or within any of many windows."""

import math
import time
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from typing import NamedTuple, Protocol

import numpy as np

from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.floats import round_up
from ensembles.engines._ranges import ranges
from ensembles.engines.gaps import Extent
from ensembles.engines.ties import from_above
from ensembles.search import cores, maximise
from ensembles.sums.terms import Terms
from ensembles.sums.window import Window

_SEARCHES_PER_TASK = 64
_TREES_PER_TASK = 2**21  # Trees times windows, in the quick pass.


class Measure(Protocol):
    """What is to be maximised, as a function of the totals of some sums."""

    def at(self, totals: Array) -> Array:
        """Its value for each column of totals, which has a row per sum."""

    def bound(self, sums: list[Terms]) -> float:
        """A bound that takes no search."""

    def bounds(self, lowest: Array, highest: Array) -> Array:
        """A bound for each column of ranges of the totals."""

    def search(self, sums: list[Terms], best: Extent, budget: Budget) -> Extent:
        """A better point than `best` if it finds one, and a bound on all points."""


class LargestSize:
    """The largest |total|."""

    def at(self, totals: Array) -> Array:
        return np.asarray(np.abs(totals).max(axis=0))

    def bound(self, sums: list[Terms]) -> float:
        return max(round_up(max(terms.upper, -terms.lower)) for terms in sums)

    def bounds(self, lowest: Array, highest: Array) -> Array:
        return np.asarray(np.maximum(highest, -lowest).max(axis=0))

    def search(self, sums: list[Terms], best: Extent, budget: Budget) -> Extent:
        signed = [from_above(one.coarsened()) for terms in sums for one in (terms, -terms) if one.upper > best.lower]
        if not signed:
            return best._replace(upper=best.lower)
        found = maximise(signed, budget, floor=best.lower, jobs=budget.jobs)
        return improved(best, self, sums, found.point[None])._replace(upper=found.upper)


def improved(best: Extent, measure: Measure, sums: list[Terms], points: Array) -> Extent:
    """`best`, or the best of `points` if that is better."""
    values = measure.at(np.array([terms.at(points) for terms in sums]))
    top = float(values.max())
    return best._replace(lower=top, point=points[values.argmax()]) if top > best.lower else best


class Windows(NamedTuple):
    """Per window, a row in each: its first cells, its last cells, and a point within it."""

    low: Array
    high: Array
    centre: Array


def worst_within(measure: Measure, sums: list[Terms], windows: Windows, budget: Budget) -> tuple[Extent, int]:
    """The extent over all windows, and the window of its point. The windows are shared out over the budget's jobs.

    A quick pass bounds every window and evaluates its centre. Only those that could beat the best are then searched.
    """
    jobs = budget.jobs
    count = 4 * cores() if isinstance(jobs, Executor) else jobs or cores()
    with nullcontext(jobs) if isinstance(jobs, Executor) else ThreadPoolExecutor(count) as executor:
        own, bounds = _screened(measure, sums, windows, budget, executor, count)
        place = int(own.argmax())
        best = Extent(float(own[place]), -math.inf, windows.centre[place])
        waiting = np.flatnonzero(bounds > best.lower)
        waiting = waiting[np.argsort(-bounds[waiting], kind="stable")]
        if not budget.expired:
            ends = np.hstack([windows.low[waiting], windows.high[waiting]])
            waiting = waiting[np.sort(np.unique(ends, axis=0, return_index=True)[1])]
        size = 1  # The first tasks are small: what they reach dismisses most other windows.
        while len(waiting) and not budget.expired:
            # Tasks may wait in a queue, or run on other machines, so they are told the time of day at which to stop.
            deadline, taken = time.time() + budget.remaining, waiting[: size * count]
            wave = [taken[start::count] for start in range(min(count, len(taken)))]
            work = ((windows.low[own], windows.high[own], bounds[own], best, deadline) for own in wave)
            for own, task in zip(wave, [executor.submit(_in_turn, measure, sums, *each) for each in work], strict=True):
                found, at = task.result()
                if found.lower > best.lower:
                    best, place = best._replace(lower=found.lower, point=found.point), int(own[at])
                best = best._replace(upper=max(best.upper, found.upper))
            waiting, size = waiting[len(taken) :], min(2 * size, _SEARCHES_PER_TASK)
            waiting = waiting[bounds[waiting] > best.lower]
            budget.report("search")
    return best._replace(upper=float(bounds[waiting].max(initial=max(best.lower, best.upper)))), place


def _screened(
    measure: Measure, sums: list[Terms], windows: Windows, budget: Budget, executor: Executor, count: int
) -> tuple[Array, Array]:
    """Per window, the value at its centre and a bound. One for which there is no time keeps the bound of all inputs."""
    total, loosest = len(windows.centre), measure.bound(sums)
    own, bounds = np.full(total, -math.inf), np.full(total, loosest)
    size = max(1, min(_TREES_PER_TASK // sum(len(terms.trees.roots) + 1 for terms in sums), -(-total // count), 8192))
    for start in range(0, total, size * count):
        if start and budget.expired:
            break
        wave = [slice(first, first + size) for first in range(start, min(start + size * count, total), size)]
        tasks = [executor.submit(_screen, measure, sums, Windows(*(ends[rows] for ends in windows))) for rows in wave]
        for rows, task in zip(wave, tasks, strict=True):
            own[rows], bounds[rows] = task.result()
    return own, np.fmin(bounds, loosest)


def _screen(measure: Measure, sums: list[Terms], windows: Windows) -> tuple[Array, Array]:
    lowest, highest = ranges_within(sums, windows.low, windows.high)
    return measure.at(np.array([terms.at(windows.centre) for terms in sums])), measure.bounds(lowest, highest)


def ranges_within(sums: list[Terms], low: Array, high: Array) -> Array:
    """The least and the greatest totals, each with a row per sum and a column per window."""
    low, high = frozen(low, np.int32), frozen(high, np.int32)
    return np.stack([_range_within(terms, low, high) for terms in sums], axis=1)


def _range_within(terms: Terms, low: Array, high: Array) -> Array:
    """Rounded outwards: each addition loses at most 2^-53 of the largest total, and twice that covers these steps."""
    largest = float(np.abs(terms.extremes).max(axis=0).sum()) + abs(float(terms.constant))
    slack = largest * (len(terms.trees.roots) + 4) * 2.0**-52 + 2 * round_up(terms.error)
    found = ranges(terms.trees, frozen(terms.value, np.float64), low, high)
    return found + float(terms.constant) + np.array([[-slack], [slack]])


def _in_turn(
    measure: Measure, sums: list[Terms], low: Array, high: Array, bounds: Array, best: Extent, deadline: float
) -> tuple[Extent, int]:
    """Search windows whose `bounds` fall."""
    budget, place = Budget(max(0.0, deadline - time.time()), jobs=1), 0
    for number, (first, last, bound) in enumerate(zip(low, high, bounds.tolist(), strict=True)):
        if bound <= best.lower or budget.expired:
            return best._replace(upper=max(best.upper, bound)), place
        window = Window(sums[0].trees.grid, first, last)
        inside = [window.restrict(terms) for terms in sums]
        if measure.bound(inside) > best.lower:
            found = measure.search(inside, best, budget)
            if found.lower > best.lower:
                best, place = best._replace(lower=found.lower, point=found.point + first), number
            best = best._replace(upper=max(best.upper, min(found.upper, bound)))
    return best, place
