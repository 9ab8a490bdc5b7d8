"""Pipelines on frames of int64, held to the real ones."""

import copy

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import dtbdd
from dtbdd.errors import UnsupportedError

pytestmark = pytest.mark.filterwarnings("ignore")
RANDOM = np.random.default_rng(0)
EVENTS = pd.DataFrame({"time": 1_700_000_000 + RANDOM.integers(0, 3000, 200), "count": RANDOM.integers(0, 9, 200)})
ROOMS = pd.DataFrame({"rooms": [1, 2, 2.5, 2.5, 2.5, 3, -1] * 8, "area": RANDOM.uniform(20, 90, 56)})


def lightgbm():
    return LGBMRegressor(n_estimators=4, num_leaves=6, min_child_samples=5, verbose=-1, n_jobs=1)


def cast_by_lightgbm(frame=EVENTS):
    passing = make_column_transformer(("passthrough", [0, 1]))
    return make_pipeline(passing, lightgbm()).fit(frame, np.sin(EVENTS.time / 200) + EVENTS["count"] / 9)


def truncated_fill():
    filling = make_column_transformer(
        (SimpleImputer(missing_values=-1, strategy="most_frequent"), ["rooms"]), remainder="passthrough"
    )
    target = ROOMS.rooms.replace(-1, 2.5) * 100 + (ROOMS.area > 50.5)
    return make_pipeline(filling, DecisionTreeRegressor(random_state=0)).fit(ROOMS, target)


TIMES = pd.DataFrame({"time": 1_700_000_000 + np.arange(3000), "count": 4})
CASES = {
    "lightgbm": (cast_by_lightgbm, TIMES),
    "lightgbm, in a wrapper": (lambda: TransformedTargetRegressor(cast_by_lightgbm()).fit(EVENTS, EVENTS.time), TIMES),
    "imputer": (truncated_fill, pd.DataFrame({"rooms": [-1, 0, 2, 3], "area": 40.5})),
}


@pytest.mark.parametrize("name", CASES)
def test_predict_follows_the_types_of_the_columns(name, tmp_path):
    pipeline, rows = CASES[name][0](), CASES[name][1]
    dtbdd.save(pipeline, tmp_path / "snapshot.json")
    assert not np.array_equal(pipeline.predict(rows), pipeline.predict(rows.astype(float)))
    for model in dtbdd.load(pipeline), dtbdd.load(tmp_path / "snapshot.json"):
        for frame in rows, rows.astype(float), rows.astype({rows.columns[1]: float}):
            assert np.array_equal(model.predict(frame), pipeline.predict(frame))


@pytest.mark.parametrize("name", ["lightgbm", "imputer"])
def test_a_csv_file_has_the_types_that_pandas_gives_it(cli, name, tmp_path):
    pipeline, rows = CASES[name][0](), CASES[name][1]
    dtbdd.save(pipeline, tmp_path / "snapshot.json")
    for frame in rows, rows.astype(float):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        found = cli("predict", tmp_path / "snapshot.json", tmp_path / "rows.csv", "--json").json["predictions"]
        assert found == pipeline.predict(frame).tolist()


def test_a_pipeline_differs_from_its_last_step():
    pipeline = cast_by_lightgbm(EVENTS.to_numpy())
    result = dtbdd.compare(pipeline, pipeline[-1])
    row = pd.DataFrame([result.witness.input]).astype(np.int64)
    assert pipeline.predict(row) != pipeline[-1].predict(row)
    assert dtbdd.compare(pipeline, pipeline[-1], domain=dtbdd.Domain(dtype="float64"))
    assert dtbdd.compare(pipeline, copy.deepcopy(pipeline))


def test_a_pipeline_differs_from_its_graph(tmp_path):
    pipeline, path = truncated_fill(), tmp_path / "model.onnx"
    with pytest.raises(UnsupportedError, match="--dtype float64"):
        dtbdd.save(pipeline, path)
    dtbdd.save(pipeline, path, dtype="float64")
    assert dtbdd.compare(pipeline, path, replay=True).witness.input["rooms"] == -1
    assert dtbdd.compare(pipeline, path, domain=dtbdd.Domain(features={"rooms": {"min": 0}}))
    assert dtbdd.compare(pipeline, path, domain=dtbdd.Domain(features={"rooms": {"min": 0.25, "max": 0.5}}))


def test_small_numbers_make_no_other_reading():
    assert dtbdd.load(cast_by_lightgbm(EVENTS % 1000)).on_int64 is None


def test_a_constant_among_floats_raises_on_integers():
    frame = EVENTS.astype(float)
    raising = make_pipeline(SimpleImputer(strategy="constant"), DecisionTreeRegressor(max_depth=2))
    raising.fit(frame, frame["count"])
    with pytest.raises(ValueError, match="cannot be cast"):
        raising.predict(EVENTS)
    complete = dtbdd.Domain(missing=False, match="position")
    assert dtbdd.compare(raising, raising[-1], domain=complete, strict=True).verdict != "equivalent"
    assert dtbdd.compare(raising, copy.deepcopy(raising), strict=True)


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_squares_that_wrap_around_are_refused(dtype):
    square = FunctionTransformer(np.square)
    small, large = EVENTS.astype(dtype), (EVENTS * 1_000_003).astype(dtype)
    dtbdd.load(make_pipeline(square, lightgbm()).fit(small, EVENTS.time))
    dtbdd.load(make_pipeline(StandardScaler(), square, lightgbm()).fit(large, EVENTS.time))
    with pytest.raises(UnsupportedError, match="wraps around"):
        dtbdd.load(make_pipeline(square, lightgbm()).fit(large, EVENTS.time))


def test_an_inner_pipeline_that_minds_integers_is_refused():
    inner = TransformedTargetRegressor(cast_by_lightgbm())
    with pytest.raises(UnsupportedError, match="int64"):
        dtbdd.load(make_pipeline(FunctionTransformer(), inner).fit(EVENTS, EVENTS.time))
