"""Checks of the arguments that several functions share."""

import numbers
from concurrent.futures import Executor

from dtbdd.errors import UsageError

Jobs = int | Executor | None
"""Where a long search runs: on so many threads, on an executor, or on all cores."""


def check_on(on: str) -> None:
    if on not in ("all", "label", "score"):
        raise UsageError(f"on must be all, label or score, not {on!r}")


def check_jobs(jobs: Jobs) -> None:
    counted = isinstance(jobs, numbers.Integral) and not isinstance(jobs, bool) and int(jobs) >= 1
    if not (counted or jobs is None or isinstance(jobs, Executor)):
        raise UsageError(f"jobs must be a positive whole number or a concurrent.futures executor, not {jobs!r}")
