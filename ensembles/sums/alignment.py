"""The difference of two sums, with each pair of like trees replaced by one tree of their differences."""

from fractions import Fraction
from functools import cached_property

import numpy as np

from dtbdd.deadline import checkpoint
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees, overlay
from ensembles.sums.pairing import pair_trees
from ensembles.sums.side import FEW_SCORES, Side
from ensembles.sums.terms import Terms, add, worst_total

Held = tuple[Array, Array]
"""Some trees of each side, in order."""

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
            entries, weights = side.model.entries, mix * float(side.factor)
            marks.append(entries.per_node(entries.amount * weights[entries.output])[side.nodes])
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
        checkpoint(int(sizes.sum()))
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
        held = self.involved(weights)
        left, right = (
            self.sides[i].unscaled(weights[i], held[i], self.pairs[i]).times(factors[i] / common) for i in (0, 1)
        )
        bases = [self.sides[i].base(weights[i]) * scales[i] for i in (0, 1)]
        return self.subtract(left, right, held, common).times(common).plus(bases[0] - bases[1])

    def involved(self, weights: tuple[Array, Array]) -> Held:
        """The trees that feed the weighted raw scores, and their partners. With a tree per class, those are few."""
        marked = [np.zeros(len(side.trees.roots), dtype=np.bool_) for side in self.sides]
        for side, own, marks in zip(self.sides, weights, marked, strict=True):
            marks[side.feeding(own)] = True
        left, right = self.pairs
        marked[0][left] = marked[1][right] = marked[0][left] | marked[1][right]
        return np.flatnonzero(marked[0]), np.flatnonzero(marked[1])

    def subtract(self, left: Terms, right: Terms, held: Held, unit: Fraction = Fraction(1)) -> Terms:
        """`left` less `right`, which have the trees that `involved` gave, those of `pairs` whole.

        They count in multiples of `unit`.
        """
        trees, *sources, fit = self.products
        chosen = np.flatnonzero(np.isin(self.pairs[0][fit], held[0]))
        if len(chosen) < len(trees.roots):
            nodes = trees.nodes_of(chosen)
            trees, sources = trees.take(nodes), [source[nodes] for source in sources]
        at, parts = [], []
        for which, terms in enumerate((left, -right)):
            paired = self.pairs[which][fit][chosen]
            places = np.searchsorted(held[which], paired)
            moved = terms.trees.roots[places] - self.sides[which].trees.roots[paired]
            source = sources[which] + np.repeat(moved, trees.lengths) if moved.any() else sources[which]
            at.append(np.where(trees.test < 0, terms.value[source], 0.0))
            parts.append(terms.select(np.delete(np.arange(len(held[which])), places)).coarsened())
        value, errors = add(at[0], at[1])
        products = Terms(trees, value, error=worst_total(trees, errors))
        if max(side.width for side in self.sides) > FEW_SCORES:
            products = products.pruned()
        return Terms.join([products.coarsened(), *parts])
