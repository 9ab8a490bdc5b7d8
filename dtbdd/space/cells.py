"""What the cells of a grid stand for: from points back to the models' inputs."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from dtbdd.space import alike
from dtbdd.space.arrays import Array
from dtbdd.space.derived import DerivedAxes
from dtbdd.space.features import traits
from dtbdd.space.floats import floor32, plainest, round32
from dtbdd.space.grid import Grid
from dtbdd.space.lattice import Lattice
from dtbdd.space.layout import Layout
from dtbdd.space.rows import encode_column
from dtbdd.space.scope import Column, Scope
from dtbdd.space.values import Value

_TINY = 1e-30  # LightGBM has thresholds at 1e-35, which no reader wants to see in a witness.


@dataclass(frozen=True, eq=False)
class Cells:
    """Cell c of axis a holds the numbers in scope from `low[start[a] + c]` to `high[start[a] + c]`; NaN is a cell.

    For a column in `listed`, cell c holds just `listed[column][c]`. The columns of a one-hot group share an axis,
    and among very many columns so do those of one kind that no split tests.
    """

    layout: Layout
    grid: Grid
    column_axis: Array
    start: Array
    low: Array
    high: Array
    listed: dict[int, list[Value]]
    codes: dict[tuple[int, int], Array]  # For a model and a column on a loose axis, what its tests see in each cell.
    narrowed: frozenset[int]  # Axes that lost cells which a multiway split cannot route.

    def row(self, point: Array, near: Sequence[Value] | None = None) -> list[Value]:
        """An input at `point`, one value per column: those of `near` that fit, and others that are easy to read."""
        places = self.start[self.column_axis] + point[self.column_axis]
        made: Sequence[int] = range(len(self.scope.columns))
        if near is None and isinstance(self.columns, alike.Alike):
            made = alike.Alike(alike.apart(self.column_axis, [*self.listed]), int)
        columns = list(alike.kinds(made))
        lows, highs = (ends[places[columns]].tolist() for ends in self._likely)
        plain, float32 = cache(plainest), self.lattice.float32
        row: list[Value] = []
        for column, low, high in zip(columns, lows, highs, strict=True):
            if column in self.listed:
                row.append(self.listed[column][point[self.column_axis[column]]])
            elif math.isnan(low):
                row.append(math.nan)
            else:
                value, whole = plain(low, high, float32[column]), self.columns[column].integer
                if near is not None:
                    given = float(round32(near[column]) if float32[column] else near[column])
                    value = given if self.low[places[column]] <= given <= self.high[places[column]] else value
                if self.columns[column].decimals is not None:
                    value = self.lattice.ceil(np.array([column]), np.array([value])).item()
                if whole and math.isfinite(value) and value != int(value):
                    value = min(self.low[places[column]].item(), self.high[places[column]].item(), key=abs)
                row.append(int(value) if whole and abs(value) < 2**53 and value.is_integer() else value)
        return list(np.array(row, dtype=object)[alike.kind_numbers(made)].tolist())

    def sample(self, count: int, generator: np.random.Generator, missing: float = 0.0) -> Array:
        """Random points, in which about the share `missing` of the features that can be NaN are."""
        takes_nan = self.nan_cell >= 0
        numbers = np.maximum(self.grid.sizes - takes_nan, 1)
        points = generator.integers(0, numbers, size=(count, self.grid.axes), dtype=np.int32)
        if missing:
            points = np.where(takes_nan & (generator.random(points.shape) < missing), self.nan_cell, points)
        return points.astype(np.int32)

    def nearest_points(self, columns: Sequence[Array], keep_nan: bool = False) -> Array:
        """The points of rows that are given column by column. A value outside the scope takes a cell near it."""
        points = np.repeat(self.plain_point[None], len(columns[0]) if columns else 1, axis=0)
        grouped = {column for group in self.scope.groups.values() for column in group}
        for column, values in enumerate(columns):
            axis = self.column_axis[column]
            if column in self.listed:
                cells = {
                    value: cell for cell, value in enumerate(self.listed[column]) if value or column not in grouped
                }
                given = values.tolist()
                if self.columns[column].by_value and column not in grouped:
                    cells |= self._coded_alike(column, [value for value in given if value not in cells], cells)
                points[:, axis] = list(map(cells.get, given, points[:, axis].tolist()))
            else:
                highs = self.high[self.start[axis] : self.start[axis + 1]]
                order = np.argsort(highs)[: np.count_nonzero(highs == highs)]
                numbers = round32(values) if self.lattice.float32[column] else values.astype(np.float64)
                cell = order[np.minimum(np.searchsorted(highs[order], numbers), len(order) - 1)]
                points[:, axis] = np.where(np.isnan(numbers), points[:, axis], cell)
            if keep_nan and self.nan_cell[axis] >= 0:
                points[values != values, axis] = self.nan_cell[axis]
        return self.settled(points)

    def _coded_alike(self, column: int, values: Sequence[Value], cells: dict[Value, int]) -> dict[Value, int]:
        """The cells of those `values` that every model takes as it takes a listed one, as it does all unseen words."""
        features = self.scope.features(self.columns[column].positions)

        def codes(value: Value) -> str:  # As text, in which NaN equals NaN.
            return repr([feature.code_of(value) for feature in features])

        values = [value for value in dict.fromkeys(values) if value == value]
        known = {codes(value): cell for value, cell in cells.items()} if values else {}
        return {value: known[own] for value in values if (own := codes(value)) in known}

    def namesakes(self, column: int, values: Sequence[Value]) -> dict[Value, int]:
        """The cells of those `values` that a listed column holds under a made-up name."""
        features = self.scope.features(self.columns[column].positions)
        made_up = ((v, cell) for cell, v in enumerate(self.listed[column]) if any(f.makes_up(v) for f in features))
        cells = {tuple(f.code_of(value) for f in features): cell for value, cell in made_up}
        codes = {value: tuple(f.code_of(value) for f in features) for value in dict.fromkeys(values if cells else ())}
        return {value: cells[own] for value, own in codes.items() if own in cells}

    @property
    def scope(self) -> Scope:
        return self.layout.scope

    @property
    def columns(self) -> Sequence[Column]:
        """Those of the scope, and then the derived ones."""
        return self.layout.columns

    def columns_of(self, model: int) -> Array:
        return self.layout.columns_of(model)

    @cached_property
    def derived(self) -> DerivedAxes:
        return DerivedAxes(self)

    def settled(self, points: Array) -> Array:
        """The points that real inputs give, with the same cells on the inputs' axes."""
        return self.derived.settled(points)

    def seen_on(self, model: int, feature: int) -> Array:
        """What a model's tests see of one feature, for some input in each cell of its axis."""
        column = int(self.columns_of(model)[feature])
        if (model, column) in self.codes:
            return self.codes[model, column]
        inside = self._inside[self.start[self.column_axis[column]] : self.start[self.column_axis[column] + 1]]
        return round32(inside) if self.layout.features[model][feature].float32 else inside

    def encode_row(self, row: list[Value], model: int) -> Array:
        """What a model's tests see for one input. It goes by the values alone, so it can confirm what cells claim."""
        schema = self.scope.schemas[model]
        columns, encoded = self.columns_of(model)[: len(schema.features)], np.empty((1, len(schema.features)))
        if isinstance(schema.features, alike.Alike):
            order = np.argsort(schema.features.which, kind="stable")
            groups = np.split(order, np.cumsum(np.bincount(schema.features.which))[:-1])
            kinds = alike.kinds(schema.features)
        else:
            places_of = defaultdict(list)
            for place, (feature, column) in enumerate(zip(schema.features, columns.tolist(), strict=True)):
                places_of[traits(feature) if type(row[column]) is float else place].append(place)
            groups = [np.array(places) for places in places_of.values()]
            kinds = [schema.features[places[0]] for places in groups]
        given = np.array(row, dtype=object)[columns]
        for feature, places in zip(kinds, groups, strict=True):
            values = given[places] if len(places) == 1 else given[places].astype(np.float64)
            if feature.categories is None and not feature.float32 and isinstance(values[0], int):
                encoded[0, places] = float(values[0])
            else:
                encoded[0, places] = encode_column(feature, values, self.columns[columns[places[0]]].by_code)
        return schema.with_derived(encoded)

    def encode(self, points: Array, model: int) -> Array:
        """What a model's tests see for some input at each of `points`."""
        columns = self.columns_of(model)
        axes = self.column_axis[columns]
        encoded = self._inside[self.start[axes] + points[:, axes]]
        casts = self._casts[model]
        encoded[:, casts] = round32(encoded[:, casts])
        for (owner, column), codes in self.codes.items():
            if owner == model:
                encoded[:, self.columns[column].positions[model]] = codes[points[:, self.column_axis[column]]]
        return encoded

    @cached_property
    def lattice(self) -> Lattice:
        return Lattice(self.scope, self.columns)

    @cached_property
    def nan_cell(self) -> Array:
        """Each axis's NaN cell, which is its last, or -1."""
        return np.where(np.isnan(self.low[self.start[1:] - 1]), self.grid.sizes - 1, -1)

    @cached_property
    def odd(self) -> Array:
        """The cells that real rows seldom fall in: NaN, and slivers other than zero."""
        with np.errstate(over="ignore", invalid="ignore"):
            sliver = (self.high - self.low <= 1e-6 * np.abs(self._inside) + _TINY) & (self._inside != 0)
        return np.asarray(np.isnan(self.low) | (sliver & ~np.repeat(self._counted, self.grid.sizes)))

    @cached_property
    def _counted(self) -> Array:
        """The axes of whole numbers, few decimals or listed values, on which a single one is no sliver."""
        counted = np.zeros(self.grid.axes, dtype=np.bool_)
        counted[self.column_axis] = alike.each(
            self.columns, lambda column: column.integer or bool(column.decimals) or column.values is not None
        )
        counted[self.grid.axes - len(self.scope.groups) :] = True
        return counted

    @cached_property
    def plain_point(self) -> Array:
        """A point that looks like data: amid each feature's thresholds, and in no cell that is just a sliver."""
        sizes = self.grid.sizes
        axis = np.repeat(np.arange(self.grid.axes), sizes)
        rank = np.arange(len(axis)) - self.start[axis]
        off_centre = np.abs(2 * rank + 1 - (sizes - (self.nan_cell >= 0))[axis])
        off_centre = np.where((self._counted & (self.grid.ordered == 0))[axis], np.abs(self._inside), off_centre)
        order = np.lexsort((off_centre, self.odd, np.isnan(self.low), axis))
        return (order[self.start[:-1]] - self.start[:-1]).astype(np.int32)

    @cached_property
    def _likely(self) -> tuple[Array, Array]:
        """`low` and `high`, with each axis's outer cells cut back to about a cell's width from its thresholds."""
        low, high = self.low.copy(), self.high.copy()
        first, last = self.start[:-1], self.start[1:] - 1 - (self.nan_cell >= 0)
        first, last = first[first < last], last[first < last]
        with np.errstate(over="ignore", invalid="ignore"):
            size, spread = np.abs(high[first]), (low[last] - high[first]) / np.maximum(last - first - 1, 1)
            alone = np.where(size < _TINY, 1.0, np.maximum(size / 10, np.minimum(size, 1.0)))
            width = np.nan_to_num(np.where(spread > 1e-6 * size + _TINY, spread, alone), posinf=0.0)
            low[first] = np.maximum(low[first], high[first] - width)
            high[last] = np.minimum(high[last], low[last] + width)
        low = np.where((low > 0) & (low < _TINY) & (high > 10 * _TINY), np.minimum(high / 10, 1.0), low)
        high = np.where((high < 0) & (high > -_TINY) & (low < -10 * _TINY), np.maximum(low / 10, -1.0), high)
        float32 = np.zeros(self.grid.axes, dtype=np.bool_)
        float32[self.column_axis] = self.lattice.float32
        float32 = np.repeat(float32, self.grid.sizes)
        return np.where(float32, -floor32(-low), low), np.where(float32, floor32(high), high)

    @cached_property
    def _inside(self) -> Array:
        return np.clip(0.0, self.low, self.high)

    @cached_property
    def _casts(self) -> list[Array]:
        return [np.flatnonzero(alike.each(features, lambda f: f.float32)) for features in self.layout.features]
