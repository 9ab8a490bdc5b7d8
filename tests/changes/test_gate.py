"""The gate passes only what is within its limits, held to the outputs on every threshold and its neighbours."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from ensembles.links import Link
from tests.changes.retraining import model
from tests.comparison.test_max_gap import linked, output_gaps
from tests.ensembles.sums.models import ROWS, pairs


@settings(max_examples=25)
@given(pairs(labels=False), st.sampled_from([Link(), Link("sigmoid")]), st.sampled_from([0.5, 0.99, 1.01, 2]))
def test_the_search_above_the_limit_settles_it(pair, link, factor):
    a, b = linked(pair, link)
    assume((largest := output_gaps(a, b, ROWS).max()) > 1e-6)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dtbdd.comparison.gap._OUTPUT_STEPS", 0)
        patch.setattr("dtbdd.changes.diff._NOISE_STEPS", 0)
        (check,) = dtbdd.diff(a, b, tol=100, max_gap=factor * largest).gate.checks
    assert check.status == ("passed" if factor > 1 else "exceeded")
    assert check.lower - 1e-12 <= largest <= check.upper + 1e-12


def test_without_time_a_limit_between_the_bounds_is_undecided():
    gap = dtbdd.diff(model(), model(seed=1), timeout=0).gap.output
    gate = dtbdd.diff(model(), model(seed=1), timeout=0, max_gap=(gap.lower + gap.upper) / 2).gate
    with pytest.raises(dtbdd.Error, match="undecided"):
        bool(gate)


def test_exit_codes(cli, tmp_path):
    files = {
        "a": "c{u: 0.1, v: 0.2, w: 0.2}",
        "b": "c{u: 0.7, v: 0.2, w: 0.2}",
        "rows": "c\nu\nv\nv\nv\n",
        "v": "c\nv\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def code(*options):
        return cli("diff", tmp_path / "a", tmp_path / "b", *options).code

    data = "--cutoff", 0.5, "--data", tmp_path / "rows"
    assert [code(), code("--max-gap", 0.61), code("--max-gap", 0.59)] == [0, 0, 1]
    assert [code(*data, "--max-flips", share) for share in (0.25, 0.24, 25, "nan")] == [0, 1, 2, 2]
    assert code(*data, "--max-flips", 0.25, "--max-gap", 0.1) == 1
    assert code("--data", tmp_path / "v", "--near", 0.1, "--max-gap", 0.01) == 0
    assert [code("--max-flips", 0.1), code("--max-gap", -1)] == [2, 2]


def test_what_only_one_model_takes_counts_against_the_gate(cli, tmp_path):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder
    from sklearn.tree import DecisionTreeClassifier

    rows = np.array([["u"], ["v"], ["w"]], dtype=object)
    old, new = (make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(rows[:n], [0, 1, 1][:n]) for n in (3, 2))
    gates = [dtbdd.diff(old, new, rows, max_flips=share).gate for share in (0.3, 0.4)]
    assert [gate.status for gate in gates] == ["exceeded", "passed"]
    assert dtbdd.diff(old, new, max_gap=1).gate.status == "exceeded"
    dtbdd.save(old, tmp_path / "old.json"), dtbdd.save(new, tmp_path / "new.json")
    assert cli("diff", tmp_path / "old.json", tmp_path / "new.json", "--max-gap", 1).code == 1


def test_no_gap_is_small_where_only_one_model_answers():
    from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor

    rows = np.arange(50.0)[:, None]
    old, new = (
        m.fit(rows, rows[:, 0])
        for m in (HistGradientBoostingRegressor(max_iter=2), GradientBoostingRegressor(n_estimators=2))
    )
    assert dtbdd.diff(old, new, rows, max_gap=100).gate.status == "exceeded"
    assert dtbdd.diff(old, new, near=rows, radius=0.1, max_gap=100).gate
    rows[0] = np.nan
    assert dtbdd.diff(old, new, near=rows, radius=0.1, max_gap=100).gate.status == "exceeded"
    assert dtbdd.diff(old, new, rows, max_gap=100, domain=dtbdd.Domain(missing=False)).gate


def test_equal_probabilities_of_other_classes_do_not_pass():
    from sklearn.tree import DecisionTreeClassifier

    old, new, named = (DecisionTreeClassifier().fit([[0], [1]], y) for y in ([0, 1], [1, 2], [False, True]))
    assert [dtbdd.diff(old, other, max_gap=0.1).gate.status for other in (new, named)] == ["undecided", "passed"]


def test_a_bound_is_never_printed_below_what_an_input_attains():
    (check,) = dtbdd.diff(dtbdd.parse("p(0, 0.12341)"), dtbdd.parse("0"), max_gap=1).gate.checks
    assert "at most 0.1235 " in check.reason


def test_limits_on_what_the_models_lack_are_refused():
    with pytest.raises(dtbdd.Error, match="labels only"):
        dtbdd.diff(dtbdd.parse("p(a, b)"), dtbdd.parse("a"), max_gap=1)
    with pytest.raises(dtbdd.Error, match="needs labels"):
        dtbdd.diff(model(), model(), [[0, 0, 0, 0]], on="score", max_flips=0.1)


@pytest.mark.parametrize(("label_of_nan", "status"), [(0, "passed"), (1, "exceeded")])
def test_a_line_of_empty_fields_is_a_row_like_any_other(tmp_path, label_of_nan, status):
    X = np.array([[0, 0], [1, 0], [np.nan, 0]])
    old, new = (DecisionTreeClassifier(random_state=0).fit(X, [0, 1, label]) for label in (0, label_of_nan))
    (path := tmp_path / "rows.csv").write_text("x0,x1\n0,0\n,\n1,0\n")
    found = dtbdd.diff(old, new, path, max_flips=0)
    assert (found.gate.status, found.to_dict()["data"]["empty_lines"]) == (status, [3])
    assert all("1 line with only empty fields, from line 3" in text for text in (str(found), dtbdd.to_html(found)))
    assert (found.rows_checked, found.flipped_rows) == (3, (1,) * label_of_nan)
