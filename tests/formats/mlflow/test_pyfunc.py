"""MLflow folders against `pyfunc`."""

import logging
import os
import random

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import dtbdd
from dtbdd.errors import InputError, ScopeError, UnsupportedError
from dtbdd.formats.real_library import replay
from dtbdd.space.rows import encode
from dtbdd.trees.model import SERVED_AS_LABELS
from tests.formats.mlflow.folders import (
    CITY,
    FRAME,
    HIGH,
    MODELS,
    ColSpec,
    ParamSpec,
    Y,
    as_declared,
    mlflow,
    pyfunc_answer,
    random_inputs,
    random_params,
    save,
    serve,
    with_gaps,
)

pytestmark = pytest.mark.filterwarnings("ignore")
SIGNATURES = 40 if os.environ.get("HYPOTHESIS_PROFILE") == "thorough" else 4
DOUBLES = dict.fromkeys("abc", "double")
logging.getLogger("mlflow").setLevel(logging.ERROR)


def load(folder):
    return dtbdd.load(folder, trust_pickle=True)


def our_answer(model, row):
    try:
        predicted = model.predict([row])
    except InputError:
        return None
    if SERVED_AS_LABELS in model.notes or model.classes is None:
        return np.ravel(predicted)
    return np.ravel(model.values_at(model.nodes.descend(encode(model.schema, [row]))))


def rows_for(model, rng):
    found = np.asarray(dtbdd.vectors(model).X, dtype=object).tolist()
    rows = [dict(zip(model.feature_names, row, strict=True)) for row in rng.sample(found, min(len(found), 12))]
    plain = {name: 0 if value != value else value for name, value in rows[0].items()}
    return rows + with_gaps(plain)


def check_signature(name, folder, rng):
    """The number of rows on which `pyfunc` answered, or the refusal."""
    inputs = random_inputs(rng, name)
    methods = ["predict", "predict_proba"] if name in ("forest", "histogram", "columns") else [None]
    served = mlflow.pyfunc.load_model(str(serve(folder, inputs, random_params(rng), rng.choice(methods))))
    try:
        model = load(folder)
    except UnsupportedError as error:
        if "does not fit the model" in str(error):
            row = {"a": 1, "b": 0, "c": 1} | ({"city": "ayr"} if name in ("columns", "cat-words") else {})
            row |= {spec.name: 1 for spec in inputs if spec.name == "extra"}
            assert pyfunc_answer(served, as_declared(inputs, row)) is None, (inputs, error)
        return error
    answered = 0
    for row in rows_for(model, rng):
        frame = as_declared(inputs, row)
        if name == "imputer" and (frame.dtypes == "object").any():
            continue  # We take None among truth values for NaN. This imputer raises on NaN, and lets None through.
        ours, theirs = our_answer(model, row), pyfunc_answer(served, frame)
        assert (ours is None) == (theirs is None), (inputs, row, ours, theirs)
        if ours is not None:
            assert ours == pytest.approx(theirs[-len(ours) :], rel=1e-5, abs=1e-6), (inputs, row)
            answered, last = answered + 1, row
    assert "theirs" in replay(folder, model, [list(last.values())])[0]
    return answered


@pytest.mark.parametrize("name", MODELS)
def test_random_signatures_agree_with_pyfunc(name, tmp_path):
    folder, rng = save(name, tmp_path / "model"), random.Random(name)
    found = [check_signature(name, folder, rng) for _ in range(SIGNATURES)]
    assert any(isinstance(one, int) for one in found)


def pair(name, tmp_path):
    model = MODELS[name][1]()
    return model, save(name, tmp_path / "left", model), save(name, tmp_path / "right", model)


def test_lightgbm_gets_the_columns_in_the_signatures_order(tmp_path):
    model, left, right = pair("lightgbm", tmp_path)
    serve(left, DOUBLES)
    assert dtbdd.compare(left, model)
    result = dtbdd.compare(left, serve(right, dict.fromkeys("bac", "double")), replay=True)
    assert result.verdict is dtbdd.Verdict.DIFFERENT


