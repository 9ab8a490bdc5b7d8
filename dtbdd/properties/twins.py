"""A model beside a twin that reads some features from axes of its own. All other axes are shared."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.space.grid import Grid
from dtbdd.trees.cell_trees import CellTrees, overlay
from ensembles.optimise.boxes import Boxes
from ensembles.sums.side import Side
from ensembles.sums.terms import Terms, add, worst_total

_GROWTH, _MOST_NODES = 24, 4_000_000  # Of the products of trees with their twins.


class Twin:
    """A point of `grid` is two inputs: the model's point, and after it the twin's cell on each of `axes`.

    With an `order` of the first axis's cells, only points count where the twin's cell comes after the model's.
    """

    def __init__(self, subject: ModelUnderCheck, named: Sequence[int], order: Array | None = None) -> None:
        self.subject, self.named, self.order = subject, list(named), order
        read = subject.cells.derived.reading(self.named)
        self.axes, base = np.array([*named, *read], np.intp), subject.cells.grid
        self.width, own = base.axes, np.flatnonzero(np.isin(base.test_axis, self.axes))
        place = np.zeros(base.axes, np.intp)
        place[self.axes] = base.axes + np.arange(len(self.axes))
        self._twin_test = np.append(np.arange(len(base.test_axis)), -1)
        self._twin_test[own] = len(base.test_axis) + np.arange(len(own))
        tests = [
            (base.test_axis, base.test_cut, base.test_mask, base.masks),
            (place[base.test_axis[own]], base.test_cut[own], base.test_mask[own], base.masks[:0]),
        ]
        self._first_rank_test = len(base.test_axis) + len(own)
        if order is not None and len(order) > 1:
            tests.append(_rank_tests(base, named[0], order))
        sizes = (np.append(counts, counts[self.axes]) for counts in (base.ordered, base.loose))
        self.grid = Grid(*sizes, *map(np.concatenate, zip(*tests, strict=True)))

    def halves(self, points: Array) -> tuple[Array, Array]:
        first, second = points[:, : self.width], points[:, : self.width].copy()
        second[:, self.axes] = points[:, self.width :]
        return first, second

    def doubled(self, points: Array) -> Array:
        return np.hstack([points, points[:, self.axes]])

    def settled(self, points: Array) -> Array:
        first, second = map(self.subject.cells.settled, self.halves(points))
        return np.hstack([first, second[:, self.axes]])

    def in_order(self, points: Array) -> Array:
        if self.order is None:
            return np.ones(len(points), np.bool_)
        rank = np.full(self.grid.sizes[self.width], np.nan)
        rank[self.order] = np.arange(len(self.order))
        return np.asarray(rank[points[:, self.axes[0]]] < rank[points[:, self.width]])

    @cached_property
    def boxes(self) -> Boxes:
        """Near rows, those in which the model is near a row and its twin is free, and then the other way round."""
        own = self.subject.boxes
        if own.is_whole:
            return Boxes.whole(self.grid, self.doubled(own.centre)[0])
        low, high, centre = (np.tile(self.doubled(points), (2, 1)) for points in (own.low, own.high, own.centre))
        for rows, axes in (slice(len(own)), slice(self.width, None)), (slice(len(own), None), self.axes):
            low[rows, axes], high[rows, axes] = 0, self.grid.sizes[axes] - 1
        return Boxes(self.grid, low, high, centre)

    def both(self, terms: Terms) -> tuple[Terms, Terms]:
        """A sum as the model has it, and as the twin does."""
        first = replace(terms.trees, grid=self.grid)
        return replace(terms, trees=first), replace(terms, trees=replace(first, test=self._twin_test[first.test]))

    def touched(self, trees: CellTrees) -> Array:
        """The nodes that test one of the axes."""
        return np.asarray(self._twin_test[trees.test] != trees.test)

    def parts(self, tests: Array, cells: Array) -> Array:
        """Which `tests` of the first axis send two of its cells different ways."""
        grid, axis = self.grid, self.axes[0]
        if grid.ordered[axis]:
            return np.asarray((cells[0] < grid.test_cut[tests]) != (cells[1] < grid.test_cut[tests]))
        words = grid.masks[np.where(grid.test_axis[tests] == axis, grid.test_mask[tests] + cells[:, None] // 64, 0)]
        left = words >> (cells[:, None] % 64).astype(np.uint64) & np.uint64(1)
        return np.asarray(left[0] != left[1])

    def moving(self, side: Side, weights: Array) -> Terms:
        """Of the weighted raw scores, the trees that test one of the axes. They lack the factor, but for its sign."""
        feeding = side.feeding(weights)
        terms = side.unscaled(weights * (-1 if side.factor < 0 else 1), feeding, feeding)
        if not len(terms.trees.roots):
            return terms
        tests = np.logical_or.reduceat(self.touched(terms.trees), terms.trees.roots)
        return terms.select(np.flatnonzero(tests))

    def difference(self, terms: Terms, cells: Array | None = None) -> Terms:
        """The model's sum less the twin's. With `cells`, each has its one of those on the first axis.

        Where the cells are not in order, it may be less than that.
        """
        if not len(terms.trees.roots):
            return Terms(replace(terms.trees, grid=self.grid), terms.value)
        # A leaf with no test of the axes above it is reached by both or by neither.
        touched, nodes = np.flatnonzero(self.touched(terms.trees)), len(terms.value)
        below = np.bincount(touched, minlength=nodes + 1)
        below -= np.bincount(subtree_ends(terms.trees.right)[touched], minlength=nodes + 1)
        first, second = self.both(_pruned(replace(terms, value=terms.value * (np.cumsum(below)[:-1] > 0)), keep=True))
        if cells is not None:
            box = Box(self.grid)
            box.keep(self.axes[0], 1 << int(cells[0]))
            box.keep(self.width, 1 << int(cells[1]))
            first, second = _within(first, box), _within(second, box)
        every, sizes = np.arange(len(first.trees.roots)), first.trees.lengths.astype(np.int64) + second.trees.lengths
        growth = np.clip(_MOST_NODES // sizes.sum(), 1, _GROWTH)
        products, own, twins, fit = overlay(first.trees, every, second.trees, every, sizes * growth)
        value, lost = (part * (products.test < 0) for part in add(first.value[own], -second.value[twins]))
        if cells is None and self.order is not None and self.grid.ordered[self.axes[0]]:
            # Two leaves that no cells in order reach may have any value. Without their gains, bounds are tighter.
            low, high = _cells_reaching(first.trees, self.axes[0])
            wrong = (low[own] > high[own]) | (low[twins] > high[twins]) | (low[own] >= high[twins])
            value = np.where(wrong & (products.test < 0), np.minimum(value, 0), value)
        parts = [Terms(products, value, error=worst_total(products, lost))]
        if not fit.all():
            parts += first.select(every[~fit]), -second.select(every[~fit])
        return replace(_pruned(Terms.join(parts)), constant=terms.constant * 0, error=parts[0].error + 2 * terms.error)

    def penalty(self, size: float) -> Terms:
        """A tree that gives minus `size` where the cells are not in order, and 0 where they are."""
        assert self.order is not None
        steps = len(self.order) - 1
        own = self._first_rank_test + np.arange(steps)
        test = np.append(np.column_stack([own, own + steps, *[np.full(steps, -1)] * 2]), -1)
        return Terms(CellTrees.of(self.grid, test, test), np.append(np.tile([0, 0, -size, 0.0], steps), -size))

    def trees(self) -> CellTrees:
        """Trees in each of whose boxes the model, its twin and their order stay the same."""
        first, second = self.both(Terms(self.subject.trees, np.zeros(len(self.subject.trees.test))))
        return Terms.join([first, second, *([] if self.order is None else [self.penalty(0)])]).trees


def _rank_tests(grid: Grid, axis: int, order: Array) -> tuple[Array, Array, Array, Array]:
    """For the model and then its twin, whether the cell is among the first 1, 2, ... of `order`.

    NaN comes last for the model and first for the twin, so it is never in order.
    """
    steps, axes = len(order) - 1, np.repeat([axis, grid.axes], len(order) - 1)
    if grid.ordered[axis]:  # A grid's first two masks are 0 and 1.
        return axes, np.tile(np.arange(steps) + 1, 2), np.repeat([0, grid.loose[axis]], steps), grid.masks[:0]
    size, words = int(grid.loose[axis]), (int(grid.loose[axis]) + 63) // 64
    left = np.zeros((2, steps, words * 64), np.bool_)
    left[1, :, :size] = True
    left[:, :, order] = np.tri(steps, steps + 1, dtype=np.bool_)
    masks = np.packbits(left, axis=2, bitorder="little").view("<u8").ravel()
    return axes, axes * 0, len(grid.masks) + words * np.arange(2 * steps), masks


def subtree_ends(second_child: Array) -> Array:
    """For trees in preorder, the place after each node's last descendant. Leaves have a negative second child."""
    last = np.where(second_child < 0, np.arange(len(second_child)), second_child)
    while ((further := last[last]) != last).any():
        last = further
    return np.asarray(last + 1)


