import copy

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import dtbdd
from dtbdd.errors import InputError
from tests.formats.sklearn.pipelines import columns, customers, typed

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
    assert summaries(pipeline, dense) == ["zeros are missing on the left only"]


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


def test_agreement_on_one_type_of_frame_only_is_a_caveat():
    scaled = make_pipeline(StandardScaler(), DecisionTreeRegressor(random_state=0)).fit(FRAME[["income"]], TARGET)
    folded = dtbdd.load(scaled)
    vars(folded)["on_float32"] = None
    assert [caveat.kind for caveat in dtbdd.compare(scaled, folded).caveats] == ["frames"]
    assert not dtbdd.compare(scaled, folded, domain=FLOAT64).caveats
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
