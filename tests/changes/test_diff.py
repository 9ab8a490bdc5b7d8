"""Gaps, regions, shares and data rows, held to evaluation on every threshold and its neighbours."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.running.budget import Budget
from tests.ensembles.engines import cases as mixed_cases
from tests.ensembles.sums.models import ROWS, gaps, inside, pairs

NAMED_ROWS = [dict(zip(("x0", "x1", "x2"), row, strict=True)) for row in ROWS.tolist()]


@given(pairs(labels=False))
def test_the_largest_gap_is_exact(pair):
    gap, truth = dtbdd.max_gap(*pair), gaps(*pair).max()
    assert (gap.lower, gap.upper) == pytest.approx((truth, truth), abs=1e-13)
    assert gaps(*pair, [gap.witness.row]).max() == pytest.approx(truth, abs=1e-13)


@given(pairs(labels=False), st.integers(0, 12))
def test_bounds_hold_the_truth_under_any_budget(pair, allowed):
    checks = iter(range(allowed))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Budget, "expired", property(lambda self: next(checks, None) is None))
        gap = dtbdd.max_gap(*pair)
    assert gap.lower - 1e-13 <= gaps(*pair).max() <= gap.upper + 1e-13


@given(pairs(labels=False))
def test_scores_differ_throughout_each_region(pair):
    found = dtbdd.diff(*pair, data=ROWS, tol=1e-4)
    largest = gaps(*pair).max(axis=1)
    assert bool(found.regions) == (found.verdict == "different")
    assert list(found.rows) == np.flatnonzero(largest > 1e-4).tolist()
    for region in found.regions:
        assert largest[inside(region, NAMED_ROWS)].min() > region.gap - 1e-13


@given(pairs(labels=True))
def test_labels_of_sums_differ_throughout_each_region(pair):
    flips, found = pair[0].predict(ROWS) != pair[1].predict(ROWS), dtbdd.diff(*pair, on="label")
    assert bool(found.regions) == flips.any()
    for region in found.regions:
        assert set(flips[inside(region, NAMED_ROWS)]) == {True}


@given(mixed_cases.cases(most_members=3))
def test_votes_differ_throughout_each_region(case):
    rows, found = mixed_cases.telling_rows(case), dtbdd.diff(case.left, case.right, domain=case.domain)
    flips = case.left.predict(rows) != case.right.predict(rows)
    assert bool(found.regions) == flips.any() == (found.share > 0)
    for region in found.regions:
        assert set(flips[inside(region, rows)]) == {True}
    question = found.result.comparison.questions["label"]
    points = np.array(list(itertools.product(*map(range, question.grid.sizes))), dtype=np.int32)
    assert found.share == Fraction(int((question.severity(points) > 0).sum()), len(points))


def test_a_region_grows_as_far_as_it_holds():
    a = dtbdd.parse("p([x <= 1](1, [x < 5](1, 0)), [x <= 3](1, [x < 5](q(1, 1), 0)))")
    found = dtbdd.diff(a, dtbdd.parse("[x > -2](0, 1)"))
    assert [region.rule for region in found.regions] == ["-2 < x < 5"]
    assert found.share == Fraction(3, 5)


def test_the_command_reads_data_and_keeps_within_it(cli, tmp_path):
    for name, text in {
        "a.dt": "[x <= 3](0, [x <= 90](1, 2))",
        "b.dt": "[x <= 3](0, 1)",
        "rows.csv": "x\n1\n50\n",
    }.items():
        (tmp_path / name).write_text(text)
    line = "diff", tmp_path / "a.dt", tmp_path / "b.dt", "--data", tmp_path / "rows.csv", "--json"
    done = cli(*line)
    assert (done.code, done.json["verdict"], done.json["gap"]) == (0, "different", None)
    assert done.json["data"] == {"rows": 2, "disagree": [], "flipped": [], "one_sided": []}
    assert cli(*line, "--within-data").json["verdict"] == "equivalent"
    (tmp_path / "rows.csv").write_text("x\n1\n95\n")
    assert "1 of 2 rows disagree (counted from 1: 2)" in cli(*line[:-1]).out
