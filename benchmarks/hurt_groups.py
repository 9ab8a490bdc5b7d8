"""Whether the change report finds a small group that a retraining hurts, and none where only the seed differs."""

from typing import Any
from unittest import mock

import numpy as np

import dtbdd
from benchmarks.harness import Table

_LEAST_F1 = 0.7


def applicants(rows: int, width: int, random: np.random.Generator) -> tuple[Any, np.ndarray]:
    """Numbers with four decimals, and noisy labels that depend on the first ten."""
    import pandas

    X = pandas.DataFrame(random.normal(size=(rows, width)).round(4)).add_prefix("c")
    score = X.c0 + X.c1 * X.c2 + np.sin(2 * X.c3) + 0.3 * X.iloc[:, 4:10].sum(axis=1)
    return X, np.asarray(score + 0.5 * random.logistic(size=rows) > 0, dtype=int)


def f1(rows: np.ndarray, wanted: np.ndarray) -> float:
    return float(2 * (rows & wanted).sum() / max(1, rows.sum() + wanted.sum()))


def first_rule(explainer: Any, X: Any) -> np.ndarray:
    """The rows that meet DeltaXplainer's first rule, which is its largest leaf of flips."""
    tree = explainer.model.tree_
    sizes = tree.n_node_samples * ((tree.feature < 0) & (tree.value[:, 0].argmax(axis=1) == 1))
    return (explainer.model.apply(X) == sizes.argmax()) & sizes.any()


def _model(library: int, seed: int) -> Any:
    import lightgbm
    import xgboost

    if library:
        return lightgbm.LGBMClassifier(subsample=0.8, subsample_freq=1, random_state=seed, n_jobs=1, verbose=-1)
    return xgboost.XGBClassifier(n_estimators=60, max_depth=4, subsample=0.8, random_state=seed, n_jobs=1)


def _group(X: Any, share: float, random: np.random.Generator) -> np.ndarray:
    """The rows of a random rule of two conditions that holds about this share of them."""
    first, rows = random.uniform(share, 0.6), np.ones(len(X), dtype=bool)
    for name, own in zip(random.choice(X.columns, 2, replace=False), (first, share / first), strict=True):
        values = X[name].to_numpy() * random.choice([-1, 1])
        rows &= values <= np.quantile(values, own)
    return rows


def _report(old: Any, new: Any, X: Any) -> Any:
    """Without the regions and the count of cells, which have no say in the segments."""
    with mock.patch.multiple("dtbdd.changes.diff", main_regions=lambda *_: (), disagreeing_share=lambda *_: "skipped"):
        return dtbdd.diff(old, new, X, on="label", timeout=None)


def _row(seen: int, trained_on: int, groups: int, seeds: int) -> list[Any]:
    from deltaxplainer import DeltaXplainer

    random = np.random.default_rng(seen + trained_on)
    X, y = applicants(2 * trained_on + seen, 12, random)
    first, second, rest = slice(trained_on), slice(trained_on, 2 * trained_on), slice(2 * trained_on, None)
    olds, rows = [_model(library, 0).fit(X[first], y[first]) for library in (0, 1)], X[rest]
    ours, theirs, noise, with_segment, with_rule = [], [], 0, 0, 0
    for number, share in enumerate(np.linspace(0.02, 0.1, groups)):
        group, old = _group(X, share, random), olds[number % 2]
        labels = np.where(group, int(y[group].mean() < 0.5), y)
        new = _model(number % 2, number + 1).fit(X[second], labels[second])
        found = _report(old, new, rows)
        ours.append(f1(found.segments[0].matches(rows), group[rest]) if found.segments else 0.0)
        theirs.append(f1(first_rule(DeltaXplainer().fit(rows, old, new), rows), group[rest]))
        noise += found.changes.pattern == "noise"
    for number in range(seeds):
        old, new = olds[number % 2], _model(number % 2, number + 1).fit(X[first], y[first])
        with_segment += bool(_report(old, new, rows).segments)
        with_rule += bool(first_rule(DeltaXplainer().fit(rows, old, new), rows).any())
    our_hits, their_hits = (f"{sum(own >= _LEAST_F1 for own in scores)} of {groups}" for scores in (ours, theirs))
    planted = [our_hits, float(np.median(ours)), noise, their_hits, float(np.median(theirs))]
    return [seen, trained_on, *planted, f"{with_segment} of {seeds}", f"{with_rule} of {seeds}"]


def hurt_groups(quick: bool) -> Table:
    sizes = [(1000, 2000, 2, 1)] if quick else [(1000, 5000, 40, 50), (20_000, 20_000, 40, 50), (1000, 1000, 20, 20)]
    return Table(
        "Groups that a retraining hurts",
        "LightGBM and XGBoost in turn are trained on generated rows, and again on as many others, in which a random "
        "group of 2% to 10% all get the class that is rarer among them. Both tools get further rows. A group is found "
        f"if the first rule has an F1 of {_LEAST_F1} or more on its members. The last two columns count the pairs "
        "that differ only in their seed and get a rule.",
        [
            "rows",
            "trained on",
            "we find",
            "median F1",
            "called noise",
            "DeltaXplainer finds",
            "its median F1",
            "seeds: ours",
            "seeds: its",
        ],
        [_row(*own) for own in sizes],
    )
