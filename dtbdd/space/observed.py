"""What a table's columns are like, as the settings of a domain.

- Whole numbers and truth values get `min`, `max` and `integer`; past 2^24 also `decimals = 0`, as float32 skips some.
- Numbers of up to 10 decimals get `min`, `max` and `decimals`, and other numbers `min` and `max`, rounded outwards.
- Words, and a frame's categories, get `values`, if there are at most 500.
- Columns of 0 and 1 become a `one_hot` group, where neighbours or columns named alike have one 1 in each row.
- Each gets `missing`, and `infinite` if it has an infinity.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.decimals import ceil_decimal, floor_decimal, has_decimals
from dtbdd.space.domain import Domain, Range
from dtbdd.space.floats import MAX32, round32
from dtbdd.space.rows import absent_among
from dtbdd.space.values import as_value, value_order

_MOST_DECIMALS = 10
_MOST_DIGITS = 13  # Near 17, any float64 has few decimals by chance.
_MOST_LISTED = 500
_WHOLE_IN_FLOAT32 = 2**24
_SEPARATOR = re.compile(r"[_=:. -]")


def extent(values: Array) -> Range:
    """Whether values are missing; and the ends of an array of numbers, or the categories in an array of objects."""
    absent = absent_among(values)
    present, found = values[~absent], Range(missing=bool(absent.any()))
    if not len(present):
        return found
    if values.dtype == object:
        return replace(found, values=tuple(dict.fromkeys(map(as_value, present.tolist()))))
    return replace(found, min=float(present.min()), max=float(present.max()))


def drafted(columns: Iterable[tuple[str, Array | None]]) -> Domain:
    """A domain that admits every row. A column that is None holds neither numbers nor categories, and stays open."""
    names, features, flags = [], {}, {}
    for name, values in columns:  # One at a time, as together they may be large.
        names.append(name)
        if values is not None:
            features[name] = _range(values)
            if values.dtype != object and ((values == 0) | (values == 1)).all():
                flags[name] = values == 1
    groups = _one_hot_groups(list(features), flags)
    grouped = {name for members in groups.values() for name in members}
    features = {name: found for name, found in features.items() if name not in grouped}
    return Domain(columns=tuple(names), features=features, one_hot=groups)


def _range(values: Array) -> Range:
    found = extent(values)
    if found.values is not None:  # Very many are names or free text, of which the next table has others.
        few = len(found.values) <= _MOST_LISTED
        return replace(found, values=tuple(sorted(found.values, key=value_order)) if few else None)
    if found.min is None or found.max is None:
        return found
    finite = np.unique(values[np.isfinite(values)])
    size, decimals = float(np.abs(finite).max(initial=0)), _decimals(finite)
    found = replace(found, infinite=math.isinf(found.min) or math.isinf(found.max) or None)
    if decimals is None or size >= 2**53:
        found = replace(found, min=_outwards(values, -1), max=_outwards(values, 1))
    if decimals == 0:  # `integer` alone would let a float32 scope skip large ones.
        return replace(found, integer=True, decimals=0 if size > _WHOLE_IN_FLOAT32 else None)
    return replace(found, decimals=decimals)


def _decimals(finite: Array) -> int | None:
    if (finite == np.floor(finite)).all():
        return 0 if len(finite) else None
    numbers, size = finite.tolist(), float(np.abs(finite).max())
    telling = (count for count in range(1, _MOST_DECIMALS + 1) if size * 10**count < 10**_MOST_DIGITS)
    return next((count for count in telling if all(has_decimals(number, count) for number in numbers)), None)


def _outwards(values: Array, sign: int) -> float:
    """An end of few digits, beyond the values and their float32 casts."""
    end = float(np.nanmax(sign * values))
    if end == 0 or abs(end) > MAX32:
        return sign * end + 0.0
    end = math.nextafter(max(end, float(round32(end))), math.inf)
    decimals = max(0, 5 - math.floor(math.log10(abs(end))))
    return float(ceil_decimal(end, decimals) if sign > 0 else floor_decimal(-end, decimals))


def _one_hot_groups(names: list[str], flags: dict[str, Array]) -> dict[str, tuple[str, ...]]:
    groups: dict[str, tuple[str, ...]] = {}
    for members in _candidates(names, flags):
        if len(members) > 1 and flags.keys() >= set(members) and np.all(sum(flags[name] for name in members) == 1):
            shared = (stem for stem in _stems(members[0]) if all(member.startswith(stem) for member in members))
            name = max(shared, key=len, default="")[:-1] or "group"
            groups[name if name not in groups else f"{name} {len(groups) + 1} ({members[0]})"] = tuple(members)
            for member in members:
                del flags[member]
    return groups


def _stems(name: str) -> list[str]:
    return [name[: separator.end()] for separator in _SEPARATOR.finditer(name)]


def _candidates(names: list[str], flags: Mapping[str, Array]) -> Iterator[list[str]]:
    """Flags whose names start alike, and then runs of neighbours. The caller takes some out of `flags` meanwhile."""
    alike: dict[str, list[str]] = {}
    for name in flags:
        for stem in _stems(name):
            alike.setdefault(stem, []).append(name)
    yield from alike.values()
    for start, first in enumerate(names):
        if first not in flags:
            continue
        total, stop = np.zeros(len(flags[first])), start
        while stop < len(names) and names[stop] in flags and total.max() <= 1 and total.min() == 0:
            total, stop = total + flags[names[stop]], stop + 1
        yield names[start:stop]
