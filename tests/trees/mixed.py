"""Trees in the notation with tests of every kind, as text beside its meaning."""

import operator
from itertools import product

from hypothesis import strategies as st

COLOURS = ["red", "green", "blue"]
GRID = product((0, 1), (0, 1, 1.5, 2, 2.5, 3, 4), [*COLOURS, "other"])
ROWS = [{"p": p, "x": x, "c": c} for p, x, c in GRID]
_COMPARISONS = {"<=": operator.le, "<": operator.lt, ">": operator.gt, ">=": operator.ge}


@st.composite
def mixed(draw, leaves=(0, 1), depth=3):
    """A tree's text, and its label on each of ROWS."""
    kind = draw(st.integers(0, 6)) if depth else 0
    if kind == 0:
        label = draw(st.sampled_from(leaves))
        return str(label), [label] * len(ROWS)
    children = [draw(mixed(leaves, depth - 1)) for _ in range(3 if kind == 1 else 2)]
    a, b, *rest = (text for text, _ in children)
    if kind == 1:
        one, two, _ = draw(st.permutations(COLOURS))
        text, taken = f"c{{{one}: {a}, {two}: {b}, *: {rest[0]}}}", [{one: 0, two: 1}.get(r["c"], 2) for r in ROWS]
    elif kind == 2:
        text, taken = f"p({a}, {b})", [not row["p"] for row in ROWS]
    elif kind <= 4:
        name, values = ("c", COLOURS) if kind == 3 else ("x", [1, 2, 3])
        members = draw(st.lists(st.sampled_from(values), min_size=1, unique=True))
        text = f"[{name} in {{{', '.join(map(str, members))}}}]({a}, {b})"
        taken = [row[name] not in members for row in ROWS]
    else:
        symbol, threshold = draw(st.sampled_from(list(_COMPARISONS))), draw(st.integers(1, 3))
        text, taken = f"[x {symbol} {threshold}]({a}, {b})", [not _COMPARISONS[symbol](r["x"], threshold) for r in ROWS]
    return text, [children[child][1][row] for row, child in enumerate(taken)]
