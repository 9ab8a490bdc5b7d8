"""Under default options, green means that no ordinary table parts the real models."""

import html
import json
import shlex

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dtbdd
from dtbdd import Domain, compare
from tests.comparison.real_models import (
    COLOURS,
    EFFECT,
    NUMBERS,
    categorical,
    exported,
    kinds,
    lgb,
    run,
    saved,
    timestamps,
    xgb,
)


@pytest.fixture(scope="module")
def pair():
    return timestamps()[1:]


@pytest.fixture(scope="module")
def with_and_without_imputer():
    model = GradientBoostingRegressor(n_estimators=2, random_state=0)
    pipeline = make_pipeline(SimpleImputer(), model).fit(NUMBERS.to_numpy(), NUMBERS.age)
    return pipeline, model


def test_a_difference_on_float64_inputs_is_one(pair):
    result = compare(*pair)
    table = pd.DataFrame([result.witness.input])
    assert abs(pair[0].predict(table) - run(pair[1], table)) > 1
    assert dtbdd.diff(*pair, max_gap=0.001).gate.status == "exceeded"
    with pytest.raises(AssertionError, match="--dtype float32"):
        dtbdd.assert_equivalent(*pair)


def test_there_is_none_where_float64_inputs_agree_too(pair):
    assert kinds(compare(*pair, domain=Domain(features={"time": {"max": 1.6e9}}))) == []


@pytest.mark.parametrize("command", ["compare", "diff"])
def test_the_way_to_green_is_proved_and_stands_in_the_claim(cli, tmp_path, pair, command):
    line = command, *saved(tmp_path, *pair)
    words = cli(*line, "--json").json["equivalent_with"]
    assert words == ["--dtype", "float32"] and "--dtype float32 assumes" in cli(*line).out
    done = cli(*line, *words, "--html", tmp_path / "page.html")
    first = done.out.splitlines()[0]
    assert done.code == 0 and first.startswith("EQUIVALENT") and "float32 inputs only" in first
    assert "float32 inputs only" in html.unescape((tmp_path / "page.html").read_text(encoding="utf-8"))


def test_the_way_to_green_can_take_several_options(cli, tmp_path):
    booster = lgb(NUMBERS.assign(c=categorical(COLOURS).c), NUMBERS.age + EFFECT, 4)
    files = saved(tmp_path, booster, exported(booster, 3))
    words = cli("compare", *files, "--json").json["equivalent_with"]
    assert words == ["--dtype", "float32", "--categories", "code"] and cli("compare", *files, *words).code == 0
    assert [cli("compare", *files, *fewer).code for fewer in (words[:2], words[2:])] == [3, 1]


def test_other_leaves_have_no_way_to_green():
    assert compare(lgb(NUMBERS, NUMBERS.age), lgb(NUMBERS, NUMBERS.age + 1)).equivalent_with is None


