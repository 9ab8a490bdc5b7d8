"""The two questions that the search answers."""

import math
import os
from collections.abc import Iterator
from concurrent.futures import Executor

from dtbdd import limits
from dtbdd.running.arguments import Jobs, check_jobs
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from ensembles.search._problem import Root
from ensembles.search.executor_search import ExecutorSearch
from ensembles.search.incumbent import Incumbent
from ensembles.search.presolve import merged
from ensembles.search.solver import EVERYWHERE, Solver
from ensembles.search.threaded_search import ThreadedSearch
from ensembles.search.tree_sums import Bounds, Forest, IntegerSum, Sum

SHORT_SECONDS = 0.1  # Unless asked for, no threads start in a search that is over by then.


def maximise(
    sums: list[Sum],
    budget: Budget,
    *,
    floor: float = -math.inf,
    enough: float = math.inf,
    jobs: Jobs = None,
) -> Bounds:
    """Bounds on the largest value that any of the sums takes. They hold whenever the search stops.

    Values up to `floor` are not looked for, so `upper` is never below it. The search stops once `lower > enough`.
    `jobs` is a number of threads, an executor, or None for all cores once the search proves long.
    """
    check_jobs(jobs)
    incumbent = Incumbent(sums, budget, floor, enough)
    if isinstance(jobs, Executor):
        bounds = ExecutorSearch(incumbent, budget, jobs).run()
    elif jobs is None:
        bounds = ThreadedSearch(incumbent, budget, cores()).run(SHORT_SECONDS)
    else:
        bounds = ThreadedSearch(incumbent, budget, min(int(jobs), 4 * cores())).run(0)
    budget.report("search", bounds.lower, bounds.upper)
    return bounds


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def satisfy(sums: list[Sum], budget: Budget) -> Iterator[Array]:
    """Points at which every sum may be 0 or more: rounding errs towards yielding.

    There is one in every box where each tree is at a single leaf and no sum is negative. The iterator ends only when
    there are no more, and raises OutOfBudget if time or memory ends first.
    """
    scaled = [IntegerSum.of(total) for total in sums]
    offsets = [-own.least_for_zero for own in scaled]
    if any(own.top + offset < 0 for own, offset in zip(scaled, offsets, strict=True)):
        return
    try:
        budget.check()
        forest = Forest.of([merged(own) for own in scaled], offsets)
        memory = limits.ENGINE_BYTES // 4
        solver = Solver(forest, Root(forest, memory, budget.check), memory)
        solver.search.need = 0
        solver.search.add(*EVERYWHERE)
        while not solver.search.done:
            budget.check()
            budget.report("search")
            if (point := solver.step()) is not None:
                yield point
    except MemoryError:
        raise OutOfBudget("the search ran out of memory") from None
