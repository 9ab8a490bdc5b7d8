"""Find a point where an objective is positive, given the ways in which it can be.

A way is a list of sums. Wherever the objective is positive, no sum of some one of the ways is negative.
"""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from dtbdd.reasons import Reason
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from ensembles.optimise.boxes import Boxes
from ensembles.optimise.climbing import climb
from ensembles.optimise.maximising import maximise, why_open, workers
from ensembles.optimise.objective import Bounds, Objective, from_above
from ensembles.optimise.window import Window
from ensembles.search import satisfy_by_turns
from ensembles.sums.terms import Terms

_TIES_TRIED = 2_000
_LARGEST_BATCH = 256

_Answer = TypeVar("_Answer")


class Ways(NamedTuple):
    """`every` covers all points with a positive value, and `clear` those outside the tie band."""

    every: list[list[Terms]]
    clear: list[list[Terms]]


class Found(NamedTuple):
    """A point and its box. Without one, `exact` says whether there is none at all, or none outside the tie band."""

    point: Array | None = None
    box: int | None = None
    exact: bool = True


def find(objective: Objective, ways: Ways, boxes: Boxes, budget: Budget) -> Found:
    """Raises `OutOfBudget` if it cannot tell."""
    if boxes.is_whole:
        return find_in(objective, ways, boxes.window(), budget)
    numbers, exact = boxes.distinct(np.flatnonzero(boxes.may_meet(ways.every))).tolist(), True
    answers = shared_out(lambda box, share: find_in(objective, ways, boxes.window(box), share), numbers, budget)
    with closing(answers):
        for found in answers:
            if found.point is not None:
                return found
            exact = exact and found.exact
    return Found(exact=exact)


def find_in(objective: Objective, ways: Ways, window: Window, budget: Budget) -> Found:
    """The ties are tried first. If they are too many, only points outside their band are."""
    for own, most in (ways.every, _TIES_TRIED), (ways.clear, math.inf):
        tried = 0
        for points in _in_window(own, window, budget):
            if (best := _real_one(objective, window, points, budget)).lower > 0:
                return Found(best.point, window.number)
            tried += len(points)
            if tried > most:
                break
        else:
            return Found(exact=own is ways.every)
    raise AssertionError("the second pass always returns")


def positive(objective: Objective, boxes: Boxes, budget: Budget, best: Bounds) -> Found:
    """`find` where no ways are known, by the objective's own bounds."""
    best = maximise(objective, boxes, budget, best, floor=0, enough=0)
    if best.lower > 0:
        return Found(best.point, best.box)
    if best.upper > 0:
        raise OutOfBudget(why_open(objective, budget))
    return Found()


def candidates(sums: list[Terms], budget: Budget, jobs: Jobs = 1) -> Generator[Array | None, None, None]:
    """Batches with a point from each box of single leaves in which no sum is negative. It yields None every moment."""
    batch, size = list[Array](), 1
    with closing(satisfy_by_turns([from_above(terms) for terms in sums], budget, jobs)) as turns:
        for points in chain(turns, [[]]):
            batch += points
            if batch and (len(batch) >= size or not points):
                yield np.array(batch)
                batch, size = [], min(2 * size, _LARGEST_BATCH)
            yield None


def shared_out(
    work: Callable[[int, Budget], _Answer], numbers: Sequence[int], budget: Budget
) -> Generator[_Answer, None, None]:
    """The answer for each number in turn, while the budget's jobs work ahead. Close it to stop them."""
    pool, count = workers(budget.jobs, travels=False)
    with pool as executor:
        if count == 1 or len(numbers) == 1:
            yield from (work(number, budget) for number in numbers)
            return
        share = budget.stoppable()
        tasks = [executor.submit(work, number, share) for number in numbers]
        try:
            yield from (task.result() for task in tasks)
        finally:
            share.stop()
            executor.shutdown(cancel_futures=True)


def _in_window(ways: list[list[Terms]], window: Window, budget: Budget) -> Iterator[Array]:
    for way in ways:
        sums = [window.restrict(terms) for terms in way]
        if all(terms.upper >= 0 for terms in sums):
            for points in candidates([terms.coarsened() for terms in sums], budget):
                if points is not None:
                    yield window.outside(points)


def _real_one(objective: Objective, window: Window, points: Array, budget: Budget) -> Bounds:
    """The best input among `points`. One that is positive only before it is settled leaves its whole box open."""
    nothing = Bounds(0.0, math.inf, window.centre)
    best = objective.improved(nothing, points, window.number)
    if best.lower > 0 or objective.settle is None or not (objective.value(points) > 0).any():
        return best
    best = climb(objective, window, nothing, points, budget, 0)
    if best.lower <= 0:
        raise OutOfBudget(Reason.UNREAL)
    return best
