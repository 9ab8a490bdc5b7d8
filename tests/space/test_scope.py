"""Which inputs a verdict covers."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd
from dtbdd import Domain, compare, parse
from ensembles import Majority


@pytest.mark.parametrize(
    ("left", "right", "domain", "row"),
    [
        ("[x <= 3]([x <= 5](a, b), c)", "[x > 3](c, a)", None, None),
        ("[x < 3](a, b)", "[x <= 3](a, b)", None, [3]),
        ("[x <= 3](a, b)", "[x < 4](a, b)", None, [3.1]),
        ("[x <= 3](a, b)", "[x < 4](a, b)", Domain(features={"x": {"integer": True}}), None),
        ("[x <= 3](a, b)", "a", Domain(features={"x": {"max": 3}}), None),
        ("[x <= 3](a, b)", "a", Domain(features={"x": {"values": [1, 2, 7]}}), [7]),
        ("[x <= 0.1](a, b)", "[x < 0.1](a, b)", Domain(dtype="float32"), None),
        ("p(a, b)", "[p > 0.5](a, b)", None, None),
        ("p(true, false)", "p(1, 0)", None, None),
        ("[c in {red}](a, b)", "[c in {blue}](b, a)", None, ["other"]),
        ("[c in {red}](a, b)", "[c in {blue}](b, a)", Domain(features={"c": {"values": ["red", "blue"]}}), None),
        ("[c in {1}](a, b)", "[c < 1](b, [c < 2](a, b))", None, None),
        ("[c in {1, 2.5}](a, b)", "[c < 1](b, [c < 2](a, b))", None, [2.5]),
        ("c{red: a, blue: b}", "[c in {red, green}](a, b)", None, None),
        ("c{0: a, 1: b}", "[c <= 0.5](a, b)", None, None),
        ("[c in {r, b}](c{r: 1, b: 2}, 3)", "[c in {r, b}](c{r: 1, b: 2}, 4)", None, ["other"]),
        ("p(c{r: 1, b: 2}, [c in {r, b}](3, 4))", "p(c{r: 1, b: 2}, 3)", None, [0, "other"]),
        ("p(c{r: 1, b: 2}, [c in {r, b}](3, 3))", "p([c in {r}](1, 2), 3)", None, None),
        ("r(1, 0)", "g(0, b(0, 1))", Domain(one_hot={"colour": ["r", "g", "b"]}), None),
        ("r(1, 0)", "g(0, b(1, 1))", Domain(one_hot={"colour": ["r", "g", "b"]}), [0, 0, 1]),
    ],
)
def test_cells(left, right, domain, row):
    checked = dtbdd.crosscheck(parse(left), parse(right), domain=domain)
    assert {result.verdict for result in checked.results.values()} == {"equivalent" if row is None else "different"}
    assert row is None or checked.witness.row == row


@pytest.mark.parametrize(
    ("left", "right", "domain", "message"),
    [
        ("c{r: 1, b: 2}", "c{r: 1, b: 2, g: 3}", None, "first model has a split on c with no branch for g"),
        ("[x <= 1](a, b)", "a", Domain(features={"x": {"min": 2, "max": 1}}), "scope is empty"),
        ("[x <= 1](a, b)", "a", Domain(features={"y": {"min": 2}}), "names y"),
        ("[x <= 1](a, b)", "[x in {red}](a, b)", None, "word red"),
    ],
)
def test_impossible_scopes_are_errors(left, right, domain, message):
    with pytest.raises(dtbdd.Error, match=message):
        compare(parse(left), parse(right), domain=domain)


@pytest.mark.parametrize(
    "text",
    [
        "missing = 3",
        "mising = false",
        "[features.x]\nmin = 'a'",
        "[features.x]\nlow = 1",
        "features = 1",
        "[one_hot]\ng = 1",
        "= =",
    ],
)
def test_a_bad_domain_file_gets_one_line(cli, tmp_path, text):
    (tmp_path / "a.dt").write_text("[x <= 1](a, b)")
    (tmp_path / "d.toml").write_text(text)
    done = cli("compare", tmp_path / "a.dt", tmp_path / "a.dt", "--domain", tmp_path / "d.toml")
    assert (done.code, done.err.count("\n"), "d.toml: " in done.err, "internal" in done.err) == (2, 1, True, False)


FLOAT32 = Domain(dtype="float32")


def fitted(columns, target="a", kind=DecisionTreeClassifier):
    rows = pd.DataFrame({"a": [0.0, 1.0, 0.0, 1.0], "b": [0.0, 0.0, 1.0, 1.0], "c": 0.0})
    return kind().fit(rows[columns] if isinstance(columns, list) else rows.to_numpy()[:, :columns], rows[target])


def test_features_match_by_name_then_by_position():
    assert compare(fitted(["a", "b"]), fitted(["b", "a"]), domain=Domain(match="name"))
    assert not compare(fitted(["a", "b"]), fitted(["b", "a"]), domain=Domain(match="position"))
    assert compare(fitted(["a", "b"]), fitted(2))
    assert compare(fitted(2), parse("[x0 <= 0.5](0, 1)"), domain=FLOAT32)
    for other in fitted(["a", "c"]), fitted(3):
        with pytest.raises(dtbdd.Error, match="--match"):
            compare(fitted(["a", "b"]), other)


def test_nan_counts_where_both_models_accept_it():
    left, right = (DecisionTreeClassifier().fit([[0], [1], [math.nan]], [0, 1, side]) for side in (0, 1))
    assert math.isnan(compare(left, right).witness.row[0])
    assert compare(left, right).to_dict()["witness"]["row"] == [None]
    assert compare(left, right, domain=Domain(missing=False))


def test_a_cast_to_float32_shows_on_float64_inputs():
    tree, text = fitted(1), parse("[x0 <= 0.5](0, 1)")
    assert compare(tree, text, domain=FLOAT32)
    row = compare(tree, text).witness.row
    assert tree.predict([row]) != text.predict([row])


def test_what_is_compared():
    regressor = fitted(1, kind=DecisionTreeRegressor)
    assert compare(regressor, parse("[x0 <= 0.5](0, 1)")).scope.compared == ("score",)
    assert compare(regressor, parse("[x0 <= 0.5](0, 1.25)"), tol=0.25, domain=FLOAT32)
    assert compare(fitted(1), fitted(1)).scope.compared == ("label", "score")
    vote = Majority([fitted(2), fitted(2, "b"), parse("true")])
    assert compare(vote, parse("[x0 <= 0.5]([x1 <= 0.5](0, 1), 1)"), domain=FLOAT32)
    with pytest.raises(dtbdd.Error, match="nothing to compare"):
        compare(fitted(2, kind=DecisionTreeRegressor), vote)
    with pytest.raises(dtbdd.Error, match="1 and 2 scores"):
        compare(regressor, DecisionTreeRegressor().fit([[0], [1]], np.eye(2)))
