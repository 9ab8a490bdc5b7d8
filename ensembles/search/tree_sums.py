"""Sums of trees as the search takes them, and their restatement in integers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.grid import Grid
from dtbdd.trees.cell_trees import CellTrees

BITS = 57  # The leaves of a point add up to less than 2^BITS, which leaves int64 room for prices.
BEYOND = 2 ** (BITS + 1)


@dataclass(frozen=True, eq=False)
class Sum:
    """The constant plus, for each tree, the value of the leaf reached. `value` has an entry for every node."""

    trees: CellTrees
    value: Array
    constant: float = 0.0


class Peak(NamedTuple):
    """The maximum lies between `lower` and `upper`. Sum number `which` reaches `lower` at `point`."""

    lower: float
    upper: float
    point: Array
    which: int


def exactly_at(total: Sum, point: Array) -> Fraction:
    leaves = total.trees.leaves(point[None])[:, 0]
    ratios = [value.as_integer_ratio() for value in [float(total.constant), *total.value[leaves].tolist()]]
    common = max(denominator for _, denominator in ratios)  # Each is a power of two.
    return Fraction(sum(numerator * (common // denominator) for numerator, denominator in ratios), common)


@dataclass(frozen=True, eq=False)
class IntegerSum:
    """A sum scaled to whole units, each leaf rounded up. All totals of leaves are multiples of `step`."""

    trees: CellTrees
    value: Array
    constant: Fraction
    unit: Fraction
    step: int

    @classmethod
    def of(cls, total: Sum) -> "IntegerSum":
        trees = total.trees
        value = np.where(trees.test < 0, np.asarray(total.value, np.float64), 0.0)
        if not (np.isfinite(value).all() and math.isfinite(total.constant)):
            raise InputError("a sum to be searched has a value that is not finite")
        largest = np.maximum.reduceat(np.abs(value), trees.roots) if len(value) else value
        exponent = math.frexp(largest.max(initial=0))[1]
        with np.errstate(under="ignore"):
            # 2^-20 covers the rounding of adding up to 2^33 trees.
            shift = BITS - exponent - math.frexp(np.ldexp(largest, -exponent).sum() * (1 + 2**-20))[1]
            whole = np.ceil(np.ldexp(value, shift)).astype(np.int64)
        whole[(value > 0) & (whole == 0)] = 1  # Scaling underflowed.
        return cls(trees, whole, Fraction(total.constant), Fraction(2) ** -shift, int(np.gcd.reduce(whole)) or 1)

    @property
    def top(self) -> int:
        """The total of each tree's best leaf."""
        leaves = np.where(self.trees.test < 0, self.value, -BEYOND)
        return int(np.maximum.reduceat(leaves, self.trees.roots).sum()) if len(leaves) else 0

    def real(self, bound: int) -> Fraction:
        """The most that the sum can be if its leaves total at most `bound`."""
        return bound // self.step * self.step * self.unit + self.constant

    def least_above(self, level: Fraction) -> int:
        """The least total of leaves that takes the sum above `level`."""
        return _clipped(((level - self.constant) // (self.unit * self.step) + 1) * self.step)

    @property
    def least_for_zero(self) -> int:
        """The least total of leaves at which the sum is not negative."""
        return _clipped(-(self.constant // (self.unit * self.step)) * self.step)


def _clipped(total: int) -> int:
    return max(-BEYOND, min(total, BEYOND))


@dataclass(frozen=True, eq=False)
class Forest:
    """The trees of some integer sums, end to end, as the compiled code reads them."""

    grid: Grid
    test: Array
    right: Array
    roots: Array
    value: Array
    sum_of: Array  # Per tree.
    offsets: Array  # Per sum, a whole constant.

    @classmethod
    def of(cls, sums: Sequence[IntegerSum], offsets: Sequence[int]) -> "Forest":
        parts = [total.trees for total in sums]
        starts = np.cumsum([0, *(len(part.test) for part in parts[:-1])], dtype=np.int32)
        return cls(
            parts[0].grid,
            np.concatenate([part.test for part in parts]),
            np.concatenate([part.right + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.roots + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([total.value for total in sums]),
            frozen(np.repeat(np.arange(len(parts)), [len(part.roots) for part in parts]), np.int32),
            frozen(offsets, np.int64),
        )

    @property
    def spare_axes(self) -> Array:
        """Whether each axis has one loose cell, which these tests treat as they do some ordered cell.

        So it is with NaN in a LightGBM model that saw none. A search that keeps such a cell splits much worse.
        """
        grid = self.grid
        if not (grid.loose == 1).any():
            return np.zeros(grid.axes, np.bool_)
        used = np.unique(self.test[self.test >= 0])
        used = used[grid.loose[grid.test_axis[used]] == 1]
        goes_left = (grid.masks[grid.test_mask[used]] & np.uint64(1)).astype(bool)
        lowest, stop = np.zeros(grid.axes, np.int32), grid.ordered.copy()
        np.maximum.at(lowest, grid.test_axis[used[~goes_left]], grid.test_cut[used[~goes_left]])
        np.minimum.at(stop, grid.test_axis[used[goes_left]], grid.test_cut[used[goes_left]])
        return np.asarray((grid.loose == 1) & (lowest < stop))

    def total_at(self, point: Array) -> int:
        """The total of all leaves that the point reaches."""
        trees = CellTrees(self.grid, self.test, self.right, self.roots, self.test)
        return int(self.value[trees.leaves(point[None])].sum())