def _cells_reaching(trees: CellTrees, axis: int) -> tuple[Array, Array]:
    """Per node, the first and the last ordered cell of an axis that can reach it."""
    grid, inner = trees.grid, np.flatnonzero(trees.test >= 0)
    above, low = np.arange(len(trees.test)), np.zeros(len(trees.test), np.int32)
    above[inner + 1] = above[trees.right[inner]] = inner
    high, own = low + grid.ordered[axis] - 1, inner[grid.test_axis[trees.test[inner]] == axis]
    low[trees.right[own]], high[own + 1] = grid.test_cut[trees.test[own]], grid.test_cut[trees.test[own]] - 1
    while True:  # Each round looks twice as far up.
        low, high = np.maximum(low, low[above]), np.minimum(high, high[above])
        if ((further := above[above]) == above).all():
            return low, high
        above = further


def _within(terms: Terms, box: Box) -> Terms:
    trees, old = terms.trees.within(box)
    return replace(terms, trees=trees, value=terms.value[old])


def _pruned(terms: Terms, keep: bool = False) -> Terms:
    """With each subtree of zeros as one leaf. Trees of zeros go, unless one is to `keep` them."""
    kept = terms.trees.collapse((terms.value != 0) * np.arange(1, len(terms.value) + 1))
    terms = replace(terms, trees=terms.trees.take(kept), value=terms.value[kept])
    return terms if keep else terms.select(np.flatnonzero((terms.extremes[0] != 0) | (terms.extremes[1] != 0)))


def splits_in_order(terms: Terms, axis: int) -> Array:
    """For each tree, whether the leaves below each of its splits on an ordered axis are in order, NaN apart.

    Such a tree never falls as the cells rise. This is how libraries enforce their constraints.
    """
    grid, box = terms.trees.grid, Box(terms.trees.grid)
    box.keep(axis, (1 << int(grid.ordered[axis])) - 1)
    terms = _within(terms, box)
    trees, leaf = terms.trees, terms.trees.test < 0
    splits = np.flatnonzero(~leaf & (grid.test_axis[trees.test] == axis))
    spans = np.column_stack([splits + 1, trees.right[splits], subtree_ends(trees.right)[splits]]).ravel()
    highest = np.maximum.reduceat(np.append(np.where(leaf, terms.value, -np.inf), 0), spans)[0::3]
    lowest = np.minimum.reduceat(np.append(np.where(leaf, terms.value, np.inf), 0), spans)[1::3]
    broken = np.searchsorted(trees.roots, splits[highest > lowest], side="right") - 1
    return np.bincount(broken, minlength=len(trees.roots)) == 0
