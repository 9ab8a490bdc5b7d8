"""The numbers that each column can take, and the intervals that bounds cut them into."""

import math
from collections.abc import Sequence

import numpy as np

from dtbdd.space import alike
from dtbdd.space.arrays import Array
from dtbdd.space.decimals import floor_decimal
from dtbdd.space.floats import floor32, round32, step64, widen
from dtbdd.space.scope import Column, Scope


class Lattice:
    """For each column: the float32s or float64s, perhaps only whole ones or those of few decimals, between its ends."""

    def __init__(self, scope: Scope, columns: Sequence[Column]) -> None:
        every = np.arange(len(columns))
        self.float32 = alike.each(columns, scope.is_float32)
        self.decimals = alike.each(columns, lambda column: -1 if column.decimals is None else column.decimals, np.int64)
        self.integer = alike.each(columns, lambda column: column.integer)
        holed = np.flatnonzero(alike.each(columns, lambda column: bool(column.holes))).tolist()
        self.holes = [(at, *hole) for at in holed for hole in columns[at].holes]
        self.low = self.ceil(every, alike.each(columns, lambda column: column.low, np.float64))
        self.high = self.floor(every, alike.each(columns, lambda column: column.high, np.float64))

    def floor(self, columns: Array, values: Array) -> Array:
        found, float32 = np.where(self.integer[columns], np.floor(values), values), self.float32[columns]
        if float32.any():
            found = np.where(float32, floor32(found), found)
        for decimals in set(self.decimals[self.decimals >= 0].tolist()):
            at = np.flatnonzero(self.decimals[columns] == decimals)
            exact = floor_decimal(np.where(float32[at], widen(values[at]), values[at]), decimals)
            found[at] = np.where(float32[at], round32(exact), exact)
        return found + 0.0

    def ceil(self, columns: Array, values: Array) -> Array:
        return 0.0 - self.floor(columns, -values)

    def cut(self, columns: Array, bounds: Array, among: Array) -> tuple[Array, Array, Array, Array]:
        """Cut each column marked in `among` after each of its bounds, keeping only intervals that hold a number.

        Returns where each column's intervals start, their low and high ends, and how many lie at or below each bound.
        """
        if not self.holes:
            return self._cut(columns, bounds, among)
        owners, lows, highs = map(np.array, zip(*self.holes, strict=True))
        start, low, high, below = self._cut(
            np.concatenate([columns, owners, owners]), np.concatenate([bounds, step64(lows, -math.inf), highs]), among
        )
        kept = np.ones(len(low), dtype=np.bool_)
        for owner, before, through in zip(owners, *below[len(bounds) :].reshape(2, -1), strict=True):
            kept[start[owner] + before : start[owner] + through] = False
        rank = np.append(0, np.cumsum(kept))
        return rank[start], low[kept], high[kept], rank[start[columns] + below[: len(bounds)]] - rank[start[columns]]

    def _cut(self, columns: Array, bounds: Array, among: Array) -> tuple[Array, Array, Array, Array]:
        tops = self.floor(columns, bounds)
        filled = np.flatnonzero((self.low <= self.high) & among)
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