def test_the_remedy_runs_as_printed(cli, tmp_path, pair, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = saved(tmp_path, *pair)
    _, *remedy = shlex.split(cli("compare", *files, "--json").json["remedy"])
    assert cli(*remedy).code == 0 and cli("compare", files[0], remedy[-1]).code == 0


def test_a_copy_is_called_identical():
    booster = xgb(NUMBERS, NUMBERS.age > 40, objective="binary:logistic")
    assert compare(booster, booster.copy()).claim == "identical labels and probabilities on every input"


def test_the_bound_holds_in_the_outputs_own_units():
    booster = xgb(NUMBERS.to_numpy(), NUMBERS.age * NUMBERS.income, 20)
    graph = exported(booster, 2)
    result, rows = compare(booster, graph), NUMBERS.to_numpy()
    assert np.abs(booster.inplace_predict(rows) - run(graph, rows)).max() <= result.bound < 0.02


def test_a_model_that_raises_on_nan_differs_from_one_that_answers(with_and_without_imputer):
    pipeline, model = with_and_without_imputer
    result = compare(pipeline, model)
    row = np.array([result.witness.row], dtype=float)
    assert np.isfinite(pipeline.predict(row)).all() and "rejects" in result.witness.right
    with pytest.raises(ValueError, match="NaN"):
        model.predict(row)
    assert result.equivalent_with == ["--no-missing"]
    assert dtbdd.diff(pipeline, model, max_gap=1).gate.status == "exceeded"


def test_with_data_the_rows_that_differ_and_flip_are_counted():
    old, new = (RandomForestClassifier(3, random_state=seed).fit(NUMBERS, NUMBERS.age % 3 == 0) for seed in (0, 1))
    result = compare(old, new, data=NUMBERS)
    assert result.data["flipped"] == np.flatnonzero(old.predict(NUMBERS) != new.predict(NUMBERS)).tolist()
    apart = (old.predict_proba(NUMBERS) != new.predict_proba(NUMBERS)).any(axis=1)
    assert result.data["disagree"] == np.flatnonzero(apart).tolist()
    assert f"{len(result.data['flipped'])} get another label" in str(result)


def test_infinities_are_in_scope(tmp_path):
    rows = np.array([[1.0], [2.0], [np.inf]] * 4)
    model = xgboost.XGBRegressor(n_estimators=2, missing=np.inf, n_jobs=1).fit(rows, [9, 1, 9] * 4)
    text = json.loads(model.get_booster().save_raw("json"))
    (tmp_path / "model.json").write_text(json.dumps(text))
    assert compare(model, tmp_path / "model.json").witness.row == [np.inf]


def test_what_is_saved_beside_a_model_is_not_assumed_away(cli, tmp_path, with_and_without_imputer):
    files = tmp_path / "a.joblib", tmp_path / "b.joblib"
    for path, threshold in zip(files, (0.5, 0.7), strict=True):
        joblib.dump({"model": with_and_without_imputer[1], "threshold": threshold}, path)
    done = cli("compare", *files, "--trust-pickle")
    assert done.code == 3 and "--model-only" in done.out.splitlines()[0]
    assert cli("diff", *files, "--trust-pickle", "--max-gap", 1).code == 3
    assert cli("compare", *files, "--trust-pickle", "--model-only").code == 0
    assert cli("compare", files[0], files[0], "--trust-pickle").code == 0


def test_codes_are_not_assumed():
    booster = lgb(categorical(COLOURS), EFFECT)
    result = compare(booster, exported(booster))
    assert result.verdict == "unknown" and "--categories code" in result.claim
    assert dtbdd.diff(booster, exported(booster), max_gap=1).gate.status == "undecided"


def test_a_softmax_is_monotone_by_its_raw_scores_only_if_those_are_asked_for():
    settings = {"objective": "multiclass", "num_class": 3, "monotone_constraints": [1, 0]}
    booster = lgb(NUMBERS, np.digitize(NUMBERS.age, [35, 45]), 3, **settings)
    assert dtbdd.check(booster, monotone={"age": "up"}).verdict == "fails"
    assert dtbdd.check(booster, monotone={"age": "up"}, on="score")


def test_a_model_is_not_stable_because_no_row_can_move():
    table = pd.DataFrame({"level": np.arange(120.0) % 4})
    booster = lgb(table, table.level > 1, objective="binary")
    assert dtbdd.check(booster, stable=0.1, data=table).verdict == "unknown"
    assert dtbdd.check(booster, stable=0.3, data=table).verdict == "fails"


def test_the_json_and_the_page_have_the_whole_scope_and_the_options():
    names = [f"x{number}" for number in range(30)]
    tree = dtbdd.parse("".join(f"[{name} <= 0](a, " for name in names) + "b" + ")" * 30)
    result = compare(tree, tree, domain=Domain(features={name: {"max": 7000 + at} for at, name in enumerate(names)}))
    found = result.to_dict()
    assert "your domain" in result.claim and len(found["options"]["domain"]["features"]) == 30
    assert any("7015" in line for line in found["scope"]["lines"]) and "7015" in dtbdd.to_html(result)


def test_rows_that_only_one_model_takes_fail_a_gate_within_the_data(with_and_without_imputer):
    rows = NUMBERS.to_numpy().copy()
    rows[:5, 1] = np.nan
    assert dtbdd.diff(*with_and_without_imputer, rows, max_gap=1, within_data=True).gate.status == "exceeded"
    assert compare(*with_and_without_imputer, data=rows).data["one_sided"] == [0, 1, 2, 3, 4]


def test_a_row_with_an_infinity_that_only_one_model_takes_fails_a_gate():
    model = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1)
    pipeline = make_pipeline(StandardScaler(with_mean=False, with_std=False), model).fit(NUMBERS.to_numpy(), EFFECT)
    rows = NUMBERS.to_numpy().copy()
    assert dtbdd.diff(model, pipeline, rows, max_gap=0.001)
    rows[0, 1] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        pipeline.predict(rows)
    assert not dtbdd.diff(model, pipeline, rows, max_gap=0.001)


