"""Arrow cuts CSV text into fields. This keeps what it would drop: which fields were quoted, and each row's line."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dtbdd import limits
from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.table_files import LINE_END, count_lines
from dtbdd.tables.column import marked, strings_of, taken
from dtbdd.tables.fields import Cell
from dtbdd.text import counted

_LAST = "\0"  # A row that is added at the end, and that only an open quote swallows.
_STAND_IN = "\x1f"  # For a delimiter of several bytes.
_LEAST_BYTES_PER_COLUMN = 2**13
_PIECES_PER_RELEASE = 16


class Layout(NamedTuple):
    delimiter: str
    line: int  # Where the rows start.
    width: int  # The fields that a row must have.
    usual: int  # Those that most rows do have, as more that are empty may follow.
    first: int  # The line of the header, or else of the first row with values.
    pads: bool = False  # The spaces round bare fields are no part of them.


class Block(NamedTuple):
    columns: list[Any]
    lines: Array
    blank: Array  # The rows that are an empty line.
    empty: Array  # Those, and the rows of empty fields.


def marking_quotes(data: bytes, delimiter: str, more: bool = False) -> bytes:
    """Text whose fields, once parsed, still have their outer quotes, and three for each other one. See `Cell.of`."""
    if b'"' not in data:
        return data
    mark, doubled, escaped = re.escape(delimiter).encode(), rb'"(?:[^"]++|"")*+"', rb'"(?:[^"\\]++|\\[\s\S])*+"'

    def fits(field: bytes, text: bytes) -> bool:
        bare = rb'(?:(?!%s)[^"\r\n])*+' % mark
        return bool(re.fullmatch(rb"(?:(?: *+%s|%s) *?(?:%s|[\r\n]))*+" % (field, bare, mark), text))

    # Spark and R's write.table escape with a backslash. If `more` is to come, the last quote may yet close.
    if _has_quote_after(b"\\", data) and fits(escaped, data):
        is_usual = fits(doubled, data) or (more and fits(doubled, data + b'"\n'))
        if not is_usual:
            data = re.sub(escaped, lambda field: re.sub(rb'\\(\\)|\\(")', rb"\1\2\2", field[0]), data)
    if delimiter != " " and _has_quote_after(b" ", data):
        data = re.sub(rb"(?:\A|(?<=%s)|(?<=[\r\n])) *(%s)" % (mark, doubled), rb"\1", data)
    return data.replace(b'"', b'"""')


def _has_quote_after(byte: bytes, data: bytes) -> bool:
    """Several times as fast as `in`."""
    codes = np.frombuffer(data, np.uint8)
    return byte in data and bool(((codes[:-1] == ord(byte)) & (codes[1:] == ord('"'))).any())


