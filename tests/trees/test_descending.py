"""The compiled loop over many rows, held to one row at a time."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import ValueSet
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.routing import cut

NUMBERS = [-math.inf, -1.0, 0.0, 1.0, math.inf]
SPLITS = st.builds(
    Split,
    st.sampled_from([Op.LE, Op.LT, Op.GT, Op.GE]),
    st.integers(0, 1),
    st.sampled_from(NUMBERS),
    st.none(),
    st.booleans(),
) | st.just(Split(Op.IN, 0, 0.0, ValueSet.points([0, 1])))
TREES = st.recursive(
    st.just([LEAF]),
    lambda trees: st.builds(lambda split, yes, no: [split, *yes, *no], SPLITS, trees, trees),
    max_leaves=6,
)
ROWS = np.array([(first, second) for first in (*NUMBERS, math.nan) for second in (*NUMBERS, math.nan)])


def oblivious(splits):
    return [splits[0], *oblivious(splits[1:]) * 2] if splits else [LEAF]


OBLIVIOUS = st.lists(SPLITS, max_size=4).map(oblivious)
NEARLY_OBLIVIOUS = st.builds(lambda split, yes, no: [split, *yes, *no], SPLITS, OBLIVIOUS, OBLIVIOUS)


@given(st.lists(TREES | OBLIVIOUS | NEARLY_OBLIVIOUS, min_size=1, max_size=3))
def test_rows_together_reach_the_leaves_that_each_does_alone(trees):
    nodes = Nodes.of(node for tree in trees for node in tree)
    assert np.array_equal(nodes.descend(ROWS), np.hstack([nodes.descend(row[None]) for row in ROWS]))


@given(st.lists(TREES, min_size=1, max_size=3), st.booleans())
def test_points_together_reach_the_leaves_that_each_does_alone(trees, missing):
    nodes = Nodes.of(node for tree in trees for node in tree)
    schema = Schema((Feature("a", missing=missing), Feature("b", missing=True)))
    _, cell_trees = cut([Model(schema=schema, nodes=nodes)])
    points = cell_trees.grid.random_points(20, np.random.default_rng(0))
    assert np.array_equal(cell_trees.leaves(points), np.hstack([cell_trees.leaves(point[None]) for point in points]))
