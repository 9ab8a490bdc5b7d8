"""Labels at the user's cut-off, held to the real libraries' probabilities."""

from dataclasses import replace

import numpy as np
import pytest
from catboost import CatBoostClassifier
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import dtbdd
from ensembles.links import Link
from ensembles.sums.cutoffs import with_cutoff
from tests.ensembles.sums.models import ROWS, pairs

X = np.random.default_rng(0).normal(size=(300, 3))
Y = (X[:, 0] * X[:, 1] + X[:, 2] + np.random.default_rng(1).normal(size=300) > 0.5).astype(int)
MODELS = {
    "tree": DecisionTreeClassifier(max_depth=4, min_samples_leaf=5),
    "forest": RandomForestClassifier(5, min_samples_leaf=1, max_depth=7, random_state=0),
    "boosting": GradientBoostingClassifier(n_estimators=8, learning_rate=0.5),
    "xgboost": XGBClassifier(n_estimators=5, max_depth=3, n_jobs=1),
    "lightgbm": LGBMClassifier(n_estimators=8, learning_rate=0.4, verbose=-1, n_jobs=1),
    "catboost": CatBoostClassifier(5, depth=3, verbose=0, allow_writing_files=False, thread_count=1),
    "calibrated": CalibratedClassifierCV(RandomForestClassifier(3, max_depth=3, random_state=0), ensemble=False),
    "regressor": LGBMRegressor(n_estimators=8, objective="poisson", learning_rate=0.5, verbose=-1, n_jobs=1),
    "regression-tree": DecisionTreeRegressor(max_depth=3),
}


def output(model, rows):
    return model.predict_proba(rows)[:, 1] if hasattr(model, "predict_proba") else model.predict(rows)


@pytest.mark.parametrize("name", MODELS)
def test_flipped_rows_are_those_of_the_real_library(name):
    a, b = (clone(MODELS[name]).fit(X[rows], Y[rows]) for rows in (slice(200), slice(100, None)))
    old, new = output(a, X), output(b, X)
    for cutoff in 0.2, float(old[7]), (0.3, 0.6):
        left, right = np.broadcast_to(cutoff, 2).tolist()
        found = dtbdd.diff(a, b, X, cutoff=cutoff, on="label", timeout=0)
        assert found.flipped_rows == tuple(np.flatnonzero((old >= left) != (new >= right)))
    clear = ((old >= 0.4 + 0.1) & (new <= 0.4 - 0.1)) | ((new >= 0.4 + 0.1) & (old <= 0.4 - 0.1))
    assert dtbdd.diff(a, b, X, cutoff=0.4, margin=0.1, on="label", timeout=0).flipped_rows == (*np.flatnonzero(clear),)


@settings(max_examples=30)
@given(pairs(labels=False), st.sampled_from([0.3, 0.5]), st.sampled_from([0, 1e-3, 0.1]))
def test_every_engine_agrees_with_the_outputs(pair, cutoff, margin):
    assume(pair[0].outputs == 1)
    a, b = (replace(model, link=Link("sigmoid")) for model in pair)
    old, new = a.predict(ROWS), b.predict(ROWS)
    old, new = (np.float32(values) if m.arithmetic.float32 else values for m, values in ((a, old), (b, new)))
    above, below = (lambda p: p >= cutoff + margin), (lambda p: p <= cutoff - margin if margin else p < cutoff)
    flips = ((above(old) & below(new)) | (above(new) & below(old))).any()
    for engine in "auto", "search", "brute":
        result = dtbdd.compare(a, b, "label", engine=engine, cutoff=cutoff, margin=margin)
        assert (result.verdict, result.exact) == ("different" if flips else "equivalent", True)


def test_the_first_line_states_the_cut_off(cli, tmp_path):
    for name, text in ("a", "[x <= 1](0.1, 0.4)"), ("b", "[x <= 1](0.15, 0.6)"):
        (tmp_path / name).write_text(text)
    same = cli("compare", tmp_path / "a", tmp_path / "b", "--cutoff", 0.2, "--on", "label")
    assert (same.code, "at the cut-off 0.2" in same.out.splitlines()[0]) == (0, True)
    assert cli("compare", tmp_path / "a", tmp_path / "b", "--cutoff", 0.5, "--on", "label").code == 1
    assert cli("compare", tmp_path / "a", tmp_path / "b", "--cutoff", "0.4,0.6", "--on", "label").code == 0
    assert cli("compare", tmp_path / "a", tmp_path / "b", "--cutoff", 0.5, "--margin", 0.2, "--on", "label").code == 0
    assert cli("compare", tmp_path / "a", tmp_path / "b", "--cutoff", "high").code == 2


@pytest.mark.parametrize(
    ("model", "options", "word"),
    [
        (dtbdd.parse("p(yes, no)"), {"cutoff": 0.5}, "labels only"),
        (DecisionTreeClassifier().fit(X[:3], [0, 1, 2]), {"cutoff": 0.5}, "two classes"),
        (DecisionTreeRegressor().fit(X[:3], [0, 1, 2]), {"margin": 0.1}, "needs --cutoff"),
        (DecisionTreeRegressor().fit(X[:3], [0, 1, 2]), {"cutoff": [1, 2, 3]}, "one for each"),
    ],
)
def test_what_has_no_cut_off_is_refused(model, options, word):
    with pytest.raises(dtbdd.Error, match=word):
        dtbdd.compare(model, model, **options)


@pytest.mark.parametrize("options", [{"cutoff": 20}, {"cutoff": (0.2, -1)}, {"margin": 5}])
def test_a_percentage_is_not_taken_for_a_probability(options):
    rows = np.arange(40.0)[:, None]
    for model in (
        DecisionTreeClassifier(),
        LGBMClassifier(n_estimators=2, verbose=-1),
        CalibratedClassifierCV(DecisionTreeClassifier(), cv=2),
    ):
        model.fit(rows, rows[:, 0] > 20)
        with pytest.raises(dtbdd.Error, match="from 0 to 1"):
            dtbdd.diff(model, model, rows, max_flips=0, **options)


def test_a_row_exactly_on_the_cut_off_behind_a_float32_exp():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    old, new = (
        XGBRegressor(objective="reg:gamma", n_estimators=n, max_depth=3).fit(rows, np.exp(rows.sum(1))) for n in (3, 4)
    )
    before, after, models = old.predict(rows), new.predict(rows), [dtbdd.load(old), dtbdd.load(new)]
    for level in np.unique(before)[:15].tolist():
        labels = with_cutoff(models[0], level, inclusive=True).predict(rows)
        assert np.array_equal(labels, before >= level)
    assert dtbdd.diff(*models, rows, cutoff=level, timeout=0).flipped_rows == tuple(
        np.flatnonzero((before >= level) != (after >= level))
    )
