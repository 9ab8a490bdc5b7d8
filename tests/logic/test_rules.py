import re
import sys

import numpy as np
import pytest
from hypothesis import given
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd
from dtbdd.errors import DependencyError, InternalError
from dtbdd.logic.minimising import _confirm
from dtbdd.running.budget import Budget
from tests.logic import terms
from tests.trees.mixed import COLOURS, ROWS, mixed


def outputs(rules, row):
    """The outputs of the rules that hold, with their conditions read as Python."""

    def holds(condition):
        python = re.sub(r"(\w+) is missing", r"\1 != \1", condition.replace(" = ", " == "))
        return eval(re.sub(r"(\w+) is not missing", r"\1 == \1", python), {c: c for c in COLOURS}, row)

    return [rule.output for rule in rules if all(map(holds, rule.conditions))]


@given(mixed(leaves=(0, 1, 2)))
def test_exactly_one_rule_holds_and_gives_the_label(model):
    rules = dtbdd.rules(dtbdd.parse(model[0]))
    assert [outputs(rules, row) for row in ROWS] == [[label] for label in model[1]]
    assert all(len(rule.conditions) <= 3 for rule in rules)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (
            "[x <= 5]([x <= 2.5](a, [x > 7](dead, b)), c)",
            ["if x <= 2.5 then a", "if 2.5 < x <= 5 then b", "if x > 5 then c"],
        ),
        ("[x < 0](a, b)", ["if x < 0 then a", "if x >= 0 then b"]),
        ('"a b"(1, 0)', ['if "a b" then 1', 'if not "a b" then 0']),
        ("c{u | v: 1, w: 0}", ["if c in {u, v} then 1", "if c = w then 0"]),
        ("[c in {u, v}](1, 0)", ["if c in {u, v} then 1", "if c not in {u, v} then 0"]),
        ("true", ["always true"]),
    ],
)
def test_ranges_merge_and_dead_leaves_go(model, expected):
    assert list(map(str, dtbdd.rules(dtbdd.parse(model)))) == expected


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_rules_of_a_fitted_tree_route_missing_values(estimator):
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, 2, 3, np.nan], (200, 2))
    fitted = estimator(random_state=0).fit(X, rng.integers(0, 3, 200))
    rules = dtbdd.rules(fitted)
    for (x0, x1), expected in zip(X[:60], fitted.predict(X[:60]), strict=True):
        assert outputs(rules, {"x0": x0, "x1": x1}) == [expected]


@given(terms.terms(leaves=(0, 1, 2)))
def test_minimised_rules_keep_the_function_and_are_no_more(term):
    rules = dtbdd.rules(terms.tree(term), minimise=True)
    assert [set(outputs(rules, row)) for row in terms.ROWS] == [{label} for label in terms.table(term)]
    assert len(rules) <= len(dtbdd.rules(terms.tree(term)))


@pytest.mark.parametrize("wrong", [[({}, 1)], [({0: True}, 1)], [({0: True}, 1), ({0: False, 1: True}, 0)]])
def test_wrong_rules_are_caught(wrong):
    with pytest.raises(InternalError):
        _confirm([({0: True}, 1), ({0: False}, 0)], wrong, Budget(60))


def test_without_pyeda_only_minimising_is_lost(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyeda.boolalg.espresso", None)
    tree = dtbdd.from_formula("p & q")
    assert len(dtbdd.rules(tree)) == 3
    with pytest.raises(DependencyError, match=r"dtbdd\[eda\]"):
        dtbdd.rules(tree, minimise=True)


def test_the_command(cli, tmp_path):
    (path := tmp_path / "t.dt").write_text("p(q(r(1, 0), 0), q(r(1, 0), 0))")
    assert len(cli("rules", path, "--json").json["rules"]) == 6
    assert cli("rules", path, "--minimise", "-o", tmp_path / "out").code == 0
    assert (tmp_path / "out").read_text() == "if q and r then 1\nif not q then 0\nif not r then 0\n"
    late = cli("rules", path, "--minimise", "--timeout", 1e-9, "--json")
    assert late.code == 0 and not late.json["minimised"] and "not minimised" in late.err
    for model, cause in ("[x <= 1](1, 0)", "Boolean tests"), ("majority(1, 0, 1)", "single tree"):
        path.write_text(model)
        done = cli("rules", path, "--minimise")
        assert done.code == 2 and "t.dt" in done.err and cause in done.err


def test_both_sides_of_a_split_show_its_own_threshold():
    rules = dtbdd.rules(dtbdd.parse("[x <= 4.8500001430511475](a, b)"))
    assert [rule.conditions for rule in rules] == [("x <= 4.8500001430511475",), ("x > 4.8500001430511475",)]
