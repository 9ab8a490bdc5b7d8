"""The change report: whether its segments find a planted change, beside DeltaXplainer; and how long it takes."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import dtbdd
from benchmarks.harness import Table, timed

_cpu = partial(timed, clock=time.process_time)


def applicants(rows: int, width: int, random: np.random.Generator) -> tuple[Any, np.ndarray]:
    """Numbers with four decimals, and noisy labels that depend on the first ten."""
    import pandas

    X = pandas.DataFrame(random.normal(size=(rows, width)).round(4)).add_prefix("c")
    score = X.c0 + X.c1 * X.c2 + np.sin(2 * X.c3) + 0.3 * X.iloc[:, 4:10].sum(axis=1)
    return X, np.asarray(score + 0.5 * random.logistic(size=rows) > 0, dtype=int)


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


def f1(rows: np.ndarray, flipped: np.ndarray) -> float:
    return float(2 * (rows & flipped).sum() / max(1, rows.sum() + flipped.sum()))


def _boosted(seed: int) -> Any:
    import xgboost

    return xgboost.XGBClassifier(n_estimators=60, max_depth=4, subsample=0.8, random_state=seed, n_jobs=1)


def _first_rule(explainer: Any, X: Any) -> np.ndarray:
    """The rows that meet DeltaXplainer's first rule, which is its largest leaf of flips."""
    tree = explainer.model.tree_
    sizes = tree.n_node_samples * ((tree.feature < 0) & (tree.value[:, 0].argmax(axis=1) == 1))
    return (explainer.model.apply(X) == sizes.argmax()) & sizes.any()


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
                f1(_first_rule(theirs, X[fresh]), flipped),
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
            f"Of {len(seeds)} pairs that differ only in their seed, we call {sum(row[3] == 'noise' for row in seeds)} "
            f"noise. DeltaXplainer gives {min(row[4] for row in seeds)} to {max(row[4] for row in seeds)} rules.",
        ],
    )


def _speed(quick: bool, folder: Path) -> Iterator[Table]:
    import lightgbm
    import pandas

    random, size = np.random.default_rng(0), 3000 if quick else 100_000
    X, y = applicants(size, 20, random)
    files, table = [folder / "old.txt", folder / "new.txt"], folder / "rows.csv"
    for file, labels, part in zip(
        files, (y, y | ((X.c11 > 0.5) & (X.c4 < 0))), (slice(0, None, 3), slice(1, None, 3)), strict=True
    ):
        lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(X[part], labels[part]).booster_.save_model(file)
    X.to_csv(table, index=False)

    def libraries(read: Callable[[], Any]) -> list[np.ndarray]:
        rows = read()
        return [lightgbm.Booster(model_file=file).predict(rows, num_threads=1) for file in files]

    def report(data: Any) -> tuple[Any, str, str]:
        with mock.patch("dtbdd.changes.diff._has_gap", return_value=False):
            found = dtbdd.diff(*files, data, cutoff=0.2, jobs=1)
        return found, str(found), dtbdd.to_html(found)

    rows = []
    for name, data, read in ("CSV file", table, lambda: pandas.read_csv(table)), ("data frame", X, lambda: X):
        (theirs, (old, new)), (ours, (found, *_)) = _cpu(partial(libraries, read), 3), _cpu(partial(report, data), 3)
        same = found.flipped_rows == tuple(np.flatnonzero((old >= 0.2) != (new >= 0.2)))
        rows.append([name, theirs, ours, ours / theirs, "yes" if same else "NO"])
    yield Table(
        "The report's time",
        f"Two default LightGBM models and {size:,} rows of 20 columns, at the cut-off 0.2. The libraries are pandas "
        "and LightGBM on one thread. The report is all of `diff` with its text and page, but for the search for the "
        "gap. Processor seconds, the least of three runs.",
        ["rows from", "libraries' seconds", "report's seconds", "ratio", "same flipped rows"],
        rows,
        [f"The report takes at most {max(row[3] for row in rows):.1f} times as long as the libraries."],
    )
    yield _near([dtbdd.load(file) for file in files], X[: 50 if quick else 2000])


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
        f"The same models, near {len(X):,} of the rows. One call is `max_gap` with a domain round one row, the median "
        "of 20. Processor milliseconds on one thread.",
        ["radius", "one call", "`near`, per row", "ratio", "per row with the gap in probability"],
        rows,
        [f"Per row, `near` is at least {min(row[3] for row in rows):.0f} times as fast as one call."],
    )


def run(quick: bool) -> list[Table]:
    with tempfile.TemporaryDirectory() as folder:
        return [_segments(quick), *_speed(quick, Path(folder))]
