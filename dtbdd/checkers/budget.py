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
        self.listener = listener

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def remaining(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._deadline

    def check(self) -> None:
        if self.expired:
            raise OutOfBudget("the time ran out")

    def part(self, seconds: float) -> "Budget":
        """A budget that ends after `seconds`, or with this one."""
        return Budget(min(seconds, self.remaining), self.listener)

    def report(self, engine: str, lower: float | None = None, upper: float | None = None) -> None:
        if self.listener is not None:
            self.listener(engine, lower, upper)
