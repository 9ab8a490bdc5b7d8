"""Pairs of models of every kind that has a diagram, and every point of their grid."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from dtbdd.trees.nodes import NO_ROUTE
from ensembles.majority import Majority
from tests.ensembles.engines.cases import cases
from tests.ensembles.sums import models as sums

WEIGHTS = st.sampled_from([0, 1, 1, 2, 3, 0.1, 0.2, 0.3, 17, 0.7310585786300049])


@st.composite
def weighted(draw, model):
    if not isinstance(model, Majority):
        return model
    count = len(model.trees)
    return Majority(model.trees, draw(st.lists(WEIGHTS, min_size=count, max_size=count).filter(any)))


@st.composite
def weighted_cases(draw):
    """Half of them are one vote against its members in reverse."""
    case = draw(cases(4))
    left = draw(weighted(case.left))
    if isinstance(left, Majority) and draw(st.booleans()):
        return case._replace(left=left, right=Majority(left.trees[::-1], left.weights and left.weights[::-1]))
    return case._replace(left=left, right=draw(weighted(case.right)), made_equal=False)


def _in_quarters(pair):
    """Such leaves add up without rounding, and tie often."""
    return [replace(model, values=np.round(model.values * 4) / 4, base=model.base * 0) for model in pair[:2]]


SUMS = st.one_of(sums.pairs(labels=True).map(lambda pair: pair[:2]), sums.pairs(labels=True).map(_in_quarters))
PAIRS = st.one_of(cases(5).map(lambda case: case[:2]), weighted_cases().map(lambda case: case[:2]), SUMS)


def all_points(grid):
    return np.indices(grid.sizes).reshape(grid.axes, grid.points).T.astype(np.int32)


def routed(trees, points):
    return points[(trees.test[trees.leaves(points)] != NO_ROUTE).all(axis=0)]


def labels_on(pair, points):
    """Both models' own labels, by their common numbers."""
    leaves, split = pair.trees.origin[pair.trees.leaves(points)], pair.left_members
    own = leaves[:split], leaves[split:] - len(pair.models[0].nodes)
    return [pair.class_numbers[side][pair.models[side].labels_at(own[side])] for side in (0, 1)]
