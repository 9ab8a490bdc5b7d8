"""The default tolerance excuses what storing a number in float32 explains, where that number applies, and no more."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dtbdd
from dtbdd.trees.nodes import LEAF
from ensembles.links import Link
from tests.ensembles.sums.switches import (
    BINARY,
    FLOAT32,
    ROWS,
    exact_scores,
    float32_copy,
    grown,
    leaf,
    model,
    needle,
    reached,
    results,
    switch,
    verdict,
)

PLAIN = [switch(1, -0.3, 0.4), switch(2, 0.1, -0.7), switch(3, 0.9, 0.2)]
TIMESTAMP = 1_700_000_001.25


@pytest.mark.parametrize("sentinel", [-1e9, 1e30])
def test_a_sentinel_excuses_nothing_on_other_inputs(sentinel):
    a, b = (model([switch(0, low, sentinel), *PLAIN]) for low in (0.5, 0.5001))
    assert verdict(a, b) == dtbdd.compare(a, float32_copy(b)).verdict == "different"
    assert verdict(a, float32_copy(a)) == "equivalent"


@pytest.mark.parametrize(("sentinel", "low"), [(1e9, 1.001), (1e30, 2.0)])
def test_a_sentinel_in_every_tree_excuses_nothing_on_other_inputs(sentinel, low):
    a, b = (model([switch(0, value, sentinel), switch(1, 0, sentinel)]) for value in (1.0, low))
    assert verdict(a, b) == "different"


def test_large_steps_that_were_not_rounded_excuse_nothing():
    a, b = (model([switch(0, 0.1, large), switch(1, 0.1, 2e6)]) for large in (1e6, 1e6 + 0.01))
    assert verdict(a, b) == "different"
    a, b = (float32_copy(model([switch(0, 1e6, 2e6), switch(1, 3e6, 5e6), leaf(small)])) for small in (0.5, 0.75))
    assert dtbdd.compare(a, b).verdict == "different"


def with_a_change_under(sentinel, change, **fields):
    under = switch(0, 0.0, 0.0)[:2] + switch(1, 0.5, 0.5 + change)
    return model([switch(0, 0.0, sentinel), under, *PLAIN], **fields)


@pytest.mark.parametrize("sentinel", [1e9, 2.0**40])
def test_a_sentinel_excuses_nothing_on_its_own_inputs(sentinel):
    assert verdict(with_a_change_under(sentinel, 0), with_a_change_under(sentinel, 0.1)) == "different"


@pytest.mark.parametrize("sentinel", [1e9, 1e30])
def test_a_sentinel_hides_no_label(sentinel):
    a, b = (model([switch(0, 0, sentinel), needle(5.0, rare), *PLAIN], **BINARY) for rare in (5.0, -5.0))
    assert verdict(a, b, on="label") == "different"
    assert dtbdd.compare(a, float32_copy(a), on="label")


@pytest.mark.parametrize("place", ["base", "first tree"])
def test_a_shared_timestamp_excuses_nothing(place):
    def timed(rare):
        if place == "base":
            return model([*PLAIN, needle(0.0, rare)], base=[TIMESTAMP])
        return model([switch(0, TIMESTAMP, TIMESTAMP + 3), *PLAIN, needle(0.0, rare)])

    assert verdict(timed(0.5), timed(0.51)) == "different"
    assert verdict(timed(0.5), float32_copy(timed(0.5))) == "equivalent"


def test_a_large_number_may_move_only_to_its_float32_copy():
    trees, other = [switch(1, -0.25, 0.5), switch(2, 0.125, 1.0)], float(np.float32(TIMESTAMP)) + 512
    assert verdict(model(trees, base=[TIMESTAMP]), model(trees, base=[other])) == "different"
    assert verdict(model(trees, base=[TIMESTAMP]), model(trees, base=[TIMESTAMP + 1])) == "different"


def test_a_large_number_has_no_copy_in_a_float64_model():
    a, b = (model([switch(0, 0, large), *PLAIN]) for large in (TIMESTAMP, float(np.float32(TIMESTAMP))))
    assert verdict(a, b) == "different"


def test_a_large_base_has_no_copy_in_a_float64_model():
    trees = [switch(1, -0.25, 0.5), switch(2, 0.125, 1.0)]
    a, b = model(trees, base=[TIMESTAMP]), model([*trees, leaf(1e-30)], base=[float(np.float32(TIMESTAMP))])
    assert verdict(a, b) == "different"


def test_a_base_is_large_if_the_steps_are_tiny():
    trees = [switch(0, 0.0, 1e-4), switch(1, 0.0, 2e-4)]
    assert verdict(model(trees, base=[8.0]), model(trees, base=[8.000001])) == "different"


def test_a_large_float32_has_no_other_copy():
    a, b = (float32_copy(model([switch(0, 0, large), *PLAIN])) for large in (2.0**30, 2.0**30 + 128))
    assert verdict(a, b) == "different"


def test_a_large_output_excuses_nothing_in_a_small_one():
    def mixed(small):
        return model([switch(0, 1e6 / 3, 2e6 / 3), switch(1, 1e-6, small)], [0, 1], 2)

    assert verdict(mixed(2e-6), mixed(2.001e-6)) == "different"
    assert verdict(mixed(2e-6), float32_copy(mixed(2e-6))) == "equivalent"


@pytest.mark.parametrize(("steps", "expected"), [(1.9, "equivalent"), (2.1, "different")])
@pytest.mark.parametrize("divisor", [1.0, 8.0])
def test_each_models_leaf_may_be_off_by_one_step(steps, expected, divisor):
    a, b = (model([needle(0.0, rare), leaf(0.0)], divisor=divisor) for rare in (1.0, 1 + steps * 2.0**-23))
    assert verdict(a, b) == expected


def test_two_single_trees_of_one_precision_are_compared_exactly():
    a, b = model([switch(0, 0.1, 1.0)]), model([switch(0, 0.1, 1 + 1e-12)])
    assert (verdict(a, b), verdict(a, float32_copy(a))) == ("different", "equivalent")


@pytest.mark.parametrize(
    ("link", "base", "shift", "expected"),
    [
        ("sigmoid", 0.0, 2e-7, "equivalent"),
        ("sigmoid", 0.0, 1e-6, "different"),
        ("identity", 0.0, 2e-7, "different"),
        ("sigmoid", 5.0, 2e-5, "equivalent"),
        ("exp", 5.0, 2e-5, "different"),
    ],
)
def test_a_base_that_is_stored_after_the_link(link, base, shift, expected):
    trees = [switch(0, 0.0, 2.0**-10), switch(1, 0.0, 2.0**-8)]
    a, b = (model(trees, base=[at], link=Link(link), arithmetic=FLOAT32) for at in (base, base + shift))
    assert verdict(a, b) == expected


def test_a_float64_base_gets_no_room_from_its_link():
    trees = [switch(0, 0.0, 2.0**-10), switch(1, 0.0, 2.0**-8)]
    assert verdict(*(model(trees, base=[at], link=Link("sigmoid")) for at in (0.0, 2e-7))) == "different"


def allowance(own, other, row):
    """The rules in the docstring of `ensembles.sums.tolerance`, for one output and without a link."""
    values, leaves = own.values[:, 0], own.nodes.split == LEAF
    trees = np.split(np.arange(len(values)), own.nodes.roots[1:])
    steps = sorted(abs(step) for nodes in trees for step in np.diff(values[nodes[leaves[nodes]]]) if step)
    ordinary, total = 4096 * Fraction(steps[(len(steps) - 1) // 4]), Fraction(0)
    stored = {*other.values[:, 0].tolist(), float(other.base[0])}
    any_float32 = own.arithmetic.float32 or other.arithmetic.float32
    for number in [float(own.base[0]), *values[reached(own, row)].tolist()]:
        size, copy = abs(Fraction(number)), float(np.float32(number))
        rounded = any_float32 and number not in stored
        total += min(size, ordinary, size if rounded else 16) / Fraction(2**23) + size / 2**46
        if rounded and size > ordinary and other.arithmetic.float32 and copy in stored:
            total += abs(Fraction(number) - Fraction(copy))
    return total


@st.composite
def edited_pairs(draw):
    """One number of a shuffled copy moves, by about its allowance or by about that of the largest number."""
    random = draw(st.randoms(use_true_random=True))
    unit, huge = random.choice([1e-6, 1.0, 1e4]), random.choice([0.0, 1e5 / 3, 1e9 / 7, TIMESTAMP, 1e30])
    trees = [grown(random, lambda: random.uniform(-unit, unit)) for _ in range(3)]
    trees.append(grown(random, lambda: random.uniform(-unit, unit) * random.choice([1, 100])))
    place = random.choice(["leaf", "tree", "base"])
    if place != "base":
        trees.insert(0, switch(0, huge * (place == "tree"), huge + unit))
    base = [huge if place == "base" else random.choice([0, unit / 3])]
    a, b = model(trees, base=base), model(random.sample(trees, len(trees)), base=base)
    values = b.values.copy()
    small = np.flatnonzero((b.nodes.split == LEAF) & (np.abs(values[:, 0]) <= unit)).tolist()
    values[random.choice(small)] += random.choice([-unit, unit]) * random.choice([0, 2e-7, 4e-7, 8e-7, 1e-5, 1e-3, 1])
    b = replace(b, values=values)
    return a, float32_copy(b) if random.random() < 0.4 else b, Fraction(unit) / 10**9


@settings(max_examples=settings().max_examples // 2)
@given(edited_pairs())
def test_every_engine_keeps_to_the_documented_allowances(case):
    a, b, floor = case

    def excess(row):
        gap = abs(exact_scores(a, reached(a, row))[0] - exact_scores(b, reached(b, row))[0])
        return gap / (allowance(a, b, row) + allowance(b, a, row) + floor)

    worst = max(map(excess, ROWS))
    for name, result in (results(a, b) | {"brute": dtbdd.compare(a, b, engine="brute")}).items():
        if result.verdict == "equivalent":
            assert worst <= 1 + 1e-6, name
        elif result.verdict == "different":
            assert excess(result.witness.row) > 0.9, name
        elif name in ("auto", "walk", "brute"):
            assert worst > 0.9, name
            assert "rounding" in result.reason
