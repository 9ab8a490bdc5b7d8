"""Any column of a user's table, whether or not a model reads it."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.space.frames import EXACT_INTEGERS, Frame, as_frame, unmasked
from dtbdd.space.values import Value, as_value, is_absent, value_order
from dtbdd.tables import TextTable, fields

_ROWS_TO_TELL_NAMES = 200


def frame_of(data: Any) -> Frame | None:
    """`opened` rows as named columns, or None if they have no names. Reading them adds no notes to the user's table."""
    if (frame := as_frame(data)) is not None:
        return replace(frame, notes=[])
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        data = {name: [row.get(name) for row in data] for name in data[0]}
    if not isinstance(data, Mapping):
        return None
    given = [np.asarray(unmasked(own), dtype=None if hasattr(own, "dtype") else object) for own in data.values()]
    count = max((own.size for own in given), default=1)
    kept = {str(name): own.reshape(-1) for name, own in zip(data, given, strict=True) if own.size in (1, count)}
    return Frame(names=tuple(kept), columns=[np.broadcast_to(own, count) for own in kept.values()], count=count)


def column_values(frame: Frame, at: int) -> Array:
    """Numbers as float64, and anything else as objects: truth values and words. NaN is what is missing."""
    if frame.is_numeric(at):
        with suppress(InputError):  # As for amounts with a currency sign.
            return frame.numbers(at)
    given = frame.values(at) if isinstance(frame, TextTable) else frame.columns[at].astype(object)
    values = given.tolist()
    if not set(map(type, values)) <= {str}:
        values = [*map(_plain, values)]
    kinds = set(map(type, values))
    are_numbers = kinds <= {int, float} and frame.names[at] not in frame.categorical
    return np.array(values, dtype=np.float64 if are_numbers else object)


def exact_values(frame: Frame, at: int) -> Array:
    """As `column_values`, but integers that float64 would merge, such as long ids, stay Python's own, as objects."""
    values = column_values(frame, at)
    if values.dtype == object or not (np.abs(values) >= EXACT_INTEGERS).any():
        return values
    if isinstance(frame, TextTable):
        (cells, codes), decimal = frame.columns[at].coded, frame.decimal_of(at)
        given = np.array([fields.number(cell.word, decimal) for cell in cells], dtype=object)[codes]
    else:
        given = frame.columns[at].astype(object)
    pairs = zip(given.tolist(), values.tolist(), strict=True)
    return np.array([int(own) if isinstance(own, Integral) else rounded for own, rounded in pairs], dtype=object)


def _plain(value: Any) -> Value:
    """Dates and the like count as words."""
    if is_absent(value):
        return math.nan
    if isinstance(value, str | bytes | np.bool_) or (isinstance(value, Real) and math.isfinite(value)):
        return as_value(value)
    return str(value)


def names_its_rows(frame: Frame, at: int) -> bool:
    """Whether a file's column has another word in each row, which is slow to read and makes no group."""
    if not isinstance(frame, TextTable) or frame.count < _ROWS_TO_TELL_NAMES or frame.is_numeric(at):
        return False
    cells, codes = frame.columns[at].head.coded
    return len(cells) == len(codes)


def distinct_values(values: Array) -> list[Value]:
    """In order, without NaN."""
    return sorted((value for value in set(values.tolist()) if value == value), key=value_order)


def whole_if_possible(value: Value) -> Value:
    return int(value) if isinstance(value, float) and value.is_integer() else value
