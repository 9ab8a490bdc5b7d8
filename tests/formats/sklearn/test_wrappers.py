"""Wrappers and their exports against the real ones, and verdicts behind their links."""

import copy

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from skl2onnx import to_onnx
from sklearn import preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline

import dtbdd
from dtbdd.formats.native.snapshot import write_json
from tests.formats.edges import edge_rows, training_data
from tests.soak.wrappers import OPSETS, inner_model

pytestmark = pytest.mark.filterwarnings("ignore")
PLAIN = dtbdd.Domain(missing=False)


def data(kind, classes=0):
    return training_data(classes, nan=kind != "GradientBoosting")


def calibrated(kind="RandomForest", method="sigmoid", classes=2, folds=True):
    model = CalibratedClassifierCV(inner_model(kind, "Classifier"), method=method, cv=2, ensemble=folds)
    return model.fit(*data(kind, classes))


def values(model, rows):
    return model._on_rows(model.values_at, rows)


def held(estimator, X, method="predict", rtol=0):
    """Labels and outputs are the real ones next to every threshold, after a trip through a snapshot."""
    text = write_json(dtbdd.load(estimator))
    model = dtbdd.load(text.encode())
    rows = edge_rows(model, X)
    assert write_json(model) == text
    theirs = getattr(estimator, method)(rows).reshape(len(rows), -1)
    np.testing.assert_allclose(values(model, rows), theirs, rtol=rtol, atol=0)
    assert model.classes is None or (model.predict(rows) == estimator.predict(rows)).all()


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize(
    ("kind", "classes", "folds"),
    [
        ("RandomForest", 2, False),
        ("DecisionTree", 3, True),
        ("GradientBoosting", 2, True),
        ("HistGradientBoosting", 3, False),
        ("XGB", 2, True),
        ("LGBM", 2, False),
    ],
)
def test_calibrators(kind, classes, folds, method):
    held(calibrated(kind, method, classes, folds), data(kind)[0], "predict_proba")


@pytest.mark.parametrize("kind", ["RandomForest", "DecisionTree", "GradientBoosting", "XGB", "LGBM", "folds", "one"])
@pytest.mark.parametrize("positive", [0, 1])
def test_a_cut_off_at_a_value_that_occurs(kind, positive):
    X, y = data(kind, 2)
    wrapped = kind in ("folds", "one")
    inner = calibrated(folds=kind == "folds") if wrapped else inner_model(kind, "Classifier").fit(X, y)
    rows = edge_rows(dtbdd.load(inner), X)
    for method in filter(lambda name: hasattr(inner, name), ("predict_proba", "decision_function")):
        scores = getattr(inner, method)(X[:2])
        for score in scores[:, positive] if scores.ndim == 2 else scores * (2 * positive - 1):
            for cutoff in float(score), np.nextafter(np.float64(score), 9):
                settings = {"threshold": cutoff, "pos_label": positive, "response_method": method}
                wrapper = FixedThresholdClassifier(FrozenEstimator(inner), **settings).fit(X, y)
                model = dtbdd.load(write_json(dtbdd.load(wrapper)).encode())
                assert (model.predict(rows) == wrapper.predict(rows)).all()


def test_a_tuned_cut_off_is_lost_in_its_export():
    X, y = training_data(3)
    tuned = TunedThresholdClassifierCV(inner_model("GradientBoosting", "Classifier"), cv=2).fit(X, (y == 2) * 1)
    result = dtbdd.compare(tuned, to_onnx(tuned, X[:1].astype("f")), on="label", replay=True)
    assert "TunedThresholdClassifierCV: the cut-off differs" in [cause.summary for cause in result.causes]


