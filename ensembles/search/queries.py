"""The two questions that the search answers."""

import math
import os
import time
from collections.abc import Generator, Iterator
from concurrent.futures import Executor
from contextlib import closing
from itertools import chain

from dtbdd.reasons import Reason
from dtbdd.running.arguments import Jobs, check_jobs
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from ensembles.search.executor_search import ExecutorSearch
from ensembles.search.goals import Conjunction, Goal
from ensembles.search.incumbent import Incumbent
from ensembles.search.threaded_search import ThreadedSearch
from ensembles.search.tree_sums import Peak, Sum

REPORT_SECONDS = 0.1
SHORT_SECONDS = 0.1  # Unless asked for, no threads start in a search that is over by then.


def maximise(
    sums: list[Sum],
    budget: Budget,
    *,
    floor: float = -math.inf,
    enough: float = math.inf,
    jobs: Jobs = None,
) -> Peak:
    """Bounds on the largest value that any of the sums takes. They hold whenever the search stops.

    Values up to `floor` are not looked for, so `upper` is never below it. The search stops once `lower > enough`.
    `jobs` is a number of threads, an executor, or None for all cores once the search proves long.
    """
    incumbent = Incumbent(sums, budget, floor, enough)
    search, reported = _search(incumbent, budget, jobs), time.monotonic()
    try:
        with closing(search.turns()) as turns:
            for _ in turns:
                if (now := time.monotonic()) - reported >= REPORT_SECONDS:
                    reported = now
                    budget.report("search", *incumbent.bounds(search.open_bounds())[:2])
    except (MemoryError, OutOfBudget):  # The bounds still cover what was at hand.
        incumbent.climb(budget)
    bounds = incumbent.bounds(search.open_bounds())
    budget.report("search", bounds.lower, bounds.upper)
    return bounds


def _search(goal: Goal, budget: Budget, jobs: Jobs) -> ExecutorSearch | ThreadedSearch:
    check_jobs(jobs)
    if isinstance(jobs, Executor):
        return ExecutorSearch(goal, budget, jobs)
    if jobs is None:
        return ThreadedSearch(goal, budget, cores(), SHORT_SECONDS)
    return ThreadedSearch(goal, budget, min(int(jobs), 4 * cores()), 0)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def satisfy(sums: list[Sum], budget: Budget, jobs: Jobs = 1) -> Iterator[Array]:
    """Points at which every sum may be 0 or more: rounding errs towards yielding.

    There is one in every box where each tree is at a single leaf and no sum is negative. The iterator ends only when
    there are no more, and raises OutOfBudget if time or memory ends first.
    """
    return (point for points in satisfy_by_turns(sums, budget, jobs) for point in points)


def satisfy_by_turns(sums: list[Sum], budget: Budget, jobs: Jobs = 1) -> Generator[list[Array], None, None]:
    """As `satisfy`, but it pauses every moment, with the points since the last pause. Close it to end its threads."""
    goal = Conjunction(sums, budget)
    search = _search(goal, budget, jobs)
    try:
        with closing(search.turns()) as turns:
            for _ in chain(turns, [None]):  # Other threads may find points after this one's last turn.
                budget.report("search")
                yield [goal.found.popleft() for _ in range(len(goal.found))]
    except MemoryError:
        raise OutOfBudget(Reason.MEMORY) from None
    if any(bound > goal.level for bound in search.open_bounds()):
        raise OutOfBudget(budget.reason)
