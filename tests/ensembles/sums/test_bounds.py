"""Each bound that a proof rests on, held to fractions at every input, on leaves that round badly."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dtbdd.checkers.pair import Pair
from dtbdd.running.budget import Budget
from ensembles.arithmetic import Arithmetic
from ensembles.engines.algebra import groups
from ensembles.engines.algebra.of_sums import regrouped
from ensembles.links import LabelRule
from ensembles.optimise.objective import from_above
from ensembles.rounding import rounding_bound
from ensembles.search.tree_sums import IntegerSum
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.terms import add, multiply
from tests.ensembles.sums.switches import FLOAT32, ROWS, exact_scores, grown, leaf, model, reached, switch

SIZES = [1.0], [1.0, 1e-17], [1.0, 1.0, 1.0, 1e20], [1e-310], [1.0, 1e-42]


@st.composite
def awkward_pairs(draw):
    random = draw(st.randoms(use_true_random=True))
    sizes, width = random.choice(SIZES), random.choice([1, 2, 3])

    def tree():
        return grown(random, lambda: tuple(random.uniform(-1, 1) * random.choice(sizes) for _ in range(width)))

    def one(trees):
        return model(
            trees,
            width=width,
            base=[random.choice([0.0, random.uniform(-9, 9) * sizes[0]]) for _ in range(width)],
            scale=random.choice([1.0, 1.0, -0.1, 700.0]),
            divisor=random.choice([1.0, 1.0, 3.0]),
            arithmetic=random.choice([Arithmetic(), FLOAT32, Arithmetic(output32=True)]),
            classes=tuple(range(max(2, width))),
            rule=LabelRule(random.choice([0.0, 0.5]) if width == 1 else None),
        )

    trees = [tree() for _ in range(random.randint(2, 3))]
    return Pair(one(trees), one(trees[::-1] if random.random() < 0.5 else [tree(), tree()]))


def every_point(pair):
    return np.array(list(itertools.product(*map(range, pair.trees.grid.sizes))), dtype=np.int32)


def totals(terms, points):
    """The constant and the leaves of a sum, added up exactly at each point."""
    leaves = terms.value[terms.trees.leaves(points)].T.tolist()
    return np.array([sum(map(Fraction, row), Fraction(terms.constant)) for row in leaves])


def scores_of(side, points):
    return np.array([exact_scores(side.model, leaves) for leaves in side.leaves(points).T])


def exact_gaps(question, points):
    left, right = (
        scores_of(side, points) @ outputs.matrix.T.astype(int).astype(object) + outputs.offset.astype(int)
        for side, outputs in zip(question.sides, question.outputs, strict=True)
    )
    return left - right


def assert_encloses(terms, points, exact):
    assert (abs(totals(terms, points) - exact) <= terms.error).all()
    assert terms.lower <= exact.min() <= exact.max() <= terms.upper
    assert (totals(from_above(terms), points) >= exact).all()
    assert (totals(from_above(terms.coarsened(1.0)), points) >= exact).all()


@given(awkward_pairs())
def test_sums_and_differences_are_within_their_errors(pair):
    question, points = ScoreQuestion(pair, 10.0), every_point(pair)
    gaps, side = exact_gaps(question, points), question.sides[0]
    for asked in question, regrouped(question, Budget()):
        assert_encloses(asked.differences[-1], points, gaps[:, -1])
        assert_encloses(-asked.differences[-1], points, -gaps[:, -1])
    assert question.proved_gap >= abs(gaps).max()
    assert_encloses(side.terms(np.ones(len(side.model.base))), points, scores_of(side, points).sum(axis=1))


@given(awkward_pairs())
def test_a_leaf_less_its_allowance_is_rounded_up(pair):
    question, points = ScoreQuestion(pair, None), every_point(pair)
    tolerance, gaps = question.tolerance, exact_gaps(question, points)
    allowed = tolerance.at(question.leaves(points))
    assert (tolerance.least <= allowed).all()
    assert (allowed <= tolerance.most).all()
    for output, sign in itertools.product(range(gaps.shape[1]), (1, -1)):
        weights = [sign * way * question.outputs[i].matrix[output] for i, way in enumerate((1, -1))]
        lowered = sum(totals(tolerance.lowered(i, weights[i], Fraction(1)), points) for i in (0, 1))
        offset = int(question.outputs[0].offset[output] - question.outputs[1].offset[output])
        # The allowances are themselves added up in float64.
        most = np.array([Fraction(value) * (1 + Fraction(1, 2**48)) for value in allowed[:, output]])
        assert (lowered + sign * offset >= sign * gaps[:, output] - most).all()


@given(awkward_pairs(), st.integers(0, 15))
def test_raising_hopeless_leaves_keeps_the_sign_of_a_sum(pair, at):
    terms, points = ScoreQuestion(pair, 0.0).differences[0], every_point(pair)
    terms = terms.plus(-totals(terms, points)[at % len(points)])
    before, after = (totals(each, points) + each.error for each in (terms, terms.near_top()))
    assert (after >= before).all()
    assert ((after > 0) == (before > 0)).all()


@given(awkward_pairs(), st.integers(0, 15))
def test_whole_units_are_rounded_up(pair, at):
    total, points = from_above(ScoreQuestion(pair, 0.0).differences[0]), every_point(pair)
    whole, exact = IntegerSum.of(total), totals(total, points)
    units = whole.value[whole.trees.leaves(points)].sum(axis=0).tolist()
    level = exact[at % len(points)] - Fraction(1, 10**400)
    for count, value in zip(units, exact, strict=True):
        assert count <= whole.top
        assert whole.real(count) >= value
        assert (count >= whole.least_above(level)) == (whole.real(count) > level)
        assert (count >= whole.least_for_zero) == (whole.real(count) >= 0)


def test_a_tiny_leaf_beside_a_huge_one_is_a_whole_unit():
    pair = Pair(model([switch(0, 0.0, 1e-300), switch(1, -1e300, 0.0)]), model([leaf(0.0), leaf(0.0)]))
    whole = IntegerSum.of(from_above(ScoreQuestion(pair, 0.0).differences[0]))
    assert whole.real(whole.top) >= 1e-300


@given(st.floats(-1e100, 1e100), st.sampled_from([Fraction(1, 3), Fraction(-7, 10), Fraction(1, 4), Fraction(3)]))
def test_a_product_is_within_its_error(value, factor):
    values = np.array([value, 5e-324, 1 + 2.0**-52])
    for before, product, error in zip(values, *multiply(values, factor), strict=True):
        assert abs(Fraction(product) - Fraction(before) * factor) <= Fraction(error)


@pytest.mark.parametrize("terms", [(1.0, 2.0**-60), (2.0**-60, 1.0), (0.1, 0.7), (-0.1, 1e20)])
def test_an_addition_knows_what_it_lost(terms):
    total, error = add(*map(np.float64, terms))
    assert abs(Fraction(total) - sum(map(Fraction, terms))) == Fraction(error)


def test_a_group_that_is_named_twice_is_taken_once(monkeypatch):
    monkeypatch.setattr(groups, "by_fingerprint", lambda prints, budget: [np.arange(2)] * 2)
    pair = Pair(model([switch(0, 1.0, 2.0), switch(0, 2.0, 1.0)]), model([leaf(0.0), leaf(0.0)]))
    terms = regrouped(ScoreQuestion(pair, 0.1), Budget()).differences[0]
    assert terms.lower == terms.upper == 3


def assert_within_rounding(sum_, rows):
    for row, scores in zip(rows, sum_.scores(rows), strict=True):
        for seen, exact, bound in zip(
            scores, exact_scores(sum_, reached(sum_, row)), rounding_bound(sum_), strict=True
        ):
            assert abs(Fraction(seen) - exact) <= Fraction(bound)


@given(awkward_pairs())
def test_a_runtime_is_within_its_rounding_bound(pair):
    assert_within_rounding(pair.models[0], ROWS)


@pytest.mark.parametrize(("arithmetic", "unit"), [(FLOAT32, 2.0**-24), (Arithmetic(), 2.0**-53)])
def test_the_rounding_bound_holds_when_every_addition_loses_all_it_can(arithmetic, unit):
    assert_within_rounding(model([leaf(1.0), *[leaf(unit)] * 100], arithmetic=arithmetic), ROWS[:1])


def test_the_rounding_bound_covers_the_casts_the_scale_and_the_divisor():
    tree = leaf(tuple(np.linspace(1, 2, 200)))
    assert_within_rounding(model([tree], width=200, scale=0.1, divisor=0.7, arithmetic=FLOAT32), ROWS[:1])


def test_the_rounding_of_a_sentinel_can_put_any_class_before_any_other():
    trees = [switch(0, (0.0,) * 3, (1e30,) * 3), *[switch(1, (1.0, 2.0, 3.0), (2.0, 3.0, 4.0))] * 3]
    a = model(trees, width=3, classes=(0, 1, 2), rule=LabelRule())
    assert len(list(LabelQuestion(Pair(a, a), None).flips(0))) == 6


@given(awkward_pairs())
def test_every_flip_lies_in_a_way_that_is_searched(pair):
    question, points = LabelQuestion(pair, None), every_point(pair)

    def covered(clear):
        ways = [np.all([totals(from_above(t), points) >= 0 for t in sums], axis=0) for sums in question.flips(clear)]
        return np.any([np.zeros(len(points), bool), *ways], axis=0)

    flipped, leads = question.severity(points), question.lead(question.leaves(points)[0])
    assert covered(None)[flipped].all()
    assert covered(0)[flipped & (leads > question.left_totals()[3])].all()
