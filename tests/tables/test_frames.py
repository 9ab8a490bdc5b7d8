"""Frames of any library, and the files that they write, held to the library that made the model."""

import csv
import functools
from decimal import Decimal

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import dtbdd
from dtbdd.learn import TopDownClassifier
from dtbdd.shipping.predictions import predict_table
from dtbdd.tables import read_table

WORDS = ["Paris", "Paris ", " Paris", " ", "NA", "None", "null", "nan", "?", "-", "007", "7", "7.0", "1,5", "true"]
WORDS += ['"', 'a"b', '"a"', "a,b", "a;b", "a|b", "a\tb", "a\nb", "a\r\nb", "a\\", 'a\\"b', "#x", "é", "e\u0301", ""]
UNLISTED = ["Lyon", "x, y", "Nice ", "12"]


@functools.cache
def trained(library, columns=("n", "k")):
    """Every word, and what is missing, has an output of its own."""
    X = pd.DataFrame([(n, k) for n in (0.0, 1.0, np.nan) for k in [*WORDS, None]] * 3, columns=["n", "k"])[[*columns]]
    y = np.arange(len(X)) % (len(X) // 3)
    if library == "sklearn":
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-2, encoded_missing_value=-1)
        model = make_pipeline(encoder, DecisionTreeRegressor()).fit(X, y)
        return model.predict, dtbdd.load(model)
    small = {"min_child_samples": 1, "min_data_per_group": 1, "max_cat_to_onehot": 99, "min_data_in_bin": 1}
    model = lightgbm.LGBMRegressor(n_estimators=3, num_leaves=99, verbose=-1, n_jobs=1, **small)
    model.fit(X.astype({"k": "category"}), y)
    return lambda rows: model.predict(rows.astype({"k": "category"})), dtbdd.load(model)


def in_polars(frame):
    return pl.from_pandas(frame)


WRITERS = {
    "pandas csv": lambda frame, path: frame.to_csv(path, index=False),
    "pandas csv with its index": lambda frame, path: frame.to_csv(path),
    "pandas csv, words quoted": lambda frame, path: frame.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC),
    "pandas parquet": lambda frame, path: frame.set_axis(frame.index[::-1].tolist()).to_parquet(path),
    "pandas feather": lambda frame, path: frame.astype({"k": "category"}).to_feather(path),
    "polars csv": lambda frame, path: in_polars(frame).write_csv(path),
    "polars csv, as R": lambda frame, path: in_polars(frame).write_csv(
        path, null_value="NA", quote_style="non_numeric"
    ),
    "polars parquet": lambda frame, path: in_polars(frame).cast({"k": pl.Categorical}).write_parquet(path),
}


def tells_apart(writer, words):
    """pandas writes the empty word as it writes NaN. Numbers alone may be codes, and are refused."""
    if writer.startswith("pandas csv") and ("" in words or ("quoted" in writer and None in words)):
        return False
    return "csv" not in writer or set(words) - {None} != {"12"}


NUMBERS = st.sampled_from([0.0, 1.0, np.nan])
ROWS = st.lists(st.tuples(NUMBERS, st.none() | st.sampled_from(WORDS + UNLISTED)), min_size=1, max_size=6)


@pytest.mark.parametrize("library", ["lightgbm", "sklearn"])
@settings(max_examples=25)
@given(rows=ROWS, columns=st.sampled_from([("n", "k"), ("k", "n")]))
@example(rows=[(1.0, word) for word in WORDS[:-1]] + [(np.nan, None)], columns=("k", "n"))
@example(rows=[(np.nan, ""), (np.nan, None), (np.nan, " ")], columns=("n", "k"))
def test_a_written_frame_predicts_as_the_frame_does(tmp_path_factory, library, rows, columns):
    predict, model = trained(library, columns)
    frame = pd.DataFrame(rows, columns=["n", "k"]).astype({"k": "str"})[[*columns]]
    path, expected = tmp_path_factory.getbasetemp() / "written", predict(frame).tolist()
    for name, write in WRITERS.items():
        if tells_apart(name, [word for _, word in rows]):
            write(frame, path)
            assert predict_table(model, read_table(path), False)[0].tolist() == expected, name


