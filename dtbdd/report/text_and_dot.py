"""Sketches as text for a terminal and as DOT, and the way through Graphviz to SVG."""

import shutil
import subprocess

from dtbdd.errors import DependencyError, LimitError
from dtbdd.report.markup import clipped_apart
from dtbdd.report.sketch import Sketch
from dtbdd.text import printable

_GRAPHVIZ_SECONDS = 60
_LONGEST_LABEL = 80
_STYLES = {"split": "rounded", "leaf": "filled", "fold": "rounded,dashed"}


def text(sketch: Sketch) -> str:
    """An indented outline. A node with several parents gets a number, and is spelled out once."""
    targets = [target for shape in sketch.shapes for _, target in shape.edges if sketch.shapes[target].edges]
    parents = dict.fromkeys(targets, 0)
    for target in targets:
        parents[target] += 1
    numbers: dict[int, int] = {}
    lines, todo = [], [(0, "", "")]
    while todo:
        index, lead, indent = todo.pop()
        shape = sketch.shapes[index]
        words = " ".join(shape.lines)
        if shape.kind == "leaf" and len(shape.lines) > 1:
            words = f"{shape.lines[0]} ({shape.lines[1]})"
        if index in numbers:
            lines.append(f"{lead}go to #{numbers[index]}")
            continue
        if parents.get(index, 0) > 1:
            numbers[index] = len(numbers) + 1
            words += f"  #{numbers[index]}"
        lines.append(lead + ("… " if shape.kind == "fold" and not sketch.shared else "") + words)
        for place, (answer, target) in enumerate(reversed(shape.edges)):
            fork, below = ("├─ ", "│  ") if place else ("└─ ", "   ")
            todo.append((target, indent + fork + (answer and f"{answer}: "), indent + below))
    return printable("\n".join([*lines, f"({sketch.caption})"]))


def dot(sketch: Sketch) -> str:
    texts = [text for shape in sketch.shapes for text in (*shape.lines, *(answer for answer, _ in shape.edges))]
    short = clipped_apart(texts, _LONGEST_LABEL)
    lines = [
        "digraph {",
        f"  graph [label={_quoted(sketch.caption)}, fontname=Helvetica, fontsize=11, ordering=out]",
        "  node [shape=box, fontname=Helvetica, fontsize=12, height=0.35, width=0.5]",
        "  edge [fontname=Helvetica, fontsize=10, arrowsize=0.6]",
    ]
    for index, shape in enumerate(sketch.shapes):
        fill = f', fillcolor="{shape.colour}66"' if shape.kind == "leaf" else ""
        label = _quoted(*(short[line] for line in shape.lines))
        lines.append(f'  n{index} [label={label}, style="{_STYLES[shape.kind]}"{fill}]')
        for answer, target in shape.edges:
            dashed = ", style=dashed" if sketch.shared and answer == "no" else ""
            lines.append(f"  n{index} -> n{target} [label={_quoted(' ' + short[answer])}{dashed}]")
    return "\n".join([*lines, "}"])


def _quoted(*lines: str) -> str:
    # Graphviz reads backslash codes and HTML entities even in quoted strings.
    safe = (printable(line).replace("\\", "\\\\").replace('"', '\\"') for line in lines)
    return '"' + "\\n".join(safe).replace("&", "&amp;") + '"'


def find_graphviz() -> str:
    program = shutil.which("dot")
    if program is None:
        raise DependencyError("a BDD as SVG needs Graphviz's dot: install graphviz, or draw it as DOT or as text")
    return program


def through_graphviz(sketch: Sketch) -> str:
    command = [find_graphviz(), "-Tsvg"]
    try:
        done = subprocess.run(command, input=dot(sketch).encode(), capture_output=True, timeout=_GRAPHVIZ_SECONDS)
    except subprocess.TimeoutExpired:
        raise LimitError(f"Graphviz found no layout in {_GRAPHVIZ_SECONDS} s; choose a smaller --depth") from None
    if done.returncode:
        raise DependencyError(f"Graphviz's dot failed: {' '.join(done.stderr.decode(errors='replace').split())[:200]}")
    return done.stdout.decode().rstrip()
