"""Soft votes, bags and fold means of any models, and preprocessors that were saved apart."""

import json

import joblib
import numpy as np
import onnxruntime
import pytest
from catboost import CatBoostClassifier
from imblearn.ensemble import BalancedBaggingClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import dtbdd
import ensembles
from dtbdd.cli.main import run
from dtbdd.errors import UnsupportedError, UsageError
from tests.formats.sklearn.pipelines import NUMBERS, check, columns, customers

pytestmark = pytest.mark.filterwarnings("ignore")
_FEW = {"n_estimators": 2, "max_depth": 2}
_QUIET = {"min_child_samples": 4, "verbose": -1, "n_jobs": 1}
MEMBERS = {
    "xgboost": lambda: XGBClassifier(**_FEW, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(**_FEW, **_QUIET),
    "catboost": lambda: CatBoostClassifier(**_FEW, verbose=0, thread_count=1, allow_writing_files=False),
    "forest": lambda: ensemble.RandomForestClassifier(**_FEW, random_state=0),
    "extra": lambda: ensemble.ExtraTreesClassifier(**_FEW, random_state=0),
    "boosting": lambda: ensemble.GradientBoostingClassifier(**_FEW, random_state=0),
    "scaled": lambda: make_pipeline(StandardScaler(), XGBClassifier(**_FEW, n_jobs=1)),
}


def vote(*names, **options):
    members = [(f"m{at}", MEMBERS[name]()) for at, name in enumerate(names)]
    return ensemble.VotingClassifier(members, voting="soft", **options)


def regressors():
    members = XGBRegressor(**_FEW, n_jobs=1), LGBMRegressor(**_FEW, **_QUIET), ensemble.RandomForestRegressor(**_FEW)
    return ensemble.VotingRegressor([*zip("abc", members, strict=True)])


MEANS = {
    "three libraries": (2, lambda: vote("xgboost", "lightgbm", "forest")),
    "three classes": (3, lambda: vote("catboost", "xgboost", "forest", "boosting")),
    "weighted": (2, lambda: vote("scaled", "boosting", weights=[2, 1])),
    "forests": (2, lambda: vote("forest", "extra")),
    "regressors": (0, regressors),
    "bag": (2, lambda: ensemble.BaggingClassifier(MEMBERS["xgboost"](), 3, max_features=2, random_state=0)),
    "balanced bag": (3, lambda: BalancedBaggingClassifier(n_estimators=2, max_samples=0.3, random_state=0)),
}


def data(classes=2, seed=0, rows=80):
    frame, target = customers(seed, rows)
    if classes:
        target = np.digitize(target, np.quantile(target, np.arange(1, classes) / classes))
    return frame, target


@pytest.mark.parametrize("name", MEANS)
def test_a_mean_is_the_real_one_and_goes_everywhere(name, tmp_path):
    classes, make = MEANS[name]
    frame, target = data(classes)
    rows = frame[NUMBERS]
    real = make().fit(rows, target)
    model = dtbdd.load(real)
    check(real, model, rows)
    outputs = real.predict_proba(rows) if classes else real.predict(rows)[:, None]
    np.testing.assert_allclose(model.linked(rows), outputs, rtol=0, atol=2e-7)
    dtbdd.save(model, tmp_path / "mean.json")
    assert dtbdd.compare(tmp_path / "mean.json", real, replay=True).bound == 0
    dtbdd.save(model, tmp_path / "mean.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "mean.onnx")
    inputs = session.get_inputs()
    feed = {port.name: (rows if len(inputs) == 1 else rows[[port.name]]).to_numpy() for port in inputs}
    np.testing.assert_allclose(session.run(None, feed)[-1], outputs, rtol=0, atol=2e-7)
    assert dtbdd.check(model, within=(-99, 99))
    assert dtbdd.vectors(model)


def test_sparse_zeros_are_missing_to_xgboost_alone():
    frame, target = data()
    front = columns("nan passthrough", "nan ignoring", sparse_threshold=1)
    pipeline = make_pipeline(front, vote("xgboost", "lightgbm")).fit(frame, target)
    check(pipeline, dtbdd.load(pipeline), frame)


@pytest.mark.parametrize(
    ("made", "cause"),
    [(vote("forest", "extra", weights=[1, 2]), "ties"), (vote("xgboost", "forest").set_params(voting="hard"), "hard")],
    ids=["weighted forests", "hard"],
)
def test_refusals(made, cause):
    frame, target = data()
    with pytest.raises(UnsupportedError, match=cause):
        dtbdd.load(made.fit(frame[NUMBERS], target))


def test_the_mean_of_folds(tmp_path, capsys):
    frame, target = data()
    rows = frame[NUMBERS]
    folds = [MEMBERS["lightgbm"]().fit(rows[at::3], target[at::3]) for at in range(3)]
    model = ensembles.mean(folds)
    np.testing.assert_allclose(model.linked(rows), np.mean([own.predict_proba(rows) for own in folds], axis=0))
    dtbdd.save(model, tmp_path / "mean.json")
    joblib.dump([fold.booster_ for fold in folds], tmp_path / "folds.pkl")
    command = ["compare", str(tmp_path / "folds.pkl"), str(tmp_path / "mean.json"), "--trust-pickle"]
    assert run(command) == 2
    assert "--mean" in capsys.readouterr().err
    assert run([*command, "--mean"]) == 0
    with pytest.raises(UsageError, match="same classes"):
        ensembles.mean([folds[0], LGBMRegressor(**_FEW, **_QUIET).fit(rows, target)])


def test_a_front_before_a_file_of_the_library(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = []
    for seed, name in enumerate(("old", "new")):
        front = columns("nan standard", "nan ignoring", sparse_threshold=1)
        pipeline = make_pipeline(front, MEMBERS["xgboost"]()).fit(*data(seed=seed, rows=150))
        joblib.dump(pipeline[0], f"{name}.pkl")
        pipeline[1].save_model(f"{name}.json")
        labels.append(pipeline.predict(data()[0]))
    data()[0].to_csv("rows.csv", index=False)
    command = [
        "diff",
        "old.json",
        "new.json",
        "--data",
        "rows.csv",
        "--json",
        "--front",
        "old.pkl",
        "--front",
        "new.pkl",
    ]
    assert run(command) == 2
    assert "--trust-pickle" in capsys.readouterr().err
    assert run([*command, "--trust-pickle", "--replay"]) == 0
    assert json.loads(capsys.readouterr().out)["data"]["flipped"] == np.flatnonzero(labels[0] != labels[1]).tolist()
    assert run(["compare", "old.json", "old.json", "--front", "old.pkl", "--front", "new.pkl", "--trust-pickle"]) == 1
    assert run(["compare", "old.json", "old.json", "--front", "old.pkl", "--trust-pickle"]) == 0
    assert run(["info", "old.json", "--front", "old.pkl", "--front", "new.pkl", "--trust-pickle"]) == 2
