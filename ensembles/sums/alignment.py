"""The difference of two sums, with each pair of like trees replaced by one tree of their differences."""

from fractions import Fraction
from functools import cached_property

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees, overlay
from ensembles.sums.pairing import pair_trees
from ensembles.sums.side import Side
from ensembles.sums.terms import Terms, add, worst_total

_GROWTH = 24
_MOST_NODES = 8_000_000


class Alignment:
    """`mixes` weigh each side's raw scores into one number per leaf, by which like trees are recognised."""

    def __init__(self, sides: tuple[Side, Side], mixes: tuple[Array, Array]) -> None:
        self.sides, self.mixes = sides, mixes

    @cached_property
    def marks(self) -> tuple[Array, Array]:
        """For each side, that one number per node."""
        marks = []
        for side, mix in zip(self.sides, self.mixes, strict=True):
            weights = np.repeat(side.tree_weights(mix * float(side.factor)), side.trees.lengths, axis=0)
            marks.append((side.values * weights).sum(axis=1))
        return marks[0], marks[1]

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        return pair_trees((self.sides[0].trees, self.sides[1].trees), self.marks)

    @cached_property
    def products(self) -> tuple[CellTrees, Array, Array, Array]:
        """As `overlay` gives them for `pairs`. A pair whose product grows too large stays two trees."""
        left, right = (side.trees for side in self.sides)
        sizes = (left.lengths[self.pairs[0]] + right.lengths[self.pairs[1]]).astype(np.int64)
        growth = int(np.clip(_MOST_NODES // max(1, sizes.sum()), 1, _GROWTH))
        return overlay(left, self.pairs[0], right, self.pairs[1], sizes * growth)

    def paired(self, left: Array, right: Array) -> tuple[CellTrees, Array, Array]:
        """The products, and what `left` and `right`, given per node of their side, are at the products' leaves."""
        trees, from_left, from_right, _ = self.products
        leaf = trees.test < 0
        return trees, np.where(leaf, left[from_left], 0.0), np.where(leaf, right[from_right], 0.0)

    def difference(self, weights: tuple[Array, Array], scales: tuple[Fraction, Fraction]) -> Terms:
        """The left's weighted raw scores times its scale, less the right's."""
        factors = [side.factor * scale for side, scale in zip(self.sides, scales, strict=True)]
        # A common factor goes on last, so that equal leaves cancel exactly.
        common = factors[0] if factors[0] == factors[1] != 0 else Fraction(1)
        unscaled = [side.unscaled(weight) for side, weight in zip(self.sides, weights, strict=True)]
        leaves = self.subtract(unscaled[0].times(factors[0] / common), unscaled[1].times(factors[1] / common), common)
        bases = [self.sides[i].base(weights[i]) * scales[i] for i in (0, 1)]
        return leaves.times(common).plus(bases[0] - bases[1])

    def subtract(self, left: Terms, right: Terms, unit: Fraction = Fraction(1)) -> Terms:
        """`left` less `right`, each of which has all trees of its side. They count in multiples of `unit`."""
        trees, at_left, at_right = self.paired(left.value, right.value)
        value, errors = add(at_left, -at_right)
        parts = [Terms(trees, value, error=worst_total(trees, errors)).coarsened()]
        for terms, paired in zip((left, -right), self.pairs, strict=True):
            parts.append(
                terms.select(np.delete(np.arange(len(terms.trees.roots)), paired[self.products[3]])).coarsened()
            )
        return Terms.join(parts)
