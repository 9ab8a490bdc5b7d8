"""Behind a link such as exp, the default tolerance follows the size of the output."""

import copy

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor

import dtbdd

ROWS = np.random.default_rng(0).normal(size=(300, 2))
PRICES = np.exp(20 - 8 * np.abs(ROWS[:, 0]).clip(0, 2.4) + 0.1 * ROWS[:, 1])  # From 2 to 5e8.
INNER = [RandomForestRegressor(3, max_depth=4, random_state=0), GradientBoostingRegressor(n_estimators=20)]


def wrapped(inner):
    return TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp).fit(ROWS, PRICES)


def trees(model):
    return [member.tree_ for member in np.ravel(model.regressor_.estimators_)]


@pytest.mark.parametrize("inner", INNER)
@pytest.mark.parametrize("change", [0.01, -0.01])
def test_large_prices_do_not_excuse_a_change_in_small_ones(inner, change):
    model = wrapped(inner)
    changed = copy.deepcopy(model)
    values = trees(changed)[0].value
    values[values.argmin()] += change
    assert dtbdd.compare(model, changed).verdict.value == "different"


@pytest.mark.parametrize("inner", INNER)
def test_leaves_in_float32_are_equivalent_at_every_size(inner):
    model = wrapped(inner)
    rounded = copy.deepcopy(model)
    for tree in trees(rounded):
        tree.value[:] = tree.value.astype(np.float32)
    result = dtbdd.compare(model, rounded, engine="align")
    assert result and 0 < np.abs(model.predict(ROWS) - rounded.predict(ROWS)).max() <= result.proved_gap <= result.tol


def test_another_inverse_is_different_though_large_prices_hide_it():
    model = wrapped(INNER[0])
    other = copy.deepcopy(model)
    other.transformer_.inverse_func = np.expm1
    assert dtbdd.compare(model, other).verdict.value == "different"
