"""Fingerprints of trees: numbers that depend only on the function that a tree computes.

Each cell has a random weight modulo a prime, and each axis's weights sum to 1. A point weighs the product of its
cells, and a fingerprint is the sum over points of value times weight, which takes one pass over the leaves.
Fingerprints add up over trees and over disjoint boxes. Unequal ones prove that two functions differ; equal ones are
only a hint.
"""

import numpy as np
from numpy.typing import ArrayLike

from dtbdd.checkers import _fingerprints
from dtbdd.errors import InternalError
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.grid import Grid
from dtbdd.trees.cell_trees import CellTrees

PRIME = 2**61 - 1


class Weights:
    """Random weights for the cells of a grid. Only fingerprints under the same weights can be compared."""

    def __init__(self, grid: Grid, seed: int = 0) -> None:
        self.grid = grid
        # Each axis has its running totals, from 0 before its first cell to 1 after its last.
        self._start = np.concatenate([[0], np.cumsum(grid.sizes + 1, dtype=np.int64)])
        self._below = np.random.default_rng(seed).integers(2, PRIME, self._start[-1], dtype=np.uint64)
        self._below[self._start[:-1]], self._below[self._start[1:] - 1] = 0, 1

    def of_leaves(self, trees: CellTrees, box: Box | None = None) -> Array:
        """Per node: at a leaf, the weight of the points (of `box`) that reach it; elsewhere 0."""
        weights = _fingerprints.leaf_weights(box or Box(self.grid), trees, self._below, self._start)
        if weights is None:  # About one chance in 2^61 per node.
            raise InternalError("the random weights of some cells add up to zero")
        return weights

    def fingerprints(self, trees: CellTrees, values: ArrayLike, box: Box | None = None) -> Array:
        """Each tree's fingerprint (within `box`), as uint64 below PRIME. Add them as Python integers, modulo PRIME.

        `values` has an integer or a finite float per node, or a row of them; then each tree gets a row too.
        """
        numbers, weights = residues(values), self.of_leaves(trees, box)
        if len(numbers) != len(weights):
            raise ValueError("fingerprints need one value per node")
        columns = [
            _fingerprints.sums(_fingerprints.products(weights, frozen(column, np.uint64)), trees.roots)
            for column in (numbers.T if numbers.ndim == 2 else [numbers])
        ]
        return np.stack(columns, axis=1) if numbers.ndim == 2 else columns[0]


def residues(values: ArrayLike) -> Array:
    """Integers or finite floats modulo PRIME, as uint64. Exact sums of values become sums of residues."""
    values = np.asarray(values)
    if values.dtype == np.uint64:
        return values % np.uint64(PRIME)
    if values.dtype.kind != "f":
        return (values.astype(np.int64) % PRIME).astype(np.uint64)
    fraction, exponent = np.frexp(values.astype(np.float64).ravel())
    digits = residues(np.ldexp(fraction, 53).astype(np.int64))
    powers = np.uint64(1) << ((exponent - 53) % 61).astype(np.uint64)  # 2^61 is 1.
    return _fingerprints.products(digits, powers).reshape(values.shape)
