"""How long an engine may run, and how it says where it stands."""

import copy
import math
import numbers
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from dtbdd.deadline import OutOfBudget as OutOfBudget
from dtbdd.deadline import until
from dtbdd.errors import UsageError
from dtbdd.reasons import Reason
from dtbdd.running.arguments import Jobs, check_jobs

Listener = Callable[[str, float | None, float | None], None]
"""Told the engine at work and, from a search, its lower and upper bound."""


class Budget:
    """A deadline, `seconds` from now. None stands for no limit. `jobs` says where a long search may run."""

    def __init__(self, seconds: float | None = None, listener: Listener | None = None, jobs: Jobs = None) -> None:
        check_jobs(jobs)
        if seconds is not None and not (isinstance(seconds, numbers.Real) and seconds >= 0):
            raise UsageError(f"timeout must be a number of seconds, zero or more, not {seconds!r}")
        self._start = time.monotonic()
        self._end = self._deadline = math.inf if seconds is None else self._start + seconds
        self._steps: tuple[list[int], ...] = ()  # What is left of each limit on steps, shared with all parts.
        self.listener, self.jobs = listener, jobs

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def remaining(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    @property
    def timed_out(self) -> bool:
        return time.monotonic() >= self._deadline

    @property
    def expired(self) -> bool:
        """Whether the time or the steps ran out."""
        return self.timed_out or any(steps[0] < 0 for steps in self._steps)

    @property
    def counts_steps(self) -> bool:
        """If so, work must not go by the clock, or its result would depend on the load."""
        return bool(self._steps)

    @property
    def reason(self) -> Reason:
        """Why it has expired."""
        return Reason.TIME if self.timed_out else Reason.STEPS

    def step(self) -> bool:
        """Use up one step of work. False if none was left."""
        for steps in self._steps:
            steps[0] -= 1
        return not self.expired

    def check(self) -> None:
        """`step`, or raise."""
        if not self.step():
            raise OutOfBudget(self.reason)

    def watching(self) -> AbstractContextManager[None]:
        """Inside, the end of the whole budget, of which this may be a part, also stops steps that are handed none."""
        return until(self._end)

    def part(self, seconds: float = math.inf, listener: Listener | None = None) -> "Budget":
        """A budget that ends after `seconds`, or with this one."""
        part: Budget = copy.copy(self)
        part._start, part.listener = time.monotonic(), listener or self.listener
        part._deadline = min(part._start + seconds, self._deadline)
        return part

    def until(self, seconds: float) -> "Budget":
        """A part whose end also stops the steps that are handed no budget."""
        part: Budget = self.part(seconds)
        part._end = part._deadline
        return part

    def steps(self, count: int) -> "Budget":
        """A budget that ends after `count` steps on one thread, or with this one. Steps do not depend on the load."""
        part: Budget = self.part()
        part._steps, part.jobs = (*self._steps, [count]), 1
        return part

    def stoppable(self) -> "Budget":
        """A quiet part for several threads, each with one job, which `stop` ends."""
        part: Budget = self.steps(sys.maxsize)
        part.listener = None
        return part

    def stop(self) -> None:
        """End a part that counts steps, and all its own parts."""
        self._steps[-1][0] = -1

    def report(self, engine: str, lower: float | None = None, upper: float | None = None) -> None:
        if self.listener is not None:
            self.listener(engine, lower, upper)
