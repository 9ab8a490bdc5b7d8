"""What Jupyter shows for a model."""

from dtbdd.errors import LimitError
from dtbdd.report import svg
from dtbdd.report.markup import figure
from dtbdd.report.sketch import sketch_trees
from dtbdd.report.templates import render
from dtbdd.trees.model import Model


def model_html(model: Model) -> str | None:
    """Its picture, in the notebook's own text colour. None has Jupyter fall back on `repr`."""
    try:
        sketch = sketch_trees(model)
    except LimitError:
        return None
    body, width, height = svg.drawing(sketch)
    picture = figure(width, height, sketch.caption, body, ' style="max-width:none"')
    return str(render("notebook.html", picture=picture, source=model.source, caption=sketch.caption))
