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
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd
from dtbdd.learn import TopDownClassifier
from dtbdd.shipping.predictions import predict_table
from dtbdd.tables import read_table

WORDS = ["Paris", "Paris ", " Paris", " ", "NA", "None", "null", "nan", "?", "-", "007", "7", "7.0", "1,5", "true"]
WORDS += ['"', 'a"b', '"a"', "a,b", "a;b", "a|b", "a\tb", "a\nb", "a\r\nb", "a\\", 'a\\"b', "#x", "é", "e\u0301", ""]
UNLISTED = ["Lyon", "x, y", "Nice ", "12", "Paris  ", "  Paris", "NA ", "7 ", "Na", "  "]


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
@example(rows=[(1.0, word) for word in UNLISTED], columns=("n", "k"))
@example(rows=[(np.nan, ""), (np.nan, None), (np.nan, " ")], columns=("n", "k"))
def test_a_written_frame_predicts_as_the_frame_does(tmp_path_factory, library, rows, columns):
    predict, model = trained(library, columns)
    frame = pd.DataFrame(rows, columns=["n", "k"]).astype({"k": "str"})[[*columns]]
    path, expected = tmp_path_factory.getbasetemp() / "written", predict(frame).tolist()
    for name, write in WRITERS.items():
        if tells_apart(name, [word for _, word in rows]):
            write(frame, path)
            assert predict_table(model, read_table(path), False)[0].tolist() == expected, name


@given(words=st.lists(st.sampled_from([None, None, "Paris", "Paris ", ""]), max_size=5))
@settings(max_examples=25)
def test_a_lone_column_from_polars_keeps_its_nulls(tmp_path_factory, words):
    path, words = tmp_path_factory.getbasetemp() / "lone.csv", ["Lyon", *words, None]
    pl.DataFrame({"k": words}).write_csv(path)
    assert read_table(path).values(0).tolist() == words


def flips_by_file(old, new, frame, folder):
    frame.to_csv(folder / "t.csv", index=False)
    frame.to_parquet(folder / "t.parquet")
    return [dtbdd.diff(old, new, folder / name, max_flips=0).flipped_rows for name in ("t.csv", "t.parquet")]


def test_a_gate_takes_a_missing_word_of_a_file_as_pandas_does(tmp_path):
    """The models part on NaN alone. To the encoder None, which polars hands it, is an unseen word."""
    frame = pd.DataFrame({"n": 1.0, "k": ["a", "b", np.nan]})
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=9)
    old, new = (make_pipeline(encoder, DecisionTreeClassifier()).fit(frame, [0, 1, last]) for last in (1, 0))
    assert (old.predict(frame) != new.predict(frame)).tolist() == [False, False, True]
    assert flips_by_file(old, new, frame, tmp_path) == [(2,), (2,)]
    assert (old.predict(in_polars(frame)) == new.predict(in_polars(frame))).all()
    assert dtbdd.diff(old, new, in_polars(frame), max_flips=0).flipped_rows == ()


def test_a_gate_takes_whole_numbers_of_a_file_as_int64(tmp_path):
    """On integers the imputer cuts its fill value of 2.5 down to 2."""
    old, new = (
        make_pipeline(SimpleImputer(missing_values=-1, strategy="most_frequent"), DecisionTreeClassifier())
        for _ in range(2)
    )
    for model, fill in (old, 2.5), (new, 3.0):
        model.fit(pd.DataFrame({"a": [fill, -1]}), [0, 1])[-1].fit([[2.0], [2.5]], [0, 1])
    frame = pd.DataFrame({"a": [-1, 5]})
    assert (old.predict(frame) != new.predict(frame)).tolist() == [True, False]
    assert flips_by_file(old, new, frame, tmp_path) == [(0,), (0,)]
    assert flips_by_file(old, new, frame.astype(float), tmp_path) == [(), ()]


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
