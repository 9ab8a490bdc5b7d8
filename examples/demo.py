"""A tour on real models: a pipeline, an export whose fault a test misses, a faithful one, reshaped trees, votes and C.

Run it with `make demo`. The models stay in build/demo, or in the folder given, so that each command can be repeated.
"""

import copy
import os
import shlex
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import joblib
import lightgbm
import m2cgen
import numpy as np
import onnxmltools
import onnxruntime
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from dtbdd.trees.cleaning import clean
from dtbdd.trees.nodes import Nodes
from ensembles import Majority

EQUIVALENT, DIFFERENT = 0, 1


def heading(text: str) -> None:
    print(f"\n{text}\n{'=' * len(text)}")


def show(arguments: str, expected: int) -> None:
    """Show a command and run it. The demo fails if the verdict is not the one that its text tells of."""
    print(f"\n$ dtbdd {arguments}", flush=True)
    command = [sys.executable, "-c", "from dtbdd.cli.main import main; main()", *shlex.split(arguments)]
    if (code := subprocess.run(command).returncode) != expected:
        sys.exit(f"the demo expected exit code {expected}, not {code}")


def run_onnx(path: str, rows: np.ndarray) -> np.ndarray:
    """The second class's probability."""
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: rows})[1][:, 1]


def pipeline() -> None:
    heading("1. A pipeline and its export")
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X = X[["age", "sex", "bmi", "bp"]].assign(sex=X.sex.map({1: "first", 2: "second"}).astype(object))
    steps = [("numbers", StandardScaler(), ["age", "bmi", "bp"]), ("words", OneHotEncoder(), ["sex"])]
    model = make_pipeline(ColumnTransformer(steps), GradientBoostingRegressor(random_state=0)).fit(X, y)
    joblib.dump(model, "pipeline.joblib")
    floats = dict.fromkeys(["age", "bmi", "bp"], np.float32)
    Path("pipeline.onnx").write_bytes(to_onnx(model, X[:1].astype(floats)).SerializeToString())
    print("A scaler, a one-hot encoder and gradient boosting on the diabetes data, exported by skl2onnx.")
    show("compare pipeline.joblib pipeline.onnx --trust-pickle --replay", DIFFERENT)
    print("\nThe way out is a graph that is proved to be the same function.")
    show("convert pipeline.joblib --trust-pickle -o exact.onnx", EQUIVALENT)


def exports() -> None:
    X, y = load_breast_cancer(return_X_y=True)
    X = X[:, -10:]  # Ten of the thirty columns, so that a row fits on the screen.
    train, test, target, _ = train_test_split(X.astype(np.float32), y, random_state=0)

    heading("2. An export that gets every label of a sample right, and is wrong")
    model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(train, target)
    model.booster_.save_model("lightgbm.txt")
    export = onnxmltools.convert_lightgbm(
        model, initial_types=[("x", FloatTensorType([None, X.shape[1]]))], zipmap=False
    )
    Path("lightgbm.onnx").write_bytes(export.SerializeToString())
    sample = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), (100_000, X.shape[1])).astype(np.float32)
    print("LightGBM on the breast cancer data, exported by onnxmltools. The usual check:")
    for name, rows in ("held-out", test), ("random", sample):
        ours, theirs = model.predict_proba(rows)[:, 1], run_onnx("lightgbm.onnx", rows)
        flips, gap = np.count_nonzero((ours > 0.5) != (theirs > 0.5)), np.abs(ours - theirs).max()
        print(f"  {len(rows):,} {name} rows: {flips} labels differ, and probabilities by at most {gap:.2g}")
    show("compare lightgbm.txt lightgbm.onnx", DIFFERENT)
    row = np.array([dtbdd.compare("lightgbm.txt", "lightgbm.onnx").witness.row], dtype=np.float32)
    ours, theirs = model.predict_proba(row)[0, 1], run_onnx("lightgbm.onnx", row)[0]
    print(f"\nOn that input LightGBM itself gives the probability {ours:.3f}, and onnxruntime {theirs:.3f}.")

    heading("3. An export that is faithful, with a proof")
    X, y = load_diabetes(return_X_y=True)
    boosted = GradientBoostingRegressor(random_state=0).fit(X, y)
    joblib.dump(boosted, "boosting.joblib")
    Path("boosting.onnx").write_bytes(to_onnx(boosted, X[:1].astype(np.float32)).SerializeToString())
    print("scikit-learn's gradient boosting on the diabetes data, exported by skl2onnx.")
    show("compare boosting.joblib boosting.onnx --trust-pickle", EQUIVALENT)


def reshaped(tree: dtbdd.Tree) -> dtbdd.Tree:
    """The same function in another shape: the last test comes first, with a pruned copy of the tree on each side."""
    nodes = tree.nodes.tolist()
    last = nodes[np.flatnonzero(tree.nodes.split >= 0)[-1]]
    label, values = (np.concatenate([column[:1], column, column]) for column in (tree.label, tree.values))
    return clean(replace(tree, nodes=Nodes.of([last, *nodes, *nodes]), label=label, values=values))


def trees() -> None:
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X = X.filter(like="worst")

    heading("4. A tree, a reshaped copy, and a copy with one threshold nudged")
    model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
    joblib.dump(model, "tree.joblib")
    tree = dtbdd.load(model)
    dtbdd.save(other := reshaped(tree), "reshaped.json")
    nudged = copy.deepcopy(model)
    nudged.tree_.threshold[0] += 0.001
    joblib.dump(nudged, "nudged.joblib")
    changed = np.count_nonzero(model.predict(X) != nudged.predict(X))
    print(f"A tree of {tree.size} splits on the breast cancer data. Its reshaped copy has {other.size}.")
    print(f"The nudge changes {changed} of the {len(X)} predictions on that data.")
    show("compare tree.joblib reshaped.json --trust-pickle --engine walk", EQUIVALENT)
    show("compare tree.joblib nudged.joblib --trust-pickle --engine walk", DIFFERENT)

    heading("5. Majority votes")
    samples = (X.sample(frac=1, replace=True, random_state=seed) for seed in range(6))
    members = [dtbdd.load(DecisionTreeClassifier(max_depth=3, random_state=0).fit(S, y[S.index])) for S in samples]
    dtbdd.save(Majority(members[:5]), "vote.json")
    dtbdd.save(Majority([reshaped(member) for member in reversed(members[:5])]), "reshaped-vote.json")
    dtbdd.save(Majority(members[1:]), "retrained-vote.json")
    print("A vote of five trees, against the same trees reshaped and reordered, and against one with a tree replaced.")
    show("compare vote.json reshaped-vote.json --engine walk", EQUIVALENT)
    show("compare vote.json retrained-vote.json --engine walk", DIFFERENT)


def port() -> None:
    heading("6. Generated C with a fault")
    X, y = load_diabetes(return_X_y=True, scaled=False)
    X = X[:, :4]
    forest = RandomForestRegressor(10, max_depth=4, random_state=0).fit(X, y)
    joblib.dump(forest, "forest.joblib")
    Path("forest.c").write_text(m2cgen.export_to_c(forest))
    rows = X.astype(np.float32)
    gap = np.abs(dtbdd.load("forest.c").predict(rows) - forest.predict(rows)).max()
    print(f"A forest on the diabetes data, as m2cgen writes it. On the {len(X)} rows it is off by at most {gap:.2g}.")
    show("compare forest.joblib forest.c --trust-pickle --dtype float32", DIFFERENT)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(3)
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo")
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    pipeline()
    exports()
    trees()
    port()
    print(f"\nThe models are in {folder}.")
