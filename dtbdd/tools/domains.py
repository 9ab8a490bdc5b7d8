"""A first draft of a domain, from a table."""

import math
import numbers
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.headers import ROW_LABELS
from dtbdd.space.names import numbered
from dtbdd.space.observed import drafted
from dtbdd.space.rows import absent_among, as_table
from dtbdd.space.values import spell
from dtbdd.tables import Table, fields, read_table


def domain_from_data(data: Any) -> Domain:
    table = read_table(data) if isinstance(data, str | os.PathLike) else data
    columns = list(_of_text(table) if isinstance(table, Table) else _of_objects(table))
    if not columns:
        raise InputError("the data has no columns")
    name, count = Counter(name for name, _ in columns).most_common(1)[0]
    if count > 1:
        place = f"{table.path}: " if isinstance(table, Table) else ""
        raise InputError(f"{place}two columns are named {spell(name)}")
    return drafted(dict(columns))


def _of_text(table: Table) -> Iterator[tuple[str, Array | None]]:
    for at, name in enumerate(table.names):
        texts = table.columns[at].samples
        if table.is_numeric(at) and all(fields.is_number(text) or fields.is_missing_number(text) for text in texts):
            yield name, table.numbers(at)
        else:
            yield name, _typed(table.values(at))


def _of_objects(data: Any) -> Iterator[tuple[str, Array | None]]:
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        data = {name: [row.get(name) for row in data] for name in dict.fromkeys(name for row in data for name in row)}
    if isinstance(data, Mapping):
        labels, columns = list(data), list(data.values())
    elif hasattr(data, "columns"):
        labels = list(data.columns)
        columns = [data.iloc[:, at] if hasattr(data, "iloc") else data[label] for at, label in enumerate(labels)]
    else:
        columns = list(as_table(data).T)
        labels = list(range(len(columns)))
    arrays = [np.asarray(column, dtype=object if isinstance(column, list | tuple) else None) for column in columns]
    if any(array.ndim != 1 or array.shape != arrays[0].shape for array in arrays):
        raise InputError("the data's columns are not lists of one length")
    if arrays and not len(arrays[0]):
        raise InputError("the data has no rows")
    names = numbered(len(labels)) if labels == list(range(len(labels))) else map(str, labels)
    for at, (name, column, array) in enumerate(zip(names, columns, arrays, strict=True)):
        if at or name != ROW_LABELS:
            categorical = hasattr(column, "cat") and hasattr(column, "iloc")
            yield name, _typed(np.asarray(column.astype(object)) if categorical else array, categorical)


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
