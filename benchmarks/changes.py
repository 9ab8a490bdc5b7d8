"""The change report: whether its segments find a planted change, beside DeltaXplainer; and how long it takes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dtbdd
from benchmarks.harness import Table, timed
from benchmarks.hurt_groups import applicants, f1, first_rule, hurt_groups

_cpu = partial(timed, clock=time.process_time)


def planted(X: Any, conditions: int, random: np.random.Generator) -> np.ndarray:
    """The rows of a random rule that holds 4% to 30% of them."""
    while True:
        rows = np.ones(len(X), dtype=bool)
        for name in random.choice(X.columns, conditions, replace=False):
            if X[name].dtype == "category":
                own = X[name].isin(random.choice(X[name].cat.categories, random.integers(1, 3)))
            else:
                own = (X[name] > float(f"{X[name].quantile(random.uniform(0.05, 0.95)):.2g}")) ^ (random.random() < 0.5)
            rows &= own.to_numpy() & (own.mean() < 0.8)
        if 0.04 < rows.mean() < 0.3:
            return rows


def relabelled(y: np.ndarray, rows: np.ndarray, invert: bool) -> np.ndarray:
    """Within `rows`, each label inverted, or else all set to the class that is rarer there."""
    return np.where(rows, 1 - y if invert else int(y[rows].mean() < 0.5), y)


def _boosted(seed: int) -> Any:
    import xgboost

    return xgboost.XGBClassifier(n_estimators=60, max_depth=4, subsample=0.8, random_state=seed, n_jobs=1)


def _segments(quick: bool) -> Table:
    from deltaxplainer import DeltaXplainer

    random, size = np.random.default_rng(0), 1500 if quick else 10_000
    X, y = applicants(3 * size, 12, random)
    train, seen, fresh = (slice(k * size, (k + 1) * size) for k in range(3))
    old, rows = _boosted(0).fit(X[train], y[train]), []
    changes = [(1 + k % 3, k % 2 == 0) for k in range(2 if quick else 10)] + [(0, False)] * (1 if quick else 3)
    for seed, (conditions, invert) in enumerate(changes, 1):
        rule = planted(X, conditions, random) if conditions else None
        new = _boosted(seed).fit(X[train], (y if rule is None else relabelled(y, rule, invert))[train])
        flipped = old.predict(X[fresh]) != new.predict(X[fresh])
        found, theirs = dtbdd.diff(old, new, X[seen], on="label", timeout=None), DeltaXplainer().fit(X[seen], old, new)
        rows.append(
            [
                f"{'inverted' if invert else 'set'}, {conditions}" if conditions else "seed only",
                "" if rule is None else f1(rule[fresh], flipped),
                len(found.segments),
                f1(found.segments[0].matches(X[fresh]), flipped) if found.segments else found.changes.pattern,
                len(theirs.get_segments()),
                f1(first_rule(theirs, X[fresh]), flipped),
                f1(theirs.predict(X[fresh]) == 1, flipped),
            ]
        )
    real, seeds = [row for row in rows if row[1] != ""], [row for row in rows if row[1] == ""]
    ours, peer = ([row[at] / row[1] if isinstance(row[at], float) else 0 for row in real] for at in (3, 5))
    return Table(
        "Segments",
        f"XGBoost with 60 trees, trained on {size:,} generated rows, and again with another seed and with the labels "
        "changed inside a random rule of one to three conditions. Both tools, with their defaults, get as many "
        "other rows. F1 is on the flips among as many fresh ones.",
        [
            "labels, conditions",
            "planted rule's F1",
            "our rules",
            "first's F1",
            "DeltaXplainer's rules",
            "its first's F1",
            "F1 of all its rules",
        ],
        rows,
        [
            f"Our first segment has at least {min(ours):.3f} of the planted rule's F1, and DeltaXplainer's first rule "
            f"at least {min(peer):.3f}; the medians are {np.median(ours):.2f} and {np.median(peer):.2f}.",
            f"Of {len(seeds)} pairs that differ only in their seed, {sum(row[2] > 0 for row in seeds)} get a segment. "
            f"DeltaXplainer gives {min(row[4] for row in seeds)} to {max(row[4] for row in seeds)} rules.",
        ],
    )


_DIFF = "from dtbdd.cli.main import main; main()"
_LIBRARIES = """
import json, sys, time, joblib, numpy, pandas
*files, table = sys.argv[1:]
models, start = [joblib.load(file) for file in files], time.process_time()
rows = pandas.read_csv(table)
old, new = (model.predict_proba(rows)[:, 1] > 0.5 for model in models)
print(json.dumps([time.process_time() - start, numpy.flatnonzero(old != new).tolist()]))
"""


def _process(code: str, *arguments: Any) -> tuple[float, Any]:
    """The processor time of a whole Python process, and its JSON."""
    before = sum(os.times()[2:4])
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, check=True)
    return sum(os.times()[2:4]) - before, json.loads(done.stdout)


def _speed(quick: bool, folder: Path) -> Iterator[Table]:
    import catboost
    import joblib
    import lightgbm
    import xgboost
    from sklearn import ensemble

    random, size = np.random.default_rng(0), 3000 if quick else 100_000
    X, y = applicants(size, 20, random)
    X.to_csv(table := folder / "rows.csv", index=False)
    trainings = (y, slice(0, None, 10)), (y | ((X.c11 > 0.5) & (X.c4 < 0)), slice(1, None, 10))
    makers = {"LightGBM": partial(lightgbm.LGBMClassifier, verbose=-1, n_jobs=1)}
    if not quick:
        makers["XGBoost"] = partial(xgboost.XGBClassifier, n_jobs=1)
        makers["HistGradientBoosting"] = ensemble.HistGradientBoostingClassifier
        makers["CatBoost"] = partial(catboost.CatBoostClassifier, verbose=0, thread_count=1, allow_writing_files=False)
        makers["RandomForest"] = ensemble.RandomForestClassifier

    rows = []
    for name, make in makers.items():
        files = [folder / f"{name}-{side}.joblib" for side in ("old", "new")]
        for file, (labels, part) in zip(files, trainings, strict=True):
            joblib.dump(make().fit(X[part], labels[part]), file)
        theirs, (working, flipped) = _process(_LIBRARIES, *files, table)
        pages = "--html", folder / "report.html", "--markdown", folder / "report.md", "--json"
        ours, found = _process(_DIFF, "diff", *files, "--trust-pickle", "--data", table, *pages)
        same = found["data"]["flipped"] == flipped
        after_loading = [working, 3 * working + 2, ours - (theirs - working)]
        rows.append([name, theirs, 3 * theirs + 2, ours, *after_loading, "yes" if same else "NO"])
    yield Table(
        "The report's time",
        f"Two default models, as joblib files, and a CSV file of {size:,} rows and 20 columns. One process loads the "
        "models, reads the rows with pandas and predicts. Another runs `dtbdd diff --data` with its page, comment and "
        "JSON. Processor seconds. The second three figures leave out what the libraries take to import and to load "
        "the models.",
        [
            "models",
            "libraries",
            "3 × that + 2",
            "`diff`",
            "libraries, once loaded",
            "3 × that + 2",
            "`diff`, less that loading",
            "same flipped rows",
        ],
        rows,
    )
    models = [dtbdd.load(folder / f"LightGBM-{side}.joblib", trust_pickle=True) for side in ("old", "new")]
    yield _near(models, X[: 50 if quick else 2000])


def _near(models: list[Any], X: Any) -> Table:
    rows, ranks = [], X.rank(pct=True)
    for radius in 0.01, 0.05, 0.1:
        ends = [
            {
                name: X[name].quantile(np.clip([rank - radius, rank + radius], 0, 1))
                for name, rank in ranks.iloc[row].items()
            }
            for row in range(20)
        ]
        boxes = [{name: dict(zip(("min", "max"), own, strict=True)) for name, own in box.items()} for box in ends]
        calls = (partial(dtbdd.max_gap, *models, dtbdd.Domain(missing=False, features=box), jobs=1) for box in boxes)
        each = 1000 * float(np.median([_cpu(call)[0] for call in calls]))
        near = partial(dtbdd.max_gap, *models, timeout=None, jobs=1, near=X, radius=radius)
        raw, both = (1000 * _cpu(partial(near, output=output))[0] / len(X) for output in (False, True))
        rows.append([radius, each, raw, each / raw, both])
    return Table(
        "The worst case near rows",
        f"The LightGBM models, near {len(X):,} of the rows. One call is `max_gap` with a domain round one row, the "
        "median of 20. Processor milliseconds on one thread.",
        ["radius", "one call", "`near`, per row", "ratio", "per row with the gap in probability"],
        rows,
        [f"Per row, `near` is at least {min(row[3] for row in rows):.0f} times as fast as one call."],
    )


def run(quick: bool) -> list[Table]:
    with tempfile.TemporaryDirectory() as folder:
        return [hurt_groups(quick), _segments(quick), *_speed(quick, Path(folder))]
