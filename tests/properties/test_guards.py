"""For each guard that a "holds" rests on, a model that needs it. No lucky guess finds the witness first."""

import math
from dataclasses import replace

import numpy as np
import pytest

import dtbdd
from dtbdd.properties import twins
from dtbdd.space.counters import Combination
from dtbdd.space.features import Feature, Kind, Naming, Schema
from dtbdd.space.splits import Op, Split
from ensembles.arithmetic import Arithmetic
from ensembles.formats.catboost_hash import HashedFeature
from ensembles.links import LabelRule, Link
from ensembles.optimise import climbing, finding
from ensembles.steps import Step
from tests.builders import ROUNDED, stumps, subject_of, wrapped

UP, FLOAT32 = {"monotone": {"x": "up"}}, Arithmetic(float32=True)
TWO_ROWS = {"stable": 1, "data": np.array([[-1.0, -1], [1, 1]])}
BINARY = {"classes": (0, 1), "rule": LabelRule(0.0)}
SQUARE = wrapped(Step("square"))
CALIBRATED = {
    "link": wrapped(Step("sigmoid"), Step("complement")),
    "classes": (0, 1),
    "rule": LabelRule(0.6, after_link=True),
}


@pytest.fixture(autouse=True)
def without_guesses(monkeypatch):
    monkeypatch.setattr(climbing, "GUESSING", False)


def kinds(result):
    assert result
    return [caveat.kind for caveat in result.caveats]


def classes(*trees, count=2, **fields):
    """The trees feed the classes in turn."""
    shape = {"first_output": np.arange(len(trees)) % count, "base": np.zeros(count), "classes": tuple(range(count))}
    return stumps(*trees, **shape | {"link": Link("softmax"), "rule": LabelRule(after_link=True)} | fields)


def test_a_link_that_turns_needs_both_directions():
    assert not dtbdd.check(stumps((0, 0, -2, -1), link=SQUARE), **UP)
    assert not dtbdd.check(stumps((0, 0, 2, 1), link=SQUARE), **UP)


def test_tiny_falls_add_up_under_a_scale():
    model = stumps(*((0, cut, 0, -1e-4) for cut in range(20)), scale=10.0)
    assert not dtbdd.check(model, **UP, tol=0.019) and dtbdd.check(model, **UP, tol=0.021)
    assert not dtbdd.check(model, ignores="x", tol=0.019)
    assert not dtbdd.check(stumps((0, 0, 0, 1), scale=-1.0), **UP)


def test_the_default_tolerance_hides_no_real_move():
    model = stumps((1, 0, 2**20, 2**20), (0, 0, 1, 1.0005), arithmetic=FLOAT32)
    assert dtbdd.check(model, ignores="x").verdict == "unknown"


def test_a_move_behind_a_link():
    model = stumps((0, 0, 0, 1), link=wrapped(Step.of("multiply", [3])))
    assert not dtbdd.check(model, ignores="x", tol=2.9)
    assert 3 <= dtbdd.check(model, ignores="x", tol=3.1).properties[0].bound < 3.1


def test_more_than_a_common_offset_counts():
    model = classes((0, 0, 0, 1), (0, 0, 0, 1), (0, 0, 0, 1.5), count=3)
    assert dtbdd.check(model, ignores="x", on="score").properties[0].largest.upper == pytest.approx(1.5)


def test_trees_too_large_to_multiply_still_count(monkeypatch):
    monkeypatch.setattr(twins, "_GROWTH", 1)
    tree = dtbdd.parse("[x <= 1]([x <= 0](1, 2), [x <= 2](3, [x <= 3](4, 5)))")
    assert not dtbdd.check(tree, ignores="x", on="score")


def test_a_fall_between_neighbouring_cells_counts():
    result = dtbdd.check(stumps((0, 0, 1, 0), (1, 0, 0, 1)), **UP, data=np.array([[-1.0, 0]]), near=0)
    assert not result and result.witnesses[0].near == 0
    assert not dtbdd.check(stumps((0, 0, 1, 0)), **UP, data=np.array([[1.0, 0]]), near=0)


def test_labels_keep_the_direction_that_was_asked():
    model = stumps((0, 0, -1, 1), **BINARY)
    assert not dtbdd.check(model, monotone={"x": "down"}, on="label")
    falling = replace(model, rule=LabelRule(0.5, below=True), values=model.values * 0.25 + 0.5)
    assert not dtbdd.check(falling, **UP, on="label") and not dtbdd.check(falling, **TWO_ROWS)


@pytest.mark.parametrize("below", [False, True])
def test_the_classes_that_a_wrapper_may_give(below):
    fields = CALIBRATED | {"rule": LabelRule(0.6, after_link=True, below=below)}
    one = np.ones(1)
    assert subject_of(stumps((0, 0, 0, 1), **fields)).labels.margins.possible(one, one).tolist() == [below, not below]
    assert subject_of(replace(ROUNDED, **fields)).labels.margins.possible(one, one).all()


def test_a_row_whose_bounds_stay_apart_is_undecided(monkeypatch):
    monkeypatch.setattr(finding, "maximise", lambda objective, boxes, budget, best, **aim: best)
    assert dtbdd.check(stumps((0, 0, 0, 1), **CALIBRATED), **TWO_ROWS).properties[0].undecided_rows == (0, 1)


