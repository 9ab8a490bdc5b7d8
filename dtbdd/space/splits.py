"""The tests that trees make: one at a time as `Split`, and in bulk as `Splits`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.floats import step64
from dtbdd.space.values import ValueSet


class Op(IntEnum):
    """How a split tests its feature. A multiway split is a CASE and then, on the no side, a chain of NEXT_CASE."""

    LE = 0
    LT = 1
    GT = 2
    GE = 3
    TRUE = 4  # A Boolean attribute holds. Its threshold is 0, and it acts as GT.
    IN = 5
    CASE = 6
    NEXT_CASE = 7


class Split(NamedTuple):
    """A two-way test on the feature at position `feature`."""

    op: Op
    feature: int
    threshold: float = 0.0
    members: ValueSet | None = None  # For IN and the cases; never holds NaN.
    missing: bool = False  # NaN takes the yes branch.

    @property
    def passing(self) -> ValueSet:
        """The values, after any cast or coding, that take the yes branch."""
        if self.members is not None:
            return ValueSet(self.members.intervals, self.missing)
        if self.op in (Op.LE, Op.GT, Op.TRUE):
            low = ValueSet.of([(-math.inf, self.threshold)])
        else:
            low = ~ValueSet.of([(self.threshold, math.inf)])
        return ValueSet((low if self.op <= Op.LT else ~low).intervals, self.missing)


@dataclass(frozen=True, eq=False)
class Splits:
    """A table of splits. From IN on, `threshold` holds a position in `sets`."""

    op: Array
    feature: Array
    threshold: Array
    missing: Array
    sets: tuple[ValueSet, ...] = ()

    def __post_init__(self) -> None:
        for name, dtype in ("op", np.uint8), ("feature", np.int32), ("threshold", np.float64), ("missing", np.bool_):
            object.__setattr__(self, name, frozen(getattr(self, name), dtype))
        if {column.shape for column in (self.op, self.feature, self.threshold, self.missing)} != {(self.op.size,)}:
            raise InputError("the arrays that describe the splits have unequal lengths")

    @classmethod
    def of(cls, splits: Iterable[Split]) -> "Splits":
        sets: dict[ValueSet, int] = {}
        rows = [
            (s.op, s.feature, s.threshold if s.members is None else sets.setdefault(s.members, len(sets)), s.missing)
            for s in splits
        ]
        op, feature, threshold, missing = np.array(rows, dtype=np.float64).reshape(-1, 4).T
        return cls(op, feature, threshold, missing, tuple(sets))

    @classmethod
    def join(cls, tables: Sequence["Splits"]) -> "Splits":
        """All rows of `tables`, in order."""
        starts = np.cumsum([0, *(len(table.sets) for table in tables)])
        thresholds = [np.where(t.op >= Op.IN, t.threshold + starts[i], t.threshold) for i, t in enumerate(tables)]
        return cls(
            np.concatenate([table.op for table in tables]),
            np.concatenate([table.feature for table in tables]),
            np.concatenate(thresholds),
            np.concatenate([table.missing for table in tables]),
            tuple(members for table in tables for members in table.sets),
        )

    def take(self, rows: Array) -> "Splits":
        return Splits(self.op[rows], self.feature[rows], self.threshold[rows], self.missing[rows], self.sets)

    def __len__(self) -> int:
        return len(self.op)

    def __getitem__(self, row: int) -> Split:
        op, feature, threshold = Op(self.op[row]), int(self.feature[row]), float(self.threshold[row])
        if op >= Op.IN:
            return Split(op, feature, 0.0, self.sets[int(threshold)], bool(self.missing[row]))
        return Split(op, feature, threshold, None, bool(self.missing[row]))

    def passes(self, rows: Array, seen: Array) -> Array:
        """Whether each split in `rows` says yes to each of the values `seen`."""
        yes = (seen <= self.bounds[rows, None]) == (self.op[rows, None] <= Op.LT)
        for place in np.flatnonzero(self.op[rows] >= Op.IN):
            yes[place] = self.sets[int(self.threshold[rows[place]])].holds(seen)
        return np.where(np.isnan(seen), self.missing[rows, None], yes)

    @cached_property
    def bounds(self) -> Array:
        """For each comparison, the largest value on its low side; NaN if that side is empty."""
        strict = (self.op == Op.LT) | (self.op == Op.GE)
        below = np.where(self.threshold == -math.inf, math.nan, step64(self.threshold, -math.inf))
        return frozen(np.where(strict, below, self.threshold), np.float64)

    @cached_property
    def set_intervals(self) -> tuple[Array, Array]:
        """Where each set's intervals start, and all intervals as rows of low and high."""
        starts = np.cumsum([0, *(len(members.intervals) for members in self.sets)])
        ends = np.array([interval for members in self.sets for interval in members.intervals]).reshape(-1, 2)
        return frozen(starts, np.int64), frozen(ends, np.float64)
