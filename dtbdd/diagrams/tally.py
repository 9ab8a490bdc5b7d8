"""How the leaves that a model's trees reach make its outcome, in the form that a diagram is built from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.nodes import number_pairs

MOST_AMOUNTS = 2**25
"""Nodes times columns. A larger model is built without totals, by its leaves alone."""


@dataclass(frozen=True, eq=False)
class Tally:
    """The trees `members`, whose node n, counted from their first, is a leaf of the kind `kind[n]`.

    A kind adds its row of `amounts` to `base`. If the tally `elects`, its outcome is the column that leads all others
    by more than `slack`; with a slack of 0, the first of the greatest.

    Without `outcome_at`, the totals are all that matters. With it, the leaves are remembered, and where no column is
    elected it is asked: about nodes of all the trees, in the shape (members, rows).
    """

    members: range
    kind: Array
    amounts: Array = field(default_factory=lambda: np.zeros((0, 0), np.int64))
    base: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    elects: bool = False
    slack: int = 0
    outcome_at: Callable[[Array], Array] | None = None

    def of_nodes(self, old: CellTrees, new: CellTrees, source: Array) -> "Tally":
        """The same for the trees `new`, whose node n is node `source[n]` of `old`."""
        kind = self.kind[source[nodes_of(new, self.members)] - nodes_of(old, self.members).start]
        asked = self.outcome_at
        return replace(self, kind=kind, outcome_at=None if asked is None else lambda leaves: asked(source[leaves]))


def nodes_of(trees: CellTrees, members: range) -> slice:
    ends = [*trees.roots.tolist(), len(trees.test)]
    return slice(ends[members.start], ends[members.stop])


def of_vote(trees: CellTrees, members: range, label: Array, weights: Array | None = None) -> Tally:
    """The label with the most weight, and of those the lowest. `label` has an entry per node of all the trees."""
    span = nodes_of(trees, members)
    own = np.where(trees.test[span] < 0, label[span], 0)
    classes = int(own.max()) + 1
    if len(members) == 1:
        return Tally(members, own, outcome_at=lambda leaves: label[leaves[0]])
    votes = np.ones(len(members), np.int64) if weights is None else weights
    if len(own) * classes > MOST_AMOUNTS:
        return Tally(members, own, outcome_at=lambda leaves: elected(label[leaves], votes))
    weight = np.repeat(votes, trees.lengths[members.start : members.stop])
    kind, firsts = number_pairs(own, weight)
    amounts = (own[firsts, None] == np.arange(classes)) * weight[firsts, None]
    return Tally(members, kind, amounts, np.zeros(classes, np.int64), elects=True)


def elected(labels: Array, weights: Array | None = None) -> Array:
    """The winner of each column of votes, which have a row and a weight per member. A tie goes to the lowest."""
    if len(labels) == 1:
        return labels[0]
    if weights is None:
        ranked, cast = np.sort(labels, axis=0), np.ones((len(labels), 1), np.int64)
    else:
        order = np.argsort(labels, axis=0)
        ranked, cast = np.take_along_axis(labels, order, axis=0), weights[order]
    through = np.cumsum(cast, axis=0)
    before_run = np.where(np.diff(ranked, axis=0, prepend=-1) != 0, through - cast, 0)
    so_far = through - np.maximum.accumulate(before_run, axis=0)
    return ranked[so_far.argmax(axis=0), np.arange(labels.shape[1])]
