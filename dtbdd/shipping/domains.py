"""A first draft of a domain, from a table."""

import contextlib
import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.frames import as_frame, unmasked
from dtbdd.space.headers import is_row_labels
from dtbdd.space.names import numbered
from dtbdd.space.observed import drafted
from dtbdd.space.rows import absent_among, as_table
from dtbdd.space.values import spell
from dtbdd.tables import Table, TextTable, fields, opened


def domain_from_data(data: Any) -> Domain:
    table = opened(data)
    with table.naming_lines() if isinstance(table, Table) else contextlib.nullcontext():
        columns = _of_text(table.without_spacers()) if isinstance(table, TextTable) else _of_objects(table)
        return drafted(_distinct(columns))


def _distinct(columns: Iterator[tuple[str, Array | None]]) -> Iterator[tuple[str, Array | None]]:
    names = set[str]()
    for name, values in columns:
        if name in names:
            raise InputError(f"two columns are named {spell(name)}")
        names.add(name)
        yield name, values
    if not names:
        raise InputError("the data has no columns")


def _of_text(table: TextTable) -> Iterator[tuple[str, Array | None]]:
    for at, name in enumerate(table.names):
        numbers = _numbers(table, at)
        yield name, _words(table, at) if numbers is None else numbers


def _numbers(table: TextTable, at: int) -> Array | None:
    """None for words, or for amounts such as 12%. One stray word or error cell does not make words of numbers."""
    try:
        numbers = table.numbers(at, "; correct it, or leave the column open with --ignore")
    except InputError:
        if table.is_numeric(at) and not any(map(fields.is_decorated_number, table.columns[at].samples)):
            raise
        return None
    return numbers if not np.isnan(numbers).all() or table.is_numeric(at) else None


def _words(table: TextTable, at: int) -> Array | None:
    values = table.values(at)
    distinct = np.array(list(dict.fromkeys(values)), dtype=object)  # Only flags are needed row by row.
    return _typed(distinct if any(isinstance(value, str) for value in distinct) else values)


def _of_objects(data: Any) -> Iterator[tuple[str, Array | None]]:
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        data = {name: [row.get(name) for row in data] for name in dict.fromkeys(name for row in data for name in row)}
    categorical = frozenset[str]()
    if isinstance(data, Mapping):
        names, columns = [*map(str, data)], [*map(unmasked, data.values())]
        names = numbered(len(data)) if list(data) == list(range(len(data))) else names
    elif (frame := as_frame(data)) is not None:
        names, categorical = list(frame.names) if frame.has_header else numbered(len(frame.names)), frame.categorical
        pairs = zip(frame.names, frame.columns, strict=True)
        columns = [column.astype(object) if name in categorical else column for name, column in pairs]
        categorical = frozenset(name for name, own in zip(names, frame.names, strict=True) if own in categorical)
    else:
        columns = list(as_table(data).T)
        names = numbered(len(columns))
    arrays = [np.asarray(column, dtype=object if isinstance(column, list | tuple) else None) for column in columns]
    if any(array.ndim != 1 or array.shape != arrays[0].shape for array in arrays):
        raise InputError("the data's columns are not lists of one length")
    if arrays and not len(arrays[0]):
        raise InputError("the data has no rows")
    for name, array in zip(names, arrays, strict=True):
        if not is_row_labels(name):
            yield name, _typed(array, name in categorical)


def _typed(values: Array, categorical: bool = False) -> Array | None:
    """Numbers as float64, categories as objects, and None for anything else, such as dates."""
    if values.dtype.kind in "biuf":
        return values.astype(np.float64)
    if values.dtype.kind not in "OUST":
        return None
    values = values.astype(object)
    absent = absent_among(values)
    present = values[~absent].tolist()
    if not categorical and all(isinstance(value, numbers.Real | np.bool_) for value in present):
        return np.where(absent, math.nan, values).astype(np.float64)
    plain = (
        isinstance(v, str | bytes | np.bool_) or (isinstance(v, numbers.Real) and math.isfinite(v)) for v in present
    )
    return values if all(plain) else None
