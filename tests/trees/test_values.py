"""What trees stand on: sets of values, float steps, and the reading of rows."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.errors import InputError
from dtbdd.space.floats import MAX32, MAX64, floor32, plainest, round32, step32, step64, widen
from dtbdd.space.values import ValueSet

ENDS = [-math.inf, -MAX64, -1.0, -5e-324, -0.0, 5e-324, 1.0, math.nextafter(1, 2), 2.0, MAX64, math.inf]
PROBES = [*ENDS, -0.5, 0.5, 1.5, 3.0, math.nan]
ends = st.sampled_from(ENDS)
sets = st.tuples(st.lists(st.tuples(ends, ends), max_size=3), st.booleans())
numbers = st.floats(allow_nan=False) | st.floats(allow_nan=False, width=32) | st.sampled_from([MAX32, -MAX32])


def members(intervals, nan):
    return np.array([nan if math.isnan(x) else any(low <= x <= high for low, high in intervals) for x in PROBES])


@given(sets, sets)
def test_value_sets_are_a_boolean_algebra_with_one_form_per_set(first, second):
    a, b, in_a, in_b = ValueSet.of(*first), ValueSet.of(*second), members(*first), members(*second)
    for result, expected in (a, in_a), (~a, ~in_a), (a & b, in_a & in_b), (a | b, in_a | in_b):
        assert [x in result for x in PROBES] == result.holds(np.array(PROBES)).tolist() == expected.tolist()
    assert ~~a == a and ~(a & b) == ~a | ~b and not a & ~a


@given(numbers)
def test_floor32_and_widen_are_exact(bound):
    below, widened = floor32(bound), widen(bound)
    assert round32(below) == below <= bound and round32(widened) <= bound
    if bound < math.inf:
        assert step32(below, math.inf) > bound and round32(step64(widened, math.inf)) > bound


@given(numbers, numbers)
def test_the_plainest_number_is_inside(one, other):
    low, high = sorted((one, other))
    assert low <= plainest(low, high) <= high
    low, high = round32([low, high]).tolist()
    assert low <= plainest(low, high, True) == round32(plainest(low, high, True)) <= high


def test_the_plainest_number_is_short():
    assert [plainest(*ends) for ends in [(-1, 1), (0.31, 0.47), (2.2, 9), (-9, -2.2)]] == [0, 0.4, 3, -3]


TREE = dtbdd.parse("p([x <= 1](a, b), c{u: a, v: d})")


def test_rows_come_in_any_shape():
    columns = {"c": ["u", "v"], "x": [2, 0], "p": [True, False], "unused": [1, 2]}
    frame = pd.DataFrame(columns)
    for rows in columns, frame, frame.to_dict("records"), [[1, 2, "u"], [0, 0, "v"]]:
        assert TREE.predict(rows).tolist() == ["b", "d"]
    assert dtbdd.parse("[x2 <= 1](0, 1)").predict(np.array([[0, 0, 5, 0]])).tolist() == [1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [([[2, 0, "u"]], "neither 0 nor 1"), ([[1, None, "u"]], "missing"), ([[1, math.inf, "u"]], "too large"),
     ([[1, "one", "u"]], "not a number"), ([[0, 0, "w"]], "no branch"), ([[1, 0]], "2 columns"),
     ([1, 0, "u"], "shape"), ([[1], [1, 2]], "unequal"), ([{"p": 1}], "no column x")],
)  # fmt: skip
def test_bad_rows_are_named(rows, message):
    with pytest.raises(InputError, match=message):
        TREE.predict(rows)
