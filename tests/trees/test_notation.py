from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.errors import ParseError
from dtbdd.space.values import spell
from dtbdd.trees.measures import Measures, measure
from tests.trees.mixed import ROWS, mixed

SAMPLES = Path(__file__).parents[1] / "samples"
values = st.one_of(st.text(), st.booleans(), st.integers(), st.floats(allow_nan=False, allow_infinity=False))


@given(mixed(leaves=(0, 2.5, "word")))
def test_a_tree_means_its_text_and_prints_back(model):
    tree = dtbdd.parse(model[0])
    assert tree.predict(ROWS).tolist() == model[1]
    assert dtbdd.parse(str(tree)) == tree and hash(dtbdd.parse(str(tree))) == hash(tree)


@given(st.text(), values)
def test_any_name_and_value_reads_back(name, value):
    tree = dtbdd.parse(f"{spell(name)}{{{spell(value)}: {spell(value)}}}")
    assert tree.feature_names == (name,) and tree.classes == (value,)
    assert str(tree).isprintable() and dtbdd.parse(str(tree)) == tree


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1, column 1: expected a leaf or a test"),
        ("p(1,\n  0", "line 2, column 4: expected '\\)'"),
        ("p(1, 0, 1)", "column 7"),
        ("p(1, 0) x", "column 9: expected the end"),
        ("[x = 1](1, 0)", "expected <="),
        ("[x <= nan](1, 0)", "expected a number"),
        ("[x <= 1e999](1, 0)", "too large"),
        ("1e999", "too large"),
        ('"p(1, 0)', "never closed"),
        ('"\\q"', "bad escape"),
        ("c{a: 1, a: 0}", "a has two branches"),
        ("c{a: 1, *: 0, b: 1}", "after the default"),
        ("p(majority(1, 0), 0)", "whole model"),
        ("c(c{a: 1}, 0)", "words as values"),
    ],
)
def test_a_syntax_error_names_its_place_and_cause(text, message):
    with pytest.raises(ParseError, match=message):
        dtbdd.parse(text)


def test_depth_is_no_limit():
    text = "p(" * 20_000 + "1" + ", 0)" * 20_000
    tree = dtbdd.parse(text)
    assert str(tree) == text and measure(tree).depth == 20_000 and (tree & tree).size == 1


def test_measures():
    assert measure(dtbdd.parse("p(q(r(1, 0), 0), q(r(1, 0), 0))")) == Measures(11, 6, 3, 3, 8 / 3, (1, 2, 4, 4), 11 / 4)
    assert measure(dtbdd.parse("c{a: 1, b: p(1, 0), d: 0}")) == Measures(6, 4, 2, 2, 1.5, (1, 3, 2), 2)
    assert measure(dtbdd.parse("1")) == Measures(1, 1, 0, 0, 0, (1,), 1)


def test_the_stored_samples_still_open():
    row = {"outlook": "sunny", "humidity": 60, "wind speed": 3, "day": "sat", "p": 1, "q": 0, "r": 0}
    expected = {"every-test.dt": "play", "vote.dt": False, "alarm.formula": True, "redundant.dt": False}
    assert {name: dtbdd.load(SAMPLES / name).predict([row])[0] for name in expected} == expected
