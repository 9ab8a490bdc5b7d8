import json
import random
import sys
from pathlib import Path

import catboost as cb
import numpy as np
import pandas as pd
import pytest

from dtbdd.errors import DependencyError, InputError, LimitError, UnsupportedError
from dtbdd.formats.catboost.reader import read_cbm, read_json, read_object
from dtbdd.space.domain import Domain
from dtbdd.trees.routing import cut
from ensembles.formats.catboost_hash import category_hash, category_with
from tests.formats.damaging import damaged_json, loads_or_is_refused

SAMPLES = Path(__file__).parent / "samples"
QUIET = {"iterations": 6, "depth": 3, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
COLOURS = ["red", "green", "a rather long name of a colour", "grün", "7"]


def data(rows=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=rows), "colour": rng.choice(COLOURS, rows), "b": rng.normal(size=rows)})
    X["size"] = rng.integers(0, 3, rows)
    y = np.abs(X.a + 2 * X.colour.isin(["red", "grün"]) + (X.b > 0) + 2 * (X["size"] == 1)) + 0.1
    absent = rng.random(rows) < 0.2
    X.loc[absent, "b"] = np.nan
    return X, (y + 2 * absent).to_numpy()


def fit(kind=cb.CatBoostRegressor, target=lambda y: y, **params):
    X, y = data()
    return kind(**QUIET | {"cat_features": ["colour", "size"], "one_hot_max_size": 9} | params).fit(X, target(y))


def probes(fitted, rows=1000):
    rng, columns = np.random.default_rng(1), {}
    for position, name in (0, "a"), (2, "b"):
        edges = np.array(fitted.get_borders()[position], np.float32)
        with np.errstate(over="ignore"):
            steps = [np.nextafter(edges, np.float32(end)).astype(float) for end in (np.inf, -np.inf)]
        between = [(edges + step) / 2 for step in steps]
        values = np.concatenate([edges, *steps, *between, [np.nan, np.inf, -np.inf, 0.0, -0.0]])
        columns[name] = rng.choice(values, rows)
    columns |= {"colour": rng.choice([*COLOURS, "new", ""], rows), "size": rng.integers(-1, 5, rows)}
    return pd.DataFrame(columns)[["a", "colour", "b", "size"]]


def exported(fitted, folder, **options):
    fitted.save_model(folder / "model.json", format="json", **options)
    return json.loads((folder / "model.json").read_text(encoding="utf-8"))


def assert_matches(model, fitted):
    X = probes(fitted)
    raw = fitted.predict(X, prediction_type="RawFormulaVal", thread_count=1).reshape(len(X), -1)
    np.testing.assert_allclose(model.scores(X), raw, rtol=1e-14, atol=1e-14)
    if model.classes is None:
        np.testing.assert_allclose(model.predict(X), fitted.predict(X), rtol=1e-7, atol=1e-14)
    else:
        assert model.predict(X).tolist() == fitted.predict(X).ravel().tolist()
        chances = fitted.predict_proba(X)[:, -raw.shape[1] :]
        np.testing.assert_allclose(model.link(model.scores(X)), chances, rtol=1e-7)


def thirds(y):
    return np.digitize(y, np.quantile(y, [0.33, 0.66]))


CLASSIFIER = {"kind": cb.CatBoostClassifier}


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"nan_mode": "Max"},
        {"depth": 0},
        {"grow_policy": "Depthwise", "nan_mode": "Max"},
        {"grow_policy": "Lossguide"},
        *({"loss_function": name} for name in ("Poisson", "Tweedie:variance_power=1.5", "MAE", "LogLinQuantile")),
        {"loss_function": "MultiQuantile:alpha=0.2,0.8"},
        {"loss_function": "MultiRMSE", "target": lambda y: np.column_stack([y, -y])},
        CLASSIFIER | {"target": lambda y: y > 2, "boost_from_average": True},
        CLASSIFIER | {"target": lambda y: np.where(y > 2, "a", "z"), "class_names": ["z", "a"]},
        CLASSIFIER | {"target": lambda y: y / y.max(), "loss_function": "CrossEntropy"},
        CLASSIFIER | {"target": lambda y: np.array(["x", "y", "z"])[thirds(y)], "grow_policy": "Depthwise"},
        CLASSIFIER | {"target": lambda y: thirds(y) * 1.5, "loss_function": "MultiClassOneVsAll"},
        CLASSIFIER | {"target": lambda y: (y > 2) * 10 + 10, "loss_function": "MultiClass"},
    ],
)
def test_matches_catboost(params, tmp_path):
    fitted = fit(**params)
    assert_matches(read_json(exported(fitted, tmp_path)), fitted)