def test_a_long_column_takes_no_nan_unless_it_is_optional(tmp_path):
    _, left, right = pair("lightgbm", tmp_path)
    serve(right, DOUBLES | {"b": "long"})
    assert "rejects" in dtbdd.compare(left, right).witness.right
    assert dtbdd.compare(left, right, domain=dtbdd.Domain(missing=False))
    serve(right, [ColSpec("double", "a"), ColSpec("long", "b", required=False), ColSpec("double", "c")])
    assert dtbdd.compare(left, right)


@pytest.mark.parametrize("kind", ["float", "long"])
def test_two_signatures_differ_on_a_frame_that_only_one_takes(kind, tmp_path):
    _, left, right = pair("forest", tmp_path)
    serve(left, DOUBLES)
    serve(right, DOUBLES | {"b": kind})
    answers = [pyfunc_answer(mlflow.pyfunc.load_model(str(folder)), FRAME) for folder in (left, right)]
    assert answers[0] is not None and answers[1] is None
    dtbdd.save(load(right), snapshot := tmp_path / "right.json")
    for other in right, snapshot:
        result = dtbdd.compare(left, other, trust_pickle=True, domain=dtbdd.Domain(missing=False), replay=True)
        assert result.witness.right["rejects"] == "b as float64"
        assert ("--dtype float32" in str(result)) == (kind == "float")
    assert not dtbdd.diff(left, right, trust_pickle=True, max_gap=0.1).gate
    assert dtbdd.compare(right, snapshot, trust_pickle=True)


def served_answer(folder, frame):
    return pyfunc_answer(mlflow.pyfunc.load_model(str(folder)), frame)


def with_id(kind=None, required=True):
    inputs = [*(ColSpec("double", name) for name in "abc"), ColSpec("string", "city")]
    return inputs if kind is None else [*inputs, ColSpec(kind, "id", required=required)]


def dropping(frame):
    """A pipeline that reads a and b, and drops the other columns of `frame`."""
    front = make_column_transformer(("passthrough", ["a", "b"]))
    return make_pipeline(front, DecisionTreeRegressor(max_depth=3)).fit(frame, Y)


@pytest.mark.parametrize("fitted_with_id", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "column", "rejects"),
    [
        (with_id(), with_id("double"), None, "a table without id"),
        (with_id(), with_id("string"), None, "a table without id"),
        (with_id("double", required=False), with_id("double"), None, "a table without id"),
        (with_id(), with_id("double", required=False), 7, "a table with id as int64"),
        (with_id("double"), with_id("string"), 0.5, "id as float64"),
        (with_id("datetime"), with_id("string"), np.datetime64("2020-01-01"), "id as dates"),
    ],
    ids=["gained", "gained words", "now required", "gained optional", "now words", "no more dates"],
)
def test_a_column_that_no_tree_reads(old, new, column, rejects, fitted_with_id, tmp_path):
    model = dropping(CITY.assign(id=0.5) if fitted_with_id else CITY)
    left, right = (serve(save("columns", tmp_path / name, model), own) for name, own in (("old", old), ("new", new)))
    table = CITY if column is None else CITY.assign(id=column)
    assert served_answer(left, table) is not None and served_answer(right, table) is None
    dtbdd.save(load(right), snapshot := tmp_path / "new.json")
    result = dtbdd.compare(left, right, trust_pickle=True, replay=True)
    assert result.witness.right["rejects"] == dtbdd.compare(snapshot, load(left)).witness.left["rejects"] == rejects
    assert ("--match name" in str(result)) == rejects.startswith("a table")
    assert not dtbdd.diff(left, right, trust_pickle=True, max_gap=0.1).gate
    on_rows = {"data": CITY.assign(id=0.5 if column is None else column), "cutoff": 1, "max_flips": 0.1}
    status = "undecided" if new == with_id("double") else "exceeded"
    assert dtbdd.diff(left, right, trust_pickle=True, **on_rows).gate.status == status
    assert dtbdd.diff(left, left, trust_pickle=True, **on_rows).gate
    assert dtbdd.compare(right, snapshot, trust_pickle=True)
    assert dtbdd.compare(left, model, trust_pickle=True) or not fitted_with_id


