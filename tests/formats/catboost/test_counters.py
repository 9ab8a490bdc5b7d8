"""Counters (CTR), held to CatBoost on every cell, both written out as trees and kept as tables."""

import copy
import itertools
import json
import os
import random

import catboost as cb
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dtbdd
from dtbdd import limits
from dtbdd.errors import InputError, LimitError, UnsupportedError
from dtbdd.formats.catboost import expansion
from dtbdd.formats.catboost.keys import Keys, unfold
from dtbdd.formats.catboost.reader import read_json
from dtbdd.formats.native import snapshot
from dtbdd.research.encoding.encode import encode
from dtbdd.space.floats import MAX32
from dtbdd.tables import read_table, rows_for
from tests.formats.damaging import damaged_json, loads_or_is_refused

THOROUGH = os.environ.get("HYPOTHESIS_PROFILE") == "thorough"
WORDS = {"town": ["Ayr", "Bath", "Cork", "Ely", "Hull"], "plan": ["basic", "plus", "7"], "paid": ["yes", "no"]}
QUIET = {"iterations": 12, "depth": 4, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
# Below 200 trees, CatBoost makes no combinations unless it is asked to.
QUIET |= {"max_ctr_complexity": 3, "border_count": 3, "model_size_reg": 0, "cat_features": list(WORDS)}


def data(seed=0, rows=150):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.normal(size=rows)} | {name: rng.choice(own, rows) for name, own in WORDS.items()})
    X.loc[rng.random(rows) < 0.1, "age"] = np.nan
    effects = {key: rng.normal() for key in itertools.product(*WORDS.values(), (False, True))}
    return X, np.array([effects[key] for key in zip(X.town, X.plan, X.paid, X.age > 0, strict=True)])


