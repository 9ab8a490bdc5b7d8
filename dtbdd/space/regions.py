"""A part of a grid, and how to say it as a rule about the features."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.conditions import among, any_of, between, flag
from dtbdd.space.features import Kind
from dtbdd.space.grid import Grid
from dtbdd.space.values import spell

Live = dict[int, int]
"""For each axis that is narrowed, its live cells as a bit mask."""


def box_of(grid: Grid, live: Live) -> Box:
    box = Box(grid)
    for axis, cells in live.items():
        box.keep(axis, cells)
    return box


def share_of(grid: Grid, live: Live) -> Fraction:
    return Fraction(math.prod(cells.bit_count() for cells in live.values()), math.prod(grid.sizes[list(live)].tolist()))


def holds_point(live: Live, point: Array) -> bool:
    return all(cells >> int(point[axis]) & 1 for axis, cells in live.items())


def conditions(cells: Cells, live: Live) -> dict[str, dict[str, Any]]:
    """For each narrowed feature, its `values` or closed `ranges` of numbers in scope, and whether `missing` is in."""
    found: dict[str, dict[str, Any]] = {}
    for index in np.flatnonzero(np.isin(cells.column_axis, list(live))).tolist():
        axis = int(cells.column_axis[index])
        inside, nan = members(live[axis]), int(cells.nan_cell[axis])
        numbers = [cell for cell in inside if cell != nan]
        if index in cells.listed:
            entry: dict[str, Any] = {"values": list(dict.fromkeys(cells.listed[index][cell] for cell in numbers))}
        else:
            low, high = cells.low[cells.start[axis] :], cells.high[cells.start[axis] :]
            entry = {"ranges": [[float(low[a]), float(high[b])] for a, b in _runs(cells, axis, numbers)]}
        found[cells.columns[index].name] = entry | {"missing": nan in inside}
    return found


def rule_text(cells: Cells, live: Live) -> str:
    columns: dict[int, list[int]] = {}
    for column in np.flatnonzero(np.isin(cells.column_axis, list(live))).tolist():
        columns.setdefault(int(cells.column_axis[column]), []).append(column)
    return " and ".join(_axis_text(cells, axis, columns[axis], live[axis]) for axis in sorted(live)) or "everywhere"


def members(mask: int) -> list[int]:
    return [cell for cell, bit in enumerate(reversed(bin(mask))) if bit == "1"]


def _runs(cells: Cells, axis: int, numbers: list[int]) -> list[tuple[int, int]]:
    """The first and last cell of each stretch that has no other cell of the axis in it."""
    low, high = (ends[cells.start[axis] : cells.start[axis + 1]] for ends in (cells.low, cells.high))
    rank, runs = np.argsort(np.lexsort((high, low))), list[tuple[int, int]]()
    for cell in sorted(numbers, key=rank.__getitem__):
        follows = runs and rank[cell] == rank[runs[-1][1]] + 1 and high[cell] >= high[runs[-1][1]]
        if follows and axis not in cells.narrowed:
            runs[-1] = runs[-1][0], cell
        else:
            runs.append((cell, cell))
    return runs


def _axis_text(cells: Cells, axis: int, columns: list[int], mask: int) -> str:
    inside, column, nan = members(mask), cells.columns[columns[0]], int(cells.nan_cell[axis])
    name, numbers = spell(column.name), [cell for cell in inside if cell != nan]
    if len(columns) > 1:
        hot = [cells.columns[c].name for c in columns if any(cells.listed[c][cell] for cell in inside)]
        options = [f"{spell(member)} = 1" for member in hot]
    elif len(numbers) == cells.grid.sizes[axis] - (nan >= 0):
        options = [f"{name} is not NaN"]
    elif columns[0] in cells.listed and numbers:
        listed = cells.listed[columns[0]]
        negated = column.unseen is not None and any(listed[cell] == column.unseen for cell in numbers)
        held = set(numbers)
        shown = [value for cell, value in enumerate(listed) if cell != nan and (cell in held) != negated]
        options = [among(name, shown, not negated, as_set=True)]
    elif column.kind is Kind.BOOLEAN and numbers:
        options = [flag(name, cells.low[cells.start[axis] + numbers[0]])]
    else:
        options = [_range_text(cells, columns[0], name, first, last) for first, last in _runs(cells, axis, numbers)]
    return any_of(options + ([f"{name} is NaN"] if nan in inside else []))


def _range_text(cells: Cells, column: int, name: str, first: int, last: int) -> str:
    axis = cells.column_axis[column]
    lows, highs = (ends[cells.start[axis] : cells.start[axis + 1]] for ends in (cells.low, cells.high))
    low, high = lows[first], highs[last]

    def number(value: float) -> str:
        short = cells.lattice.float32[column] and float(np.float32(value)) == value
        return spell(float(str(np.float32(value))) if short else float(value))

    if low == high:
        return f"{name} = {number(low)}"
    # An end is said by its own value or by its outer neighbour, whichever is shorter.
    below, above = highs[highs < low], lows[lows > high]
    start = min((number(below.max()), "<"), (number(low), "<="), key=_length) if len(below) else None
    stop = min((number(high), "<="), (number(above.min()), "<"), key=_length) if len(above) else None
    return between(name, start, stop)


def _length(end: tuple[str, str]) -> int:
    return len("".join(end))
