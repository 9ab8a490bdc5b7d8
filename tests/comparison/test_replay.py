import json
import math
import sys
from dataclasses import replace

import catboost
import joblib
import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import pytest
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd
from dtbdd.errors import InputError, InternalError
from dtbdd.formats.real_library import replay
from tests.formats.edges import edge_rows, training_data

CATBOOST = {"iterations": 4, "depth": 3, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
LIGHTGBM = {"n_estimators": 4, "num_leaves": 5, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}
FEW = {"n_estimators": 3, "max_depth": 3}
VOTERS = [(str(depth), DecisionTreeClassifier(max_depth=depth)) for depth in (1, 2, 3)]
pytestmark = pytest.mark.filterwarnings("ignore")


def checked(source, X, library, **options):
    model = dtbdd.load(source, trust_pickle=True, **options)
    rows = edge_rows(model, X[:4])
    results = replay(source, model, rows[:: len(rows) // 12 + 1].tolist(), by_code=True)
    for result in results:
        assert result["library"].startswith(library)
        assert ("label" in result["theirs"]) == (model.classes is not None)
        assert bool(result["theirs"].keys() - {"label"}) == bool(model.outputs)
    json.dumps(results)
    return results


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (DecisionTreeRegressor(max_depth=3), 0),
        (make_pipeline(DecisionTreeClassifier(max_depth=3)), 3),
        (ensemble.RandomForestClassifier(n_jobs=2, **FEW), 2),
        (ensemble.GradientBoostingClassifier(**FEW), 2),
        (ensemble.AdaBoostClassifier(n_estimators=3), 3),
        (ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=3, categorical_features=[3]), 0),
        (ensemble.VotingClassifier(VOTERS), 3),
        (ensemble.VotingClassifier(VOTERS, weights=[1, 2, 2]), 3),
    ],
)
def test_scikit_learn(estimator, classes, tmp_path):
    X, y = training_data(classes)
    before = estimator.fit(X, y).get_params(deep=False)
    joblib.dump(estimator, tmp_path / "model")
    assert checked(estimator, X, "scikit-learn")[0] == checked(tmp_path / "model", X, "scikit-learn")[0]
    assert estimator.get_params(deep=False) == before


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (0, {"missing": 0}),
        (2, {}),
        (2, {"booster": "dart", "rate_drop": 0.5}),
        (3, {"objective": "multi:softmax"}),
        (3, {}),
    ],
)
def test_xgboost(classes, options, tmp_path):
    X, y = training_data(classes, nan=True)
    estimator = (xgboost.XGBClassifier if classes else xgboost.XGBRegressor)(**FEW, **options).fit(X, y)
    estimator.get_booster().best_iteration = 1
    estimator.save_model(tmp_path / "model.ubj")
    (tmp_path / "bom.json").write_bytes(b"\xef\xbb\xbf" + estimator.get_booster().save_raw("json"))
    for source in estimator, estimator.get_booster(), tmp_path / "model.ubj", tmp_path / "bom.json":
        checked(source, X, "xgboost")
    checked(estimator, X, "xgboost", all_rounds=True)


