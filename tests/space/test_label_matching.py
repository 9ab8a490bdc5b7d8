"""Labels go by position only if one model stores class indices, and no value would change its meaning."""

import numpy as np
import pytest
import xgboost
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from dtbdd import compare
from tests.comparison.real_models import kinds

ROWS, INDICES = np.repeat([[0.0], [1.0]], 20, axis=0), np.repeat([0, 1], 20)


def tree(labels):
    return DecisionTreeClassifier().fit(ROWS, np.array(labels)[INDICES])


@pytest.fixture(scope="module")
def indexed():
    model = xgboost.XGBClassifier(n_estimators=1, max_depth=1, n_jobs=1).fit(ROWS, INDICES)
    assert (model.predict(ROWS) == INDICES).all()
    return model


def on_labels(left, right):
    return compare(left, right, on="label", domain=dtbdd.Domain(missing=False, features={"x0": {"values": [0, 1]}}))


@pytest.mark.parametrize("labels", [["no", "yes"], [-1, 1], [5, 7], ["0", "1"]])
def test_indices_stand_for_labels_and_the_first_line_says_so(indexed, labels):
    for result in on_labels(indexed, tree(labels)), on_labels(tree(labels), indexed):
        assert result and result.scope.labels_by_position
        assert "classes matched by position" in str(result).splitlines()[0]


@pytest.mark.parametrize("labels", [[1, 2], [-1, 0], ["1", "2"], [1.0, 2.0]])
def test_a_value_never_changes_its_meaning(indexed, labels):
    witness = on_labels(indexed, tree(labels)).witness
    real = [model.predict(np.array([witness.row]))[0] for model in (indexed, tree(labels))]
    assert [witness.left["label"], witness.right["label"]] == real
    assert real[0] != real[1]


def test_labels_that_are_the_indices_go_by_value(indexed):
    result = on_labels(indexed, tree([0, 1]))
    assert result and not result.scope.labels_by_position


def test_stored_labels_go_by_value():
    assert not on_labels(tree([0, 1]), tree(["no", "yes"]))
    assert dtbdd.dedupe([tree([0, 1]), tree(["no", "yes"]), tree([1, 2])], on="label").distinct == 3


def test_indices_do_not_stand_for_a_longer_list(indexed):
    three = DecisionTreeClassifier().fit([[0], [1], [2]], ["a", "b", "c"])
    assert not on_labels(indexed, three)


def test_scores_of_shifted_classes_go_by_position_and_say_so():
    left, right = tree([0, 1]), tree([1, 2])
    assert (left.predict_proba(ROWS) == right.predict_proba(ROWS)).all()
    assert "by position, though their classes differ" in compare(left, right, on="score").claim
    assert kinds(compare(left, tree(["no", "yes"]), on="score")) == []
    assert not compare(left, right)


def test_indices_do_not_join_two_lists_of_labels(indexed):
    domain = dtbdd.Domain(missing=False, features={"x0": {"values": [0, 1]}})
    trees = [dtbdd.simplify(indexed, on="label"), tree(["no", "yes"]), tree(["cat", "dog"])]
    assert dtbdd.dedupe(trees[:2], on="label", domain=domain).distinct == 1
    assert dtbdd.dedupe(trees, on="label", domain=domain).distinct == 3
