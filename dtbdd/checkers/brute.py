"""Try every point of the grid: the reference for all other engines."""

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
    batch = max(1, 2**18 // (grid.axes + len(question.trees.roots) + 1))
    for start in range(0, grid.points, batch):
        budget.check()
        numbers = np.arange(start, min(start + batch, grid.points))
        if found := first_difference(question, (numbers[:, None] // strides % grid.sizes).astype(np.int32)):
            return found
    return nothing_found(question)


def first_difference(question: Question, points: Array) -> Outcome | None:
    differs = question.differs(points)
    return Outcome(Verdict.DIFFERENT, points[differs.argmax()]) if differs.any() else None


def nothing_found(question: Question) -> Outcome:
    """The outcome once every point was tried. A question notes a `doubt` when rounding left a point undecided."""
    doubt = getattr(question, "doubt", "")
    return Outcome(Verdict.UNKNOWN, reason=doubt) if doubt else Outcome(Verdict.EQUIVALENT)


ENGINE = Engine("brute", objection, run)