@pytest.mark.parametrize("options", [{}, {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_lightgbm(classes, options, tmp_path):
    X, y = training_data(classes, nan=True)
    estimator = (lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor)(**LIGHTGBM, **options).fit(X, y * 10)
    estimator.booster_.save_model(tmp_path / "model.txt")
    for source in estimator, estimator.booster_, tmp_path / "model.txt":
        checked(source, X, "lightgbm")


@pytest.mark.parametrize("labels", [None, [10, 20], [False, True], [0.5, 1.5], ["c", "a", "b"]])
def test_catboost(labels, tmp_path):
    X, y = training_data(len(labels or ()), nan=True)
    kind = catboost.CatBoostClassifier if labels else catboost.CatBoostRegressor
    estimator = kind(**CATBOOST).fit(X, np.array(labels)[y] if labels else y)
    estimator.save_model(tmp_path / "model.json", format="json")
    estimator.save_model(tmp_path / "model.cbm")
    for source in [estimator, tmp_path / "model.json"] + [tmp_path / "model.cbm"] * (labels is None):
        checked(source, X, "catboost")


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("labels", [None, [10, 20], ["c", "a", "b"]])
def test_onnx(labels, zipmap, tmp_path):
    X, y = training_data(len(labels or ()))
    y = np.array(labels)[y] if labels else y
    forest = (ensemble.RandomForestClassifier if labels else ensemble.RandomForestRegressor)(**FEW).fit(X, y)
    options = {"zipmap": zipmap, "output_class_labels": not zipmap and labels == [10, 20]} if labels else None
    checked(skl2onnx.to_onnx(forest, X[:1].astype(np.float32), options=options), X, "onnxruntime")
    boosted = (lightgbm.LGBMClassifier if labels else lightgbm.LGBMRegressor)(**LIGHTGBM).fit(X, y)
    types = [("X", FloatTensorType([None if zipmap else 1, 4]))]
    (tmp_path / "model").write_bytes(
        onnxmltools.convert_lightgbm(boosted, "m", types, zipmap=zipmap).SerializeToString()
    )
    checked(tmp_path / "model", X, "onnxruntime")


@pytest.mark.parametrize(
    ("estimator", "others"),
    [
        (ensemble.HistGradientBoostingRegressor(max_iter=3), ["unseen", math.nan]),
        (lightgbm.LGBMRegressor(min_data_per_group=5, **LIGHTGBM), ["unseen", math.nan]),
        (xgboost.XGBRegressor(enable_categorical=True, **FEW), [math.nan]),
        (catboost.CatBoostRegressor(cat_features=["word", "number"], one_hot_max_size=9, **CATBOOST), ["unseen"]),
    ],
)
def test_categories_by_value(estimator, others):
    X, y = training_data()
    words = pd.Categorical.from_codes(X[:, 3].astype(int), list("gfedcba"))
    frame = pd.DataFrame({"a size": X[:, 0], "word": words, "number": pd.Categorical((X[:, 1] > 0) * 7 + 1)})
    model = dtbdd.load(estimator.fit(frame, y))
    rows = [[0.5, word, number] for word in ["a", "b", "g", *others] for number in (1, 8)]
    values = [result["ours"]["values"][0] for result in replay(estimator, model, rows, by_code=False)]
    assert values == model.predict([dict(zip(model.feature_names, row, strict=True)) for row in rows]).tolist()


def test_a_mismatch_is_an_error():
    X, y = training_data(2)
    estimator = xgboost.XGBClassifier(**FEW).fit(X, y)
    model = dtbdd.load(estimator)
    for wrong, part in (replace(model, base=model.base + 1e-4), "scores"), (replace(model, classes=(1, 0)), "label"):
        with pytest.raises(InternalError, match=f"xgboost .* gives the {part}"):
            replay(estimator, wrong, X[:1].tolist(), by_code=False)
    with pytest.raises(InputError, match="3 values"):
        replay(estimator, model, [[1, 2, 3]], by_code=False)


def test_without_a_library_the_reason_is_given(tmp_path, monkeypatch):
    tree = dtbdd.parse("p(yes, no)")
    (result,) = replay(tree, tree, [[1]], by_code=False)
    assert result["ours"] == {"label": "yes"}
    assert "no library" in result["skipped"]
    xgboost.XGBRegressor(**FEW).fit(*training_data()).save_model(tmp_path / "model.json")
    monkeypatch.setitem(sys.modules, "xgboost", None)
    (result,) = replay(tmp_path / "model.json", dtbdd.load(tmp_path / "model.json"), [[0, 0, 0, 0]], by_code=False)
    assert result["skipped"] == "xgboost is not installed"
