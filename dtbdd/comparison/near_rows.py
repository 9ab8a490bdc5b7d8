"""The inputs near a user's rows: each number may move by a share of its column's quantiles."""

import numpy as np

from dtbdd.comparison.user_rows import UserRows
from dtbdd.errors import InputError, UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.features import Kind
from dtbdd.space.floats import plainest, round32
from dtbdd.space.values import Value
from ensembles.engines.worst_case import Windows


def check_radius(radius: float) -> None:
    if not (isinstance(radius, int | float | np.floating) and 0 <= radius <= 1):
        raise UsageError(f"the radius is a share of the quantiles, from 0 to 1, not {radius!r}")


class Neighbourhoods:
    """A window of `cells` around each of `rows`, the data's rows that are in scope. Categories and NaN stay."""

    def __init__(self, data: UserRows, cells: Cells, radius: float) -> None:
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
        self.windows = Windows(*(cells.nearest_points(values, keep_nan=True) for values in (low, high, own)))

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
            if point[axis] != self.windows.centre[window, axis]:
                place = cells.start[axis] + point[axis]
                low, high = (round32(end[window]) if cells.scope.float32 else end[window] for end in ends)
                low, high = max(float(low), cells.low[place].item()), min(float(high), cells.high[place].item())
                if cells.scope.columns[at].integer:
                    row[at] = int(np.clip(row[at], low, high))
                else:
                    row[at] = plainest(low, high, cells.scope.float32)
        return row
