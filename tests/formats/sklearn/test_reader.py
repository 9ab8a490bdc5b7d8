import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble as e
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor

import dtbdd
from dtbdd.errors import InputError, UnsupportedError
from ensembles import Additive, Majority
from tests.formats.edges import edge_rows, same_leaves, training_data

FEW = {"n_estimators": 6, "random_state": 0}
SMALL = {"max_iter": 5, "min_samples_leaf": 5, "max_leaf_nodes": 8}
VOTERS = [(f"t{i}", DecisionTreeClassifier(max_depth=2 + i, max_features=2, random_state=i)) for i in range(4)]
AVERAGED = [(f"t{i}", DecisionTreeRegressor(max_depth=2 + i, random_state=i)) for i in range(3)]

# Each with whether it can be trained on NaN.
ESTIMATORS = {
    "tree": (DecisionTreeClassifier(random_state=0), True),
    "weighted-tree": (DecisionTreeClassifier(class_weight="balanced", max_leaf_nodes=20, random_state=0), True),
    "extra-tree": (ExtraTreeClassifier(random_state=0), True),
    "regression-tree": (DecisionTreeRegressor(max_depth=6, random_state=0), True),
    "monotone-tree": (DecisionTreeRegressor(max_depth=4, monotonic_cst=[1, 0, 0, 0], random_state=0), False),
    "extra-regression-tree": (ExtraTreeRegressor(max_depth=6, random_state=0), True),
    "forest": (e.RandomForestClassifier(**FEW), True),
    "regression-forest": (e.RandomForestRegressor(max_depth=5, **FEW), True),
    "extra-trees": (e.ExtraTreesClassifier(max_depth=5, **FEW), True),
    "extra-regression-trees": (e.ExtraTreesRegressor(max_depth=5, **FEW), True),
    "bagging": (e.BaggingClassifier(max_features=3, bootstrap_features=True, **FEW), True),
    "bagging-few-rows": (e.BaggingClassifier(max_samples=3, **FEW), True),
    "regression-bagging": (e.BaggingRegressor(DecisionTreeRegressor(max_depth=4), max_features=2, **FEW), True),
    "adaboost": (e.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), learning_rate=0.7, **FEW), False),
    "adaboost-stopped": (e.AdaBoostClassifier(DecisionTreeClassifier(), **FEW), False),
    "boosting": (e.GradientBoostingClassifier(**FEW), False),
    "boosting-from-zero": (e.GradientBoostingClassifier(init="zero", **FEW), False),
    "regression-boosting": (e.GradientBoostingRegressor(loss="huber", **FEW), False),
    "histogram": (e.HistGradientBoostingClassifier(**SMALL), True),
    "histogram-categories": (e.HistGradientBoostingClassifier(categorical_features=[3], **SMALL), True),
    "histogram-poisson": (e.HistGradientBoostingRegressor(loss="poisson", categorical_features=[3], **SMALL), True),
    "histogram-quantile": (e.HistGradientBoostingRegressor(loss="quantile", quantile=0.3, **SMALL), True),
    "hard-vote": (e.VotingClassifier(VOTERS), True),
    "weighted-vote": (e.VotingClassifier([("gone", "drop"), *VOTERS], weights=[9, 0.1, 0.2, 0.3, 0]), True),
    "soft-vote": (e.VotingClassifier(VOTERS, voting="soft"), True),
    "weighted-soft-vote": (e.VotingClassifier(VOTERS, voting="soft", weights=[0.3, 1, 2, 0.7]), True),
    "regression-vote": (e.VotingRegressor(AVERAGED, weights=[1, 0.3, 2]), True),
}
CASES = [
    pytest.param(estimator, classes, nan, id=f"{name}-{classes}{'-nan' * nan}")
    for name, (estimator, takes_nan) in ESTIMATORS.items()
    for classes, nan in ([(2, False), (3, takes_nan)] if is_classifier(estimator) else [(0, takes_nan)])
]
pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered", "ignore:Using the fractional")


def assert_matches(estimator, model, rows):
    assert np.array_equal(model.predict(rows), estimator.predict(rows))
    if hasattr(estimator, "decision_function"):
        assert np.array_equal(model.scores(rows).squeeze(), estimator.decision_function(rows))
        chances = model.link(model.scores(rows))
        assert np.allclose(chances, estimator.predict_proba(rows)[:, -chances.shape[1] :], rtol=1e-12)
    elif hasattr(estimator, "predict_proba"):
        assert np.array_equal(model.scores(rows), estimator.predict_proba(rows))


@pytest.mark.parametrize(("estimator", "classes", "nan"), CASES)
def test_matches_the_library_bit_for_bit_on_every_edge(estimator, classes, nan):
    X, y = training_data(classes, nan)
    estimator = clone(estimator).fit(X, np.array(["z", "a", "m"])[y] if classes == 3 else y * 10 - 3 * (classes == 2))
    model = dtbdd.load(estimator)
    rows = edge_rows(model, X)
    assert_matches(estimator, model, rows)
    if hasattr(estimator, "apply"):
        assert same_leaves(model, rows, estimator.apply(rows))
    for value, accepted in (np.nan, model.schema.features[0].missing), (np.inf, model.schema.features[0].infinite):
        if not accepted:
            with pytest.raises(ValueError, match="NaN|infinity"):
                estimator.predict([[value, value, value, 0]])


