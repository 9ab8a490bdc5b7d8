"""The search on any `concurrent.futures` executor.

A task works on some regions for a moment and returns what is left of them. Its regions stay on the books until it
has returned, so a task that is lost costs time and nothing else.
"""

import heapq
import logging
import os
import pickle
import time
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from dtbdd import limits
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from ensembles.search._problem import Root
from ensembles.search.goals import Goal
from ensembles.search.solver import EVERYWHERE, Region, Solver
from ensembles.search.tree_sums import Forest

TASK_SECONDS = 0.25
BYTES_PER_SECOND = 2**22  # A task lasts longer if its forest takes long to send.
FEWEST_NODES = 16  # A task goes on until it has made this much progress.
MANY_POINTS = 64  # A task that has found so many hands them in early.
PATIENCE = 120  # Tasks count as lost when none has answered for this many times their length.
FAILURES = 3  # After this many in a row, and one more per worker, the executor is given up.

log = logging.getLogger("dtbdd")


@dataclass(frozen=True)
class Task:
    """Regions to search for totals of `need` or more, for `seconds` if that brings progress, and `limit` at most."""

    forest: bytes
    regions: list[Region]
    need: int
    step: int
    seconds: float
    limit: float
    seed: int


@lru_cache(maxsize=2)
def _tables(pickled: bytes) -> tuple[Forest, Root]:
    forest = pickle.loads(pickled)
    return forest, Root(forest, limits.ENGINE_BYTES // 4)


def explore(task: Task) -> tuple[list[Array], list[Region]]:
    """The points that the task found and that matter, and its regions that are still open."""
    forest, root = _tables(task.forest)
    solver = Solver(forest, root, limits.ENGINE_BYTES // 16, task.seed, depth_first=True)
    search, regions, points = solver.search, task.regions[::-1], list[Array]()
    search.need, start = task.need, time.monotonic()
    while regions or not search.done:
        elapsed = time.monotonic() - start
        enough = elapsed >= task.seconds or len(points) >= MANY_POINTS
        if elapsed >= task.limit or (enough and search.nodes >= FEWEST_NODES):
            break
        if search.done:
            search.add(*regions.pop())
        if (point := solver.step()) is None:
            continue
        if task.step:
            points, search.need = [], forest.total_at(point) + task.step
        points.append(point)
    return points, regions + search.give_all()


class ExecutorSearch:
    """Keeps the executor busy with the regions that have the highest bounds."""

    def __init__(self, goal: Goal, budget: Budget, executor: Executor) -> None:
        self._goal, self._budget = goal, budget
        self._executor: Executor | None = executor
        self._workers = _worker_count(executor)
        # Per sum, a heap of regions with their bounds negated.
        self._open = [[(-target.top, EVERYWHERE[1])] for target in goal.targets]
        self._running: dict[Future, tuple[int, Task]] = {}
        self._forests: dict[int, bytes] = {}
        self._made = self._failures = 0
        self._heard, self._last_failure = time.monotonic(), ""

    def turns(self) -> Generator[None, None, None]:
        """Pauses whenever tasks have answered, and a few times a second. The books hold however it ends."""
        try:
            while not self._goal.satisfied and self._budget.step():
                self._submit()
                if not self._running:
                    break
                self._collect()
                yield
        finally:
            for future in self._running:
                future.cancel()
            _tables.cache_clear()

    def open_bounds(self) -> list[Fraction]:
        tops = [(which, -heap[0][0]) for which, heap in enumerate(self._open) if heap]
        tops += [(which, task.regions[0][0]) for which, task in self._running.values()]
        return [self._goal.targets[which].real(top) for which, top in tops]

    def _submit(self) -> None:
        goal = self._goal
        # One task more than there are workers, so that none waits for this thread.
        while len(self._running) < (self._workers + 1 if self._executor else 1):
            tops = [
                (goal.targets[which].real(-heap[0][0]), which)
                for which, heap in enumerate(self._open)
                if heap and -heap[0][0] >= goal.need(which)
            ]
            if not tops:
                return
            which = max(tops)[1]
            task = self._task(which)
            self._running[self._start(task)] = which, task

    def _task(self, which: int) -> Task:
        target, heap = self._goal.targets[which], self._open[which]
        if which not in self._forests:
            self._forests[which] = pickle.dumps(target.forest)
        forest, count = self._forests[which], min(1 + len(heap) // (2 * self._workers), 256)
        regions = [(-bound, path) for bound, path in (heapq.heappop(heap) for _ in range(count))]
        self._made += 1
        # The first tasks are brief: they make the regions for the others.
        seconds = TASK_SECONDS * min(1, self._made / (4 * self._workers)) + len(forest) / BYTES_PER_SECOND
        need = self._goal.need(which)
        return Task(forest, regions, need, target.step, seconds, self._budget.remaining, self._made)

    def _start(self, task: Task) -> Future:
        future: Future = Future()
        try:
            if self._executor is not None:
                return self._executor.submit(explore, task)
            future.set_result(explore(task))
        except Exception as error:
            future.set_exception(error)
        return future

    def _collect(self) -> None:
        done, _ = wait(self._running, min(0.1, self._budget.remaining), FIRST_COMPLETED)
        for future in [*done, *(future for future in self._running if future.cancelled() and future not in done)]:
            self._heard = time.monotonic()
            if future.cancelled():
                self._redo(future, RuntimeError("a task was cancelled"))
            elif (error := future.exception()) is not None:
                self._redo(future, error)
            else:
                self._failures, (points, regions) = 0, future.result()
                for point in points:
                    self._goal.offer(self._running[future][0], point)
                self._settle(future, regions)
        longest = max((task.seconds for _, task in self._running.values()), default=0)
        if time.monotonic() - self._heard > PATIENCE * max(longest, TASK_SECONDS):
            self._give_up("it does not answer")
        elif self._failures >= FAILURES + self._workers:
            self._give_up(self._last_failure)

    def _settle(self, future: Future, regions: list[Region]) -> None:
        which = self._running[future][0]
        for bound, path in regions:
            heapq.heappush(self._open[which], (-bound, path))
        del self._running[future]

    def _redo(self, future: Future, error: BaseException) -> None:
        if self._executor is None:
            raise error
        self._failures += 1
        self._last_failure = " ".join(f"{type(error).__name__}: {error}".split())
        self._settle(future, self._running[future][1].regions)

    def _give_up(self, reason: str) -> None:
        log.warning("the search goes on in this process, as the executor failed: %s", reason)
        self._executor, self._failures = None, 0
        for future, (_, task) in list(self._running.items()):
            future.cancel()
            self._settle(future, task.regions)


def _worker_count(executor: Executor) -> int:
    # `Executor` has no public way to ask. Dask's has its client, and the standard ones a private count.
    if (client := getattr(executor, "_client", None)) is not None and hasattr(client, "nthreads"):
        return max(1, sum(client.nthreads().values()))
    return getattr(executor, "_max_workers", None) or os.cpu_count() or 1
