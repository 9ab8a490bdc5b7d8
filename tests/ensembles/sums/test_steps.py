"""Bounds on a link hold at sampled scores, and a cut-off pulls back to the very float."""

import numpy as np
import pytest

from ensembles.links import Link
from ensembles.step_kinds import KINDS, Function
from ensembles.steps import Step, bounds, spread


def chains(shift):
    """Steps on three scores, whose constants are moved by `shift`."""
    curves = ((-1, 0, 0.1 + shift, 2, 0.0, 0.1, 0.8 + shift, 1),) * 3
    scale = Step.of("multiply", np.add([2, -1, 0.5], shift)), Step.of("add", np.add([0, 1, -1], shift))
    return [
        *[(*scale, Step(name, (), True)) for name, kind in KINDS.items() if isinstance(kind, Function)],
        (Step.of("divide", [0.5 + shift] * 3), Step("softmax")),
        (*scale, Step("sigmoid"), Step("normalise")),
        (Step("interpolate", curves), Step("normalise")),
        (Step("nearest", curves), Step("second"), Step("complement")),
        (Step("second"), Step("mirror"), Step("argmax")),
    ]


@pytest.mark.parametrize("at", range(len(chains(0))))
@pytest.mark.parametrize(("shift", "apart"), [(0, 0.01), (0.02, 0), (0.02, 0.3)])
def test_bounds_and_spread_hold(at, shift, apart):
    random, ours, theirs = np.random.default_rng(at), chains(0)[at], chains(shift)[at]
    for _ in range(5):
        low, high = np.sort(random.uniform(-2, 3, (2, 1, 3)), axis=0)
        x = np.clip(random.uniform(low - 0.3, high + 0.3, (500, 3)), low, high)
        y = np.clip(x + random.choice([-apart, apart], x.shape), low, high)
        left, right = Link("a", folds=(ours,))(x, exact=True), Link("b", folds=(theirs,))(y, exact=True)
        least, most = bounds(ours, low, high)
        assert ((least <= left) & (left <= most)).all()
        with np.errstate(invalid="ignore"):
            assert not (np.abs(left - right) > spread(ours, theirs, low, high, np.full((1, 3), apart)) + 1e-14).any()
            rounding = spread(ours, ours, low, high, np.zeros((1, 3)), rounded=True)
            assert not (np.abs(Link("a", folds=(ours,))(x) - left) > rounding).any()


@pytest.mark.parametrize("factor", [3.0, -3.0])
@pytest.mark.parametrize("float32", [False, True])
def test_a_cut_off_pulls_back_to_the_last_float(factor, float32):
    link = Link("a", folds=((Step.of("multiply", [factor], float32), Step("sigmoid", (), float32)),))
    rule = link.pull_back(0.2, float32=float32)
    raw = np.array([[rule.cut], [np.nextafter(rule.cut, 9)]])
    assert rule(raw).tolist() == (link(raw.astype("f" if float32 else "d"))[:, 0] >= 0.2).tolist()
    assert rule(raw).tolist() == ([0, 1] if factor > 0 else [1, 0])
    assert [link.pull_back(cutoff)(raw).tolist() for cutoff in (0.0, 1.5)] == [[1, 1], [0, 0]]


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if isinstance(kind, Function)])
@pytest.mark.parametrize("apart", [0.1, 1.0, 3.0])
def test_each_function_has_the_shape_that_its_bounds_rest_on(name, apart):
    kind, starts = KINDS[name], np.linspace(-6, 6 - apart, 2001)[:, None]
    with np.errstate(all="ignore"):
        rises = kind.apply(starts + apart, (), np.float64) - kind.apply(starts, (), np.float64)
        claimed = kind.spread((), (), np.array([[-6.0]]), np.array([[6.0]]), np.array([[apart]]))
    assert kind.turns or not (rises < 0).any()
    assert not (np.abs(rises) > claimed).any()


def test_shares_of_a_total_that_may_be_zero_stay_within_their_bounds():
    low, high = np.array([[-1.0, 0.0, 0.0]]), np.zeros((1, 3))
    least, most = KINDS["normalise"].bounds(low, high, ())
    shares = KINDS["normalise"].apply(np.vstack([low, high]), (), np.float64)
    assert ((least <= shares) & (shares <= most)).all()


def test_a_piece_of_a_curve_can_round_past_its_end():
    random, kind = np.random.default_rng(0), KINDS["interpolate"]
    for _ in range(200):
        xs, ys = np.sort(random.random((2, 2), dtype=np.float32))
        numbers, ends = ((*xs.tolist(), 2.0, *ys.tolist(), float(ys[1])),), np.float32([[0], [2]])
        extremes = kind.apply(kind.rounded_extremes(ends, numbers, np.float32), numbers, np.float32)
        assert kind.apply(xs[1:, None], numbers, np.float32) <= extremes.max()
