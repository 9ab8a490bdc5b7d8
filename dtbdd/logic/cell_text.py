"""Axes and their cells, in words."""

import math

import numpy as np

from dtbdd.space.cells import Cells
from dtbdd.space.conditions import missing
from dtbdd.space.features import Kind
from dtbdd.space.floats import MAX32, round32, step32
from dtbdd.space.values import spell, value_text


def axis_name(cells: Cells, axis: int) -> str:
    """The feature on an axis, or its one-hot group."""
    column = int(np.argmax(cells.column_axis == axis))
    groups = (name for name, columns in cells.scope.groups.items() if column in columns)
    return next(groups, cells.columns[column].name)


def axes_by_name(cells: Cells) -> dict[str, int]:
    """The axis of each feature and of each one-hot group."""
    axes = {column.name: int(axis) for column, axis in zip(cells.columns, cells.column_axis, strict=True)}
    return axes | {name: int(cells.column_axis[columns[0]]) for name, columns in cells.scope.groups.items()}


def true_cell(cells: Cells, axis: int) -> int | None:
    """The cell of 1, if the axis is one feature that can be just 0 and 1, and perhaps NaN."""
    columns, span = np.flatnonzero(cells.column_axis == axis).tolist(), slice(cells.start[axis], cells.start[axis + 1])
    lows, highs = (cells.listed.get(columns[0]) or ends[span].tolist() for ends in (cells.low, cells.high))
    values = [(low, high) for low, high in zip(lows, highs, strict=True) if low == low]
    if len(columns) > 1 or values not in ([(0, 0), (1, 1)], [(1, 1), (0, 0)]):
        return None
    return None if cells.columns[columns[0]].unseen in (0, 1) else values.index((1, 1))


def up_to_text(cells: Cells, axis: int, cell: int) -> str:
    """The bound that holds in the ordered cells up to this one."""
    column = cells.columns[int(np.argmax(cells.column_axis == axis))]
    whole = column.integer or bool(column.decimals)
    end, beyond = _end(float(cells.high[cells.start[axis] + cell]), 1, cells.scope.is_float32(column), whole)
    return f"{'<' if beyond else '<='} {end}"


def cell_condition(cells: Cells, axis: int, cell: int) -> str:
    """What holds in one cell. For a one-hot group, that is the name of a column."""
    columns, name = np.flatnonzero(cells.column_axis == axis).tolist(), spell(axis_name(cells, axis))
    if len(columns) > 1:
        return next(cells.columns[column].name for column in columns if cells.listed[column][cell] == 1)
    if cell == cells.nan_cell[axis]:
        return missing(name)
    text, place = cells_text(cells, axis, 1 << cell), cells.start[axis] + cell
    return f"{name} {'= ' if cells.low[place] == cells.high[place] else '' if text[0] in '<>' else 'in '}{text}"


def cells_text(cells: Cells, axis: int, chosen: int) -> str:
    """The values in some cells of an axis, which are given as bits."""
    members = [cell for cell in range(chosen.bit_length()) if chosen >> cell & 1]
    columns = np.flatnonzero(cells.column_axis == axis).tolist()
    column = cells.columns[columns[0]]
    if len(columns) > 1:  # A one-hot group.
        hot = (c for cell in members for c in columns if cells.listed[c][cell] == 1)
        return ", ".join(spell(cells.columns[c].name) for c in hot)
    if column.kind is Kind.BOOLEAN or columns[0] in cells.listed:
        values = cells.listed.get(columns[0]) or cells.low[cells.start[axis] : cells.start[axis + 1]].tolist()
        words: dict[object, str] = {0: "no", 1: "yes"} if column.kind is Kind.BOOLEAN else {column.unseen: "any other"}
        return ", ".join(words.get(values[cell]) or value_text(values[cell]) for cell in members)
    runs: list[list[int]] = []
    for cell in members:
        if runs and runs[-1][1] == cell - 1 and cell != cells.nan_cell[axis]:
            runs[-1][1] = cell
        else:
            runs.append([cell, cell])
    start, whole = cells.start[axis], column.integer or bool(column.decimals) or column.kind is Kind.NOMINAL
    ranges = [(float(cells.low[start + first]), float(cells.high[start + last])) for first, last in runs]
    return " or ".join(_range_text(low, high, cells.scope.is_float32(column), whole) for low, high in ranges)


def _range_text(low: float, high: float, float32: bool, whole: bool) -> str:
    if low == high or math.isnan(low):
        return value_text(low)
    (first, above), (last, below) = (_end(low, -1, float32, whole), _end(high, 1, float32, whole))
    if low <= -MAX32:
        return "any number" if high >= MAX32 else f"{'<' if below else '<='} {last}"
    if high >= MAX32:
        return f"{'>' if above else '>='} {first}"
    return f"{'(' if above else '['}{first}, {last}{')' if below else ']'}"


def _end(value: float, outwards: int, float32: bool, whole: bool) -> tuple[str, bool]:
    """The end of a range, or the float just outside it if that is shorter to write, and whether it is that one."""
    beyond = float(step32(value, outwards * math.inf)) if float32 else math.nextafter(value, outwards * math.inf)
    inside, outside = (
        str(np.float32(end)).removesuffix(".0") if float32 and round32(end) == end else spell(end + 0.0)
        for end in (value, beyond)
    )
    return (outside, True) if not whole and len(outside) + (outwards > 0) <= len(inside) else (inside, False)
