"""A tour on real models: an export whose fault a sample misses, an exact one, and generated C with a fault.

Run it with `make demo`. The models stay in build/demo, or in the folder given, so that each command can be repeated.
"""

import os
import shlex
import subprocess
import sys
import warnings
from pathlib import Path

import joblib
import lightgbm
import m2cgen
import numpy as np
import onnxmltools
import onnxruntime
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import train_test_split

import dtbdd

EQUIVALENT, DIFFERENT = 0, 1


def heading(text: str) -> None:
    print(f"{text}\n{'=' * len(text)}")


def show(arguments: str, expected: int) -> None:
    """Run a command, and show it up to its scope. The demo fails if the verdict is not the one that it tells of."""
    command = [sys.executable, "-c", "from dtbdd.cli.main import main; main()", *shlex.split(arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8")
    answer = done.stdout.partition("\n\nScope\n")[0]
    print(f"\n$ dtbdd {arguments}\n{answer}\n...\n", flush=True)
    if done.returncode != expected:
        sys.exit(f"the demo expected exit code {expected}, not {done.returncode}")


def run_onnx(path: str, rows: np.ndarray) -> np.ndarray:
    """The second class's probability."""
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: rows})[1][:, 1]


def exports() -> None:
    X, y = load_breast_cancer(return_X_y=True)
    X = X[:, -10:]  # Ten of the thirty columns, so that a row fits on the screen.
    train, test, target, _ = train_test_split(X.astype(np.float32), y, random_state=0)

    heading("1. An export that gets every label of a sample right, and is wrong")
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
    print(f"On that input LightGBM itself gives the probability {ours:.3f}, and onnxruntime {theirs:.3f}.\n")

    heading("2. An export that is proved to equal its model")
    show("convert lightgbm.txt -o exact.onnx", EQUIVALENT)


def port() -> None:
    heading("3. Generated C with a fault")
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
    exports()
    port()
    print(f"The models are in {folder}, where each command can be run again.")
