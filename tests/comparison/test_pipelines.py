import copy
import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import dtbdd
from dtbdd.errors import InputError, UnsupportedError
from tests.formats.sklearn.pipelines import NUMBERS, columns, customers, typed

FRAME, TARGET = customers()
FLOAT32, FLOAT64 = (dtbdd.Domain(dtype=dtype) for dtype in ("float32", "float64"))
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def pipeline():
    front = columns("nan standard", "nan ignoring", sparse_threshold=1)
    return make_pipeline(front, XGBRegressor(n_estimators=5, max_depth=3, n_jobs=1)).fit(FRAME, TARGET)


def summaries(left, right):
    result = dtbdd.compare(left, right, replay=True)
    assert list(result.witness.input) == list(FRAME)
    return [cause.summary for cause in result.causes if cause.kind == "step"]


def test_causes_name_the_step(pipeline):
    moved, dense = copy.deepcopy(pipeline), copy.deepcopy(pipeline)
    moved[0]["numbers"].mean_[1] += 1
    dense[0].sparse_output_ = False
    assert summaries(pipeline, moved) == ["StandardScaler: the mean of income differs"]
    assert summaries(pipeline, dense) == ["zeros are missing in the first model only"]


def test_a_snapshot_loses_nothing(pipeline, tmp_path):
    model = dtbdd.load(pipeline)
    dtbdd.save(model, tmp_path / "model.json")
    back = dtbdd.load(tmp_path / "model.json")
    assert model.on_float32 is not None
    for ours, theirs in (model, back), (model.on_float32, back.on_float32):
        assert (ours.schema, ours.stages, ours.nodes.tolist()) == (theirs.schema, theirs.stages, theirs.nodes.tolist())
    result = dtbdd.compare(pipeline, back, data=FRAME, replay=True)
    assert result
    assert not result.caveats
    assert "note: anything" in str(result)


def test_agreement_on_one_type_of_frame_only_is_a_difference():
    scaled = make_pipeline(StandardScaler(), DecisionTreeRegressor(random_state=0)).fit(FRAME[["income"]], TARGET)
    folded = dtbdd.load(scaled)
    vars(folded)["on_float32"] = None
    result = dtbdd.compare(scaled, folded)
    assert result.witness.frame == "float32" and result.equivalent_with == ["--dtype", "float64"]
    assert dtbdd.compare(scaled, folded, domain=FLOAT64)
    assert not dtbdd.compare(scaled, folded, domain=FLOAT32, replay=True)
    assert not dtbdd.compare(scaled, folded, data=typed(FRAME[["income"]], np.float32))


def test_values_that_a_step_rejects_are_out_of_scope():
    logged = make_pipeline(FunctionTransformer(np.log), DecisionTreeRegressor(max_depth=1)).fit([[1.0], [9.0]], [0, 1])
    other = copy.deepcopy(logged)
    other[-1].tree_.value[1] += 5
    result = dtbdd.compare(logged, other, replay=True)
    assert result.witness.row[0] > 0
    assert "but not 0" in str(result)
    with pytest.raises(InputError, match="rejected by this model or a step"):
        dtbdd.load(logged).predict([[0.0]])
    assert "less 1 that a model rejects" in str(dtbdd.compare(logged, logged, data=np.array([[0.0], [-1.0], [2.0]])))


def scaled(*groups):
    front = make_column_transformer(*((StandardScaler(), list(group)) for group in groups))
    return make_pipeline(front, XGBRegressor(n_estimators=5, n_jobs=1)).fit(FRAME[NUMBERS], TARGET)


def test_steps_that_take_other_columns_together_part_on_mixed_frames():
    joint, apart = scaled(NUMBERS), scaled(NUMBERS[:2], NUMBERS[2:])
    mixed = typed(FRAME[NUMBERS], np.float32).astype({"debts": int})
    assert (joint.predict(mixed) != apart.predict(mixed)).any()
    assert dtbdd.compare(joint, apart, data=mixed).verdict == "different"
    result = dtbdd.compare(joint, apart)
    assert [caveat.kind for caveat in result.caveats] == ["frames"]
    assert "no other mix" in str(result)
    assert not dtbdd.compare(joint, apart, domain=FLOAT64).caveats


