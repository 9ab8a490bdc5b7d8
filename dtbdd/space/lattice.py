"""The numbers that each column can take, and the intervals that bounds cut them into."""

import math

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.decimals import floor_decimal
from dtbdd.space.floats import floor32, round32, step64, widen
from dtbdd.space.scope import Scope


class Lattice:
    """For each column: the float32s or float64s, perhaps only whole ones or those of few decimals, between its ends."""

    def __init__(self, scope: Scope) -> None:
        self.float32 = np.array([*map(scope.is_float32, scope.columns)], dtype=np.bool_)
        self.decimals = np.array([-1 if c.decimals is None else c.decimals for c in scope.columns], dtype=np.int64)
        self.integer = np.array([column.integer for column in scope.columns], dtype=np.bool_)
        self.holes = [(at, *hole) for at, column in enumerate(scope.columns) for hole in column.holes]
        every = np.arange(len(scope.columns))
        self.low = self.ceil(every, np.array([column.low for column in scope.columns]))
        self.high = self.floor(every, np.array([column.high for column in scope.columns]))

    def floor(self, columns: Array, values: Array) -> Array:
        found, float32 = np.where(self.integer[columns], np.floor(values), values), self.float32[columns]
        if float32.any():
            found = np.where(float32, floor32(found), found)
        for decimals in set(self.decimals.tolist()) - {-1}:
            at = np.flatnonzero(self.decimals[columns] == decimals)
            exact = floor_decimal(np.where(float32[at], widen(values[at]), values[at]), decimals)
            found[at] = np.where(float32[at], round32(exact), exact)
        return found + 0.0

    def ceil(self, columns: Array, values: Array) -> Array:
        return 0.0 - self.floor(columns, -values)

    def cut(self, columns: Array, bounds: Array) -> tuple[Array, Array, Array, Array]:
        """Cut each column after each of its bounds, keeping only intervals that hold a number.

        Returns where each column's intervals start, their low and high ends, and how many lie at or below each bound.
        """
        if not self.holes:
            return self._cut(columns, bounds)
        owners, lows, highs = map(np.array, zip(*self.holes, strict=True))
        start, low, high, below = self._cut(
            np.concatenate([columns, owners, owners]), np.concatenate([bounds, step64(lows, -math.inf), highs])
        )
        kept = np.ones(len(low), dtype=np.bool_)
        for owner, before, through in zip(owners, *below[len(bounds) :].reshape(2, -1), strict=True):
            kept[start[owner] + before : start[owner] + through] = False
        rank = np.append(0, np.cumsum(kept))
        return rank[start], low[kept], high[kept], rank[start[columns] + below[: len(bounds)]] - rank[start[columns]]

    def _cut(self, columns: Array, bounds: Array) -> tuple[Array, Array, Array, Array]:
        tops = self.floor(columns, bounds)
        filled = np.flatnonzero(self.low <= self.high)
        inside = np.flatnonzero((tops >= self.low[columns]) & (tops < self.high[columns]))
        owner, top = np.concatenate([columns[inside], filled]), np.concatenate([tops[inside], self.high[filled]])
        order = np.argsort(top)
        small = len(self.low) < 2**16  # NumPy sorts 16-bit keys by radix.
        order = order[np.argsort(owner[order].astype(np.uint16 if small else np.int64), kind="stable")]
        owner, top = owner[order], top[order]
        new = np.ones(len(order), dtype=np.bool_)
        new[1:] = (owner[1:] != owner[:-1]) | (top[1:] != top[:-1])
        interval = np.empty(len(order), dtype=np.int64)
        interval[order] = np.cumsum(new) - 1
        owner, high = owner[new], top[new]
        start = np.searchsorted(owner, np.arange(len(self.low) + 1))
        low = self.ceil(owner, step64(np.roll(high, 1), math.inf))
        low[start[filled]] = self.low[filled]
        below = np.where(tops >= self.high[columns], np.diff(start)[columns], 0)
        below[inside] = interval[: len(inside)] - start[columns[inside]] + 1
        return start, low, high, below
