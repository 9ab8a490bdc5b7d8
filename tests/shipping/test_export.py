"""`dtbdd convert` to ONNX, as users call it. The soak holds every kind of model to its library."""

import gzip
import hashlib
import json
import sys
from dataclasses import replace
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
import skl2onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import dtbdd
from dtbdd.errors import DependencyError, InternalError, UnsupportedError, UsageError
from dtbdd.formats.catboost import expansion
from dtbdd.shipping import export
from dtbdd.space.splits import Op
from tests.formats.sklearn.pipelines import ON_CATEGORIES, ON_NUMBERS, WORDS, columns, customers
from tests.soak.written import Graph

SAMPLES = Path(__file__).parent.parent / "samples"
PMML = SAMPLES.parent / "formats/pmml/samples"
FRAME, TARGET = customers(0, 120, missing=True)
LABELS = (np.median(TARGET) < TARGET).astype(int)


@pytest.fixture
def booster(tmp_path):
    trained = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(FRAME[["age", "income"]], TARGET), 3)
    trained.save_model(tmp_path / "model.txt")
    return tmp_path / "model.txt"


def test_the_command_says_how_to_feed_the_graph_and_keeps_its_origin(cli, booster, tmp_path):
    path = tmp_path / "model.onnx"
    assert "X, float64 [N, 2]: the columns age, income" in cli("convert", booster, "-o", path).out
    proto = onnx.load(path)
    onnx.checker.check_model(proto, full_check=True)
    stored = {entry.key: entry.value for entry in proto.metadata_props}
    assert stored["source_sha256"] == hashlib.sha256(booster.read_bytes()).hexdigest()
    assert stored["dtbdd_version"] == dtbdd.__version__
    assert dtbdd.load(path).feature_names == ("age", "income")
    assert dtbdd.compare(booster, path, strict=True, replay=True)
    told = cli("convert", booster, "-o", path, "--dtype", "float32", "--json").json
    assert told["inputs"] == [{"name": "X", "dtype": "float32", "width": 2}]
    assert told["proof"]["verdict"] == "equivalent"


def test_a_pipeline_takes_its_raw_columns_and_missing_words():
    steps = (next(name for name in names if name.startswith("nan")) for names in (ON_NUMBERS, ON_CATEGORIES))
    pipeline = make_pipeline(columns(*steps, WORDS), XGBClassifier(n_estimators=8, n_jobs=1)).fit(FRAME, LABELS)
    graph = Graph(pipeline)
    assert FRAME[WORDS].isna().any(axis=None)
    assert [port.name for port in graph.session.get_inputs()] == [name for name in FRAME if name != "note"]
    assert np.array_equal(graph(FRAME).raw[:, 0], pipeline.predict(FRAME, output_margin=True))
    assert dtbdd.compare(pipeline, graph.data, strict=True, replay=True).scope.missing


def test_the_word_nan_is_read_as_the_graph_takes_it(tmp_path):
    source = dtbdd.load(Graph(dtbdd.parse("[city in {Ayr}](1, 2)")).data)
    assert dtbdd.compare(source, dtbdd.parse("[city in {Ayr, nan}](1, 2)")).witness.input == {"city": "nan"}
    dtbdd.save(source, tmp_path / "graph.json")
    assert dtbdd.load(tmp_path / "graph.json").schema == source.schema


@pytest.mark.parametrize("source", ["alarm.formula", "vote.dt", "redundant.dt"])
def test_trees_votes_and_formulas(source):
    model, graph = dtbdd.load(SAMPLES / source), Graph(SAMPLES / source)
    rows = pd.DataFrame(dtbdd.vectors(model).X, columns=model.feature_names)
    assert graph(rows).label.tolist() == model.predict(rows).tolist()
    assert dtbdd.compare(model, graph.data, strict=True, replay=True)


@pytest.mark.parametrize(
    "text",
    [
        "yes",
        "outlook{sunny: [wind > 3](a, b), rain | fog: day{mon: a, sat: c}}",
        "majority(sky{sun: a, rain: b}, p(a, b), q(b, a))",
        "[x < 1](0.5, 2)",
        "[label in {a}]([raw < 1](u, v), w)",
        "majority(a(x, y), b(y, z), c(z, x), a(z, y))",
    ],
)
def test_odd_trees(text):
    model = dtbdd.parse(text)
    assert dtbdd.compare(model, Graph(model).data, strict=True, replay=True)


@pytest.mark.parametrize("path", sorted(PMML.glob("*.pmml")), ids=lambda path: path.stem)
def test_pmml_is_written_where_it_always_predicts(path):
    model = dtbdd.load(path)
    domain = dtbdd.Domain(missing=False)
    rows = pd.DataFrame(dtbdd.vectors(model, domain=domain).X, columns=model.feature_names)
    found = Graph(path, domain=domain)(rows)
    if found.label is None:
        np.testing.assert_allclose(found.values[:, 0], model.predict(rows), rtol=1e-15)
    else:
        assert found.label.tolist() == model.predict(rows).tolist()


