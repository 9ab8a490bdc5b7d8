import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd
from dtbdd.learn import CRITERIA, TopDownClassifier
from tests.formats.pmml.documents import stump
from tests.learn.examples import noisy, sixteen_rows, weather


@pytest.mark.parametrize("name", CRITERIA[:-1])
def test_a_criterion_agrees_with_every_split_that_it_chose(name):
    for X, y in noisy(60, gaps=0.1, digits=1), weather():
        model = TopDownClassifier(name).fit(X, y)
        assert dtbdd.audit(model, X, y).agreement[name] == model.tree_.size


def test_scikit_learns_trees_are_best_under_their_criteria():
    X, y = noisy(150, classes=3)
    weight = np.random.default_rng(0).integers(0, 4, 150)
    for model, name in (
        (DecisionTreeClassifier(min_samples_leaf=3), "gini"),
        (DecisionTreeClassifier(criterion="entropy", min_samples_leaf=3), "information_gain"),
        (DecisionTreeRegressor(min_samples_leaf=3), "variance"),
    ):
        audit = dtbdd.audit(model.fit(X, y, sample_weight=weight), X, y, weight, min_samples_leaf=3)
        assert audit.agreement[name] == len(audit.splits) > 5
        assert "ks" not in audit.criteria


def test_columns_that_a_written_tree_ignores_still_compete():
    audit = dtbdd.audit(dtbdd.parse("q(r(true, false), q(r(true, false), false))"), *sixteen_rows())
    assert [(split.test, split.rows) for split in audit.splits] == [("q", 16), ("r", 11), ("q", 5), ("r", 0)]
    assert [split.best_under for split in audit.splits] == [("gain_ratio",), audit.criteria, (), ()]


def test_consensus_has_the_most_votes_at_the_root():
    for seed in range(8):
        X, y = noisy(40, seed=seed)
        stumps = [TopDownClassifier(name, max_depth=1).fit(X, y) for name in CRITERIA]
        votes = [len(dtbdd.audit(stump, X, y).splits[0].best_under) for stump in stumps]
        assert votes[-1] == max(votes)


def test_an_ensemble_is_refused():
    X, y = noisy(20)
    with pytest.raises(dtbdd.Error, match="single tree"):
        dtbdd.audit(RandomForestClassifier(2).fit(X, y), X, y)


def test_different_shapes_of_one_function_are_grouped():
    found = dtbdd.compare_criteria(*sixteen_rows(), holdout=0)
    rows = {strategy.name: strategy for strategy in found.strategies}
    assert (rows["gini"].tree.size, rows["gini"].simplified, rows["gain_ratio"].tree.size) == (5, 2, 2)
    assert set(found.groups[0]) >= set(CRITERIA)


def test_groups_are_the_verdicts_of_compare():
    found = dtbdd.compare_criteria(*noisy(80, gaps=0.05), max_depth=2)
    assert (found.training_rows, found.held_out_rows) == (60, 20)
    assert 1 < len(found.groups) < len(found.strategies)
    for a in found.strategies:
        same = [b.name for b in found.strategies if b is not a and dtbdd.compare(a.tree, b.tree)]
        assert list(a.equivalent_to) == same


def test_the_guards_of_a_pmml_tree_are_no_splits():
    X, y = np.array([[0.0, 1], [1, 0], [2, 1], [3, 0]]), [1, 1, 2, 2]
    assert [(split.test, split.best_under) for split in dtbdd.audit(stump(), X, y).splits] == [
        ("a <= 1", ("variance",))
    ]
    X[2, 0] = np.nan
    with pytest.raises(dtbdd.Error, match="row 3: .*no prediction"):
        dtbdd.audit(stump(), X, y)
