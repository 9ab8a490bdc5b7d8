import random
import re
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest

from dtbdd.errors import InputError, LimitError, UnsupportedError
from dtbdd.formats.lightgbm.reader import read_object, read_text
from dtbdd.space.features import Kind, Naming
from tests.formats.damaging import damaged_text, loads_or_is_refused

SAMPLE = (Path(__file__).parent / "samples" / "lightgbm-v4.txt").read_text()
QUIET = {"verbose": -1, "num_threads": 1, "num_leaves": 7, "min_data_in_leaf": 3, "min_data_per_group": 3}
ZERO = float(np.float32(1e-35))
ODD = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-36, -1e-36, -0.5, -1, 0.5, 2.5, 31, 32, 2.0**31, 2.0**32 + 1, 1e300]


def data(rows=400):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=rows), rng.integers(-2, 3, rows), rng.integers(0, 40, rows), rng.random(rows)])
    y = np.sin(2 * X[:, 0]) + (X[:, 1] == 0) + (X[:, 2] % 3 == 0) + X[:, 3]
    absent = rng.random(rows) < 0.2
    X[absent, 0], y[absent] = np.nan, y[absent] + 2
    return X, np.abs(y) + 0.1


def train(target=lambda y: y, rounds=5, **params):
    X, y = data()
    group = [len(y)] if "rank" in str(params.get("objective")) else None
    return lgb.train(QUIET | params, lgb.Dataset(X, target(y), categorical_feature=[2], group=group), rounds)


def probes(text, width, rows=3000):
    """Rows that mix every threshold, its neighbours, every category code and odd values."""
    rng = np.random.default_rng(1)
    features, thresholds = (
        np.array(" ".join(re.findall(f"^{key}=(.*)$", text, re.M)).split(), float)
        for key in ("split_feature", "threshold")
    )
    columns = []
    for column in range(width):
        edges = np.concatenate([thresholds[features == column], [ZERO, -ZERO], range(-1, 41)])
        values = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), ODD * 3])
        columns.append(rng.permutation(np.resize(values, max(rows, 3 * len(thresholds) + 200))))
    return np.column_stack(columns)


def assert_matches(booster, X=None):
    text = booster.model_to_string()
    model = read_text(text)
    X = probes(text, booster.num_feature()) if X is None else X
    np.testing.assert_array_equal(
        model.scores(X), booster.predict(X, raw_score=True, num_threads=1).reshape(len(X), -1) / model.divisor
    )
    output = booster.predict(X, num_threads=1)
    np.testing.assert_allclose(model.link(model.scores(X)), output.reshape(len(X), -1), rtol=1e-12)
    if model.classes is not None:
        chances = np.column_stack([1 - output, output]) if output.ndim == 1 else output
        np.testing.assert_array_equal(model.predict(X), chances.argmax(axis=1))
    return model


def thirds(y):
    return np.digitize(y, np.quantile(y, [0.33, 0.66]))


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7},
        {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
        {"max_cat_to_onehot": 100},
        {"min_data_in_leaf": 1000},
        {"reg_sqrt": True},
        *({"objective": name, "reg_sqrt": True} for name in ("l1", "huber", "fair", "quantile", "mape", "poisson")),
        *({"objective": name} for name in ("gamma", "tweedie")),
        {"objective": lambda raw, train: (raw - train.get_label(), np.ones(len(raw)))},
        {"objective": "binary", "sigmoid": 0.7, "target": lambda y: y > 1.5},
        {"objective": "binary", "boosting": "rf", "feature_fraction": 0.5, "target": lambda y: y > 1.5},
        {"objective": "multiclass", "num_class": 2, "target": lambda y: y > 1.5},
        {"objective": "multiclass", "num_class": 3, "boosting": "rf", "feature_fraction": 0.5, "target": thirds},
        {"objective": "multiclassova", "num_class": 3, "sigmoid": 2, "target": thirds},
        *({"objective": name, "target": lambda y: y / y.max()} for name in ("cross_entropy", "cross_entropy_lambda")),
        *({"objective": name, "target": thirds} for name in ("lambdarank", "rank_xendcg")),
    ],
)
def test_matches_lightgbm(params):
    assert_matches(train(**params))


