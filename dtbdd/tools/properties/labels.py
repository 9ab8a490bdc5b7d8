"""One model's labels: which class a point has, and the sums that have to be positive for a class to win."""

import math
from functools import cached_property

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.tools.properties.scores import composed, link_signs
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.model import Model
from ensembles.links import LabelRule, Link
from ensembles.sums.cutoffs import Cutoffs, with_cutoff
from ensembles.sums.labels import link_ties
from ensembles.sums.output_bounds import link_error, stretched
from ensembles.sums.outputs import link_of
from ensembles.sums.side import Side, as_sum
from ensembles.sums.terms import Terms

NEITHER = -1
"""In place of a class, for an output within the user's margin of the cut-off."""


class Labels:
    """`model` gives the labels that a user sees. A class counts where its own one of `deciders` gives it."""

    def __init__(self, model: Model, trees: CellTrees, cutoffs: Cutoffs | None) -> None:
        self.model = model if cutoffs is None else with_cutoff(model, cutoffs.levels[0], True)
        summed = as_sum(self.model, labels=True)
        assert summed.rule is not None and summed.classes is not None
        self.side, self.rule, self.classes = Side(self.model, summed, trees, trees.origin), summed.rule, summed.classes
        self.deciders = [summed] * len(self.classes)
        if cutoffs is not None and cutoffs.margin:
            level, margin = cutoffs.levels[0], cutoffs.margin
            self.deciders = [with_cutoff(model, level - margin, False), with_cutoff(model, level + margin, True)]
            if any(decider.rule and decider.rule.after_link for decider in self.deciders):
                raise UnsupportedError("--margin needs outputs that follow from one sum, unlike a softmax or folds")
        plain = not summed.link.folds and (
            self.rule.cut is None or (summed.link.name, len(summed.base)) == ("softmax", 2)
        )
        self.linear = plain or not self.rule.after_link  # Whether sums of trees decide the label.
        self._margins: dict[tuple[int, int], tuple[Terms, float]] = {}

    def at(self, leaves: Array) -> Array:
        if self.deciders[0] is self.deciders[-1]:
            return self.model.labels_at(leaves)
        first, second = (decider.labels_at(leaves) == at for at, decider in enumerate(self.deciders))
        return np.where(first, 0, np.where(second, 1, NEITHER))

    def lead(self, leaves: Array) -> Array:
        """About how far each row is from another label."""
        totals = self.side.sums_at(leaves)
        totals = self.side.model.link(totals, exact=True) if self.rule.after_link else totals
        if self.rule.cut is not None:
            return np.asarray(np.abs(totals[:, self.rule.first - 1] - self.rule.cut))
        return np.asarray(np.ptp(np.sort(totals, axis=1)[:, -2:], axis=1))

    @cached_property
    def signs(self) -> Array:
        """Per raw score, as in `link_signs`, how the second of two classes gains by it."""
        width = len(self.side.model.base)
        inner = link_signs(self.side.model.link, width) if self.rule.after_link else np.eye(width)
        if len(self.classes) != 2:
            return np.full(width, np.nan)
        outer = np.array([-1.0, 1.0]) if self.rule.cut is None else _read_by(self.rule, len(inner))
        return composed(outer[None], inner)[0]

    def weights(self, winner: int, rival: int) -> Array:
        """Those on the raw scores that make up one class's margin over another."""
        rule, width = self.deciders[winner].rule, len(self.side.model.base)
        assert rule is not None
        if rule.cut is None:
            return np.asarray((np.arange(width) == winner) * 1.0 - (np.arange(width) == rival))
        weights = _read_by(rule, width) * (winner - rival)
        return np.asarray(weights - weights[::-1] if rule.after_link else weights)

    def margin(self, winner: int, rival: int) -> tuple[Terms, float]:
        """A sum that is positive where the first class beats the other, and the band in which rounding decides."""
        if (winner, rival) not in self._margins:
            rule, weights, model = self.deciders[winner].rule, self.weights(winner, rival), self.side.model
            assert rule is not None
            slack, level = float(np.abs(weights) @ self.side.rounding), 0.0
            if rule.cut is None and self._counts_votes:  # The first of equal counts wins.
                slack, level = 0.0, math.copysign(0.5, winner - rival) / model.divisor
            elif rule.cut is not None:
                ends = self._softmax_cuts(rule.cut) if rule.after_link else (rule.cut, rule.cut)
                level = sum(ends) / 2 * (winner - rival) * (-1 if rule.below else 1)
                slack += ends[1] - ends[0]
            self._margins[winner, rival] = self.side.terms(weights).plus(-level), slack * (1 + 2.0**-40)
        return self._margins[winner, rival]

    @cached_property
    def raw_sums(self) -> list[Terms]:
        """Each raw score, and after it its negative."""
        raws = map(self.side.terms, np.eye(len(self.side.model.base)))
        return [signed for raw in raws for signed in (raw, -raw)]

    @cached_property
    def blur(self) -> float:
        """How much wider the band is for ties that the link makes."""
        return min(link_ties(self.side), 1e300)

    @property
    def band(self) -> float:
        """The lead, in the outputs' units, within which the margins asked for so far leave the label to rounding."""
        lead = 4 * max((band for _, band in self._margins.values()), default=0.0)
        if link_of(self.side.model) in ("identity", "step", "argmax"):
            return lead
        return 2 * (stretched(self.side, lead) + link_error(self.side))

    def _softmax_cuts(self, cut: float) -> tuple[float, float]:
        """The margins of one of two classes between which its probability, as it is rounded, passes `cut`."""
        model = self.side.model
        unit = 2.0**-24 if model.arithmetic.gives_float32 else 2.0**-53
        error = 16 * unit * (1 + model.link.slope * float((self.side.reach() + np.abs(model.base)).max()))
        low, high = (Link("sigmoid", model.link.slope).pull_back(cut + move).cut for move in (-error, error))
        if low is None or high is None or not error < cut < 1 - error:
            raise UnsupportedError("a cut-off on a softmax that is within rounding of 0 or 1 is not modelled")
        return low, high

    @cached_property
    def _counts_votes(self) -> bool:
        """Whether the scores are small counts over one divisor, so that rounding cannot change their order."""
        model = self.side.model
        plain = model.link == Link() and model.arithmetic.addends is None and not model.base.any()
        small = len(model.nodes.roots) < 2**20 and model.scale == 1 <= model.divisor < 2**20
        return plain and small and bool(np.isin(model.values, (0, 1)).all())

    def possible(self, low: Array, high: Array) -> Array:
        """For a wrapper, the classes that it may give while its exact raw scores lie between `low` and `high`."""
        model, rounding = self.side.model, self.side.rounding
        single = model.arithmetic.gives_float32 or any(step.float32 for steps in model.link.folds for step in steps)
        room = 1e-4 if single else 1e-11  # For the steps' own rounding, before a steep curve and after it.
        low, high = low - rounding - room * (1 + np.abs(low)), high + rounding + room * (1 + np.abs(high))
        least, most = (ends[0] for ends in model.link.bounds(low[None], high[None]))
        if self.rule.cut is None:
            return np.asarray(~(most + room < least.max()))
        at = self.rule.first - 1
        sides = np.array([not least[at] - room > self.rule.cut, not most[at] + room < self.rule.cut])
        return sides[::-1] if self.rule.below else sides


def _read_by(rule: LabelRule, width: int) -> Array:
    return np.asarray(np.eye(width)[rule.first - 1] * (-1 if rule.below else 1))
