"""Guess which trees of two models cancel. A guess decides nothing: the checker walks each group itself."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from dtbdd.checkers.fingerprints import PRIME, Weights, residues
from dtbdd.checkers.pair import Pair
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees, overlay
from ensembles.engines.algebra import groups
from ensembles.engines.algebra.exact import extremes, group_of
from ensembles.sums.alignment import Alignment
from ensembles.sums.pairing import pair_trees

Grouping = list[list[int]]
_GROWTH = 24


def of_sums(alignment: Alignment, ratio: float, noise: float, budget: Budget) -> Iterator[Grouping]:
    """First the aligned pairs, then groups of any size. The right model's leaves count `ratio` times."""
    left, right = (side.trees for side in alignment.sides)
    fit = alignment.products[3]
    pairs = np.column_stack([alignment.pairs[0][fit], alignment.pairs[1][fit] + len(left.roots)]).tolist()
    yield pairs
    trees = CellTrees.of(left.grid, np.append(left.test, right.test), np.append(left.origin, right.origin))
    yield _regrouped(trees, np.append(alignment.marks[0], -ratio * alignment.marks[1]), pairs, noise, budget)


def of_votes(pair: Pair, label: Array, trees: CellTrees, budget: Budget) -> Iterator[Grouping]:
    """The same for `trees` with a `label` per node, of which the first are the left model's."""
    count = pair.left_members
    if len(trees.roots) == 2:
        yield [[0, 1]]
        return
    marks = np.random.default_rng(0).integers(2**20, 2**21, label.max() + 1)[label] * (trees.test < 0) * 1.0
    nodes = np.split(np.arange(len(marks)), [trees.roots[count]])
    left, right = map(trees.take, nodes)
    first, second = pair_trees((left, right), (marks[nodes[0]], marks[nodes[1]]))
    fit = overlay(left, first, right, second, _GROWTH * (left.lengths[first] + right.lengths[second]))[3]
    yield (pairs := np.column_stack([first[fit], second[fit] + count]).tolist())
    marks[nodes[1]] *= -1
    yield _regrouped(trees, marks, pairs, 0.0, budget)


def _regrouped(trees: CellTrees, value: Array, pairs: Grouping, noise: float, budget: Budget) -> Grouping:
    """Groups whose sum varies by little more than `noise`, and then those of `pairs` that are left."""
    free, found, value = np.ones(len(trees.roots), np.bool_), Grouping(), value * (trees.test < 0)
    unit = float(np.abs(value).max(initial=0)) or 1.0

    def take(candidates: Iterable[Array]) -> None:
        for members in candidates:
            if len(members) and free[members].all():
                own, nodes = group_of(trees, members)
                reach = extremes(own, value[nodes], budget)
                if math.isfinite(reach.error) and reach.high - reach.low <= 4 * noise + 1e-12 * unit:
                    free[members] = False
                    found.append(members[np.argsort(-trees.lengths[members], kind="stable")].tolist())

    take(map(np.array, pairs))
    take(np.array([tree]) for tree in np.flatnonzero(free))
    blur = min(1e-3, max(2.0**-23, 2 * noise / unit / max(1, len(free))))
    for guess in _by_fingerprint, groups.by_sketch, groups.by_relation:
        if len(members := np.flatnonzero(free)):
            nodes = trees.nodes_of(members)
            scale = 1.0 if guess is _by_fingerprint else unit
            take(members[group] for group in guess(trees.take(nodes), value[nodes] / scale, blur, budget))
    take([np.flatnonzero(free)])
    return [group for group in found if len(group) > 1] + [pair for pair in pairs if free[pair].all()]


def _by_fingerprint(trees: CellTrees, value: Array, noise: float, budget: Budget) -> Iterator[Array]:
    first, second = (Weights(trees.grid, seed).fingerprints(trees, residues(value)) for seed in (0, 1))
    return groups.by_fingerprint((first + np.uint64(PRIME) - second) % np.uint64(PRIME), budget)
