"""Boolean trees as nested tuples (attribute, first, second), with the obvious meaning."""

from itertools import product

from hypothesis import strategies as st

import dtbdd
from dtbdd.testing.rewriting import Rewriter
from dtbdd.testing.sketches import Branch, Condition, Inputs, attributes
from dtbdd.testing.strategies import sketches

NAMES = "pqrst"
ROWS = [dict(zip(NAMES, values, strict=True)) for values in product((False, True), repeat=len(NAMES))]
names = st.sampled_from(NAMES)


_INPUTS = Inputs([attributes(NAMES)])


def _term(sketch):
    return (sketch.condition.name, _term(sketch.yes), _term(sketch.no)) if isinstance(sketch, Branch) else sketch


def _sketch(term):
    return Branch(Condition(term[0]), _sketch(term[1]), _sketch(term[2])) if isinstance(term, tuple) else term


def terms(leaves=(False, True), depth=4):
    return sketches(_INPUTS.groups, leaves, depth).map(_term)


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

    def reshape(random):
        rewriter = Rewriter(random, _INPUTS, (False, True))
        return _term(rewriter.padded(rewriter.by_axioms(rewriter.reordered(_sketch(term)))))

    return st.randoms(use_true_random=True).map(reshape)
