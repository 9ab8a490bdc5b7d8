import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

import dtbdd
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.real_library import replay
from dtbdd.formats.xgboost.reader import read_json
from tests.formats.edges import edge_rows, same_leaves, training_data

VERSION = tuple(map(int, xgb.__version__.split(".")[:2]))
SAMPLES = Path(__file__).parent / "samples"
MARGINS = json.loads((SAMPLES / "margins-xgboost.json").read_text())
CATEGORIES = {"enable_categorical": True, "feature_types": ["q", "q", "q", "c"], "max_cat_to_onehot": 1}
DART = {"booster": "dart", "rate_drop": 0.5}
REGRESSION = "reg:squarederror reg:squaredlogerror reg:pseudohubererror reg:absoluteerror reg:gamma reg:tweedie"
CASES = {
    **{name: (0, {"objective": name}) for name in [*REGRESSION.split(), "count:poisson", "survival:cox"]},
    **{
        name: (2, {"objective": name})
        for name in ("binary:logistic", "binary:logitraw", "binary:hinge", "reg:logistic")
    },
    **{name: (3, {"objective": name}) for name in ("multi:softprob", "multi:softmax")},
    "quantile": (0, {"objective": "reg:quantileerror", "quantile_alpha": 0.3}),
    "base": (2, {"base_score": 0.137}),
    "pruned": (0, {"tree_method": "exact", "gamma": 3.0, "max_depth": 6}),
    "stumps": (0, {"gamma": 1e9}),
    "lossguide": (2, {"grow_policy": "lossguide", "max_leaves": 9, "max_depth": 0}),
    "categories": (3, CATEGORIES),
    "one-hot": (0, CATEGORIES | {"max_cat_to_onehot": 99}),
    "dart": (0, DART),
    "dart-classes": (3, DART),
    "forest": (3, {"num_parallel_tree": 2, "subsample": 0.6}),
    "vector-leaves": (3, {"multi_strategy": "multi_output_tree"}),
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fitted(classes=0, **options):
    X, y = training_data(classes, nan=True)
    kind = xgb.XGBClassifier if classes else xgb.XGBRegressor
    return kind(**{"n_estimators": 5, "max_depth": 3, "n_jobs": 1} | options).fit(X, y), X


def document(estimator):
    return json.loads(estimator.get_booster().save_raw("json"))


def forest(document):
    return document["learner"]["gradient_booster"]["model"]


def margins(document, rows):
    booster = xgb.Booster(model_file=bytearray(json.dumps(document).encode()))
    return booster.inplace_predict(rows, predict_type="margin")


def assert_matches(estimator, model, rows):
    assert np.array_equal(model.scores(rows).squeeze(), estimator.predict(rows, output_margin=True))
    assert np.allclose(model.predict(rows), estimator.predict(rows), rtol=1e-6, atol=0)


@pytest.mark.parametrize("name", CASES)
def test_objects_and_files_match_the_library_bit_for_bit_on_every_edge(name, tmp_path):
    classes, options = CASES[name]
    estimator, X = fitted(classes, **options)
    rows = edge_rows(dtbdd.load(estimator), X)
    for path in tmp_path / "model.json", tmp_path / "model.ubj":
        estimator.save_model(path)
        assert_matches(estimator, dtbdd.load(path), rows)
    assert_matches(estimator, dtbdd.load(estimator), rows)
    rows, booster = rows[~np.isinf(rows).any(axis=1)], estimator.get_booster()
    model, matrix = dtbdd.load(booster), xgb.DMatrix(rows, feature_types=booster.feature_types)
    assert np.array_equal(model.scores(rows).squeeze(), booster.predict(matrix, output_margin=True))
    assert same_leaves(model, rows, booster.predict(matrix, pred_leaf=True))


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_targets(strategy):
    X, y = training_data(nan=True)
    estimator = xgb.XGBRegressor(n_estimators=3, max_depth=3, multi_strategy=strategy).fit(X, np.c_[y, -2 * y])
    model = dtbdd.load(estimator)
    assert_matches(estimator, model, edge_rows(model, X))


def test_several_labels_per_row_leave_scores_only():
    X, y = training_data(2)
    estimator = xgb.XGBClassifier(n_estimators=2).fit(X, np.c_[y, X[:, 0] > 0])
    model = dtbdd.load(estimator)
    assert model.classes is None
    assert np.allclose(model.predict(X), estimator.predict_proba(X))


def test_rankers_forests_and_survival_times():
    X, y = training_data(3)
    ranker = xgb.XGBRanker(n_estimators=3).fit(X, y, qid=np.arange(len(X)) // 20)
    for estimator in ranker, xgb.XGBRFClassifier(n_estimators=3).fit(X, y):
        assert_matches(estimator, dtbdd.load(estimator), X)
    times = xgb.DMatrix(X, label_lower_bound=y + 1, label_upper_bound=y + 2)
    booster = xgb.train({"objective": "survival:aft"}, times, 3)
    assert np.allclose(dtbdd.load(booster).predict(X), booster.predict(times), rtol=1e-6)


def test_several_quantiles_are_read_only_where_the_library_leaves_them_unsorted():
    estimator, X = fitted(objective="reg:quantileerror", quantile_alpha=[0.49, 0.5, 0.51])
    if VERSION < (3, 4):
        assert_matches(estimator, dtbdd.load(estimator), X)
    with pytest.raises(UnsupportedError, match="in order"):
        read_json(document(estimator) | {"version": [3, 4, 0]})


@pytest.mark.parametrize("missing", [0.0, -999.0, 0.1, 2.0, np.inf])
@pytest.mark.parametrize("options", [{}, CATEGORIES])
def test_a_wrappers_missing_value_takes_the_default_branch(missing, options):
    estimator, X = fitted(**options)
    model = dtbdd.load(estimator.set_params(missing=missing))
    rows = edge_rows(model, X)
    rows[np.random.default_rng(0).random(rows.shape) < 0.2] = missing
    assert_matches(estimator, model, rows)


@pytest.mark.parametrize("options", [{}, {"num_parallel_tree": 2}, DART])
def test_estimators_and_their_files_stop_at_the_best_iteration_and_boosters_do_not(options, tmp_path):
    estimator, X = fitted(3, **options)
    booster = estimator.get_booster()
    everything = estimator.predict(X, output_margin=True)
    booster.best_iteration = 1
    estimator.save_model(tmp_path / "estimator.json")
    for model in dtbdd.load(estimator), dtbdd.load(tmp_path / "estimator.json"):
        assert_matches(estimator, model, X)
        assert "2 of 5 rounds" in model.notes[0]
    for model in dtbdd.load(estimator, all_rounds=True), dtbdd.load(booster), read_json(document(estimator)):
        assert np.allclose(model.scores(X), everything, atol=1e-6)


@pytest.mark.parametrize("ending", ["bin", "json"])
def test_an_estimators_file_of_1_x_has_its_missing_value(ending):
    rows = [[-999, 0], [-998, 0], [np.nan, 0], [1, 1]]
    answers_of_1_7 = [2.7315502166748047, 0.2008589506149292, 2.7315502166748047, 0.8159573078155518]
    model = dtbdd.load(path := SAMPLES / f"xgboost-1.7.6-missing.{ending}")
    assert model.predict(rows).tolist() == answers_of_1_7
    assert [answer["theirs"]["values"][0] for answer in replay(path, model, rows)] == answers_of_1_7


def test_a_migration_that_loses_the_missing_value_is_different(tmp_path):
    old = SAMPLES / "xgboost-1.7.6-missing.json"
    xgb.Booster(model_file=old).save_model(tmp_path / "new.json")
    assert dtbdd.compare(old, tmp_path / "new.json").witness.input["x0"] == -999


def test_an_estimators_file_of_1_x_has_its_labels():
    estimator, X = fitted(2)
    saved = document(estimator) | {"version": [1, 2, 1]}
    settings = {"type": "XGBClassifier", "missing": float("nan"), "_le": {"classes_": ["no", "yes"]}}
    saved["learner"]["attributes"] = {"scikit_learn": json.dumps(settings)}
    model = dtbdd.load(data := json.dumps(saved).encode())
    assert model.predict(X).tolist() == [["no", "yes"][label] for label in estimator.predict(X)]
    assert replay(data, model, X[:1].tolist())[0]["theirs"]["label"] == model.predict(X[:1])[0]


def test_labels_next_to_the_cut_and_ties():
    for objective, cut in ("binary:logistic", 1.5 * 2.0**-24), ("binary:logitraw", 0.5), ("binary:hinge", 0.0):
        estimator, X = fitted(2, objective=objective, n_estimators=1, gamma=1e9)
        saved = document(estimator)
        saved["learner"]["learner_model_param"]["base_score"] = "5E-1" if objective == "binary:logistic" else "0"
        for label, leaf in enumerate([cut, float(np.nextafter(np.float32(cut + 1e-30), np.float32(1)))]):
            forest(saved)["trees"][0]["split_conditions"] = [leaf]
            estimator.load_model(bytearray(json.dumps(saved).encode()))
            assert estimator.predict(X[:1]) == read_json(saved).predict(X[:1]) == label


def test_the_base_margin_is_exact():
    estimator, X = fitted(2, n_estimators=1)
    saved = document(estimator)
    for objective in "binary:logistic", "reg:logistic":
        saved["learner"]["objective"]["name"] = objective
        for base in [*np.random.default_rng(0).random(40), 1e-8, 0.9999999]:
            saved["learner"]["learner_model_param"]["base_score"] = f"[{np.float32(base):.8E}]"
            assert read_json(saved).scores(X[:1])[0] == margins(saved, X[:1])


def test_a_threshold_is_not_rounded_twice():
    saved = document(fitted(n_estimators=1, max_depth=1)[0])
    forest(saved)["trees"][0]["split_conditions"][0] = 7.038531e-26
    rows = edge_rows(read_json(saved), np.zeros((1, 4)))
    assert np.array_equal(read_json(saved).scores(rows)[:, 0], margins(saved, rows))


def test_trees_stand_where_their_ids_say():
    estimator, X = fitted(3)
    saved = document(estimator)
    forest(saved)["trees"].reverse()
    assert np.array_equal(read_json(saved).scores(X), margins(saved, X))


def test_a_model_without_trees_is_its_base():
    X, y = training_data()
    booster = xgb.train({"base_score": 3}, xgb.DMatrix(X, y), 0)
    assert (dtbdd.load(booster).predict(X) == 3).all()


@pytest.mark.parametrize(
    "integer", [np.int8, np.uint8, np.int32, np.int64] + [np.uint16, np.uint32] * (VERSION >= (3, 4))
)
def test_data_frame_categories_are_matched_by_value(integer, tmp_path):
    X, y = training_data()
    words = pd.Categorical.from_codes(X[:, 3].astype(int) - 1, ["g", "f f", "a", "d", "c", "b"])
    numbers = np.where(X[:, 1] > 0, min(np.iinfo(integer).max, 2**40), 5).astype(integer)
    frame = pd.DataFrame({"size": X[:, 0], "word": words, "number": pd.Categorical(numbers)})
    estimator = xgb.XGBRegressor(n_estimators=4, enable_categorical=True).fit(frame, y)
    estimator.save_model(tmp_path / "model.json")
    recoded = frame.assign(word=frame.word.cat.reorder_categories(sorted(words.categories)))
    for model in dtbdd.load(estimator), dtbdd.load(tmp_path / "model.json"):
        assert model.feature_names == ("size", "word", "number")
        assert_matches(estimator, model, recoded)
        with pytest.raises(InputError, match="not one of its categories"):
            model.predict({"size": 0, "word": "new", "number": 5})


def test_garbled_category_names_are_not_trusted():
    frame = pd.DataFrame({"word": pd.Categorical(["éa", "b", "cd"] * 9)})
    estimator = xgb.XGBRegressor(n_estimators=2, enable_categorical=True).fit(frame, [0, 1, 5] * 9)
    model = dtbdd.load(estimator)
    assert model.schema.features[0].categories == (None if VERSION < (3, 4) else ("b", "cd", "éa"))
    assert_matches(estimator, model, np.array([[0.0], [1.0], [2.0]]))


@pytest.mark.parametrize("name", MARGINS["margins"])
def test_files_from_other_releases_give_the_margins_that_those_gave(name):
    scores = dtbdd.load(SAMPLES / name).scores(np.array(MARGINS["rows"], dtype=float))
    assert np.allclose(scores.squeeze(), MARGINS["margins"][name], rtol=0, atol=3e-7 * name.startswith("xgboost-1.0"))


def test_old_spellings():
    estimator, X = fitted(3, base_score=0.5, num_parallel_tree=2)
    estimator.get_booster().best_iteration = 2
    saved = document(estimator) | {"version": [1, 0, 0]}
    saved["learner"]["learner_model_param"] = {"base_score": "0.500000", "num_class": "3", "num_feature": "4"}
    saved["learner"]["attributes"]["scikit_learn"] = '{"type": "XGBClassifier"}'
    del saved["learner"]["feature_names"], saved["learner"]["feature_types"]
    del (
        forest(saved)["iteration_indptr"],
        forest(saved)["cats"],
        forest(saved)["gbtree_model_param"]["num_parallel_tree"],
    )
    for tree in forest(saved)["trees"]:
        del tree["split_type"]
        tree["default_left"] = list(map(bool, tree["default_left"]))
        tree["tree_param"]["size_leaf_vector"] = "0"
    assert_matches(estimator, read_json(saved), X)


def test_every_spelling_of_dart():
    estimator, X = fitted()
    plain, weights = document(estimator), [0.5] * 5
    old, beside, inside = (copy.deepcopy(plain) for _ in range(3))
    booster = old["learner"]["gradient_booster"]
    old["learner"]["gradient_booster"] = {"name": "dart", "gbtree": booster, "weight_drop": weights}
    beside["learner"]["gradient_booster"]["weight_drop"] = forest(inside)["weight_drop"] = weights
    for saved in old, beside, inside:
        assert np.allclose(read_json(saved).predict(X), margins(old, X), rtol=1e-6)


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("left_children", 0, "reached twice"),
        ("right_children", 15, "out of range"),
        ("right_children", -1, "out of range"),
        ("left_children", 1.5, "whole numbers"),
        ("split_indices", 4, "feature 4"),
        ("split_indices", -1, "negative"),
        ("split_conditions", float("nan"), "NaN"),
        ("split_conditions", "1", "numbers"),
        ("split_type", 2, "split_type"),
        ("split_type", 1, "does not exist"),
    ],
)
def test_an_inconsistent_tree_is_an_error(key, value, named):
    saved = document(fitted()[0])
    forest(saved)["trees"][1][key][0] = value
    with pytest.raises(InputError, match=named):
        read_json(saved)