@pytest.mark.parametrize("asked", [{"ignores": "x", "on": "label"}, TWO_ROWS])
def test_a_label_that_only_rounding_turns(asked):
    assert not dtbdd.check(replace(ROUNDED, classes=(0, 1), rule=LabelRule(0.5)), **asked)
    assert not dtbdd.check(replace(ROUNDED, **CALIBRATED), **asked)
    tied = classes((1, 0, 0, 0), (0, 0, 1e-12, 1e-6), arithmetic=FLOAT32)  # The softmax rounds the first lead away.
    result = dtbdd.check(tied, **asked)
    assert not result and result.rows in (None, (0, 1))
    below = classes((1, 0, 0, 0), (0, 0, -1e-8, -1e-6), arithmetic=FLOAT32)
    result = dtbdd.check(below, cutoff=0.5, **asked)
    assert not result and result.rows in (None, (0, 1))


def test_only_whole_votes_need_no_band():
    model = classes((1, 0, 0.25, 0.25), (0, 0, 0.125, 0.375), link=Link(), rule=LabelRule())
    assert dtbdd.check(model, **TWO_ROWS).rows == (0, 1)


def test_ties_that_were_not_all_tried_leave_a_band(monkeypatch):
    monkeypatch.setattr(finding, "_TIES_TRIED", 0)
    model = replace(ROUNDED, classes=(0, 1), rule=LabelRule(1.25))
    assert kinds(dtbdd.check(model, ignores="x", on="label")) == kinds(dtbdd.check(model, **TWO_ROWS)) == ["ties"]
    assert dtbdd.check(model, ignores="x", on="label", strict=True).verdict == "unknown"
    assert dtbdd.check(ROUNDED, within=(None, 1.25)).verdict == "unknown"


def test_a_range_is_of_what_the_runtime_adds():
    model = stumps((0, 0, 0, 1), (1, 0, 0, 1))
    model = replace(model, arithmetic=Arithmetic(addends=np.array([[0.0, 1, 0, 0, 0, 1]]).T))
    assert not dtbdd.check(model, within=(None, 1.5))
    assert not dtbdd.check(ROUNDED, within=(0.5, None))


def test_bounds_hold_the_links_own_arithmetic():
    x, low, high = np.float32([0.1, 0.1, 0.3]).tolist()
    curve = Step("interpolate", ((0, x, 2, low, high, high),), True)  # At x, it rounds to more than `high`.
    raw = np.float32([[0], [x], [1.5]])
    for link in wrapped(curve), wrapped(Step("exp", (), True), Step.of("add", [-1], True)):
        least, most = link.bounds_as_run(raw[[0, -1]].astype(float), True)
        assert least <= link(raw).min() and link(raw).max() <= most


HARD = (0, 0, 0, 1), (0, 0, 0, -1), (0, 1, 0, 1), (0, 1, 0, -1)
"""0 everywhere, which no tree shows alone."""


@pytest.mark.parametrize(
    ("fields", "asked"),
    [
        ({}, {"ignores": "x", "data": np.array([[-1.0, 0], [2, 1]]), "near": 1}),
        ({"classes": (0, 1), "rule": LabelRule(0.5)}, {"ignores": "x", "on": "label"}),
        (CALIBRATED, {"ignores": "x", "on": "label"}),
        (CALIBRATED, TWO_ROWS),
        ({"link": SQUARE}, {"within": (None, 0.5)}),
    ],
)
def test_no_time_is_no_proof(fields, asked):
    model = stumps(*HARD, **fields)
    assert dtbdd.check(model, **asked) and dtbdd.check(model, timeout=0, **asked).verdict == "unknown"


def test_no_time_for_float32_frames_is_no_proof():
    model = stumps((1, 0, 0, 1))
    object.__setattr__(model, "on_float32", stumps(*HARD))
    assert "--dtype float64" in dtbdd.check(model, ignores="x", timeout=0).reason


def counting(*trees, **fields):
    """Features 2 and 3 are counters. In the town "a" both are 1 up to x = 0, and anywhere else 0."""
    table = Combination((1,), (Split(Op.LE, 0, 0.0),), np.array([[0, 1]]), np.array([[1.0, 0], [1, 0]]))
    features = Feature("x"), HashedFeature("town", Kind.NOMINAL, categories=("a", "b"))
    plain = stumps(*trees, features=tuple(map(Feature, "wxyz")), **fields)
    return replace(plain, schema=Schema(features, Naming.NAMES, combinations=(table,)))


def test_a_counter_moves_with_the_number_that_it_reads():
    model = counting((2, 0.5, -1, 1), **BINARY)
    assert dtbdd.check(model, **UP, on="score").verdict != "holds"
    assert dtbdd.check(model, stable=1, data=[{"x": x, "town": "a"} for x in (-1, 1)]).rows == (0, 1)


@pytest.mark.parametrize("link", [Link(), SQUARE])
def test_one_real_input_does_not_settle_a_box_of_counters(link):
    model = counting((2, 0.5, 0, 1), (3, 0.5, 0, -1), link=link)
    assert "counters" in dtbdd.check(model, within=(None, 0.5)).reason


def test_what_has_no_order_or_no_route_is_refused():
    model = stumps(
        (1, 0, 0, 1), features=(Feature("x", Kind.NOMINAL, categories=(1, 2), unseen=math.nan), Feature("y"))
    )
    with pytest.raises(dtbdd.Error, match="no order"):
        dtbdd.check(model, **UP)
    with pytest.raises(dtbdd.Error, match="no branch for some values"):
        dtbdd.check(dtbdd.parse("[x <= 0](c{a: 0, b: 1}, c{a: 0, d: 1})"), **UP)
