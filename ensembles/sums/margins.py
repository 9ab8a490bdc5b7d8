"""By how much one class of a model leads another, and how far rounding can move that."""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.trees.nodes import LEAF
from ensembles.additive import Additive
from ensembles.links import LabelRule, Link
from ensembles.rounding import rounding_bound
from ensembles.step_kinds import TIE_ROUNDINGS
from ensembles.steps import composed
from ensembles.sums.side import Side, link_of
from ensembles.sums.terms import Terms

OWN_ROUNDING = 1 + 2.0**-40  # Covers the few float64 steps in which a bound is itself computed.

_SATURATED = 20.0  # Past this raw score, rounding after a sigmoid can tie classes that are far apart.
_MOST_VOTES = 2**20  # Up to here, unequal counts stay unequal when divided in float32.


def counts_exactly(model: Additive) -> bool:
    """Whether its scores are small counts over one divisor, whose order no rounding changes, and the largest wins."""
    return (
        model.rule is not None
        and model.rule.cut is None
        and model.link == Link()
        and model.arithmetic.addends is None
        and not model.base.any()
        and 0 < len(model.nodes.roots) < _MOST_VOTES
        and model.scale == 1 <= model.divisor < _MOST_VOTES
        and bool((model.entries.amount == 1).all())
    )


def is_vote(model: Additive) -> bool:
    """Whether it `counts_exactly`, and each tree gives one vote to a class of its choice."""
    if not counts_exactly(model) or model.values.shape[1] != len(model.base):
        return False
    return bool(np.array_equal(np.diff(model.entries.start), model.nodes.split == LEAF))


