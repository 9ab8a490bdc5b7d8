"""The reader against onnxruntime, on what the real exporters write."""

import catboost
import lightgbm
import numpy as np
import onnx
import onnxmltools
import pandas as pd
import pytest
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import ensemble as e
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from dtbdd import load
from dtbdd.errors import UnsupportedError
from tests.formats.onnx.runtime import check

pytestmark = pytest.mark.filterwarnings("ignore")
random = np.random.default_rng(0)
X = np.c_[random.normal(size=(400, 3)), random.integers(0, 40, 400)].astype(np.float32)
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] % 3 - 1 + random.normal(size=400) / 2
TWO, THREE, POSITIVE = (SIGNAL > 0.3) * 1, np.digitize(SIGNAL, [-0.5, 0.7]), np.exp(SIGNAL / 3)
GAPPY = np.where(random.random(X.shape) < 0.1, np.nan, X)
TYPES = [("x", FloatTensorType([None, 4]))]
TREE, FOREST = DecisionTreeClassifier(max_depth=4), e.RandomForestClassifier(6, max_depth=4, random_state=0)
MEMBERS = [(str(depth), DecisionTreeClassifier(max_depth=depth, random_state=0)) for depth in (2, 3, 5)]
CLASSIFIERS = {
    "tree": TREE,
    "forest": e.RandomForestClassifier(10),
    "extra": e.ExtraTreesClassifier(4, max_depth=4),
    "boosting": e.GradientBoostingClassifier(n_estimators=5),
    "histogram": e.HistGradientBoostingClassifier(max_iter=4),
    "bagging": e.BaggingClassifier(n_estimators=6, max_features=3),
    "adaboost": e.AdaBoostClassifier(TREE, n_estimators=5),
    "soft": e.VotingClassifier(MEMBERS, voting="soft", weights=np.array([1, 2, 4]), flatten_transform=False),
    "hard": e.VotingClassifier(MEMBERS, weights=np.array([1, 2, 3]), flatten_transform=False),
}


def fitted(model, rows, target):
    model, seeds = clone(model), [name for name in model.get_params() if name.endswith("random_state")]
    return model.set_params(**dict.fromkeys(seeds, 0)).fit(rows, target)


@pytest.mark.parametrize("target", [TWO * 5 + 2, THREE, np.array(["b", "a"])[TWO]], ids=["two", "three", "words"])
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_scikit_learn_classifiers(kind, target):
    check(to_onnx(fitted(CLASSIFIERS[kind], X, target), X[:1]))


@pytest.mark.parametrize("target", [TWO, THREE], ids=["two", "three"])
@pytest.mark.parametrize("options", [{"zipmap": False}, {"zipmap": "columns"}, {"raw_scores": True}], ids=str)
@pytest.mark.parametrize("kind", ["boosting", "adaboost"])
def test_scikit_learn_options(kind, options, target):
    check(to_onnx(fitted(CLASSIFIERS[kind], X, target), X[:1], options=options))


