import copy
import itertools
import os

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

import dtbdd
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.real_library import replay
from tests.formats.sklearn.pipelines import NUMBERS, ON_CATEGORIES, ON_NUMBERS, WORDS, check, columns, customers

THOROUGH = os.environ.get("HYPOTHESIS_PROFILE") == "thorough"
LAST = {
    "tree": lambda: DecisionTreeRegressor(max_depth=6, random_state=0),
    "xgboost": lambda: XGBRegressor(n_estimators=4, max_depth=4, n_jobs=1),
    "lightgbm": lambda: LGBMRegressor(n_estimators=4, min_child_samples=4, verbose=-1, n_jobs=1),
}
_PAIRED = zip(ON_NUMBERS, itertools.cycle(ON_CATEGORIES), itertools.cycle(LAST))
MIXES = list(itertools.product(ON_NUMBERS, ON_CATEGORIES, LAST) if THOROUGH else _PAIRED)
pytestmark = pytest.mark.filterwarnings("ignore")


def checked(*steps, missing=False, pick=None, frames=False):
    frame, target = customers(missing=missing)
    frame = frame if pick is None else frame[pick]
    pipeline = make_pipeline(*steps).set_output(transform="pandas" if frames else "default").fit(frame, target)
    check(pipeline, model := dtbdd.load(pipeline), frame, most_rejected=40 if THOROUGH else 3)
    return pipeline, model


@pytest.mark.parametrize(("numbers", "categories", "last"), MIXES)
def test_each_step_is_the_real_one_on_every_edge(numbers, categories, last):
    missing = numbers.startswith("nan") and categories.startswith("nan")
    checked(columns(numbers, categories, sparse_threshold=0), LAST[last](), missing=missing)


@pytest.mark.parametrize("last", LAST)
def test_sparse_output(last):
    front = columns("nan passthrough", "nan ignoring", sparse_threshold=1)
    _, model = checked(front, pre.StandardScaler(with_mean=False), LAST[last]())
    assert (("zeros are missing", True) in [fact for stage in model.stages for fact in stage.facts]) == (
        last == "xgboost"
    )


def test_a_zero_that_a_sparse_matrix_stores_is_not_missing():
    front = columns("nan passthrough", "nan ignoring", sparse_threshold=1)
    checked(
        front, SimpleImputer(strategy="constant"), pre.StandardScaler(with_mean=False), LAST["xgboost"](), missing=True
    )


@pytest.mark.parametrize("frames", [False, True])
def test_later_steps_compute_in_the_type_that_the_joined_table_has(frames):
    scale_again = ColumnTransformer([("again", pre.StandardScaler(), [0, 1])], remainder="passthrough")
    last = HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=3)
    checked(columns("robust", "dropping"), scale_again, last, frames=frames)


@pytest.mark.parametrize(
    "last",
    [
        HistGradientBoostingRegressor(max_iter=3, categorical_features=[3, 4]),
        CatBoostRegressor(iterations=5, cat_features=[3, 4], one_hot_max_size=9, verbose=0, allow_writing_files=False),
    ],
)
def test_words_reach_the_last_step(last):
    parts = [("numbers", pre.StandardScaler(), NUMBERS), ("words", SimpleImputer(strategy="constant"), WORDS)]
    checked(ColumnTransformer(parts), last, missing=True, frames=True)


def test_codes_are_categories_to_the_last_step():
    frame, target = customers()
    pipeline = make_pipeline(
        columns("robust", "nan grouped"), LGBMRegressor(n_estimators=4, min_data_per_group=3, verbose=-1)
    )
    pipeline.fit(frame, target, lgbmregressor__categorical_feature=[2, 3, 4])
    check(pipeline, dtbdd.load(pipeline), frame)


def test_pandas_categories_pass_through_by_value():
    frame, target = customers()
    frame = frame.assign(debts=(frame.debts * 7 + 3).astype(int).astype("category"), city=frame.city.astype("category"))
    front = ColumnTransformer([("n", pre.StandardScaler(), ["age"]), ("c", "passthrough", ["debts", "city"])])
    last = LGBMRegressor(n_estimators=4, min_data_per_group=3, min_child_samples=3, verbose=-1)
    pipeline = make_pipeline(front.set_output(transform="pandas"), last).fit(frame, target)
    assert np.array_equal(dtbdd.load(pipeline).predict(frame), pipeline.predict(frame))
    assert dtbdd.compare(pipeline, pipeline, replay=True)


def test_unions_weights_and_nested_pipelines():
    parts = [("scaled", pre.MaxAbsScaler()), ("flags", MissingIndicator()), ("none", "drop")]
    union = FeatureUnion(parts, transformer_weights={"scaled": -0.3})
    last = make_pipeline(SimpleImputer(), RandomForestRegressor(2, max_depth=4, random_state=0))
    _, model = checked(make_pipeline("passthrough", union), last, missing=True, pick=NUMBERS)
    assert [feature.missing for feature in model.schema.features] == [False, True, False]


def test_a_search_over_a_pipeline_on_an_array():
    frame, target = customers()
    rows, labels = frame[NUMBERS].to_numpy(), np.digitize(target, [-1.5, -0.5])
    front = ColumnTransformer([("t", pre.TargetEncoder(), [2]), ("s", pre.MinMaxScaler(), slice(0, 2))])
    search = GridSearchCV(make_pipeline(front, DecisionTreeClassifier()), {}, cv=2).fit(rows, labels)
    model = dtbdd.load(search)
    assert model.feature_names == ("x0", "x1", "x2")
    assert np.array_equal(model.predict(rows + 0.5), search.predict(rows + 0.5))
    assert dtbdd.compare(search, model, replay=True)


