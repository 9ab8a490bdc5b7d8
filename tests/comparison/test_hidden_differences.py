"""Trained models with numbers so large, or names so like positions, that a real difference could hide behind them."""

import copy

import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostRegressor
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor

import dtbdd

X = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)
FLAG, EFFECT = X[:, 0] > 1, X[:, 1].astype(float)
CATBOOST = {"iterations": 4, "depth": 2, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


@pytest.mark.parametrize("sentinel", [1e9, 1e20, 1e38])
def test_a_sentinel_in_every_tree_excuses_nothing_beside_it(sentinel):
    forest = RandomForestRegressor(3, max_depth=1, random_state=0)
    a, b = (copy.deepcopy(forest).fit(X, np.where(FLAG, sentinel, rest)) for rest in (0.001, -0.001))
    row = dtbdd.compare(a, b).witness.row
    assert a.predict([row]) != b.predict([row])


def test_float64_models_get_no_float32_step_of_large_leaves():
    a, b = (HistGradientBoostingRegressor(max_iter=5).fit(X, 1.7e9 + 3e6 * EFFECT + late) for late in (0, 256))
    assert not dtbdd.compare(a, b)


def test_a_base_that_two_float32_models_share_excuses_nothing():
    a = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(X, 1.7e9 + 3e6 * EFFECT)
    assert dtbdd.compare(a, a).tol < 1e-4


def test_rounding_past_a_given_tol_is_a_caveat_and_on_a_real_row_a_difference():
    model = GradientBoostingRegressor(n_estimators=20).fit(X, 1.7e9 + 20 * EFFECT)
    export = to_onnx(model, X[:1])  # In float32, every output is the base.
    assert [caveat.kind for caveat in dtbdd.compare(model, export, tol=100).caveats] == ["rounding"]
    assert not dtbdd.compare(model, export, tol=10, data=X)
    assert dtbdd.compare(model, model, tol=0, strict=True)


def test_catboost_columns_numbered_out_of_order_are_a_caveat():
    a = CatBoostRegressor(**CATBOOST).fit(X, EFFECT)
    b = CatBoostRegressor(**CATBOOST).fit(pd.DataFrame(X, columns=[1, 0, 2]), EFFECT)
    assert [caveat.kind for caveat in dtbdd.compare(a, b).caveats] == ["position"]


@pytest.mark.parametrize("classes", [2, 3])
def test_a_softmax_classifier_equals_its_booster(classes):
    model = xgboost.XGBClassifier(n_estimators=2, objective="multi:softmax", num_class=classes, n_jobs=1)
    model.fit(X, np.arange(len(X)) % classes)
    assert dtbdd.compare(model, model.get_booster())


def test_a_gap_covers_float64_inputs_although_one_model_casts_them():
    wide = HistGradientBoostingRegressor(max_iter=2).fit(X, EFFECT)
    narrow = GradientBoostingRegressor(n_estimators=2).fit(X, EFFECT)
    gap = dtbdd.max_gap(wide, narrow)
    assert gap.scope.dtype == "float64" and not gap.assumes
