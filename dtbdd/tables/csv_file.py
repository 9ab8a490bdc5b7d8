"""From the rows of a CSV file to a table: skip what is no data, and refuse what may pass for data."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.space.headers import is_row_labels
from dtbdd.space.names import numbered
from dtbdd.tables.column import Column, Part, taken
from dtbdd.tables.fields import is_number
from dtbdd.tables.layout import layout_of
from dtbdd.tables.records import blocks, rows_like
from dtbdd.tables.text_table import TextTable

_DASHES = frozenset(["-", "--", "–", "—"])
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def read_csv(path: str, text: Iterator[bytes], delimiter: str | None, header: bool | None) -> TextTable:
    head, notes = next(text, b""), list[str]()
    layout, heading = layout_of(head, delimiter, header, notes)
    names = numbered(layout.width) + [""] * (layout.usual - layout.width)
    names = names if heading is None else [cell.as_word() for cell in heading]
    columns, starts, kinds = [Column([]) for _ in names], bytearray(), bytearray()
    for block in blocks(itertools.chain([head], text), layout):
        again = rows_like([name.strip() for name in names], block.columns) & ~block.empty & (heading is not None)
        kept = np.flatnonzero(~(block.blank | again) if layout.width > 1 else np.ones_like(again))
        starts += block.lines[kept].tobytes()
        kinds += np.column_stack([block.blank, block.empty, again])[kept].tobytes()
        if layout.width > 1 and again.any():  # Joined files repeat the header.
            notes.append(f"skipped line {block.lines[again][0]}, which repeats the header")
        for column, cells in zip(columns, block.columns if len(kept) else (), strict=False):
            column.parts.append(Part.of(cells if len(kept) == len(cells) else taken(cells, kept)))
    lines, (blank, empty, again) = np.frombuffer(starts, np.int32), np.frombuffer(kinds, np.bool_).reshape(-1, 3).T
    if blank.all():
        raise InputError("there are no rows below the header")
    table = TextTable(
        path=path,
        names=tuple(names),
        columns=columns,
        count=len(lines),
        lines=lines,
        empty=empty.copy(),
        empty_lines=tuple(lines[empty & ~blank].tolist()),
        notes=notes,
        is_lone=layout.width == 1,
        pads=layout.pads,
        has_header=heading is not None,
        header_is_guessed=heading is not None and header is None,
        delimiter=layout.delimiter,
        quotes_names=heading is not None and any(cell.is_quoted_freely(layout.delimiter) for cell in heading),
    )
    if layout.width == 1:
        again &= any(map(is_number, columns[0].samples))  # A lone word may be a value.
        table = table.where(~again & ~_no_rows(table, blank, doubled=b"\r\r\n" in head))
    if not table.empty.all():
        _refuse_units(table)
        _refuse_totals(table)
    return table.only(_named_columns(table))


def _no_rows(table: TextTable, blank: Array, doubled: bool) -> Array:
    """The empty lines to skip in one column. polars writes a null as one, also at the end, so as a rule there are none.

    They are no rows if each line end is `doubled`, or if "" stands for the missing numbers, as pandas writes them.
    """
    if not blank.any():
        return blank
    if doubled or (table.empty_lines and table.is_numeric(0)):
        table.note(f'skipped empty lines, from line {table.lines[blank][0]}; write "" or NA for a missing value')
        return blank
    table.note(f"took empty lines as missing values, from line {table.lines[blank][0]}")
    return np.zeros_like(blank)


def _refuse_units(table: TextTable) -> None:
    """A row of units that says "none" with dashes would pass for missing values. Other units are no numbers."""
    first = [column.cell(0).word for column in table.columns]
    if len(first) > 1 and len(table) > 1 and any(first) and {*first} <= {"", *_DASHES}:
        below = [column.samples for column in table.where(np.arange(len(table)) > 0).columns]
        above_numbers = any(word and any(map(is_number, own)) for word, own in zip(first, below, strict=True))
        if above_numbers and all(map(_DASHES.isdisjoint, below)):
            line = table.lines[0]
            raise InputError(f"line {line} holds only dashes, like a row of units; remove it, or write NA for missing")


def _refuse_totals(table: TextTable) -> None:
    """A last row that starts with a word such as Total, which no other row has, and goes on with numbers."""
    last = len(table) - 1 - int(table.empty[::-1].argmin())
    cells = [(column, word) for column in table.columns if (word := column.cell(last).word)]
    if last > 1 and cells and _TOTAL.fullmatch(cells[0][1]) and any(is_number(word) for _, word in cells):
        codes = cells[0][0].coded[1]
        if np.count_nonzero(codes == codes[last]) == 1:
            raise InputError(f"line {table.lines[last]} holds totals, not data; remove it")


def _named_columns(table: TextTable) -> list[int]:
    kept: list[int] = []
    for at, (name, column) in enumerate(zip(table.names, table.columns, strict=True)):
        if name and not is_row_labels(name):
            kept.append(at)
        elif any(column.samples):
            if kept and not name:
                raise InputError(f"column {at + 1} holds values but has no name in the header")
            table.note(f"skipped column {at + 1}, which has no name, as row labels")
    return kept
