"""Gaps near rows and after the link, held to the models' own outputs on every threshold and its neighbours."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd
from dtbdd.formats.catboost import expansion
from ensembles.arithmetic import Arithmetic
from ensembles.links import Link
from ensembles.optimise import output_gaps as output_gaps_module
from ensembles.optimise._ranges import ranges
from ensembles.optimise.boxes import Boxes, ranges_within
from ensembles.optimise.window import Window
from tests.builders import additive, comparison_of
from tests.ensembles.sums.models import ROWS, pairs

LINKS = st.sampled_from([Link("sigmoid"), Link("sigmoid", 2.0), Link("exp"), Link("softplus"), Link("softmax")])


def linked(pair, link):
    link = Link("sigmoid") if link.name == "softmax" and pair[0].outputs == 1 else link
    return [replace(model, link=link, arithmetic=Arithmetic()) for model in pair]


def output_gaps(a, b, rows):
    return np.abs(a.link(a.scores(rows)) - b.link(b.scores(rows))).max(axis=1)


def around(data, row, radius):
    """The rows of ROWS that `row` may move to: by rank in the two numeric columns, and not at all in the third."""
    near = ROWS[:, 2] == row[2]
    for column in 0, 1:
        ranked = sorted(value for value in data[:, column] if not math.isnan(value))
        if math.isnan(row[column]):
            near &= np.isnan(ROWS[:, column])
            continue
        middle = np.mean([rank for rank, value in enumerate(ranked) if value == row[column]])
        reach = [v for rank, v in enumerate(ranked) if abs(rank - middle) <= radius * (len(ranked) - 1) + 1e-9]
        near &= (ROWS[:, column] >= min([*reach, row[column]])) & (ROWS[:, column] <= max([*reach, row[column]]))
    return near


@given(pairs(labels=False), LINKS)
def test_the_output_gap_is_exact(pair, link):
    a, b = linked(pair, link)
    gap, largest = dtbdd.max_gap(a, b, output=True).output, output_gaps(a, b, ROWS).max()
    assert gap.lower == pytest.approx(largest, abs=1e-12) == output_gaps(a, b, [gap.witness.row])[0]
    assert largest - 1e-15 <= gap.upper <= largest * (1 + 1e-9) + 1e-10


@settings(max_examples=25)
@given(pairs(labels=False), LINKS)
def test_slabs_alone_bound_the_output_gap(pair, link):
    a, b = linked(pair, link)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(output_gaps_module, "_FEW_BOXES", 0)
        gap, largest = dtbdd.max_gap(a, b, output=True).output, output_gaps(a, b, ROWS).max()
    assert gap.lower - 1e-12 <= largest <= gap.upper + 1e-15
    assert gap.exact or largest < 0.01 or a.outputs > 1


@given(pairs(labels=False), LINKS, st.lists(st.integers(0, len(ROWS) - 1), min_size=1, max_size=8), st.floats(0, 1))
def test_gaps_near_rows_are_exact_and_name_their_row(pair, link, picked, radius):
    (a, b), data = linked(pair, link), ROWS[picked]
    raw = dtbdd.max_gap(a, b, near=data, radius=radius, output=True)
    reach = [around(data, row, radius) for row in data]
    scores = np.abs(a.scores(ROWS) - b.scores(ROWS)).max(axis=1)
    for gap, gaps in (raw, scores), (raw.output, output_gaps(a, b, ROWS)):
        largest = gaps[np.any(reach, axis=0)].max()
        assert gap.lower == pytest.approx(largest, abs=1e-12) == gaps[reach[gap.row]].max()
        assert largest - 1e-12 <= gap.upper <= largest * (1 + 1e-9) + 1e-10
        inside = ROWS[reach[gap.row]]
        lowest, highest = inside.min(axis=0), inside.max(axis=0)
        assert not ((gap.witness.row < lowest) | (gap.witness.row > highest)).any()
        assert (np.isnan(gap.witness.row) == np.isnan(data[gap.row])).all()


@settings(max_examples=25)
@given(pairs(labels=False), LINKS, st.lists(st.integers(0, len(ROWS) - 1), min_size=1, max_size=5), st.floats(0, 1))
def test_the_gap_near_rows_is_exact_across_links(pair, link, picked, radius):
    a, b, data = linked(pair, link)[0], linked(pair, Link())[1], ROWS[picked]
    gap, gaps = dtbdd.max_gap(a, b, near=data, radius=radius), output_gaps(a, b, ROWS)
    reach = [around(data, row, radius) for row in data]
    largest = gaps[np.any(reach, axis=0)].max()
    assert gap.lower == pytest.approx(largest, abs=1e-12) == gaps[reach[gap.row]].max()
    assert largest - 1e-12 <= gap.upper <= largest * (1 + 1e-9) + 1e-10
    assert output_gaps(a, b, [gap.witness.row])[0] == pytest.approx(largest, abs=1e-12)
    assert dtbdd.max_gap(a, b, near=data, radius=radius, timeout=0).upper >= largest - 1e-12


def _calibrated(X, y):
    return CalibratedClassifierCV(GradientBoostingClassifier(n_estimators=4, random_state=0), cv=2).fit(X, y)


def _with_counters(X, y):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1, "model_size_reg": 0}
    model = catboost.CatBoostClassifier(25, 0.5, 4, cat_features=["kind"], max_ctr_complexity=3, **quiet).fit(X, y)
    assert any(table.tests for table in dtbdd.load(model).schema.combinations)
    return model


@pytest.mark.parametrize("fit", [_calibrated, _with_counters])
def test_the_gap_near_rows_is_that_of_the_real_library(fit, monkeypatch):
    monkeypatch.setattr(expansion, "MOST_STEPS", 0)  # As for a large model.
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 9, size=(400, 3)), columns=["a", "b", "kind"])
    y = (X.a > 4) ^ (X.kind % 3 == 0) ^ (X.b < 2) ^ (random.random(len(X)) < 0.1)
    a, b = fit(X[:250], y[:250]), fit(X[150:], y[150:])
    for kind in range(3):
        rows = pd.DataFrame({"a": [0, 8], "b": [0, 8], "kind": kind})
        every = pd.MultiIndex.from_product([range(9), range(9), [kind]], names=X.columns).to_frame(index=False)
        gap = dtbdd.max_gap(a, b, near=rows, radius=1, output=True)
        gap = gap.output or gap
        # Between two whole numbers the models' thresholds may differ.
        every = every.merge(pd.DataFrame({"step": [0, 0.5, 0.75]}), how="cross")
        every = every.assign(a=np.minimum(every.a + every.pop("step"), 8))[X.columns]
        for inputs, holds in (every, np.greater_equal), (pd.DataFrame([gap.witness.input]), np.isclose):
            assert holds(gap.upper + 1e-12, np.abs(a.predict_proba(inputs) - b.predict_proba(inputs)).max())
        assert gap.exact and gap.witness.input["kind"] == kind


def test_rows_in_float32_are_put_to_a_pipeline_as_they_are():
    X = pd.DataFrame({"a": np.random.default_rng(0).normal(size=200)})
    a, b = (make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=n)).fit(X, X.a) for n in (3, 4))
    rows = X.astype(np.float32)
    for gap in dtbdd.max_gap(a, b, near=rows, radius=0), dtbdd.diff(a, b, near=rows, radius=0).gap:
        assert "float32" in gap.scope.lines[1] and "float64" not in gap.scope.lines[1]


def test_a_column_that_no_model_reads_may_hold_anything():
    X = pd.DataFrame({"a": range(40), "when": pd.date_range("2020", periods=40, tz="UTC"), "ratio": math.inf})
    pick = make_column_transformer(("passthrough", ["a"]))
    a, b = (make_pipeline(pick, DecisionTreeClassifier()).fit(X, X.a >= cut) for cut in (10, 13))
    found = dtbdd.diff(a, b, X, radius=0.1, domain=dtbdd.Domain(missing=False))
    assert found.flipped_rows == (10, 11, 12) and not found.changes.outside


@pytest.fixture(scope="module")
def retrained():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, 3)).round(1), columns=["a", "b", "c"])
    X["kind"] = pd.Categorical(random.choice(["u", "v", "w"], len(X)))
    y = X.a * X.b + (X.kind == "v") + random.normal(size=len(X)) > 0.3
    options = {"n_estimators": 8, "num_leaves": 6, "zero_as_missing": True, "verbose": -1, "n_jobs": 1}
    return X, *(lightgbm.LGBMClassifier(**options).fit(X[rows], y[rows]) for rows in (slice(200), slice(100, None)))


def test_radius_zero_gives_the_worst_row_in_the_real_library(retrained):
    X, a, b = retrained
    gaps = np.abs(a.predict_proba(X) - b.predict_proba(X))[:, 1]
    gap = dtbdd.max_gap(a, b, near=X, radius=0, output=True).output
    assert gap.lower == pytest.approx(gaps.max()) == gaps[gap.row]
    assert gap.witness.input == X.iloc[gap.row].to_dict()


def test_rows_give_one_answer_on_any_jobs(retrained):
    X, a, b = retrained
    with ThreadPoolExecutor(2) as executor:
        gaps = [dtbdd.max_gap(a, b, jobs=jobs, near=X, radius=0.1) for jobs in (1, 2, executor)]
    assert [(gap.lower, gap.exact) for gap in gaps] == [(pytest.approx(gaps[0].lower), True)] * 3
    witness = pd.DataFrame([gaps[0].witness.input]).astype({"kind": X.kind.dtype})
    assert abs(a.predict(witness, raw_score=True) - b.predict(witness, raw_score=True)) == pytest.approx(gaps[0].lower)
    assert gaps[0].witness.input["kind"] == X.kind[gaps[0].row]
    assert dtbdd.max_gap(a, b, near=X, radius=0).lower <= gaps[0].lower <= dtbdd.max_gap(a, b).lower


def test_the_rows_are_shared_out_in_several_tasks(retrained):
    class Counting(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            sent.append(pickle.loads(pickle.dumps(arguments))[1])  # As a cluster would get them.
            return super().submit(function, *arguments)

    (X, a, b), sent = retrained, []
    with Counting(2) as executor:
        dtbdd.max_gap(a, b, jobs=executor, near=X, radius=0.1)
    sizes = [len(windows.centre) for windows in sent if isinstance(windows, Boxes)]
    assert sum(sizes) == len(X) > max(sizes)


@settings(max_examples=30)
@given(pairs(labels=False), st.randoms(use_true_random=True))
def test_the_quick_pass_finds_the_ranges_of_the_restricted_trees(pair, random):
    terms = comparison_of(*pair, on="score").scores.sides[0].unscaled(np.ones(pair[0].outputs))
    grid, ends = terms.trees.grid, []
    for ordered, size in zip(grid.ordered.tolist(), grid.sizes.tolist(), strict=True):
        cells = random.choice([run for run in (range(ordered), range(ordered, size)) if run])
        ends.append(sorted(random.choices(cells, k=2)))
    low, high = np.ascontiguousarray(np.array(ends, dtype=np.int32).T)
    inside = Window(grid, low, high, low, 0).restrict(terms)
    found, (least, most) = ranges(terms.trees, terms.value, low[None], high[None])[:, 0], np.sum(inside.extremes, 1)
    assert found[0] - 1e-12 <= least <= most <= found[1] + 1e-12
    # It takes tests on a set one at a time, so there it may be wider.
    assert ((low >= grid.ordered) & (low < high)).any() or found == pytest.approx([least, most])


def test_the_quick_pass_allows_for_its_own_rounding():
    leaves = [1.0, *[2.0**-54] * 8]  # Added in order, the small ones are lost.
    pair = additive([[(leaf,)] for leaf in leaves]), additive([[(0.0,)]])
    terms, point = (
        comparison_of(*pair, on="score").scores.sides[0].unscaled(np.ones(1)),
        np.zeros((1, 3), np.int32),
    )
    assert ranges_within([terms], point, point)[1, 0, 0] >= math.fsum(leaves) > 1


def test_a_row_keeps_a_category_that_no_model_lists():
    a, b = dtbdd.parse("[c in {u}](1, 2)"), dtbdd.parse("[c in {u}](1, 5)")
    assert [dtbdd.max_gap(a, b, near={"c": [value]}, radius=0.1).upper for value in "uz"] == [0, 3]


def test_without_time_the_bounds_near_rows_still_hold(retrained):
    X, a, b = retrained
    hasty = dtbdd.max_gap(a, b, timeout=0, near=X, radius=0.1)
    assert hasty.lower <= dtbdd.max_gap(a, b, near=X, radius=0.1).lower <= hasty.upper


@pytest.mark.parametrize("options", [{"radius": 0.1}, {"near": [[0, 0, 0, 0]]}, {"near": [[0, 0, 0, 0]], "radius": 2}])
def test_near_needs_rows_and_a_share(retrained, options):
    with pytest.raises(dtbdd.Error, match="radius"):
        dtbdd.max_gap(*retrained[1:], **options)
