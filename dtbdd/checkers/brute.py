"""Try every point of the grid: the reference for all other engines."""

from collections.abc import Iterable

import numpy as np

from dtbdd.checkers.protocol import Engine, Outcome, Question, Verdict
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array

MOST_POINTS = 2**24


def objection(question: Question) -> str | None:
    return f"there are more than {MOST_POINTS:,} cells to try" if question.trees.grid.points > MOST_POINTS else None


def run(question: Question, budget: Budget) -> Outcome:
    grid = question.trees.grid
    strides = np.cumprod(grid.sizes, dtype=np.int64) // grid.sizes
    size = max(1, 2**18 // (grid.axes + len(question.trees.roots) + 1))
    batches = (np.arange(start, min(start + size, grid.points)) for start in range(0, grid.points, size))
    return try_all(question, ((batch[:, None] // strides % grid.sizes).astype(np.int32) for batch in batches), budget)


def first_difference(question: Question, points: Array) -> Outcome | None:
    differs = question.severity(points) > 0
    return Outcome(Verdict.DIFFERENT, points[differs.argmax()]) if differs.any() else None


def try_all(question: Question, batches: Iterable[Array], budget: Budget) -> Outcome:
    """The outcome if these points stand for all others."""
    doubt = ""
    for points in batches:
        budget.check()
        if found := first_difference(question, points):
            return found
        doubt = doubt or question.doubt(points)
    return Outcome(Verdict.UNKNOWN if doubt else Verdict.EQUIVALENT, reason=doubt)


def try_at_random(question: Question, budget: Budget) -> Outcome | None:
    """Models that were trained apart differ on a good share of all points."""
    generator, grid = np.random.default_rng(0), question.trees.grid
    size = max(1, min(256, 2**20 // (grid.axes + len(question.trees.roots))))
    found = try_all(question, (grid.random_points(size, generator) for _ in range(0, 1024, size)), budget)
    return found if found.verdict is Verdict.DIFFERENT else None


ENGINE = Engine("brute", objection, run)
