"""Steps that are read by running them, and those of other libraries."""

import itertools

import category_encoders
import numpy as np
import pytest
from feature_engine import encoding, imputation
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from lightgbm import LGBMRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

import dtbdd
from dtbdd.errors import UnsupportedError
from dtbdd.formats.sklearn.frame_steps import FRAME_STEPS
from tests.formats.sklearn.pipelines import NUMBERS, RUN_ON_NUMBERS, RUN_ON_WORDS, WORDS, check, columns, customers

pytestmark = pytest.mark.filterwarnings("ignore")
LAST = {
    "tree": lambda: DecisionTreeRegressor(max_depth=5, random_state=0),
    "lightgbm": lambda: LGBMRegressor(n_estimators=3, min_child_samples=4, verbose=-1, n_jobs=1),
    "xgboost": lambda: XGBRegressor(n_estimators=3, max_depth=4, n_jobs=1),
}
MIXES = list(zip(RUN_ON_NUMBERS, itertools.cycle(RUN_ON_WORDS), itertools.cycle(LAST)))


@pytest.mark.parametrize(("numbers", "words", "last"), MIXES)
def test_each_step_is_the_real_one_on_every_edge(numbers, words, last):
    frame, target = customers(rows=80, missing=numbers.startswith("nan") and words.startswith("nan"))
    pipeline = make_pipeline(columns(numbers, words, sparse_threshold=0), LAST[last]()).fit(frame, target)
    check(pipeline, dtbdd.load(pipeline), frame, most_rejected=2)


@pytest.mark.parametrize("name", [name for package, name in FRAME_STEPS if package == "category_encoders"])
def test_each_encoder_takes_words_codes_and_none_as_the_real_one(name):
    frame, target = customers(missing=True, rows=60)
    frame, target = frame[["age", "debts", "city"]], (target > np.median(target)).astype(int)
    encoder = getattr(category_encoders, name)(cols=["city"] if name == "GLMMEncoder" else ["debts", "city"])
    pipeline = make_pipeline(encoder, LAST["tree"]()).fit(frame, target)
    check(pipeline, dtbdd.load(pipeline), frame, most_rejected=1)


def test_steps_on_the_whole_frame():
    frame, target = customers(missing=True)
    frame, target = frame[[*NUMBERS, *WORDS]], (target > np.median(target)).astype(int)
    steps = imputation.MeanMedianImputer(), imputation.CategoricalImputer(), encoding.WoEEncoder(fill_value=0.01)
    pipeline = make_pipeline(*steps, StandardScaler(), LAST["tree"]()).fit(frame, target)
    check(pipeline, dtbdd.load(pipeline), frame)


class Doubling(imputation.MeanMedianImputer):
    def transform(self, X):
        return super().transform(X) * 2


@pytest.mark.parametrize("step", [Doubling, imputation.RandomSampleImputer, imputation.DropMissingData])
def test_other_steps_of_these_libraries_are_refused_by_name(step):
    frame, target = customers()
    with pytest.raises(UnsupportedError, match=step.__name__):
        dtbdd.load(make_pipeline(step(), LAST["tree"]()).fit(frame[NUMBERS], target))


def test_samplers_do_nothing_at_prediction():
    frame, target = customers()
    steps = StandardScaler(), RandomOverSampler(random_state=0), DecisionTreeClassifier(max_depth=4)
    pipeline = make_sampling_pipeline(*steps).fit(frame[NUMBERS], target > 0)
    check(pipeline, dtbdd.load(pipeline), frame[NUMBERS])


class OnRecords:
    def __init__(self, pipeline):
        self.predict = lambda frame: pipeline.predict(frame.to_dict("records"))


@pytest.mark.parametrize(("last", "sparse"), [("xgboost", True), ("lightgbm", True), ("tree", False)])
def test_dicts(last, sparse):
    frame, target = customers(missing=True, rows=60)
    frame = frame[[*NUMBERS, *WORDS]].rename(columns={"age": "age>=18"})
    pipeline = make_pipeline(DictVectorizer(sparse=sparse), LAST[last]()).fit(frame.to_dict("records"), target)
    model = dtbdd.load(pipeline)
    assert sorted(model.feature_names) == sorted(frame)
    check(OnRecords(pipeline), model, frame)
    if not sparse:  # A replay hands rows over alike for all.
        assert dtbdd.compare(pipeline, model, replay=True)
