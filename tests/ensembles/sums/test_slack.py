"""The allowance for rounding in the engine's own arithmetic is no difference, and must not end the search for one."""

import numpy as np
import pytest

import dtbdd
from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.trees.nodes import LEAF, Nodes


def stump(threshold, low, high):
    nodes = Nodes.of([Split(Op.LE, 0, threshold), LEAF, LEAF])
    return dtbdd.Tree(schema=Schema((Feature("x"),)), nodes=nodes, values=np.array([[0], [low], [high]]))


@pytest.mark.parametrize("sign", [1, -1])
def test_search_passes_over_its_own_slack(sign):
    left, right = (stump(threshold, sign * 0.1, sign * 1.7) for threshold in (1, 2))
    assert dtbdd.compare(left, right, engine="search").verdict == "different"
