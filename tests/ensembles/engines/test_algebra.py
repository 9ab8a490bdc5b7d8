"""`algebra` proves regrouped votes and sums, and no hint, right or wrong, makes it give a wrong verdict."""

import itertools
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.checkers import brute
from dtbdd.checkers.fingerprints import Weights
from dtbdd.running.budget import Budget
from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.trees.routing import cut
from ensembles.engines.algebra import engine as algebra
from ensembles.engines.algebra import exact, groups
from ensembles.engines.algebra.of_votes import Counts
from ensembles.links import LabelRule, Link
from tests.builders import additive
from tests.ensembles.engines.common import assert_witness, question, regrouped_votes
from tests.ensembles.sums import models
from tests.ensembles.sums.models import ROWS, gaps

WIDE = Schema.of_library(None, [Feature("", float32=True, missing=True)] * 20)
TESTS = ["p", "q", "r", "[x <= 1]", "[x < 3]", "[c in {a, b}]", "[c in {b, d}]"]


def combine(first, second, merge):
    """Trees are preorder lists of tests, and of tuples that are leaves."""
    result = []
    for upper in first:
        if type(upper) is tuple:
            result += [merge(upper, node) if type(node) is tuple else node for node in second]
        else:
            result.append(upper)
    return result


def plus(first, second):
    return (first[0] + second[0],)


def grown(depth, test, leaf):
    return [test(), *grown(depth - 1, test, leaf), *grown(depth - 1, test, leaf)] if depth else [(leaf(),)]


def vote(trees):
    def text(nodes):
        node = next(nodes)
        return str(node[0]) if type(node) is tuple else f"{node}({text(nodes)},{text(nodes)})"

    return dtbdd.parse(f"majority({','.join(text(iter(tree)) for tree in trees)})")


def sorted_in_pairs(trees, generator, swaps):
    trees = list(trees)
    for _ in range(swaps):
        i, j = generator.sample(range(len(trees)), 2)
        trees[i], trees[j] = combine(trees[i], trees[j], min), combine(trees[j], trees[i], max)
    return generator.sample(trees, len(trees))


@st.composite
def votes(draw):
    """Two votes, and whether their counts were made equal."""
    generator, classes = draw(st.randoms(use_true_random=True)), draw(st.sampled_from([2, 3, 40]))

    def tree():
        return grown(generator.randint(0, 2), lambda: generator.choice(TESTS), lambda: generator.randrange(classes))

    left = [tree() for _ in range(draw(st.integers(2, 7)))]
    right = sorted_in_pairs(left, generator, draw(st.integers(0, 3)))
    change = draw(st.sampled_from(["none", "leaf", "more"]))
    if change == "leaf":
        right[0] = [*right[0][:-1], (generator.randrange(classes),)]
    return vote(left), vote(right + [tree()] * (change == "more")), change == "none"


@st.composite
def sums(draw):
    """Two sums, and whether they were made equal but for rounding."""
    generator = draw(st.randoms(use_true_random=True))
    left = [models.random_tree(generator, lambda: (generator.uniform(-1, 1),)) for _ in range(draw(st.integers(3, 6)))]
    right = sorted_in_pairs(left, generator, draw(st.integers(0, 2)))
    right[:2] = [combine(*right[:2], plus)]
    nudge = draw(st.sampled_from([0, 0, 1e-6, 1e-5, 0.3]))
    right[0] = [*right[0][:-1], (right[0][-1][0] + nudge,)]
    a, b = (additive(side, classes=(0, 1), rule=LabelRule(0.0)) for side in (left, right))
    return a, replace(b, values=b.values.astype(np.float32)) if draw(st.booleans()) else b, not nudge


def allow_checks(patch, count):
    checks = iter(range(count))
    patch.setattr(Budget, "expired", property(lambda self: next(checks, None) is None))


@given(votes())
def test_votes_agree_with_brute_at_every_budget(case):
    left, right, equal_counts = case
    asked = question(left, right)
    expected = brute.run(asked, Budget()).verdict
    for allowed in 0, 1, 2, 4, 8, 16, 32, 10**9:
        with pytest.MonkeyPatch.context() as patch:
            allow_checks(patch, allowed)
            outcome = algebra.ENGINE.decide(asked, Budget())
        assert outcome.verdict in (expected, "unknown")
        assert outcome.point is None or asked.severity(outcome.point[None])[0]
    assert outcome.verdict == "equivalent" or not equal_counts


@given(votes())
def test_sharing_closed_groups_changes_no_answer(case):
    asked = question(*case[:2])
    counts = Counts(asked)
    counts.cancel_groups(Budget())
    points = np.array(list(itertools.product(*map(range, asked.grid.sizes))), dtype=np.int32)
    assert (counts.with_shared_members().severity(points) == (asked.severity(points) > 0)).all()


@given(votes(), st.booleans())
def test_colliding_fingerprints_prove_nothing(case, overlays):
    asked = question(*case[:2])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Weights, "fingerprints", lambda self, trees, *_: np.zeros(len(trees.roots), np.uint64))
        if not overlays:
            patch.setattr(Counts, "cancel_groups", lambda *_: None)
        verdict = algebra.run(asked, Budget()).verdict
    assert verdict in (brute.run(asked, Budget()).verdict, "unknown")
    assert verdict == "equivalent" or not case[2]


