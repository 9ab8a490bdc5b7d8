"""What the self-check adds to a `compare` of two fitted objects."""

import copy
import time
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

import dtbdd
from benchmarks.harness import Table, timed
from dtbdd.formats.referee import judging

FEATURES, ROWS, ROUNDS = 20, 2000, 11


def _fitted(trees: int) -> Iterator[tuple[str, Any]]:
    import catboost
    import lightgbm
    import pandas
    import xgboost
    from sklearn import compose, ensemble, pipeline, preprocessing, tree

    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, FEATURES))
    y = (X[:, 0] * X[:, 1] + X[:, 2:].sum(axis=1) / 4 + random.normal(size=ROWS) > 0).astype(int)
    light = partial(lightgbm.LGBMClassifier, n_estimators=trees, n_jobs=1, verbose=-1)
    models = {
        "one tree": tree.DecisionTreeClassifier(random_state=0),
        "random forest": ensemble.RandomForestClassifier(trees, random_state=0),
        "GradientBoosting": ensemble.GradientBoostingClassifier(n_estimators=trees, max_features=4, random_state=0),
        "HistGradientBoosting": ensemble.HistGradientBoostingClassifier(max_iter=trees),
        "XGBoost": xgboost.XGBClassifier(n_estimators=trees, n_jobs=1),
        "LightGBM": light(),
        "CatBoost": catboost.CatBoostClassifier(trees, verbose=0, allow_writing_files=False, thread_count=1),
    }
    for name, model in models.items():
        yield name, model.fit(X, y)
    frame = pandas.DataFrame(X).add_prefix("n").assign(word=random.choice(list("abcdef"), ROWS))
    hot = preprocessing.OneHotEncoder(handle_unknown="ignore")
    front = compose.make_column_transformer((hot, ["word"]), remainder=preprocessing.StandardScaler())
    yield "LightGBM in a pipeline", pipeline.make_pipeline(front, light()).fit(frame, y)


def _seconds(model: Any) -> tuple[float, float]:
    """Without the check and with it, taken in turns."""
    work, times = partial(dtbdd.compare, model, copy.deepcopy(model)), []
    for _ in range(ROUNDS):
        with mock.patch.object(judging, "hold_to_library"):
            bare, _ = timed(work, clock=time.process_time)
        times.append((bare, timed(work, clock=time.process_time)[0]))
    bare, checked = np.min(times, axis=0).tolist()
    return bare, checked


def run(quick: bool) -> list[Table]:
    trees, rows = 10 if quick else 100, list[list[Any]]()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, model in _fitted(trees):
            bare, checked = _seconds(model)
            rows.append([name, 1000 * bare, 1000 * checked, checked / bare])
    costly = [row[0] for row in rows if row[3] > 1.2]
    return [
        Table(
            "The self-check",
            f"`compare` of a fitted classifier of {trees} trees with its copy, which is the quickest proof and so the "
            f"largest share. Processor milliseconds, the least of {ROUNDS} runs.",
            ["model", "without the check", "with it", "ratio"],
            rows,
            [f"The check adds over a fifth for: {'; '.join(costly) or 'none'}."],
        )
    ]
