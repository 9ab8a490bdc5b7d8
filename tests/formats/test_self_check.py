"""`load` holds the reading of an object to its own `predict`."""

import functools
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
)
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd
from dtbdd.errors import UnsupportedError
from dtbdd.formats.catboost import reader as catboost_reader
from dtbdd.formats.sklearn import composing, pipelines, transformers, wrappers
from tests.formats.catboost import test_counters
from tests.formats.edges import training_data
from tests.formats.sklearn import test_in_place, test_integers
from tests.formats.sklearn.pipelines import customers

pytestmark = pytest.mark.filterwarnings("ignore")
X, Y = training_data(2, nan=True)
FEW = {"n_estimators": 4, "max_depth": 3}
CAT = FEW | {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
REFUSAL = r"on the row .* = .*, but dtbdd reads the model as giving"
OBJECTS = {
    "tree": lambda: DecisionTreeClassifier(max_depth=3).fit(X, Y),
    "forest": lambda: RandomForestClassifier(**FEW).fit(X, Y),
    "histograms": lambda: HistGradientBoostingRegressor(max_iter=3).fit(X, Y),
    "boosting": lambda: GradientBoostingClassifier(**FEW).fit(np.nan_to_num(X), Y),
    "histogram classes": lambda: HistGradientBoostingClassifier(max_iter=3).fit(X, Y),
    "isolation": lambda: IsolationForest(n_estimators=4, random_state=0).fit(X),
    "search": lambda: GridSearchCV(DecisionTreeClassifier(), {"max_depth": [2]}, cv=2).fit(X, Y),
    "pipeline": lambda: make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=3)).fit(X, Y),
    "calibrated": lambda: CalibratedClassifierCV(RandomForestClassifier(**FEW), cv=2).fit(X, Y),
    "xgboost": lambda: xgboost.XGBClassifier(**FEW, n_jobs=1).fit(X, Y),
    "xgboost booster": lambda: xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y), 3),
    "lightgbm": lambda: lightgbm.LGBMClassifier(**FEW, verbose=-1, n_jobs=1).fit(X, Y),
    "lightgbm booster": lambda: lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, Y), 3),
    "catboost": lambda: catboost.CatBoostClassifier(**CAT).fit(X, Y),
    "plain catboost": lambda: catboost.CatBoost(CAT).fit(X, Y),
}


def patch(monkeypatch, kind, method, change):
    """As a later release of the library might: its method answers `change(table, what it answers today)`."""
    real = getattr(kind, method)

    @functools.wraps(real)
    def changed(self, X, *arguments, **options):
        return change(X, real(self, X, *arguments, **options))

    monkeypatch.setattr(kind, method, changed)


@pytest.mark.parametrize("name", OBJECTS)
def test_a_library_that_answers_otherwise_refuses_the_object(name, monkeypatch):
    thing = OBJECTS[name]()
    dtbdd.load(thing)
    for method in [method for method in ("predict", "predict_proba") if hasattr(thing, method)]:
        with monkeypatch.context() as patches:
            patch(patches, type(thing), method, lambda _, answer: answer[::-1])
            with pytest.raises(UnsupportedError, match=REFUSAL):
                dtbdd.load(thing)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: np.nextafter(table, np.inf),
        lambda table: np.nextafter(table, -np.inf),
        lambda table: np.nan_to_num(table, nan=1e9),
    ],
)
@pytest.mark.parametrize("name", ["tree", "histogram classes", "xgboost", "lightgbm"])
def test_the_last_digit_of_a_threshold_and_the_side_of_nan_show(name, change, monkeypatch):
    thing = OBJECTS[name]()
    real = type(thing).predict_proba
    monkeypatch.setattr(type(thing), "predict_proba", lambda self, X, **options: real(self, change(X), **options))
    with pytest.raises(UnsupportedError, match=REFUSAL):
        dtbdd.load(thing)


@pytest.mark.parametrize("name", ["tree", "boosting", "histogram classes", "pipeline"])
def test_work_is_shared_only_for_the_same_values(name, monkeypatch):
    def writing(self, X):
        X += 1
        return real(self, X)

    thing = OBJECTS[name]()
    real, attributes = type(thing).predict_proba, dict(vars(thing))
    monkeypatch.setattr(type(thing), "predict_proba", functools.wraps(real)(writing))
    with pytest.raises(UnsupportedError, match=REFUSAL):
        dtbdd.load(thing)
    assert vars(thing).keys() == attributes.keys()


