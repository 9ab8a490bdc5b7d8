"""Adds up look-alike trees before the search, so that its bounds do not count on leaves that exclude each other."""

from dataclasses import replace

import numpy as np

from dtbdd.space.arrays import Array, row_products
from dtbdd.trees.cell_trees import CellTrees, overlay
from ensembles.search.tree_sums import IntegerSum

GROWTH = 1.5  # A product may have this many times the nodes of its two trees. Larger ones slow the search.
ROUNDS = 6
FEWEST_NODES, MOST_NODES = 1_500, 500_000  # Merging would outlast a smaller search, or overrun a short budget.
BATCH, COLUMNS = 512, 509  # Trees are compared in batches, by tests hashed to so many columns.


def merged(total: IntegerSum) -> IntegerSum:
    """The same sum in fewer trees. Each of their leaves lies within one leaf of each tree that it replaces."""
    trees, value = total.trees, total.value
    for _ in range(ROUNDS if FEWEST_NODES <= len(value) <= MOST_NODES else 0):
        if len(trees.roots) < 2:
            break
        first, second = _look_alikes(trees)
        most = GROWTH * (trees.lengths[first] + trees.lengths[second])
        products, from_first, from_second, fit = overlay(trees, first, trees, second, most)
        if not fit.any():
            break
        alone = np.ones(len(trees.roots), bool)
        alone[first[fit]] = alone[second[fit]] = False
        rest = np.repeat(alone, trees.lengths)
        test = np.concatenate([products.test, trees.test[rest]])
        value = np.concatenate([value[from_first] + value[from_second], value[rest]])
        trees = CellTrees.of(trees.grid, test, test)
        if fit.sum() * 16 < len(alone):
            break
    return replace(total, trees=trees, value=value)


def _look_alikes(trees: CellTrees) -> tuple[Array, Array]:
    """Disjoint pairs of trees that have many tests in common, above all high up."""
    count, inner = len(trees.roots), np.flatnonzero(trees.test >= 0)
    tree = np.searchsorted(trees.roots, inner, side="right") - 1
    order = np.argsort(trees.test[trees.roots], kind="stable")
    place = np.argsort(order)[tree]
    column, weight = trees.test[inner] % COLUMNS, np.sqrt(trees.right[inner] - inner)
    pairs = []
    for start in range(0, count, BATCH):
        size, chosen = min(BATCH, count - start), (start <= place) & (place < start + BATCH)
        slots = (place[chosen] - start) * COLUMNS + column[chosen]
        profile = np.bincount(slots, weight[chosen], size * COLUMNS).reshape(size, COLUMNS).astype(np.float32)
        profile /= np.linalg.norm(profile, axis=1, keepdims=True) + 1e-9
        likeness = row_products(profile, profile)
        np.fill_diagonal(likeness, -1)
        for _ in range(4):
            best = likeness.argmax(axis=1)
            own = np.arange(size)
            mutual = np.flatnonzero((best[best] == own) & (own < best) & (likeness[own, best] > 0))
            pairs.append(order[start + np.stack([mutual, best[mutual]])])
            taken = np.concatenate([mutual, best[mutual]])
            likeness[taken] = likeness[:, taken] = -1
    first, second = np.concatenate(pairs, axis=1)
    return first, second