def test_children_that_the_library_routes_in_two_ways_are_an_error():
    saved = document(fitted()[0])
    tree = forest(saved)["trees"][0]
    tree["left_children"], tree["right_children"] = tree["right_children"], tree["left_children"]
    with pytest.raises(InputError, match="single rows and batches"):
        read_json(saved)


def test_refusals():
    saved = document(fitted()[0])
    forest(saved)["trees"][2]["split_conditions"][-1] = 1e39
    with pytest.raises(InputError, match="tree 2: a leaf value is not finite"):
        read_json(saved)
    saved["learner"]["objective"]["name"] = "reg:novel"
    with pytest.raises(UnsupportedError, match="reg:novel"):
        read_json(saved)
    with pytest.raises(UnsupportedError, match="gblinear"):
        dtbdd.load(fitted(booster="gblinear")[0])
    for empty in xgb.XGBClassifier(), xgb.Booster():
        with pytest.raises(InputError, match="first"):
            dtbdd.load(empty)


def test_the_scope_says_that_unseen_categories_are_left_out():
    frame = pd.DataFrame({"city": pd.Categorical(["b", "d"] * 10)})
    estimator = xgb.XGBRegressor(n_estimators=1, enable_categorical=True).fit(frame, [0, 1] * 10)
    assert "unseen categories are left out" in str(dtbdd.compare(estimator, estimator))


def test_softmax_and_softprob_do_not_give_identical_probabilities():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    labels = np.digitize(rows.sum(axis=1), [-1, 0, 1])
    own, by_scipy = (
        xgb.XGBClassifier(n_estimators=3, n_jobs=1, objective=name).fit(rows, labels)
        for name in ("multi:softprob", "multi:softmax")
    )
    gap = np.abs(own.predict_proba(rows) - by_scipy.predict_proba(rows)).max()
    assert 0 < gap <= dtbdd.compare(own, by_scipy).bound
    assert dtbdd.compare(by_scipy, by_scipy).bound == 0