def test_each_kind_of_estimator_gives_the_simplest_kind_of_model():
    X, y = training_data(3)
    kinds = [type(dtbdd.load(clone(ESTIMATORS[name][0]).fit(X, y))) for name in ("tree", "hard-vote", "weighted-vote")]
    assert kinds == [dtbdd.Tree, Majority, Additive]


def test_exponential_loss_doubles_the_slope():
    X, y = training_data(2)
    estimator = e.GradientBoostingClassifier(loss="exponential", **FEW).fit(X, y)
    assert_matches(estimator, dtbdd.load(estimator), X)


@pytest.mark.parametrize("estimator", [e.GradientBoostingClassifier(**FEW), e.HistGradientBoostingClassifier(**SMALL)])
def test_a_raw_score_of_zero_gets_the_librarys_label(estimator):
    X = np.zeros((20, 1))
    estimator.fit(X, [0, 1] * 10)
    assert not estimator.decision_function(X).any()
    assert_matches(estimator, dtbdd.load(estimator), X)


@pytest.mark.parametrize("estimator", [DecisionTreeRegressor(max_depth=4), e.RandomForestRegressor(max_depth=3, **FEW)])
def test_several_targets(estimator):
    X, y = training_data()
    model = dtbdd.load(estimator.fit(X, np.c_[y, -y, X[:, 0]]))
    assert_matches(estimator, model, edge_rows(model, X))


@pytest.mark.parametrize("name", ["tree", "forest", "bagging", "adaboost", "hard-vote"])
def test_one_class(name):
    X, _ = training_data()
    assert set(dtbdd.load(clone(ESTIMATORS[name][0]).fit(X, ["only"] * len(X))).predict(X)) == {"only"}


def test_data_frame_categories_are_matched_by_value():
    X, y = training_data(2)
    words = np.array(["g", "é", "a b", "d", "c", "b", None])[X[:, 3].astype(int)]
    frame = pd.DataFrame({"size": X[:, 0], "word": pd.Categorical(words), "sign": pd.Categorical(-3 * (X[:, 1] > 0))})
    estimator = e.HistGradientBoostingClassifier(**SMALL).fit(frame, y)
    model = dtbdd.load(estimator)
    assert model.feature_names == ("size", "word", "sign")
    assert_matches(estimator, model, frame)
    assert_matches(estimator, model, frame.assign(word=frame.word.cat.rename_categories({"g": "new"})))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda tree: Pipeline([("nothing", "passthrough"), ("tree", tree)]),
        lambda tree: GridSearchCV(make_pipeline(tree), {"decisiontreeclassifier__max_depth": [1, 3]}, cv=2),
        lambda tree: FrozenEstimator(tree.fit(*training_data(2))),
    ],
)
def test_wrappers_that_change_nothing_are_looked_through(wrap):
    X, y = training_data(2)
    estimator = wrap(DecisionTreeClassifier(random_state=0)).fit(X, y)
    assert_matches(estimator, dtbdd.load(estimator), X)


class Contrary(DecisionTreeClassifier):
    def predict(self, X, check_input=True):
        return 1 - super().predict(X, check_input)


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (make_pipeline(Normalizer(), DecisionTreeClassifier()), "Normalizer"),
        (e.AdaBoostRegressor(**FEW), "weighted median"),
        (e.GradientBoostingRegressor(init=LinearRegression(), **FEW), "init estimator"),
        (e.GradientBoostingClassifier(init=DummyClassifier(strategy="stratified"), **FEW), "init estimator"),
        (e.VotingClassifier([("linear", LogisticRegression(tol=1))], voting="soft"), "LogisticRegression"),
        (e.VotingClassifier(VOTERS, weights=[1, -1, 1, 1]), "negative weights"),
        (LinearRegression(), "LinearRegression"),
        (Contrary(), "own predict"),
        (e.VotingClassifier([("odd", Contrary())]), "own predict"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(estimator, named):
    with pytest.raises(UnsupportedError, match=named):
        dtbdd.load(estimator.fit(*training_data(2)))


def test_a_classifier_with_several_targets_is_refused():
    X, y = training_data(2)
    with pytest.raises(UnsupportedError, match="several targets"):
        dtbdd.load(DecisionTreeClassifier().fit(X, np.c_[y, y]))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_unfitted_estimator_is_an_error(name):
    with pytest.raises(InputError, match="not fitted"):
        dtbdd.load(clone(ESTIMATORS[name][0]))


@pytest.mark.parametrize(("field", "value"), [("children_left", 0), ("children_right", 10**6), ("feature", 99)])
def test_an_inconsistent_tree_is_an_error(field, value):
    estimator = DecisionTreeClassifier().fit(*training_data(2))
    getattr(estimator.tree_, field)[0] = value
    with pytest.raises(InputError):
        dtbdd.load(estimator)
