"""`diff --data` through a step that is only run, beside the two pipelines' own time."""

import time
from typing import Any

import numpy as np

import dtbdd
from benchmarks.harness import Table, timed


def _with_ratios(frame: Any) -> Any:
    return frame.assign(ratio=frame["n0"] / frame["n1"], product=frame["n2"] * frame["n3"])


def _pipelines(last: Any, frame: Any, target: Any) -> list[Any]:
    from sklearn.base import clone
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

    front = ColumnTransformer([("words", OneHotEncoder(), ["w0", "w1"])], remainder=StandardScaler())
    pipeline = make_pipeline(FunctionTransformer(_with_ratios), front, last)
    return [clone(pipeline).fit(frame[half:4000:2], target[half:4000:2]) for half in (0, 1)]


def run(quick: bool) -> list[Table]:
    import pandas
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import RandomForestClassifier
    from xgboost import XGBClassifier

    random, count = np.random.default_rng(0), 4_000 if quick else 100_000
    numbers = pandas.DataFrame(random.lognormal(size=(count, 10))).add_prefix("n")
    frame = numbers.join(pandas.DataFrame(random.choice(list("abcdef"), (count, 2))).add_prefix("w"))
    target = np.log(frame.n0 / frame.n1) + np.sin(frame.n2) + (frame.w0 < "c") + random.normal(size=count) > 1
    trees = {"n_estimators": 5 if quick else 100, "n_jobs": 1, "random_state": 0}
    rows: list[list[Any]] = []
    for last in LGBMClassifier(verbose=-1, **trees), XGBClassifier(**trees), RandomForestClassifier(**trees):
        pair = _pipelines(last, frame, target.astype(int))
        dtbdd.diff(*pair, frame[:100])
        labels, _ = timed(lambda pair=pair: [own.predict(frame) for own in pair], clock=time.process_time)
        both = labels + timed(lambda pair=pair: [own.predict_proba(frame) for own in pair], clock=time.process_time)[0]
        ours, _ = timed(lambda pair=pair: str(dtbdd.diff(*pair, frame)), clock=time.process_time)
        rows.append([type(last).__name__, labels, both, ours, ours / labels, ours / both])
    return [
        Table(
            "Steps that are only run",
            f"Two retrained pipelines with a function of their own, an encoder, a scaler and {trees['n_estimators']} "
            f"trees, on a frame of {count:,} rows and 12 columns. Processor seconds on one thread, without imports. "
            "The report needs both the labels and the probabilities.",
            ["last step", "predict", "with predict_proba", "diff", "ratio to predict", "ratio to both"],
            rows,
            [f"`diff` takes at most {max(row[-1] for row in rows):.1f} times what the pipelines take for both."],
        )
    ]
