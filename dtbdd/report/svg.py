"""Sketches of trees as SVG, laid out from the top down without any other program."""

from collections.abc import Collection
from dataclasses import replace

from dtbdd.report.markup import DIFFERENCE, GREY, PATH, clipped_apart, columns, escape, figure, label
from dtbdd.report.sketch import Shape, Sketch

_COLUMN, _LINE, _PADDING, _GAP, _DROP = 7.3, 15, 7, 10, 42
_LONGEST_LINE, _MOST_LINES, _LONGEST_ANSWER = 40, 6, 64


def document(sketch: Sketch) -> str:
    """A file of its own: dark on white wherever it is shown, with its caption."""
    body, width, height = drawing(sketch)
    wide = max(width, columns(sketch.caption) * _COLUMN + 2 * _GAP)
    caption = label(_GAP, height + 12, sketch.caption, "start", ' opacity=".7"')
    content = f'<rect width="100%" height="100%" fill="#fff"/><g transform="translate({(wide - width) / 2:.0f})">'
    return str(figure(wide, height + 24, sketch.caption, f"{content}{body}</g>{caption}", ' color="#1c2128"'))


def drawing(sketch: Sketch, path: Collection[int] = (), marked: int | None = None) -> tuple[str, float, float]:
    """SVG elements, their width and their height. The model's nodes in `path` stand out, and `marked` the most."""
    shapes = _fitted(sketch.shapes)
    middles, levels, width = _layout(shapes)
    heights = [0] * (max(levels) + 1)
    for shape, level in zip(shapes, levels, strict=True):
        heights[level] = max(heights[level], _height(shape))
    tops = [_GAP]
    for height in heights:
        tops.append(tops[-1] + height + _DROP)
    parts = []
    for shape, whole, x, level in zip(shapes, sketch.shapes, middles, levels, strict=True):
        bottom, top = tops[level] + _height(shape), tops[level + 1]
        for answer, target in shape.edges:
            taken = shapes[target].node in path
            stroke = f'stroke="{PATH}" stroke-width="2.5"' if taken else f'stroke="{GREY}"'
            # The edge drops onto its label, and goes on below it.
            route = f"M{x:.1f} {bottom}V{top - 32}H{middles[target]:.1f}" + (f"v9m0 16V{top}" if answer else f"V{top}")
            words = label(middles[target], top - 11, answer, extra=' font-size="11"')
            parts.append((taken, f'<path d="{route}" fill="none" {stroke}/>{words}'))
        parts.append((True, _box(shape, whole.lines, x, tops[level], shape.node in path, shape.node == marked)))
    return "".join(part for _, part in sorted(parts, key=lambda part: part[0])), width, tops[-1] - _DROP + _GAP


def _fitted(shapes: list[Shape]) -> list[Shape]:
    """With lists broken into lines, and what is still too long clipped."""
    lines = [[part for line in shape.lines for part in _broken(line)] for shape in shapes]
    short = clipped_apart((line for own in lines for line in own), _LONGEST_LINE)
    answers = clipped_apart((answer for shape in shapes for answer, _ in shape.edges), _LONGEST_ANSWER)
    return [
        replace(shape, lines=[short[line] for line in own], edges=[(answers[text], to) for text, to in shape.edges])
        for shape, own in zip(shapes, lines, strict=True)
    ]


def _broken(line: str) -> list[str]:
    """After commas. The last line takes all that is left."""
    first, *items = line.split(", ")
    lines = [first]
    for item in items:
        if len(f"{lines[-1]}, {item},") > _LONGEST_LINE and len(lines) < _MOST_LINES:
            lines[-1] += ","
            lines.append(item)
        else:
            lines[-1] += f", {item}"
    return lines


def _width(shape: Shape) -> float:
    return max(columns(line) for line in shape.lines) * _COLUMN + 2 * _PADDING


def _height(shape: Shape) -> int:
    return len(shape.lines) * _LINE + 10


def _layout(shapes: list[Shape]) -> tuple[list[float], list[int], float]:
    """Each shape's middle and level, and the whole width. Subtrees move together until their outlines touch."""
    widths, offsets = [_width(shape) for shape in shapes], [0.0] * len(shapes)
    for shape in shapes:
        for answer, target in shape.edges:
            widths[target] = max(widths[target], columns(answer) * _COLUMN)
    outlines: dict[int, list[tuple[float, float]]] = {}  # Per level of a subtree, its ends as seen from its root.
    for index in reversed(range(len(shapes))):
        joined: list[tuple[float, float]] = []
        children = [target for _, target in shapes[index].edges]
        for child in children:
            outline = outlines.pop(child)
            shift = max((old[1] - new[0] + _GAP for old, new in zip(joined, outline, strict=False)), default=0.0)
            moved = [(joined[k][0] if k < len(joined) else a + shift, b + shift) for k, (a, b) in enumerate(outline)]
            joined, offsets[child] = moved + joined[len(moved) :], shift
        middle = offsets[children[-1]] / 2 if children else 0.0
        for child in children:
            offsets[child] -= middle
        outlines[index] = [(-widths[index] / 2, widths[index] / 2), *((a - middle, b - middle) for a, b in joined)]
    left, right = min(a for a, _ in outlines[0]), max(b for _, b in outlines[0])
    middles, levels = [_GAP - left] * len(shapes), [0] * len(shapes)
    for index, shape in enumerate(shapes):
        for _, child in shape.edges:
            middles[child], levels[child] = middles[index] + offsets[child], levels[index] + 1
    return middles, levels, right - left + 2 * _GAP


def _box(shape: Shape, whole: list[str], x: float, top: int, taken: bool, marked: bool) -> str:
    width = _width(shape)
    stroke = f'stroke="{shape.colour}"' + (' stroke-dasharray="4 3"' if shape.kind == "fold" else "")
    if taken or marked:
        stroke = f'stroke="{DIFFERENCE}" stroke-width="3.5"' if marked else f'stroke="{PATH}" stroke-width="2"'
    opacity, corner = (".3", 2) if shape.kind == "leaf" else (".06", 8)
    lines = "".join(label(x, top + 17 + row * _LINE, line) for row, line in enumerate(shape.lines))
    title = f"<title>{escape(' '.join(whole))}</title>" if whole != shape.lines else ""
    return (
        f'<g>{title}<rect x="{x - width / 2:.1f}" y="{top}" width="{width:.1f}" height="{_height(shape)}"'
        f' rx="{corner}" fill="{shape.colour}" fill-opacity="{opacity}" {stroke}/>{lines}</g>'
    )
