"""What can be done to one column, and running it forwards."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.space.floats import MAX64, step64
from dtbdd.space.stages import Fact
from dtbdd.space.values import Value, ValueSet

INFINITE = ValueSet.points([-math.inf, math.inf])
MISSING = ValueSet(nan=True)


class Fate(Enum):
    KEEP = "keep"
    REJECT = "reject"


KEEP, REJECT = Fate.KEEP, Fate.REJECT


@dataclass(frozen=True, eq=False)
class Step:
    """A function of one number, in its library's own arithmetic. Without `apply`, it only rejects.

    `apply` gets float64 values, NaN and infinities among them, does its own casts, and treats -0 as 0. Between two
    neighbours among the `special` values and the infinities, it must be monotone, either way, or else all NaN.
    `facts` are the fitted constants that causes name; see `dtbdd.space.stages`.
    """

    name: str
    apply: Callable[[Array], Array] | None = None
    special: Sequence[float] = ()
    rejects: ValueSet = field(default_factory=ValueSet)  # The inputs on which the library raises.
    facts: Mapping[str, Fact] = field(default_factory=dict)
    rough: bool = False  # Monotone only up to a few last digits, as a library's log or exp is.

    @property
    def keeps_numbers(self) -> bool:
        return self.apply is None and not self.rejects & ValueSet(((-MAX64, MAX64),))

    def edges(self) -> Array:
        special = () if self.apply is None else (-math.inf, math.inf, *self.special)
        return edges_of([*self.rejects.intervals, *((value, value) for value in special)])

    def __call__(self, values: Array) -> tuple[Array, Array]:
        """The outputs, and which of `values` are rejected."""
        if values.dtype == object and self.keeps_numbers:
            return values, (values != values) & self.rejects.nan
        numbers = as_numbers(values, self.name)
        return self.on(numbers), self.rejects.holds(numbers)

    def on(self, numbers: Array) -> Array:
        return numbers if self.apply is None else np.asarray(self.apply(numbers), dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Table:
    """A look-up of words or numbers, by exact match. An output is a word, a number, NaN, `KEEP` or `REJECT`."""

    name: str
    listed: Mapping[Value, Value | Fate] = field(default_factory=dict)
    other: Value | Fate = REJECT  # For what is not listed.
    missing: Value | Fate = REJECT  # For NaN.
    facts: Mapping[str, Fact] = field(default_factory=dict)
    rough = False

    @property
    def keeps_numbers(self) -> bool:
        return not self.listed and self.other is KEEP

    def edges(self) -> Array:
        return edges_of([(key, key) for key in self.listed if not isinstance(key, str)])

    def __call__(self, values: Array) -> tuple[Array, Array]:
        given = values.tolist()
        fates = [self.missing if value != value else self.listed.get(value, self.other) for value in given]
        outputs = [
            value if fate is KEEP else math.nan if fate is REJECT else fate
            for value, fate in zip(given, fates, strict=True)
        ]
        return column_of(outputs), np.array([fate is REJECT for fate in fates], dtype=np.bool_)

    def on(self, numbers: Array) -> Array:
        if self.keeps_numbers and not np.isnan(numbers).any():
            return numbers
        return self(numbers)[0]


Steps = tuple[Step | Table, ...]


class Origin(NamedTuple):
    """Where a feature of the inner model comes from: a raw column, or else a constant, and the steps after it."""

    column: int | None
    steps: Steps = ()
    constant: Value = 0.0

    def then(self, *steps: Step | Table) -> "Origin":
        return self._replace(steps=self.steps + steps)


def run(steps: Steps, values: Array) -> tuple[Array, Array]:
    """What `steps` make of a column of `values`, and which of these they reject."""
    rejected = np.zeros(len(values), dtype=np.bool_)
    with np.errstate(all="ignore"):
        for step in steps:
            values, refused = step(values)
            rejected |= refused
    return values, rejected


def column_of(values: Sequence[Any]) -> Array:
    """float64, unless there are words."""
    return np.array(values, dtype=object if any(isinstance(value, str) for value in values) else np.float64)


def as_numbers(values: Array, reader: str) -> Array:
    if values.dtype == object and any(isinstance(value, str) for value in values.tolist()):
        raise UnsupportedError(f"{reader} is given words and reads them as numbers, which is not modelled")
    return values.astype(np.float64, copy=False)


def edges_of(intervals: Sequence[tuple[float, float]]) -> Array:
    """The bounds b such that the tests `x <= b` tell these intervals from the rest."""
    lows, highs = np.array(intervals, dtype=np.float64).reshape(-1, 2).T
    return np.unique(np.concatenate([step64(lows[lows > -math.inf], -math.inf), highs[highs < math.inf]]))