class Doubling(pre.StandardScaler):
    def transform(self, X):
        return 2 * super().transform(X)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (PCA(), r"'pca' \(PCA\) mixes columns"),
        (pre.PolynomialFeatures(), "PolynomialFeatures"),
        (pre.FunctionTransformer(np.sort), "FunctionTransformer.*its function sort"),
        (pre.FunctionTransformer(np.sin), "its function sin"),
        (Doubling(), "Doubling"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(step, words):
    frame, target = customers()
    with pytest.raises(UnsupportedError, match=words):
        dtbdd.load(make_pipeline(step, LAST["tree"]()).fit(frame[NUMBERS], target))


def test_an_unfitted_pipeline_says_so():
    with pytest.raises(InputError, match="not fitted"):
        dtbdd.load(make_pipeline(pre.StandardScaler(), LAST["tree"]()))


def test_steps_that_compute_something_else_are_refused(monkeypatch):
    pipeline, _ = checked(pre.StandardScaler(), LAST["tree"](), pick=NUMBERS)
    real = pre.StandardScaler.transform
    monkeypatch.setattr(pre.StandardScaler, "transform", lambda self, X: np.nextafter(real(self, X), 9))
    with pytest.raises(UnsupportedError, match="do not compute what their fitted attributes say"):
        dtbdd.load(pipeline)


def test_each_calibrated_fold_has_its_own_scaler():
    frame, target = customers()
    pipeline = make_pipeline(pre.StandardScaler(), DecisionTreeClassifier(max_depth=3, random_state=0))
    folds = CalibratedClassifierCV(pipeline, cv=2).fit(frame[NUMBERS], target > -1)
    check(folds, model := dtbdd.load(folds), frame[NUMBERS])
    assert dtbdd.compare(folds, model, on="score", replay=True)


@pytest.mark.parametrize("options", [{}, {"fill_value": "none"}, {"fill_value": "none", "missing_values": "?"}])
def test_codes_and_truth_values_stay_numbers_behind_an_imputer_that_fills_in_a_word(options):
    frame, target = customers()
    frame = frame.assign(debts=frame.debts.astype(int), plan=frame.plan == "basic")[["debts", "plan", "city"]]
    encoder = pre.OneHotEncoder(handle_unknown="ignore")
    pipeline = make_pipeline(SimpleImputer(strategy="constant", **options), encoder, LAST["tree"]())
    pipeline.fit(frame, target)
    assert np.array_equal(dtbdd.load(pipeline).predict(frame), pipeline.predict(frame))
    other = copy.deepcopy(pipeline)
    other[1].categories_[0][:2] = 1, 0
    assert dtbdd.compare(pipeline, other).witness.input["debts"] in (0, 1)


def test_sparse_output_goes_to_the_model_that_a_search_chose():
    search = GridSearchCV(Pipeline([("last", LAST["tree"]())]), {"last": [LAST["xgboost"]()]}, cv=2)
    checked(columns("nan passthrough", "nan ignoring", sparse_threshold=1), TransformedTargetRegressor(search))


@pytest.mark.parametrize(
    ("last", "dtype"),
    [
        (XGBRegressor(n_estimators=2, enable_categorical=True, n_jobs=1), "category"),
        (CatBoostRegressor(iterations=2, cat_features=(1,), verbose=0, allow_writing_files=False), int),
    ],
)
def test_replay_hands_over_whole_numbers_as_categories(last, dtype, monkeypatch):
    monkeypatch.setattr("dtbdd.comparison.replay.PROBE_ROWS", 6)
    frame, target = customers()
    frame = frame.assign(debts=(frame.debts * 7).astype(int).astype(dtype))[["age", "debts"]]
    front = ColumnTransformer([("n", pre.StandardScaler(), ["age"])], remainder="passthrough")
    fitted = TransformedTargetRegressor(make_pipeline(front.set_output(transform="pandas"), last)).fit(frame, target)
    assert dtbdd.compare(fitted, fitted, replay=True)


@pytest.mark.parametrize("all_rounds", [False, True])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_replay_runs_the_rounds_that_were_read(library, all_rounds):
    frame, target = customers()
    pipeline = make_pipeline(pre.StandardScaler(), LAST[library]())
    fitted = TransformedTargetRegressor(pipeline).fit(frame[NUMBERS], target)
    booster = fitted.regressor_[-1]._Booster
    booster.best_iteration = 1
    model = dtbdd.load(fitted, all_rounds=all_rounds)
    assert (len(model.nodes.roots) == 4) == all_rounds
    assert "theirs" in replay(fitted, model, [[30.0, 20.0, 1.0]])[0]
    assert booster.best_iteration == 1


def test_an_imputer_that_fills_in_none_is_refused_by_name():
    frame = pd.DataFrame({"word": pd.Series([None, None, None, "a", "b"], dtype=object)})
    steps = SimpleImputer(strategy="most_frequent"), pre.OrdinalEncoder(), DecisionTreeRegressor()
    pipeline = make_pipeline(*steps).fit(frame, range(5))
    with pytest.raises(UnsupportedError, match="fills in None"):
        dtbdd.load(pipeline)
