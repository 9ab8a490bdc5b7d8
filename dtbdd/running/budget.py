"""How long an engine may run, and how it says where it stands."""

import math
import numbers
import time
from collections.abc import Callable

from dtbdd.errors import UsageError

Listener = Callable[[str, float | None, float | None], None]
"""Told the engine at work and, from a search, its lower and upper bound."""


class OutOfBudget(Exception):
    """Time or memory ran out. Whoever runs the engine turns this into an unknown verdict."""


class Budget:
    """A deadline, `seconds` from now. None stands for no limit."""

    def __init__(self, seconds: float | None = None, listener: Listener | None = None) -> None:
        if seconds is not None and not (isinstance(seconds, numbers.Real) and seconds >= 0):
            raise UsageError(f"timeout must be a number of seconds, zero or more, not {seconds!r}")
        self._start = time.monotonic()
        self._deadline = math.inf if seconds is None else self._start + seconds
        self._steps: tuple[list[int], ...] = ()  # What is left of each limit on steps, shared with all parts.
        self.listener = listener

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
        """Whether the time or the steps ran out. Engines ask once per step of their work, so asking uses one up."""
        for steps in self._steps:
            steps[0] -= 1
        return self.timed_out or any(steps[0] < 0 for steps in self._steps)

    def check(self) -> None:
        if self.expired:
            raise OutOfBudget("the time ran out" if self.timed_out else "the search reached its limit")

    def part(self, seconds: float = math.inf, listener: Listener | None = None) -> "Budget":
        """A budget that ends after `seconds`, or with this one."""
        part = Budget(min(seconds, self.remaining), listener or self.listener)
        part._deadline, part._steps = min(part._deadline, self._deadline), self._steps
        return part

    def steps(self, count: int) -> "Budget":
        """A budget that ends after `count` steps, or with this one. Unlike seconds, steps do not depend on the load."""
        part = self.part()
        part._steps = (*self._steps, [count])
        return part

    def report(self, engine: str, lower: float | None = None, upper: float | None = None) -> None:
        if self.listener is not None:
            self.listener(engine, lower, upper)
