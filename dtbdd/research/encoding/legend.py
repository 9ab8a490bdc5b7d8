"""What a solver's variables stand for, in words."""

import math
from collections import defaultdict
from collections.abc import Iterable

from dtbdd.space.cells import Cells
from dtbdd.space.conditions import among, between, missing
from dtbdd.space.values import spell
from dtbdd.text import printable


def comments(mark: str, texts: Iterable[str]) -> list[str]:
    """Comment lines that no name or value can break out of."""
    return [f"{mark} {line}".rstrip() for text in texts for line in printable(text).split("\n")]


def cell_texts(cells: Cells) -> list[list[str]]:
    """For each axis, the inputs in each of its cells."""
    columns = defaultdict(list)
    for column, axis in enumerate(cells.column_axis.tolist()):
        columns[axis].append(column)
    sizes = cells.grid.sizes.tolist()
    return [[_cell_text(cells, columns[axis], axis, cell) for cell in range(size)] for axis, size in enumerate(sizes)]


def _cell_text(cells: Cells, columns: list[int], axis: int, cell: int) -> str:
    # Of a one-hot group, the column that is 1 says it all.
    at = next((column for column in columns if len(columns) > 1 and cells.listed[column][cell]), columns[0])
    column, place = cells.columns[at], cells.start[axis] + cell
    name = spell(column.name)
    low, high = (
        [cells.listed[at][cell]] * 2 if at in cells.listed else (cells.low[place].item(), cells.high[place].item())
    )
    if isinstance(low, float) and math.isnan(low):
        return missing(name)
    if low == high:
        return f"{name} is a value that no model lists" if low == column.unseen else among(name, [low])
    return between(name, (spell(low), "<="), (spell(high), "<="))