@pytest.mark.parametrize("kind", ["DecisionTree", "XGB"])
@pytest.mark.parametrize("how", ["Standard", "MinMax", "Robust", "MaxAbs", "log1p expm1", "sqrt square", "square sqrt"])
def test_transformed_targets(kind, how):
    if " " in how:
        settings = dict(zip(("func", "inverse_func"), (getattr(np, name) for name in how.split()), strict=True))
    else:
        settings = {"transformer": getattr(preprocessing, how + "Scaler")()}
    X, y = data(kind)
    wrapper = TransformedTargetRegressor(inner_model(kind, "Regressor"), **settings)
    held(wrapper.fit(X, y + 9), X)
    held(MultiOutputRegressor(wrapper).fit(X, np.c_[y + 9, 99 - y]), X)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"func": lambda y: y + 1, "inverse_func": lambda y: y - 1}, "lambda"),
        ({"transformer": preprocessing.PowerTransformer()}, "PowerTransformer"),
        ({"func": lambda y: -y, "inverse_func": np.log, "check_inverse": False}, "log is NaN"),
    ],
)
def test_other_targets_are_refused_by_name(settings, name):
    wrapper = TransformedTargetRegressor(inner_model("DecisionTree", "Regressor"), **settings).fit(*training_data())
    with pytest.raises(dtbdd.Error, match=name):
        dtbdd.load(wrapper)


@pytest.mark.parametrize("settings", [{}, {"max_features": 2, "contamination": 0.2}, {"max_samples": 1}])
def test_isolation_forest(settings):
    X, _ = training_data(nan=True)
    forest = IsolationForest(**{"n_estimators": 3, "max_samples": 16, "random_state": 0} | settings)
    held(forest.fit(X), X, "decision_function")


@pytest.mark.parametrize(
    "how",
    [
        ("RandomForest", "sigmoid", 2, False),
        ("GradientBoosting", "sigmoid", 3, True),
        ("RandomForest", "isotonic", 2, True),
        ("RandomForest", "isotonic", 3, False),
        None,
    ],
)
def test_exports(how):
    X = training_data()[0].astype("f")
    estimator = calibrated(*how) if how else IsolationForest(n_estimators=3, max_samples=16, random_state=0).fit(X)
    options = {"zipmap": False} if how else None
    graph = to_onnx(estimator, X[:1], options=options, target_opset=OPSETS).SerializeToString()
    model = dtbdd.load(graph)
    rows = edge_rows(model, X).astype("f")
    labels, scores = onnxruntime.InferenceSession(graph).run(None, {"X": rows})
    np.testing.assert_allclose(values(model, rows), scores, rtol=0, atol=3e-7)
    assert (model.predict(rows) == labels.ravel()).all()
    result = dtbdd.compare(estimator, graph, on="score", domain=PLAIN, replay=how is None)
    if how and "isotonic" in how:
        assert "nearest point" in result.causes[0].summary
    else:
        assert (result.verdict, result.engine) == ("equivalent", "align")


@pytest.mark.parametrize("pipeline", [False, True])
def test_a_frame_with_categories_reaches_the_model_inside(pipeline):
    X, y = training_data(2)
    frame = pd.DataFrame({"size": X[:, 0], "city": pd.Categorical(np.array(list("pqrstuv"))[X[:, 3].astype(int)])})
    inner = inner_model("LGBM", "Classifier", count=12)
    if pipeline:
        steps = (
            (preprocessing.StandardScaler(), ["size"]),
            (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["city"]),
        )
        frame["city"] = np.where((X[:, 3] == 2) & (np.arange(len(X)) < 100), "a", frame["city"])  # In one fold only.
        inner = make_pipeline(make_column_transformer(*steps, sparse_threshold=0), inner)
    model = CalibratedClassifierCV(inner, cv=2).fit(frame, y)
    assert ("a" in dtbdd.load(model).schema.features[1].categories) == pipeline
    assert (values(dtbdd.load(model), frame) == model.predict_proba(frame)).all()
    result = dtbdd.compare(model, FixedThresholdClassifier(FrozenEstimator(model), threshold=0.1), replay=True)
    assert result.witness.left["differs"] == ["label"] and "theirs" in result.replay["right"][0]


