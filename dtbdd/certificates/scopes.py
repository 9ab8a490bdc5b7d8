"""A scope as a certificate states it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from dtbdd.certificates.checker import SIDES, Json
from dtbdd.checkers.result import strict
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.features import Feature, Kind
from dtbdd.space.floats import MAX32
from dtbdd.space.values import Value
from ensembles.formats.catboost_hash import HashedFeature


def scope_of(cells: Cells, frame: str | None = None) -> Json:
    """The frames and the inputs. One model's stand for both sides."""
    scope = cells.scope
    hot = {column: number for number, columns in enumerate(scope.groups.values()) for column in columns}
    inputs = []
    for index, column in enumerate(scope.columns):
        entry: Json = dict(zip(SIDES, (column.positions[0], column.positions[-1]), strict=True))
        entry |= {"one_hot": hot[index]} if index in hot else _values(cells, index)
        inputs.append(entry | ({"by_code": True} if column.by_code else {}))
    return {"frames": frame or scope.domain.dtype or "float64", "inputs": inputs}


def _values(cells: Cells, index: int) -> Json:
    scope, column = cells.scope, cells.columns[index]
    features, axis = scope.features(column.positions), cells.column_axis[index]
    entry: Json = {"missing": True} if column.missing else {}
    if column.values is not None:
        listed = (value for value in cells.listed[index] if value == value)
        return entry | {"values": [_named(value, features, column.unseen, column.by_code) for value in listed]}
    single = scope.is_float32(column)
    low, high = column.low, column.high
    if single:
        low, high = (end if math.isinf(end) else min(max(end, -MAX32), MAX32) for end in (low, high))
    numbers = {"type": "float32" if single else "float64", "min": strict(low), "max": strict(high)}
    decimals = 0 if column.integer else column.decimals
    if column.kind is Kind.NOMINAL and decimals == 0:  # A listed value is in scope even if it is no integer.
        lows = cells.low[cells.start[axis] : cells.start[axis + 1]]
        extra = lows[cells.lattice.floor(np.full(len(lows), index), lows) < lows].tolist()
        entry |= {"values": extra} if extra else {}
    return entry | {"numbers": numbers | ({} if decimals is None else {"decimals": decimals})}


def _named(value: Value, features: list[Feature], unseen: Value | None, by_code: bool) -> Json:
    """The checker computes no hashes, so a model that goes by them is given a value under its own name for it."""
    if value == unseen and not by_code and all(f.code_of(value) not in range(len(f.codes)) for f in features):
        return None
    names: list[Any] = [value] * len(features)
    for side, feature in enumerate(features):
        if isinstance(feature, HashedFeature) and feature.categories is not None and value not in feature.codes:
            code = feature.code_of(value)
            names[side] = feature.categories[int(code)] if code is not None and code >= 0 else None
    return names[0] if names[0] == names[-1] else names


def window_scopes(cells: Cells, low: Array, high: Array, frame: str | None) -> Iterator[tuple[int, Json]]:
    """For each distinct window, from a row of `low` cells to that of `high` ones: its number, and its scope."""
    whole = scope_of(cells, frame)
    for window in np.sort(np.unique(np.hstack([low, high]), axis=0, return_index=True)[1]).tolist():
        ends = zip(low[window, cells.column_axis].tolist(), high[window, cells.column_axis].tolist(), strict=True)
        inputs = zip(range(len(whole["inputs"])), whole["inputs"], ends, strict=False)
        yield window, whole | {"inputs": [_within(cells, index, entry, *own) for index, entry, own in inputs]}


def _within(cells: Cells, index: int, entry: Json, first: int, last: int) -> Json:
    """An input with only these cells."""
    kept = {key: entry[key] for key in (*SIDES, "by_code") if key in entry}
    if index in cells.listed:
        column, values = cells.columns[index], cells.listed[index][first : last + 1]
        features = cells.scope.features(column.positions)
        named = [_named(value, features, column.unseen, column.by_code) for value in values if value == value]
        return kept | {"values": named} | ({"missing": True} if len(named) < len(values) else {})
    start = cells.start[cells.column_axis[index]]
    lows, highs = (ends[start + first : start + last + 1] for ends in (cells.low, cells.high))
    kept |= {"missing": True} if np.isnan(lows).any() else {}
    if np.isnan(lows).all() or lows[0] in entry.get("values", ()):
        return kept | {"values": lows[lows == lows].tolist()}
    ends = {"min": strict(float(np.nanmin(lows))), "max": strict(float(np.nanmax(highs)))}
    return kept | {"numbers": entry["numbers"] | ends}
