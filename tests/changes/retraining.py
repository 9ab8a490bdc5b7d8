"""A small table of applicants, and models trained on it."""

from functools import cache

import lightgbm
import numpy as np
import pandas as pd

_random, _ROWS = np.random.default_rng(0), 1500
X = pd.DataFrame(
    {
        "years old": _random.integers(18, 80, _ROWS),
        "income": _random.lognormal(10.5, 0.5, _ROWS).round(2),
        "debt": np.where(_random.random(_ROWS) < 0.1, np.nan, _random.random(_ROWS)),
        "region": pd.Categorical(_random.choice(["north", "south", "east", "west"], _ROWS)),
    }
)
Y = np.array(2 * np.log(X.income / 36_000) - X.debt.fillna(0.5) + 0.5 + 0.3 * _random.logistic(size=_ROWS) > 0, int)
PLANTED = {
    "one": X.debt.isna(),
    "two": (X["years old"] < 35) & X.region.isin(["north", "east"]),
    "three": X["years old"].between(30, 60) & (X.debt > 0.4) & (X.region != "west"),
}


def trained(labels, seed=0, kind=lightgbm.LGBMClassifier):
    sampling = {"subsample": 0.7, "subsample_freq": 1, "random_state": seed}
    return kind(n_estimators=20, num_leaves=12, learning_rate=0.25, verbose=-1, n_jobs=1, **sampling).fit(X, labels)


@cache
def model(planted=None, seed=0):
    """Trained with the labels inverted in one of `PLANTED`."""
    return trained(Y if planted is None else Y ^ PLANTED[planted].to_numpy(), seed)
