"""A difference at the very edge of the scope is found, and one just outside it is not."""

import math
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.tree import DecisionTreeRegressor

import dtbdd
from dtbdd import Domain, compare, parse
from dtbdd.space.floats import round_down, round_up
from tests.comparison.real_models import (
    CODES,
    COLOURS,
    EFFECT,
    attribute,
    categorical,
    exported,
    lgb,
    matrix,
    run,
    step,
    with_threshold,
    witness_table,
    xgb,
)

TWO = pd.DataFrame({"x": [1.0, 2.0]})


def within(**settings):
    return Domain(features={"x": settings})


@pytest.mark.parametrize(
    ("left", "right", "settings", "value"),
    [
        ("[x <= 3](a, b)", "b", {"min": 3}, 3),
        ("[x < 3](a, b)", "a", {"max": 3}, 3),
        ("[x <= 3](a, b)", "b", {"min": 3, "max": 3}, 3),
        ("[x <= 3](a, b)", "a", {"min": 3, "max": 3}, None),
        ("[x <= 3](a, b)", "b", {"min": 3, "values": [3, 4]}, 3),
        ("[x <= -2.5](a, b)", "[x <= -2](a, b)", {"integer": True}, -2),
        ("[x <= -2.5](a, b)", "[x <= -3](a, b)", {"integer": True}, None),
        ("[x in {1, 3}](a, b)", "[x in {1}](a, b)", {"max": 3}, 3),
        ("[x in {1}](a, b)", "[x in {1, 3}](a, b)", {}, 3),
        ("[x in {0, 1, 2}](a, b)", "[x in {0, 1, 2}](a, c)", {"min": 0, "max": 3}, 3),
        ("[x in {0, 1, 2}](a, b)", "[x in {0, 1, 2}](a, c)", {"min": 0, "max": 2}, None),
        ("[x in {0, 1}](a, b)", "[x in {0, 1}](a, c)", {"min": 0, "max": 1, "integer": False}, 1 / 3),
        ("[x in {other}](a, b)", "[x in {other}](a, c)", {}, "other_"),
        ("[x in {1}](a, b)", "[x < 1](b, [x < 2](a, b))", {"integer": False}, 1.1),
        ("[x in {5}](a, b)", "[x < 9](b, b)", {"integer": True}, 5),
    ],
)
def test_the_ends_of_a_domain(left, right, settings, value):
    a, b = parse(left), parse(right)
    result = compare(a, b, domain=within(**settings))
    assert bool(result) == (value is None)
    if value is not None:
        assert a.predict([{"x": value}]) != b.predict([{"x": value}])
        assert result.witness.left["label"] != result.witness.right["label"]


@pytest.mark.parametrize("columns", [2, 2**16 + 1])
def test_columns_keep_their_own_cells(columns):
    rows = np.zeros((2, columns))
    rows[1, -1] = 1
    left, right = (DecisionTreeRegressor().fit(rows * size, [0, 1]) for size in (1, 2))
    row = [compare(left, right).witness.row]
    assert left.predict(row) != right.predict(row)


@pytest.mark.parametrize(
    ("threshold", "end", "value"), [(-math.inf, "min", -math.inf), (sys.float_info.max, "max", math.inf)]
)
def test_infinities_count_unless_they_are_left_out(threshold, end, value):
    left, right = with_threshold(step(), threshold), lgb(TWO, [float(end == "min")] * 2, 1)
    assert compare(left, right, tol=0.1, domain=Domain(infinite=False))
    for domain in None, within(infinite=True), within(**{end: value}):
        result = compare(left, right, tol=0.1, domain=domain)
        assert result.witness.row == [value]
        assert abs(left.predict(witness_table(result)) - right.predict(witness_table(result))) > 0.9


def test_what_one_model_rejects_is_out_of_scope_on_either_side():
    zero = parse("[x <= 0](0, 0)")
    only_infinity = with_threshold(step(), sys.float_info.max)
    only_nan = DecisionTreeRegressor().fit(pd.DataFrame({"x": [1, math.nan]}), [0, 1])
    for other in only_infinity, only_nan:
        assert compare(zero, other, domain=Domain(infinite=True)) and compare(other, zero, domain=Domain(infinite=True))


