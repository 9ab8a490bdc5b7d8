"""What Jupyter shows for a model."""

from dtbdd.app.report import svg
from dtbdd.app.report.markup import escape, figure
from dtbdd.app.report.sketch import sketch_trees
from dtbdd.errors import LimitError
from dtbdd.trees.model import Model


def model_html(model: Model) -> str | None:
    """Its picture, in the notebook's own text colour. None has Jupyter fall back on `repr`."""
    try:
        sketch = sketch_trees(model)
    except LimitError:
        return None
    body, width, height = svg.drawing(sketch)
    picture = figure(width, height, sketch.caption, body, ' style="max-width:none"')
    caption = escape(": ".join(filter(None, [model.source, sketch.caption])))
    return f'<div style="overflow-x:auto">{picture}</div><p style="opacity:.7">{caption}</p>'