def test_a_stock_export_at_fault_is_pointed_here(tmp_path):
    rows = FRAME[["age", "income"]].to_numpy()
    forest = RandomForestClassifier(6, random_state=0).fit(rows, LABELS)
    stock = dtbdd.compare(forest, skl2onnx.to_onnx(forest, rows[:1].astype(np.float32)))
    assert stock.verdict == "different"
    assert "dtbdd convert" in str(stock) and "dtbdd convert" in stock.to_dict()["remedy"]
    dtbdd.save(forest, path := tmp_path / "forest.onnx.gz", on="label")
    assert [port.name for port in onnx.load_model_from_string(gzip.decompress(path.read_bytes())).graph.output] == [
        "label"
    ]
    assert dtbdd.compare(forest, path, strict=True)
    assert not dtbdd.compare(RandomForestClassifier(2, random_state=1).fit(rows, LABELS), path).remedy


def test_a_wrong_graph_leaves_no_file(booster, tmp_path, monkeypatch):
    write = export.write
    monkeypatch.setattr(export, "write", lambda model, *rest: write(replace(model, scale=1 + 2e-16), *rest))
    with pytest.raises(InternalError, match="not written"):
        dtbdd.save(booster, tmp_path / "model.onnx")
    assert list(tmp_path.iterdir()) == [booster]


