"""The search on one or more threads, which share the best point and pass regions to whoever has worse ones."""

import bisect
import threading
import time
from fractions import Fraction

from dtbdd import limits
from dtbdd.running.budget import Budget, OutOfBudget
from ensembles.search.incumbent import Incumbent
from ensembles.search.solver import EVERYWHERE, Region, Solver
from ensembles.search.tree_sums import Bounds

REPORT_SECONDS = 0.1
BEHIND = Fraction(2, 3)  # A thread is given a region when its own gap is below this share of the giver's.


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

    def __init__(self, incumbent: Incumbent, budget: Budget, jobs: int) -> None:
        self._incumbent, self._budget, self._jobs = incumbent, budget, jobs
        self._changed = threading.Condition()
        self._workers = [Worker(0)]
        self._pool: list[tuple[Fraction, int, Region]] = sorted(
            (own.scaled.real(own.scaled.top), which, EVERYWHERE) for which, own in enumerate(incumbent.objectives)
        )
        self._stopped = False
        self._failure: BaseException | None = None

    def run(self, alone_for: float) -> Bounds:
        """Search on this thread, and after `alone_for` seconds on the others too."""
        helpers: list[threading.Thread] = []
        start = reported = time.monotonic()
        try:
            while self._turn(self._workers[0]):
                now = time.monotonic()
                if not helpers and now - start >= alone_for:
                    for seed in range(1, self._affordable_jobs()):
                        helpers.append(self._start_helper(Worker(seed)))
                if now - reported >= REPORT_SECONDS:
                    reported = now
                    self._budget.report("search", *self._bounds()[:2])
        except (MemoryError, OutOfBudget) as error:
            self._failure = self._failure or error
        finally:
            with self._changed:
                self._stopped = True
                self._changed.notify_all()
            for helper in helpers:
                helper.join()
        if isinstance(self._failure, MemoryError | OutOfBudget):  # The bounds still cover what was at hand.
            self._incumbent.climb(self._budget)
        elif self._failure is not None:
            raise self._failure
        return self._bounds()

    def _affordable_jobs(self) -> int:
        # A thread holds two problems of each sum, and scratch space.
        tables = sum(128 * len(objective.scaled.value) for objective in self._incumbent.objectives)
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

    def _bounds(self) -> Bounds:
        with self._changed:
            held = [bound for worker in self._workers for bound in worker.bounds.values()]
            return self._incumbent.bounds(held + [bound for bound, _, _ in self._pool])

    def _turn(self, worker: Worker) -> bool:
        """One step on the worker's most promising sum. False when the search is over."""
        incumbent = self._incumbent
        with self._changed:
            while self._pool and self._pool[0][0] <= incumbent.level:
                del self._pool[0]
            over = not self._pool and not any(other.bounds for other in self._workers)
            if over or self._stopped or incumbent.satisfied or self._budget.expired:
                self._changed.notify_all()
                return False
            region, own = None, worker.bound
            if self._pool and (own is None or self._pool[-1][0] > own):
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
        incumbent = self._incumbent
        objective = incumbent.objectives[which]
        if which not in worker.solvers:
            memory = incumbent.memory(which) // self._jobs
            worker.solvers[which] = Solver(objective.forest, objective.root, memory, worker.seed)
        solver = worker.solvers[which]
        if region is not None:
            solver.search.add(*region)
        solver.search.need = incumbent.need(which)
        if (point := solver.step()) is not None:
            incumbent.offer(which, point)

        with self._changed:
            if self._is_ahead(worker) and (region := solver.search.give()) is not None:
                bisect.insort(self._pool, (objective.scaled.real(region[0]), which, region))
                self._changed.notify_all()
            if (left := solver.search.bound) is None:
                del worker.bounds[which]
            else:
                worker.bounds[which] = objective.scaled.real(left)

    def _is_ahead(self, worker: Worker) -> bool:
        """Whether more workers lack good regions than there are regions in the pool."""
        if len(self._workers) == 1:
            return False
        level = self._incumbent.level
        poor = level + BEHIND * (max(worker.bounds.values()) - level)
        needy = sum(other is not worker and (other.bound is None or other.bound < poor) for other in self._workers)
        return needy > sum(bound >= poor for bound, _, _ in self._pool)
