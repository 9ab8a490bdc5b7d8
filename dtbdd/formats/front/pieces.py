"""A raw column's number line, cut into pieces on each of which a chain of steps is monotone.

Floats are handled as keys: whole numbers in the same order, where neighbours differ by one.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dtbdd.formats.front.column_steps import Step, Steps, Table, run
from dtbdd.space.arrays import Array
from dtbdd.space.values import ValueSet

_PROBES = 1024  # Per round of a search. So few cost no more than one.
_ROUGH_KEYS = 256  # How far from a cut a rough step is tried float by float.


@dataclass(frozen=True)
class Line:
    float32: bool

    def keys(self, values: Array) -> Array:
        bits = np.abs(values).astype(np.float32).view(np.int32) if self.float32 else np.abs(values).view(np.int64)
        return np.where(values < 0, -bits, bits).astype(np.int64)

    def values(self, keys: Array) -> Array:
        size = np.abs(keys).astype(np.int32).view(np.float32) if self.float32 else np.abs(keys).view(np.float64)
        return np.copysign(size, keys, dtype=np.float64)

    @cached_property
    def end(self) -> int:
        return int(self.keys(np.array([math.inf]))[0])

    def set_of(self, low: Array, high: Array, nan: bool = False) -> ValueSet:
        """The set of sorted runs of keys."""
        low, high = low[low <= high], high[low <= high]
        if not len(low):
            return ValueSet((), nan)
        gap = low[1:] > high[:-1] + 1
        lows, highs = self.values(low[np.append(True, gap)]), self.values(high[np.append(gap, True)])
        return ValueSet(tuple(zip(lows.tolist(), highs.tolist(), strict=True)), nan)


@dataclass(frozen=True, eq=False)
class Pieces:
    """The runs of keys, from `low` to `high`, that `steps` accept."""

    line: Line
    low: Array
    high: Array
    steps: Steps = ()

    @classmethod
    def whole(cls, line: Line) -> "Pieces":
        return cls(line, np.array([-line.end]), np.array([line.end]))

    def then(self, step: Step | Table) -> "Pieces":
        parts = self.divided(step.edges())
        steps = (*self.steps, step)
        kept = ~run(steps, self.line.values(parts.low))[1]
        return Pieces(self.line, parts.low[kept], parts.high[kept], steps)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """The outputs at both ends of each piece."""
        outputs = run(self.steps, self.line.values(np.concatenate([self.low, self.high])))[0]
        return outputs[: len(self.low)], outputs[len(self.low) :]

    def set_of(self, low: Array, high: Array) -> ValueSet:
        """The set of these runs. It takes in the rejected ends of the line that it touches, and so reads plainly."""
        low, high = low[low <= high], high[low <= high]
        low, high = (
            np.where(low == self.low[0], -self.line.end, low),
            np.where(high == self.high[-1], self.line.end, high),
        )
        return self.line.set_of(low, high)

    def divided(self, edges: Array) -> "Pieces":
        """Finer pieces, whose outputs lie on one side of each of the sorted `edges`."""
        if not len(edges):
            return self
        smooth = self.smooth_at(edges)
        piece, edge = smooth.crossings(edges)
        return smooth.cut_after(smooth.last_before(piece, edges[edge]))

    def smooth_at(self, edges: Array) -> "Pieces":
        """Pieces that are cut wherever a rough step turns back near one of the sorted `edges`."""
        if not any(step.rough for step in self.steps):
            return self
        piece, edge = self.crossings(edges)
        cuts, found = self.last_before(piece, edges[edge]), [np.empty(0, dtype=np.int64)]
        for start in range(0, len(cuts), _PROBES):
            part = slice(start, start + _PROBES)
            near = cuts[part, None] + np.arange(-_ROUGH_KEYS, _ROUGH_KEYS + 1)
            near = np.clip(near, self.low[piece[part], None], self.high[piece[part], None])
            below = self._outputs(near) <= edges[edge[part], None]
            turns = below[:, 1:] != below[:, :-1]
            found.append(near[:, :-1][turns & (turns.sum(axis=1, keepdims=True) > 1)])
        return self.cut_after(np.concatenate(found))

    def crossings(self, edges: Array) -> tuple[Array, Array]:
        """Each piece and each of the sorted `edges` such that the piece has outputs on both sides of the edge."""
        first, last = self.ends
        moving = np.flatnonzero((first != last) & (first == first))
        first, last = first[moving].astype(np.float64), last[moving].astype(np.float64)
        start, stop = np.searchsorted(edges, np.minimum(first, last)), np.searchsorted(edges, np.maximum(first, last))
        counts = stop - start
        return np.repeat(moving, counts), np.arange(counts.sum()) + np.repeat(stop - np.cumsum(counts), counts)

    def last_before(self, piece: Array, edges: Array) -> Array:
        """For each of some crossings, the last key of the piece whose output is on the side where the piece starts."""
        low, high = self.low[piece], self.high[piece]
        starts_below = self.ends[0][piece].astype(np.float64) <= edges
        while 4 * np.count_nonzero(low + 1 < high) > _PROBES:  # So many are quickest to halve, all at once.
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            before = (self._outputs(middle) <= edges) == starts_below
            low, high = np.where(before, middle, low), np.where(before, high, middle)
        while len(at := np.flatnonzero(low + 1 < high)):
            parts = max(2, _PROBES // len(at))
            width = (high[at] - low[at]).view(np.uint64)  # It can exceed the largest signed number.
            stride = np.maximum(width // np.uint64(parts), np.uint64(1))
            offsets = np.minimum(stride[:, None] * np.arange(parts + 1, dtype=np.uint64), width[:, None])
            probes = low[at, None] + offsets.view(np.int64)
            probes[:, -1] = high[at]
            crossed = (self._outputs(probes) <= edges[at, None]) != starts_below[at, None]
            first, rows = crossed.argmax(axis=1), np.arange(len(at))
            low[at], high[at] = probes[rows, first - 1], probes[rows, first]
        return low

    def _outputs(self, keys: Array) -> Array:
        values = self.line.values(keys.ravel())
        with np.errstate(all="ignore"):
            for step in self.steps:
                values = step.on(values)
        return values.reshape(keys.shape)

    def cut_after(self, keys: Array) -> "Pieces":
        if not len(keys):
            return self
        return replace(self, low=np.union1d(self.low, keys + 1), high=np.union1d(self.high, keys))