def test_what_onnx_cannot_say_is_refused_by_name(tmp_path):
    path, frame = tmp_path / "model.onnx", FRAME[["age", "city"]].fillna({"city": "nan"})
    settings = {"iterations": 3, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
    hashed = catboost.CatBoostRegressor(**settings).fit(pool := catboost.Pool(frame, frame.city == "Ayr", [1]))
    for source, cause in (
        (dtbdd.parse("a(1, no)"), "no one type of ONNX holds all of the labels"),
        (PMML / "nyoka-forest.pmml", "no prediction"),
        (hashed, "only hashes of the categories of city"),
    ):
        with pytest.raises(UnsupportedError, match=cause):
            dtbdd.save(source, path)
    assert not path.exists()
    hashed.save_model(str(tmp_path / "named.json"), "json", pool=pool)
    assert np.array_equal(Graph(tmp_path / "named.json")(frame).values[:, 0], hashed.predict(frame))
    assert json.loads((tmp_path / "named.json").read_text())["features_info"]["ctrs"]


def test_counters_on_combinations_become_look_ups(tmp_path, monkeypatch):
    monkeypatch.setattr(expansion, "MOST_STEPS", 0)  # As for a large model.
    random = np.random.default_rng(0)

    def drawn(count, words):
        columns = {"u": random.choice(words, count), "n": random.integers(len(words), size=count)}
        numbers = np.where(random.random(count) < 0.1, np.nan, random.normal(size=count))
        return pd.DataFrame(columns | {"pair": random.choice(["y", "n"], count), "x": numbers})

    frame, others = drawn(300, ["a", "b", "nan", "d"]), drawn(100, ["a", "b", "nan", "d", "new"])
    target = (frame.u == "a") ^ (frame.n < 2) ^ (frame.x > 0) & (frame.pair == "y")
    settings = {"iterations": 20, "depth": 5, "model_size_reg": 0, "thread_count": 1, "allow_writing_files": False}
    settings |= {"max_ctr_complexity": 4, "verbose": 0}
    trained = catboost.CatBoostClassifier(**settings).fit(pool := catboost.Pool(frame, target, [0, 1, 2]))
    trained.save_model(str(path := tmp_path / "model.json"), "json", pool=pool)
    model, graph = dtbdd.load(path), Graph(path)
    assert {test.op for table in model.schema.combinations for test in table.tests} == {Op.GT, Op.IN}
    assert np.array_equal(graph(others).raw[:, 0], trained.predict(others, prediction_type="RawFormulaVal"))
    assert np.array_equal(dtbdd.load(graph.data).scores(others), model.scores(others))
    assert dtbdd.compare(path, graph.data, strict=True)
    proto = onnx.load_model_from_string(graph.data)
    (strides,) = (node.input[1] for node in proto.graph.node if node.op_type == "MatMul")
    (tensor,) = (tensor for tensor in proto.graph.initializer if tensor.name == strides)
    tensor.CopyFrom(onnx.numpy_helper.from_array(np.minimum(onnx.numpy_helper.to_array(tensor), 2), strides))
    with pytest.raises(UnsupportedError, match="digits can run into each other"):
        dtbdd.load(proto)


def test_bad_options_and_a_missing_extra(booster, tmp_path, monkeypatch):
    for name, options in ("m.json", {"dtype": "float32"}), ("m.onnx", {"dtype": "int8"}), ("m.onnx", {"on": "label"}):
        with pytest.raises(UsageError):
            dtbdd.save(booster, tmp_path / name, **options)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(DependencyError, match=r"dtbdd\[onnx\]"):
        dtbdd.save(booster, tmp_path / "model.onnx")


def test_classes_that_tie_exactly_still_tie_after_a_sigmoid():
    rows, labels = np.repeat([0.0, 1], 30)[:, None], [0, 2] * 15 + [1] * 30
    settings = {"n_estimators": 5, "learning_rate": 0.25, "verbose": -1, "n_jobs": 1}
    trained = lightgbm.LGBMClassifier(objective="multiclassova", **settings).fit(rows, labels)
    found = Graph(trained)(rows[:1])
    assert found.values[0, 0] == found.values[0, 2] and found.label[0] == trained.predict(rows[:1])[0]


def _with_grades(grades, **others):
    """`count` could own the list of grades too, had it been an ordered category."""
    codes = np.arange(120) % 3
    frame = pd.DataFrame({"count": np.arange(120) % 2, "grade": pd.Categorical.from_codes(codes, grades)} | others)
    settings = {"verbose": -1, "num_threads": 1, "min_data_per_group": 1}
    return lightgbm.train(settings, lightgbm.Dataset(frame, codes + np.arange(120) % 4 * 0.5), 3), frame


@pytest.mark.parametrize("others", [{}, {"city": pd.Categorical(["Ayr", "Ely"] * 60)}], ids=["numbers", "words too"])
def test_numbers_go_by_code_or_by_a_presumed_list_only_if_asked(cli, tmp_path, others):
    trained, frame = _with_grades([30, 10, 20], **others)
    with pytest.raises(UnsupportedError, match=r"columns grade.* --categories value .* --categories code"):
        dtbdd.save(trained, tmp_path / "model.onnx")
    codes = frame.assign(**{name: frame[name].cat.codes for name in frame.select_dtypes("category")})
    for way, rows in ("value", frame), ("code", codes):
        graph = Graph(trained, domain=(domain := dtbdd.Domain(categories=way)))
        assert np.array_equal(graph(rows).values[:, 0], trained.predict(frame))
        assert dtbdd.compare(trained, graph.data, strict=True, domain=domain)
        if way == "value":
            assert dtbdd.compare(trained, graph.data).verdict == "unknown"
    trained.save_model(path := tmp_path / "model.txt")
    assert "as their codes" in cli("convert", path, "-o", tmp_path / "model.onnx", "--categories", "code").out


def test_numbers_that_are_their_own_codes_do_not_turn_words_into_codes():
    trained, frame = _with_grades([0, 1, 2], city=pd.Categorical(["Ayr", "Ely"] * 60))
    graph = Graph(trained)
    assert np.array_equal(graph(frame).values[:, 0], trained.predict(frame))
    assert dtbdd.compare(trained, graph.data, strict=True)


def test_the_word_nan_is_a_category_where_nothing_is_missing(tmp_path):
    trained, frame = _with_grades(["good", "nan", "poor"])
    with pytest.raises(UnsupportedError, match="--no-missing"):
        dtbdd.save(trained, tmp_path / "model.onnx")
    for options in {"missing": False}, {"domain": dtbdd.Domain.from_data(frame)}:
        assert np.array_equal(Graph(trained, **options)(frame).values[:, 0], trained.predict(frame))


@pytest.mark.parametrize("most_steps", [expansion.MOST_STEPS, 0], ids=["trees", "look-ups"])
def test_a_domain_names_the_categories_behind_hashes(tmp_path, monkeypatch, most_steps):
    monkeypatch.setattr(expansion, "MOST_STEPS", most_steps)
    random = np.random.default_rng(0)
    choices = {"city": ["Ayr", " Köln", "7", "NA"], "zip": [90210, 90001, 90777], "x": [0.5, 1.5]}
    frame = pd.DataFrame({name: random.choice(values, 200) for name, values in choices.items()})
    target = (frame.city == "Ayr") ^ (frame.zip == 90210) ^ (frame.city == " Köln") & (frame.x > 1)
    settings = {"iterations": 8, "depth": 4, "model_size_reg": 0, "thread_count": 1, "allow_writing_files": False}
    trained = catboost.CatBoostClassifier(verbose=0, **settings).fit(frame, target, [0, 1])
    with pytest.raises(UnsupportedError, match=r"of city.*unnamed: 1.*--domain"):
        dtbdd.save(trained, tmp_path / "model.onnx", domain=dtbdd.Domain.from_data(frame[frame.city != "Ayr"]))
    frame.to_csv(path := tmp_path / "training.csv", index=False)
    graph, rows = Graph(trained, domain=dtbdd.Domain.from_data(path)), pd.concat([frame, frame.assign(city="new")])
    assert np.array_equal(graph(rows).raw[:, 0], trained.predict(rows, prediction_type="RawFormulaVal"))
    assert dtbdd.compare(trained, graph.data, strict=True)
