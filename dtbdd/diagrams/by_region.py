"""Compare two votes as BDDs, region by region where the whole is too large.

A feature's cell is written in binary, so every assignment is a point and no constraint between thresholds is left to
apply. Features that a random descent tests most often go on top. A vote is a counter over its members' BDDs.

An ordinary tree can have an exponentially large BDD. Past the budget of nodes, the scope is split on the weightiest
root test, the trees are stripped, and each region is compared in an order of its own.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from dtbdd.diagrams.compiling import Compiler
from dtbdd.diagrams.managers import ManagerFactory, TooLargeError
from dtbdd.diagrams.orders import by_reach
from dtbdd.diagrams.vote_circuit import weighted_winners
from dtbdd.trees.nested import Plain, PlainSpace, Region, tests_of

_WORTH_A_TRY = 0.8


def find_difference(
    space: PlainSpace,
    trees: Sequence[Plain],
    left_members: int,
    factory: ManagerFactory,
    most_nodes: int,
    weights: Sequence[int] | None = None,
) -> Region | None:
    """A region where the vote of the first `left_members` clean trees differs from that of the rest, if any."""
    todo: list[tuple[Sequence[Plain], Region]] = [(trees, {})]
    too_many = math.inf  # Trees of about this size have failed, so they are split without another try.
    while todo:
        trees, region = todo.pop()
        size, test = _survey(trees)
        if size < too_many:
            try:
                compiler = Compiler(space, by_reach(space, trees), factory, most_nodes)
                found = _difference_in(compiler, trees, left_members, weights, region)
            except TooLargeError:
                if not size:
                    raise
                too_many = _WORTH_A_TRY * size
            else:
                if found is not None:
                    return found
                continue
        axis, *halves = space.divide(region, test)
        todo += [([space.strip(axis, cells, tree) for tree in trees], region | {axis: cells}) for cells in halves]
    return None


def _survey(trees: Sequence[Plain]) -> tuple[int, int]:
    """The number of internal nodes, and the root test that random descents meet most often."""
    size, reach = 0, defaultdict[int, float](float)
    for tree in trees:
        for test, depth in tests_of(tree):
            size += 1
            reach[test] += 0.5**depth
    roots = [tree[0] for tree in trees if not isinstance(tree, int)]
    return size, max(roots, key=reach.__getitem__, default=-1)


def _difference_in(
    compiler: Compiler, trees: Sequence[Plain], left_members: int, weights: Sequence[int] | None, region: Region
) -> Region | None:
    manager = compiler.manager
    ballots = [compiler.tree(tree) for tree in trees]
    left, right = weighted_winners(manager, ballots, left_members, weights)
    for label, here in left.items():
        there = right.get(label, manager.false)
        if here != there and (found := compiler.solve(manager.ite(there, manager.false, here), region)) is not None:
            return found
    return None
