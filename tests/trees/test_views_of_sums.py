"""What other people's checkers see of sums and of set tests."""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingClassifier

import dtbdd


def test_the_trees_of_a_sum_add_up_to_its_scores():
    X, y = load_iris(return_X_y=True)
    fitted = GradientBoostingClassifier(n_estimators=3, random_state=0).fit(X, y)
    model, totals = dtbdd.load(fitted), np.zeros(3)
    for tree, first in zip(model.trees, model.first_output, strict=True):
        node = tree.root
        while not node.is_leaf:
            node = node.yes if node.passes(X[70, model.feature_names.index(node.feature)]) else node.no
        totals[first : first + len(node.scores)] += node.scores
    assert np.allclose(model.base + model.scale * totals / model.divisor, fitted.decision_function(X)[70])


def test_a_set_test_gives_its_set():
    root = dtbdd.parse("[c in {red, green}]([x in {1, 3}](a, [x < 2](a, b)), c{blue: a, *: b})").root
    assert (root.members, root.unseen, root.intervals) == ({"red", "green"}, False, None)
    assert (root.yes.members, root.yes.unseen, root.yes.intervals) == ({1, 3}, None, ((1, 1), (3, 3)))
    assert root.no.members == {"blue"} and root.yes.no.members is None
