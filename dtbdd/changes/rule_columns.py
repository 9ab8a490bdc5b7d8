"""The columns of a user's rows as rules see them, and a condition on one of them."""

import math
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.conditions import among, any_of, between, flag
from dtbdd.space.floats import MAX64
from dtbdd.space.values import Value, spell


@dataclass(frozen=True)
class Attribute:
    """A column of the scope, or unless it `is_read` by a model, the table's column of this name.

    With `categories`, rules see a value's position among them, and -1 for any other.
    """

    name: str
    column: int
    categories: tuple[Value, ...] | None = None  # As the rows hold them, which may be as codes.
    names: tuple[Value, ...] = ()  # What to call each.
    boolean: bool = False
    is_read: bool = True

    def seen(self, values: Array) -> Array:
        """Finite numbers and NaN."""
        if self.categories is None:
            return np.clip(values, -MAX64, MAX64)
        places = {value: float(place) for place, value in enumerate(self.categories)}
        seen = np.fromiter(map(places.get, values.tolist(), repeat(-1.0)), np.float32, len(values))
        seen[values != values] = math.nan
        return seen


@dataclass(frozen=True)
class Condition:
    """The numbers from `low` to `high`, or else `members`, or if `negated` all but those; and NaN if `missing`."""

    attribute: Attribute
    low: float = -MAX64
    high: float = MAX64
    members: tuple[float, ...] | None = None
    negated: bool = False
    missing: bool = False

    def holds(self, seen: Array) -> Array:
        if self.members is None:
            inside = (self.low <= seen) & (seen <= self.high)
        else:
            inside = np.isin(seen, self.members) != self.negated
        return np.where(np.isnan(seen), self.missing, inside)

    def _named(self, members: Any) -> list[Value]:
        return [self.attribute.names[int(at)] for at in members] if self.attribute.names else [*members]

    def to_dict(self) -> dict[str, Any]:
        """As a region's. A negated set has the data's other categories as `values`, and its own as `except`."""
        found: dict[str, Any] = {"ranges": [[self.low, self.high]]}
        if self.members is not None and self.negated:
            others = sorted(set(range(len(self.attribute.names))).difference(self.members))
            found = {"values": self._named(others), "except": self._named(self.members)}
        elif self.members is not None:
            found = {"values": self._named(self.members)}
        return found | {"missing": self.missing}

    def __str__(self) -> str:
        name = spell(self.attribute.name)
        if self.members is None:
            words = [range_text(name, self.low, self.high)]
        elif not self.members:
            words = [f"{name} is not NaN"] if self.negated else []
        elif self.attribute.boolean and len(self.members) == 1:
            words = [flag(name, bool(self._named(self.members)[0]) != self.negated)]
        else:
            words = [among(name, self._named(self.members), not self.negated)]
        return any_of(words + ([f"{name} is NaN"] if self.missing else []))


def range_text(name: str, low: float, high: float) -> str:
    """Both ends are in. An end at the largest float is none."""
    if low == high:
        return f"{name} = {spell(low)}"
    start, stop = ((spell(end), "<=") if abs(end) < MAX64 else None for end in (low, high))
    return between(name, start, stop) if start or stop else f"{name} is not NaN"
