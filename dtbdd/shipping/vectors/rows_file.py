"""The rows as CSV, in the spellings that C, Java and Python all parse."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa

from dtbdd import deadline
from dtbdd.errors import UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value, spell
from dtbdd.text import csv_field

_PLAIN_INTEGERS = 1e9  # Arrow gives larger ones an exponent, which a port that reads integers would not take.
_ROWS_PER_BLOCK = 2**14  # A field takes several times more memory as an object than as text.


def csv_of(table: dict[str, Array], missing: str | None) -> str:
    columns = list(table.values())
    marks = [_word(_mark_of_missing(column, missing)) for column in columns]
    quoted = cache(_word)
    blocks = [",".join(map(_word, table))]
    for start in range(0, len(columns[0]), _ROWS_PER_BLOCK):
        rows = slice(start, start + _ROWS_PER_BLOCK)
        fields = [_fields(column[rows], mark, quoted) for column, mark in zip(columns, marks, strict=True)]
        blocks.append("\n".join(map(",".join, zip(*fields, strict=True))))
    return "\n".join([*blocks, ""])


def _mark_of_missing(column: Array, asked: str | None) -> str:
    """Never one that is a category or a label."""
    if column.dtype.kind == "f":
        return "NaN" if asked is None else asked
    values = set(column.tolist())
    if asked is None:
        marks = ("", "NaN", "nan", "NA", "null") if column.dtype == object else ("NaN",)
        return next((mark for mark in marks if mark not in values), "")
    if asked in values:
        raise UsageError(f"{asked!r} is a category or a label, so it cannot stand for a missing value")
    return asked


def _fields(column: Array, absent: str, quoted: Callable[[str], str]) -> list[str]:
    deadline.checkpoint(deadline.SMALL)
    if column.dtype.kind == "f":
        return _numbers(column, absent)
    return [quoted(value) if isinstance(value, str) else _number(value, absent) for value in column.tolist()]


def _numbers(column: Array, absent: str) -> list[str]:
    """Arrow finds the shortest digits that read back several times as fast as Python."""
    data = pa.py_buffer(np.ascontiguousarray(column, np.float64))  # `pa.array` would import pandas.
    texts: list[str] = pa.Array.from_buffers(pa.float64(), len(column), [None, data]).cast(pa.string()).to_pylist()
    for at in np.flatnonzero(~(np.abs(column) < _PLAIN_INTEGERS)).tolist():
        texts[at] = _number(float(column[at]), absent)
    return texts


def _number(value: Value, absent: str) -> str:
    return absent if value != value else spell(value).replace("inf", "Infinity")


def _word(text: str) -> str:
    return csv_field(text) if text else ""
