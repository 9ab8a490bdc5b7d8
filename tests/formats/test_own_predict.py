"""A model is read as the object's own `predict` runs, whatever its class and whatever was changed after its fit."""

import copy

import catboost as cb
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import ensemble as ens
from sklearn.preprocessing import LabelEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd
from dtbdd.errors import InternalError, UnsupportedError
from dtbdd.formats.real_library import replay
from dtbdd.space.features import Lookup, Naming

X = np.random.default_rng(0).normal(size=(120, 3)).astype(np.float32).astype(float)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
Y = np.exp(X[:, 0] + X[:, 1] * X[:, 2] / 2)
TWO, THREE = (Y > 1).astype(int), np.digitize(Y, [0.6, 1.6])
CAT = {"iterations": 4, "depth": 2, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
XGB = {"n_estimators": 4, "max_depth": 2, "n_jobs": 1}
LGB = {"n_estimators": 4, "num_leaves": 4, "n_jobs": 1, "verbose": -1, "min_child_samples": 5}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def check(thing, rows=X):
    """Hold the labels and the values after the link to the object's own methods, and replay a few rows."""
    model = dtbdd.load(thing)
    classifier = model.classes is not None and hasattr(thing, "classes_") and "Classifier" in type(thing).__name__
    predicted = thing.predict(xgb.DMatrix(rows) if isinstance(thing, xgb.Booster) else rows)
    if classifier:
        assert model.predict(rows).tolist() == np.ravel(predicted).tolist()
    if model.outputs:
        theirs = np.reshape(thing.predict_proba(rows) if hasattr(thing, "predict_proba") else predicted, (len(X), -1))
        ours = model.link(model.scores(rows)) if hasattr(model, "link") else model.scores(rows)
        ours = np.hstack([1 - ours, ours]) if classifier and ours.shape[1] == 1 else ours
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)
    assert all("theirs" in result for result in replay(thing, model, X[:3].tolist()))
    return model


CATBOOST_TARGETS = {
    **dict.fromkeys(("RMSE", "Poisson", "Tweedie:variance_power=1.5", "LogLinQuantile"), Y),
    **dict.fromkeys(("Logloss", "CrossEntropy"), TWO),
    **dict.fromkeys(("MultiClass", "MultiClassOneVsAll"), THREE),
    **dict.fromkeys(("MultiRMSE", "MultiLogloss"), np.c_[TWO, X[:, 1] > 0]),
}


@pytest.mark.parametrize("loss", CATBOOST_TARGETS)
def test_catboost_goes_by_its_class(loss, tmp_path):
    path = str(tmp_path / "model.json")
    cb.CatBoost(CAT | {"loss_function": loss}).fit(X, CATBOOST_TARGETS[loss]).save_model(path, format="json")
    kinds = cb.CatBoost, cb.CatBoostRanker, cb.CatBoostRegressor, cb.CatBoostClassifier
    *others, classifier = (kind().load_model(path, format="json") for kind in kinds)
    models = [check(thing) for thing in others]
    assert models[0].opposite == (loss in ("Logloss", "CrossEntropy"))
    if loss.startswith(("Logloss", "CrossEntropy", "MultiClass", "MultiLogloss")):
        models.append(check(classifier))
    else:
        with pytest.raises(UnsupportedError, match="has no classes"):
            dtbdd.load(classifier)
    saved = dtbdd.load(path)
    assert (saved.link, saved.classes) == (models[-1].link, models[-1].classes)
    assert "values" in replay(path, saved, X[:1].tolist())[0]["theirs"]


def test_catboost_changed_after_its_fit():
    classifier = cb.CatBoostClassifier(**CAT).fit(X, TWO)
    classifier.set_scale_and_bias(-2, 0.3)
    classifier.set_probability_threshold(0.7)
    classifier.shrink(3, 1)
    check(classifier)
    check(cb.sum_models([cb.CatBoostRegressor(loss_function="Poisson", **CAT).fit(X, Y)] * 2))
    several = cb.CatBoostClassifier(loss_function="MultiLogloss", **CAT).fit(X, CATBOOST_TARGETS["MultiLogloss"])
    several.set_probability_threshold(0.7)
    with pytest.raises(UnsupportedError, match="probability threshold"):
        dtbdd.load(several)


