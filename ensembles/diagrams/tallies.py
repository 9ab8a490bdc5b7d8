"""The tally of any model: in whole numbers where it counts, and else with bounds on its rounding.

A vote, and a forest whose leaves add up without rounding, have whole totals, so their ties are exact. Any other sum's
totals decide only by more than all rounding; otherwise the library's own arithmetic does, on the leaves. Behind a
wrapper's link totals decide nothing, and every combination of leaves is evaluated.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dtbdd.diagrams.tally import MOST_AMOUNTS, Tally, nodes_of, of_vote
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import NO_ROUTE, number_pairs, number_rows
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.links import LabelRule, Link
from ensembles.majority import Majority
from ensembles.sums.margins import OWN_ROUNDING, Margins
from ensembles.sums.side import Side

_EXACT_BITS = 20  # Totals of so few bits round nowhere, and stay apart when they are divided in float32.
_SCALED_BITS = 40
_ROOM = 2**59


class Members:
    """One model's trees among `trees`, which were cut from models whose nodes `before` come before its own."""

    def __init__(self, model: Model, trees: CellTrees, first: int = 0, before: int = 0) -> None:
        self.model, self._trees, self._before = model, trees, before
        self.members = range(first, first + len(model.nodes.roots))
        self._span = nodes_of(trees, self.members)
        self._nodes = trees.origin[self._span] - before  # Each one's node in the model.
        self._stuck = trees.test[self._span] == NO_ROUTE

    @property
    def rejected(self) -> int:
        """The outcome of an input for which a multiway split has no branch."""
        return len(self.model.classes or ())

    def by_label(self) -> Tally:
        """Its outcome is the label's position in the model's classes, to the last bit of the library's arithmetic."""
        model = self.model
        tally = None
        if isinstance(model, Tree | Majority) and model.label is not None:
            label = np.zeros(len(self._trees.test), dtype=np.int32)
            label[self._span] = model.label[self._nodes]
            tally = of_vote(self._trees, self.members, label, model.votes)
        elif isinstance(model, Additive) and len(self._nodes) * max(self.rejected, len(model.base)) <= MOST_AMOUNTS:
            tally = self._counted(model) or self._bounded(model)
        tally = tally or Tally(self.members, self._kinds(), outcome_at=self._labels_at)
        return self._rejecting(tally) if self._stuck.any() else tally

    def by_score(self) -> Tally:
        """It has no outcomes, and only keeps apart all that could give other scores or labels."""
        model = self.model
        if isinstance(model, Additive) and len(self._nodes) * len(model.base) <= MOST_AMOUNTS:
            kind, values = self._rows(model)
            if (amounts := _whole_amounts(model, values)) is not None:
                return Tally(self.members, kind, amounts, np.zeros(len(model.base), np.int64))
        return Tally(self.members, self._kinds(), outcome_at=_never_asked)

    def _labels_at(self, leaves: Array) -> Array:
        return self.model.labels_at(self._trees.origin[leaves] - self._before)

    def _kinds(self) -> Array:
        """A number per node, which within one tree is equal only for leaves that the model cannot tell apart."""
        model = self.model
        parts = [getattr(model, "label", None), getattr(model, "values", None)]
        if isinstance(model, Additive):
            parts.append(model.arithmetic.addends)
        return number_rows(np.column_stack([part[self._nodes] for part in parts if part is not None]))

    def _rows(self, model: Additive) -> tuple[Array, Array]:
        """Each node's kind, and what each kind adds to every raw score."""
        first = np.repeat(model.first_output, self._trees.lengths[self.members.start : self.members.stop])
        kind, firsts = number_pairs(self._kinds(), first)
        values = np.zeros((len(firsts), len(model.base)))
        columns = first[firsts, None] + np.arange(model.values.shape[1])
        np.put_along_axis(values, columns, model.values[self._nodes[firsts]], axis=1)
        return kind, values

    def _counted(self, model: Additive) -> Tally | None:
        """For a forest of pure leaves, or a vote that is stored as a sum."""
        if model.rule is None or replace(model.rule, after_link=False) != LabelRule() or model.link != Link():
            return None
        if model.base.any() or model.arithmetic.in_float64 or not model.scale == 1 <= model.divisor < 2**_EXACT_BITS:
            return None
        kind, values = self._rows(model)
        if (amounts := _whole_amounts(model, values)) is None:
            return None
        return Tally(self.members, kind, amounts, np.zeros(len(model.base), np.int64), elects=True)

    def _bounded(self, model: Additive) -> Tally | None:
        """A class is elected once it leads by more than all rounding, ours too. The library decides the other cases."""
        assert model.rule is not None
        if not self.members or (model.rule.after_link and (model.link.folds or model.rule.cut is not None)):
            return None
        margins = Margins(Side(model, model, self._own_trees(), self._nodes))
        if margins.saturates:
            return None
        kind, values = self._rows(model)
        amounts = values @ margins.weights.T * (model.scale / model.divisor)
        base = margins.weights @ model.base + margins.offsets
        slack = margins.slack(math.inf) * OWN_ROUNDING + margins.summing_error
        size = float(margins.side.largest.max() + np.abs(margins.offsets).max()) + slack
        if not 1e-200 < size < 1e300:
            return None
        scale = 2.0 ** (_SCALED_BITS - math.frexp(size)[1])
        amounts, base = (np.rint(own * scale).astype(np.int64) for own in (amounts, base))
        # In two columns, each member and the base are off by under one unit each; the rule for ties takes one more.
        units = math.ceil(slack * scale) + 2 * (len(self.members) + 1) + 1
        return Tally(self.members, kind, amounts, base, True, units, self._labels_at)

    def _own_trees(self) -> CellTrees:
        return self._trees.take(np.arange(self._span.start, self._span.stop))

    def _rejecting(self, tally: Tally) -> Tally:
        """A dead end votes for one more column, and outweighs everything else."""
        outweighs = 2 ** (_SCALED_BITS + 3)
        stuck_kind = int(tally.kind.max()) + 1
        kind, asked = np.where(self._stuck, stuck_kind, tally.kind), self._or_rejected(self._labels_at)
        if not tally.elects or outweighs * len(self.members) > _ROOM:
            return Tally(self.members, kind, outcome_at=asked)
        amounts = np.zeros((stuck_kind + 1, self.rejected + 1), dtype=np.int64)
        amounts[:stuck_kind, : len(tally.base)] = tally.amounts
        amounts[-1, -1] = outweighs
        base = np.zeros(self.rejected + 1, dtype=np.int64)
        base[: len(tally.base)] = tally.base
        base[-1] = -outweighs // 2
        return replace(tally, kind=kind, amounts=amounts, base=base, outcome_at=tally.outcome_at and asked)

    def _or_rejected(self, outcome_at: Callable[[Array], Array]) -> Callable[[Array], Array]:
        def asked(leaves: Array) -> Array:
            return np.where((self._trees.test[leaves] == NO_ROUTE).any(axis=0), self.rejected, outcome_at(leaves))

        return asked


def _whole_amounts(model: Additive, values: Array) -> Array | None:
    """`values` in units of a power of two, if the library adds them up without any rounding."""
    largest = float(model.entries.reach(model.nodes.roots).max(initial=0))
    if model.arithmetic.addends is not None or (model.arithmetic.base_first and model.base.any()):
        return None
    if not 2.0**-_EXACT_BITS < largest < 2**_EXACT_BITS:
        return None
    scaled = np.ldexp(values, _EXACT_BITS - math.frexp(largest)[1])
    return scaled.astype(np.int64) if (scaled == np.rint(scaled)).all() else None


def _never_asked(leaves: Array) -> Array:
    raise AssertionError("a tally by score has no outcomes")
