"""The band around a tie is searched in full, by an amount of work that no clock decides."""

import itertools
import time
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dtbdd
from dtbdd.checkers.pair import Pair
from dtbdd.space._box import Box
from ensembles.engines import ties
from ensembles.engines._ties import near_ties
from ensembles.links import LabelRule
from ensembles.sums.labels import LabelQuestion
from tests.ensembles.sums.switches import (
    BINARY,
    ROWS,
    SWITCHES,
    exact_scores,
    float32_copy,
    grown,
    leaf,
    model,
    needle,
    switch,
    verdict,
)

SHAPES = pytest.mark.parametrize(("width", "vectors"), [(1, False), (2, False), (2, True), (3, False), (3, True)])


def classifier(members, width, **fields):
    trees, outputs = zip(*members, strict=True)
    rule = LabelRule(0.0 if width == 1 else None)
    return model(trees, list(outputs), width, classes=tuple(range(max(2, width))), rule=rule, **fields)


def members(random, width, vectors, unit):
    def value():
        return tuple(random.randint(-3, 3) * unit for _ in range(width if vectors else 1))

    return [(grown(random, value), 0 if vectors else random.randrange(width)) for _ in range(random.randint(2, 5))]


@SHAPES
@settings(max_examples=settings().max_examples // 3)
@given(random=st.randoms(use_true_random=True), tol=st.sampled_from([0.0, 0.6]))
def test_the_walk_visits_each_tied_combination_of_leaves_once(width, vectors, random, tol):
    fields = {"base": [random.randint(-1, 1) for _ in range(width)], "scale": random.choice([1.0, -0.5])}
    pair = Pair(*(classifier(members(random, width, vectors, 1), width, **fields) for _ in range(2)))
    question, trees = LabelQuestion(pair, tol), pair.trees
    points = np.array(list(itertools.product(*map(range, trees.grid.sizes))), dtype=np.int32)
    tied = set()
    for both, own in zip(trees.leaves(points).T, question.leaves(points)[0].T, strict=True):
        ranked = sorted(exact_scores(pair.models[0], own) + [0] * (width == 1))
        if ranked[-1] - ranked[-2] <= question.band:
            tied.add(tuple(both))
    found = [point for point in near_ties(Box(trees.grid), trees, *question.left_totals()) if point is not None]
    assert sorted(tuple(trees.leaves(point[None])[:, 0]) for point in found) == sorted(tied)


@SHAPES
def test_ties_that_only_a_needle_reaches_are_decided_as_by_brute_force(width, vectors):
    rows = [row[:4] + (1,) * (SWITCHES - 4) for row in ROWS]
    for generator in map(Random, range(6)):
        ahead = (9.0,) + (0.0,) * (width - 1) * vectors
        trees = [(needle(ahead, (0.0,) * len(ahead)), 0), *members(generator, width, vectors, 0.1)]
        a, b = classifier(trees, width), float32_copy(classifier(trees[::-1], width))
        result, flips = dtbdd.compare(a, b, on="label"), (a.predict(rows) != b.predict(rows)).any()
        assert (result.verdict, result.exact) == ("different" if flips else "equivalent", True)


def reordered(cut, *more):
    """At a needle one sum is 5.6e-17, and the other half of that."""
    trees = [needle(1.0, 0.1), leaf(0.2), leaf(-0.3)]
    return [model([*order, *more], classes=(0, 1), rule=LabelRule(cut)) for order in (trees, trees[::-1])]


NEAR_TIES = pytest.mark.parametrize(("cut", "expected"), [(4e-17, "different"), (0.0, "equivalent")])


@NEAR_TIES
def test_every_engine_decides_a_tie_at_a_needle(cut, expected):
    assert verdict(*reordered(cut), on="label") == expected


def test_a_clear_lead_in_either_model_is_outside_the_band(monkeypatch):
    monkeypatch.setattr(ties, "_MOST_NODES_IN_BAND", 0)  # As for large models.
    tied, clear = (model([tree, leaf(0.0)], **BINARY) for tree in (leaf(0.0), needle(-1.0, 1.0)))
    assert verdict(tied, clear, on="label") == "different"


def test_no_proof_rests_on_the_walk_where_a_sentinel_widens_the_band(monkeypatch):
    monkeypatch.setattr(ties, "near_ties", lambda *arguments: iter(()))  # Its band has no room for their rounding.
    assert dtbdd.compare(*reordered(4e-17, switch(0, 0.0, 1e9)), on="label").verdict == "different"


@NEAR_TIES
@pytest.mark.parametrize("ticks", [[0.0], [1000.0], [0.0] * 7 + [1e6]], ids=["stopped", "loaded", "jumping"])
def test_without_a_timeout_the_clock_changes_nothing(monkeypatch, ticks, cut, expected):
    monkeypatch.setattr(time, "monotonic", itertools.accumulate(itertools.cycle(ticks)).__next__)
    result = dtbdd.compare(*reordered(cut), on="label", timeout=None)
    assert (result.verdict, result.exact) == (expected, True)


@NEAR_TIES
@pytest.mark.parametrize("engine", ["auto", "search"])
def test_a_timeout_within_the_band_gives_unknown(monkeypatch, engine, cut, expected):
    monkeypatch.setattr(time, "monotonic", itertools.count(0.0).__next__)
    pair = reordered(cut)
    for readings in range(500):  # The time runs out at each reading of the clock in turn.
        result = dtbdd.compare(*pair, on="label", engine=engine, timeout=readings)
        if result.verdict != "unknown":
            break
    assert (result.verdict, result.exact, readings > 0) == (expected, True, True)


def test_a_rare_near_tie_in_a_forest_flips_in_its_export():
    from onnxruntime import InferenceSession
    from skl2onnx import to_onnx
    from sklearn.ensemble import RandomForestClassifier

    generator = np.random.default_rng(2)
    X = generator.normal(size=(200, 8)).round(1).astype(np.float32)
    y = (X[:, 0] + X[:, 1] * X[:, 2] + generator.normal(size=200) > 0).astype(int)
    forest = RandomForestClassifier(6, max_depth=3, random_state=2).fit(X, y)
    export = to_onnx(forest, X[:1], options={"zipmap": False})
    witness = dtbdd.compare(forest, export, on="label", domain=dtbdd.Domain(missing=False), timeout=None).witness
    session = InferenceSession(export.SerializeToString())
    assert (session.run(None, {"X": X})[0] == forest.predict(X)).all()
    row = np.array([witness.row], dtype=np.float32)  # Alone, as onnxruntime rounds differently in batches.
    assert session.run(None, {"X": row})[0] != forest.predict(row)
