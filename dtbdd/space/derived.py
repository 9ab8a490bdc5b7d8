"""Axes whose cells follow from those of the inputs, as CatBoost's counters do.

Engines take such an axis as free, so a bound holds for all inputs, but a point need not be one. `settled` makes it one.
"""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.counters import Combination

if TYPE_CHECKING:
    from dtbdd.space.cells import Cells

Border = tuple[int, int]
"""An input's axis, and the first cell past a threshold at which a derived number can change."""


class Derivation(NamedTuple):
    """A `line` of the values of one model's `table`, which looks up the inputs on the axes `reads`."""

    model: int
    table: Combination
    line: int
    reads: Array


class DerivedAxes:
    """It is false if there are none, and then every point is an input."""

    def __init__(self, cells: "Cells") -> None:
        self._cells = cells
        self.axes: dict[int, Derivation] = {}
        self._tables: list[tuple[int, Combination, list[int]]] = []  # Each with its model, and the axes that it sets.
        for model, schema in enumerate(cells.scope.schemas):
            if not schema.has_derived:
                continue
            axes, start = cells.column_axis[cells.columns_of(model)], len(schema.features)
            for table in schema.combinations:
                own = axes[start : start + len(table.values)].tolist()
                start += len(own)
                if not all(axis in self.axes for axis in own):
                    self._tables.append((model, table, own))
                for line, axis in enumerate(own):
                    self.axes[axis] = Derivation(model, table, line, axes[list(table.reads)])

    def __bool__(self) -> bool:
        return bool(self.axes)

    def settled(self, points: Array) -> Array:
        """`points` with each derived axis in the cell that their inputs give it."""
        if not self:
            return points
        cells, points, encoded = self._cells, points.copy(), {}
        for model, table, own in self._tables:
            if model not in encoded:
                axes = cells.column_axis[cells.scope.columns_of(model)].tolist()
                encoded[model] = np.column_stack([cells.seen_on(model, at)[points[:, a]] for at, a in enumerate(axes)])
            for axis, values in zip(own, table.look_up(encoded[model]).T, strict=True):
                points[:, axis] = self.holding(axis, values)
        return points

    def holding(self, axis: int, values: Array) -> Array:
        """The cells of a derived axis that hold `values`."""
        cells = self._cells
        return np.searchsorted(cells.high[cells.start[axis] : cells.start[axis + 1] - 1], values)

    def reading(self, axes: list[int]) -> list[int]:
        """The derived axes that depend on any of these."""
        return [axis for axis, derivation in self.axes.items() if np.isin(derivation.reads, axes).any()]

    @cached_property
    def borders(self) -> dict[int, list[Border]]:
        """For each derived axis, where the numbers that it reads can change it."""
        cells, found = self._cells, {}
        for axis, (model, table, _, reads) in self.axes.items():
            own = []
            for test, read in zip(table.tests, reads[len(table.columns) :].tolist(), strict=True):
                passes = test.passing.holds(cells.seen_on(model, test.feature))
                own += [(read, cell + 1) for cell in np.flatnonzero(np.diff(passes)).tolist()]
            found[axis] = own
        return found

    def within(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Boxes in which no category moves, with each derived axis as they fix it, or free where they hold a border."""
        low, high = self.settled(low), self.settled(high)
        for derived, borders in self.borders.items():
            for axis, cell in borders:
                moves = (low[:, axis] < cell) & (cell <= high[:, axis])
                low[moves, derived], high[moves, derived] = 0, self._cells.grid.sizes[derived] - 1
        return low, high

    def pinned(self, live: dict[int, int], point: Array) -> dict[int, int]:
        """A region around a real `point` with conditions on inputs alone: those that derived axes read are held."""
        held = {read for axis in live if axis in self.axes for read in self.axes[axis].reads.tolist()}
        inputs = {axis: alive for axis, alive in live.items() if axis not in self.axes}
        return inputs | {axis: 1 << int(point[axis]) for axis in sorted(held) if self._cells.grid.sizes[axis] > 1}
