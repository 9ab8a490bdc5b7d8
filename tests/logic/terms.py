"""Boolean trees as nested tuples (attribute, first, second), with the obvious meaning."""

import random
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


def reshaped(term):
    """Other trees for the function of `term`, with needless and repeated tests, and anything in dead branches."""

    def grow(rng, rows, depth):
        outputs = {value(term, row) for row in rows}
        if not rows:
            return rng.choice([True, (rng.choice(NAMES), False, (rng.choice(NAMES), True, False))])
        if len(outputs) == 1 and (depth > 4 or rng.random() < 0.75):
            return outputs.pop()
        name = rng.choice([name for name in NAMES if depth < 5 or len({row[name] for row in rows}) == 2])
        return name, *(grow(rng, [row for row in rows if row[name] == side], depth + 1) for side in (True, False))

    return st.integers().map(lambda seed: grow(random.Random(seed), ROWS, 0))
