"""Sets of float64 values, and the values that users write: numbers, words and truth values."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.space.floats import widen
from dtbdd.text import quoted

Value = bool | int | float | str
"""A label or a category. As in Python, `false` equals 0 and `true` equals 1."""

MISSING_MARKS = frozenset(["", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"])
"""What a table's text, in lower case, has in place of a value."""

_PLAIN_WORD = re.compile(r"[^\W\d][\w.+-]*")


def is_missing_mark(text: str) -> bool:
    """Python's None is one, while none is a word like any other."""
    return text.lower() in MISSING_MARKS or text == "None"


def is_absent(value: Any) -> bool:
    if type(value) is str:  # By far the most common, and the quickest to tell.
        return False
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def absent_among(values: Array) -> Array:
    if values.dtype.kind in "biuf":
        return np.asarray(values != values)
    return np.array([*map(is_absent, values.tolist())], dtype=np.bool_)


def nones_among(values: Array) -> Array:
    return np.array([value is None for value in values.tolist()], dtype=np.bool_)


def as_value(thing: Any) -> Value:
    """A plain Python value for a label or category that a library stores."""
    if isinstance(thing, np.generic):
        thing = thing.item()
    if isinstance(thing, bytes):
        return thing.decode(errors="backslashreplace")
    if isinstance(thing, bool | int | str) or (isinstance(thing, float) and math.isfinite(thing)):
        return thing
    raise UnsupportedError(f"the label or category {thing!r} is not a finite number, a word or a truth value")


def value_order(value: Value) -> tuple[bool, Any]:
    """The sort key under which a tie goes to the lowest label: numbers first, then words."""
    return isinstance(value, str), value


def spell(value: Value) -> str:
    """A value or a name as the notation writes it: quoted unless it reads back bare, control characters escaped."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, str):
        return repr(value).removesuffix(".0")
    if _PLAIN_WORD.fullmatch(value) and value.lower() not in ("true", "false", "majority"):
        return value
    return quoted(value)


@dataclass(frozen=True)
class ValueSet:
    """Closed intervals of float64, sorted and not touching, and perhaps NaN. Make one with `of` or `points`."""

    intervals: tuple[tuple[float, float], ...] = ()
    nan: bool = False

    @classmethod
    def of(cls, intervals: Iterable[tuple[float, float]], nan: bool = False) -> "ValueSet":
        merged: list[tuple[float, float]] = []
        for low, high in sorted((float(low) + 0.0, float(high) + 0.0) for low, high in intervals if low <= high):
            if merged and low <= math.nextafter(merged[-1][1], math.inf):
                merged[-1] = merged[-1][0], max(high, merged[-1][1])
            else:
                merged.append((low, high))
        return cls(tuple(merged), nan)

    @classmethod
    def points(cls, values: Iterable[float], nan: bool = False) -> "ValueSet":
        return cls.of(((value, value) for value in values), nan)

    def __bool__(self) -> bool:
        return bool(self.intervals) or self.nan

    def __contains__(self, value: float) -> bool:
        if math.isnan(value):
            return self.nan
        after = bisect_right(self.intervals, (value, math.inf))
        return after > 0 and value <= self.intervals[after - 1][1]

    def __invert__(self) -> "ValueSet":
        gaps, start = [], -math.inf
        for low, high in self.intervals:
            if low > -math.inf:
                gaps.append((start, math.nextafter(low, -math.inf)))
            start = math.nextafter(high, math.inf)
        if not self.intervals or self.intervals[-1][1] < math.inf:
            gaps.append((start, math.inf))
        return ValueSet.of(gaps, not self.nan)

    def __or__(self, other: "ValueSet") -> "ValueSet":
        return ValueSet.of(self.intervals + other.intervals, self.nan or other.nan)

    def __and__(self, other: "ValueSet") -> "ValueSet":
        common, ours, theirs = [], 0, 0
        while ours < len(self.intervals) and theirs < len(other.intervals):
            (low, high), (other_low, other_high) = self.intervals[ours], other.intervals[theirs]
            if max(low, other_low) <= min(high, other_high):
                common.append((max(low, other_low), min(high, other_high)))
            ours, theirs = ours + (high <= other_high), theirs + (other_high <= high)
        return ValueSet(tuple(common), self.nan and other.nan)

    def holds(self, values: Array) -> Array:
        """Membership of each of `values`."""
        if not self.intervals:
            return np.isnan(values) & self.nan
        lows, highs = np.array(self.intervals).T
        last = np.searchsorted(lows, values, side="right") - 1
        return np.where(np.isnan(values), self.nan, (last >= 0) & (values <= highs[last]))


def before_cast(values: ValueSet) -> ValueSet:
    """The numbers that a cast to float32 puts among `values`."""
    lows, highs = np.array(values.intervals).reshape(-1, 2).T
    return ValueSet.of(zip(-widen(-lows), widen(highs), strict=True), values.nan)


def value_text(value: Value | None) -> str:
    if value is None:
        return "None"
    return "NaN" if isinstance(value, float) and math.isnan(value) else spell(value)