def test_catboost_replays_with_classes_that_training_never_met():
    fitted = cb.CatBoostClassifier(loss_function="MultiClass", classes_count=5, **CAT).fit(X, 2 * THREE)
    assert len(replay(fitted, dtbdd.load(fitted), X[:1].tolist())[0]["theirs"]["values"]) == 3


@pytest.mark.parametrize("kind", [xgb.XGBRegressor, xgb.XGBRFRegressor, xgb.XGBClassifier, xgb.XGBRFClassifier])
@pytest.mark.parametrize(
    "objective",
    [
        "multi:softmax",
        "multi:softprob",
        "binary:logistic",
        "binary:logitraw",
        "binary:hinge",
        "reg:logistic",
        "reg:squarederror",
    ],
)
def test_xgboost_goes_by_its_class(kind, objective, tmp_path):
    several = objective.startswith("multi")
    fitted = kind(objective=objective, num_class=3 if several else None, **XGB).fit(X, THREE if several else TWO)
    model = check(fitted)
    assert (model.classes is not None) == ("Classifier" in kind.__name__ or objective == "multi:softmax")
    assert (check(fitted.get_booster()).link.name == "argmax") == (objective == "multi:softmax")
    fitted.save_model(tmp_path / "model.json")
    saved = dtbdd.load(tmp_path / "model.json")
    assert (saved.link, saved.classes) == (model.link, model.classes)


def test_an_xgboost_ranker_has_no_classes():
    ranker = xgb.XGBRanker(**XGB).fit(X, TWO, qid=np.zeros(len(X)))
    assert check(ranker).classes is None
    assert check(ranker.set_params(objective="binary:logistic")).classes is None


@pytest.mark.parametrize(
    "change", [{"missing": X[0, 0]}, {"objective": "binary:logitraw"}, {"base_score": 0.2}, {"n_estimators": 1}]
)
@pytest.mark.parametrize("kind", [xgb.XGBRegressor, xgb.XGBClassifier])
def test_xgboost_changed_after_its_fit(kind, change):
    fitted = kind(**XGB).fit(X, TWO).set_params(**change)
    fitted.get_booster().best_iteration = 2
    check(fitted)


@pytest.mark.parametrize("change", [{"objective": "multi:softmax"}, {"n_classes_": 2}, {"booster": "gblinear"}])
def test_xgboost_that_no_longer_fits_its_booster(change):
    fitted = xgb.XGBClassifier(**XGB).fit(X, THREE)
    vars(fitted).update(change)
    with pytest.raises(UnsupportedError, match=next(iter(change))):
        dtbdd.load(fitted)


@pytest.mark.parametrize("kind", [lgb.LGBMRegressor, lgb.LGBMClassifier])
@pytest.mark.parametrize(
    "objective",
    ["binary", "multiclass", "multiclassova", "regression", "poisson", "cross_entropy", "cross_entropy_lambda"],
)
def test_lightgbm_goes_by_its_class(kind, objective):
    fitted = kind(objective=objective, num_class=2 if objective.startswith("multi") else 1, **LGB).fit(X, TWO)
    assert (check(fitted).classes is None) == (kind is lgb.LGBMRegressor)
    check(fitted.booster_)


def test_lightgbm_changed_after_its_fit():
    fitted = lgb.LGBMClassifier(**LGB).fit(X, TWO)
    fitted.set_params(n_estimators=1, sigmoid=3, predict_raw_score=True, num_iteration_predict=1, start_iteration=2)
    fitted.booster_.best_iteration = 3
    fitted._le.classes_ = np.array([7, 8])
    assert check(fitted).classes == (7, 8)
    with pytest.raises(UnsupportedError, match="objective was changed"):
        dtbdd.load(fitted.set_params(objective="multiclass"))


