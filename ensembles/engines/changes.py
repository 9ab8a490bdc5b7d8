"""Where two votes' counts may differ, and the ways in which that could flip the label, as sums for the search."""

from collections.abc import Iterator
from functools import cached_property
from itertools import permutations

import numpy as np

from dtbdd.checkers.protocol import Votes
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees, overlay
from ensembles.engines.members import sort_members
from ensembles.sums.pairing import pair_trees
from ensembles.sums.terms import Terms

_GROWTH = 3
_NO_VOTE = -1


class Changes:
    """The members that only one side has, like ones overlaid. At a leaf, a vote for `was` turns into one for `now`."""

    def __init__(self, question: Votes) -> None:
        self._question, every = question, question.trees
        own = [
            every.nodes_of(np.searchsorted(every.roots, [span.start for span in side]))
            for side in sort_members(question)[1:]
        ]
        left, right = every.take(own[0]), every.take(own[1])
        labels = [np.where(every.test[nodes] < 0, question.label[nodes], _NO_VOTE) for nodes in own]
        first, second = pair_trees((left, right), (labels[0].astype(np.float64), labels[1].astype(np.float64)))
        most = _GROWTH * (left.lengths[first] + right.lengths[second]).astype(np.int64)
        products, from_left, from_right, fit = overlay(left, first, right, second, most)
        lone = [
            side.nodes_of(np.delete(np.arange(len(side.roots)), paired[fit]))
            for side, paired in ((left, first), (right, second))
        ]
        test = np.concatenate([products.test, left.test[lone[0]], right.test[lone[1]]])
        was = np.concatenate([labels[0][from_left], labels[0][lone[0]], np.full(len(lone[1]), _NO_VOTE)])
        now = np.concatenate([labels[1][from_right], np.full(len(lone[0]), _NO_VOTE), labels[1][lone[1]]])
        self.trees, self._was, self._now = CellTrees.of(every.grid, test, test), was, now
        self.changed = (test < 0) & (was != now)

    def ways(self) -> Iterator[list[Terms] | None]:
        """As `LabelQuestion.flips`: the labels differ just where, in some way, no sum is negative.

        None stands for a way that is ruled out, so that a caller is never kept waiting.
        """
        for first, second in permutations(range(self._question.classes), 2):
            # One side's lead is at least 0 and the other's at least 1, as only one class can win a tie.
            shift = _lead(self._was, first, second) - _lead(self._now, first, second)
            sums = [_collapsed(self.trees, shift).plus(-1)]
            for side, winner in enumerate((first, second) if sums[0].upper >= 0 else ()):
                trees, label = self._sides[side]
                rivals = (rival for rival in range(self._question.classes) if rival != winner)
                sums += [_collapsed(trees, _lead(label, winner, rival)).plus(-int(rival < winner)) for rival in rivals]
            yield sums if all(terms.upper >= 0 for terms in sums) else None

    @cached_property
    def _sides(self) -> list[tuple[CellTrees, Array]]:
        question = self._question
        spans = np.split(np.arange(len(question.label)), [question.trees.roots[question.left_members]])
        return [(question.trees.take(nodes), question.label[nodes]) for nodes in spans]


def _lead(label: Array, winner: int, rival: int) -> Array:
    return (label == winner).astype(np.int32) - (label == rival)


def _collapsed(trees: CellTrees, value: Array) -> Terms:
    kept = trees.collapse(value)
    return Terms(trees.take(kept), np.where(trees.test[kept] < 0, value[kept], 0.0)).coarsened()
