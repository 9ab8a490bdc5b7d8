"""Variable orders taken from the trees. Each lists the axes that the trees test, top first."""

from collections import defaultdict
from collections.abc import Sequence

from dtbdd.trees.nested import Plain, PlainSpace, tests_of


def by_frequency(space: PlainSpace, trees: Sequence[Plain]) -> list[int]:
    """By the number of nodes that test them."""
    return _heaviest_first(_weights(space, trees, 1.0))


def by_reach(space: PlainSpace, trees: Sequence[Plain]) -> list[int]:
    """By how often a random descent tests them, which puts the roots on top."""
    return _heaviest_first(_weights(space, trees, 0.5))


def _weights(space: PlainSpace, trees: Sequence[Plain], decay: float) -> dict[int, float]:
    weights: dict[int, float] = defaultdict(float)
    for tree in trees:
        for test, depth in tests_of(tree):
            weights[space.axis[test]] += decay**depth
    return weights


def _heaviest_first(weights: dict[int, float]) -> list[int]:
    return sorted(weights, key=lambda axis: -weights[axis])
