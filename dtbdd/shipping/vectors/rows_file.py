"""The rows as CSV, in the spellings that C, Java and Python all parse."""

import numpy as np
import pyarrow as pa

from dtbdd import deadline
from dtbdd.errors import UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value, spell
from dtbdd.text import csv_field

_PLAIN_INTEGERS = 1e9  # Arrow gives larger ones an exponent, which a port that reads integers would not take.


def csv_of(table: dict[str, Array], missing: str | None) -> str:
    columns = []
    for column in table.values():
        deadline.checkpoint(deadline.SMALL)
        columns.append(_numbers(column, missing) if column.dtype.kind == "f" else _values(column, missing))
    lines = map(",".join, [map(_word, table), *zip(*columns, strict=True)])
    return "\n".join([*lines, ""])


def _numbers(column: Array, missing: str | None) -> list[str]:
    """Arrow finds the shortest digits that read back several times as fast as Python."""
    data = pa.py_buffer(np.ascontiguousarray(column, np.float64))  # `pa.array` would import pandas.
    texts: list[str] = pa.Array.from_buffers(pa.float64(), len(column), [None, data]).cast(pa.string()).to_pylist()
    absent = "NaN" if missing is None else _word(missing)
    for at in np.flatnonzero(~(np.abs(column) < _PLAIN_INTEGERS)).tolist():
        texts[at] = _field(float(column[at]), absent)
    return texts


def _values(column: Array, missing: str | None) -> list[str]:
    values = column.tolist()
    marks = ("", "NaN", "nan", "NA", "null") if column.dtype == object else ("NaN",)
    if missing is None:
        missing = next((mark for mark in marks if mark not in values), "")  # Not one that is a category.
    elif missing in values:
        raise UsageError(f"{missing!r} is a category or a label, so it cannot stand for a missing value")
    absent = _word(missing)
    return [_field(value, absent) for value in values]


def _field(value: Value, absent: str) -> str:
    if isinstance(value, str):
        return _word(value)
    return absent if value != value else spell(value).replace("inf", "Infinity")


def _word(text: str) -> str:
    return csv_field(text) if text else ""
