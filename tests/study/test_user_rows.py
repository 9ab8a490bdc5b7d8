"""The rows of `--data` are in scope as they stand."""

import math
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import dtbdd
from dtbdd import Domain, compare, diff
from tests.comparison.real_models import (
    CODES,
    COLOURS,
    EFFECT,
    NUMBERS,
    categorical,
    exported,
    kinds,
    lgb,
    matrix,
    run,
    saved,
    step,
    timestamps,
    with_threshold,
    witness_table,
    xgb,
)


@pytest.fixture(params=["frame", "csv"])
def handed(request, tmp_path):
    def hand(table):
        table.to_csv(tmp_path / "rows.csv", index=False, na_rep="NaN")
        return table if request.param == "frame" else tmp_path / "rows.csv"

    return hand


def apart(left, right):
    return tuple(np.flatnonzero(np.abs(left - right) > 1e-3).tolist())


def test_a_float64_row_is_the_witness(handed):
    table, booster, graph = timestamps()
    wrong = apart(booster.predict(table), run(graph, table))
    assert wrong and compare(booster, graph, domain=Domain(dtype="float32"))
    result = compare(booster, graph, data=handed(table))
    assert result.witness.row == [table.time[wrong[0]]] and result.scope.dtype == "float64"
    found = diff(booster, graph, handed(table))
    assert (found.verdict, found.rows, found.rows_checked) == ("different", wrong, len(table))


def test_the_commands_take_data_and_replay_its_row(cli, tmp_path):
    table, booster, graph = timestamps()
    table.to_csv(tmp_path / "rows.csv", index=False)
    line = *saved(tmp_path, booster, graph), "--data", tmp_path / "rows.csv", "--json"
    done = cli("compare", *line, "--replay")
    row = pd.DataFrame([done.json["witness"]["input"]])
    theirs = [done.json["replay"][side][0]["theirs"]["values"][0] for side in ("left", "right")]
    assert done.code == 1 and theirs == pytest.approx([booster.predict(row)[0], run(graph, row)[0]])
    assert tuple(cli("diff", *line).json["data"]["disagree"]) == apart(booster.predict(table), run(graph, table))


def test_the_users_own_domain_excludes_rows():
    table, booster, graph = timestamps()
    result = compare(booster, graph, data=table, domain=Domain(features={"time": {"max": 1.7e9 + 1000}}))
    assert kinds(result) == [] and "outside the domain" in str(result.scope)


def test_columns_match_whatever_their_case_and_order(handed):
    left, right = lgb(NUMBERS, NUMBERS.age), lgb(NUMBERS, NUMBERS.age, learning_rate=0.5)
    table = pd.DataFrame({"id": "row", "INCOME": NUMBERS.income, "Age": NUMBERS.age})
    gaps = np.abs(left.predict(NUMBERS) - right.predict(NUMBERS))
    assert compare(left, right, data=handed(table)).witness.input == NUMBERS.iloc[gaps.argmax()].to_dict()


def test_a_missing_column_and_an_empty_table_are_named(handed):
    model = lgb(NUMBERS, NUMBERS.age)
    with pytest.raises(dtbdd.Error, match="income"):
        compare(model, model, data=handed(NUMBERS[["age"]]))
    with pytest.raises(dtbdd.Error, match="no rows"):
        compare(model, model, data=handed(NUMBERS[:0]))


def test_category_names_work_against_an_export(handed):
    booster = lgb(categorical(COLOURS), EFFECT)
    graph, table = exported(lgb(categorical(COLOURS), np.array([10.0, 30.0, 50.0])[CODES])), categorical(COLOURS)
    wrong = apart(booster.predict(table), run(graph, CODES[:, None]))
    assert 0 < len(wrong) < len(table)
    assert diff(booster, graph, handed(table)).rows == diff(graph, booster, handed(table)).rows == wrong
    assert compare(booster, exported(booster), data=handed(table)).equivalent_with == ["--categories", "code"]


def test_an_unseen_category_is_compared_where_both_models_take_it(handed):
    left, right = lgb(categorical(COLOURS), EFFECT), lgb(categorical(["blue", "green", "white"]), EFFECT**2)
    table = categorical(["blue", "pink", "red", "white"], [0, 1, 2, 3])
    found = diff(left, right, handed(table))
    assert (found.rows, found.skipped_rows) == (apart(left.predict(table), right.predict(table)), ())


def test_a_category_that_both_models_reject_is_counted_and_skipped(handed):
    model, table = xgb(categorical(COLOURS), EFFECT), categorical(["blue", "white"], [0, 1, 0])
    result = compare(model, model, data=handed(table))
    assert kinds(result) == [] and "less 1 that a model rejects" in str(result.scope)
    found = diff(model, xgb(categorical(COLOURS), -EFFECT), handed(table))
    assert (found.rows, found.skipped_rows) == ((0, 2), (1,))
    assert np.isfinite(model.predict(matrix(categorical(["blue"], [0])))).all()


def test_an_infinity_in_the_data_is_in_scope(handed):
    left, right = with_threshold(step(), sys.float_info.max), with_threshold(step(), math.inf)
    table = pd.DataFrame({"x": [1.0, math.inf]})
    assert apart(left.predict(table), right.predict(table)) == (1,)
    assert compare(left, right).equivalent_with == ["--no-infinite"]
    result = compare(left, right, data=handed(table))
    assert result.witness.row == [math.inf] and "infinities too" in str(result.scope)
    assert compare(left, right, data=handed(table), domain=Domain(features={"x": {"infinite": False}}))


def test_an_infinity_replays_on_the_real_libraries(handed):
    left, right = lgb(NUMBERS, NUMBERS.age), lgb(NUMBERS, -NUMBERS.age)
    result = compare(left, right, data=handed(pd.DataFrame({"age": [math.inf], "income": 30.0})), replay=True)
    assert result.witness.input["age"] == math.inf
    assert result.witness.left["output"] == pytest.approx(left.predict(witness_table(result)))


def test_rows_that_only_one_model_takes_are_a_difference(handed):
    tree, booster = DecisionTreeRegressor().fit(pd.DataFrame({"x": [1.0, 2.0]}), [0, 1]), step()
    table, domain = pd.DataFrame({"x": [1.0, math.inf]}), Domain(dtype="float32", missing=False)
    assert booster.predict(table) == pytest.approx([0, 1])
    with pytest.raises(ValueError, match="infinity"):
        tree.predict(table)
    for pair, side in ((tree, booster), "first"), ((booster, tree), "second"):
        result = compare(*pair, tol=1e-9, data=handed(table), domain=domain)
        assert not result and f"the {side} model does not take" in result.claim and result.data["one_sided"] == [1]
    narrow = replace(domain, features={"x": {"max": 5}})
    assert kinds(compare(tree, booster, tol=1e-9, data=handed(table), domain=narrow, strict=True)) == []


def test_a_missing_value_counts_unless_the_user_leaves_it_out(handed):
    table = pd.DataFrame({"x": [0, 1, math.nan]})
    left, right = (DecisionTreeRegressor().fit(table, [0, 1, side]) for side in (0, 1))
    assert diff(left, right, handed(table)).rows == apart(left.predict(table), right.predict(table)) == (2,)
    assert compare(left, right, data=handed(table), domain=Domain(missing=False))
