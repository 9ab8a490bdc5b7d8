"""Label flips after small edits: sums against sampling, votes against the best engine, and a search on two cores.

`python -m benchmarks.flips` runs only the last of these, which needs two idle cores.
"""

import math
import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, make_classification, make_moons
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import dtbdd
from benchmarks import edits, page
from benchmarks.harness import Table, timed
from ensembles import Majority

ENGINES = ["walk", "sat", "algebra", "search"]
_ROWS = 100_000
_EDITS = {
    "float16": edits.in_float16,
    "3 decimals": partial(edits.rounded, decimals=3),
    "5 decimals": partial(edits.rounded, decimals=5),
    "last tree dropped": partial(edits.dropped, tree=-1),
    "nudged": partial(edits.nudged, seed=0),
    "pruned": partial(edits.pruned, seed=0),
}
_MEANINGS = "Nudged: one deep threshold is 1% larger. Pruned: one deep subtree gives way to a leaf."


def run(quick: bool) -> list[Table]:
    return [edited_sums(quick), edited_votes(quick), two_jobs(0.3 if quick else 8.0)]


def _data(rows: int, classes: int = 2) -> Any:
    return make_classification(rows, 10, n_informative=8, n_classes=classes, flip_y=0.1, random_state=0)


def _sums(quick: bool) -> Iterator[tuple[str, Any, Any]]:
    rows, share = (1_000, 10) if quick else (19_000, 1)
    catboost = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    for name, model, classes in [
        ("XGBoost, 500 trees", XGBClassifier(n_estimators=500 // share, n_jobs=1), 2),
        ("XGBoost, 5 classes", XGBClassifier(n_estimators=100 // share, n_jobs=1), 5),
        ("LightGBM, 500 trees", LGBMClassifier(n_estimators=500 // share, n_jobs=1, verbose=-1), 2),
        ("CatBoost, 1,000 trees", CatBoostClassifier(1000 // share, **catboost), 2),
        ("random forest, 100 trees", RandomForestClassifier(100 // share, min_samples_leaf=5, random_state=0), 2),
    ]:
        X, y = _data(rows, classes)
        yield name, model.fit(X, y), np.resize(X.astype(np.float32), (_ROWS // share, X.shape[1]))


def edited_sums(quick: bool) -> Table:
    rows: list[list[Any]] = []
    for name, fitted, X in _sums(quick):
        model, cells = dtbdd.load(fitted), []
        assert not isinstance(model, Majority)
        for edit in _EDITS.values():
            compare = partial(dtbdd.compare, model, edit(model), on="label", timeout=15, jobs=1)
            seconds, result = timed(compare, 2, time.process_time)
            cells.append(seconds if result.verdict == "different" else str(result.verdict))
        rows.append([name, 2 * timed(partial(fitted.predict, X), 1, time.process_time)[0], *cells])
    sooner = sum(isinstance(cell, float) and cell < row[1] for row in rows for cell in row[2:])
    return Table(
        "Flips in edited sums",
        'CPU seconds for `compare(on="label")` to find a flip, on loaded models. The baseline is twice the time that '
        f"the library takes to predict {_ROWS:,} rows. The first three edits round the leaves. {_MEANINGS}",
        ["model", "baseline", *_EDITS],
        rows,
        [f"A flip is found in less than the baseline's time for {sooner} of {len(rows) * len(_EDITS)} pairs."],
    )


def edited_votes(quick: bool) -> Table:
    sets = {"iris": load_iris(return_X_y=True), "moons": make_moons(3_000, noise=0.3, random_state=0)}
    if not quick:
        sets |= {"breast cancer": load_breast_cancer(return_X_y=True), "digits": load_digits(return_X_y=True)}
        sets |= {"19,000 made-up rows": _data(19_000)}
    rows: list[list[Any]] = []
    for name, (X, y) in sets.items():
        vote = Majority(RandomForestClassifier(11 if quick else 101, random_state=0).fit(X, y).estimators_)
        for edit in edits.nudged, edits.pruned, edits.dropped:
            pairs = [_against_engines(vote, edit(vote, seed)) for seed in range(1 if quick else 8)]
            verdicts, ratio = [pair[0] for pair in pairs], max(pair[1] / pair[2] for pair in pairs)
            counts = map(verdicts.count, ("different", "equivalent", "unknown"))
            rows.append([name, edit.__name__, vote.size, *counts, max(pair[1] for pair in pairs), ratio])
    pairs_run, unknown = sum(sum(row[3:6]) for row in rows), sum(row[5] for row in rows)
    return Table(
        "Flips in edited votes",
        f"Votes of 101 fully grown trees, with one member edited. {_MEANINGS} The ratio is the time of `auto` over "
        f"that of the fastest of {', '.join(f'`{name}`' for name in ENGINES)} on the same pair. Times are CPU seconds, "
        "but by the clock for `sat`, which works in another process.",
        ["data", "edit", "nodes", "different", "equivalent", "unknown", "most seconds", "worst ratio"],
        rows,
        [f"Of {pairs_run} pairs {unknown} are unknown, and the worst ratio is {max(row[-1] for row in rows):.2f}."],
    )


def _against_engines(left: Any, right: Any) -> tuple[str, float, float]:
    """The verdict of `auto`, its time, and that of the fastest other engine that decides."""
    compare = partial(dtbdd.compare, left, right, jobs=1)
    seconds, result = timed(partial(compare, timeout=10), 2, time.process_time)
    limit = 3 * result.seconds + 0.05
    best = math.inf
    for engine in ENGINES:  # One that takes far longer than `auto` does not matter.
        clock = time.perf_counter if engine == "sat" else time.process_time
        own, other = timed(partial(compare, engine=engine, timeout=limit), 1, clock)
        if other.verdict != "unknown":
            assert result.verdict in (other.verdict, "unknown")
            best = min(best, own)
    return str(result.verdict), seconds, best


def two_jobs(least_seconds: float = 8.0) -> Table:
    """The margin shrinks, which makes the proof harder, until one thread needs `least_seconds`."""
    trees, (X, y) = 100, _data(5_000)
    fitted = (XGBClassifier(n_estimators=trees, max_depth=4, subsample=0.8, random_state=k, n_jobs=1) for k in (0, 1))
    models = [dtbdd.load(model.fit(X, y)) for model in fitted]

    def measure(logit: float, jobs: Any) -> list[Any]:
        margin, start = 0.5 - 1 / (1 + math.exp(logit)), time.process_time()
        compare = partial(dtbdd.compare, *models, on="label", margin=margin, domain=dtbdd.Domain(missing=False))
        seconds, result = timed(partial(compare, timeout=None, jobs=jobs))
        return [str(result.verdict), seconds, time.process_time() - start]

    logit = 12.0
    while (alone := measure(logit, 1))[2] < least_seconds and alone[0] == "equivalent":
        logit *= max(0.8, 0.96 * (alone[2] / least_seconds) ** 0.25)
    rows = [["one thread", *alone], ["two threads", *measure(logit, 2)]]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        measure(12.0, pool)  # Starts the processes.
        rows.append(["two processes", *measure(logit, pool)[:2], ""])
    rows = [[*row, alone[1] / row[2]] for row in rows]
    return Table(
        "A label search on two cores",
        f"Two XGBoost trainings of {trees} trees of depth 4. Is one model's raw score ever {logit:.2f} above the "
        "cut-off where the other's is as far below? The speed-up needs two idle cores.",
        ["jobs", "verdict", "seconds", "CPU seconds", "speed-up"],
        rows,
        [f"Two threads are {rows[1][-1]:.2f} times as fast as one."],
    )


if __name__ == "__main__":
    print(page.table_text(asdict(two_jobs())))
