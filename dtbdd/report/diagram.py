"""A BDD as a sketch. The bits of one feature are drawn as one node, with an edge per set of values."""

import math

import numpy as np

from dtbdd.checkers.wording import value_text
from dtbdd.diagrams.full_diagram import REJECTED, Vertex
from dtbdd.report.markup import class_colour
from dtbdd.report.sketch import Shape, Sketch, scores_text
from dtbdd.space.cells import Cells
from dtbdd.space.features import Kind
from dtbdd.space.floats import MAX32, round32, step32
from dtbdd.space.values import spell
from dtbdd.text import counted
from dtbdd.tools.representations import Compilable, axis_name


def sketch_diagram(ready: Compilable, size: int, vertices: list[Vertex]) -> Sketch:
    shapes = [_shape(ready, vertex) for vertex in vertices]
    drawn, folded = sum(shape.kind == "split" for shape in shapes), any(shape.kind == "fold" for shape in shapes)
    remark = ", folded" if folded else "" if drawn == size else f", drawn as {drawn:,} with each feature's bits joined"
    return Sketch(f"BDD of {counted(size, 'internal node')}{remark}", shapes, shared=True)


def _shape(ready: Compilable, vertex: Vertex) -> Shape:
    if vertex.axis is not None:
        edges = [(cells_text(ready.cells, vertex.axis, cells), target) for cells, target in vertex.edges]
        edges.sort(key=lambda edge: edge[0] != "yes")
        return Shape([spell(axis_name(ready.cells, vertex.axis))], edges=edges)
    if vertex.outcome is None:
        return Shape(["…"], "fold")
    if vertex.outcome == REJECTED:
        return Shape(["no branch"], "leaf")
    outcome = ready.outcomes[vertex.outcome]
    if isinstance(outcome, list):
        return Shape([scores_text(outcome)], "leaf")
    return Shape([spell(outcome)], "leaf", class_colour(vertex.outcome))


def cells_text(cells: Cells, axis: int, chosen: int) -> str:
    """The values in some cells of an axis, which are given as bits."""
    members = [cell for cell in range(chosen.bit_length()) if chosen >> cell & 1]
    columns = np.flatnonzero(cells.column_axis == axis).tolist()
    column = cells.scope.columns[columns[0]]
    if len(columns) > 1:  # A one-hot group.
        hot = (c for cell in members for c in columns if cells.listed[c][cell] == 1)
        return ", ".join(spell(cells.scope.columns[c].name) for c in hot)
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
