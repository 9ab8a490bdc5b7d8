"""Which of a user's rows count, and how they widen or narrow the scope."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from dtbdd import Domain, compare, diff, parse
from tests.comparison.real_models import COLOURS, EFFECT, categorical, exported, lgb, step, timestamps, xgb


@pytest.mark.parametrize(
    ("settings", "value", "counts"),
    [
        ({"min": 3}, 3.0, True),
        ({"min": 3}, 2.5, False),
        ({"max": 3}, 3.0, True),
        ({"max": 3}, 3.5, False),
        ({"min": 0}, 2.5, True),
        ({"min": 0}, math.inf, True),
        ({"integer": True}, 2.5, False),
        ({"values": [1, 2]}, 3.0, False),
    ],
)
def test_only_the_users_own_settings_exclude_a_row(settings, value, counts):
    other = lgb(pd.DataFrame({"x": [1.0, 2.0]}), [7, 7], 1)
    result = compare(step(), other, domain=Domain(features={"x": settings}), data=pd.DataFrame({"x": [value]}))
    assert ("the witness is row 1" in str(result.scope)) == counts
    assert ("1 outside the domain" in str(result.scope)) != counts


def test_a_word_counts_under_settings_that_list_no_values():
    left, right = parse("[c in {red}](a, b)"), parse("b")
    result = compare(left, right, domain=Domain(features={"c": {"missing": False}}), data=[{"c": "red"}])
    assert "the witness is row 1" in str(result.scope)


def test_a_row_counts_if_exactly_one_column_of_a_group_is_hot():
    rows, domain = [{"r": 1, "g": 1}, {"r": 0, "g": 0}, {"r": 1, "g": 0}], Domain(one_hot={"colour": ["r", "g"]})
    assert "2 outside the domain" in str(compare(parse("r(1, 0)"), parse("g(0, 1)"), domain=domain, data=rows).scope)


def test_one_float64_value_in_a_row_widens_the_scope():
    table, _, _ = timestamps()
    table = table.assign(spare=1.0)
    left = lgb(table, table.index >= 57, 1)
    right = DecisionTreeRegressor().fit(table, left.predict(table.astype("float32")))
    assert np.abs(left.predict(table) - right.predict(table)).max() > 0.01
    result = compare(left, right, tol=0.01, data=table)
    assert result.scope.dtype == "float64" and "the witness is row" in str(result.scope)


def test_a_fraction_in_a_column_of_codes_is_in_scope():
    left, right = parse("[c in {1}](a, b)"), parse("[c < 1](b, [c < 2](a, b))")
    assert compare(left, right)
    result = compare(left, right, data=[{"c": 1.5}])
    assert result.witness.row == [1.5] and "any integer" not in str(result.scope)


def test_an_array_of_codes_reaches_both_models_as_codes():
    left, right = lgb(categorical(COLOURS), EFFECT), lgb(categorical(COLOURS[::-1], 2 - np.arange(120) % 3), EFFECT)
    codes = np.array([[0.0], [1.0], [2.0]])
    assert compare(left, right, domain=Domain(features={"c": {"values": COLOURS}}, missing=False))
    assert diff(left, right, codes).rows == tuple(np.flatnonzero(left.predict(codes) != right.predict(codes))) == (0, 2)


def test_a_word_without_a_code_is_skipped():
    booster = xgb(categorical(COLOURS), EFFECT)
    graph = exported(lgb(categorical(COLOURS), EFFECT))
    found = diff(booster, graph, categorical(["blue", "white"], [0, 1]))
    assert (found.rows, found.skipped_rows) == ((0,), (1,))


def test_a_row_that_finds_no_branch_is_skipped():
    left, right = parse("p(c{r: 1, b: 2}, 3)"), parse("p([c in {r}](1, 2), 3)")
    result = compare(left, right, data=[{"p": 1, "c": "g"}, {"p": 0, "c": "g"}])
    assert result and "less 1 that a model rejects" in str(result.scope)


def test_a_missing_value_is_out_of_scope_for_the_notation():
    result = compare(parse("[x <= 1.5](0, 1)"), step(), tol=2, data=pd.DataFrame({"x": [1.0, math.nan]}))
    assert result and "no NaN" in result.claim


def test_every_row_of_a_long_table_is_checked():
    table = pd.DataFrame({"x": [1.0, 2.0] * 4})
    left, right = (lgb(table, table.x * sign, 256, learning_rate=0.01) for sign in (1, -1))
    assert len(diff(left, right, pd.DataFrame({"x": np.ones(5000)})).rows) == 5000


def test_within_data_keeps_missing_values_and_the_casts_of_its_ends():
    table = pd.DataFrame({"x": [0.1, math.nan, 0.1, math.nan], "y": [0, 0, 1, 1]})
    left, right = (DecisionTreeRegressor().fit(table, [0, 0, 0, last]) for last in (0, 1))
    found = diff(left, right, table[:3], within_data=True)
    assert (found.verdict, found.rows) == ("different", ())
    assert diff(left, right, table.dropna(), within_data=True).verdict == "equivalent"
