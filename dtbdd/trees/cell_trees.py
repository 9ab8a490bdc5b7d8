"""Trees over cells, which is how every engine sees them."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from dtbdd.space._box import Box
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.grid import Grid
from dtbdd.trees import _cut, _layout


@dataclass(frozen=True, eq=False)
class CellTrees:
    """Clean trees, one after another, each in preorder: some point reaches every node.

    `test[n]` is a test of the grid, or negative at a leaf. The left child is n + 1, the right one `right[n]`.
    `origin[n]` is the node that n came from, counting through the nodes of all models that were cut.
    """

    grid: Grid
    test: Array
    right: Array
    roots: Array
    origin: Array

    def __post_init__(self) -> None:
        for name in "test", "right", "roots", "origin":
            object.__setattr__(self, name, frozen(getattr(self, name), np.int32))

    @classmethod
    def of(cls, grid: Grid, test: Array, origin: Array) -> "CellTrees":
        """From the tests of whole trees in preorder."""
        links = _layout.link(frozen(test, np.int32))
        assert links is not None
        return cls(grid, test, *links, origin)

    @cached_property
    def lengths(self) -> Array:
        """The number of nodes in each tree."""
        return np.diff(self.roots, append=len(self.test))

    def same_as(self, other: "CellTrees") -> bool:
        """Whether these are the same nodes with the same tests, over as many cells."""
        mine, theirs = ([t.test, t.origin, *(getattr(t.grid, f.name) for f in fields(Grid))] for t in (self, other))
        return all(map(np.array_equal, mine, theirs))

    def take(self, nodes: Array) -> "CellTrees":
        """The trees that `nodes` make up, in that order."""
        return CellTrees.of(self.grid, self.test[nodes], self.origin[nodes])

    def nodes_of(self, trees: ArrayLike) -> Array:
        """The nodes of the given trees, for `take`."""
        chosen = np.asarray(trees, dtype=np.int64)
        lengths = self.lengths[chosen]
        return np.repeat(self.roots[chosen] - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())

    def collapse(self, key: Array) -> Array:
        """The nodes, for `take`, that stay when each subtree whose leaves have one integer key becomes a leaf."""
        return _cut.collapse(self.test, self.right, frozen(key, np.int32))

    def spanning(self, marked: Array, chosen: Array, whole: Array | None = None) -> Array:
        """The nodes, for `take`, of the `chosen` trees, in which each subtree without a `marked` node is a leaf.

        Both are sorted. The trees in `whole` keep all their nodes.
        """
        is_whole = np.zeros(len(self.roots), dtype=np.uint8)
        is_whole[[] if whole is None else whole] = True
        return _cut.spanning(self, frozen(chosen, np.int64), is_whole, frozen(marked, np.int32))

    def within(self, box: Box) -> tuple["CellTrees", Array]:
        """The trees without the tests that `box` decides, and each new node's old one."""
        count = len(self.grid.test_axis)
        every, left = np.arange(count, dtype=np.int32), np.ones(count, dtype=np.uint8)
        test, right, roots, old = _cut.clean(box, self.test, self.right, self.roots, every, left)
        return CellTrees(self.grid, test, right, roots, self.origin[old]), old

    def leaves(self, points: Array) -> Array:
        """The leaf that each point reaches in each tree, with shape (trees, points)."""
        return _cut.leaves(self, frozen(points, np.int32))

    def narrow_to(self, box: Box, node: int) -> bool:
        """Narrow `box` to its points that reach `node`. If it has none, leave it and return False."""
        return _cut.walk_to(box, self, self.roots[np.searchsorted(self.roots, node, side="right") - 1], node)


def overlay(
    first: CellTrees, upper: ArrayLike, second: CellTrees, lower: ArrayLike, most: ArrayLike
) -> tuple[CellTrees, Array, Array, Array]:
    """The product of tree `upper[i]` of `first` with tree `lower[i]` of `second`, for each i, in `most[i]` nodes.

    Returns the products that fit, each of their nodes' node in `first` and in `second`, and which pairs fit.
    """
    above, below = first.roots[np.asarray(upper, dtype=np.int64)], second.roots[np.asarray(lower, dtype=np.int64)]
    sizes = frozen(np.broadcast_to(most, above.shape), np.int64)
    test, right, roots, from_first, from_second = _cut.overlay(Box(first.grid), first, above, second, below, sizes)
    products = CellTrees(first.grid, test, right, roots[roots >= 0], first.origin[from_first])
    return products, from_first, from_second, roots >= 0