def test_float64_numbers_past_float32_count_unless_a_model_rejects_them():
    huge, table, domain = with_threshold(step(), 1e100), pd.DataFrame({"x": [1e101]}), Domain(dtype="float64")
    assert compare(xgb(TWO, [0, 0]), huge, domain=domain).witness.row[0] > 1e100
    tree = DecisionTreeRegressor().fit(TWO, [0, 0])
    with pytest.raises(ValueError, match="too large"), np.errstate(over="ignore"):
        tree.predict(table)
    assert compare(tree, huge, domain=domain)


def test_a_features_own_missing_overrides_the_domains():
    table = pd.DataFrame({"x": [0, 1, math.nan]})
    left, right = (DecisionTreeRegressor().fit(table, [0, 1, side]) for side in (0, 1))
    domain = Domain(missing=False, features={"x": {"missing": True}})
    assert math.isnan(compare(left, right, domain=domain).witness.row[0])
    assert "witness is row 3" in str(compare(left, right, domain=domain, data=table).scope)
    assert compare(left, right, domain=within(missing=False), data=table)


def test_a_split_that_sets_only_nan_apart_counts():
    tree = DecisionTreeRegressor().fit(pd.DataFrame({"x": [1, math.nan]}), [0, 1])
    assert math.isnan(compare(tree, DecisionTreeRegressor().fit(TWO, [0, 0])).witness.row[0])


@pytest.mark.parametrize("nan_is_true", [0, 1])
def test_nan_keeps_its_side_in_a_test_of_greater_than(nan_is_true):
    graph, mirrored = exported(step()), exported(step())
    attribute(mirrored, "nodes_modes").strings[0] = b"BRANCH_GT"
    true, false = (attribute(mirrored, f"nodes_{branch}nodeids").ints for branch in ("true", "false"))
    true[0], false[0] = false[0], true[0]
    attribute(mirrored, "nodes_missing_value_tracks_true").ints[0] = nan_is_true
    assert bool(compare(graph, mirrored)) == (run(graph, [[math.nan]]) == run(mirrored, [[math.nan]]))


def test_a_missing_category_counts():
    table = categorical(COLOURS, np.arange(120) % 4 - 1)
    left, right = (
        xgb(table, table.c.cat.codes.isin(codes), 1, base_score=0.5, reg_lambda=0) for codes in ([0], [0, -1])
    )
    assert math.isnan(compare(left, right, tol=0.01).witness.row[0])
    assert np.ptp([model.predict(matrix(table[:1])) for model in (left, right)]) > 0.01
    assert compare(left, right, tol=0.01, domain=Domain(missing=False))


def test_a_listed_value_is_cast_as_the_library_casts_it():
    tree, value = DecisionTreeRegressor().fit(TWO, [0, 1]), 1.5 + 1e-9
    assert tree.predict(pd.DataFrame({"x": [value]})) == 0
    assert not compare(tree, parse("[x <= 1.5](0, 1)"), domain=within(values=[value]))


def test_a_code_is_cast_before_it_is_looked_up():
    rows = {"label": EFFECT, "feature_types": ["c"], "enable_categorical": True}
    booster = xgboost.train({"max_depth": 1, "nthread": 1}, xgboost.DMatrix(CODES[:, None], **rows), 1)
    low, high = booster.inplace_predict(np.array([[0.0], [1.0]])).tolist()
    assert low != high == booster.inplace_predict(np.array([[1 - 1e-9]]))[0]
    domain = Domain(dtype="float64", features={"x0": {"min": 0.5, "max": 1 - 1e-9, "integer": False}})
    assert not compare(booster, parse(f"[x0 < 1]({low!r}, {high!r})"), tol=0.01, domain=domain)


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        (Domain(features={"x": {"min": 0}, "X": {"max": 0}}), "twice"),
        (Domain(one_hot={"first": ["x", "y"], "second": ["x", "z"]}), "twice"),
        (Domain(one_hot={"first": ["x", "y"]}, features={"x": {"max": 0}}), "twice"),
        (Domain(features={"x1": {"max": 0}}), "names x1"),
    ],
)
def test_a_domain_that_could_be_read_in_two_ways_is_refused(domain, message):
    tree = DecisionTreeRegressor().fit(pd.DataFrame(np.eye(3), columns=["x", "y", "z"]), [0, 1, 2])
    with pytest.raises(dtbdd.Error, match=message):
        compare(tree, tree, domain=domain)


@pytest.mark.parametrize("number", [Fraction(1, 3), Fraction(1, 10), Fraction(-1, 3), Fraction(1, 10**400)])
def test_bounds_round_outwards(number):
    assert round_down(number) < number < round_up(number) == math.nextafter(round_down(number), math.inf)
