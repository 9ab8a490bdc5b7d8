"""How likely each cell is: by its rows in the data, or by its size."""

import math
from fractions import Fraction

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.diagrams.diagram import Weights
from dtbdd.errors import UsageError
from dtbdd.space.cells import Cells
from dtbdd.space.floats import MAX32, step32
from dtbdd.space.matching import shortlist
from dtbdd.study.user_rows import UserRows


def weights_in_data(pair: Pair, rows: UserRows) -> Weights:
    """From the rows in the user's domain that both models take."""
    counted = ~rows.excluded & ~rows.skipped
    if not counted.any():
        raise UsageError("--probability draws from --data, which has no row that is in scope and that both models take")
    points = pair.cells.nearest_points([values[counted] for values in rows.columns], keep_nan=True)
    sizes = pair.cells.grid.sizes
    return {axis: np.bincount(points[:, axis], minlength=sizes[axis]).tolist() for axis in _drawn_axes(pair)}


def even_weights(pair: Pair) -> Weights:
    """Numbers count by length; whole numbers and listed values, one each. NaN and unseen words are not drawn."""
    cells = pair.cells
    axes, firsts = np.unique(cells.column_axis, return_index=True)
    column_of = dict(zip(axes.tolist(), firsts.tolist(), strict=True))
    weights = {axis: _sizes(cells, axis, column_of[axis]) for axis in _drawn_axes(pair)}
    if endless := [cells.columns[column_of[axis]].name for axis, sizes in weights.items() if not sizes]:
        raise UsageError(f"--probability needs --data, or a --domain with a min and a max for {shortlist(endless)}")
    return weights


def _drawn_axes(pair: Pair) -> list[int]:
    """Those that a tree tests; or those of all inputs, if other axes follow from them."""
    cells, trees = pair.cells, pair.trees
    if cells.derived:
        return np.unique(cells.column_axis[: len(cells.scope.columns)]).tolist()
    return np.unique(trees.grid.test_axis[trees.test[trees.test >= 0]]).tolist()


def _sizes(cells: Cells, axis: int, at: int) -> list[int]:
    """Each cell's size, in any one unit. There are none if the column has no ends."""
    column, span = cells.columns[at], slice(cells.start[axis], cells.start[axis + 1])
    if at in cells.listed:
        listed = cells.listed[at]
        known = [int(value == value and value != column.unseen) for value in listed]
        return known if any(known) else [1] * len(listed)
    ends = list(zip(cells.low[span].tolist(), cells.high[span].tolist(), strict=True))
    numbers = [end for both in ends for end in both if not math.isnan(end)]
    if len(ends) > 1 and max(map(abs, numbers), default=0) >= MAX32:
        return []
    if len(numbers) <= 2:
        return [int(not math.isnan(low) or not numbers) for low, _ in ends]
    sizes = [Fraction(0) if math.isnan(low) else _size(cells, at, low, high, min(numbers)) for low, high in ends]
    unit = math.lcm(*(size.denominator for size in sizes))
    return [int(size * unit) for size in sizes]


def _size(cells: Cells, at: int, low: float, high: float, least: float) -> Fraction:
    column = cells.columns[at]
    if column.integer or column.decimals is not None:
        steps = 1 if column.integer else 10 ** (column.decimals or 0)
        return Fraction(round(Fraction(high) * steps) - round(Fraction(low) * steps) + 1)
    before = float(step32(low, -math.inf)) if cells.lattice.float32[at] else math.nextafter(low, -math.inf)
    return Fraction(high) - Fraction(max(before, least))
