"""Every engine on sums, held to the models' own outputs on every threshold and its neighbours."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.running.budget import Budget
from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Op, Split
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule, Link
from tests.builders import additive, stump
from tests.ensembles.engines import cases as mixed_cases
from tests.ensembles.sums.models import ROWS, gaps, pairs

COMPLETE = ("auto", "search", "walk", "brute")
BINARY = {"classes": (0, 1), "rule": LabelRule(0.0)}


def results(a, b, **options):
    return dtbdd.crosscheck(a, b, **options).results | {"auto": dtbdd.compare(a, b, **options)}


@given(pairs(labels=False), st.sampled_from([None, 1e-4, 0.25]))
def test_score_verdicts_are_right(pair, tol):
    a, b = pair
    largest = gaps(a, b).max()
    for name, result in results(a, b, tol=tol).items():
        if result.verdict == "equivalent":
            assert largest <= result.proved_gap + 1e-15 <= result.tol + 2e-15
        elif result.verdict == "different":
            assert gaps(a, b, [result.witness.row]).max() > (tol or 0)
        else:
            assert name not in COMPLETE or largest < 1e-5 + (tol or 0)


@given(pairs(labels=True))
def test_label_verdicts_are_right(pair):
    a, b = pair
    flips = (a.predict(ROWS) != b.predict(ROWS)).any()
    for name, result in results(a, b, on="label").items():
        if name in COMPLETE or result.verdict != "unknown":
            assert (result.verdict, result.exact) == ("different" if flips else "equivalent", True), name
        if result.verdict == "different":
            assert a.predict([result.witness.row]) != b.predict([result.witness.row])


@given(pairs(labels=True), st.integers(0, 40) | st.just(100_000))
def test_any_budget_gives_the_right_answer_or_unknown(pair, allowed):
    a, b = pair
    flips, checks = (a.predict(ROWS) != b.predict(ROWS)).any(), iter(range(allowed))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Budget, "expired", property(lambda self: next(checks, None) is None))
        result = dtbdd.compare(a, b, on="label", engine="search")
    assert allowed <= 40 or (result.exact and result.verdict != "unknown")
    if result.exact:
        assert result.verdict == ("different" if flips else "equivalent")
    elif result.verdict == "equivalent" and flips:
        scores = np.sort(np.pad(a.scores(ROWS), ((0, 0), (0, a.outputs == 1))), axis=1)
        assert (scores[:, -1] - scores[:, -2])[a.predict(ROWS) != b.predict(ROWS)].max() < 1e-4


@given(mixed_cases.cases(most_members=3))
def test_search_decides_votes_too(case):
    result = dtbdd.compare(case.left, case.right, domain=case.domain, engine="search")
    assert (bool(result), result.exact) == (not mixed_cases.differ_somewhere(case), True)


def test_equal_scores_are_no_proof_of_equal_labels():
    a = additive([stump(0.2, 0.4), stump(0.0, 0.3, feature=0)], **BINARY)
    b = replace(a, rule=LabelRule(0.5))
    assert dtbdd.compare(a, b, on="score")
    result = dtbdd.compare(a, b)
    assert not result
    assert [cause.kind for cause in result.causes] == ["label-rule"]


def test_a_tie_that_rounding_breaks_is_a_difference():
    trees = [stump(0.1, 1.0), stump(0.2, 1.0, feature=0), stump(-0.3, 1.0, threshold=2.0)]
    a, b = additive(trees, **BINARY), additive([trees[2], trees[0], trees[1]], classes=(0, 1), rule=LabelRule(4e-17))
    assert dtbdd.compare(a, b, on="score")
    assert dtbdd.compare(a, b, on="label", engine="align").verdict == "different"


def test_a_gap_of_exactly_tol_is_within_it():
    a, b = additive([stump(0, 1), stump(0, 1, 0)]), additive([stump(0, 1.5), stump(0, 1, 0)])
    assert dtbdd.compare(a, b, tol=0.5)
    assert not dtbdd.compare(a, b, tol=0.4999999)


def test_a_gap_that_the_runtime_rounds_away_is_unknown():
    a = additive([stump(1e8, 1e8), stump(0, 1, 0)], arithmetic=Arithmetic(float32=True))
    b = additive([stump(1e8, 1e8), stump(0, 2, 0)], arithmetic=Arithmetic(float32=True))
    result = dtbdd.compare(a, b, tol=0.5)
    assert (result.verdict, "rounding" in result.reason) == ("unknown", True)


def test_slopes_fold_into_the_scores():
    a = additive([stump(1, 2), stump(0, 1, 0)], link=Link("sigmoid", 2.0))
    assert dtbdd.compare(a, additive([stump(2, 4), stump(0, 2, 0)], link=Link("sigmoid")))
    assert not dtbdd.compare(a, replace(a, link=Link("sigmoid")))


def test_a_vote_against_a_sum_of_the_same_trees():
    vote = dtbdd.parse("majority([x1 <= 0.5](0, 1), [x0 <= 0.5](0, 1))")
    trees = [stump(0, 1), stump(0, 1, feature=0)]
    result = dtbdd.compare(
        vote, additive(trees, classes=(0, 1), rule=LabelRule(1.5)), domain=dtbdd.Domain(dtype="float32")
    )
    assert result and result.exact
    assert not dtbdd.compare(vote, additive(trees, classes=(0, 1), rule=LabelRule(0.5)))


@pytest.fixture(scope="module")
def thousand():
    generator = random.Random(0)

    def tree(depth):
        if depth == 0:
            return [(generator.gauss(0, 0.02),)]
        return [Split(Op.LE, generator.randrange(30), generator.random()), *tree(depth - 1), *tree(depth - 1)]

    return [tree(5) for _ in range(1000)], Schema.of_library(None, [Feature("")] * 30)


def test_one_leaf_changed_among_a_thousand_shuffled_trees_is_found_and_named(thousand):
    trees, schema = thousand
    edited = [list(tree) for tree in trees]
    leaves = [place for place, node in enumerate(trees[317]) if not isinstance(node, Split)]
    before = trees[317][leaves[12]][0]
    edited[317][leaves[12]] = (before + 0.01,)
    random.Random(1).shuffle(edited)
    for engine in "auto", "align", "search":
        result = dtbdd.compare(additive(trees, schema=schema), additive(edited, schema=schema), engine=engine)
        assert result.witness.right["scores"][0] - result.witness.left["scores"][0] == pytest.approx(0.01)
        assert [c.example for c in result.causes] == [f"tree 317, leaf 12: {before:.7g} became {before + 0.01:.7g}"]


def test_a_large_rescaled_model_has_the_same_labels(thousand):
    a = additive(thousand[0], schema=thousand[1], **BINARY)
    b = replace(a, values=a.values * 0.3)
    result = dtbdd.compare(a, b, on="label")
    assert result.verdict == "equivalent"
    assert result.exact or "tie" in str(result)
    assert dtbdd.compare(a, a).exact
    assert not dtbdd.compare(a, b)


@pytest.mark.parametrize(
    ("change", "summary"),
    [
        (lambda trees: additive(trees, base=[0.5]), "constant offset"),
        (lambda trees: additive(trees, link=Link("exp")), "different link"),
        (lambda trees: additive([*trees, stump(0, 1, 0, 7), stump(0, 3, 0, 8)]), "2 extra trees in the second model"),
        (lambda trees: additive([stump(0, 1, 1, 0.50000006), *trees[1:]]), "1 threshold moved up by one float32 step"),
        (
            lambda trees: additive([trees[0], [Split(Op.LE, 0, 0.5, None, True), (0,), (2,)], trees[2]]),
            "NaN goes the other way at 1 split",
        ),
    ],
)
def test_causes(change, summary):
    trees = [stump(0, 1), stump(0, 2, feature=0), stump(1, 4, threshold=2.0)]
    assert [cause.summary for cause in dtbdd.compare(additive(trees), change(trees)).causes] == [summary]