def stump(threshold=0.0, decision=0, leaves=(1, 2), objective="regression"):
    return lgb.Booster(
        model_str=f"tree\nversion=v4\nnum_class=1\nlabel_index=0\nmax_feature_idx=0\nobjective={objective}\n"
        f"feature_names=a\nfeature_infos=[-1:1]\n\nTree=0\nnum_leaves=2\nnum_cat=0\nsplit_feature=0\n"
        f"threshold={threshold!r}\ndecision_type={decision}\nleft_child=-1\nright_child=-2\n"
        f"leaf_value={leaves[0]!r} {leaves[1]!r}\nshrinkage=1\n\n\nend of trees\n"
    )


@pytest.mark.parametrize("decision", [0, 2, 4, 6, 8, 10])
def test_every_missing_type_around_the_zero_band(decision):
    edges = np.array([ZERO, -ZERO, 0.0])
    for threshold in [*edges, *np.nextafter(edges, 1), *np.nextafter(edges, -1), -1, 1, np.inf, -np.inf]:
        booster = stump(float(threshold), decision)
        assert_matches(booster, probes(booster.model_to_string(), 1, rows=0))


@pytest.mark.parametrize("slope", [1, 0.3, 7])
def test_the_label_turns_where_the_probability_rounds_above_a_half(slope):
    objective = f"binary sigmoid:{slope}"
    cut = read_object(stump(objective=objective)).rule.cut
    booster = stump(leaves=(cut, float(np.nextafter(cut, 1))), objective=objective)
    assert assert_matches(booster, np.array([[-1.0], [1.0]])).predict([[-1], [1]]).tolist() == [0, 1]


def frame():
    X, y = data()
    table = pd.DataFrame(
        {
            "count": X[:, 1] + 2,
            "petal width": X[:, 0],
            "constant": pd.Categorical(["k"] * len(y)),
            "colour": pd.Categorical([f"c{code % 6:.0f}" for code in X[:, 2]]),
            "grade": pd.Categorical((X[:, 3] * 3).astype(int) * 10, categories=[20, 10, 0], ordered=True),
        }
    )
    return table, y


def test_categories_of_a_data_frame_go_by_value():
    table, y = frame()
    booster = lgb.train(QUIET, lgb.Dataset(table, y), 20)
    table["colour"] = pd.Categorical(table["colour"].astype(object).replace({"c1": "new", "c2": None}))
    model = assert_matches(booster, table)
    assert model.feature_names[1] == "petal_width" and not model.notes
    assert [f.categories and f.categories[0] for f in model.schema.features] == [None, None, "k", "c0", 20]
    assert_matches(booster)


def test_categories_that_could_belong_to_two_columns_go_by_code():
    table, y = frame()
    table["count"] %= 2
    model = assert_matches(lgb.train(QUIET, lgb.Dataset(table[["count", "grade"]], y), 3))
    assert all(feature.categories is None for feature in model.schema.features)
    assert "take codes" in model.notes[0]


@pytest.mark.parametrize("labels", [["no", "yes"], ["a", "b", "c"], [10, 20]])
def test_estimators_keep_their_labels(labels):
    X, y = data()
    estimator = lgb.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1).fit(
        X, np.array(labels)[thirds(y) % len(labels)]
    )
    model = read_object(estimator)
    assert model.predict(X).tolist() == estimator.predict(X).tolist()
    assert not model.indexed and read_object(estimator.booster_).indexed
    assert model.schema.naming is Naming.POSITIONS