def first_records(text: str, delimiter: str, skipinitialspace: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Lines and their fields, however many each has, to find the layout from. `blocks` names any fault."""
    reader, line = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=skipinitialspace), 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error:
        return


def blocks(pieces: Iterator[bytes], layout: Layout) -> Iterator[Block]:
    """The rows from the layout's line on."""
    line, data, wanted = layout.line, next(pieces), layout.usual * _LEAST_BYTES_PER_COLUMN
    data = LINE_END.split(data, line - 1)[-1] if line > 1 else data
    for count, piece in enumerate(itertools.chain(pieces, [b""])):
        if count % _PIECES_PER_RELEASE == 0 or not piece:  # What Arrow frees lies between the cells that are kept.
            pa.default_memory_pool().release_unused()
        if len(data) >= wanted or not piece:
            table, misfits, starts, closed = _parsed(data, layout, line, more=bool(piece))
            if closed:
                yield _block(table, misfits, starts[:-1], data, layout)
                line, data, wanted = int(starts[-1]), b"", layout.usual * _LEAST_BYTES_PER_COLUMN
            elif piece and len(data) < limits.LINE_CHARACTERS:
                wanted = 2 * len(data)
            else:
                raise InputError(f"line {starts[-1]}: a quote opens and never closes")
        data += piece


def _parsed(data: bytes, layout: Layout, line: int, more: bool) -> tuple[Any, dict[int, str], Array, bool]:
    """The records of the usual width, the others by their number, the line of each, and whether all quotes close."""
    misfits: dict[int, str] = {}

    def keep(row: Any) -> str:
        misfits[row.number - 1] = row.text.replace(mark, layout.delimiter)
        return "skip"

    mark, names = layout.delimiter if layout.delimiter.isascii() else _STAND_IN, [*map(str, range(layout.usual))]
    text = marking_quotes(data, layout.delimiter, more)
    text = text if mark == layout.delimiter else text.replace(layout.delimiter.encode(), mark.encode())
    if text.startswith(codecs.BOM_UTF8):  # Arrow drops one, but here it belongs to a word.
        text = codecs.BOM_UTF8 + text
    text += mark.join([_LAST] * layout.usual).encode()
    quoting = {"quote_char": '"', "newlines_in_values": True} if b'"' in data else {"quote_char": False}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
        pyarrow.csv.ParseOptions(delimiter=mark, ignore_empty_lines=False, invalid_row_handler=keep, **quoting),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    )
    if mark != layout.delimiter:
        table = pa.table([pc.replace_substring(own, mark, layout.delimiter) for own in table.columns], names)
    spans = np.ones(len(table) + len(misfits), np.int32)
    if b'"' in data and count_lines(data) + 1 != len(spans):  # Some quoted word has several lines.
        inner = (pc.count_substring_regex(own, LINE_END.pattern).combine_chunks() for own in table.columns)
        spans[np.delete(np.arange(len(spans)), [*misfits])] += np.sum([*map(np.from_dlpack, inner)], axis=0)
        spans[[*misfits]] = [len(LINE_END.findall(own.encode())) + 1 for own in misfits.values()]
    closed = len(spans) - 1 not in misfits and table.column(0)[-1].as_py() == _LAST == table.column(-1)[-1].as_py()
    return table[:-1], misfits, line + np.cumsum(spans, dtype=np.int32) - spans, closed


def _block(table: Any, misfits: dict[int, str], lines: Array, data: bytes, layout: Layout) -> Block:
    columns, records = [own.chunk(0) for own in table.columns], np.delete(np.arange(len(lines)), [*misfits])
    mended = {at: row for at, text in misfits.items() if (row := _mended(text, int(lines[at]), layout))}
    if mended:
        records = np.append(records, [*mended])
        added = map(strings_of, zip(*mended.values(), strict=True))
        columns = [taken(pa.concat_arrays(pair), records.argsort()) for pair in zip(columns, added, strict=True)]
        records.sort()
    empty = rows_like([""] * len(columns), columns)
    blank = empty.copy()
    if empty.any():
        texts, sign = data.splitlines(), b'"' if layout.width == 1 else layout.delimiter.encode()
        blank[empty] = [sign not in texts[at] for at in (lines[records[empty]] - lines[0]).tolist()]
    return Block(columns, lines[records], blank, empty)


def _mended(text: str, line: int, layout: Layout) -> list[str]:
    """A row with more or fewer empty fields at its end, or nothing for a comment."""
    row = next(first_records(text, layout.delimiter), (0, [text]))[1]
    words = [Cell.of(field).word for field in row]
    if not any(words) or (len(row) >= layout.width and not any(words[layout.width :])):
        return [*row, *[""] * layout.usual][: layout.usual]
    if words[0].startswith("#"):
        return []
    advice = "remove notes from the table, and quote values that hold the delimiter"
    if '\\"' in text:
        advice = 'a quote after a backslash may be Spark\'s escape; write the file with the option escape="\\""'
    raise InputError(
        f"line {line} has {counted(len(row), 'field')}, but line {layout.first} has {layout.width}; {advice}"
    )


def rows_like(words: list[str], columns: list[Any]) -> Array:
    """Which rows say `words`, but for quotes and spaces."""
    rows, found = None, np.zeros(len(columns[0]), np.bool_)
    for word, column in zip(words, columns, strict=True):
        cells = pc.utf8_trim(column if rows is None else taken(column, rows), ' \t"\xa0\ufeff')
        same = marked(pc.is_in(cells, strings_of([word])))
        if not len(rows := np.flatnonzero(same) if rows is None else rows[same]):
            return found
    found[rows] = True
    return found
