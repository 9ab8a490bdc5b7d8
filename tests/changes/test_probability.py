"""`diff --probability`, and why a share is missing."""

import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.ensemble import RandomForestClassifier

import dtbdd
from dtbdd import deadline
from dtbdd.changes import counting, probability
from dtbdd.checkers.pair import Pair
from dtbdd.diagrams.building import chosen_order
from dtbdd.diagrams.narrow_order import narrow_order
from dtbdd.errors import UsageError
from dtbdd.running.budget import Budget
from ensembles import Majority
from ensembles.diagrams import by_region, difference
from tests.diagrams.models import weighted_cases
from tests.ensembles.engines.cases import cases, telling_rows

X, Y = load_iris(return_X_y=True)
FORESTS = [RandomForestClassifier(10, random_state=seed).fit(X, Y) for seed in (0, 1)]


def chance(old, new, **features):
    domain = dtbdd.Domain(features=features)
    return dtbdd.diff(dtbdd.parse(old), dtbdd.parse(new), domain=domain, probability=True).probability


@settings(max_examples=settings().max_examples // 2)
@given(st.one_of(cases(), weighted_cases()), st.randoms(use_true_random=True))
def test_it_is_the_share_of_all_mixes_of_the_datas_columns(case, generator):
    rows = generator.choices(telling_rows(case), k=3)
    if not rows[0]:
        return
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    mixes = [dict(zip(columns, mix, strict=True)) for mix in itertools.product(*columns.values())]
    differ = case.left.predict(mixes) != case.right.predict(mixes)
    found = dtbdd.diff(case.left, case.right, rows, on="label", probability=True).probability
    assert found.exact and found.fraction == Fraction(int(differ.sum()), len(mixes))


def test_forests_with_nan_agree_with_scikit_learn():
    rows = np.where(np.random.default_rng(0).random((12, 4)) < 0.15, np.nan, X[::13])
    mixes = np.array(list(itertools.product(*rows.T)))
    differ = FORESTS[0].predict(mixes) != FORESTS[1].predict(mixes)
    found = dtbdd.diff(*FORESTS, rows, on="label", probability=True).probability
    assert found.fraction == Fraction(int(differ.sum()), len(mixes)) > 0
    assert found.lower == found.estimate == found.upper == differ.mean()


def test_without_data_inputs_come_evenly_from_the_domain():
    assert chance("[x <= 2](a, b)", "[x <= 5](a, b)", x={"min": 0, "max": 10}).fraction == Fraction(3, 10)
    redundant = "[x <= 5]([x <= 1](a, a), [x <= 7](b, b))"
    assert chance("[x <= 2](a, b)", redundant, x={"min": 0, "max": 10}).fraction == Fraction(3, 10)
    assert chance("[x < 2](a, b)", "[x <= 5](a, b)", x={"min": 0, "max": 9, "integer": True}).fraction == Fraction(2, 5)
    assert chance("[x < 0.3](a, b)", "b", x={"min": 0, "max": 1, "decimals": 1}).fraction == Fraction(3, 11)
    assert chance("[x < 3](a, b)", "b", x={"values": [1, 2, 7]}).fraction == Fraction(2, 3)
    assert chance("p(c{red: a, green: b, *: a}, b)", "b").fraction == Fraction(1, 4)
    with pytest.raises(UsageError, match=r"a min and a max for .?x"):
        chance("[x <= 2](a, b)", "b", x={"min": 0})
    with pytest.raises(UsageError, match="needs labels"):
        dtbdd.diff(*FORESTS, X, on="score", probability=True)


def test_two_trees_need_no_diagram(monkeypatch):
    monkeypatch.setattr(probability, "_FIRST_WIDTH", 1)
    monkeypatch.setattr(probability, "_GROWTH", 1)
    assert chance("p(q(a, b), r(a, b))", "q(s(a, b), s(b, a))", p={"values": [0, 1]}).fraction == Fraction(1, 2)


def test_a_count_that_is_cut_short_has_bounds_and_an_estimate(monkeypatch):
    exact = dtbdd.diff(*FORESTS, X, on="label", probability=True).probability.fraction
    at_once = dtbdd.diff(*FORESTS, X, on="label", probability=True, timeout=0).probability
    monkeypatch.setattr(probability, "_FIRST_WIDTH", 8)
    monkeypatch.setattr(probability, "_GROWTH", 1)
    found = dtbdd.diff(*FORESTS, X, on="label", probability=True)
    for own in at_once, found.probability:
        assert not own.exact and own.lower <= own.interval[0] <= exact <= own.interval[1] <= own.upper
    assert found.probability.lower > 0 and found.probability.upper < 1
    assert found.probability.estimate == pytest.approx(exact, abs=0.003) and "Proved: " in str(found)


def test_a_few_trees_are_counted_region_by_region(monkeypatch):
    small = [RandomForestClassifier(3, max_depth=3, random_state=seed).fit(X, Y) for seed in (0, 1)]
    exact = dtbdd.diff(*small, X, on="label", probability=True).probability.fraction
    monkeypatch.setattr(probability, "_FIRST_WIDTH", 1)
    monkeypatch.setattr(probability, "_GROWTH", 1)
    monkeypatch.setattr(by_region, "_LOG_WORK", 3)
    assert dtbdd.diff(*small, X, on="label", probability=True).probability.fraction == exact > 0


def test_the_estimate_holds_if_only_some_regions_are_counted(monkeypatch):
    old, new = dtbdd.parse("majority(p(a, a), a, a)"), dtbdd.parse("majority(p(q(a, b), a), a, b)")
    monkeypatch.setattr(probability, "_rounds", lambda *_: iter([]))
    # The half without p agrees, so the draws differ half as often as the open half does.
    regions = [(Fraction(1, 4), Fraction(0), 0.25)] * 2
    monkeypatch.setattr(probability, "chances_by_region", lambda *_: iter(regions))
    found = dtbdd.diff(old, new, probability=True).probability
    assert (found.lower, found.upper) == (0, 0.5) and found.interval[0] <= 0.25 <= found.interval[1]


def test_flips_within_a_margin_count_although_the_verdict_forgives_them():
    old, new = (RandomForestClassifier(9, max_depth=1, random_state=seed).fit(X, Y == 1) for seed in (0, 1))
    forgiven = dtbdd.diff(old, new, X, on="label", cutoff=0.4, margin=0.39, probability=True)
    plain = dtbdd.diff(old, new, X, on="label", cutoff=0.4, probability=True)
    assert forgiven.verdict == "equivalent" and forgiven.probability.fraction == plain.probability.fraction > 0


def test_a_searched_order_gives_the_same_count_from_a_smaller_diagram(monkeypatch):
    rows, answers = load_breast_cancer(return_X_y=True)
    forests = (RandomForestClassifier(3, max_depth=5, random_state=seed).fit(rows, answers) for seed in (0, 1))
    both = difference.Difference.of_labels(Pair(*(Majority(forest.estimators_) for forest in forests)))
    assert sorted(narrow_order(both.trees)) == sorted(chosen_order(both.trees))
    narrow = both.diagram(Budget())
    monkeypatch.setattr(difference, "narrow_order", chosen_order)
    plain = both.diagram(Budget())
    weights = {axis: range(1, size + 1) for axis, size in enumerate(both.trees.grid.sizes.tolist())}
    assert narrow.size < plain.size / 2
    assert len({own.chance(difference.DIFFER, weights, Budget().check) for own in (narrow, plain)}) == 1


def test_a_share_gets_little_memory_unless_a_timeout_is_given(monkeypatch):
    monkeypatch.setattr(counting, "_BYTES", 1000)
    assert "--timeout gives it more room" in dtbdd.diff(*FORESTS, on="label").no_share
    assert 0 < dtbdd.diff(*FORESTS, on="label", timeout=60).share < 1


def test_the_bounds_stand_if_the_time_runs_out_before_the_models_are_cut(monkeypatch):
    monkeypatch.setattr(deadline, "SMALL", 0)
    found = dtbdd.diff(*FORESTS, X, probability=True, timeout=0)
    assert (found.probability.lower, found.probability.upper) == (0, 1) and "0% to 100%" in str(found)


def test_the_command_says_that_columns_are_taken_as_independent(cli, tmp_path):
    (old := tmp_path / "old.dt").write_text("p(q(a, b), b)")
    (new := tmp_path / "new.dt").write_text("b")
    pd.DataFrame({"p": [0, 1], "q": [1, 0]}).to_csv(rows := tmp_path / "rows.csv", index=False)
    words = " ".join(cli("diff", old, new, "--data", rows, "--probability").out.split())
    assert "probability of 25%" in words and "taken as independent" in words
    found = cli("diff", old, new, "--data", rows, "--probability", "--json").json["probability"]
    assert (found["lower"], found["upper"], found["exact"], found["interval"]) == (0.25, 0.25, True, [0.25, 0.25])
    assert cli("diff", old, new, "--json").json["probability"] is None


def test_a_share_that_is_missing_says_why():
    found = dtbdd.diff(*FORESTS)
    assert found.share is None and "--on label" in found.to_dict()["no_share"] and "no total share" in str(found)
    assert 0 < dtbdd.diff(*FORESTS, on="label").share < 1
    assert "--timeout" in dtbdd.diff(*FORESTS, on="label", timeout=0).no_share
