"""Guess which tree of one sum is which tree of the other. Any guess is sound; a good one makes them cancel."""

import numpy as np

from dtbdd.deadline import checkpoint
from dtbdd.space.arrays import Array, row_products
from dtbdd.space.floats import round32
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.nodes import number_pairs

_PROBES = 96
_LEAST_LIKENESS = 0.8
_MOST_DISTANCES = 50_000_000
_FEW_NODES = 10_000


def pair_trees(trees: tuple[CellTrees, CellTrees], values: tuple[Array, Array]) -> tuple[Array, Array]:
    """Trees of the left and their partners on the right, given a number per node that stands for its leaf."""
    free = [np.arange(len(side.roots)) for side in trees]
    found = [np.empty(0, dtype=np.int64)] * 2
    if len(free[0]) and len(free[1]):
        weight = [np.add.reduceat(value, side.roots) for side, value in zip(trees, values, strict=True)]
        for level in range(0 if _share_a_shape(trees, values) else 4, 5):
            checkpoint(len(values[0]) + len(values[1]))
            if level < 4:
                keys = [_hash(trees[i], _node_keys(trees[i], values[i], level))[free[i]] for i in (0, 1)]
                chosen = _by_key(keys, [weight[i][free[i]] for i in (0, 1)], whole_groups=level > 0)
            else:
                chosen = _by_likeness(trees, values, free)
            found = [np.concatenate([found[i], free[i][chosen[i]]]) for i in (0, 1)]
            free = [np.delete(free[i], chosen[i]) for i in (0, 1)]
            if not (len(free[0]) and len(free[1])):
                break
    order = np.argsort(found[0])
    return found[0][order], found[1][order]


def _share_a_shape(trees: tuple[CellTrees, CellTrees], values: tuple[Array, Array]) -> bool:
    """False if no key pairs any trees, as in two trainings. Asking saves time only where calls cost more than nodes."""
    if len(values[0]) + len(values[1]) > _FEW_NODES:
        return True
    left, right = (_hash(trees[i], _node_keys(trees[i], values[i], 3)).tolist() for i in (0, 1))
    return not set(left).isdisjoint(right)


def _node_keys(trees: CellTrees, value: Array, level: int) -> Array:
    """From strict to loose: tests and leaves, tests alone, tests but for the way of NaN, their axes."""
    tests, grid = np.maximum(trees.test, -1), trees.grid
    loosely = grid.test_axis + (grid.test_cut.astype(np.int64) << 32) * (level == 2)
    keys = (np.append(loosely, -1)[tests] if level >= 2 else tests).astype(np.uint64)
    return keys + (round32(value) + 0.0).view(np.uint64) if level == 0 else keys


def _hash(trees: CellTrees, keys: Array) -> Array:
    place = (np.arange(len(keys)) - np.repeat(trees.roots, trees.lengths)).astype(np.uint64)
    mixed = (keys ^ keys >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15) + place
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return np.add.reduceat(mixed ^ mixed >> np.uint64(32), trees.roots)


def _by_key(keys: list[Array], weights: list[Array], whole_groups: bool) -> tuple[Array, Array]:
    """Pair trees of one key in order of weight. With `whole_groups`, only where both sides have equally many."""
    joined = np.concatenate(keys)
    numbers, firsts = number_pairs(joined, joined)
    groups = np.split(numbers, [len(keys[0])])
    counts = [np.bincount(group, minlength=len(firsts)) for group in groups]
    shared = np.where(counts[0] == counts[1], counts[0], 0) if whole_groups else np.minimum(*counts)
    chosen = []
    for group, count, weight in zip(groups, counts, weights, strict=True):
        order = np.lexsort((weight, group))
        rank = np.arange(len(order)) - (np.cumsum(count) - count)[group[order]]
        chosen.append(order[rank < shared[group[order]]])
    return chosen[0], chosen[1]


def _by_likeness(
    trees: tuple[CellTrees, CellTrees], values: tuple[Array, Array], free: list[Array]
) -> tuple[Array, Array]:
    """Pair trees whose outputs on random points are close, the closest first."""
    if len(free[0]) == len(free[1]) == 1 or len(free[0]) * len(free[1]) > _MOST_DISTANCES:
        in_order = np.arange(min(len(free[0]), len(free[1])))
        return in_order, in_order
    points = trees[0].grid.random_points(_PROBES, np.random.default_rng(0))
    left, right = (values[i][trees[i].leaves(points)[free[i]]] for i in (0, 1))
    scale = max(np.abs(left).max(), np.abs(right).max()) or 1.0
    left, right = (((side - side.mean(axis=1, keepdims=True)) / scale).astype(np.float32) for side in (left, right))
    likeness = 2 * row_products(left, right)
    likeness /= (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) + np.float32(1e-30)
    pairs: dict[int, int] = {}
    for tree in np.argsort(-likeness.max(axis=1)).tolist():
        partner = int(likeness[tree].argmax())
        if likeness[tree, partner] >= _LEAST_LIKENESS:
            pairs[tree], likeness[:, partner] = partner, -1
    return np.array(list(pairs), dtype=np.int64), np.array(list(pairs.values()), dtype=np.int64)