@pytest.mark.parametrize(
    ("kind", "objective"),
    [(lgb.LGBMRegressor, "binary"), (lgb.LGBMClassifier, "cross_entropy"), (lgb.LGBMClassifier, "regression")],
)
def test_the_estimator_decides_between_labels_and_values(kind, objective):
    X, y = data()
    estimator = kind(objective=objective, n_estimators=5, n_jobs=1, verbose=-1).fit(X, (y > 1.5) * 1)
    np.testing.assert_allclose(read_object(estimator).predict(X), estimator.predict(X))


def test_a_booster_stops_at_its_best_iteration():
    booster, (X, _) = train(), data()
    booster.best_iteration = 2
    model = read_object(booster)
    assert "2 of 5" in model.notes[0]
    np.testing.assert_array_equal(model.predict(X), booster.predict(X))
    np.testing.assert_array_equal(read_object(booster, True).predict(X), booster.predict(X, num_iteration=5))


def test_the_stored_sample_opens():
    model = assert_matches(lgb.Booster(model_str=SAMPLE))
    assert read_text(SAMPLE).schema == model.schema and model.schema.features[3].kind is Kind.NOMINAL


def test_what_is_not_modelled_is_refused_by_name():
    with pytest.raises(UnsupportedError, match="linear leaves"):
        read_object(train(linear_tree=True))
    with pytest.raises(InputError, match="not fitted"):
        read_object(lgb.LGBMRegressor())
    with pytest.raises(UnsupportedError, match="Dataset"):
        read_object(lgb.Dataset(np.zeros((1, 1))))


@pytest.mark.parametrize(
    ("pattern", "replacement", "error", "message"),
    [
        (r"objective=\w+", "objective=novel", UnsupportedError, "objective novel"),
        (r"version=v4", "version=v9", UnsupportedError, "v9"),
        (r"left_child=\S+", "left_child=0", InputError, "tree 0: .*cycle"),
        (r"right_child=\S+", "right_child=-99", InputError, "tree 0: right_child is out of range"),
        (r"split_feature=\S+", "split_feature=99", InputError, "feature 99"),
        (r"leaf_value=\S+", "leaf_value=nan", InputError, "tree 0: .*not finite"),
        (r"leaf_value=\S+ ", "leaf_value=", InputError, "tree 0: leaf_value has 6 entries"),
        (r"num_leaves=\d+", "num_leaves=999999999", LimitError, "nodes"),
        (r"max_feature_idx=\d+", "max_feature_idx=999999999", LimitError, "features"),
        (r"(?s)Tree=0.*?(?=Tree=1)", "", InputError, "announces"),
        (r"(?s)Tree=1.*", "", InputError, "cut off"),
        (r"(?s)\[learning_rate.*", "", InputError, "cut off"),
        (r"\]\]\n$", "", InputError, "cut off"),
    ],
)
def test_bad_files_are_refused(pattern, replacement, error, message):
    with pytest.raises(error, match=message):
        read_text(re.sub(pattern, replacement, SAMPLE, count=1))


def test_damaged_files_load_or_are_refused():
    seeded = random.Random(0)
    assert {loads_or_is_refused(read_text, damaged_text(SAMPLE, seeded)) for _ in range(200)} == {True, False}


def test_spaces_at_the_ends_of_lines_change_nothing():
    X, y = data()
    booster = lgb.train(QUIET | {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}, lgb.Dataset(X, y), 3)
    model = read_text(booster.model_to_string().replace("\n", "  \n"))
    assert np.array_equal(model.predict(X), booster.predict(X))


def test_version_2_needs_no_line_after_its_trees():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    booster = lgb.train({"verbose": -1, "min_data_in_leaf": 5}, lgb.Dataset(rows, rows[:, 0]), 3)
    trees = booster.model_to_string().partition("end of trees")[0].replace("version=v4", "version=v2")
    text = trees + "\nfeature importances:\nColumn_0=9\n\npandas_categorical:null\n"
    assert (read_text(text).predict(rows) == lgb.Booster(model_str=text).predict(rows)).all()
    for damaged in trees, trees[:-30], text.replace("version=v2", "version=v4"):
        with pytest.raises(InputError, match="cut off"):
            read_text(damaged)