class Stream:
    def __init__(self, table):
        self.__arrow_c_stream__ = table.to_reader().__arrow_c_stream__


FORMS = {
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "chunks": lambda frame: pa.concat_tables([pa.table(frame[:2]), pa.table(frame[2:])]),
    "a stream that is read once": lambda frame: Stream(pa.table(frame)),
    "polars": in_polars,
    "lazy": lambda frame: in_polars(frame).lazy(),
    "categorical": lambda frame: in_polars(frame).cast({"k": pl.Categorical}),
    "enum": lambda frame: in_polars(frame).cast({"k": pl.Enum(["Paris ", "NA", "007"]), "n": pl.Int8}),
    "records": lambda frame: frame.to_records(index=False),
}
FRAME = pd.DataFrame({"n": [0, np.nan, 1, 1], "k": ["NA", None, "Paris ", "007"], "y": [1, 2, 1, 2]})


@pytest.mark.parametrize("form", FORMS)
def test_every_frame_comes_in_alike(form):
    (predict, model), given, inputs = trained("lightgbm"), FORMS[form], FRAME[["n", "k"]]
    assert model.predict(given(FRAME)).tolist() == predict(inputs).tolist()
    ours, theirs = (dtbdd.diff(model, model, rows, target="y").changes.to_dict() for rows in (given(FRAME), FRAME))
    assert ours == theirs
    assert dtbdd.Domain.from_data(given(FRAME)) == dtbdd.Domain.from_data(FRAME)
    learner = TopDownClassifier().fit(given(inputs), FRAME.y)
    assert (learner.tree_.feature_names, learner.predict(given(inputs)).tolist()) == (("n", "k"), [1, 2, 1, 2])


def test_what_is_masked_is_missing():
    model = dtbdd.load(DecisionTreeRegressor().fit([[1], [np.nan], [2]], [5, 6, 7]))
    rows = np.ma.array([[1], [1], [2]], mask=[[0], [1], [0]])
    assert model.predict(rows).tolist() == model.predict({"x0": rows[:, 0]}).tolist() == [5, 6, 7]
    assert dtbdd.Domain.from_data(rows).features["x0"].missing


def test_a_pipeline_computes_in_the_types_of_the_file(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(3, 7, 200)})
    pipeline = make_pipeline(StandardScaler(), DecisionTreeRegressor()).fit(X, random.normal(size=200))
    edges = pipeline[0].inverse_transform(pipeline[1].tree_.threshold[:, None])
    narrow, model = pd.DataFrame(edges.astype(np.float32), columns=["a"]), dtbdd.load(pipeline)
    assert (pipeline.predict(narrow) != pipeline.predict(narrow.astype(float))).any()
    for frame in narrow, narrow.astype(float), narrow.astype("Float32"):
        frame.to_parquet(tmp_path / "t.parquet")
        found = predict_table(model, read_table(tmp_path / "t.parquet"), False)[0]
        assert found.tolist() == pipeline.predict(frame).tolist()
    assert model.predict(in_polars(narrow)).tolist() == pipeline.predict(narrow).tolist()


def test_decimals_are_the_nearest_floats():
    model = dtbdd.parse("[x <= 0.3](low, high)")
    assert model.predict(pa.table({"x": [Decimal("0.30"), Decimal("0.31")]})).tolist() == ["low", "high"]


def test_commands_keep_the_types_of_a_file_and_pass_over_its_index(cli, tmp_path):
    frame = pd.DataFrame({"zip": ["01", "02"], "size": pd.Categorical([3, 5]), "y": [0, 1]}, index=["u", "v"])
    frame.assign(day=pd.Timestamp("2020-01-01")).to_parquet(path := tmp_path / "t.parquet")
    domain = cli("domain", path, "--json").json["domain"]
    assert domain["columns"] == ["zip", "size", "y", "day"]
    assert [domain["features"][name]["values"] for name in ("zip", "size")] == [["01", "02"], [3, 5]]
    assert "t.parquet: row 1, column day" in cli("learn", path, "--target", "y").err
    assert '"01"' in cli("learn", path, "--target", "y", "--ignore", "day", "--ignore", "size").out
