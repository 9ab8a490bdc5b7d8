import numpy as np
import pandas as pd
import pytest

import dtbdd
from dtbdd.learn import CRITERIA, TopDownClassifier, criteria
from tests.learn.examples import sixteen_rows, weather


def near(expected):
    return pytest.approx(expected, abs=6e-7)


def tables(X, y):
    return [pd.crosstab(X[name], y).to_numpy() for name in X]


def with_gini(counts):
    return criteria.normalized_impurity(counts, criteria.gini_impurity)


def test_impurities_of_the_weather_table():
    assert [criteria.entropy([9, 5]), criteria.gini_impurity([9, 5])] == near([0.940286, 0.459184])
    assert np.mean([criteria.information_gain(table) for table in tables(*weather())]) == near(0.118984)


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        (criteria.information_gain, [0.246750, 0.029223, 0.151836, 0.048127]),
        (criteria.gini, [0.116327, 0.018707, 0.091837, 0.030612]),
        (lambda counts: criteria.entropy(counts.sum(axis=1)), [1.577406, 1.556657, 1.0, 0.985228]),
        (criteria.gain_ratio, [0.156428, 0.018773, 0.151836, 0.048849]),
        (criteria.normalized_impurity, [0.108655, 0.011842, 0.084898, 0.025635]),
        (with_gini, [0.051224, 0.007581, 0.051350, 0.016306]),
    ],
)
def test_multiway_scores_of_the_weather_table(score, expected):
    assert [score(table) for table in tables(*weather())] == near(expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("twoing", [0.051020, 0.008163, 0.045918, 0.015306]),
        ("angular", [0.292893, 0.071523, 0.276644, 0.105573]),
        ("ks", [0.444444, 0.177778, 0.466667, 0.266667]),
        ("information_gain", [0.226000, 0.025078, 0.151836, 0.048127]),
        ("gini", [0.102041, 0.016327, 0.091837, 0.030612]),
    ],
)
def test_two_way_scores_of_the_weather_table(name, expected):
    X, y = weather()
    best = pd.Series(["overcast", "hot", "high", "weak"], index=X.columns) == X
    assert [getattr(criteria, name)(table) for table in tables(best, y)] == near(expected)
    for column in X:
        stump = TopDownClassifier(name, nominal_splits="two-way", max_depth=1).fit(X[[column]], y)
        assert (pd.crosstab(stump.apply(X[[column]]), best[column]).to_numpy() > 0).sum() == 2


@pytest.mark.parametrize("criterion", [*CRITERIA, with_gini])
def test_the_root_of_the_weather_tree(criterion):
    tree = TopDownClassifier(criterion).fit(*weather()).tree_
    assert tree.feature_names[tree.nodes[0].feature] == ("humidity" if criterion in ("ks", with_gini) else "outlook")


def test_three_classes():
    scores = criteria.twoing, criteria.angular, criteria.information_gain, criteria.gini
    assert [score([[4, 1, 0], [1, 2, 3]]) for score in scores] == near([0.099449, 0.611078, 0.415437, 0.165840])


@pytest.mark.parametrize(
    ("name", "p", "q"),
    [
        ("information_gain", 0.293736, 0.271038),
        ("gini", 0.179067, 0.127841),
        ("gain_ratio", 0.297093, 0.302485),
        ("normalized_impurity", 0.178087, 0.171605),
        ("twoing", 0.089534, 0.063920),
        ("angular", 0.516314, 0.359816),
        ("ks", 0.633333, 0.5),
    ],
)
def test_root_scores_of_the_sixteen_rows(name, p, q):
    assert [getattr(criteria, name)(table) for table in tables(*sixteen_rows())] == near([p, q, q])


@pytest.mark.parametrize("criterion", CRITERIA)
def test_only_gain_ratio_avoids_the_useless_test(criterion):
    small = "q(r(true, false), false)"
    model = TopDownClassifier(criterion).fit(*sixteen_rows())
    assert str(model.tree_) == (small if criterion == "gain_ratio" else f"p({small}, {small})")
    assert dtbdd.compare(model, dtbdd.parse(small)).verdict == "equivalent"
    assert str(dtbdd.simplify(model)) == small


def test_two_way_criteria_refuse_other_tables():
    for score in criteria.twoing, criteria.angular, criteria.ks:
        with pytest.raises(dtbdd.Error, match="two branches"):
            score(np.ones((3, 2)))
