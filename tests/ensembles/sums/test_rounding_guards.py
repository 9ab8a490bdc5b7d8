"""Pairs that some engine would call equivalent if it ignored one kind of rounding: its own, or a library's."""

from dataclasses import replace

import pytest

import dtbdd
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule, Link
from tests.ensembles.sums.switches import BINARY, FLOAT32, leaf, model, needle, switch, verdict


def test_a_small_leaf_is_not_lost_in_its_difference_from_a_huge_one():
    a, b = model([switch(0, 0, 2.0**60), switch(0, 0, -(2.0**60))]), model([switch(0, 0, 1), switch(0, 0, 2)])
    assert verdict(a, b, tol=0.5) == "different"
    assert dtbdd.max_gap(a, b).upper >= 3


def test_a_sum_that_rounds_down_to_tol_is_not_within_it():
    a, b = model([switch(0, 0, 1), switch(1, 0, 2.0**-60)]), model([leaf(0.0), leaf(0.0)])
    assert verdict(a, b, tol=1.0) == "unknown"


def test_a_small_leaf_is_not_lost_in_a_group_that_cancels():
    a, b = model([switch(0, 2.0**60, 1), switch(0, 1, 2.0**60)]), model([leaf(2.0**60), leaf(0.0)])
    assert verdict(a, b, tol=0.5) == "unknown"


def test_a_product_that_rounds_down_to_tol_is_not_within_it():
    a, b = model([switch(0, 0, 1), leaf(0.0)], divisor=3.0), model([leaf(0.0), leaf(0.0)])
    assert verdict(a, b, tol=1 / 3) == "unknown"


def test_a_gap_that_only_rounding_takes_past_tol_is_unknown():
    a, b = model([leaf(0.1), leaf(0.2), switch(0, -0.3, -0.3)]), model([leaf(0.0), leaf(0.0)])
    assert verdict(a, b, tol=4e-17) == "unknown"  # The exact sum is 2.8e-17, and the rounded one twice that.


def test_a_gap_that_float64_loses_is_not_within_tol():
    a, b = model([leaf(1.0), switch(0, 0, 2.0**-60), leaf(-1.0)]), model([leaf(0.0), leaf(0.0)])
    assert verdict(a, b, tol=2.0**-61) == "unknown"


def before_and_after_the_link(tree, **fields):
    raw = model([tree, leaf((0.0, 0.0))], width=2, classes=(0, 1), rule=LabelRule(), **fields)
    return raw, replace(raw, rule=LabelRule(after_link=True))


@pytest.mark.parametrize(
    ("link", "scores", "arithmetic"),
    [
        (Link("sigmoid"), (0.0, 5e-8), FLOAT32),
        (Link("sigmoid"), (0.0, 1e-9), Arithmetic(output32=True)),
        (Link("sigmoid"), (0.0, 1e-17), Arithmetic()),
        (Link("sigmoid"), (15.0, 15.01), FLOAT32),
        (Link("sigmoid", 1e-6), (0.0, 0.01), FLOAT32),
        (Link("softmax"), (0.0, 1e-9), FLOAT32),
    ],
)
def test_a_link_can_round_two_close_classes_to_a_tie(link, scores, arithmetic):
    pair = before_and_after_the_link(needle(scores[::-1], scores), link=link, arithmetic=arithmetic)
    assert verdict(*pair, on="label") == "different"


@pytest.mark.parametrize(
    ("scores", "fields"),
    [
        ((40.0, 50.0), {"link": Link("sigmoid")}),
        ((4.0, 5.0), {"link": Link("sigmoid", 10.0)}),
        ((4.0, 5.0), {"link": Link("sigmoid"), "scale": 10.0}),
        ((-900.0, -800.0), {"link": Link("sigmoid")}),
        ((1.0, 2.0), {"link": Link("step")}),
    ],
)
def test_a_saturated_link_ties_classes_that_are_far_apart(scores, fields):
    assert not dtbdd.compare(*before_and_after_the_link(switch(0, scores[::-1], scores), **fields), on="label")
    rare = before_and_after_the_link(needle(scores[::-1], scores), **fields)
    assert dtbdd.compare(*rare, on="label", strict=True).verdict != "equivalent"


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("sentinel", "arithmetic"), [(1e30, Arithmetic()), (1e9, FLOAT32)])
def test_sentinels_that_cancel_swallow_what_is_added_between_them(sentinel, arithmetic, classes):
    up, down, plain = needle(0.0, sentinel), needle(0.0, -sentinel), [switch(f, 1.0, 2.0) for f in range(3)]
    fields = BINARY if classes == 2 else {"classes": (0, 1, 2), "rule": LabelRule(), "outputs": [2] * 5, "width": 3}
    a, b = (model(trees, arithmetic=arithmetic, **fields) for trees in ([up, *plain, down], [up, down, *plain]))
    assert verdict(a, b, on="label") == "different"
    # The exact sums now favour the last class more in `a`, where rounding takes it away.
    assert verdict(a, replace(b, base=[0.0, 0.0, -0.5][-b.outputs :]), on="label") == "different"


@pytest.mark.parametrize(
    "change",
    [
        {"arithmetic": FLOAT32},
        {"rule": LabelRule(0.5)},
        {"scale": -1.0},
        {"divisor": -1.0},
        {"base": [-1.0]},
        {"classes": (1, 0)},
    ],
)
def test_the_same_trees_are_not_enough_for_the_same_labels(change):
    a = model([needle(2.0, 1 + 1e-9), leaf(-1.0)], **BINARY)
    assert verdict(a, replace(a, **change), on="label", strict=True) == "different"


def test_the_same_stored_leaves_are_not_enough_if_the_runtime_adds_others():
    a = model([needle(2.0, 1.001), leaf(-1.0)], **BINARY)
    b = replace(a, arithmetic=Arithmetic(addends=a.values.round(1)))
    assert verdict(a, b, on="label", strict=True) == "different"
