import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import dtbdd
from dtbdd.learn import CRITERIA, BottomUpClassifier, TopDownClassifier, TopDownRegressor
from dtbdd.trees.measures import measure
from tests.learn.examples import noisy, weather

LEARNERS = [TopDownClassifier, BottomUpClassifier, TopDownRegressor]


def mixed(rows=120):
    X, y = noisy(rows, 2, 3, gaps=0.1)
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"a": X[:, 0], "b b": pd.array(X[:, 1], dtype="Float64"), "id": np.arange(rows)})
    frame["word"] = random.choice(np.array(["x", "y", "z", None], dtype=object), rows)
    frame["grade"] = pd.Categorical(random.choice([10, 20, np.nan], rows))
    frame["flag"] = pd.array(random.choice(np.array([True, False, None]), rows), dtype="boolean")
    return frame, y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("learner", LEARNERS)
def test_scikit_learns_checks(learner):
    check_estimator(learner())


@pytest.mark.parametrize("learner", LEARNERS)
def test_pipeline_grid_search_and_pickle(learner):
    X, y = noisy(90)
    grid = {f"{learner.__name__.lower()}__max_depth": [1, 3]}
    search = GridSearchCV(make_pipeline(StandardScaler(), learner()), grid, cv=3, error_score="raise").fit(X, y)
    copy = pickle.loads(pickle.dumps(search))
    assert (copy.predict(X) == search.predict(X)).all()
    assert dtbdd.compare(copy.best_estimator_[-1], search.best_estimator_[-1]).verdict == "equivalent"


@pytest.mark.parametrize("splits", ["multiway", "two-way"])
@pytest.mark.parametrize(
    "model",
    [TopDownRegressor(), BottomUpClassifier(), BottomUpClassifier(None)]
    + [TopDownClassifier(name) for name in CRITERIA if name != "ks"],
    ids=str,
)
def test_consistent_data_of_every_kind_is_fitted_exactly(model, splits, tmp_path):
    X, y = mixed()
    model.set_params(nominal_splits=splits).fit(X, y)
    assert [f.kind for f in model.tree_.schema.features] == ["numeric"] * 3 + ["nominal", "nominal", "boolean"]
    assert (model.predict(X) == y).all()
    dtbdd.save(model, tmp_path / "tree.json")
    assert (dtbdd.load(tmp_path / "tree.json").predict(X) == y).all()


def test_the_weather_tree_and_its_defaults():
    X, y = weather()
    model = TopDownClassifier("information_gain").fit(X, y)
    textbook = "outlook{sunny: humidity{high: no, normal: yes}, overcast: yes, rain: wind{strong: no, weak: yes}}"
    assert dtbdd.compare(model, dtbdd.parse(textbook)).verdict == "equivalent"
    assert model.predict(X.assign(outlook="snow"))[0] == "yes"
    assert model.predict_proba(X.assign(outlook="sunny", humidity=None))[0] == pytest.approx([0.6, 0.4])


def test_unseen_values_take_the_heavier_of_two_branches():
    model = TopDownClassifier(nominal_splits="two-way").fit([["a"], ["b"], ["b"]], [0, 1, 1])
    assert model.predict([["c"], [None]]).tolist() == [1, 1]


@pytest.mark.parametrize("learner", LEARNERS)
def test_xor_and_missingness_are_learnt(learner):
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert learner().fit(X, [0, 1, 1, 0]).predict(X).tolist() == [0, 1, 1, 0]
    model = learner().fit([[1.0], [2.0], [np.nan]], [0, 0, 1])
    assert model.predict([[9.0], [np.nan]]).tolist() == [0, 1]


def test_thresholds_separate_neighbouring_and_huge_floats():
    X = np.array([[-1.7e308], [1.0], [np.nextafter(1.0, 2)], [1.6e308], [1.7e308]])
    for learner in TopDownClassifier, BottomUpClassifier:
        assert learner().fit(X, [0, 1, 0, 1, 0]).predict(X).tolist() == [0, 1, 0, 1, 0]


