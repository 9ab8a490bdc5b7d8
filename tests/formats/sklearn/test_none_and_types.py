"""Pipelines that part only on None, or on the types of a frame's columns."""

import copy

import category_encoders
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from feature_engine import encoding, imputation, outliers
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd
from dtbdd.errors import UnsupportedError

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = pd.DataFrame({"city": pd.Series(["Ayr", "Bath", "Hull", np.nan] * 3, dtype=object), "age": np.arange(12.0)})
LABELS = np.array([0, 1, 2, 1] * 3)
WITH_NONE = ROWS.assign(city=pd.Series(["Ayr", None] * 6, dtype=object))
CATBOOST = {"iterations": 3, "depth": 2, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


def leaving_none():
    return SimpleImputer(strategy="constant", fill_value="Bath").set_output(transform="pandas")


def filling_none():
    return imputation.CategoricalImputer(fill_value="Bath")


def on_city(*steps, last=None, target=LABELS):
    front = make_column_transformer((make_pipeline(*steps), ["city"]))
    return make_pipeline(front, last or DecisionTreeClassifier(random_state=0)).fit(ROWS, target)


def answers(pipeline, rows):
    try:
        return pipeline.predict(rows).tolist()
    except Exception:
        return None


ENCODERS = {
    "raises on None alone": lambda: encoding.CountFrequencyEncoder(unseen="encode"),
    "has a code for None": category_encoders.OrdinalEncoder,
    "takes None as unseen": lambda: OneHotEncoder(handle_unknown="ignore", sparse_output=False),
}


@pytest.mark.parametrize("name", ENCODERS)
def test_none_that_passes_an_imputer(name, tmp_path):
    leaving, filling = (on_city(imputer(), ENCODERS[name]()) for imputer in (leaving_none, filling_none))
    assert answers(leaving, WITH_NONE) != answers(filling, WITH_NONE)
    dtbdd.save(leaving, tmp_path / "leaving.json")
    leaving, filling = dtbdd.load(tmp_path / "leaving.json"), dtbdd.load(filling)
    assert dtbdd.compare(leaving, filling).witness.input["city"] is None
    assert dtbdd.diff(leaving, filling, WITH_NONE, max_flips=0).gate.status == "exceeded"
    assert dtbdd.compare(leaving, filling, domain=dtbdd.Domain(missing=False))


def test_none_that_an_encoder_rejects_is_no_unseen_word():
    strict, lenient = (
        on_city(leaving_none(), category_encoders.OrdinalEncoder(handle_missing=way)) for way in ("error", "value")
    )
    assert answers(strict, WITH_NONE) is None and answers(lenient, WITH_NONE)
    assert dtbdd.compare(strict, lenient).witness.input["city"] is None


def test_none_that_reaches_catboost():
    leaving, filling = (
        on_city(imputer(), last=CatBoostClassifier(cat_features=[0], one_hot_max_size=5, **CATBOOST))
        for imputer in (leaving_none, filling_none)
    )
    assert answers(leaving, WITH_NONE) is None and answers(filling, WITH_NONE)
    assert dtbdd.compare(leaving, filling).witness.input["city"] is None


def test_a_vote_whose_members_take_none_in_two_ways_is_refused():
    members = [
        (imputer.__name__, on_city(imputer(), ENCODERS["takes None as unseen"](), last=DecisionTreeRegressor()))
        for imputer in (leaving_none, filling_none)
    ]
    with pytest.raises(UnsupportedError, match="takes None as NaN and another"):
        dtbdd.load(VotingRegressor(members).fit(ROWS, LABELS == 1))


def test_a_type_that_depends_on_the_batch_gives_no_green_on_float32():
    rows = pd.DataFrame({"age": np.linspace(1, 9, 40)})
    plain = make_pipeline(imputation.ArbitraryNumberImputer(0.1), StandardScaler(), DecisionTreeClassifier())
    plain.fit(rows, np.arange(40) % 2)
    capper = outliers.ArbitraryOutlierCapper({"age": np.float64(1000.1)}, missing_values="ignore").fit(rows)
    narrow = rows.astype(np.float32)
    assert capper.transform(narrow).age.dtype != capper.transform(narrow * 200).age.dtype
    capped = copy.deepcopy(plain)
    capped.steps.insert(1, ("cap", capper))
    plain, capped = dtbdd.load(plain), dtbdd.load(capped)
    finite = {"age": {"min": -1e6, "max": 1e6}}
    result = dtbdd.compare(plain, capped, domain=dtbdd.Domain(features=finite))
    assert result.verdict == "unknown" and "--dtype float64" in result.reason
    assert dtbdd.compare(plain, capped, domain=dtbdd.Domain(features=finite, dtype="float64"))
    assert dtbdd.compare(plain, plain)
    assert dtbdd.diff(plain, capped, narrow, max_flips=0).gate.status == "undecided"
    assert dtbdd.diff(plain, capped, rows, max_flips=0).gate


def test_catboost_with_categories_behind_an_array_of_numbers_is_refused():
    rows = pd.DataFrame({"code": LABELS, "age": np.arange(12)})
    front = make_column_transformer(("passthrough", ["code", "age"]))
    pipeline = make_pipeline(front, CatBoostClassifier(cat_features=[0], **CATBOOST)).fit(rows, LABELS)
    assert answers(pipeline, rows.assign(age=0.5)) is None
    with pytest.raises(UnsupportedError, match="CatBoost with categorical features behind steps that give an array"):
        dtbdd.load(pipeline)


def test_truth_values_with_gaps_are_refused_by_name_and_run():
    rows = pd.DataFrame({"owns": [True, False, np.nan] * 4})
    old, new = (
        make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(rows, np.arange(12) % 3 == at) for at in (0, 2)
    )
    with pytest.raises(UnsupportedError, match="OneHotEncoder was fitted on truth values.* in owns"):
        dtbdd.load(old)
    assert (
        list(dtbdd.diff(old, new, rows).flipped_rows) == np.flatnonzero(old.predict(rows) != new.predict(rows)).tolist()
    )
    assert dtbdd.compare(old, copy.deepcopy(old)).level == "shared"
