"""Where to look: the whole grid, or any of many boxes, such as those around a table's rows."""

from dataclasses import dataclass

import numpy as np

from dtbdd.space.arrays import Array, frozen
from dtbdd.space.derived import DerivedAxes
from dtbdd.space.floats import round_up
from dtbdd.space.grid import Grid
from ensembles.optimise._ranges import ranges
from ensembles.optimise.window import Window
from ensembles.sums.terms import Terms


@dataclass(frozen=True, eq=False)
class Boxes:
    """Each box has a row in `low`, `high` and `centre`: its first cells, its last cells, and a point within it."""

    grid: Grid
    low: Array
    high: Array
    centre: Array
    is_whole: bool = False

    @classmethod
    def whole(cls, grid: Grid, centre: Array | None = None) -> "Boxes":
        low = np.zeros((1, grid.axes), np.int32)
        high = (grid.sizes - 1).astype(np.int32)[None]
        return cls(grid, low, high, low if centre is None else centre[None], is_whole=True)

    def __len__(self) -> int:
        return len(self.centre)

    def window(self, number: int | None = None) -> Window:
        """One of them, by default the first."""
        at = number or 0
        return Window(self.grid, self.low[at], self.high[at], self.centre[at], None if self.is_whole else at)

    def take(self, numbers: Array | slice) -> "Boxes":
        return Boxes(self.grid, self.low[numbers], self.high[numbers], self.centre[numbers])

    def distinct(self, numbers: Array) -> Array:
        """`numbers` in their order, without those whose box has come before."""
        ends = np.hstack([self.low[numbers], self.high[numbers]])
        return np.asarray(numbers[np.sort(np.unique(ends, axis=0, return_index=True)[1])])

    def halves(self, derived: DerivedAxes) -> list["Boxes"]:
        """The first box, parted at the border in it that most derived axes have. Empty if it holds none."""
        borders = (border for own in derived.borders.values() for border in own)
        inside = [(axis, cell) for axis, cell in borders if self.low[0, axis] < cell <= self.high[0, axis]]
        if not inside:
            return []
        axis, cell = max(inside, key=inside.count)
        low, high = self.low[[0, 0]], self.high[[0, 0]]
        high[0, axis], low[1, axis] = cell - 1, cell
        centre = derived.settled(np.clip(self.centre[0], low, high))
        both = Boxes(self.grid, *derived.within(low, high), centre)
        return [both.take(slice(0, 1)), both.take(slice(1, 2))]

    def may_meet(self, ways: list[list[Terms]]) -> Array:
        """For each box, whether it may hold a point at which no sum of some one of `ways` is negative."""
        is_open = np.zeros(len(self), dtype=np.bool_)
        for sums in ways:
            left = np.flatnonzero(~is_open)
            for terms in sums:
                left = left[ranges_within([terms], self.low[left], self.high[left])[1, 0] >= 0]
            is_open[left] = True
        return is_open


def ranges_within(sums: list[Terms], low: Array, high: Array) -> Array:
    """The least and the greatest totals, each with a row per sum and a column per box."""
    low, high = frozen(low, np.int32), frozen(high, np.int32)
    found = np.empty((2, len(sums), len(low)))
    for row, terms in enumerate(sums):
        # Each addition loses at most 2^-53 of the largest total, and twice that also covers these steps.
        largest = float(np.abs(terms.extremes).max(axis=0).sum()) + abs(float(terms.constant))
        slack = largest * (len(terms.trees.roots) + 4) * 2.0**-52 + 2 * round_up(terms.error)
        totals = ranges(terms.trees, frozen(terms.value, np.float64), low, high) + float(terms.constant)
        found[:, row] = totals + np.array([[-slack], [slack]])
    return found