def test_a_raise_names_the_row_and_the_error(monkeypatch, cli, tmp_path):
    def strict(table, answer):
        if (table.city == "unseen").any():
            raise ValueError("no such\ncity")
        return answer

    encoding = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["city"]))
    joblib.dump(make_pipeline(encoding, DecisionTreeRegressor()).fit(*customers()), path := tmp_path / "model.joblib")
    patch(monkeypatch, Pipeline, "predict", strict)
    done = cli("info", path, "--trust-pickle")
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert "city = unseen" in done.err and "Pipeline.predict raises (ValueError: no such city)" in done.err


@pytest.mark.parametrize(
    ("make", "module", "name", "off"),
    [
        (test_integers.cast_by_lightgbm, pipelines, "into_library", lambda block, *_: block),
        (test_integers.truncated_fill, transformers, "_fill_value", lambda step, statistic, *_: statistic),
    ],
)
def test_it_finds_what_int64_frames_change(make, module, name, off, monkeypatch):
    monkeypatch.setattr(module, name, off)
    with pytest.raises(UnsupportedError, match="with whole numbers as int64"):
        dtbdd.load(make())


@pytest.mark.parametrize("name", ["folds", "targets", "union", "columns"])
def test_it_finds_steps_that_work_in_place(name, monkeypatch):
    for module in wrappers, composing:
        monkeypatch.setattr(module, "refuse_writes", lambda *_: None)
    with pytest.raises(UnsupportedError, match=f"{REFUSAL}|do not compute what"):
        dtbdd.load(test_in_place.fitted(test_in_place.SHARED[name]()))


def test_it_finds_summed_tables(monkeypatch):
    monkeypatch.setattr(catboost_reader, "_refuse_summed_tables", lambda *_: None)
    summands = [catboost.CatBoostRegressor(**test_counters.QUIET).fit(*test_counters.data(seed)) for seed in (0, 1)]
    with pytest.raises(UnsupportedError, match=REFUSAL):
        dtbdd.load(catboost.sum_models(summands, ctr_merge_policy="KeepAllTables"))


def test_another_order_of_adding_is_no_disagreement(monkeypatch):
    """It moves scores by a last digit, which flips a tie and jumps a steep calibration curve."""
    coarse = np.round(X / np.nanstd(X, axis=0))
    forest = RandomForestClassifier(6, random_state=0).fit(coarse, Y)
    calibrated = CalibratedClassifierCV(forest, method="isotonic", cv=2).fit(coarse, Y)
    patch(monkeypatch, RandomForestClassifier, "predict_proba", lambda _, p: np.nextafter(p, [0, 1]))
    assert dtbdd.load(forest).classes == dtbdd.load(calibrated).classes == (0, 1)


def test_categories_have_the_type_that_xgboost_wants():
    frame = pd.DataFrame({"size": X[:, 0], "code": pd.Categorical(np.nan_to_num(X[:, 3]).astype(np.int8))})
    passing = make_column_transformer((StandardScaler(), ["size"]), remainder="passthrough")
    pipeline = make_pipeline(
        passing.set_output(transform="pandas"), xgboost.XGBRegressor(**FEW, enable_categorical=True)
    )
    assert np.array_equal(dtbdd.load(pipeline.fit(frame, Y)).predict(frame), pipeline.predict(frame))


def test_it_prints_nothing(capfd):
    talkers = RandomForestClassifier(**FEW, verbose=2, n_jobs=2), lightgbm.LGBMRegressor(**FEW, min_data_in_leaf=3)
    fitted = [talker.fit(X, Y) for talker in talkers]
    capfd.readouterr()
    assert all(dtbdd.load(thing).size for thing in fitted)
    assert capfd.readouterr() == ("", "")


def test_a_classifier_whose_first_step_is_a_pipeline_is_read():
    rows = np.random.default_rng(0).normal(size=(60, 2))
    model = make_pipeline(make_pipeline(StandardScaler()), DecisionTreeClassifier()).fit(rows, rows[:, 0] > 0)
    assert dtbdd.load(model).predict(rows).tolist() == model.predict(rows).tolist()


def test_loading_in_threads_leaves_the_streams_and_the_warnings_as_they_were():
    rows = np.random.default_rng(0).normal(size=(60, 2))
    models = [RandomForestClassifier(5, random_state=seed).fit(rows, rows[:, 0] > 0) for seed in range(12)]
    dtbdd.load(models[0])  # Imports add filters of their own.
    before = sys.stdout, sys.stderr, list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(dtbdd.load, models))
    assert (sys.stdout, sys.stderr, warnings.filters) == before
