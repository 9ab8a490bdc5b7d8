"""From a CSV file to a `Table`: find the delimiter and the header, and skip what is no data."""

import itertools
import os
import re
from collections import Counter

import numpy as np

from dtbdd import files, limits
from dtbdd.errors import InputError, UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.headers import ROW_LABELS
from dtbdd.space.names import numbered
from dtbdd.tables.column import Column
from dtbdd.tables.fields import is_missing, is_missing_number, is_number, number
from dtbdd.tables.records import Record, Records, parse
from dtbdd.tables.text_table import Table
from dtbdd.text import counted

_DELIMITERS = "\t;|,"  # A comma is last, as it also occurs inside numbers.
_DECLARATION = re.compile(r'"?sep=(.)"?[ ,;\t]*\n', re.IGNORECASE)
_DASHES = frozenset(["-", "--", "–", "—"])
_SAMPLE = 200
_SAMPLE_BYTES = 2**20
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_OTHER_FORMATS = {b"PK\x03\x04": "a workbook or a zip file", b"\xd0\xcf\x11\xe0": "a workbook", b"PAR1": "Parquet"}


def read_table(
    path: files.StrPath,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_empty_rows: bool = False,
) -> Table:
    """The table in a CSV file. An option left at None is told from the content; the encoding is then Unicode."""
    if decimal not in (None, ".", ","):
        raise UsageError(f"the decimal mark is . or , and not {decimal!r}")
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise UsageError(f"the delimiter is one character or the word tab, not {delimiter!r}")
    with files.naming(path):
        data = _utf8(files.read_bytes(path), encoding)
        head = data[:_SAMPLE_BYTES].decode(errors="ignore")
        if declared := _DECLARATION.match(head):
            data, delimiter = data[data.index(b"\n") :], delimiter or declared[1]
        notes: list[str] = []
        delimiter = delimiter or _delimiter(head, notes)
        records = Records(data, delimiter)
        kept, width, empty = _rectangle(records, notes, skip_empty_rows)
        top = [Record(line, fields[:width]) for line, fields in map(records.__getitem__, kept[:_SAMPLE])]
        if header is None:
            header = _has_header(top)
            notes += [] if header else [f"line {top[0].line} is data, not a header: the columns are x0, x1, ..."]
        names, body = top[0].fields if header else numbered(width), kept[header:]
        columns = records.columns(body, width)
        rows = body
        if width > 1 or any(map(is_number, columns[0].samples)):  # A lone word may be a value.
            rows = np.delete(body, _rows_like(names, columns))  # Joined files repeat the header.
        if width == 1:
            gaps = np.flatnonzero((records.filled == 0) & (records.widths <= 1))
            gaps, quoted = gaps[gaps > (kept[0] if header else -1)], re.search(rb'(?m)^""$', data) is not None
            rows = np.sort(np.append(rows, _missing_values(records, gaps, kept, quoted=quoted, notes=notes)))
        if not len(rows):
            raise InputError("there are no rows below the header")
        columns = columns if np.array_equal(rows, body) else records.columns(rows, width)
        lines = records.lines[rows]
        _refuse_units(lines[0], columns)
        _refuse_totals(lines[-1], columns)
        named = _named_columns(names, columns, notes)
    names, columns = [names[at] for at in named], [columns[at] for at in named]
    return Table(
        path=os.fspath(path),
        names=tuple(names),
        columns=columns,
        count=len(lines),
        lines=lines,
        delimiter=delimiter,
        decimal=decimal,
        notes=notes,
        has_header=header,
        empty_lines=empty,
    )


def _utf8(data: bytes, encoding: str | None) -> bytes:
    """The file's text in UTF-8, with plain line feeds."""
    for magic, kind in _OTHER_FORMATS.items():
        if data.startswith(magic) and b"\0" in data:
            raise InputError(f"this is {kind}, not CSV; save the table as CSV")
    try:
        data = files.recode(data, encoding)
    except InputError as error:
        raise InputError(f"{error}, or name its encoding, as in --encoding cp1252") from error
    if b"\0" in data:
        raise InputError(
            "not CSV text: it holds zero bytes; if it is text, name its encoding, as in --encoding utf-16-le"
        )
    if b"\x1a" in data:  # DOS ends files so.
        data = data.rstrip(b"\x1a").replace(b"\n\x1a\n", b"\n\n")
    return data if data.endswith(b"\n") else data + b"\n"


def _delimiter(text: str, notes: list[str]) -> str:
    best = max(_DELIMITERS, key=lambda candidate: _regularity(text, candidate))
    name, *below = (line.strip() for line in text.strip().split("\n")[:_SAMPLE])
    lone_name = best == "," and "," not in name and not is_number(name)
    numbers = (is_missing_number(line) or number(line, ",") is not None for line in below)
    if lone_name and any("," in line for line in below) and all(numbers):
        notes.append("took the commas as decimal marks in one column; --delimiter , takes them as separators")
        return ";"
    return best


def _regularity(text: str, delimiter: str) -> tuple[float, bool]:
    """The share of the first rows that `delimiter` cuts into the same number of fields."""
    widths: list[int] = []
    try:
        rows = (record.fields for record in parse(text, delimiter) if record.fields not in ([], [""]))
        widths.extend(map(len, itertools.islice(rows, _SAMPLE)))
    except InputError:
        widths.append(1)
    common = Counter(width for width in widths if width > 1).most_common(1)
    return (common[0][1] / len(widths), True) if common else (0.0, delimiter == ",")


