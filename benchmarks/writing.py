"""`dtbdd convert` beside the stock exporters: the time to write, and the time that the graphs take in onnxruntime."""

import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import dtbdd
from benchmarks.harness import Table, timed

FEATURES, TRAINING_ROWS, BATCH, SINGLE_ROWS, ROUNDS = 20, 2000, 1000, 200, 4
RUNS = f"{BATCH:,} rows", "one row"
TYPES = {"tensor(double)": np.float64, "tensor(float)": np.float32, "tensor(string)": object}


class Case(NamedTuple):
    name: str
    model: Any
    rows: Any
    stock: Callable[[], Any]


def _cases(trees: int) -> Iterator[Case]:
    import lightgbm
    import onnxmltools
    import pandas
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from skl2onnx import to_onnx
    from sklearn import compose, ensemble, pipeline, preprocessing

    random = np.random.default_rng(0)
    X, rows = (random.normal(size=(count, FEATURES)) for count in (TRAINING_ROWS, BATCH))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:].sum(axis=1) / 4 + random.normal(size=len(X))
    two, three, types = (y > 0).astype(int), np.digitize(y, [-1, 1]), [("x", FloatTensorType([None, FEATURES]))]

    def of_lightgbm(name: str, model: Any, rows: Any = rows) -> Case:
        return Case(name, model, rows, partial(onnxmltools.convert_lightgbm, model, "m", types, zipmap=False))

    def of_xgboost(name: str, model: Any) -> Case:
        return Case(name, model, rows, partial(onnxmltools.convert_xgboost, model, "m", types))

    def of_sklearn(name: str, model: Any, rows: Any = rows, sample: Any = None) -> Case:
        options = {"zipmap": False} if hasattr(model, "classes_") else None
        sample = rows[:1].astype(np.float32) if sample is None else sample
        return Case(name, model, rows, partial(to_onnx, model, sample, options=options))

    def coded(table: Any) -> Any:
        return np.c_[np.floor(table[:, :4].clip(-2, 1.9) * 5 + 10) * 7 % 20, table[:, 4:]]

    def framed(table: Any) -> Any:
        words = pandas.DataFrame(np.array(list("abcdefgh"))[np.digitize(table[:, :4], np.linspace(-1.5, 1.5, 7))])
        return words.astype(object).add_prefix("w").join(pandas.DataFrame(table[:, 4:]).add_prefix("n"))

    light = {"n_jobs": 1, "verbose": -1, "learning_rate": 0.02}
    yield of_lightgbm("LightGBM, 2 classes", lightgbm.LGBMClassifier(n_estimators=trees, **light).fit(X, two))
    model = lightgbm.LGBMRegressor(n_estimators=trees, **light).fit(coded(X), y, categorical_feature=[0, 1, 2, 3])
    yield of_lightgbm("LightGBM, categories", model, coded(rows))
    boost = {"n_jobs": 1, "learning_rate": 0.02}
    yield of_xgboost("XGBoost, regression", xgboost.XGBRegressor(n_estimators=trees, **boost).fit(X, y))
    yield of_xgboost("XGBoost, 3 classes", xgboost.XGBClassifier(n_estimators=trees // 3, **boost).fit(X, three))
    small = {"n_estimators": trees, "max_features": 4, "random_state": 0}
    last = ensemble.GradientBoostingRegressor(max_depth=4, subsample=0.3, **small)
    yield of_sklearn("GradientBoosting", last.fit(X, y))
    hot = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    front = compose.ColumnTransformer([("w", hot, slice(4)), ("n", preprocessing.StandardScaler(), slice(4, FEATURES))])
    whole, frame = pipeline.make_pipeline(front, last).fit(framed(X), y), framed(rows)
    yield of_sklearn("the same in a pipeline", whole, frame, frame[:1].astype(dict.fromkeys(frame.columns[4:], "f4")))
    for name, depth in ("forest, pure leaves", None), ("forest, mixed leaves", 6):
        yield of_sklearn(name, ensemble.RandomForestClassifier(max_depth=depth, max_samples=500, **small).fit(X, two))


def _runs(data: bytes, rows: Any, threads: int) -> list[Callable[[], Any]]:
    """Running one batch, and running single rows. 0 threads is the default: one per core."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(data, options)
    ports = session.get_inputs()
    feed = {p.name: np.asarray(rows if len(ports) == 1 else rows[[p.name]], TYPES[p.type]) for p in ports}
    singles = [{name: block[[at]] for name, block in feed.items()} for at in range(SINGLE_ROWS)]
    return [partial(session.run, None, feed), lambda: [session.run(None, single) for single in singles]]


def _ratios(graphs: tuple[bytes, bytes], rows: Any, threads: int) -> list[float]:
    """The first graph's least times as multiples of the second's. One session at a time, as idle threads spin."""
    clock = time.process_time if threads == 1 else time.perf_counter
    times = []
    for data in (*graphs, *graphs):
        times.append([timed(work, ROUNDS, clock)[0] for work in _runs(data, rows, threads)])
    ours, theirs = np.min(times[::2], axis=0), np.min(times[1::2], axis=0)
    return list((ours / theirs).tolist())


def run(quick: bool) -> list[Table]:
    trees, rows = 21 if quick else 1000, list[list[Any]]()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(folder) / "model.onnx"
        for case in _cases(trees):
            ours, _ = timed(partial(dtbdd.save, case.model, path), 2, time.process_time)
            theirs, stock = timed(lambda case=case: case.stock().SerializeToString(), 2, time.process_time)
            graphs = path.read_bytes(), stock
            ratios = *_ratios(graphs, case.rows, threads=1), *_ratios(graphs, case.rows, threads=0)
            rows.append([case.name, ours, theirs, ours / theirs, *ratios])
    quicker = sum(row[3] <= 1 for row in rows)
    batches, singles = [row[6] for row in rows], [row[7] for row in rows]
    return [
        Table(
            "Exact exports",
            f"Models of {trees:,} trees on {FEATURES} columns. Processor seconds from the fitted object to the bytes, "
            "which for `dtbdd.save` includes the proof. Then our float64 graph's time in onnxruntime, as a multiple of "
            "the stock float32 graph's without a ZipMap: on one thread, and by the clock in a default session. Each is "
            f"the least of {2 * ROUNDS} runs.",
            ["model", "write and prove", "stock exporter", "ratio", *RUNS, *(f"{run}, default" for run in RUNS)],
            rows,
            [
                f"Writing and proving is quicker than the stock exporter alone for {quicker} of {len(rows)} models.",
                f"In a default session our graph takes {min(batches):.1f} to {max(batches):.1f} times as long for a "
                f"batch, and {min(singles):.1f} to {max(singles):.1f} times for one row.",
            ],
        )
    ]
