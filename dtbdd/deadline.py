"""The user's timeout, for the steps that are handed no budget: cutting, aligning, explaining and drawing."""

import contextlib
import math
import time
from collections.abc import Iterator
from contextvars import ContextVar

from dtbdd.reasons import Reason

SMALL = 200_000
"""Work on fewer nodes or cells takes no time to speak of, so it runs to its end and its errors are always seen."""

_end = ContextVar("end", default=math.inf)


class OutOfBudget(Exception):
    """Time or memory ran out. Whoever runs the engine turns this into an unknown verdict."""

    def __init__(self, reason: str = Reason.TIME) -> None:
        super().__init__(reason)
        self.reason = reason


@contextlib.contextmanager
def until(end: float) -> Iterator[None]:
    """Inside, `checkpoint` raises once `time.monotonic` has reached `end`."""
    token = _end.set(end)
    try:
        yield
    finally:
        _end.reset(token)


def overdue(size: int) -> bool:
    """Whether work on `size` nodes or cells is to stop."""
    return size >= SMALL and time.monotonic() >= _end.get()


def checkpoint(size: int) -> None:
    if overdue(size):
        raise OutOfBudget