@pytest.mark.parametrize(("value", "status"), [(0.5, "passed"), ("x", "exceeded")])
def test_a_csv_file_has_the_types_that_pandas_reads(value, status, tmp_path):
    model, data = dropping(CITY), tmp_path / "rows.csv"
    left = serve(save("columns", tmp_path / "old", model), with_id())
    right = serve(save("columns", tmp_path / "new", model), with_id("double", required=False))
    CITY.assign(id=value).to_csv(data, index=False)
    assert (served_answer(right, pd.read_csv(data)) is None) == (status == "exceeded")
    assert dtbdd.diff(left, right, data, trust_pickle=True, cutoff=1, max_flips=0.1).gate.status == status


DAY = np.datetime64("2020-01-31")


@pytest.mark.parametrize(
    ("kind", "served", "rejected"),
    [
        ("double", [0.5, np.nan], ["SW1A", DAY]),
        ("float", [np.float32(0.5)], ["SW1A"]),
        ("datetime", [DAY, "2020-01-31", "01/31/2020"], ["SW1A", "2020-13-45", 0.5]),
        ("string", ["SW1A"], []),
    ],
)
def test_rows_without_a_cast_to_the_signature_are_rejected(kind, served, rejected, tmp_path):
    model, file = dropping(CITY.assign(id=0.5)), tmp_path / "rows.csv"
    folder = serve(save("columns", tmp_path / "model", model), with_id(kind))
    for values, status in (served, "passed"), (rejected, "exceeded"):
        for value in values:
            table = CITY.assign(id=value)
            table.to_csv(file, index=False)
            assert (served_answer(folder, table) is None) == (status == "exceeded"), value
            for data in table, file:
                gate = dtbdd.diff(model, folder, data, trust_pickle=True, cutoff=1, max_flips=0).gate
                assert gate.status == status, value
            stated = dtbdd.Domain(dtype="float64")
            gate = dtbdd.diff(model, folder, table, trust_pickle=True, cutoff=1, max_flips=0, domain=stated).gate
            assert gate.status == status, value


def test_a_cast_that_two_signatures_need_hides_no_column_without_one(tmp_path):
    model, table = dropping(CITY), CITY.assign(id="SW1A")
    narrow = dict.fromkeys("abc", "float") | {"city": "string"}
    left, right = (serve(save("columns", tmp_path / own, model), narrow | {"id": own}) for own in ("string", "double"))
    cast = table.astype(dict.fromkeys("abc", "float32"))
    assert served_answer(left, cast) is not None and served_answer(right, cast) is None
    assert dtbdd.diff(left, right, table, trust_pickle=True, cutoff=1, max_flips=0).gate.status == "exceeded"


def test_a_folder_against_its_model_with_a_dropped_column(tmp_path):
    model = dropping(CITY)
    folder = save("columns", tmp_path / "model", model)
    for inputs in with_id(), with_id()[:2], with_id("double", required=False):
        assert served_answer(serve(folder, inputs), CITY) == pytest.approx(model.predict(CITY))
        assert dtbdd.compare(folder, model, trust_pickle=True)
    assert served_answer(serve(folder, with_id("double")), CITY) is None
    assert dtbdd.compare(folder, model, trust_pickle=True).witness.left["rejects"] == "a table without id"


def test_a_signature_must_list_what_only_a_later_step_drops(tmp_path):
    frame = FRAME.assign(c=1.0)
    front = make_column_transformer(("passthrough", ["a", "b", "c"]))
    model = make_pipeline(front, VarianceThreshold(), DecisionTreeRegressor(max_depth=3)).fit(frame, Y)
    folder = serve(save("columns", tmp_path / "model", model), dict.fromkeys("ab", "double"))
    assert served_answer(folder, frame) is None
    with pytest.raises(UnsupportedError, match="lacks the model's columns c"):
        load(folder)