def test_objects_and_binary_files_with_a_scale_and_a_moved_cut(tmp_path):
    fitted = fit(cb.CatBoostClassifier, lambda y: y > 2)
    fitted.set_scale_and_bias(-0.7, 0.2)
    fitted.set_probability_threshold(0.4)
    fitted.save_model(tmp_path / "model.cbm")
    assert_matches(read_object(fitted), fitted)
    assert_matches(read_cbm((tmp_path / "model.cbm").read_bytes()), fitted)


def test_classes_that_training_never_saw_are_left_out():
    fitted = fit(cb.CatBoostClassifier, lambda y: thirds(y) * 2, classes_count=6, loss_function="MultiClass")
    X = probes(fitted)
    assert read_object(fitted).predict(X).tolist() == fitted.predict(X).ravel().tolist()


def test_multilabel_models_give_probabilities():
    fitted = fit(cb.CatBoostClassifier, lambda y: np.column_stack([y > 1, y > 3]) * 1, loss_function="MultiLogloss")
    X = probes(fitted)
    np.testing.assert_allclose(read_object(fitted).predict(X), fitted.predict_proba(X))


def test_a_sum_of_models():
    fitted = cb.sum_models([fit(), fit(depth=2)], [0.3, 0.7])
    assert_matches(read_object(fitted), fitted)


def test_categories_compare_by_hash_with_or_without_their_names(tmp_path):
    fitted = fit()
    named = read_json(exported(fitted, tmp_path, pool=cb.Pool(data()[0], cat_features=["colour", "size"])))
    trees = cut([named, read_object(fitted)], Domain())[1]
    half = len(trees.test) // 2
    np.testing.assert_array_equal(trees.test[:half], trees.test[half:])


def test_a_pool_names_the_categories(tmp_path):
    fitted = fit()
    named = read_json(exported(fitted, tmp_path, pool=cb.Pool(data()[0], cat_features=["colour", "size"])))
    assert "red" in named.schema.features[1].categories and not named.notes
    assert_matches(named, fitted)


def test_made_up_categories_act_in_catboost_as_the_real_ones():
    fitted, X = fit(), data()[0]
    assert "-unnamed" in read_object(fitted).notes[0]
    renamed = X.assign(colour=[str(category_with(category_hash(colour))) for colour in X.colour])
    assert "red" not in set(renamed.colour)
    np.testing.assert_array_equal(fitted.predict(renamed), fitted.predict(X))


def test_the_hash_is_catboosts_at_every_length(tmp_path):
    seeded = random.Random(0)
    words = ["".join(seeded.choices("abcXYZ 09" + "é" * (size % 2), k=size)) for size in range(200)]
    pool = cb.Pool([[word] for word in words], list(range(200)), cat_features=[0])
    fitted = cb.CatBoostRegressor(**QUIET, one_hot_max_size=255).fit(pool)
    stored = exported(fitted, tmp_path, pool=pool)["features_info"]["cat_features_hash"]
    assert {entry["value"]: entry["hash"] for entry in stored} == {word: category_hash(word) for word in words}


def test_what_is_not_modelled_is_refused_by_name(monkeypatch):
    with pytest.raises(UnsupportedError, match="RMSEWithUncertainty"):
        read_object(fit(loss_function="RMSEWithUncertainty"))
    with pytest.raises(InputError, match="not fitted"):
        read_object(cb.CatBoostRegressor())
    with pytest.raises(InputError, match="cut off"):
        read_cbm(b"CBM1\xff\0\0\0abc")
    with pytest.raises(InputError, match="cannot read"):
        read_cbm(b"CBM1\x10\0\0\0" + b"\xff" * 16)
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(DependencyError, match="format='json'"):
        read_cbm(b"CBM1")


def test_a_crash_of_catboost_is_an_error(monkeypatch):
    monkeypatch.setattr("dtbdd.formats.catboost.reader._EXPORT_STANDARD_INPUT", "import os; os._exit(139)")
    with pytest.raises(InputError, match="crashes"):
        read_cbm(b"CBM1" + bytes(8))


def sample(name="oblivious"):
    return json.loads((SAMPLES / f"catboost-{name}.json").read_text(encoding="utf-8"))


def test_inconsistent_files_are_refused():
    document = sample()
    tree = document["oblivious_trees"][1]
    tree["leaf_values"].pop()
    with pytest.raises(InputError, match=r"oblivious_trees\[1\].leaf_values has 7 entries for 8 leaves"):
        read_json(document)
    document["oblivious_trees"][0]["splits"][0]["split_index"] += 1
    with pytest.raises(InputError, match=r"splits\[0\] does not match"):
        read_json(document)
    tree["splits"] *= 20
    with pytest.raises(LimitError, match="nodes"):
        read_json(document)


@pytest.mark.parametrize("name", ["oblivious", "nested"])
def test_the_stored_samples_open_and_survive_damage(name):
    document, seeded = sample(name), random.Random(0)
    assert read_json(document).feature_names == ("a", "colour", "b", "size")
    assert {loads_or_is_refused(read_json, damaged_json(document, seeded)) for _ in range(150)} == {True, False}