def test_large_integers_beside_float32_are_not_cast():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"ltv": np.float32(random.random(400).round(2)), "day": 20240100 + random.integers(0, 4, 400)})
    front = make_column_transformer((StandardScaler(), ["ltv"]), remainder="passthrough")
    old, new = (
        make_pipeline(copy.copy(front), HistGradientBoostingClassifier(max_iter=20, learning_rate=0.5)).fit(
            rows, (rows.day > day) & (rows.ltv < 0.8)
        )
        for day in (20240100, 20240101)
    )
    flipped = np.flatnonzero(old.predict(rows) != new.predict(rows))
    assert len(flipped) and dtbdd.diff(old, new, rows, max_flips=0).flipped_rows == tuple(flipped)


@pytest.mark.parametrize("narrow", [NUMBERS, NUMBERS[1:]])
def test_a_proof_covers_the_types_that_the_data_has(narrow, tmp_path):
    fitted = scaled(NUMBERS[:1], NUMBERS[1:])
    dtbdd.save(fitted, tmp_path / "doubles.onnx")
    rows = FRAME[NUMBERS].dropna()[:1].astype(dict.fromkeys(narrow, np.float32))
    assert dtbdd.compare(fitted, tmp_path / "doubles.onnx", data=rows.astype(float))
    result = dtbdd.compare(fitted, tmp_path / "doubles.onnx", data=rows, replay=True)
    assert "in a frame of the data's types" in str(result) and "skipped" not in str(result)
    witness = result.witness
    row = pd.DataFrame([witness.input]).astype(float).astype(dict.fromkeys(narrow, np.float32))
    assert fitted.predict(row) != fitted.predict(row.astype(float))


def test_rows_of_mixed_types_are_run_in_those():
    apart, joint = scaled(NUMBERS[:1], NUMBERS[1:]), scaled(NUMBERS)
    mixed = FRAME[NUMBERS].astype(dict.fromkeys(NUMBERS[1:], np.float32))
    moved = np.flatnonzero(np.abs(apart.predict(mixed) - joint.predict(mixed)) > 1e-4)
    assert len(moved) and dtbdd.diff(apart, joint, mixed, replay=True).rows == tuple(moved)
    assert dtbdd.diff(apart, joint, mixed, domain=FLOAT64).rows == ()
    assert dtbdd.diff(apart, apart, mixed, max_flips=0, cutoff=0.5)


@pytest.mark.parametrize("wrapped", [False, True])
def test_predict_follows_the_type_of_each_column(wrapped):
    fitted = scaled(NUMBERS[:1], NUMBERS[1:])
    if wrapped:
        outer = make_column_transformer(("passthrough", NUMBERS[::-1]), verbose_feature_names_out=False)
        fitted = make_pipeline(outer.set_output(transform="pandas"), TransformedTargetRegressor(fitted))
        fitted.fit(FRAME[NUMBERS], TARGET)
    model = dtbdd.load(fitted)
    for types in itertools.product(["float32", "float64", "Float32"], ["float32"], ["int8", "int64", "float32"]):
        rows = FRAME[NUMBERS].astype(dict(zip(NUMBERS, types, strict=True)))
        assert np.array_equal(model.predict(rows), fitted.predict(rows)), types


def test_a_column_that_leaves_float32_between_two_steps():
    front = make_column_transformer((StandardScaler(), ["age"]), remainder="passthrough")
    fitted = make_pipeline(front, StandardScaler(), XGBRegressor(n_estimators=2)).fit(FRAME[NUMBERS], TARGET)
    mixed = typed(FRAME[NUMBERS], np.float32).astype({"debts": int})
    with pytest.raises(UnsupportedError, match="compute age in float32 and float64"):
        dtbdd.load(fitted).predict(mixed)
    assert dtbdd.compare(fitted, fitted, data=mixed).scope.dtype == "float64"


def test_predict_refuses_the_short_floats_that_numpy_makes_of_short_integers():
    logged = make_pipeline(FunctionTransformer(np.log1p), XGBRegressor(n_estimators=2)).fit(FRAME[NUMBERS], TARGET)
    with pytest.raises(UnsupportedError, match="compute debts in int8"):
        dtbdd.load(logged).predict(FRAME[NUMBERS].astype({"debts": "int8"}))


def test_imputers_that_differ_on_none_alone_are_different():
    def imputing(missing):
        steps = SimpleImputer(missing_values=missing, strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
        return make_pipeline(*steps, DecisionTreeRegressor(random_state=0)).fit(FRAME[["city"]], TARGET)

    left, right, row = imputing(np.nan), imputing(pd.NA), pd.DataFrame({"city": [None]})
    assert left.predict(row) != right.predict(row)
    result = dtbdd.compare(left, right)
    assert result.witness.input == {"city": None} and result.equivalent_with == ["--no-missing"]
    assert dtbdd.diff(left, right, max_gap=1e-3).gate.status == "exceeded"
