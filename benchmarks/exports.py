"""The whole `dtbdd compare` command on an ONNX export, beside the usual check on a sample."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import dtbdd
from benchmarks.harness import Table, timed

FEATURES = 20
# A process starts with the peak memory of its parent, so a small one in between does the measuring.
METER = """
import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss)
"""
SAMPLE_CHECK = """
import sys, numpy, onnxruntime
model, export, rows = sys.argv[1], sys.argv[2], numpy.load(sys.argv[3])
if model.endswith(".txt"):
    import lightgbm
    expected = lightgbm.Booster(model_file=model).predict(rows, num_threads=1)
elif model.endswith(".json"):
    import xgboost
    expected = xgboost.Booster({"nthread": 1}, model_file=model).inplace_predict(rows)
else:
    import joblib
    expected = joblib.load(model).predict_proba(rows)[:, -1]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession(export, options)
print(abs(expected - session.run(None, {session.get_inputs()[0].name: rows})[-1][:, -1]).max())
"""


class Pair(NamedTuple):
    name: str
    model: Path
    export: Path
    options: tuple[str, ...] = ()
    coarse: bool = False


def process(*arguments: Any) -> tuple[str, float, float]:
    """What a Python process prints, its CPU seconds and its peak megabytes."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-S", "-c", METER, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    output, _, last = done.stdout.strip().rpartition("\n")
    code, seconds, peak = last.split()
    assert output and code in ("0", "1", "3"), done.stdout + done.stderr
    return output, float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def compare_process(pair: Pair) -> tuple[str, float, float]:
    command = "-c", "from dtbdd.cli.main import main; main()", "compare", pair.model, pair.export
    runs = [process(*command, "--json", "--jobs", 1, *pair.options) for _ in range(2)]
    return json.loads(runs[0][0])["verdict"], min(run[1] for run in runs), max(run[2] for run in runs)


def _data(rows: int, coarse: bool = False) -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, FEATURES)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:].sum(axis=1) / 4 + random.normal(size=rows)
    return np.round(X * 16) + 100 if coarse else X, y  # Thresholds between whole numbers survive a cast to float32.


def _saved(export: Any, path: Path) -> Path:
    path.write_bytes(export.SerializeToString())
    return path


def _input_types() -> list[Any]:
    from onnxmltools.convert.common.data_types import FloatTensorType

    return [("x", FloatTensorType([None, FEATURES]))]


def _lightgbm(folder: Path, trees: int, coarse: bool) -> Pair:
    import lightgbm
    import onnxmltools

    X, y = _data(5_000, coarse)
    settings = {"num_leaves": 63, "learning_rate": 0.02, "verbose": -1, "num_threads": 1}
    booster, stem = lightgbm.train(settings, lightgbm.Dataset(X, y), trees), folder / f"lightgbm-{trees}-{coarse}"
    booster.save_model(stem.with_suffix(".txt"))
    export = _saved(onnxmltools.convert_lightgbm(booster, initial_types=_input_types()), stem.with_suffix(".onnx"))
    if coarse:
        return Pair("LightGBM, whole-number features", stem.with_suffix(".txt"), export, ("--dtype", "float32"), True)
    return Pair("LightGBM, real features", stem.with_suffix(".txt"), export)


