"""A run of cells on each axis, as a grid of its own. Sums that are restricted to it shrink, and so does a search."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.space.grid import Grid
from ensembles.sums.terms import Terms


@dataclass(frozen=True, eq=False)
class Window:
    """The cells from `low` to `high` of each axis. Only a lone loose cell, as NaN is, may follow ordered ones.

    `centre` is a point in it. `number` is its place among some `Boxes`, or None if it is the whole grid.
    """

    grid: Grid
    low: Array
    high: Array
    centre: Array
    number: int | None

    def restrict(self, terms: Terms) -> Terms:
        """The sum over a grid of this window alone. Tests keep their numbers."""
        if self.number is None:
            return terms
        trees, old = replace(terms.trees, grid=self._own_grid).within(self._box)
        return Terms(trees, terms.value[old], terms.constant, terms.error)

    def outside(self, points: Array) -> Array:
        """From points of a restricted sum, those of the whole grid."""
        return np.asarray(points + self.low)

    @cached_property
    def _box(self) -> Box:
        return Box(self._own_grid)

    @cached_property
    def _own_grid(self) -> Grid:
        grid, low, high = self.grid, self.low, self.high
        width = high - low + 1
        loose, axis = low >= grid.ordered, grid.test_axis
        first = (low - grid.ordered)[axis]  # Among the loose cells, where the run is loose.
        words = grid.masks[np.where(loose[axis], grid.test_mask + first // 64, 0)]
        # A single loose cell, such as NaN, becomes an ordered one that each test sends wholly one way.
        left = (words >> (first % 64).astype(np.uint64)) & np.uint64(1)
        with_nan = ~loose & (high >= grid.ordered)
        cut = np.where(loose[axis], left, np.clip(grid.test_cut - low[axis], 0, (width - with_nan)[axis]))
        starts = np.where(with_nan[axis], grid.masks[grid.test_mask], 0).astype(np.int32)
        sets, masks = loose & (width > 1), [bytes(8), (1).to_bytes(8, "little")]
        for test in np.flatnonzero(sets[axis]).tolist():
            count = int(width[axis[test]])
            cells = grid.left_cells(test) >> int(low[axis[test]]) & (1 << count) - 1
            starts[test], cut[test] = sum(map(len, masks)) // 8, 0
            masks.append(cells.to_bytes((count + 63) // 64 * 8, "little"))
        counts = np.where(sets, 0, width) - with_nan, np.where(sets, width, 0) + with_nan
        return Grid(*counts, axis, cut, starts, np.frombuffer(b"".join(masks), "<u8"))