@given(sums(), st.sampled_from([None, 0, 1e-4]), st.sampled_from([0, 3, 6, 12, 24, None, None, None]))
def test_scores_agree_with_every_row_at_every_budget(case, tol, allowed):
    a, b, equal = case
    with pytest.MonkeyPatch.context() as patch:
        if allowed is not None:
            allow_checks(patch, allowed)
        result = dtbdd.compare(a, b, on="score", tol=tol, engine="algebra")
    if result.verdict == "equivalent":
        assert gaps(a, b).max() <= result.proved_gap + 1e-14 <= result.tol + 2e-14
    elif result.verdict == "different":
        assert gaps(a, b, [result.witness.row]).max() > result.tol
    else:
        assert not (equal and tol != 0 and allowed is None)


@given(sums())
def test_labels_agree_with_every_row(case):
    a, b, equal = case
    verdict = dtbdd.compare(a, b, on="label", engine="algebra").verdict
    expected = "different" if (a.predict(ROWS) != b.predict(ROWS)).any() else "equivalent"
    assert verdict == expected or (verdict == "unknown" and not equal)


@given(st.randoms(use_true_random=True))
def test_extremes_and_constants_are_exact(generator):
    def leaf():
        return (generator.choice([0.0, 0.1, -0.1, 1e20, -1e20, 1e-20]),)

    model = additive([models.random_tree(generator, leaf, generator.randint(0, 2)) for _ in range(4)])
    _, trees = cut([model])
    value = model.values[trees.origin, 0]
    points = np.array(list(itertools.product(*map(range, trees.grid.sizes))), dtype=np.int32)
    totals = {sum(map(Fraction, column)) for column in value[trees.leaves(points)].T.tolist()}
    low, high, error, _ = exact.extremes(trees, value, Budget())
    assert max(abs(Fraction(low) - min(totals)), abs(Fraction(high) - max(totals))) <= error
    constant = exact.constant_sum(trees, [int(Fraction(v) * 2**200) for v in value], Budget())
    assert constant == (min(totals) * 2**200 if len(totals) == 1 else None)


@pytest.mark.parametrize("engine", ["algebra", "auto"])
def test_a_regrouped_vote_of_301(engine):
    result = dtbdd.compare(*map(dtbdd.parse, regrouped_votes(301)), engine=engine)
    assert (result.verdict, result.engine) == ("equivalent", "algebra")


@pytest.mark.parametrize("engine", ["algebra", "auto"])
def test_a_needle_in_a_regrouped_vote(engine):
    needle = "".join(f"n{k}(" for k in range(50)) + "true" + ",false)" * 50
    left, right = regrouped_votes(41)
    left, right = dtbdd.parse(f"{left[:-1]},false,true)"), dtbdd.parse(f"{right[:-1]},{needle},true)")
    assert_witness(dtbdd.compare(left, right, engine=engine), left, right)


def test_auto_proves_a_regrouped_vote_with_an_outvoted_change():
    left, right = regrouped_votes(41)
    deciding = ",z(true,y(true,false))" * 22 + ",z(true,y(false,true))" * 22  # Where z holds, they outvote the rest.
    left, right = dtbdd.parse(f"{left[:-1]}{deciding},false)"), dtbdd.parse(f"{right[:-1]}{deciding},z(true,false))")
    assert dtbdd.compare(left, right, engine="algebra").verdict == "unknown"
    assert dtbdd.compare(left, right).verdict == "equivalent"


def merged_sums(count, size, nudge=0.0, **fields):
    """A sum, and the same with every `size` trees made into one, whose leaves are rounded to float32."""
    generator = random.Random(size)

    def split():
        return Split(Op.LE, generator.randrange(20), generator.randrange(50), None, generator.random() < 0.5)

    left, right = [grown(3 if size < 4 else 2, split, generator.random) for _ in range(count)], []
    for start in range(0, count, size):
        right.append(left[start])
        for tree in left[start + 1 : start + size]:
            right[-1] = combine(right[-1], tree, plus)
    if nudge:
        right.append([*(Split(Op.LE, k, -1.0) for k in range(20)), (nudge,), *[(0.0,)] * 20])
    a, b = (additive(generator.sample(side, len(side)), schema=WIDE, **fields) for side in (left, right))
    return a, replace(b, values=b.values.astype(np.float32))


@pytest.mark.parametrize("engine", ["algebra", "auto"])
@pytest.mark.parametrize("size", [2, 3, 5])
def test_merged_and_rounded_trees_are_proved_within_tol(size, engine):
    result = dtbdd.compare(*merged_sums(120, size), engine=engine)
    assert (result.verdict, result.engine) == ("equivalent", "algebra")
    assert 0 < result.proved_gap <= result.tol
    assert dtbdd.compare(*merged_sums(120, size, nudge=0.01), engine=engine).verdict == "different"


def test_labels_of_merged_trees_agree_outside_the_tie_band():
    result = dtbdd.compare(*merged_sums(60, 2, classes=(0, 1), rule=LabelRule(15.0), link=Link("sigmoid")), on="label")
    assert (result.verdict, result.engine) == ("equivalent", "algebra")


def test_an_exact_sum_needs_no_groups(monkeypatch):
    generator = random.Random(0)
    left = [
        grown(2, lambda: Split(Op.LE, generator.randrange(20), generator.randrange(50)), generator.random)
        for _ in range(30)
    ]
    right = [combine(left[k], left[k ^ 1], max if k % 2 else min) for k in range(30)]
    for guess in "by_fingerprint", "by_sketch", "by_relation":
        monkeypatch.setattr(groups, guess, lambda *_: [])
    result = dtbdd.compare(additive(left, schema=WIDE), additive(right, schema=WIDE), tol=0, engine="algebra")
    assert result.proved_gap == 0 and [caveat.kind for caveat in result.caveats] == ["rounding"]
