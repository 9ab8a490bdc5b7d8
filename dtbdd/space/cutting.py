"""Cut a scope into cells by the tests of its models, and say each test in terms of cells."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from dtbdd import limits
from dtbdd.deadline import checkpoint
from dtbdd.errors import ScopeError
from dtbdd.space import alike
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.features import Kind
from dtbdd.space.floats import round32, step64, widen
from dtbdd.space.grid import Grid
from dtbdd.space.lattice import Lattice
from dtbdd.space.layout import Layout
from dtbdd.space.scope import Column, Scope
from dtbdd.space.splits import Op, Splits
from dtbdd.space.values import Value, spell

DECIDED = -1
"""In place of a test, for a split that sends every cell left."""


def cut_scope(
    scope: Scope, tables: Sequence[Splits], without: Mapping[int, set[int]] | None = None
) -> tuple[Cells, Array, Array]:
    """The cells; and for each split of `tables` in turn, its test and whether its yes branch is the left one.

    `without` names cells of loose axes to leave out, as a call without it numbers them.
    """
    return _Cutter(scope, tables, without or {}).cut()


class _Cutter:
    def __init__(self, scope: Scope, tables: Sequence[Splits], without: Mapping[int, set[int]]) -> None:
        self.scope, self.without, self.splits = scope, without, Splits.join(tables)
        layout = self.layout = Layout(scope)
        self.lattice = Lattice(scope, layout.columns)
        self.model = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        self.column = np.concatenate([layout.columns_of(model)[t.feature] for model, t in enumerate(tables)])
        self.casts = np.concatenate(
            [
                alike.each(features, lambda feature: feature.float32)[table.feature]
                for features, table in zip(layout.features, tables, strict=True)
            ]
        )
        grouped = np.zeros(len(layout.columns), dtype=np.bool_)
        grouped[[column for columns in scope.groups.values() for column in columns]] = True
        # Columns of one kind that no split tests have the same single cell, and share the axis of the first.
        own = alike.apart(alike.kind_numbers(layout.columns), np.append(self.column, np.flatnonzero(grouped)))
        shared = alike.Alike(own, int)
        self.leads = np.isin(np.arange(len(own)), shared.firsts)
        self.alone = np.flatnonzero(self.leads & ~grouped)
        self.column_axis = (np.cumsum(self.leads & ~grouped) - 1)[self.leads][shared.which]
        for axis, columns in enumerate(scope.groups.values(), len(self.alone)):
            self.column_axis[columns] = axis
        self.axis = self.column_axis[self.column]
        self.listed: dict[int, list[Value]] = {}
        self.codes: dict[tuple[int, int], Array] = {}
        self.masks = [np.array([0, 1], dtype=np.uint64)]  # The two masks of an axis whose only loose cell is NaN.
        self.mask_words = 2

    def cut(self) -> tuple[Cells, Array, Array]:
        layout, splits, axes = self.layout, self.splits, len(self.alone) + len(self.scope.groups)
        is_loose = np.ones(axes, dtype=np.bool_)
        is_loose[: len(self.alone)] = alike.each(layout.columns, self._lists_values)[self.alone]
        is_loose[self.axis[splits.op >= Op.IN]] = True
        rows_of = self._rows_by_axis(np.flatnonzero(is_loose))
        edge_columns, edges, points = self._edges(rows_of)
        start, low, high, below = self.lattice.cut(
            np.concatenate([self.column, edge_columns]), np.concatenate([self._bounds(), edges]), self.leads
        )
        ordered, loose = np.zeros(axes, dtype=np.int64), np.zeros(axes, dtype=np.int64)
        ordered[: len(self.alone)] = np.diff(start)[self.alone]
        loose[: len(self.alone)] = alike.each(layout.columns, lambda column: column.missing)[self.alone]
        loose[(np.bincount(self.axis, minlength=axes) == 0) & (ordered > 0)] = 0  # Untested, so one cell will do.

        # The left side of a test is the one with the axis's first cell.
        low_is_yes = splits.op <= Op.LT
        cut, count = below[: len(splits)], ordered[self.axis]
        nan_is_low = (splits.missing == low_is_yes) & (loose[self.axis] > 0)
        swap = (cut == 0) & ((count > 0) | ~nan_is_low)
        cut, mask = np.where(swap, count, cut), ((nan_is_low != swap) & (loose[self.axis] > 0)).astype(np.int64)
        yes_is_left, decided = low_is_yes != swap, (cut == count) & (mask == loose[self.axis])

        ends = {}
        for axis, rows in rows_of.items():
            checkpoint(len(splits) + len(low))
            if axis < len(self.alone):
                column = int(self.alone[axis])
                span = slice(start[column], start[column + 1])
                ends[axis] = self._loose_cells(axis, column, low[span], high[span], points[axis])
            else:
                ends[axis] = self._group_cells(axis)
            ordered[axis], loose[axis], cut[rows] = 0, len(ends[axis][0]), 0
            if loose[axis] and len(rows):
                mask[rows], yes_is_left[rows], decided[rows] = self._loose_tests(rows, int(loose[axis]))
        filled = ordered > 0  # NaN alone is too little for a proof to rest on.
        filled[list(ends)] = [not np.isnan(lows).all() for lows, _ in ends.values()]
        for axis in np.flatnonzero(~filled)[:1]:
            name = layout.columns[np.flatnonzero(self.column_axis == axis)[0]].name
            raise ScopeError(f"the scope is empty: no value of {spell(name)} is in the domain and fits both models")

        cell_start = np.concatenate([[0], np.cumsum(ordered + loose)])
        cell_low, cell_high = np.full((2, cell_start[-1]), math.nan)
        owner = np.repeat(self.column_axis, np.diff(start))
        plain = np.flatnonzero(~is_loose[owner])
        places = plain + (cell_start[self.column_axis] - start[:-1])[self.alone][owner[plain]]
        cell_low[places], cell_high[places] = low[plain], high[plain]
        for axis, (lows, highs) in ends.items():
            span = slice(cell_start[axis], cell_start[axis + 1])
            cell_low[span], cell_high[span] = lows, highs

        real, test = np.flatnonzero(~decided), np.full(len(splits), DECIDED, dtype=np.int32)
        keys = np.where(is_loose[self.axis], 2 * cell_start[-1] + mask, 2 * (cell_start[self.axis] + cut - 1) + mask)
        witness_of = np.full(2 * cell_start[-1] + self.mask_words, -1)
        witness_of[keys[real]] = real
        firsts = witness_of[witness_of >= 0]
        test[real] = (np.cumsum(witness_of >= 0) - 1)[keys[real]]
        grid = Grid(ordered, loose, self.axis[firsts], cut[firsts], mask[firsts], np.concatenate(self.masks))
        narrowed = frozenset(axis for axis, dropped in self.without.items() if dropped)
        cells = Cells(
            layout, grid, self.column_axis, cell_start, cell_low, cell_high, self.listed, self.codes, narrowed
        )
        return cells, test, yes_is_left

    def _lists_values(self, column: Column) -> bool:
        if column.values is not None or column.kind is Kind.NOMINAL:
            return True
        return column.kind is Kind.BOOLEAN and any(
            f.categories is not None for f in self.scope.features(column.positions)
        )

    def _rows_by_axis(self, axes: Array) -> dict[int, Array]:
        rows = np.flatnonzero(np.isin(self.axis, axes)) if len(axes) else axes
        rows = rows[np.argsort(self.axis[rows], kind="stable")]
        return dict(zip(axes.tolist(), np.split(rows, np.searchsorted(self.axis[rows], axes[1:])), strict=False))

    def _bounds(self) -> Array:
        """For each comparison, the largest input on its low side."""
        bounds = np.where(self.splits.op >= Op.IN, math.nan, self.splits.bounds)
        wide = self.casts & ~self.lattice.float32[self.column]  # Casting leaves a float32 as it is.
        bounds[wide] = widen(bounds[wide])
        return bounds

    def _edges(self, rows_of: dict[int, Array]) -> tuple[Array, Array, dict[int, list[float]]]:
        """The bounds that sets and categories put on columns of numbers, and the single numbers that they list."""
        columns, edges, points = [np.empty(0, dtype=np.int64)], [np.empty(0)], {}
        for axis, rows in rows_of.items():
            points[axis] = list[float]()
            if axis >= len(self.alone) or (column := self.layout.columns[self.alone[axis]]).values is not None:
                continue
            for model, position in enumerate(column.positions):
                if position is None:
                    continue
                feature = self.layout.features[model][position]
                if feature.looks_up(column.by_code):
                    intervals = {(float(value),) * 2 for value in feature.categories or ()}
                else:
                    own = rows[(self.model[rows] == model) & (self.splits.op[rows] >= Op.IN)]
                    intervals = {
                        ends
                        for i in np.unique(self.splits.threshold[own])
                        for ends in self.splits.sets[int(i)].intervals
                    }
                lows, highs = np.array(list(intervals)).reshape(-1, 2).T
                bounds = np.concatenate([step64(lows, -math.inf), highs])
                edges.append(widen(bounds) if feature.float32 and not feature.looks_up(column.by_code) else bounds)
                columns.append(np.full(len(bounds), self.alone[axis]))
                points[axis] += lows[lows == highs].tolist()
        return np.concatenate(columns), np.concatenate(edges), points

    def _loose_cells(self, axis: int, index: int, low: Array, high: Array, points: list[float]) -> tuple[Array, Array]:
        column, given = self.layout.columns[index], self.scope.ranges.get(index)
        if column.values is not None:
            values = list(column.values)
            low = high = np.arange(len(values), dtype=np.float64)
        else:
            if column.kind is Kind.NOMINAL and (given is None or given.integer is given.decimals is None):
                # A listed value is in scope even if it is no integer.
                cells = set(low[low == high].tolist())
                extra = sorted({v for v in points if v not in cells and column.low <= v <= column.high})
                low, high = np.append(low, extra), np.append(high, extra)
            values = np.clip(0.0, low, high).tolist()
        if column.missing:
            values, low, high = [*values, math.nan], np.append(low, math.nan), np.append(high, math.nan)
        kept = self._code(index, values, self.without.get(axis, set()))
        if column.values is not None:
            self.listed[index] = [values[cell] for cell in kept]
        return low[kept], high[kept]

    def _group_cells(self, axis: int) -> tuple[Array, Array]:
        columns = list(self.scope.groups.values())[axis - len(self.alone)]
        for column in columns:
            values: list[Value] = [int(hot == column) for hot in columns]
            kept = self._code(column, values, self.without.get(axis, set()))
            if len(kept) + len(self.without.get(axis, ())) < len(columns):
                raise ScopeError(
                    f"{spell(self.layout.columns[column].name)} is one-hot, but a model rejects 0 or 1 there"
                )
            self.listed[column] = [values[cell] for cell in kept]
        return (np.arange(len(kept), dtype=np.float64),) * 2

    def _code(self, index: int, values: list[Value], dropped: set[int]) -> list[int]:
        """Note what each model's tests see for `values`. Returns which of them stay."""
        column, seen = self.layout.columns[index], {}
        for model, position in enumerate(column.positions):
            if position is not None:
                feature = self.layout.features[model][position]
                if feature.looks_up(column.by_code):
                    seen[model] = feature.codes_of(values)
                else:
                    numbers = np.array(values, dtype=np.float64)
                    seen[model] = (round32(numbers) if feature.float32 else numbers).tolist()
        rejected = {cell for codes in seen.values() for cell, code in enumerate(codes) if code is None}
        accepted = [cell for cell in range(len(values)) if cell not in rejected]
        kept = [cell for number, cell in enumerate(accepted) if number not in dropped]
        for model, codes in seen.items():
            self.codes[model, index] = np.array([codes[cell] for cell in kept], dtype=np.float64)
        return kept

    def _loose_tests(self, rows: Array, cells: int) -> tuple[Array, Array, Array]:
        """For the splits on one loose axis: where their masks start, whether yes is left, and whether all goes left."""
        words = (cells + 63) // 64
        limits.check(self.mask_words + len(rows) * words, limits.ENGINE_BYTES // 16, "words of masks for set tests")
        packed, yes_is_left = np.zeros((len(rows), words * 8), dtype=np.uint8), np.empty(len(rows), dtype=np.bool_)
        decided = np.empty(len(rows), dtype=np.bool_)
        for place, row in enumerate(rows.tolist()):
            yes = self.splits[row].passing.holds(self.codes[self.model[row], self.column[row]])
            left = yes == yes[0]
            yes_is_left[place], decided[place] = yes[0], left.all()
            packed[place, : (cells + 7) // 8] = np.packbits(left, bitorder="little")
        distinct, which = np.unique(packed.view("<u8"), axis=0, return_inverse=True)
        self.masks.append(distinct.ravel())
        self.mask_words += distinct.size
        return self.mask_words - distinct.size + which.ravel() * words, yes_is_left, decided
