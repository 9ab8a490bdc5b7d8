import joblib
import numpy as np
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, export_text

import dtbdd
from dtbdd.errors import UnsupportedError, UsageError


def data(seed, rows=600, nan=0.1):
    generator = np.random.default_rng(seed)
    X = generator.integers(0, 8, (rows, 3)) / 2
    y = np.array(["no", "yes", "maybe"])[(X[:, 0] + X[:, 1] + generator.normal(size=rows) > 3) + (X[:, 2] > 3) * 1]
    X[generator.random(X.shape) < nan] = np.nan
    return pd.DataFrame(X, columns=["a", "b", "c"]), y


X, Y = data(0)
PROBES = data(1, 5000, 0.2)[0]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ExtraTreeClassifier])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_classifier_keeps_its_labels_and_statistics(kind, criterion, exact):
    original = kind(max_depth=5, criterion=criterion, random_state=0).fit(X, Y)
    nodes = original.tree_.node_count
    smaller = dtbdd.simplify(original, exact, on="label", as_estimator=True)
    assert type(smaller) is kind and smaller.tree_.node_count < nodes == original.tree_.node_count
    assert (smaller.predict(PROBES) == original.predict(PROBES)).all()
    assert np.allclose(smaller.predict_proba(PROBES).sum(axis=1), 1)
    assert smaller.tree_.n_node_samples[0] == len(X)
    assert smaller.tree_.impurity[0] == pytest.approx(original.tree_.impurity[0])
    assert smaller.feature_importances_.sum() == pytest.approx(1)
    assert smaller.get_depth() == smaller.decision_path(PROBES).sum(axis=1).max() - 1
    assert export_text(smaller)


def test_probabilities_stay_unless_given_up():
    original = DecisionTreeClassifier(random_state=0).fit(X, Y)
    smaller = dtbdd.simplify(original, as_estimator=True)
    assert (smaller.predict_proba(PROBES) == original.predict_proba(PROBES)).all()
    assert dtbdd.simplify(original).outputs == 3 and dtbdd.simplify(original, on="label").outputs == 0


@pytest.mark.parametrize("outputs", [1, 2])
def test_regressors(outputs):
    targets = np.column_stack([Y == "yes", Y == "no"])[:, :outputs] * 1.0
    original = DecisionTreeRegressor(random_state=0).fit(X, targets)
    smaller = dtbdd.simplify(original, as_estimator=True)
    assert (smaller.predict(PROBES) == original.predict(PROBES)).all()
    assert smaller.tree_.impurity[0] == pytest.approx(original.tree_.impurity[0])
    with pytest.raises(UsageError, match="regressor"):
        dtbdd.simplify(original, on="label")


@pytest.mark.parametrize("kind", [RandomForestClassifier, GradientBoostingClassifier, AdaBoostClassifier])
def test_the_labels_of_a_small_ensemble_become_one_tree(kind):
    ensemble, probes = kind(n_estimators=5, random_state=0).fit(X.fillna(0), Y), PROBES.fillna(1.25)
    assert (dtbdd.simplify(ensemble, on="label").predict(probes) == ensemble.predict(probes)).all()
    with pytest.raises(UnsupportedError, match="--on label"):
        dtbdd.simplify(ensemble)
    with pytest.raises(UsageError, match=kind.__name__):
        dtbdd.simplify(ensemble, on="label", as_estimator=True)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_the_onnx_export_of_a_tree_counts_as_a_tree(kind):
    rows = X.fillna(0).to_numpy(np.float32)
    exports = [to_onnx(kind(max_depth=depth, random_state=0).fit(rows, (Y == "yes") * 1), rows) for depth in (4, 2, 4)]
    assert dtbdd.compare(exports[0], dtbdd.simplify(exports[0]))
    assert dtbdd.dedupe(exports).classes == [[0, 2], [1]]


def test_command(cli, tmp_path):
    original = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, Y)
    source, output = tmp_path / "a.joblib", tmp_path / "b.joblib"
    joblib.dump(original, source)
    assert "--trust-pickle" in cli("simplify", source, "-o", output).err
    assert cli("simplify", source, "-o", output, "--on", "label", "--trust-pickle").code == 0
    assert (joblib.load(output).predict(PROBES) == original.predict(PROBES)).all()
    assert "where NaN goes" in cli("simplify", source, "--trust-pickle").err
    printed = dtbdd.parse(cli("simplify", source, "--trust-pickle", "--on", "label", "--no-missing").out)
    assert (printed.predict(PROBES.dropna()) == original.predict(PROBES.dropna())).all()
