"""Group trees by the function that they compute: bucket them by fingerprint, then confirm each exactly."""

import numpy as np

from dtbdd.checkers.fingerprints import Weights
from dtbdd.reduce import _agreement
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array, frozen
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.nodes import number_pairs


def leaders(trees: CellTrees, outcome: Array, order: Array) -> Array:
    """For each tree, the first in `order` that has the same integer `outcome` (one per node) at every point."""
    return confirm(trees, outcome, order, Weights(trees.grid).fingerprints(trees, outcome))


def confirm(trees: CellTrees, outcome: Array, order: Array, bucket: Array) -> Array:
    """`leaders`, given buckets that keep equivalent trees together."""
    leader, box, outcome = np.empty(len(order), dtype=np.int64), Box(trees.grid), frozen(outcome, np.int32)
    unplaced = order
    while len(unplaced):  # Only a collision leaves any trees for a second round.
        numbers, firsts = number_pairs(bucket[unplaced], np.zeros(len(unplaced), dtype=np.uint64))
        leader[unplaced] = unplaced[firsts[numbers]]
        followers = unplaced[leader[unplaced] != unplaced]
        same = _agreement.agree(box, trees, outcome, trees.roots[leader[followers]], trees.roots[followers])
        unplaced = followers[~same]
    return leader
