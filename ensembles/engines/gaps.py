"""The largest difference between two models' scores: a point that attains a lower bound, and a proved upper bound."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from dtbdd.checkers import walk
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_down, round_up
from ensembles.engines.probe import sample
from ensembles.engines.ties import from_above
from ensembles.search import maximise
from ensembles.sums.scores import ScoreQuestion


class Extent(NamedTuple):
    lower: float
    upper: float
    point: Array


def largest_gap(question: ScoreQuestion, budget: Budget) -> Extent:
    if question.after_link:
        return _after_link(question, budget)
    sums = [from_above(signed) for terms in question.differences for signed in (terms, -terms)]
    bounds = maximise(sums, budget, jobs=budget.jobs)
    lower = abs(question.exact_gap(question.leaves(bounds.point[None]), 0, bounds.which // 2))
    return Extent(round_down(lower), max(bounds.upper, round_up(lower)), bounds.point)


def _after_link(question: ScoreQuestion, budget: Budget) -> Extent:
    """Nothing cancels across different links, so only trying every combination of leaves closes the bounds."""
    upper = question.gap_after_link
    points = sample(question.pair.cells, 256, np.random.default_rng(0), missing=0.1)
    best, boxes = Extent(-1.0, upper, points[0]), walk.finds(walk.start(question), budget)
    try:
        while len(points) and best.lower < upper:
            gaps = np.abs(question.gaps(question.leaves(points))).max(axis=1)
            if gaps.max() > best.lower:
                best = Extent(float(gaps.max()), max(upper, float(gaps.max())), points[gaps.argmax()])
                budget.report("walk", best.lower, best.upper)
            points = np.array([box.point() for box in islice(boxes, 256)])
    except OutOfBudget:
        return best
    return best._replace(upper=best.lower)
