"""Models of very many features, held to the same models with a plain list of them."""

import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dtbdd
from dtbdd.space import alike
from dtbdd.space.features import Feature, Kind, Schema
from dtbdd.space.splits import Op, Split
from tests.builders import one_split

NARROW, WIDE = Feature("", float32=True, missing=True), Feature("", infinite=True)
KINDS = [NARROW, NARROW, WIDE, Feature("", Kind.BOOLEAN), Feature("", Kind.NOMINAL, categories=(3, 5))]
DOMAINS = [None, dtbdd.Domain(features={"x1": {"max": 3}}), dtbdd.Domain(dtype="float64", missing=False)]


def on_features(features, tested, threshold):
    return one_split(Split(Op.LE, tested, threshold), Schema.of_library(None, features))


STUMPS = st.tuples(st.lists(st.sampled_from(KINDS), min_size=5, max_size=5), st.integers(0, 1), st.just(0.1))


@settings(max_examples=40)
@given(STUMPS, STUMPS, st.sampled_from(DOMAINS))
def test_going_by_kinds_changes_no_result(left, right, domain):
    found = []
    for many in 1, 99:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(alike, "MANY", many)
            models = [on_features(*own) for own in (left, right)]
        assert isinstance(models[0].schema.features, alike.Alike) == (many == 1)
        result = dtbdd.compare(*models, domain=domain).to_dict()
        found.append((models[0].schema, result | {"seconds": 0, "engine": ""}))
    assert found[0] == found[1]


def test_features_that_no_split_tests_cost_little():
    count = 50_000
    dtbdd.compare(on_features([NARROW], 0, 1.0), on_features([NARROW], 0, 2.0))  # For the imports.
    tracemalloc.start()
    try:
        result = dtbdd.compare(on_features([NARROW] * count, 7, 1.0), on_features([NARROW] * count, 7, 2.0))
        assert tracemalloc.get_traced_memory()[1] < 350 * count
    finally:
        tracemalloc.stop()
    assert len(result.witness.row) == count
    assert {name: value for name, value in result.witness.input.items() if value} == {"x7": 2}