def tree(target, depth=2, rows=X):
    return DecisionTreeClassifier(max_depth=depth, random_state=0).fit(rows, target)


def vote(voting="hard", target=THREE):
    members = [(f"tree{depth}", DecisionTreeClassifier(max_depth=depth)) for depth in (1, 2, 3)]
    return ens.VotingClassifier(members, voting=voting).fit(X, target)


SMALL = {"n_estimators": 6, "random_state": 0}
FITTED = {
    "tree": lambda: tree(THREE),
    "forest": lambda: ens.RandomForestClassifier(max_depth=2, **SMALL).fit(X, THREE),
    "forest regressor": lambda: ens.RandomForestRegressor(max_depth=2, **SMALL).fit(X, Y),
    "bagging": lambda: ens.BaggingClassifier(max_features=2, **SMALL).fit(X, THREE),
    "bagging regressor": lambda: ens.BaggingRegressor(**SMALL).fit(X, Y),
    "ada": lambda: ens.AdaBoostClassifier(**SMALL).fit(X, THREE),
    "ada two": lambda: ens.AdaBoostClassifier(**SMALL).fit(X, TWO),
    "boosting": lambda: ens.GradientBoostingClassifier(**SMALL).fit(X, TWO),
    "histogram": lambda: ens.HistGradientBoostingRegressor(max_iter=3, loss="poisson").fit(X, Y),
    "hard": vote,
    "soft": lambda: vote("soft"),
}
ENSEMBLES = "forest", "forest regressor", "bagging", "bagging regressor", "ada", "ada two", "boosting"


def changed(name, change):
    fitted = FITTED[name]()
    for key, value in change.items():
        setattr(fitted, key, value(getattr(fitted, key)) if callable(value) else value)
    return fitted


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *((name, {"n_estimators": count}) for name in ENSEMBLES for count in (2, 9)),
        *((name, {"estimators_": lambda trees: trees[:3]}) for name in ENSEMBLES),
        *((name, {"estimators_": lambda trees: [*trees, *trees[:2]]}) for name in ENSEMBLES[:-1]),
        *((name, {"classes_": np.array([5, 1, 0])}) for name in ("tree", "forest", "bagging", "ada", "hard")),
        ("boosting", {"learning_rate": 0.7, "loss": "exponential"}),
        ("histogram", {"learning_rate": 0.7, "loss": "squared_error", "max_iter": 1}),
        ("hard", {"weights": [1, 1, 3]}),
        ("hard", {"voting": "soft"}),
        ("hard", {"le_": LabelEncoder().fit(["x", "y", "z"])}),
        ("hard", {"estimators_": lambda _: [tree(TWO + 1), tree(2 * TWO), tree(THREE)]}),
        ("hard", {"estimators_": lambda _: [tree(TWO + 1), tree(2 * TWO), tree(TWO)], "weights": [3, 1, 1]}),
        ("soft", {"estimators_": lambda _: [tree(THREE + 1), tree(THREE, 1)]}),
    ],
)
def test_sklearn_changed_after_its_fit(name, change):
    check(changed(name, change))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("hard", {"estimators_": lambda _: [tree(THREE + 1)]}, "for the positions 0 to 2"),
        ("hard", {"estimators_": lambda trees: trees[:2], "weights": [1, 2, 3]}, "3 weights for 2 members"),
        ("hard", {"estimators_": lambda _: [tree(THREE, 2, FRAME), tree(THREE, 2, FRAME[["b", "a", "c"]])]}, "order"),
        ("soft", {"estimators_": lambda trees: [*trees, tree(TWO)]}, "another number of classes"),
        ("soft", {"classes_": np.array([5, 1, 0])}, "names its probabilities otherwise"),
        ("forest", {"estimators_": lambda trees: [*trees, tree(0 * TWO)]}, "another number of classes"),
        ("forest", {"estimators_": lambda trees: [*trees, tree(THREE, 2, X[:, :2])]}, "reads 2 columns"),
        ("forest regressor", {"estimators_": lambda trees: [*trees, tree(TWO)]}, "holds a DecisionTreeClassifier"),
        ("ada two", {"classes_": np.array([1, 2])}, "not among its classes_"),
        ("tree", {"classes_": np.array([1, 2])}, "n_classes_"),
        ("tree", {"classes_": np.array([1, 2]), "n_classes_": 2}, "leaves do not fit"),
        ("boosting", {"estimators_": lambda trees: trees.reshape(3, 2)}, "one tree per score"),
        ("histogram", {"_predictors": lambda rounds: [rounds[0] + rounds[1]]}, "one tree per score"),
    ],
)
def test_sklearn_changed_beyond_what_is_modelled(name, change, cause):
    with pytest.raises(UnsupportedError, match=f"changed after its fit.*{cause}"):
        dtbdd.load(changed(name, change))


