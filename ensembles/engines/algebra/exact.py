"""What `algebra` proves of a group of trees, and how it finds a point where a group does not cancel.

1. Each group is overlaid. Descending its trees together gives the least and the greatest value of their sum, with the
   additions' own rounding errors. Rounded leaves need groups that are small enough for this; stumps that were merged
   many at a time form one large group, and are left to `search`.
2. What is left is squared, if its fingerprints cancel. The square is added up over all points, in integers of any size:
   one product for each two trees, so at most quadratic in the nodes. The sum is constant just if its variance is zero.
3. Otherwise it is halved. Keeping a half of the space whose fingerprint is not zero, until each tree is at one leaf,
   finds a difference however rare. That point and the overlays' extremes are witnesses only if they flip the label or
   pass the tolerance.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dtbdd.checkers.fingerprints import PRIME, Weights
from dtbdd.running.budget import Budget
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array, frozen
from dtbdd.trees.cell_trees import CellTrees
from ensembles.engines.algebra import _algebra

_FEW_TREES = 4  # So few are always overlaid in full.
_BOXES_PER_NODE = 100
_MOST_STEPS = 20_000_000


class Extremes(NamedTuple):
    """The least and greatest sum, each within `error`, and points that give them. An infinite error proves nothing."""

    low: float
    high: float
    error: float
    points: list[Array]


def group_of(trees: CellTrees, members: Array) -> tuple[CellTrees, Array]:
    """Some trees and their nodes. The largest come first, as their leaves tend to decide the others' tests."""
    nodes = trees.nodes_of(members[np.argsort(-trees.lengths[members], kind="stable")])
    return trees.take(nodes), nodes


def extremes(trees: CellTrees, value: Array, budget: Budget) -> Extremes:
    """Overlay the trees, unless that takes too many boxes."""
    budget.check()
    count = len(trees.roots)
    most = 2**62 if count <= _FEW_TREES else min(_BOXES_PER_NODE * len(value), _MOST_STEPS // count**2) + len(value)
    return Extremes(*_algebra.extremes(Box(trees.grid), trees, frozen(value, np.float64), most, budget.check))


def constant_sum(trees: CellTrees, value: list[int], budget: Budget) -> Fraction | None:
    """The sum of the trees if it is the same everywhere, which is when its variance over all points is zero.

    The square of a sum is a sum of products of two trees, so this takes at most quadratic time.
    """
    box, points, roots = Box(trees.grid), trees.grid.points, trees.roots.tolist()
    total = squares = 0
    for place, first in enumerate(roots):
        total += _algebra.product_sum(box, trees, value, first, -1, points, budget.check)
        for second in roots[place:]:
            budget.check()
            product = _algebra.product_sum(box, trees, value, first, second, points, budget.check)
            squares += product if first == second else 2 * product
    return Fraction(total, points) if squares * points == total**2 else None


def total_fingerprint(weights: Weights, trees: CellTrees, value: Array, box: Box | None = None) -> int:
    return sum(weights.fingerprints(trees, value, box).tolist()) % PRIME


def nonzero_box(trees: CellTrees, value: Array, budget: Budget) -> Box | None:
    """A box where each tree is at one leaf and their sum is not zero, or None if the fingerprint is zero."""
    grid, weights = trees.grid, Weights(trees.grid)
    if not total_fingerprint(weights, trees, value):
        return None
    box, narrowed = Box(grid), set[int]()
    while len(tests := trees.test[trees.test >= 0]):
        budget.check()
        axis, left = int(grid.test_axis[tests[0]]), grid.left_cells(int(tests[0]))
        half = Box(grid)
        for other in narrowed - {axis}:
            half.keep(other, box.live(other))
        half.keep(axis, box.live(axis) & left)
        # The halves' fingerprints add up to one that is not zero, so they cannot both be zero.
        box.keep(axis, box.live(axis) & (left if total_fingerprint(weights, trees, value, half) else ~left))
        narrowed.add(axis)
        trees, old = trees.within(box)
        value = value[old]
    return box
