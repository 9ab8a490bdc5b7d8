"""Steps with `copy=False`: refused where another step or model reads the table that they change."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd
from dtbdd.errors import UnsupportedError

X = np.random.default_rng(0).normal(50, 10, size=(90, 2))
Y = (X[:, 0] > X[:, 1]).astype(int)


def with_tree(*steps, kind=DecisionTreeClassifier):
    return make_pipeline(*steps, kind(max_depth=3, random_state=0))


def in_place():
    return StandardScaler(copy=False)


SHARED = {
    "folds": lambda: CalibratedClassifierCV(with_tree(in_place()), cv=3),
    "folds, after an identity": lambda: CalibratedClassifierCV(with_tree(FunctionTransformer(), in_place()), cv=2),
    "folds, in a part": lambda: CalibratedClassifierCV(with_tree(make_column_transformer((in_place(), [0]))), cv=2),
    "targets": lambda: MultiOutputRegressor(with_tree(MinMaxScaler(copy=False), kind=DecisionTreeRegressor)),
    "union": lambda: with_tree(make_union(in_place(), MinMaxScaler())),
    "columns": lambda: with_tree(make_column_transformer(("passthrough", slice(0, 2)), (in_place(), slice(0, 1)))),
}
ALONE = {
    "pipeline": lambda: with_tree(in_place(), MinMaxScaler(copy=False)),
    "folds, after a copy": lambda: CalibratedClassifierCV(with_tree(SimpleImputer(), in_place()), cv=2),
    "one fold": lambda: CalibratedClassifierCV(with_tree(in_place()), cv=2, ensemble=False),
    "other columns": lambda: with_tree(make_column_transformer((in_place(), [0]), remainder="passthrough")),
}


def fitted(estimator):
    return estimator.fit(X.copy(), np.c_[Y, -Y] if isinstance(estimator, MultiOutputRegressor) else Y)


@pytest.mark.parametrize("name", SHARED)
def test_a_write_that_another_reads_is_refused(name):
    with pytest.raises(UnsupportedError, match="with copy=False changes the table"):
        dtbdd.load(fitted(SHARED[name]()))


@pytest.mark.parametrize("name", ALONE)
def test_any_other_write_is_read(name):
    estimator = fitted(ALONE[name]())
    assert np.array_equal(dtbdd.load(estimator).predict(X), estimator.predict(X.copy()))
