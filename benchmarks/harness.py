"""What every benchmark returns, and how it takes times."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Table:
    """One table of the benchmarks page. A cell is a number, or text such as "> 20" for a time-out."""

    title: str
    method: str
    columns: list[str]
    rows: list[list[float | int | str]]
    findings: list[str] = field(default_factory=list)  # Sentences computed from the rows.
    plot: list[str] = field(default_factory=list)  # The x column, then the columns to draw against it.
    plot_unit: str = "seconds"


def timed(work: Callable[[], T], repeats: int = 1, clock: Callable[[], float] = time.perf_counter) -> tuple[float, T]:
    """The least of `repeats` times that `work` takes, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        result = work()
        seconds.append(clock() - start)
    return min(seconds), result