def test_the_top_of_the_tree_is_scikit_learns():
    X, y = noisy(400, classes=3, digits=2)
    for ours, theirs, target in (
        (TopDownClassifier(max_depth=3), DecisionTreeClassifier(max_depth=3), y),
        (TopDownRegressor(max_depth=3), DecisionTreeRegressor(max_depth=3), y + X[:, 2] * X[:, 3]),
    ):
        assert ours.fit(X, target).predict(X) == pytest.approx(theirs.fit(X, target).predict(X))


def test_regression_ignores_the_scale_and_offset_of_targets():
    X, y = noisy(100)
    shapes = [TopDownRegressor().fit(X, target).tree_.nodes.tolist() for target in (y, y * 1e-12, y + 1e12)]
    assert shapes[0] == shapes[1] == shapes[2]


def test_stopping_rules():
    X, y = noisy(300)
    assert measure(TopDownClassifier(max_depth=2).fit(X, y).tree_).depth == 2
    assert np.unique(TopDownClassifier(min_samples_leaf=9).fit(X, y).apply(X), return_counts=True)[1].min() >= 9
    X, y = weather()
    assert [TopDownClassifier(max_impurity=most).fit(X, y).tree_.size for most in (0.45, 0.46)] == [3, 0]
    assert [TopDownClassifier(min_gain=least).fit(X, y).tree_.size for least in (0.116, 0.117)] == [3, 0]
    assert [TopDownRegressor(min_gain=least).fit([[0], [1]], [0, 4]).tree_.size for least in (4, 4.1)] == [1, 0]


def test_costs_steer_the_choice_of_tests_and_labels():
    X, y = weather()
    assert str(TopDownClassifier(attribute_costs={"outlook": 2}).fit(X, y).tree_).startswith("humidity")
    for costs in [[0, 2], [1, 0]], {("no", "yes"): 2}:
        assert str(TopDownClassifier(max_depth=0, cost_matrix=costs).fit(X, y).tree_) == "no"


def test_pruning_keeps_only_what_pays_on_the_validation_set():
    X, y = weather()
    model = TopDownClassifier().fit(X, y)
    assert model.prune(X, y).tree_.size == 3
    assert model.prune(X, y.where(X["outlook"] != "rain", "yes")).tree_.size == 2
    X, y, validation = [[0], [0], [1]], [0, 0, 1], ([[1], [1], [1]], [0, 0, 1])
    assert TopDownClassifier().fit(X, y).prune(*validation).tree_.size == 0
    assert TopDownClassifier(cost_matrix=[[0, 1], [1.5, 0]]).fit(X, y).prune(*validation, [1, 0.2, 1]).tree_.size == 1


@pytest.mark.parametrize("learner", LEARNERS)
def test_pruning_helps_on_noise(learner):
    (X, y), test = noisy(1000), noisy(1000, seed=1)
    full, pruned = learner().fit(X, y), learner(validation_fraction=0.3).fit(X, y)
    assert pruned.tree_.size < full.tree_.size / 2
    assert pruned.score(*test) > full.score(*test)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "ks"}, "two classes, and the target has 3"),
        ({"criterion": "entropy"}, "one of information_gain"),
        ({"criterion": lambda counts: np.nan}, "gave NaN"),
        ({"max_depth": -1}, "max_depth is -1"),
        ({"min_samples_leaf": 0.5}, "whole number"),
        ({"nominal": ["size"]}, "the columns are x0, x1"),
        ({"attribute_costs": [0, 1, 1, 1]}, "above 0"),
        ({"cost_matrix": [[0, 1], [1, 0]]}, r"\(3, 3\) is needed"),
        ({"validation_fraction": 1}, "between 0 and 1"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(dtbdd.Error, match=message):
        TopDownClassifier(**options).fit(*noisy(30, classes=3))