def test_a_vote_has_the_names_of_its_prefitted_members():
    fitted = changed("hard", {"estimators_": lambda _: [tree(THREE, 2, FRAME)]})
    assert check(fitted, FRAME).feature_names == ("a", "b", "c")


def test_patched_methods_are_refused():
    soft, boosted, light = vote("soft"), xgb.XGBRegressor(**XGB).fit(X, Y), lgb.LGBMRegressor(**LGB).fit(X, Y)
    for whole, part, method in (
        (soft, soft, "_collect_probas"),
        (boosted, boosted.get_booster(), "inplace_predict"),
        (light, light.booster_, "predict"),
    ):
        setattr(part, method, lambda *_, **__: 0)
        with pytest.raises(UnsupportedError, match=f"its own {method}"):
            dtbdd.load(whole)


def test_replay_checks_the_first_of_two_values():
    fitted = xgb.XGBClassifier(objective="binary:logitraw", **XGB).fit(X, TWO)
    misread = copy.copy(dtbdd.load(fitted))
    object.__setattr__(misread, "opposite", True)
    with pytest.raises(InternalError, match="replay mismatch"):
        replay(fitted, misread, X[:1].tolist())


REGRESSORS = {
    "sklearn": lambda: DecisionTreeRegressor(max_depth=3),
    "histogram with categories": lambda: ens.HistGradientBoostingRegressor(max_iter=2, categorical_features=[2]),
    "xgboost": lambda: xgb.XGBRegressor(**XGB),
    "lightgbm": lambda: lgb.LGBMRegressor(**LGB),
    "catboost": lambda: cb.CatBoostRegressor(**CAT),
}


@pytest.mark.parametrize("library", REGRESSORS)
@pytest.mark.parametrize("prefix", ["f", "x", ""])
def test_names_that_look_made_up_are_names_and_are_looked_up_as_the_library_does(library, prefix):
    frame = FRAME.assign(c=THREE).set_axis([f"{prefix}{at}" for at in range(3)], axis=1)
    assert dtbdd.load(REGRESSORS[library]().fit(frame.to_numpy(), Y)).schema.naming is Naming.POSITIONS
    fitted = REGRESSORS[library]().fit(frame, Y)
    try:
        lookup = (
            Lookup.NAME if (fitted.predict(frame.iloc[:, ::-1]) == fitted.predict(frame)).all() else Lookup.POSITION
        )
    except ValueError:
        lookup = Lookup.CHECKED
    schema = dtbdd.load(fitted).schema
    assert (schema.naming, schema.names, schema.lookup) == (Naming.NAMES, tuple(frame.columns), lookup)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_model_without_category_lists_takes_a_frames_own_codes(library):
    rows = np.c_[THREE, X[:, 1]]
    fitted = REGRESSORS[library]().fit(rows, Y)
    frame = pd.DataFrame({"a": pd.Categorical(10 * THREE + 10), "b": X[:, 1]})
    assert (fitted.predict(frame) == fitted.predict(rows)).all()
    assert dtbdd.load(fitted).schema.frame_codes
