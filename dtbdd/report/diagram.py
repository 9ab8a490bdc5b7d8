"""A BDD as a sketch. The bits of one feature are drawn as one node, with an edge per set of values."""

from dtbdd.diagrams.full_diagram import REJECTED, Vertex
from dtbdd.logic.cell_text import axis_name, cells_text
from dtbdd.report.markup import class_colour
from dtbdd.report.sketch import Shape, Sketch, scores_text
from dtbdd.research.representations import Compilable
from dtbdd.space.values import spell
from dtbdd.text import counted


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