@pytest.mark.parametrize(("factor", "verdict"), [(1 + 2e-8, "equivalent"), (1.001, "different")])
def test_a_calibrator_counts_by_its_outputs(factor, verdict):
    other = copy.deepcopy(model := calibrated())
    other.calibrated_classifiers_[1].calibrators[0].a_ *= factor
    if verdict == "equivalent":
        other.calibrated_classifiers_.reverse()
    found = dtbdd.diff(model, other, on="score")
    assert dtbdd.compare(model, other, on="score", engine="align").verdict == verdict
    X = data("RandomForest")[0]
    assert found.verdict == verdict
    assert 0 < np.abs(model.predict_proba(X) - other.predict_proba(X)).max() <= found.gap.upper * (1 + 1e-6)
    assert verdict == "equivalent" or found.result.causes[0].example.startswith("fold 1, the factor")
    assert "in the probabilities" in found._repr_html_()


def test_the_tolerance_holds_after_a_link_that_stretches():
    X, y = training_data()
    inner = inner_model("GradientBoosting", "Regressor")
    model = TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp).fit(X, y * 1e6)
    other = copy.deepcopy(model)
    other.regressor_.estimators_[0, 0].tree_.value[:] += 1e-4
    assert dtbdd.compare(model, other, tol=1e-2).verdict == "different"
    assert dtbdd.compare(model, other, tol=1e3).verdict == "equivalent"


def test_a_change_that_the_curve_flattens_is_no_difference():
    model = calibrated("DecisionTree", "isotonic", folds=False)
    fold, other = model.calibrated_classifiers_[0], copy.deepcopy(model)
    for each in model, other:
        curve = each.calibrated_classifiers_[0].calibrators[0]
        curve.X_thresholds_, curve.y_thresholds_ = np.array([0.4, 0.6]), np.array([0.1, 0.9])
        curve.X_min_, curve.X_max_ = curve.X_thresholds_
        curve._build_f(curve.X_thresholds_, curve.y_thresholds_)
    leaves = other.calibrated_classifiers_[0].estimator.tree_.value
    leaves[leaves > 0.7] = 0.65
    assert not dtbdd.compare(fold.estimator, other.calibrated_classifiers_[0].estimator)
    assert dtbdd.compare(model, other).verdict == "equivalent"


@pytest.mark.parametrize("on", ["score", "label"])
def test_a_changed_leaf_in_one_fold_is_never_proved_away(on):
    other = copy.deepcopy(model := calibrated("GradientBoosting"))
    tree = other.calibrated_classifiers_[1].estimator.estimators_[2, 0].tree_
    tree.value[-1] -= 50
    result = dtbdd.compare(model, other, on=on, engine="align")
    assert result.verdict == "different" and result.causes[0].kind == "leaf"


@pytest.mark.parametrize("one_hot", [2, 20])
def test_catboost_folds_that_met_other_categories(one_hot):
    X, y = training_data(2)
    frame = pd.DataFrame({"size": X[:, 0], "code": X[:, 3].astype(int), "rare": ["a"] * 9 + ["b"] * (len(X) - 9)})
    frame.loc[:20, "code"] = 77
    options = {"cat_features": (1, 2), "one_hot_max_size": one_hot, "max_ctr_complexity": 1}
    inner = CatBoostClassifier(8, depth=3, verbose=0, allow_writing_files=False, thread_count=1, **options)
    fitted = CalibratedClassifierCV(inner, cv=2).fit(frame, y)
    rows = pd.concat([frame, frame.assign(code=5000), frame.assign(code=77, rare="new")])
    model = dtbdd.load(write_json(dtbdd.load(fitted)).encode())
    np.testing.assert_allclose(values(model, rows), fitted.predict_proba(rows), rtol=1e-12)
