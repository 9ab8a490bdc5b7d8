"""What float32 may be off by is allowed to a faithful port, and neither hides a rounding nor lets a false cause in."""

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.tree import DecisionTreeRegressor

import dtbdd

X = np.random.default_rng(0).normal(size=(400, 3)).round(2)
PRICES = X @ [1000, 2000, -1000] + 300_000
FITS = {
    "lightgbm": lightgbm.LGBMRegressor(n_estimators=100, num_leaves=6, verbose=-1, n_jobs=1),
    "xgboost": xgboost.XGBRegressor(n_estimators=200, max_depth=3, learning_rate=0.1, n_jobs=1),
}


@pytest.fixture(scope="module", params=FITS)
def priced(request):
    fitted = FITS[request.param].fit(X, PRICES)
    vectors = dtbdd.vectors(fitted)
    return dtbdd.load(fitted), vectors, fitted.predict(vectors.X)


def added_in_float32(model, rows, order=1):
    terms = model.values[model.leaves_for(rows), 0][::order]
    return np.cumsum(np.vstack([np.full(len(rows), model.base[0]), terms]), axis=0, dtype=np.float32)[-1]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("printed", ["{}", "{:.9g}", "{:.7g}", "{:.2f}"])
def test_a_faithful_port_in_float32_passes_within_the_bound_that_is_stated(priced, order, printed):
    model, vectors, right = priced
    answers = np.array([float(printed.format(own)) for own in added_in_float32(model, vectors.X, order)])
    check = vectors.check(answers)
    assert check and np.abs(answers - right).max() <= check.tolerance <= float(str(check).split()[8]) < 1


@pytest.mark.parametrize(
    ("words", "way"),
    [
        ("to whole numbers", np.round),
        ("down to whole numbers", np.floor),
        ("to multiples of 10", lambda x: x.round(-1)),
    ],
)
def test_a_rounding_fails_and_is_named(priced, words, way):
    _, vectors, right = priced
    check = vectors.check(way(right.astype(np.float64)))
    assert not check and f"rounds its answers {words}." in check.notes[0] and not check.suspects


@pytest.mark.parametrize("constant", [3, 3.1, -1.5])
def test_a_constant_has_the_digits_that_the_answers_tell(priced, constant):
    _, vectors, right = priced
    assert f"adds {constant} to the raw" in vectors.check(right + constant).notes[0]


def test_a_small_scale_is_not_taken_for_a_constant(priced):
    _, vectors, right = priced
    assert "multiplies the raw scores by 1.00001." in vectors.check((right * 1.00001).astype(np.float32)).notes[0]


@pytest.mark.parametrize("size", [1.05, 1.6])
def test_noise_just_past_the_tolerance_has_no_cause(priced, size):
    _, vectors, right = priced
    most = size * vectors.check(right.astype(np.float32)).tolerance
    check = vectors.check((right + np.random.default_rng(0).uniform(0, most, len(right))).astype(np.float32))
    assert not check and "No fault" in check.notes[0] and not check.suspects


@pytest.mark.parametrize("constant", [0, 0.5, np.nan])
def test_constant_answers_are_named_as_such(priced, constant):
    _, vectors, right = priced
    check = vectors.check(np.full(len(right), constant))
    assert check.notes == ("The port's outputs are the same on every row.",) and not check.suspects


def test_probabilities_of_zero_are_not_blamed_on_leaves():
    vectors = dtbdd.vectors(lightgbm.LGBMClassifier(n_estimators=1, num_leaves=4, verbose=-1).fit(X, X[:, 0] > 0))
    check = vectors.check({"probability": np.zeros(len(vectors))})
    assert "outputs are the same on every row" in check.notes[0] and not check.suspects


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("printed", ["%.5g", "%.3g", "%.2f"])
@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_a_tiny_models_printed_digits_are_not_blamed_on_leaves(depth, printed, precision):
    fitted = DecisionTreeRegressor(max_depth=depth).fit(X, np.exp(2 * X[:, 0]))
    vectors = dtbdd.vectors(fitted)
    check = vectors.check([float(printed % precision(own)) for own in fitted.predict(vectors.X)])
    assert not check and "rounds its answers to" in check.notes[0] and not check.suspects
