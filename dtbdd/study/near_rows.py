"""The inputs near a user's rows: each number may move by a share of its column's quantiles."""

import numpy as np

from dtbdd.errors import InputError, LimitError
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.features import Kind
from dtbdd.space.floats import plainest, round32
from dtbdd.space.values import Value
from dtbdd.study.options import check_radius
from dtbdd.study.user_rows import UserRows
from ensembles.optimise.boxes import Boxes

_MOST_ENDS = 2**25  # Further windows times axes.


class Neighbourhoods:
    """A window of `cells` around each row of the data that is in scope; `rows` has each window's row.

    Categories and NaN stay. Derived axes are free where they can change, unless such a window comes `in_pieces`.
    """

    def __init__(self, data: UserRows, cells: Cells, radius: float, in_pieces: bool = True) -> None:
        check_radius(radius)
        self._data, self._cells, self.radius = data, cells, float(radius)
        self.rows = np.flatnonzero(~data.excluded & ~data.skipped)
        if not len(self.rows):
            raise InputError("no row of the data is in scope, so there is nothing to be near to")
        own = [values[self.rows] for values in data.columns]
        grouped = {column for group in cells.scope.groups.values() for column in group}
        self._ends = {
            at: self._reach(own[at])
            for at, column in enumerate(cells.scope.columns)
            if column.kind is Kind.NUMERIC and column.values is None and at not in grouped
        }
        low, high = ([self._ends[at][end] if at in self._ends else own[at] for at in range(len(own))] for end in (0, 1))
        low_cells, high_cells, self._own = (cells.nearest_points(values, keep_nan=True) for values in (low, high, own))
        self.boxes = Boxes(cells.grid, *cells.derived.within(low_cells, high_cells), self._own)
        if in_pieces and cells.derived:
            self._cut_at_borders()

    @property
    def can_move(self) -> Array:
        """For each window, whether it lets some number move that a split tests."""
        cells, moves = self._cells, np.zeros(len(self.rows), dtype=np.bool_)
        for at, (low, high) in self._ends.items():
            if cells.grid.sizes[cells.column_axis[at]] > 1:
                moves |= low < high
        return moves

    def _cut_at_borders(self) -> None:
        """Between its borders, a derived axis has one cell."""
        cells, low, high, whole = self._cells, self.boxes.low, self.boxes.high, np.arange(len(self.rows))
        for axis, cell in sorted({border for own in cells.derived.borders.values() for border in own}):
            across = np.flatnonzero((low[:, axis] < cell) & (cell <= high[:, axis]))
            if (len(low) + len(across) - len(self.rows)) * cells.grid.axes > _MOST_ENDS:
                raise LimitError("too many of CatBoost's counters change near the rows; try fewer, or a smaller radius")
            if len(across):
                low, high, whole = (np.concatenate([ends, ends[across]]) for ends in (low, high, whole))
                high[across, axis], low[-len(across) :, axis] = cell - 1, cell
        self.rows, self._own = self.rows[whole], self._own[whole]
        self._ends = {at: (ends[0][whole], ends[1][whole]) for at, ends in self._ends.items()}
        centre = np.clip(self._own, low, high)
        self.boxes = Boxes(cells.grid, cells.settled(low), cells.settled(high), cells.settled(centre))

    def _reach(self, values: Array) -> tuple[Array, Array]:
        """The data's own values that lie the radius below and above each. Equal values count from their middle."""
        ranked = np.sort(values[~np.isnan(values)])
        if not len(ranked):
            return values, values
        middle = (np.searchsorted(ranked, values) + np.searchsorted(ranked, values, side="right") - 1) / 2
        steps = self.radius * (len(ranked) - 1) + 1e-9
        low, high = ranked[np.clip([np.ceil(middle - steps), middle + steps], 0, len(ranked) - 1).astype(np.intp)]
        return np.minimum(low, values), np.maximum(high, values)

    def row(self, window: int, point: Array) -> list[Value]:
        """An input at `point`, with the values of the window's row where they fit, and otherwise within its reach."""
        cells, row = self._cells, self._data.row(int(self.rows[window]))
        for at, ends in self._ends.items():
            axis = cells.column_axis[at]
            if point[axis] != self._own[window, axis]:
                place = cells.start[axis] + point[axis]
                low, high = (round32(end[window]) if cells.scope.float32 else end[window] for end in ends)
                low, high = max(float(low), cells.low[place].item()), min(float(high), cells.high[place].item())
                if cells.columns[at].integer:
                    row[at] = int(np.clip(row[at], low, high))
                else:
                    row[at] = plainest(low, high, cells.scope.float32)
        return row
