"""The gap between two models' scores, as objectives."""

from dataclasses import dataclass

import numpy as np

from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_down, round_up
from ensembles.optimise.climbing import guess
from ensembles.optimise.objective import Aim, Bounds, Objective, totals_at
from ensembles.optimise.objectives import highest, try_every_box
from ensembles.optimise.window import Window
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.terms import Terms

_GUESSES = 256


@dataclass(frozen=True)
class LargestSize(Objective):
    """The largest |total| of some sums, such as the differences of two models' scores."""

    sums: list[Terms]
    travels = True

    def value(self, points: Array) -> Array:
        return np.asarray(np.abs(totals_at(self.sums, points)).max(axis=0))

    def bounds(self, lowest: Array, highest: Array) -> Array:
        return np.asarray(np.maximum(highest, -lowest).max(axis=0))

    def search(self, window: Window, sums: list[Terms], best: Bounds, budget: Budget, aim: Aim) -> Bounds:
        floor = max(aim.floor, best.lower)
        signed = [one for terms in sums for one in (terms, -terms) if one.upper > floor]
        if not signed:
            return best._replace(upper=floor)
        peak = highest(signed, budget, Aim(floor, aim.enough))
        return self.improved(best, window.outside(peak.point)[None], window.number)._replace(upper=peak.upper)


class AcrossLinks(Objective):
    """The gap after different links. Nothing cancels, so only trying every combination of leaves closes the bounds."""

    def __init__(self, question: ScoreQuestion) -> None:
        self.sums, self._question, self._widest = [], question, question.gap_after_link

    def value(self, points: Array) -> Array:
        return gaps_at(self._question, points)

    def bounds(self, lowest: Array, highest: Array) -> Array:
        return np.full(lowest.shape[1], self._widest)

    def bound(self, sums: list[Terms]) -> float:
        return self._widest

    def search(self, window: Window, sums: list[Terms], best: Bounds, budget: Budget, aim: Aim) -> Bounds:
        question = self._question
        best = guess(self, best, question.pair.cells.sample(_GUESSES, np.random.default_rng(0), missing=0.1))
        budget.report("walk", best.lower, max(best.lower, best.upper))
        return try_every_box(self, window, question.trees, best, budget, aim.enough)


def gaps_at(question: ScoreQuestion, points: Array) -> Array:
    """The largest gap at each point, in float64."""
    return np.asarray(np.abs(question.gaps(question.leaves(points))).max(axis=1))


def attained(question: ScoreQuestion, best: Bounds, point: Array) -> Bounds:
    """`best` with `point` as its witness, whose gap is worked out without rounding where sums decide it."""
    if question.after_link:
        lower = upper = float(gaps_at(question, point[None])[0])
    else:
        leaves = question.leaves(point[None])
        output = int(np.abs(question.gaps(leaves)[0]).argmax())
        gap = abs(question.exact_gap(leaves, 0, output))
        lower, upper = round_down(gap), round_up(gap)
    return Bounds(lower, max(best.upper, upper), point, best.box)