class Margins:
    """Each class has a total, `weights` times the raw scores plus its `offset`, and the highest total wins.

    That is so if the labels are `linear`. Behind a wrapper's link only `lead` and `possible` apply.
    """

    def __init__(self, side: Side, rule: LabelRule | None = None) -> None:
        """`rule` takes the place of the model's own."""
        rule = rule or side.model.rule
        assert rule is not None
        self.side, self.rule, self._model = side, rule, side.model
        link, width = side.model.link, len(side.model.base)
        self._cuts_softmax = rule.after_link and rule.cut is not None and (link.name, width) == ("softmax", 2)
        self.linear = not rule.after_link or self._cuts_softmax or (rule.cut is None and not link.folds)
        self.weights, self.offsets = self._totals()

    def _totals(self) -> tuple[Array, Array]:
        rule, width = self.rule, len(self._model.base)
        if rule.cut is None:
            return np.eye(width), np.zeros(width)
        weights, offsets = np.zeros((2, width)), np.array([0.0, -rule.cut])
        weights[1, rule.first - 1] = 1
        if self._cuts_softmax:  # The probability follows from the difference of the two scores.
            weights[1] -= weights[1, ::-1].copy()
        return (weights[::-1], offsets[::-1]) if rule.below else (weights, offsets)

    def of(self, winner: int, rival: int) -> Terms:
        """The exact margin of one class over another."""
        terms = self.side.terms(self.weights[winner] - self.weights[rival])
        if self._cuts_softmax:
            direction = (winner - rival) * (-1 if self.rule.below else 1)
            return terms.plus(-sum(self._softmax_cuts) / 2 * direction)
        return terms.plus(Fraction(self.offsets[winner]) - Fraction(self.offsets[rival]))

    def decisive(self, winner: int, rival: int) -> tuple[Terms, float]:
        """A sum that is positive where the first class beats the other, and the band in which rounding decides."""
        terms = self.of(winner, rival)
        if self.counts_exactly:  # The first of equal counts wins.
            return terms.plus(math.copysign(0.5, rival - winner) / self._model.divisor), 0.0
        slack = float(np.abs(self.weights[winner] - self.weights[rival]) @ self.side.rounding)
        if self._cuts_softmax:
            slack += self._softmax_cuts[1] - self._softmax_cuts[0]
        return terms, slack * OWN_ROUNDING

    def slack(self, up_to: float) -> float:
        """How far any margin as the runtime sees it can be from the exact one, but for leaves larger than `up_to`."""
        if not self.side.is_own_sum:
            return self.link_ties
        return self.widest(rounding_bound(self._model, up_to)) + self.link_ties

    def widest(self, per_score: Array) -> float:
        """How far a margin can move if each raw score moves by so much."""
        return float(np.sort(np.abs(self.weights) @ per_score)[-2:].sum())

    def lead(self, leaves: Array) -> Array:
        """At the model's own leaves, how far it is from another label: in margins, or behind a link in outputs."""
        scores = self.side.sums_at(leaves)
        if self.linear and not self._cuts_softmax:
            return _lead(scores @ self.weights.T + self.offsets)
        outputs = self._model.link(scores, exact=True)
        if self.rule.cut is None:
            return _lead(outputs)
        return np.asarray(np.abs(outputs[:, self.rule.first - 1] - self.rule.cut))

    def tie_exactly(self, leaves: Array) -> Array:
        """The rows on which the exact sums tie, so that the rule decides and not the rounding."""
        if not self.linear or self._cuts_softmax:
            return np.asarray(self.lead(leaves) == 0)
        totals = self.side.sums_at(leaves) @ self.weights.T
        # A sigmoid's cut lies a rounding step beside 0, so a tie without the offsets counts too.
        return np.asarray(np.minimum(_lead(totals + self.offsets), _lead(totals)) <= self.summing_error)

    def in_outputs(self, margin: float) -> float:
        """By how much the library's best output can lead the next one, or pass its cut-off, within this margin."""
        if link_of(self._model) in ("identity", "step", "argmax"):
            return margin
        return 2 * (self.side.stretched(margin) + self.side.link_error)

    def possible(self, low: Array, high: Array) -> Array:
        """For each class, whether a wrapper may give it while its exact raw scores lie between `low` and `high`."""
        model, rounding = self._model, self.side.rounding
        ends = np.nextafter([low - rounding, high + rounding], [[-math.inf], [math.inf]])
        least, most = model.link.bounds_as_run(ends, model.arithmetic.gives_float32)
        doubt = model.link.doubt_at(1.0, len(low), model.arithmetic.gives_float32)
        least, most = least - doubt, most + doubt
        if self.rule.cut is None:
            return np.asarray(~(most < least.max()))
        at = self.rule.first - 1
        sides = np.array([not least[at] > self.rule.cut, not most[at] <= self.rule.cut])
        return sides[::-1] if self.rule.below else sides

    @cached_property
    def signs(self) -> Array:
        """For two classes, per raw score, how the second gains by it, as in `StepKind.signs`."""
        rule, width = self.rule, len(self._model.base)
        inner = self._model.link.signs(width) if rule.after_link else np.eye(width)
        if rule.cut is None:
            outer = np.array([-1.0, 1.0])
        else:
            outer = np.eye(len(inner))[rule.first - 1] * (-1 if rule.below else 1)
        return np.asarray(composed(outer[None], inner)[0])

    @cached_property
    def counts_exactly(self) -> bool:
        return self.rule.cut is None and counts_exactly(self._model)

    @cached_property
    def summing_error(self) -> float:
        """How far our own float64 margin can be from the exact one: `ScoreQuestion._own_error`, for two classes."""
        size = float(self.side.largest.sum() + np.abs(self.offsets).sum())
        return size * (len(self.side.trees.roots) + 8) * 2.0**-51

    @cached_property
    def link_ties(self) -> float:
        """The margin within which rounding in the link can make two classes tie, unless it `saturates`.

        A margin m gives a sigmoid's outputs at x the ratio 1 + m / (1 + e^x) or more. Under softmax the ratio is e^m,
        as the largest score is taken off first; only a slope, applied before that, rounds in proportion to the scores.
        """
        link = self._model.link
        if self.rule.cut is not None or not self.rule.after_link or link == Link():
            return 0.0
        if link.name != "softmax":
            stretch = math.exp(min(self._top, _SATURATED))
        else:
            stretch = 0.0 if link.slope == 1 else self._top
        return self._tie_ratio * (1 + stretch) / link.slope

    @property
    def saturates(self) -> bool:
        """Whether the link can round classes to a tie whatever their margin."""
        return bool(self.link_ties) and self._model.link.name != "softmax" and self._top > _SATURATED

    @property
    def _tie_ratio(self) -> float:
        return TIE_ROUNDINGS * (2.0**-24 if self._model.arithmetic.gives_float32 else 2.0**-53)

    @cached_property
    def _top(self) -> float:
        """The largest number that goes into the link."""
        if self._model.link.name not in ("sigmoid", "softmax", "identity"):
            return math.inf
        return float(self.side.largest.max()) * self._model.link.slope

    @cached_property
    def _softmax_cuts(self) -> tuple[float, float]:
        """The margins of one of two classes between which its probability, as it is rounded, passes the cut."""
        cut, error = self.rule.cut, self._tie_ratio * (1 + self._top)
        assert cut is not None
        sigmoid = Link("sigmoid", self._model.link.slope)
        low, high = sigmoid.pull_back(cut - error).cut, sigmoid.pull_back(cut + error).cut
        if low is None or high is None or not error < cut < 1 - error:
            raise UnsupportedError("a cut-off on a softmax that is within rounding of 0 or 1 is not modelled")
        return low, high


def _lead(totals: Array) -> Array:
    ranked = np.sort(totals, axis=1)
    return np.asarray(ranked[:, -1] - ranked[:, -min(2, totals.shape[1])])
