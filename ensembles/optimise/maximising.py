"""Maximise an objective over boxes. A quick pass bounds each, and only those that may beat the best are searched."""

import math
import time
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from dtbdd.reasons import Reason
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from ensembles.optimise.boxes import Boxes, ranges_within
from ensembles.optimise.objective import Aim, Bounds, Objective, in_batches
from ensembles.optimise.window import Window
from ensembles.search import cores

_SEARCHES_PER_TASK = 64
_TREES_PER_TASK = 2**21  # Trees times boxes, in the quick pass.
_MOST_SCREENED = 8_192


def maximise(
    objective: Objective,
    boxes: Boxes,
    budget: Budget,
    best: Bounds | None = None,
    floor: float = -math.inf,
    enough: float = math.inf,
) -> Bounds:
    """Bounds that hold whenever the budget ends. `best` is what is known already; `Aim` explains the other two."""
    aim, first = Aim(floor, enough), boxes.window()
    if best is None:
        best = objective.improved(Bounds(-math.inf, math.inf, first.centre), first.centre[None], first.number)
    known = min(best.upper, objective.bound(objective.sums))
    if known > max(floor, best.lower) and best.lower <= enough:
        if len(boxes) > 1:
            best = _in_many(objective, boxes, budget, best, aim)
        elif budget.step():
            best = maximise_in(objective, first, budget, best, aim)
    return best._replace(upper=max(best.lower, min(best.upper, known)))


def maximise_in(objective: Objective, window: Window, budget: Budget, best: Bounds, aim: Aim) -> Bounds:
    """`best` or a better point, with a bound on one window alone."""
    sums = [window.restrict(terms) for terms in objective.sums]
    bound = objective.bound(sums)
    if bound <= max(aim.floor, best.lower):
        return best._replace(upper=bound)
    found = objective.search(window, sums, best._replace(upper=bound), budget, aim)
    return found._replace(upper=min(found.upper, bound))


def why_open(objective: Objective, budget: Budget) -> Reason:
    """Why the bounds of a search that is over have not met."""
    if budget.expired:
        return budget.reason
    return Reason.MEMORY if objective.settle is None else Reason.UNREAL


def workers(jobs: Jobs, travels: bool) -> tuple[AbstractContextManager[Executor], int]:
    """Where to run tasks, and how many at a time. Work that cannot be sent to a user's executor runs in threads."""
    if isinstance(jobs, Executor) and travels:
        return nullcontext(jobs), 4 * cores()
    count = cores() if jobs is None or isinstance(jobs, Executor) else int(jobs)
    return ThreadPoolExecutor(count), count


def _in_many(objective: Objective, boxes: Boxes, budget: Budget, best: Bounds, aim: Aim) -> Bounds:
    pool, count = workers(budget.jobs, objective.travels)
    with pool as executor:
        best, bounds = _screened(objective, boxes, budget, best, executor, count)
        is_open = bounds > max(aim.floor, best.lower)
        upper = float(bounds[~is_open].max(initial=-math.inf))
        waiting = np.flatnonzero(is_open)
        waiting = waiting[np.argsort(-bounds[waiting], kind="stable")]
        if not budget.expired:
            waiting = boxes.distinct(waiting)
        size = 1  # The first tasks are small: what they reach dismisses most other boxes.
        while len(waiting) and best.lower <= aim.enough and budget.step():
            # Tasks may wait in a queue, or run on other machines, so they are told the time of day at which to stop.
            deadline, taken = time.time() + budget.remaining, waiting[: size * count]
            shares = [taken[start::count] for start in range(min(count, len(taken)))]
            tasks = [
                executor.submit(
                    _in_turn, objective, [*map(boxes.window, own.tolist())], bounds[own], best, aim, deadline
                )
                for own in shares
            ]
            for task in tasks:
                found = task.result()
                upper = max(upper, found.upper)
                if found.lower > best.lower:
                    best = found
            waiting, size = waiting[len(taken) :], min(2 * size, _SEARCHES_PER_TASK)
            waiting = waiting[bounds[waiting] > best.lower]
            budget.report("search")
    return best._replace(upper=float(bounds[waiting].max(initial=upper)))


def _screened(
    objective: Objective, boxes: Boxes, budget: Budget, best: Bounds, executor: Executor, count: int
) -> tuple[Bounds, Array]:
    """The best centre, and a bound for each box. One for which there is no time keeps the bound of all inputs."""
    loosest = objective.bound(objective.sums)
    bounds = np.full(len(boxes), loosest)
    trees = sum(len(terms.trees.roots) + 1 for terms in objective.sums) + 1
    size = max(1, min(_TREES_PER_TASK // trees, math.ceil(len(boxes) / count), _MOST_SCREENED))
    for start in range(0, len(boxes), size * count):
        if start and budget.expired:
            break
        wave = [slice(first, first + size) for first in range(start, min(start + size * count, len(boxes)), size)]
        tasks = [executor.submit(_screen, objective, boxes.take(rows)) for rows in wave]
        for rows, task in zip(wave, tasks, strict=True):
            values, bounds[rows] = task.result()
            box = rows.start + int(values.argmax())
            best = objective.improved(best, boxes.centre[[box]], box)
    return best, np.fmin(bounds, loosest)


def _screen(objective: Objective, boxes: Boxes) -> tuple[Array, Array]:
    lowest, highest = ranges_within(objective.sums, boxes.low, boxes.high)
    return in_batches(objective.value, objective.settled(boxes.centre)), objective.bounds(lowest, highest)


def _in_turn(
    objective: Objective, windows: list[Window], bounds: Array, best: Bounds, aim: Aim, deadline: float
) -> Bounds:
    """Search windows whose `bounds` fall. The result's `upper` holds for them all."""
    budget, upper = Budget(max(0.0, deadline - time.time()), jobs=1), -math.inf
    for window, bound in zip(windows, bounds.tolist(), strict=True):
        if bound <= best.lower or best.lower > aim.enough or budget.expired:
            upper = max(upper, bound)
            break
        best = maximise_in(objective, window, budget, best, aim)
        upper = max(upper, min(best.upper, bound))
    return best._replace(upper=upper)
