"""The largest value of a function of some sums of trees: everywhere, or within any of many windows."""

import math
import time
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from typing import NamedTuple, Protocol

import numpy as np

from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_up
from ensembles.engines.gaps import Extent
from ensembles.engines.ties import from_above
from ensembles.search import cores, maximise
from ensembles.sums.terms import Terms
from ensembles.sums.window import Window

_WINDOWS_PER_TASK = 64


class Measure(Protocol):
    """What is to be maximised, as a function of the totals of some sums."""

    def at(self, totals: Array) -> Array:
        """Its value for each column of totals, which has a row per sum."""

    def bound(self, sums: list[Terms]) -> float:
        """A bound that takes no search."""

    def search(self, sums: list[Terms], best: Extent, budget: Budget) -> Extent:
        """A better point than `best` if it finds one, and a bound on all points."""


class LargestSize:
    """The largest |total|."""

    def at(self, totals: Array) -> Array:
        return np.asarray(np.abs(totals).max(axis=0))

    def bound(self, sums: list[Terms]) -> float:
        return max(round_up(max(terms.upper, -terms.lower)) for terms in sums)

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
    """The extent over all windows, and the window of its point. The windows are shared out over the budget's jobs."""
    batch = max(1, 2**20 // sum(len(terms.trees.roots) + 1 for terms in sums))
    parts = np.split(windows.centre, range(batch, len(windows.centre), batch))
    own = np.concatenate([measure.at(np.array([terms.at(part) for terms in sums])) for part in parts])
    # The worst centres go first: what they reach dismisses most other windows without a search.
    order = np.argsort(-own, kind="stable")
    order = order[np.sort(np.unique(np.hstack([windows.low, windows.high])[order], axis=0, return_index=True)[1])]
    best, place = Extent(float(own[order[0]]), -math.inf, windows.centre[order[0]]), int(order[0])
    jobs = budget.jobs
    count = 4 * cores() if isinstance(jobs, Executor) else jobs or cores()
    shares = np.split(order, range(_WINDOWS_PER_TASK, len(order), _WINDOWS_PER_TASK))
    with nullcontext(jobs) if isinstance(jobs, Executor) else ThreadPoolExecutor(count) as executor:
        for start in 0, *range(1, len(shares), count):
            if budget.expired:
                return best._replace(upper=max(best.upper, measure.bound(sums))), place
            # Tasks may wait in a queue, or run on other machines, so they are told the time of day at which to stop.
            wave, deadline = shares[start : start + count if start else 1], time.time() + budget.remaining
            work = ((measure, sums, windows.low[own], windows.high[own], best, deadline) for own in wave)
            for own, task in zip(wave, [executor.submit(_in_turn, *each) for each in work], strict=True):
                found, at = task.result()
                if found.lower > best.lower:
                    best, place = best._replace(lower=found.lower, point=found.point), int(own[at])
                best = best._replace(upper=max(best.upper, found.upper))
            budget.report("search")
    return best._replace(upper=max(best.lower, best.upper)), place


def _in_turn(
    measure: Measure, sums: list[Terms], low: Array, high: Array, best: Extent, deadline: float
) -> tuple[Extent, int]:
    budget, place = Budget(max(0.0, deadline - time.time()), jobs=1), 0
    for number, (first, last) in enumerate(zip(low, high, strict=True)):
        if budget.expired:
            return best._replace(upper=max(best.upper, measure.bound(sums))), place
        window = Window(sums[0].trees.grid, first, last)
        inside = [window.restrict(terms) for terms in sums]
        if measure.bound(inside) > best.lower:
            found = measure.search(inside, best, budget)
            if found.lower > best.lower:
                best, place = best._replace(lower=found.lower, point=found.point + first), number
            best = best._replace(upper=max(best.upper, found.upper))
    return best, place
