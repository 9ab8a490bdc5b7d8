"""The ways to split a node on one column, as stacks of count tables.

`sums` has a line per distinct value at the node: its weight per class, then its number of rows.

Two-way splits try every partition of up to eight values. Beyond that they try each value alone and the cuts of the
values' order by class share, which holds the best partition for two classes and for regression. A two-way test tries
missing values on each side and alone; a multiway test gives them the default branch.
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.floats import MAX64

_MOST_VALUES_TRIED_IN_FULL = 8


class Test(NamedTuple):
    """A threshold on a number, or the values of a nominal column that take each branch."""

    threshold: float = 0.0
    missing_left: bool | None = None  # None if no row at the node has NaN.
    groups: tuple[Array, ...] | None = None  # Codes, with NaN for missing.


class Candidates(NamedTuple):
    tables: Array  # Candidates by branches by (classes, then rows).
    test: Callable[[int], Test]


def multiway(values: Array, sums: Array) -> Candidates:
    return Candidates(sums[None], lambda _: Test(groups=tuple(values[:, None])))


def two_way(values: Array, sums: Array, regression: bool) -> Candidates:
    """Every partition of a few values. Of many: each alone, and the cuts of their order by each class's share.

    That order holds the best partition for two classes and for regression.
    """
    count = len(values)
    if count <= _MOST_VALUES_TRIED_IN_FULL:
        subsets = _subsets(count)
        return Candidates(_pairs(subsets @ sums, sums), lambda at: _parted(values, subsets[at] > 0))
    shares = sums[:, 1:2] / sums[:, :1] if regression else sums[:, :-1] / sums[:, :-1].sum(axis=1, keepdims=True)
    commonest = np.argsort(-sums[:, : shares.shape[1]].sum(axis=0), kind="stable")[:_MOST_VALUES_TRIED_IN_FULL]
    orders = np.argsort(shares[:, commonest].T, axis=1, kind="stable")
    left = np.concatenate([sums, *(np.cumsum(sums[order], axis=0)[:-1] for order in orders)])

    def test(at: int) -> Test:
        order, last = divmod(at - count, count - 1)
        return _parted(values, np.isin(np.arange(count), at if at < count else orders[order, : last + 1]))

    return Candidates(_pairs(left, sums), test)


def thresholds(values: Array, sums: Array) -> Candidates:
    """Every midpoint, with NaN on the right and then on the left. `Rows.best_cuts` is the compiled twin."""
    left = np.cumsum(sums, axis=0)[:-1]
    plain, gaps = len(left), bool(np.isnan(values[-1]))

    def test(at: int) -> Test:
        low, high = values[at % plain : at % plain + 2].tolist()
        middle = MAX64 if np.isnan(high) else low / 2 + high / 2
        return Test(low if middle >= high or middle < low else middle, at >= plain if gaps else None)

    return Candidates(_pairs(np.concatenate([left, left[:-1] + sums[-1]]) if gaps else left, sums), test)


@functools.cache
def _subsets(count: int) -> Array:
    """One side of each partition, the small sides first."""
    sides = (side for size in range(1, count // 2 + 1) for side in itertools.combinations(range(count), size))
    return np.array(
        [[at in side for at in range(count)] for side in sides if 2 * len(side) < count or 0 in side], float
    )


def _pairs(left: Array, sums: Array) -> Array:
    tables = np.empty((len(left), 2, left.shape[1]))
    tables[:, 0], tables[:, 1] = left, sums.sum(axis=0) - left
    return tables


def _parted(values: Array, chosen: Array) -> Test:
    return Test(groups=(values[chosen], values[~chosen]))
