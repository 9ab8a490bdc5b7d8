"""The search on one or more threads, which share a goal and pass regions to whoever has worse ones."""

import bisect
import threading
import time
from collections.abc import Generator
from fractions import Fraction
from itertools import islice

from dtbdd import limits
from dtbdd.running.budget import Budget
from ensembles.search.goals import Goal
from ensembles.search.solver import EVERYWHERE, Region, Solver

STOCK = 6  # Where order does not matter, so many regions wait for each other thread: most are soon done.
BEHIND = Fraction(2, 3)  # A thread is given a region when its own gap is below this share of the giver's.
LAST_SHARE = 0.35  # Of its time. A search that gets so far is unlikely to end, and turns to lowering its bound.


class Worker:
    """One thread's solvers, by the number of their sum, and the bound of each that has open regions."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.solvers: dict[int, Solver] = {}
        self.bounds: dict[int, Fraction] = {}

    @property
    def bound(self) -> Fraction | None:
        return max(self.bounds.values(), default=None)


class ThreadedSearch:
    """Every open region is in the pool, which is sorted, or is covered by a worker's `bounds`. The lock guards both."""

    def __init__(self, goal: Goal, budget: Budget, jobs: int, alone_for: float) -> None:
        self._goal, self._budget, self._jobs, self._alone_for = goal, budget, jobs, alone_for
        self._changed = threading.Condition()
        self._workers = [Worker(0)]
        self._pool: list[tuple[Fraction, int, Region]] = sorted(
            (own.real(own.top), which, EVERYWHERE) for which, own in enumerate(goal.targets)
        )
        self._late = 0.0 if budget.counts_steps else LAST_SHARE * budget.remaining  # In seconds left.
        self._stopped = False
        self._failure: BaseException | None = None

    def turns(self) -> Generator[None, None, None]:
        """Search on this thread, and after `alone_for` seconds on the others too. They go on while this one pauses.

        Closing it ends them. It raises what any of them raised.
        """
        helpers: list[threading.Thread] = []
        start = time.monotonic()
        try:
            while self._turn(self._workers[0]):
                if self._jobs > 1 and not helpers and time.monotonic() - start >= self._alone_for:
                    for seed in range(1, self._affordable_jobs()):
                        helpers.append(self._start_helper(Worker(seed)))
                yield
        finally:
            with self._changed:
                self._stopped = True
                self._changed.notify_all()
            for helper in helpers:
                helper.join()
        if self._failure is not None:
            raise self._failure

    def _affordable_jobs(self) -> int:
        # A thread holds two problems of each sum, and scratch space.
        tables = sum(128 * target.nodes for target in self._goal.targets)
        return min(self._jobs, limits.ENGINE_BYTES // 2 // (tables + 1))

    def _start_helper(self, worker: Worker) -> threading.Thread:
        def work() -> None:
            try:
                while self._turn(worker):
                    pass
            except BaseException as error:
                self._stopped, self._failure = True, error

        with self._changed:
            self._workers.append(worker)
        thread = threading.Thread(target=work, name="dtbdd-search", daemon=True)
        thread.start()
        return thread

    def open_bounds(self) -> list[Fraction]:
        with self._changed:
            held = [bound for worker in self._workers for bound in worker.bounds.values()]
            return held + [bound for bound, _, _ in self._pool]

    def _turn(self, worker: Worker) -> bool:
        """One step on the worker's most promising sum. False when the search is over."""
        goal = self._goal
        with self._changed:
            while self._pool and self._pool[0][0] <= goal.level:
                del self._pool[0]
            over = not self._pool and not any(other.bounds for other in self._workers)
            if over or self._stopped or goal.satisfied or not self._budget.step():
                self._changed.notify_all()
                return False
            region, own = None, worker.bound
            if self._pool and (own is None or (goal.best_first and self._pool[-1][0] > own)):
                bound, which, region = self._pool.pop()
                worker.bounds[which] = bound
            elif own is not None:
                which = max(worker.bounds, key=worker.bounds.__getitem__)
            else:
                self._changed.wait(0.02)
                return True
        self._work(worker, which, region)
        return True

    def _work(self, worker: Worker, which: int, region: Region | None) -> None:
        goal = self._goal
        target = goal.targets[which]
        if which not in worker.solvers:
            memory = goal.memory(which) // self._jobs
            worker.solvers[which] = Solver(target.forest, target.root, memory, worker.seed)
        solver = worker.solvers[which]
        if region is not None:
            solver.search.add(*region)
        solver.search.need = goal.need(which)
        half_strides = goal.wants_bound and self._budget.remaining < self._late
        if (point := solver.step(half_strides)) is not None:
            goal.offer(which, point)

        with self._changed:
            for region in islice(iter(solver.search.give, None), self._owed(worker)):
                bisect.insort(self._pool, (target.real(region[0]), which, region))
                self._changed.notify_all()
            if (left := solver.search.bound) is None:
                del worker.bounds[which]
            else:
                worker.bounds[which] = target.real(left)

    def _owed(self, worker: Worker) -> int:
        """How many regions the worker is to put in the pool."""
        if len(self._workers) == 1:
            return 0
        if self._goal.best_first:
            return int(self._is_ahead(worker))
        leads = worker.bound == max(bound for other in self._workers for bound in other.bounds.values())
        return max(0, (STOCK if leads else 1) * (len(self._workers) - 1) - len(self._pool))

    def _is_ahead(self, worker: Worker) -> bool:
        """Whether more workers lack good regions than there are regions in the pool."""
        level = self._goal.level
        poor = level + BEHIND * (max(worker.bounds.values()) - level)
        needy = sum(other is not worker and (other.bound is None or other.bound < poor) for other in self._workers)
        return needy > sum(bound >= poor for bound, _, _ in self._pool)
