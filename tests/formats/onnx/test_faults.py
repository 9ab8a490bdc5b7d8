"""Each kind of fault that today's exporters have, and faithful exports. The real libraries confirm witnesses."""

import catboost
import joblib
import lightgbm
import numpy as np
import onnx
import onnxmltools
import pytest
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from tests.formats.onnx.runtime import run

pytestmark = pytest.mark.filterwarnings("ignore")
random = np.random.default_rng(1)
X = np.c_[random.normal(size=(500, 3)), random.integers(0, 8, 500)].astype(np.float32)
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] % 3 - 1 + random.normal(size=500) / 2
TWO, THREE = (SIGNAL > 0.3) * 1, np.digitize(SIGNAL, [-0.5, 0.7])
TYPES = [("x", FloatTensorType([None, 4]))]
LIGHTGBM = {"n_estimators": 8, "num_leaves": 8, "verbose": -1, "n_jobs": 1}
XGBOOST = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1}


@pytest.fixture
def compare(cli, tmp_path):
    """Save both models as their users would, and run the command on the files."""

    def command(model, other, *options):
        paths = []
        for name, thing in ("left", model), ("right", other):
            paths.append(tmp_path / f"{name}.json")
            if isinstance(thing, onnx.ModelProto):
                paths[-1].write_bytes(thing.SerializeToString())
            elif isinstance(thing, lightgbm.LGBMModel):
                thing.booster_.save_model(paths[-1])
            elif isinstance(thing, xgboost.XGBModel):
                thing.save_model(paths[-1])
            else:
                joblib.dump(thing, paths[-1])
        return cli("compare", *paths, "--json", "--trust-pickle", "--jobs", 1, *options)

    return command


def witness(finished):
    assert (finished.code, finished.json["verdict"]) == (1, "different")
    return np.array([finished.json["witness"]["row"]], dtype=np.float64).astype(np.float32)


def real_gap(model, export, rows):
    ours = model.predict_proba(rows)[:, -1] if hasattr(model, "predict_proba") else model.predict(rows)
    return np.abs(ours - run(export, rows)[1][:, -1]).max()


def from_lightgbm(model):
    return onnxmltools.convert_lightgbm(model, initial_types=TYPES)


def test_a_forest_loses_the_side_that_nan_takes(compare):
    model = ensemble.RandomForestClassifier(5, max_depth=4, random_state=0).fit(X, TWO)
    export = to_onnx(model, X[:1])
    row = witness(compare(model, export))
    assert np.isnan(row).any()
    assert real_gap(model, export, row) > 1e-4
    assert compare(model, export, "--on", "score", "--no-missing").code == 0


def test_a_tied_vote_flips_in_float32(compare):
    model = ensemble.RandomForestClassifier(20, random_state=0).fit(X, TWO)
    export = to_onnx(model, X[:1])
    row = witness(compare(model, export, "--on", "label", "--no-missing"))
    assert model.predict_proba(row).tolist() == [[0.5, 0.5]]
    assert model.predict(row).tolist() != run(export, row)[0]


def test_swapped_class_names_change_the_scores_too(compare):
    model = ensemble.RandomForestClassifier(3, max_depth=2, random_state=0).fit(X, TWO)
    export = to_onnx(model, X[:1], options={"zipmap": False})
    next(entry for entry in export.graph.node[0].attribute if entry.name == "classlabels_int64s").ints.reverse()
    assert compare(model, export, "--on", "score", "--no-missing").code == 1


def test_pruning_keeps_labels_and_changes_scores(compare):
    full = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, TWO)
    pruned = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, TWO)
    tree = pruned.tree_
    left, right, label = tree.children_left, tree.children_right, tree.value[:, 0].argmax(axis=1)
    idle = (left >= 0) & (left[left] < 0) & (left[right] < 0) & (label[left] == label[right])
    left[idle] = right[idle] = -1
    assert compare(full, pruned, "--on", "label").code == 0
    row = witness(compare(full, pruned, "--on", "score"))
    assert (full.predict_proba(row) != pruned.predict_proba(row)).any()


