from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.errors import ScopeError
from dtbdd.space.features import Feature, Naming, Schema
from dtbdd.space.floats import round32, step32, step64
from dtbdd.trees.merging import merge
from tests.trees.mixed import ROWS, mixed


def merged(*trees):
    schema, parts = merge(trees)
    return [replace(tree, schema=schema, nodes=nodes) for tree, nodes in zip(trees, parts, strict=True)]


@given(st.lists(mixed(), min_size=2, max_size=3))
def test_merged_trees_keep_their_functions(models):
    trees = merged(*(dtbdd.parse(text) for text, _ in models))
    assert [tree.predict(ROWS).tolist() for tree in trees] == [labels for _, labels in models]


@given(st.sampled_from(["<=", "<", ">", ">="]), st.floats(-1e30, 1e30) | st.floats(-1024, 1024, width=32))
def test_a_cast_to_float32_moves_into_the_threshold(symbol, threshold):
    plain = dtbdd.parse(f"[x {symbol} {threshold!r}](1, 0)")
    casting = replace(plain, schema=Schema((Feature("x", float32=True),)))
    near = round32(threshold)
    middles = np.array([(near + step32(near, towards)) / 2 for towards in (-np.inf, np.inf)])
    X = np.concatenate([middles, step64(middles, np.inf), step64(middles, -np.inf), [threshold]])[:, None]
    assert merged(casting, plain)[0].predict(X).tolist() == casting.predict(X).tolist()


def test_trees_that_cannot_share_features_are_refused():
    with pytest.raises(ScopeError, match="words as values"):
        merge([dtbdd.parse("c{a: 1, b: 0}"), dtbdd.parse("[c <= 1](1, 0)")])
    tree = dtbdd.parse("[x <= 1](1, 0)")
    with pytest.raises(ScopeError, match="different columns"):
        merge([replace(tree, schema=Schema((Feature(name),), Naming.NAMES)) for name in "xy"])
