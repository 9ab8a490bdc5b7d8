"""Causes, witnesses and gaps say only what holds for the user's files."""

import re

import catboost
import lightgbm
import numpy as np
import pytest
import skl2onnx
import xgboost
from sklearn.ensemble import RandomForestRegressor

from dtbdd import compare, diff
from dtbdd.text import rounded_up
from tests.comparison.real_models import (
    NUMBERS,
    attribute,
    exported,
    kinds,
    lgb,
    run,
    with_threshold,
    witness_table,
    xgb,
)

ROWS, TARGET = NUMBERS.to_numpy(), (NUMBERS.age + NUMBERS.income).to_numpy()


def causes(result):
    return {cause.kind: cause for cause in result.causes}


def test_extra_trees_are_counted():
    assert causes(compare(lgb(ROWS, TARGET, 4), lgb(ROWS, TARGET, 6)))["extra-trees"].count == 2


@pytest.mark.parametrize("library", ["LightGBM", "XGBoost", "scikit-learn"])
def test_an_export_with_one_changed_leaf_has_no_extra_trees(library):
    if library == "scikit-learn":
        model = RandomForestRegressor(3, max_depth=2, random_state=0).fit(ROWS, TARGET)
        graph = skl2onnx.to_onnx(model, ROWS[:1].astype(np.float32))
    else:
        model = (lgb if library == "LightGBM" else xgb)(ROWS, TARGET, 3)
        graph = exported(model, 2)
    attribute(graph, "target_weights").floats[-1] += 5
    found = causes(compare(model, graph))
    assert "leaf" in found and "extra-trees" not in found


def test_a_replaced_tree_is_not_an_extra_one():
    left = lgb(ROWS, TARGET, 4)
    rows = lightgbm.Dataset(ROWS, ROWS[:, 0] % 2)
    right = lightgbm.train({"verbose": -1, "num_threads": 1}, rows, 1, init_model=lgb(ROWS, TARGET, 3))
    found = causes(compare(left, right))
    assert left.num_trees() == right.num_trees() and found and "extra-trees" not in found


@pytest.mark.parametrize("settings", [{}, {"zero_as_missing": True}])
@pytest.mark.parametrize("moved", [45.25, 0.0, -3.5])
def test_a_cause_quotes_only_thresholds_that_are_in_the_files(settings, moved):
    left = lgb(NUMBERS, NUMBERS.age > 40, 1, num_leaves=2, **settings)
    stored = left.dump_model()["tree_info"][0]["tree_structure"]["threshold"]
    example = causes(compare(left, with_threshold(left, moved)))["threshold"].example
    quoted = set(map(float, re.findall(r"-?\d[\d.e+-]*", example.partition(":")[2])))
    assert stored in quoted and quoted <= {stored, moved}


def test_a_witness_stays_amid_the_thresholds():
    left, right = lgb(NUMBERS, TARGET, 4), lgb(NUMBERS, TARGET + 1, 4)
    table = witness_table(compare(left, right))
    assert left.predict(table) != right.predict(table)
    assert ((table >= NUMBERS.min()) & (table <= NUMBERS.max())).all(axis=None)


def test_a_witness_takes_what_it_can_from_a_row_of_the_data():
    left, right = (lgb(NUMBERS, NUMBERS.age > edge, 1, num_leaves=2, boost_from_average=False) for edge in (40, 45))
    table = NUMBERS[NUMBERS.age < 30].assign(income=1234.5)
    assert (left.predict(table) == right.predict(table)).all()
    row = witness_table(compare(left, right, data=table))
    assert left.predict(row) != right.predict(row) and row.income[0] == 1234.5


def test_a_gap_comes_with_a_rounding_bound_that_holds_the_real_difference():
    model = xgboost.XGBRegressor(n_estimators=10, max_depth=2, n_jobs=1).fit(ROWS, 5e7 + 10 * TARGET)
    graph = exported(model, 2)
    real, found = np.abs(model.predict(ROWS) - run(graph, ROWS)).max(), diff(model, graph)
    assert found.gap.upper < real <= found.gap.upper + found.gap.rounding
    (line,) = (line for line in str(found).splitlines() if line.startswith("  Largest gap"))
    assert f"rounding can add up to {rounded_up(found.gap.rounding)}" in line and "raw" not in line
    assert real <= found.result.bound and rounded_up(found.result.bound) in str(found).splitlines()[0]


def test_a_gap_says_that_it_is_before_the_link():
    left, right = (lgb(ROWS, TARGET > 80, rounds, objective="binary") for rounds in (2, 3))
    found = diff(left, right)
    row = np.array([found.gap.witness.row])
    assert found.gap.lower == pytest.approx(abs(left.predict(row, raw_score=True) - right.predict(row, raw_score=True)))
    assert found.to_dict()["gap"]["before_link"] and "in the raw scores" in found.gap.summary


@pytest.mark.parametrize("kind", [catboost.CatBoost, catboost.CatBoostRegressor])
def test_a_catboost_file_equals_the_object_that_saved_it(kind, tmp_path):
    options = {"loss_function": "Poisson", "iterations": 2, "depth": 2, "learning_rate": 0.1, "thread_count": 1}
    options |= {"verbose": 0, "allow_writing_files": False}
    model = (kind(options) if kind is catboost.CatBoost else kind(**options)).fit(ROWS, TARGET / 40)
    model.save_model(str(tmp_path / "model.json"), format="json")
    loaded = kind().load_model(str(tmp_path / "model.json"), format="json")
    assert loaded.predict(ROWS) == pytest.approx(model.predict(ROWS))
    assert kinds(compare(model, tmp_path / "model.json")) == kinds(compare(tmp_path / "model.json", model)) == []


@pytest.mark.parametrize("objective", ["multi:softprob", "multi:softmax"])
def test_an_xgboost_file_equals_the_object_that_saved_it(objective, tmp_path):
    model = xgboost.XGBClassifier(n_estimators=2, max_depth=1, n_jobs=1, objective=objective)
    model.fit(ROWS, np.digitize(TARGET, [70, 90])).save_model(tmp_path / "model.json")
    for own in model, model.get_booster():
        assert compare(own, tmp_path / "model.json") and compare(tmp_path / "model.json", own)


def test_trees_that_an_export_adds_to_another_target_have_no_changed_leaves():
    model = xgboost.XGBRegressor(n_estimators=3, max_depth=2, n_jobs=1).fit(ROWS, np.column_stack([TARGET, ROWS[:, 0]]))
    found = causes(compare(model, exported(model, ROWS.shape[1])))
    assert "leaf" not in found
    assert (found["output"].count, found["output"].example) == (3, "tree 1: score 1 became score 0")


def test_a_changed_leaf_shows_the_values_that_changed():
    left, right = (
        RandomForestRegressor(2, max_depth=1, random_state=0).fit(ROWS, np.outer(TARGET, range(12))) for _ in "ab"
    )
    right.estimators_[0].tree_.value[1, 11] += 1
    before, after = causes(compare(left, right))["leaf"].example.partition(": ")[2].split(" became ")
    assert before != after
