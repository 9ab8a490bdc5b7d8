"""Guess which groups of signed trees add up to nothing. A guess is never trusted: each group is proved afterwards.

- Fingerprints find up to four trees that cancel exactly. A fingerprint is a number modulo a prime that depends only on
  a tree's function, and adds up over trees. Sums of one or two are sorted and matched with their opposites; sums of two
  among up to 2,500 unmatched trees.
- Sketches find up to four that cancel but for rounding: the same matching, on a few random projections of each tree's
  values at random points.
- Linear relations find groups of any size, among up to 1,500 trees. The null space of the trees' values at random
  points falls into blocks, one per group.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dtbdd.checkers.fingerprints import PRIME
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees

_MOST_PAIRED = 2500  # Sums of two trees take quadratic memory.
_MOST_RELATED = 1500  # Linear relations take cubic time.
_NEIGHBOURS = 6
_SKETCH_POINTS = 256
_SKETCH_WIDTH = 6
_BATCH_CELLS = 2**22

Matcher = Callable[[Array, Array], Iterator[tuple[Array, Array]]]
"""Given two rows of trees, which columns cancel each other. Tree -1 is no tree."""


def by_fingerprint(prints: Array, budget: Budget) -> Iterator[Array]:
    """Disjoint groups of up to four trees whose fingerprints add up to zero."""
    return _small_groups(len(prints), partial(_opposite_prints, np.append(prints, np.uint64(0))), budget)


def by_sketch(trees: CellTrees, value: Array, noise: float, budget: Budget) -> Iterator[Array]:
    """Disjoint groups of up to four trees whose sum is constant at random points, give or take `noise` per tree."""
    mix = np.random.default_rng(0).normal(size=(_SKETCH_POINTS, _SKETCH_WIDTH)) / _SKETCH_POINTS**0.5
    sketches = _samples(trees, value, _SKETCH_POINTS, budget) @ mix
    padded = np.vstack([sketches, np.zeros(_SKETCH_WIDTH)]).T.copy()
    return _small_groups(len(sketches), partial(_opposite_sketches, padded, 4 * noise), budget)


def by_relation(trees: CellTrees, value: Array, noise: float, budget: Budget) -> list[Array]:
    """Disjoint groups of any size, such that each linear relation between the trees splits into one per group.

    That all trees add up to a constant is such a relation. If it holds, each group therefore adds up to a constant.
    """
    count = len(trees.roots)
    if not 2 < count <= _MOST_RELATED:
        return []
    samples = _samples(trees, value, 2 * count + _SKETCH_POINTS, budget)
    spread = samples.std(axis=1)
    varying = np.flatnonzero(spread > 4 * noise)
    if not len(varying):
        return []
    samples = samples[varying] / spread[varying, None]
    variances, directions = np.linalg.eigh(samples @ samples.T / samples.shape[1])
    blur = float(np.clip(4 * noise / np.median(spread[varying]), 1e-6, 1e-2))
    relations = directions[:, variances < blur**2]
    # The projection onto the relations has one block per group.
    linked = np.abs(relations @ relations.T) > min(10 * blur, 0.02)
    groups, free = [], linked.any(axis=1)
    while free.any():
        reached = fresh = np.arange(len(free)) == free.argmax()
        while (fresh := linked[fresh].any(axis=0) & free & ~reached).any():
            reached = reached | fresh
        free &= ~reached
        groups.append(varying[reached])
    return groups


def _samples(trees: CellTrees, value: Array, count: int, budget: Budget) -> Array:
    """Each tree's values at random points, less their mean."""
    generator, parts = np.random.default_rng(count), []
    batch = max(1, _BATCH_CELLS // (trees.grid.axes + len(trees.roots)))
    for done in range(0, count, batch):
        budget.check()
        parts.append(value[trees.leaves(trees.grid.random_points(min(batch, count - done), generator))])
    samples = np.hstack(parts)
    return samples - samples.mean(axis=1, keepdims=True)


def _small_groups(count: int, matcher: Matcher, budget: Budget) -> Iterator[Array]:
    """Meet in the middle: match single trees with each other, and then sums of two."""
    free = set(range(count))
    for paired in False, True:
        before = None
        while free and len(free) != before and not (paired and len(free) > _MOST_PAIRED):
            budget.check()
            before, trees = len(free), np.array([-1, *sorted(free)])
            upper, lower = np.triu_indices(len(trees), 1) if paired else (np.arange(len(trees)), 0 * trees)
            halves = np.stack([trees[upper], trees[lower]])
            matches = np.hstack([np.vstack([halves[:, i], halves[:, j]]) for i, j in matcher(*halves)])
            for match in matches.T[np.argsort((matches >= 0).sum(axis=0), kind="stable")].tolist():
                group = [tree for tree in match if tree >= 0]
                if group and len(set(group)) == len(group) and free.issuperset(group):
                    free.difference_update(group)
                    yield np.array(group)


def _opposite_prints(prints: Array, first: Array, second: Array) -> Iterator[tuple[Array, Array]]:
    keys = (prints[first] + prints[second]) % np.uint64(PRIME)
    order = np.argsort(keys)
    keys = keys[order]
    wanted = (np.uint64(PRIME) - keys) % np.uint64(PRIME)
    start = np.searchsorted(keys, wanted)
    asking = np.flatnonzero(keys[np.minimum(start, len(keys) - 1)] == wanted)
    # Among equal keys the k-th takes the k-th opposite, so that repeated trees all find partners at once.
    ties = np.searchsorted(keys, wanted[asking], side="right") - start[asking]
    yield order[asking], order[start[asking] + asking % ties]


def _opposite_sketches(sketches: Array, slack: float, first: Array, second: Array) -> Iterator[tuple[Array, Array]]:
    keys = sketches[0][first] + sketches[0][second]
    order = np.argsort(keys)
    keys, first, second = keys[order], first[order], second[order]
    nearest = np.searchsorted(keys, -keys)
    for offset in range(-_NEIGHBOURS // 2, _NEIGHBOURS // 2):
        other = np.clip(nearest + offset, 0, len(keys) - 1)
        one = np.flatnonzero(np.abs(keys + keys[other]) <= slack)
        other = other[one]
        for row in sketches[1:]:
            close = np.abs(row[first[one]] + row[second[one]] + row[first[other]] + row[second[other]]) <= slack
            one, other = one[close], other[close]
        yield order[one], order[other]
