"""Steps that look alike and are not, and steps that are no function of a row."""

import copy
import pickle
from types import ModuleType

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from feature_engine.imputation import RandomSampleImputer
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

import dtbdd
from dtbdd.formats.unknown.sameness import Spelling

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (120, 2)), columns=["a", "b"])
TREE = DecisionTreeRegressor(max_depth=5, random_state=0).fit(ROWS, ROWS.a * ROWS.b)
FAR = 1e7  # No row that is tried has this value, so only the comparison of code can tell the steps apart.


def before_tree(step, tree=TREE):
    return make_pipeline(FunctionTransformer(step).fit(ROWS) if not hasattr(step, "fit") else step, tree)


def of_code(expression, **names):
    scope = {"__name__": "team", "Base": type("Base", (TransformerMixin, BaseEstimator), {}), "FAR": FAR, **names}
    exec(f"class Step(Base):\n def fit(s, X, y): return s\n def transform(s, X): return {expression}", scope)
    return scope["Step"]()


def with_closure(value):
    return lambda X: X.replace(FAR, value)


def with_default(value):
    return lambda X, value=value: X.replace(FAR, value)


def with_state(value):
    step = of_code("X.replace(FAR, s.value)")
    step.value = np.array([value])[0]
    return step


def with_hidden_state(value):
    step = with_state(value)
    type(step).__getstate__ = lambda self: {}
    return step


MAKERS = {
    "constant": lambda value: of_code(f"X.replace(FAR, {value})"),
    "global": lambda value: of_code("X.replace(FAR, VALUE)", VALUE=value),
    "helper": lambda value: of_code("helper(X)", helper=with_closure(value)),
    "closure": with_closure,
    "default": with_default,
    "state": with_state,
    "hidden state": with_hidden_state,
}


@pytest.mark.parametrize("name", MAKERS)
def test_only_the_same_code_and_state_is_shared(name):
    one, same, other = (before_tree(MAKERS[name](value)) for value in (1.0, 1.0, 8.0))
    far = ROWS.assign(a=FAR)
    assert (one.predict(far) != other.predict(far)).any()
    assert dtbdd.compare(one, same, data=ROWS).verdict == "equivalent"
    assert dtbdd.compare(one, other, data=ROWS).verdict == "unknown"
    assert dtbdd.compare(one, other, data=far).verdict == "different"


def test_code_that_was_pickled_by_value_is_the_same_as_its_copy():
    step = FunctionTransformer(with_closure(2.0)).fit(ROWS)
    assert Spelling(step).words == Spelling(pickle.loads(cloudpickle.dumps(step))).words


class Counting(TransformerMixin, BaseEstimator):
    calls = 0

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        self.calls += 1
        return X + (self.calls > 10_000)


class RareNoise(Counting):
    def transform(self, X):
        return X.replace(FAR, np.random.default_rng().uniform(1, 9))


def in_submodule(function):
    package = ModuleType("team")
    package.tools = ModuleType("team.tools")
    package.tools.clean = function
    return of_code("team.tools.clean(X)", team=package)


def hidden_noise(X):
    return X + getattr(np, "ran" + "dom").normal(size=X.shape)


UNSTEADY = {
    "noise": lambda X: X + np.random.default_rng().normal(size=X.shape),
    "noise under another name": hidden_noise,
    "noise on rare rows": lambda X: X.replace(FAR, np.random.default_rng().uniform(1, 9)),
    "noise in a class of a module": RareNoise(),
    "random fill": RandomSampleImputer().fit(ROWS),
    "batch mean": lambda X: X - X.mean() + 5,
    "batch fill": lambda X: X.fillna(X.median()),
    "rank": lambda X: X.rank(pct=True) * 9,
    "calls": Counting(),
}


@pytest.mark.parametrize("name", UNSTEADY)
def test_a_step_that_is_no_function_of_its_row_gives_no_verdict_on_a_copy(name):
    model = before_tree(UNSTEADY[name])
    for data in None, ROWS:
        result = dtbdd.compare(model, copy.deepcopy(model), data=data)
        assert (result.verdict, result.level) == ("unknown", "run")


def test_chance_is_seen_in_a_submodule():
    assert Spelling(in_submodule(UNSTEADY["noise on rare rows"])).chance


def test_noise_fails_no_property_and_passes_no_gate():
    model = before_tree(UNSTEADY["noise"])
    assert dtbdd.check(model, ignores="a", data=ROWS).verdict == "unknown"
    assert dtbdd.diff(model, model, ROWS, cutoff=20, max_flips=1).gate.status == "undecided"


def test_trees_that_differ_only_where_the_derived_columns_cannot_be():
    def gap(X):
        return X.assign(a=(X.a - X.b).abs())

    other = copy.deepcopy(TREE)
    grid = pd.DataFrame({"a": [-2.0, -1.0, 5.0], "b": 0.0})
    trees = [other.fit(grid, [0, 0, 0]), DecisionTreeRegressor().fit(grid, [1, 0, 0])]
    assert dtbdd.compare(*trees).verdict == "different"
    result = dtbdd.compare(*(before_tree(gap, tree) for tree in trees))
    assert (result.verdict, result.level) == ("unknown", "shared") and "may never give" in result.reason