@pytest.mark.parametrize("name", ["forest", "columns", "lightgbm", "onnx", "named", "words", "nameless"])
def test_an_optional_column_differs_from_a_required_one_if_the_model_does_without_it(name, tmp_path):
    frame = CITY if name == "columns" else FRAME
    if name in MODELS:
        model = MODELS[name][1]()
    else:
        frame = (CITY if name == "words" else FRAME).assign(last=1.0, first=1.0)
        frame = frame[np.roll(frame.columns, 1)]
        learner = catboost.CatBoostRegressor(iterations=3, verbose=0, thread_count=1, allow_writing_files=False)
        model = learner.fit(frame.to_numpy() if name == "nameless" else frame, Y, ["city"] if "city" in frame else None)
    left, right = (save(name if name in MODELS else "cat-words", tmp_path / own, model) for own in "lr")
    kinds = {column: "string" if column == "city" else "double" for column in frame}
    serve(left, kinds)
    for column in frame:
        serve(right, [ColSpec(kind, own, required=own != column) for own, kind in kinds.items()])
        does_without = served_answer(right, frame.drop(columns=column)) is not None
        assert bool(dtbdd.compare(left, right, trust_pickle=True)) != does_without, column


def test_a_pipeline_computes_in_the_signatures_types(tmp_path):
    """On integers the imputer cuts its fill value of 2.5 down to 2."""
    frame = FRAME.iloc[:3, :1].assign(a=[2.5, -1.0, 2.5])
    imputer = SimpleImputer(missing_values=-1, strategy="most_frequent")
    model = make_pipeline(imputer, DecisionTreeRegressor()).fit(frame, [0, 1, 2])
    model[-1].fit([[2.0], [2.5]], [10, 20])
    folder = save("imputer", tmp_path / "model", model)
    for kind, expected in ("double", 20), ("long", 10):
        served = mlflow.pyfunc.load_model(str(serve(folder, {"a": kind})))
        row = as_declared([ColSpec(kind, "a")], {"a": -1})
        assert served.predict(row)[0] == load(folder).predict({"a": -1.0})[0] == expected


def test_catboost_ignores_further_columns_but_their_types_count(tmp_path):
    model, folder, _ = pair("cat-poisson", tmp_path)
    served = load(serve(folder, DOUBLES | {"id": "long"}))
    assert served.predict(FRAME.assign(id=7)) == pytest.approx(model.predict(FRAME.to_numpy()))
    with pytest.raises(InputError, match="feature id.*is missing"):
        served.predict(FRAME.assign(id=np.nan))


@pytest.mark.parametrize("name", ["cat-poisson", "cat-bare"])
def test_catboost_raises_on_words_and_missing_dates_in_a_further_column(name, tmp_path):
    _, folder, _ = pair(name, tmp_path)
    for kind, required in ("string", True), ("string", False), ("binary", True):
        serve(folder, [*with_id()[:3], ColSpec(kind, "id", required=required)])
        assert served_answer(folder, FRAME.assign(id="k")) is None
        with pytest.raises(UnsupportedError, match="further column id as words"):
            load(folder)
    dated = FRAME.assign(id=DAY)
    gapped = dated.assign(id=dated.id.where(dated.index > 0))
    served = load(serve(folder, DOUBLES | {"id": "datetime"}))
    assert served.predict(dated).shape == served_answer(folder, dated).shape
    assert dtbdd.compare(folder, folder, replay=True)
    assert served_answer(folder, gapped) is None
    with pytest.raises(InputError, match="feature id.*is missing"):
        served.predict(gapped)


