"""From a CSV file to a `Table`: find the delimiter and the header, and skip what is no data."""

import csv
import io
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from dtbdd import files, limits
from dtbdd.errors import InputError, UsageError
from dtbdd.space.headers import ROW_LABELS
from dtbdd.space.names import numbered
from dtbdd.tables.fields import is_missing, is_missing_number, is_number, number
from dtbdd.tables.text_table import Table
from dtbdd.text import counted

_DELIMITERS = "\t;|,"  # A comma is last, as it also occurs inside numbers.
_DECLARATION = re.compile(r'"?sep=(.)"?[ ,;\t]*\n', re.IGNORECASE)
_DASHES = frozenset(["-", "--", "–", "—"])
_SAMPLE = 200
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_OTHER_FORMATS = {b"PK\x03\x04": "a workbook or a zip file", b"\xd0\xcf\x11\xe0": "a workbook", b"PAR1": "Parquet"}


class _Record(NamedTuple):
    line: int
    fields: list[str]


def read_table(
    path: files.StrPath,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> Table:
    """The table in a CSV file. An option left at None is told from the content; the encoding is then Unicode."""
    if decimal not in (None, ".", ","):
        raise UsageError(f"the decimal mark is . or , and not {decimal!r}")
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise UsageError(f"the delimiter is one character or the word tab, not {delimiter!r}")
    with files.naming(path):
        text = _text(files.read_bytes(path), encoding)
        if declared := _DECLARATION.match(text):
            text, delimiter = text[declared.end() - 1 :], delimiter or declared[1]
        notes: list[str] = []
        delimiter = delimiter or _delimiter(text, notes)
        everything = list(_records(text, delimiter))
        records = _rectangle([record for record in everything if any(record.fields) or record.fields[1:]], notes)
        if header is None:
            header = _has_header(records)
            notes += [] if header else [f"line {records[0].line} is data, not a header: the columns are x0, x1, ..."]
        names = records[0].fields if header else numbered(len(records[0].fields))
        body = records[header:]
        if len(names) > 1 or any(is_number(record.fields[0]) for record in body):  # A lone word may be a value.
            body = [record for record in body if record.fields != names]  # Joined files repeat the header.
        if len(names) == 1:
            gaps = [r for r in everything if r.fields in ([], [""]) and r.line > (records[0].line if header else 0)]
            body = sorted(body + _missing_values(gaps, records, quoted='""' in text.split("\n"), notes=notes))
        if not body:
            raise InputError("there are no rows below the header")
        columns = list(zip(*(record.fields for record in body), strict=True))
        _refuse_units(body[0], columns)
        _refuse_totals(body[-1], columns)
        kept = _named_columns(names, columns, notes)
    lines = [record.line for record in body]
    names, columns = [names[at] for at in kept], [columns[at] for at in kept]
    return Table(os.fspath(path), tuple(names), columns, lines, delimiter, decimal, notes, header)


def _text(data: bytes, encoding: str | None) -> str:
    for magic, kind in _OTHER_FORMATS.items():
        if data.startswith(magic) and b"\0" in data:
            raise InputError(f"this is {kind}, not CSV; save the table as CSV")
    try:
        text = files.decode(data, encoding)
    except InputError as error:
        raise InputError(f"{error}, or name its encoding, as in --encoding cp1252") from error
    if "\0" in text:
        raise InputError(
            "not CSV text: it holds zero bytes; if it is text, name its encoding, as in --encoding utf-16-le"
        )
    return text.rstrip("\x1a")


def _records(text: str, delimiter: str) -> Iterator[_Record]:
    """Every row, without the spaces round its fields. An empty line has no fields."""
    # The extra line is swallowed only by a quote that never closes.
    reader = csv.reader(io.StringIO(text.removesuffix("\n") + "\n\x1a"), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if row and row[-1].endswith("\x1a"):
                if row != ["\x1a"]:
                    raise InputError(f"line {line}: a quote opens and never closes")
            else:
                yield _Record(line, [field.strip() for field in row])
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: a field is too long; does a quote open and never close?") from error


def _delimiter(text: str, notes: list[str]) -> str:
    best = max(_DELIMITERS, key=lambda candidate: _regularity(text, candidate))
    name, *below = (line.strip() for line in text[: 2**20].strip().split("\n")[:_SAMPLE])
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
        rows = (record.fields for record in _records(text[: 2**20], delimiter) if record.fields not in ([], [""]))
        widths.extend(map(len, itertools.islice(rows, _SAMPLE)))
    except InputError:
        widths.append(1)
    common = Counter(width for width in widths if width > 1).most_common(1)
    return (common[0][1] / len(widths), True) if common else (0.0, delimiter == ",")


def _rectangle(records: list[_Record], notes: list[str]) -> list[_Record]:
    """The rows from the header on, all of one width."""
    sample = list(itertools.islice((record for record in records if any(record.fields)), _SAMPLE))
    if not sample:
        raise InputError("there are no rows")
    widths = Counter(len(record.fields) for record in sample)
    width = max(widths, key=lambda width: (widths[width], width))
    limits.check(width, limits.FEATURES, "columns")
    filled = sorted(sum(map(bool, record.fields)) for record in sample)[len(sample) // 2]
    start = next((at for at, record in enumerate(records) if not _is_title(record.fields, width, filled)), 0)
    if any(any(record.fields) for record in records[:start]):
        notes.append(f"skipped the text above line {records[start].line}")
    first, kept, empty = records[start], [], []
    while len(first.fields) > width and not first.fields[-1]:
        first.fields.pop()
    width = len(first.fields)
    for record in records[start:]:
        fields = record.fields
        if width > 1 and not any(fields):
            empty.append(record.line)
        elif len(fields) == width or (len(fields) > width and not any(fields[width:])):
            del fields[width:]
            kept.append(record)
        elif not fields[0].startswith("#"):
            raise InputError(
                f"line {record.line} has {counted(len(fields), 'field')}, but line {first.line} has "
                f"{width}; remove notes from the table, and quote values that hold the delimiter"
            )
    if empty and empty[0] < kept[-1].line:
        notes.append(f"skipped rows whose fields are all empty, from line {empty[0]}")
    return kept


def _missing_values(gaps: list[_Record], filled: list[_Record], *, quoted: bool, notes: list[str]) -> list[_Record]:
    """Which `gaps` in a table of one column are rows. A missing value there is an empty line, or "" if `quoted`."""
    if quoted:
        kept = [gap for gap in gaps if gap.fields]
    elif [gap.line for gap in gaps] == [record.line + 1 for record in filled]:  # Every line end is doubled.
        kept = []
    elif kept := [gap for gap in gaps if gap.line < filled[-1].line]:
        notes.append(f"took empty lines as missing values, from line {kept[0].line}")
    if skipped := {gap.line for gap in gaps} - {gap.line for gap in kept}:
        notes.append(f'skipped empty lines, from line {min(skipped)}; write "" or NA for a missing value')
    return [_Record(gap.line, [""]) for gap in kept]


def _is_title(fields: list[str], width: int, filled: int) -> bool:
    """Whether a row is far emptier than a usual one, which has `filled` of `width` fields."""
    used = sum(map(bool, fields))
    if not used or (len(fields) != width and fields[0].startswith("#")):
        return True
    if len(fields) == width and (fields[-1] or all(is_number(field) for field in fields if field)):
        return False
    return used < filled and used <= max(2, filled // 2)


def _has_header(records: list[_Record]) -> bool:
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


def _refuse_units(first: _Record, columns: list[tuple[str, ...]]) -> None:
    """A row of units that says "none" with dashes would pass for missing values. Other units are no numbers."""
    dashes_only = len(columns) > 1 and set(first.fields) <= {"", *_DASHES}
    if dashes_only and len(columns[0]) > 1 and all(_DASHES.isdisjoint(column[1:]) for column in columns):
        raise InputError(
            f"line {first.line} holds only dashes, like a row of units; remove it, or write NA for missing"
        )


def _refuse_totals(last: _Record, columns: list[tuple[str, ...]]) -> None:
    at, text = next(((at, text) for at, text in enumerate(last.fields) if text), (0, ""))
    if _TOTAL.fullmatch(text) and columns[at].count(text) == 1 and len(columns[at]) > 2:
        raise InputError(f"line {last.line} holds totals, not data; remove it")


def _named_columns(names: list[str], columns: list[tuple[str, ...]], notes: list[str]) -> list[int]:
    kept: list[int] = []
    for at, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name not in ("", ROW_LABELS):
            kept.append(at)
        elif any(column):
            if kept:
                raise InputError(f"column {at + 1} holds values but has no name in the header")
            notes.append(f"skipped column {at + 1}, which has no name, as row labels")
    return kept