def test_a_narrow_difference_behind_a_shared_step_is_found_on_a_raw_row():
    grid = pd.DataFrame({"a": [1234.0, 1234.001, 1234.002], "b": 0.0})
    old, new = (before_tree(lambda X: X, DecisionTreeRegressor().fit(grid, [0, step, 0])) for step in (0, 1))
    row = pd.DataFrame([dtbdd.compare(old, new).witness.input])
    assert old.predict(row) != new.predict(row)


def test_a_proof_on_dense_tables_says_nothing_of_sparse_ones():
    """XGBoost takes a sparse matrix's zeros as missing, and a tree that dtbdd has read from it would not."""
    from dtbdd.formats.sklearn.adapters import ReadModel

    booster = XGBRegressor(n_estimators=2, n_jobs=1).fit(ROWS.to_numpy(), ROWS.a)
    twin = ReadModel(dtbdd.load(booster).amended(source="another library"))
    old, new = (before_tree(lambda X: sparse.csr_array(X.replace(FAR, 0).to_numpy()), last) for last in (booster, twin))
    assert (old.predict(ROWS.assign(a=FAR)) != new.predict(ROWS.assign(a=FAR))).any()
    assert dtbdd.compare(old, new, data=ROWS, domain=dtbdd.Domain(missing=False)).verdict == "unknown"


class Whole(TransformerMixin, BaseEstimator):
    """It raises on a frame with NaN, but not on such an array."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.astype(int)


class OnArrays(Whole):
    def transform(self, X):
        return X[:, :2]


def test_an_array_does_not_get_round_a_step_that_raises_on_a_row():
    rows = ROWS.assign(a=ROWS.a.where(ROWS.index != 7))
    lenient = before_tree(lambda X: X.fillna(0).astype(int))
    with pytest.raises(dtbdd.Error, match=r"'whole' \(Whole\) raises"):
        dtbdd.diff(lenient, before_tree(Whole()), rows, cutoff=20, max_flips=1)
    assert dtbdd.diff(TREE, before_tree(OnArrays()), rows, cutoff=20, max_flips=0).gate


def test_none_reaches_a_pipeline_that_is_read_as_it_would_the_real_one():
    rows = pd.DataFrame({"city": pd.Series(["Ayr", "Bath", "Hull", np.nan], dtype=object)})
    steps = SimpleImputer(strategy="constant", fill_value="Bath"), OneHotEncoder(handle_unknown="ignore")
    read = make_pipeline(*steps, DecisionTreeClassifier()).fit(rows, [0, 1, 0, 1])
    ran = make_pipeline(FunctionTransformer(lambda X: X.fillna("Bath")), *read)
    rows.loc[0, "city"] = None
    assert (read.predict(rows) != ran.predict(rows)).tolist() == [True, False, False, False]
    assert dtbdd.diff(read, ran, rows).flipped_rows == (0,)


def test_other_orders_of_columns_pass_no_gate():
    old, new = (make_pipeline(PCA(2), DecisionTreeRegressor()).fit(ROWS[[*own]], ROWS.a) for own in ("ab", "ba"))
    assert dtbdd.diff(old, new, ROWS, cutoff=5, max_flips=0).gate.status == "undecided"
    assert dtbdd.diff(old, new, ROWS, cutoff=5, max_flips=0, domain=dtbdd.Domain(match="name")).gate


class Holding:
    def __init__(self, front):
        self.predict = lambda X: TREE.predict(front(X))


def test_rows_on_another_scale_pass_no_gate_through_a_wrapper():
    bare, scaling = Holding(lambda X: X), Holding(lambda X: X / 100)
    gate = dtbdd.diff(bare, bare, ROWS * 100, cutoff=20, max_flips=0).gate
    assert gate.status == "undecided" and "--front" in gate.checks[0].reason
    assert dtbdd.diff(scaling, scaling, ROWS * 100, cutoff=20, max_flips=0).gate


class _OnlyBelow:
    """It raises on a batch with one large value."""

    def __init__(self, label):
        self.feature_names_in_, self.n_features_in_, self.label = np.array(["x"], dtype=object), 1, label

    def predict(self, rows):
        if (np.asarray(rows) > 5).any():
            raise ValueError("too large")
        return np.full(len(rows), self.label)


def test_a_model_that_raises_on_some_made_up_rows_is_tried_on_the_others():
    witness = dtbdd.compare(_OnlyBelow(0), _OnlyBelow(1)).witness
    assert witness.row[0] <= 5


def test_a_witness_that_was_run_keeps_to_the_stated_type():
    (value,) = dtbdd.compare(_OnlyBelow(0), _OnlyBelow(1), domain=dtbdd.Domain(dtype="float32")).witness.row
    assert float(np.float32(value)) == value