@pytest.mark.parametrize("target", [TWO, THREE], ids=["two", "three"])
def test_members_that_are_forests(target):
    vote = e.VotingClassifier(
        [("a", FOREST), ("b", TREE)], voting="soft", weights=np.array([2, 1]), flatten_transform=False
    )
    for model in vote, e.BaggingClassifier(FOREST, 3):
        check(to_onnx(fitted(model, X, target), X[:1]), exact=False)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize(
    "model",
    [
        e.RandomForestRegressor(5),
        e.GradientBoostingRegressor(n_estimators=5),
        e.HistGradientBoostingRegressor(max_iter=3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learn_regressors(model, dtype):
    rows = (X * 10).astype(dtype)
    proto = to_onnx(fitted(model, rows, SIGNAL), rows[:1])
    proto.graph.output[0].type.tensor_type.elem_type = 1  # The exporter's declaration does not load for doubles.
    check(proto)


@pytest.mark.parametrize("target", [TWO, THREE], ids=["two", "three"])
def test_ties_in_double_precision(target):
    proto = to_onnx(fitted(e.RandomForestClassifier(20), X, target), X[:1], options={"zipmap": False})
    proto.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    check(proto)


def test_combined_regressors():
    boosted, both = e.GradientBoostingRegressor(n_estimators=3), np.c_[SIGNAL, POSITIVE]
    vote = e.VotingRegressor([("a", boosted), ("b", DecisionTreeRegressor()), ("c", e.RandomForestRegressor(3))])
    check(to_onnx(fitted(vote, X, SIGNAL), X[:1]), exact=False)
    check(to_onnx(fitted(e.BaggingRegressor(max_features=2), X, SIGNAL), X[:1]), exact=False)
    check(to_onnx(fitted(MultiOutputRegressor(boosted), X, both), X[:1]))
    check(to_onnx(fitted(e.RandomForestRegressor(3), X, both), X[:1]))


def test_an_input_per_column_names_the_features():
    frame = pd.DataFrame(X, columns=list("abcd"))
    pipeline = make_pipeline(ColumnTransformer([("all", "passthrough", list("dbca"))]), TREE)
    assert check(to_onnx(fitted(pipeline, frame, TWO), frame[:1])).feature_names == tuple("abcd")


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (make_pipeline(PCA(2), TREE), "MatMul"),
        (e.AdaBoostRegressor(n_estimators=3), "is not modelled"),
        (e.VotingClassifier([("a", FOREST), ("b", TREE)], flatten_transform=False), "not single trees"),
    ],
)
def test_refusals(model, named):
    with pytest.raises(UnsupportedError, match=named):
        load(to_onnx(fitted(model, X, TWO), X[:1]))


RF = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}


@pytest.mark.parametrize("categorical", [[], [3]], ids=["numeric", "categorical"])
@pytest.mark.parametrize(
    ("target", "settings", "options"),
    [
        (TWO, {}, {}),
        (TWO, {}, {"zipmap": False}),
        (TWO, RF, {}),
        (THREE, {}, {}),
        (SIGNAL, {"zero_as_missing": True}, {}),
        (SIGNAL, RF, {}),
        (SIGNAL, {}, {"split": 2}),
        (POSITIVE, {"objective": "poisson"}, {}),
    ],
)
def test_lightgbm(target, settings, options, categorical):
    kind = lightgbm.LGBMClassifier if target.dtype.kind == "i" else lightgbm.LGBMRegressor
    model = kind(n_estimators=6, verbose=-1, n_jobs=1, min_data_per_group=3, cat_smooth=1, **settings)
    model.fit(GAPPY, target, categorical_feature=categorical)
    check(onnxmltools.convert_lightgbm(model, initial_types=TYPES, **options), exact="split" not in options)


@pytest.mark.parametrize("types", [None, list("qqqc")], ids=["numeric", "categorical"])
@pytest.mark.parametrize(
    ("target", "objective"),
    [
        (TWO, None),
        (THREE, None),
        (SIGNAL, "reg:squarederror"),
        (POSITIVE, "count:poisson"),
        (TWO * 1.0, "reg:logistic"),
    ],
)
def test_xgboost(target, objective, types):
    kind = xgboost.XGBClassifier if objective is None else xgboost.XGBRegressor
    settings = {"objective": objective} if objective else {}
    model = kind(n_estimators=5, max_depth=3, n_jobs=1, feature_types=types, enable_categorical=True, **settings)
    check(onnxmltools.convert_xgboost(model.fit(GAPPY, target), initial_types=TYPES))


@pytest.mark.parametrize(
    ("target", "settings"), [(TWO, {}), (TWO * 10 + 10, {"boost_from_average": True}), (THREE, {}), (SIGNAL, {})]
)
def test_catboost(target, settings, tmp_path):
    kind = catboost.CatBoostClassifier if target.dtype.kind == "i" else catboost.CatBoostRegressor
    model = kind(5, depth=3, verbose=0, thread_count=1, allow_writing_files=False, **settings).fit(GAPPY, target)
    model.save_model(str(tmp_path / "model.onnx"), format="onnx")
    check(onnx.load(tmp_path / "model.onnx"))