def _rectangle(records: Records, notes: list[str], skip: bool) -> tuple[Array, int, tuple[int, ...]]:
    """The records from the header on, the width that they all have, and the lines with only delimiters among them."""
    sample = [records[at].fields for at in np.flatnonzero(records.filled)[:_SAMPLE]]
    if not sample:
        raise InputError("there are no rows")
    widths = Counter(map(len, sample))
    width = max(widths, key=lambda width: (widths[width], width))
    limits.check(width, limits.FEATURES, "columns")
    filled = sorted(sum(map(bool, fields)) for fields in sample)[len(sample) // 2]
    counts = (records.filled > 0) | (records.widths > 1)
    headers = (at for at in np.flatnonzero(records.filled) if not _is_title(records[at].fields, width, filled))
    start = next(headers, counts.argmax())
    if records.filled[:start].any():
        notes.append(f"skipped the text above line {records.lines[start]}")
    counts[:start] = False
    width = int(min(records.widths[start], max(width, records.filled[start])))
    empty = counts & (records.filled == 0) & (width > 1)
    fits = counts & ~(empty & skip) & (records.filled <= width) & (records.widths >= width)
    for line, fields in map(records.__getitem__, np.flatnonzero(counts & ~empty & ~fits)):
        if not fields[0].startswith("#"):
            raise InputError(
                f"line {line} has {counted(len(fields), 'field')}, but line {records.lines[start]} has "
                f"{width}; remove notes from the table, and quote values that hold the delimiter"
            )
    if not len(kept := np.flatnonzero(fits)):
        raise InputError("there are no rows")
    if empty.any() and not skip:
        notes.append(f"all is missing in line {records.lines[empty.argmax()]}; --skip-empty-rows leaves such rows out")
    return kept, width, tuple(records.lines[empty].tolist())


def _rows_like(fields: list[str], columns: list[Column]) -> Array:
    rows = np.array(columns[0].find(fields[0]), dtype=np.int64)
    for text, column in zip(fields[1:], columns[1:], strict=True):
        rows = rows[column.take(rows).find(text)] if len(rows) else rows
    return rows


def _missing_values(records: Records, gaps: Array, filled: Array, *, quoted: bool, notes: list[str]) -> Array:
    """Which `gaps` in a table of one column are rows. A missing value there is an empty line, or "" if `quoted`."""
    if quoted:
        kept = gaps[records.widths[gaps] > 0]
    elif np.array_equal(records.lines[gaps], records.lines[filled] + 1):  # Every line end is doubled.
        kept = gaps[:0]
    elif len(kept := gaps[gaps < filled[-1]]):
        notes.append(f"took empty lines as missing values, from line {records.lines[kept[0]]}")
    if len(skipped := records.lines[np.setdiff1d(gaps, kept)]):
        notes.append(f'skipped empty lines, from line {skipped[0]}; write "" or NA for a missing value')
    return kept


def _is_title(fields: list[str], width: int, filled: int) -> bool:
    """Whether a row is far emptier than a usual one, which has `filled` of `width` fields."""
    used = sum(map(bool, fields))
    if not used or (len(fields) != width and fields[0].startswith("#")):
        return True
    if len(fields) == width and (fields[-1] or all(is_number(field) for field in fields if field)):
        return False
    return used < filled and used <= max(2, filled // 2)


def _has_header(records: list[Record]) -> bool:
    first, below = records[0].fields, [record.fields for record in records[1:_SAMPLE]]
    words = [(at, text) for at, text in enumerate(first) if not (is_number(text) or is_missing(text))]
    if not any(map(is_number, first)):
        return True
    if first in ([str(at) for at in range(len(first))], ["", *map(str, range(len(first) - 1))]):
        # These are the names that pandas gives to unnamed columns, but they could be a row too.
        if not first[0] or any("." in text for row in below for text in row):
            return True
        raise InputError(f"line {records[0].line} can be a header or a row of numbers; give --header or --no-header")
    if any(is_number(row[at]) for at, _ in words for row in below):
        return True
    fractions = any(is_number(text) and not text.isdigit() for text in first)
    return not fractions and not all(any(row[at] == text for row in below) for at, text in words)


def _refuse_units(line: int, columns: list[Column]) -> None:
    """A row of units that says "none" with dashes would pass for missing values. Other units are no numbers."""
    dashes_only = len(columns) > 1 and len(columns[0]) > 1 and all(c[0] in ("", *_DASHES) for c in columns)
    if dashes_only and all(_DASHES.isdisjoint(column.take(slice(1, None)).samples) for column in columns):
        raise InputError(f"line {line} holds only dashes, like a row of units; remove it, or write NA for missing")


def _refuse_totals(line: int, columns: list[Column]) -> None:
    column = next((column for column in columns if column[-1]), columns[0])
    if _TOTAL.fullmatch(column[-1]) and len(column.find(column[-1])) == 1 and len(column) > 2:
        raise InputError(f"line {line} holds totals, not data; remove it")


def _named_columns(names: list[str], columns: list[Column], notes: list[str]) -> list[int]:
    kept: list[int] = []
    for at, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name not in ("", ROW_LABELS):
            kept.append(at)
        elif any(column.samples):
            if kept:
                raise InputError(f"column {at + 1} holds values but has no name in the header")
            notes.append(f"skipped column {at + 1}, which has no name, as row labels")
    return kept