def fit(classes=0, seed=0, **params):
    X, y = data(seed)
    if not classes:
        return cb.CatBoostRegressor(**QUIET | params).fit(X, y)
    return cb.CatBoostClassifier(**QUIET | params).fit(X, y.argsort().argsort() * classes // len(y))


def every_cell(fitted):
    borders = np.array([border for border in fitted.get_borders()[0] if abs(border) < 1e38], np.float32)
    ages = [*borders, *np.nextafter(borders, np.float32(np.inf)), np.nan, -MAX32, -1e30, MAX32]
    rows = itertools.product(map(float, ages), *([*own, "unheard of"] for own in WORDS.values()))
    return pd.DataFrame(rows, columns=["age", *WORDS])


def raw(fitted, rows):
    return fitted.predict(rows, prediction_type="RawFormulaVal", thread_count=1).reshape(len(rows), -1)


def exported(fitted, folder, **options):
    fitted.save_model(str(folder / "model.json"), format="json", **options)
    return json.loads((folder / "model.json").read_text())


def opened(document, path):
    path.write_text(json.dumps(document))
    return cb.CatBoost().load_model(str(path), "json")


@pytest.fixture(params=["trees", "tables"])
def form(request, monkeypatch):
    monkeypatch.setattr(expansion, "MOST_STEPS", 10**7 if request.param == "trees" else 0)
    return request.param


@pytest.fixture
def tables(monkeypatch):
    monkeypatch.setattr(expansion, "MOST_STEPS", 0)


@pytest.fixture(scope="module")
def fitted():
    return fit()


@pytest.fixture(scope="module")
def document(fitted, tmp_path_factory):
    return exported(fitted, tmp_path_factory.mktemp("counters"))


def of_type(*kinds):
    return {"simple_ctr": list(kinds), "combinations_ctr": list(kinds)}


@pytest.mark.parametrize(
    "params",
    [
        {"nan_mode": "Max"},
        {"classes": 2},
        {"classes": 3},
        {"classes": 3, **of_type("Buckets")},
        {"grow_policy": "Depthwise"},
        {"ctr_leaf_count_limit": 4},
        of_type("Borders:TargetBorderCount=3:Prior=0.3:CtrBorderCount=50"),
        of_type("BinarizedTargetMeanValue:TargetBorderCount=7"),
        of_type("Counter:Prior=-1:Prior=2"),
    ],
    ids=str,
)
def test_scores_are_catboosts_bit_for_bit(params, form):
    fitted = fit(**params)
    model, rows = dtbdd.load(fitted), pd.concat([data()[0], every_cell(fitted)])
    assert np.array_equal(model.scores(rows), raw(fitted, rows))
    assert np.array_equal(model.predict(rows), fitted.predict(rows, thread_count=1).ravel())
    again = snapshot.read_json(json.loads(text := snapshot.write_json(model)))
    assert np.array_equal(again.scores(rows), raw(fitted, rows)) and snapshot.write_json(again) == text
    assert dtbdd.compare(model, again).verdict == "equivalent"


def test_the_model_combines_categories_borders_and_one_hot_tests(document, tables):
    combinations = read_json(document).schema.combinations
    assert {test.feature for table in combinations for test in table.tests} == {0, 3}
    assert any(len(table.columns) == 2 for table in combinations)


@pytest.mark.parametrize(("old", "new"), [("Counter", "FeatureFreq"), ("Borders", "FloatTargetMeanValue")])
def test_the_types_that_only_gpus_train(old, new, document, tmp_path):
    renamed = json.loads(json.dumps(document).replace(f'"{old}"', f'"{new}"').replace(f'"{old}\\"', f'"{new}\\"'))
    assert new in {counter["ctr_type"] for counter in renamed["features_info"]["ctrs"]}
    real = opened(renamed, tmp_path / "renamed.json")
    assert np.allclose(read_json(renamed).scores(every_cell(real)), raw(real, every_cell(real)), rtol=0, atol=1e-12)


def edited(document, rng):
    """With another leaf, or other counts in one row of a table."""
    document = copy.deepcopy(document)
    if rng.random() < 0.6:
        leaves = rng.choice(document["oblivious_trees"])["leaf_values"]
        leaves[rng.randrange(len(leaves))] += 0.5
    else:
        table = rng.choice(list(document["ctr_data"].values()))
        table["hash_map"][rng.randrange(0, len(table["hash_map"]), table["hash_stride"]) + 1] += 40
    return document


@pytest.mark.parametrize("seed", range(100 if THOROUGH else 3))
def test_verdicts_gaps_and_regions_hold_in_catboost(seed, form, tmp_path):
    rng, fitted = random.Random(seed), fit(seed=seed, iterations=6)
    before = exported(fitted, tmp_path)
    after = edited(exported(fitted, tmp_path, pool=cb.Pool(data(seed)[0], cat_features=list(WORDS))), rng)
    real, rows = [opened(doc, tmp_path / f"{at}.json") for at, doc in enumerate((before, after))], every_cell(fitted)

    def gaps(rows):
        return np.abs(raw(real[0], rows) - raw(real[1], rows))[:, 0]

    found, gap = dtbdd.diff(tmp_path / "0.json", tmp_path / "1.json"), gaps(rows)
    assert found.verdict == ("different" if gap.max() > 1e-6 else "equivalent")
    assert found.gap.lower - 1e-9 <= gap.max() <= found.gap.upper + 1e-9
    assert gaps(pd.DataFrame([found.gap.witness.input]))[0] == pytest.approx(found.gap.lower, abs=1e-9)
    for region in found.regions:
        inside = np.ones(len(rows), dtype=bool)
        for name, condition in region.conditions.items():
            values = rows[name].replace({"unheard of": "other", "7": 7}) if name in WORDS else rows[name]
            holds = values.isin(condition.get("values", [])) | (values.isna() & condition["missing"])
            for low, high in condition.get("ranges", []):
                holds |= values.between(float(low), float(high))
            inside &= holds
        assert inside.any() and gap[inside].min() >= region.gap - 1e-9, region.conditions
    if found.verdict == "different":
        witness = found.result.witness.input
        assert list(witness) == list(rows) and "-unnamed" not in str(witness)
        assert gaps(pd.DataFrame([witness]))[0] > 1e-6
        assert "age" in dtbdd.to_html(found)


def test_a_leaf_that_no_input_reaches_is_never_a_difference(fitted, document, tables, monkeypatch):
    model, reached = read_json(document), fitted.calc_leaf_indexes(every_cell(fitted), thread_count=1)
    verdicts = set()
    for tree, stored in enumerate(document["oblivious_trees"][:3]):
        other = copy.deepcopy(document)
        for leaf in set(range(len(stored["leaf_values"]))) - set(reached[:, tree].tolist()):
            other["oblivious_trees"][tree]["leaf_values"][leaf] += 1
        assert dtbdd.compare(model, read_json(other)).verdict == "equivalent"
        with monkeypatch.context() as patch:
            patch.setattr(expansion, "MOST_STEPS_FOR_SOME", -(10**9))
            found = dtbdd.diff(model, read_json(other))
        assert found.gap.lower == 0 and not found.regions
        verdicts.add(found.verdict)
    assert "unknown" in verdicts and "different" not in verdicts


def test_files_replay_and_data_names_the_witness(fitted, document, tables, tmp_path):
    fitted.save_model(str(tmp_path / "model.cbm"))
    assert "theirs" in dtbdd.compare(tmp_path / "model.cbm", fitted, replay=True).replay["left"][0]
    other, X = copy.deepcopy(document), data()[0]
    other["scale_and_bias"][0] = 2
    opened(other, tmp_path / "other.json")
    for rows in None, X:
        result = dtbdd.compare(fitted, tmp_path / "other.json", data=rows, replay=True)
        assert result.verdict == "different" and "theirs" in result.replay["right"][0]
        assert "town" in dtbdd.to_html(result)
    far = dtbdd.Domain(features={"age": {"min": 50, "missing": False}})
    assert "-unnamed" not in str(dtbdd.compare(fitted, tmp_path / "other.json", data=X, domain=far).witness.input)
    towns = dtbdd.Domain(features={"town": {"values": ["Ely"]}})
    assert dtbdd.compare(fitted, tmp_path / "other.json", domain=towns).witness.input["town"] == "Ely"
    assert list(dtbdd.info(fitted).features) == list(X)
    with pytest.raises(UnsupportedError, match="counters"):
        dtbdd.simplify(fit(classes=2), on="label")


def test_a_csv_file_names_categories_whose_names_the_model_lost(tmp_path):
    X, y = data()
    X["plan"] = X.plan.replace({"basic": "007", "plus": "NA"})
    X.to_csv(tmp_path / "rows.csv", index=False)
    fitted, table = cb.CatBoostRegressor(**QUIET).fit(X, y), read_table(tmp_path / "rows.csv")
    model = dtbdd.load(fitted)
    assert np.array_equal(model.scores(rows_for(table, model.schema)), raw(fitted, X))
    assert all(note.startswith("column paid") for note in table.notes)  # One-hot tests list one of its two values.


def test_counters_after_a_pipelines_steps(form):
    X, y = data()
    steps = (StandardScaler(), ["age"]), (SimpleImputer(strategy="most_frequent"), list(WORDS))
    front = make_column_transformer(*steps, verbose_feature_names_out=False).set_output(transform="pandas")
    pipeline, rows = make_pipeline(front, cb.CatBoostRegressor(**QUIET)).fit(X, y), pd.concat([X, X.assign(town="?")])
    if form == "trees":
        assert np.array_equal(dtbdd.load(pipeline).predict(rows), pipeline.predict(rows))
    else:
        with pytest.raises(UnsupportedError, match="counters"):
            dtbdd.load(pipeline)


def test_tables_read_scaled_numbers_and_categories_that_pass_through(tables):
    X, y = data()
    X = X.assign(note=0.0, age=X.age * 7 + 40)[["paid", "note", "town", "age", "plan"]]
    steps = (make_pipeline(SimpleImputer(), StandardScaler()), ["age"]), ("passthrough", list(WORDS))
    front = make_column_transformer(*steps, verbose_feature_names_out=False).set_output(transform="pandas")
    pipeline = make_pipeline(front, cb.CatBoostRegressor(**QUIET)).fit(X, y)
    model = dtbdd.load(snapshot.write_json(dtbdd.load(pipeline)).encode())
    for dtype in np.float64, np.float32:
        tests = [test for table in model.on_frames(dtype.__name__).schema.combinations for test in table.tests]
        cuts = np.array([*{test.threshold for test in tests if test.feature == 3}], dtype)
        ages = np.array([*cuts, *np.nextafter(cuts, dtype(0)), *np.nextafter(cuts, dtype(99)), np.nan], dtype)
        rows = pd.concat([X, X.assign(town="?")]).drop(columns="age").merge(pd.DataFrame({"age": ages}), "cross")[[*X]]
        assert len(cuts) and np.array_equal(model.predict(rows), pipeline.predict(rows))
    assert dtbdd.compare(pipeline, model, strict=True)
    moved = copy.deepcopy(pipeline)
    moved[0]["pipeline"][1].mean_ += 1e-3
    row = pd.DataFrame([dtbdd.compare(model, moved).witness.input])
    assert pipeline.predict(row) != moved.predict(row)


def test_the_same_table_on_other_columns_is_another_counter(document, tables):
    stored = json.loads(snapshot.write_json(model := read_json(document)))
    for table in stored["combinations"]:
        table["tests"]["missing"] = [not missing for missing in table["tests"]["missing"]]
    result = dtbdd.compare(model, snapshot.read_json(stored))
    assert result.verdict == "different" and np.isnan(result.witness.input["age"])
    stored = json.loads(snapshot.write_json(model))
    stored["features"][1]["categories"].reverse()
    assert dtbdd.compare(model, snapshot.read_json(stored)).verdict == "different"


def test_keys_are_traced_back_without_a_smaller_table():
    rng, factor = np.random.default_rng(0), 0x4906BA494954CB65
    rows = [(*rng.integers(-(2**31), 2**31, 2).tolist(), at % 2) for at in range(20)] + [(-(2**31), 2**31 - 1, 0)]
    keys = [factor * factor * (factor * (factor * a + b) + bit) % 2**64 for a, b, bit in rows]
    (found,) = unfold([Keys((0, 1), 1, np.array(keys, np.uint64))], np.empty(0, np.int64))
    assert set(enumerate(rows)) <= set(zip(found.key.tolist(), map(tuple, found.parts.tolist()), strict=True))
    with pytest.raises(UnsupportedError, match="pool="):
        unfold([Keys((0, 1, 2), 0, np.array(keys, np.uint64))], np.empty(0, np.int64))


def test_what_catboosts_json_loses_is_refused(tmp_path):
    with pytest.raises(UnsupportedError, match="two Borders counters"):
        dtbdd.load(fit(**of_type("Borders:TargetBorderCount=1", "Borders:TargetBorderCount=3")))
    means = fit(**of_type("BinarizedTargetMeanValue:TargetBorderCount=7"))
    with pytest.raises(UnsupportedError, match="fractional sums"):
        read_json(document := exported(means, tmp_path))
    try:
        assert not np.allclose(raw(opened(document, tmp_path / "means.json"), data()[0]), raw(means, data()[0]))
    except cb.CatBoostError as error:
        assert "integer" in str(error).lower()


def test_damaged_counters_load_or_are_refused(document, form, monkeypatch):
    rng, small = random.Random(0), document | {"oblivious_trees": document["oblivious_trees"][:2]}
    stored = json.loads(snapshot.write_json(read_json(small)))
    for _ in range(5000 if THOROUGH else 15):
        info = damaged_json({"ctrs": small["features_info"]["ctrs"]}, rng)
        loads_or_is_refused(read_json, small | {"features_info": small["features_info"] | info})
        loads_or_is_refused(read_json, small | {"ctr_data": damaged_json(small["ctr_data"], rng)})
        if form == "tables":
            loads_or_is_refused(
                snapshot.read_json, stored | damaged_json({"combinations": stored["combinations"]}, rng)
            )
    with pytest.raises(InputError, match="no table"):
        read_json(small | {"ctr_data": {}})
    monkeypatch.setattr(limits, "COUNTER_VALUES", 10)
    with pytest.raises(LimitError, match="counters"):
        read_json(small)


def test_free_counters_are_not_written_for_a_solver(document, tables, tmp_path):
    with pytest.raises(UnsupportedError, match="counters"):
        encode(read_json(document), read_json(document), tmp_path / "q.smt2")


def test_a_sum_that_keeps_a_table_per_summand_is_refused(capfd):
    summands, rows = [cb.CatBoostRegressor(**QUIET).fit(*data(seed)) for seed in (0, 1)], data()[0]
    averaged = cb.sum_models(summands)
    assert np.array_equal(dtbdd.load(averaged).predict(rows), averaged.predict(rows))
    with pytest.raises(UnsupportedError, match="several tables for one counter"):
        dtbdd.load(cb.sum_models(summands, ctr_merge_policy="KeepAllTables"))
    assert capfd.readouterr() == ("", "")
