"""One model's labels under the user's cut-off and margin."""

from functools import cache, cached_property

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.model import Model
from ensembles.sums.cutoffs import Cutoffs, with_cutoff
from ensembles.sums.margins import Margins
from ensembles.sums.side import Side, as_sum
from ensembles.sums.terms import Terms

NEITHER = -1
"""In place of a class, for an output within the user's margin of the cut-off."""


class Labels:
    """`model` gives the labels that a user sees. A class counts where its own one of `deciders` gives it."""

    def __init__(self, model: Model, trees: CellTrees, cutoffs: Cutoffs | None) -> None:
        self.model = model if cutoffs is None else with_cutoff(model, cutoffs.levels[0], True)
        summed = as_sum(self.model, labels=True)
        assert summed.classes is not None
        self.side, self.classes = Side(self.model, summed, trees, trees.origin), summed.classes
        self.margins = Margins(self.side)
        self.deciders = [summed] * len(self.classes)
        self._margins_of = [self.margins] * len(self.classes)
        if cutoffs is not None and cutoffs.margin:
            level, margin = cutoffs.levels[0], cutoffs.margin
            self.deciders = [with_cutoff(model, level - margin, False), with_cutoff(model, level + margin, True)]
            self._margins_of = [Margins(self.side, decider.rule) for decider in self.deciders]
            if any(own.rule.after_link for own in self._margins_of):
                raise UnsupportedError("--margin needs outputs that follow from one sum, unlike a softmax or folds")
        self._widest_band = 0.0
        self.margin = cache(self._margin)

    def at(self, leaves: Array) -> Array:
        if self.deciders[0] is self.deciders[-1]:
            return self.model.labels_at(leaves)
        first, second = (decider.labels_at(leaves) == at for at, decider in enumerate(self.deciders))
        return np.where(first, 0, np.where(second, 1, NEITHER))

    @property
    def signs(self) -> Array:
        """Per raw score, how the second of two classes gains by it. More classes have no such direction."""
        return self.margins.signs if len(self.classes) == 2 else np.full(len(self.side.model.base), np.nan)

    def weights(self, winner: int, rival: int) -> Array:
        """Those on the raw scores that make up one class's margin over another."""
        weights = self._margins_of[winner].weights
        return np.asarray(weights[winner] - weights[rival])

    def _margin(self, winner: int, rival: int) -> tuple[Terms, float]:
        terms, band = self._margins_of[winner].decisive(winner, rival)
        self._widest_band = max(self._widest_band, band)
        return terms, band

    @cached_property
    def raw_sums(self) -> list[Terms]:
        """Each raw score, and after it its negative."""
        raws = map(self.side.terms, np.eye(len(self.side.model.base)))
        return [signed for raw in raws for signed in (raw, -raw)]

    @property
    def link_ties(self) -> float:
        """How much wider the band is for ties that the link makes."""
        return 1e300 if self.margins.saturates else self.margins.link_ties

    @property
    def band(self) -> float:
        """The lead, in the outputs' units, within which the margins asked for so far leave the label to rounding."""
        return self.margins.in_outputs(4 * self._widest_band)
