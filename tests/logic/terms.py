"""Boolean trees as nested tuples (attribute, first, second), with the obvious meaning."""

from itertools import product

from hypothesis import strategies as st

import dtbdd

NAMES = "pqrst"
ROWS = [dict(zip(NAMES, values, strict=True)) for values in product((False, True), repeat=len(NAMES))]
names = st.sampled_from(NAMES)


@st.composite
def terms(draw, leaves=(False, True), depth=4):
    if depth == 0 or draw(st.integers(0, 4)) == 0:
        return draw(st.sampled_from(leaves))
    return draw(names), draw(terms(leaves, depth - 1)), draw(terms(leaves, depth - 1))


def text(term):
    return f"{term[0]}({text(term[1])}, {text(term[2])})" if isinstance(term, tuple) else str(term)


def tree(term):
    return dtbdd.parse(text(term))


def value(term, row):
    while isinstance(term, tuple):
        term = term[1] if row[term[0]] else term[2]
    return term


def table(term):
    return [value(term, row) for row in ROWS]


@st.composite
def reshaped(draw, term, row=None, depth=0):
    """Another tree for the function of `term`, with needless and repeated tests, and anything in dead branches."""
    row = row or {}
    outputs = {value(term, full) for full in ROWS if row.items() <= full.items()}
    if len(outputs) == 1 and (depth > 4 or draw(st.integers(0, 3))):
        return outputs.pop()
    name = draw(st.sampled_from([name for name in NAMES if depth < 5 or name not in row]))
    children = (
        draw(reshaped(term, row | {name: side}, depth + 1) if row.get(name, side) == side else terms(depth=2))
        for side in (True, False)
    )
    return name, *children
