"""Natural uses that sit between the parts: odd domains, forests as votes, witnesses put back into models."""

import math
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

import dtbdd
from dtbdd import Domain, compare, parse
from dtbdd.space.splits import Op, Split
from ensembles import Majority
from ensembles.links import LabelRule, Link
from tests.builders import additive


@pytest.mark.parametrize(
    ("settings", "unseen"),
    [
        ({"max": 1}, -1),
        ({"max": -5.5}, -6),
        ({"min": 0}, 2),
        ({"min": -1, "max": 1}, -1),
        ({"min": 0, "max": 1, "integer": False}, 1 / 3),
        ({"min": 0, "max": 1}, None),
        ({"values": np.array([1, 7])}, 7),
    ],
)
def test_an_unseen_category_is_in_scope_if_the_domain_has_one(settings, unseen):
    a, b = parse("[c in {0, 1}](a, b)"), parse("[c in {0, 1}](a, c)")
    result = compare(a, b, domain=Domain(features={"c": settings}))
    assert (result.witness and result.witness.input["c"]) == unseen


def test_splits_that_list_different_values_compare_where_both_models_lack_the_same():
    tree = parse("p(o{a: 1, b: 2}, o{a: 1, c: 3})")
    assert compare(tree, tree)
    assert compare(tree, parse("o{a: 1, b: p(2, o{a: 0}), c: p(o{a: 0}, 3)}"))
    assert compare(tree, parse("p(o{a: 1, b: 2}, o{a: 1, c: 4})")).witness.input == {"p": 0, "o": "c"}
    with pytest.raises(dtbdd.Error, match="no branch"):
        compare(tree, parse("o{a: 1, b: 2, c: 3}"))


@pytest.mark.parametrize("classes", [2, 4])
def test_a_forest_with_pure_leaves_is_the_vote_of_its_trees(classes):
    X, y = make_classification(300, 12, n_informative=6, n_classes=classes, random_state=0)
    forest = RandomForestClassifier(20, random_state=0).fit(X, y)
    result = compare(Majority(forest.estimators_), forest, timeout=20)
    assert (result.verdict, result.exact) == ("equivalent", True)
    witness = compare(forest, Majority(forest.estimators_[1:])).witness
    assert forest.predict([witness.row])[0] == witness.left["label"] != witness.right["label"]


def test_a_link_is_no_cause_of_other_labels():
    trees = [[Split(Op.LE, 1, 0.5), (-1.0,), (1.0,)]] * 2
    model = additive(trees, classes=(0, 1), rule=LabelRule(0.0), link=Link("sigmoid"))
    assert "link" not in [cause.kind for cause in compare(model, parse("[x1 <= 2](0, 1)")).causes]


def test_regressors_are_not_told_to_compare_labels():
    one, two = (DecisionTreeRegressor().fit([[0], [1]], np.eye(2)[:, :width]) for width in (1, 2))
    with pytest.raises(dtbdd.Error, match=r"scores per row$"):
        compare(one, two)


def test_a_name_with_underscores_feeds_a_model_that_has_spaces():
    assert parse('["petal width" <= 1](a, b)').predict({"petal_width": 2}) == ["b"]


def test_a_row_of_the_data_settles_an_open_verdict():
    a, b = parse("[x <= 3](a, b)"), parse("[x <= 5](a, b)")
    found = dtbdd.diff(a, b, {"x": [1, 4]}, timeout=0)
    assert (found.verdict, found.result.engine, found.rows) == ("different", "data", (1,))
    narrow = Domain(features={"x": {"max": 2}})
    assert dtbdd.diff(a, b, {"x": [1, 4]}, domain=narrow, timeout=0).verdict == "unknown"
    assert "outside the scope" in str(dtbdd.diff(a, b, {"x": [1, 4]}, domain=narrow))


def test_the_witness_of_a_gap_has_nan_only_where_it_is_needed():
    a = additive([[Split(Op.LE, 0, 0.5, None, True), (3.0,), (1.0,)], [(0.0,)]])
    for b in replace(a, scale=2.0), replace(a, link=Link("sigmoid")):
        assert not any(map(math.isnan, dtbdd.max_gap(a, b).witness.row))


def test_probabilities_after_the_link_are_those_of_one_class():
    def model(low, high, classes, link):
        return additive([[Split(Op.LE, 1, 0.5), (low,), (high,)]], classes=classes, rule=LabelRule(0.0), link=link)

    plain = model(0.25, 0.5, ("a", "b"), Link())
    assert compare(plain, model(math.log(3), 0.0, ("b", "a"), Link("sigmoid")), on="score")
    assert dtbdd.max_gap(plain, model(-math.log(3), 0.0, ("b", "a"), Link("sigmoid"))).upper == pytest.approx(0.5)