def test_a_frame_whose_types_make_one_model_raise_fails_a_gate():
    forest = RandomForestClassifier(2, random_state=0)
    pipeline = make_pipeline(SimpleImputer(strategy="constant", fill_value=2.5), forest)
    rows = NUMBERS.round().to_numpy()
    pipeline.fit(rows, EFFECT > 0)
    with pytest.raises(ValueError, match="filling value"):
        pipeline.predict(rows.astype("int64"))
    assert dtbdd.diff(forest, pipeline, rows, max_flips=0)
    assert not dtbdd.diff(forest, pipeline, rows.astype("int64"), max_flips=0)
    assert dtbdd.diff(pipeline, pipeline, rows.astype("int64"), max_flips=0)


def test_rows_are_cast_where_the_user_says_float32():
    rows = NUMBERS + 0.1
    old, new = lgb(rows, NUMBERS.age), lgb(rows, -NUMBERS.age)
    real = np.abs(old.predict(rows.astype("float32")) - new.predict(rows.astype("float32"))).max()
    found = dtbdd.diff(old, new, rows, radius=0, domain=Domain(dtype="float32"))
    assert found.gap.lower == pytest.approx(real)


def test_a_diff_without_a_gate_is_as_true_as_its_verdict():
    old, new = lgb(NUMBERS, NUMBERS.age), lgb(NUMBERS, -NUMBERS.age)
    assert dtbdd.diff(old, old) and not dtbdd.diff(old, new)


def test_exact_ties_count_where_two_rules_break_them_otherwise():
    rows = pd.DataFrame(np.random.default_rng(1).normal(size=(4000, 6)), columns=list("abcdef"))
    labels = np.where((rows.a > 0.8) & (rows.b > 0.8), np.arange(4000) % 2, rows.c + rows.d * rows.e > 0)
    above = xgboost.XGBClassifier(base_score=0.5, reg_alpha=120, n_jobs=1).fit(rows, labels)
    at_least = FixedThresholdClassifier(FrozenEstimator(above), threshold=0.5).fit(rows, labels)
    witness = pd.DataFrame([compare(above, at_least).witness.input])
    assert above.predict(witness) != at_least.predict(witness)


def test_a_search_leaves_room_for_rounding_within_the_tolerance():
    old, new = (xgb(NUMBERS, NUMBERS.age + shift * NUMBERS.income / 1000, 6) for shift in (0, 1))
    tol = dtbdd.max_gap(old, new).upper * 1.01
    result = compare(old, new, tol=tol, engine="search")
    assert result and result.bound <= tol * (1 + 1e-9)


def test_a_snapshot_keeps_what_was_saved_beside_the_model(cli, tmp_path):
    model = RandomForestClassifier(2, random_state=0).fit(NUMBERS, EFFECT > 0)
    for name, threshold in ("a", 0.3), ("b", 0.7):
        joblib.dump({"model": model, "threshold": threshold}, tmp_path / f"{name}.pkl")
        assert cli("convert", tmp_path / f"{name}.pkl", "-o", tmp_path / f"{name}.json", "--trust-pickle").code == 0
    files = tmp_path / "a.json", tmp_path / "b.json"
    assert [cli("compare", *files, *words).code for words in ([], ["--model-only"])] == [3, 0]


def test_no_export_is_offered_that_would_be_refused():
    rows, model = timestamps()[0], lightgbm.LGBMRegressor(n_estimators=3, verbose=-1)
    pipeline = make_pipeline(make_column_transformer(("passthrough", list(rows))), model).fit(rows, rows.time % 1000)
    result = compare(pipeline, exported(model.booster_, rows.shape[1]))
    assert result.witness is not None and not result.remedy


def test_a_lost_imputer_of_words_shows_on_a_lone_row():
    rows = NUMBERS.assign(colour=np.resize(COLOURS, len(NUMBERS)).astype(object))

    def fitted(*steps):
        words = make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore", sparse_output=False))
        front = make_column_transformer((words, ["colour"]), remainder="passthrough")
        return make_pipeline(front, RandomForestClassifier(2, random_state=0)).fit(rows, EFFECT > 0)

    old, new = fitted(SimpleImputer(strategy="constant", fill_value="missing")), fitted()
    result = compare(old, new)
    lone = pd.DataFrame([result.witness.input])
    assert len(old.predict(lone)) == 1 and result.equivalent_with == ["--no-missing"]
    with pytest.raises(TypeError):
        new.predict(lone)
    assert not dtbdd.diff(old, new, lone, max_flips=0)
    assert compare(new, fitted()) and dtbdd.diff(old, new, rows, max_flips=0)