def _xgboost(folder: Path, trees: int) -> Iterator[Pair]:
    import onnxmltools
    import xgboost

    model = xgboost.XGBRegressor(n_estimators=trees, max_depth=6, learning_rate=0.05, n_jobs=1).fit(*_data(5_000))
    model.save_model(path := folder / f"xgboost-{trees}.json")
    export = onnxmltools.convert_xgboost(model, initial_types=_input_types())
    yield Pair("XGBoost", path, _saved(export, path.with_suffix(".onnx")))
    weights = next(entry.floats for entry in export.graph.node[0].attribute if entry.name == "target_weights")
    weights[len(weights) // 3] += 0.01
    yield Pair("XGBoost, one leaf changed", path, _saved(export, path.with_suffix(".changed.onnx")))


def _forest(folder: Path, trees: int, rows: int) -> Iterator[Pair]:
    import joblib
    from skl2onnx import to_onnx
    from sklearn.ensemble import RandomForestClassifier

    X, y = _data(rows)
    model = RandomForestClassifier(trees, random_state=0).fit(X, (y > 0).astype(int))
    joblib.dump(model, path := folder / "forest.joblib")
    export = _saved(to_onnx(model, X[:1], options={"zipmap": False}), folder / "forest.onnx")
    yield Pair("random forest", path, export, ("--trust-pickle",))
    yield Pair("random forest, scores without NaN", path, export, ("--trust-pickle", "--on", "score", "--no-missing"))


def _beside_a_sample(pairs: list[Pair], trees: int, rows: int) -> Table:
    table, samples = [], {}
    for pair in pairs:
        if pair.model not in samples:  # The sample takes as long whichever export of a model it is given.
            np.save(sample_file := pair.model.with_suffix(".npy"), _data(rows, pair.coarse)[0])
            samples[pair.model] = process("-c", SAMPLE_CHECK, pair.model, pair.export, sample_file)[1]
        verdict, seconds, megabytes = compare_process(pair)
        sample = samples[pair.model]
        table.append([pair.name, dtbdd.load(pair.export).size, verdict, seconds, sample, sample / seconds, megabytes])
    boosted, forests = ([row[5] for row in table if ("forest" in row[0]) == wanted] for wanted in (False, True))
    return Table(
        "Checking an export",
        f"Whole processes on one thread, in CPU seconds. The sample check loads both files in their runtimes and "
        f"compares {rows:,} rows. LightGBM has {trees:,} trees of 63 leaves, XGBoost {trees:,} of depth 6, and the "
        f"forest {trees // 10:,} fully grown ones, all on {FEATURES} synthetic features.",
        ["model", "splits", "verdict", "dtbdd compare", "sample check", "times faster", "peak MB"],
        table,
        [
            f"For boosted models `dtbdd compare` is {min(boosted):.1f} to {max(boosted):.1f} times as fast as a sample "
            f"check, and for the forest at least {min(forests):.1f} times.",
            f"It takes at most {max(row[6] for row in table):,.0f} MB.",
        ],
    )


def _growth(small: list[Pair], large: list[Pair], trees: int) -> Table:
    def seconds(pair: Pair) -> float:
        return timed(partial(dtbdd.compare, pair.model, pair.export, jobs=1), 3, time.process_time)[0]

    times = [(many.name, seconds(few), seconds(many)) for few, many in zip(small, large, strict=True)]
    return Table(
        "Ten times the trees",
        "`dtbdd.compare` on the two files, in CPU seconds. Start-up, which would flatter the ratio, is left out.",
        ["model", f"{trees // 10:,} trees", f"{trees:,} trees", "ratio"],
        [[name, few, many, many / few] for name, few, many in times],
        [f"Ten times the trees cost at most {max(many / few for _, few, many in times):.1f} times the time."],
    )


def _labels_beside_scores(sizes: tuple[int, ...]) -> Table:
    import onnxmltools
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from sklearn.datasets import load_breast_cancer

    X, y = _data(5_000)
    tables = {"synthetic": (X, y > 0), "breast cancer": load_breast_cancer(return_X_y=True)}
    table: list[list[Any]] = []
    for name, (X, y) in tables.items():
        for trees in sizes:
            model = xgboost.XGBClassifier(n_estimators=trees, n_jobs=1).fit(X, y)
            export = onnxmltools.convert_xgboost(model, initial_types=[("x", FloatTensorType([None, X.shape[1]]))])
            compare = partial(dtbdd.compare, bytes(model.get_booster().save_raw()), export.SerializeToString(), jobs=1)
            scores, _ = timed(partial(compare, on="score"), 3, time.process_time)
            both, result = timed(compare, 3, time.process_time)
            table.append([name, trees, str(result.verdict), both, scores, both / scores])
    proved = sum(row[2] == "equivalent" for row in table)
    return Table(
        "Labels beside scores",
        "`dtbdd.compare` on default XGBoost classifiers and their stock exports: the least CPU seconds of three runs.",
        ["table", "trees", "verdict", "default options", "--on score", "ratio"],
        table,
        [f"{proved} of {len(table)} are equivalent, in at most {max(row[5] for row in table):.2f} times the time."],
    )


def run(quick: bool) -> list[Table]:
    trees, rows = (50, 2_000) if quick else (1_000, 100_000)
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        folder = Path(name)
        small, large = (
            [_lightgbm(folder, count, False), _lightgbm(folder, count, True), *_xgboost(folder, count)]
            for count in (trees // 10, trees)
        )
        forests = list(_forest(folder, trees // 10, rows // 5))
        labels = _labels_beside_scores((30,) if quick else (30, 50, 75, 100, 150, 200, 250, 300, 400, 500))
        return [_beside_a_sample(large + forests, trees, rows), _growth(small, large, trees), labels]
