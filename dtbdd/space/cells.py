"""What the cells of a grid stand for: from points back to the models' inputs."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.floats import plainest, round32
from dtbdd.space.grid import Grid
from dtbdd.space.rows import encode_column
from dtbdd.space.scope import Scope
from dtbdd.space.values import Value


@dataclass(frozen=True, eq=False)
class Cells:
    """Cell c of axis a holds the numbers in scope from `low[start[a] + c]` to `high[start[a] + c]`; NaN is a cell.

    For a column in `listed`, cell c holds just `listed[column][c]`. The columns of a one-hot group share an axis.
    """

    scope: Scope
    grid: Grid
    column_axis: Array
    start: Array
    low: Array
    high: Array
    listed: dict[int, list[Value]]
    codes: dict[tuple[int, int], Array]  # For a model and a column on a loose axis, what its tests see in each cell.
    narrowed: frozenset[int]  # Axes that lost cells which a multiway split cannot route.

    def row(self, point: Array) -> list[Value]:
        """An input at `point`, one value per column, as easy to read as the cells allow."""
        places = self.start[self.column_axis] + point[self.column_axis]
        plain: dict[tuple[float, float], float] = {}
        row: list[Value] = []
        for column, ends in enumerate(zip(self.low[places].tolist(), self.high[places].tolist(), strict=True)):
            if column in self.listed:
                row.append(self.listed[column][point[self.column_axis[column]]])
            elif math.isnan(ends[0]):
                row.append(math.nan)
            else:
                value = plain[ends] = plain[ends] if ends in plain else plainest(*ends, self.scope.float32)
                whole = self.scope.columns[column].integer
                if whole and math.isfinite(value) and value != int(value):
                    value = min(ends, key=abs)
                row.append(int(value) if whole and abs(value) < 2**53 and value.is_integer() else value)
        return row

    def encode_row(self, row: list[Value], model: int) -> Array:
        """What a model's tests see for one input. It goes by the values alone, so it can confirm what cells claim."""
        features, encoded = self.scope.schemas[model].features, []
        for feature, column in zip(features, self._columns_of[model].tolist(), strict=True):
            value = row[column]
            if feature.categories is None and not feature.float32 and isinstance(value, int):
                encoded.append(float(value))
            else:
                by_code = not self.scope.columns[column].by_value
                encoded.append(encode_column(feature, np.array([value], dtype=object), by_code)[0])
        return np.array([encoded], dtype=np.float64).reshape(1, len(features))

    def encode(self, points: Array, model: int) -> Array:
        """What a model's tests see for some input at each of `points`."""
        columns = self._columns_of[model]
        axes = self.column_axis[columns]
        encoded = self._inside[self.start[axes] + points[:, axes]]
        casts = self._casts[model]
        encoded[:, casts] = round32(encoded[:, casts])
        for (owner, column), codes in self.codes.items():
            if owner == model:
                encoded[:, self.scope.columns[column].positions[model]] = codes[points[:, self.column_axis[column]]]
        return encoded

    @cached_property
    def nan_cell(self) -> Array:
        """Each axis's NaN cell, which is its last, or -1."""
        return np.where(np.isnan(self.low[self.start[1:] - 1]), self.grid.sizes - 1, -1)

    @cached_property
    def plain_point(self) -> Array:
        """The point nearest to all zeros."""
        distance = np.nan_to_num(np.abs(self._inside), nan=math.inf, posinf=math.inf)
        order = np.lexsort((distance, np.repeat(np.arange(self.grid.axes), self.grid.sizes)))
        return (order[self.start[:-1]] - self.start[:-1]).astype(np.int32)

    @cached_property
    def _inside(self) -> Array:
        return np.clip(0.0, self.low, self.high)

    @cached_property
    def _casts(self) -> list[Array]:
        return [np.flatnonzero([feature.float32 for feature in schema.features]) for schema in self.scope.schemas]

    @cached_property
    def _columns_of(self) -> list[Array]:
        return [columns_of(self.scope, model) for model in range(len(self.scope.schemas))]


def columns_of(scope: Scope, model: int) -> Array:
    """The column of each of a model's features."""
    positions = [column.positions[model] for column in scope.columns]
    known = np.array([-1 if position is None else position for position in positions], dtype=np.int64)
    return np.argsort(known)[np.count_nonzero(known < 0) :]