def test_a_refusal_does_not_say_that_pyfunc_raises_where_it_answers(tmp_path):
    learner = catboost.CatBoostRegressor(iterations=3, verbose=0, thread_count=1, allow_writing_files=False)
    short = serve(save("cat-poisson", tmp_path / "short", learner.fit(FRAME.assign(last=1.0), Y)), DOUBLES)
    long = serve(save("forest", tmp_path / "long"), [*with_id()[:3], ColSpec("double", "id", required=False)])
    for folder in short, long:
        assert served_answer(folder, FRAME) is not None
        with pytest.raises(UnsupportedError, match="the signature does not fit the model"):
            load(folder)


def test_labels_are_no_scores(tmp_path):
    model, left, right = pair("forest", tmp_path)
    serve(right, predict_fn="predict_proba")
    assert dtbdd.compare(left, model, trust_pickle=True) and dtbdd.compare(right, model, trust_pickle=True)
    dtbdd.save(load(right), snapshot := tmp_path / "right.json")
    for other in right, snapshot:
        with pytest.raises(ScopeError, match="serves the first model's labels and the other's scores"):
            dtbdd.compare(left, other, trust_pickle=True)
    with pytest.raises(UnsupportedError, match="predict_log_proba"):
        load(serve(right, predict_fn="predict_log_proba"))


def test_a_classifier_and_its_booster_are_served_otherwise(tmp_path):
    model = xgboost.XGBClassifier(n_estimators=2, n_jobs=1).fit(FRAME, HIGH)
    left, right = save("booster", tmp_path / "left", model.get_booster()), save("booster", tmp_path / "right", model)
    with pytest.raises(ScopeError, match="second model's labels"):
        dtbdd.compare(left, right)


def test_default_parameters_reach_xgboost(tmp_path):
    model, left, right = pair("booster", tmp_path)
    serve(right, DOUBLES, [ParamSpec("iteration_range", "long", [0, 2], (-1,))])
    assert dtbdd.compare(right, model[:2], replay=True) and not dtbdd.compare(left, right)
    serve(right, DOUBLES, [ParamSpec("output_margin", "boolean", True)])
    assert not dtbdd.compare(left, right)
    for default in ParamSpec("iteration_range", "long", [1, 2], (-1,)), ParamSpec("pred_leaf", "boolean", True):
        with pytest.raises(UnsupportedError, match=default.name):
            load(serve(right, DOUBLES, [default]))


def test_no_signature_lets_a_categorical_column_through(tmp_path):
    frame = CITY.astype({"city": "category"})
    folder = save("lightgbm", tmp_path / "model", lightgbm.train({"verbose": -1}, lightgbm.Dataset(frame, Y), 2))
    served = mlflow.pyfunc.load_model(str(serve(folder, DOUBLES | {"city": "string"})))
    assert pyfunc_answer(served, frame) is None and pyfunc_answer(served, CITY) is None
    with pytest.raises(UnsupportedError, match="own categories"):
        load(folder)


@pytest.mark.parametrize(
    ("signature", "named"),
    [
        ("inputs: '[{'", "signature.inputs is damaged"),
        ("inputs: '{}'", "signature.inputs is not a list"),
        ("""inputs: '[{"name": "a"}]'""", r"inputs\[0\].type is missing"),
        ("""inputs: '[{"name": "a", "type": "long"}, {"type": "long"}]'""", "only some"),
        ("""inputs: '[{"type": "datetime"}, {"type": "long"}, {"type": "long"}]'""", "type datetime"),
        ("""inputs: '[{"type": "tensor", "tensor-spec": {"dtype": "int64", "shape": [-1, 3, 1]}}]'""", "shape"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_signature(signature, named, tmp_path):
    MODELS["lightgbm"][1]().save_model(tmp_path / "inner")
    (tmp_path / "MLmodel").write_text(f"flavors: {{lightgbm: {{data: inner}}}}\nsignature:\n  {signature}")
    with pytest.raises(dtbdd.Error, match=named):
        dtbdd.load(tmp_path)
