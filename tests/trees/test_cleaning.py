import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.errors import InputError
from dtbdd.trees.cleaning import clean, strip
from dtbdd.trees.nodes import LEAF
from tests.logic.terms import names, terms, text, tree
from tests.trees.mixed import ROWS, mixed


def stripped(term, name, side):
    if not isinstance(term, tuple):
        return term
    p, yes, no = term[0], stripped(term[1], name, side), stripped(term[2], name, side)
    return (p, yes, no) if p != name else yes if side else no


def cleaned(term):
    if not isinstance(term, tuple):
        return term
    return term[0], cleaned(stripped(term[1], term[0], True)), cleaned(stripped(term[2], term[0], False))


@given(terms(leaves=(0, 1)), names, st.booleans())
def test_strip_and_clean_are_zantemas(term, name, side):
    assert str(strip(tree(term), name, side)) == text(stripped(term, name, side))
    assert str(clean(tree(term))) == text(cleaned(term))


@given(mixed())
def test_a_clean_tree_keeps_its_function_and_has_no_dead_leaf(model):
    result = clean(dtbdd.parse(model[0]))
    assert result.predict(ROWS).tolist() == dtbdd.parse(str(result)).predict(ROWS).tolist() == model[1]
    assert len(dtbdd.rules(result)) == (result.nodes.split == LEAF).sum()


@given(mixed(), st.sampled_from(ROWS), st.sampled_from("pxc"))
def test_strip_fixes_a_feature(model, row, name):
    original = dtbdd.parse(model[0])
    result = strip(original, name, row[name])
    assert result.predict(ROWS).tolist() == original.predict([other | {name: row[name]} for other in ROWS]).tolist()


def test_strip_refuses_a_value_without_a_branch():
    with pytest.raises(InputError, match="no branch for w"):
        strip(dtbdd.parse("c{u: 1, v: 0}"), "c", "w")