def test_lightgbm_thresholds_move_where_no_sample_looks(compare):
    model = lightgbm.LGBMRegressor(**LIGHTGBM).fit(X, SIGNAL)
    export = from_lightgbm(model)
    assert real_gap(model, export, random.normal(size=(2000, 4)).astype(np.float32)) < 1e-5
    assert real_gap(model, export, witness(compare(model, export, "--on", "score"))) > 1e-4


@pytest.mark.parametrize(
    "settings",
    [{"zero_as_missing": True}, {"sigmoid": 2.0}, {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}],
    ids=lambda settings: next(iter(settings)),
)
def test_lightgbm_settings_are_lost(compare, settings):
    rows = np.round(X)  # Thresholds at halves survive the cast, so the setting is the only cause.
    model = lightgbm.LGBMClassifier(**LIGHTGBM, **settings).fit(rows, TWO)
    export = from_lightgbm(model)
    assert real_gap(model, export, witness(compare(model, export))) > 1e-4


def test_linear_leaves_are_refused_by_name(compare):
    model = lightgbm.LGBMRegressor(**LIGHTGBM, linear_tree=True).fit(X, SIGNAL)
    finished = compare(model, from_lightgbm(model))
    assert finished.code == 2
    assert "linear" in finished.json["error"]["message"]


def test_histogram_boosting_loses_its_categories(compare):
    model = ensemble.HistGradientBoostingRegressor(max_iter=5, categorical_features=[3]).fit(X, SIGNAL)
    export = to_onnx(model, X[:1])
    assert real_gap(model, export, witness(compare(model, export))) > 1e-4


def test_catboost_loses_its_bias_and_its_labels(tmp_path):
    def exported(target, **settings):
        model = catboost.CatBoostClassifier(
            5, depth=3, verbose=0, thread_count=1, allow_writing_files=False, **settings
        )
        model.fit(X, target).save_model(str(tmp_path / "model.onnx"), format="onnx")
        return model, onnx.load(tmp_path / "model.onnx")

    assert dtbdd.compare(*exported(TWO), jobs=1).verdict == "equivalent"
    assert dtbdd.compare(*exported(TWO, boost_from_average=True), jobs=1).verdict == "different"
    assert dtbdd.compare(*exported(TWO + 1), on="label", jobs=1).verdict == "different"


def test_xgboost_stops_at_its_best_round(compare):
    model = xgboost.XGBRegressor(**XGBOOST | {"n_estimators": 99}, learning_rate=0.8, early_stopping_rounds=3)
    model.fit(X[:300], SIGNAL[:300], eval_set=[(X[300:], SIGNAL[300:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert compare(model, onnxmltools.convert_xgboost(model, initial_types=TYPES), "--on", "score").code == 0


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (xgboost.XGBRegressor(**XGBOOST, feature_types=list("qqqc"), enable_categorical=True), SIGNAL),
        (xgboost.XGBRegressor(**XGBOOST, objective="count:poisson"), np.exp(SIGNAL / 3)),
        (xgboost.XGBClassifier(**XGBOOST), TWO),
        (xgboost.XGBClassifier(**XGBOOST), THREE),
    ],
    ids=["categories", "poisson", "two", "three"],
)
def test_faithful_xgboost_exports_are_proved(compare, model, target):
    export = onnxmltools.convert_xgboost(model.fit(X, target), initial_types=TYPES)
    assert compare(model, export, "--on", "score").code == 0


@pytest.mark.parametrize("target", [TWO, THREE], ids=["two", "three"])
@pytest.mark.parametrize(
    "model",
    [
        ensemble.GradientBoostingRegressor(n_estimators=8, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=8, random_state=0),
        ensemble.AdaBoostClassifier(n_estimators=8, random_state=0),
        ensemble.BaggingClassifier(n_estimators=5, max_features=3, random_state=0),
        ensemble.ExtraTreesClassifier(5, max_depth=4, random_state=0),
        DecisionTreeClassifier(max_depth=5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_faithful_scikit_learn_exports_are_proved(compare, model, target):
    assert compare(model.fit(X, target), to_onnx(model, X[:1]), "--on", "score", "--no-missing").code == 0
