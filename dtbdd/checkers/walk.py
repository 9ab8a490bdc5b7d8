"""The compiled engine: descend all trees together, copying none. Polynomial for a fixed number of trees."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from dtbdd.checkers._walk import Walk
from dtbdd.checkers.brute import try_all
from dtbdd.checkers.protocol import Engine, Outcome, Question, Verdict
from dtbdd.running.budget import Budget
from dtbdd.space._box import Box

_STEPS_BETWEEN_CHECKS = 200_000


def start(question: Question, box: Box | None = None) -> Walk:
    """A walk of `box`, or of the whole grid. `finds` can take it up again after its budget ran out."""
    if votes := question.votes:
        return Walk(votes.trees, votes.label, votes.left_members, votes.classes, box, weights=votes.weights)
    return Walk(question.trees, box=box)


def finds(walk: Walk, budget: Budget) -> Iterator[Box]:
    """Disjoint boxes that hold every point where two votes differ; for sums, every box of constant leaves.

    The box is the walk's own, and changes as it goes on.
    """
    while True:
        budget.check()
        found = walk.run(_STEPS_BETWEEN_CHECKS)
        if found:
            yield walk.box
        elif found is not None:
            return


def run(question: Question, budget: Budget, box: Box | None = None) -> Outcome:
    points = (found.point() for found in finds(start(question, box), budget))
    if question.votes:
        point = next(points, None)
        return Outcome(Verdict.EQUIVALENT if point is None else Verdict.DIFFERENT, point)
    return try_all(question, map(np.array, iter(lambda: list(islice(points, 512)), [])), budget)


ENGINE = Engine("walk", lambda question: None, run)
