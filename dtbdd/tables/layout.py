"""What the first lines of a CSV file tell: its delimiter, where the table starts, and its header."""

import itertools
import re
from collections import Counter

from dtbdd import limits
from dtbdd.errors import InputError
from dtbdd.tables.fields import Cell, is_missing, is_missing_number, is_number, number
from dtbdd.tables.records import Layout, first_records, marking_quotes

_DELIMITERS = "\t;|,"  # A comma is last, as it also occurs inside numbers.
_DECLARATION = re.compile(rb'"?sep=(.)"?[ ,;\t]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE = 200


def layout_of(
    head: bytes, delimiter: str | None, header: bool | None, notes: list[str]
) -> tuple[Layout, list[Cell] | None]:
    """The layout, and the header's cells if there is one."""
    if declared := _DECLARATION.match(head):
        head, delimiter = head[declared.end() :], delimiter or declared[1].decode(errors="replace")
    delimiter = delimiter or _delimiter(head.decode(), notes)
    records = first_records(marking_quotes(head, delimiter).decode(), delimiter)
    of_cells = ((line, [*map(Cell.of, row)]) for line, row in records)
    top = dict(itertools.islice(((line, row) for line, row in of_cells if any(cell.word for cell in row)), _SAMPLE))
    if not top:
        raise InputError("there are no rows" if head.strip() else "the file is empty")
    rows = {line: [cell.word for cell in cells] for line, cells in top.items()}
    widths = Counter(map(len, rows.values()))
    usual = max(widths, key=lambda width: (widths[width], width))
    limits.check(usual, limits.FEATURES, "columns")
    if header is not False and _has_row_names(list(top.values()), usual):
        return Layout(delimiter, min(top) + 1, usual, usual, min(top)), [Cell(""), *top[min(top)]]
    typical = sorted(sum(map(bool, row)) for row in rows.values())[len(rows) // 2]
    tables = (
        at for at, row in rows.items() if (header is False and len(row) == usual) or not _is_title(row, usual, typical)
    )
    line = next(tables, min(top))
    if line > min(top):
        notes.append(f"skipped the text above line {line}")
    used = max(at + 1 for at, word in enumerate(rows[line]) if word)
    width = min(len(rows[line]), max(usual, used))
    below = [row for at, row in rows.items() if at > line and len(row) >= width]
    usual = max(usual, width) if not any(any(row[width:]) for row in below) else width
    if header is None and not (header := _has_header(line, rows[line][:width], [row[:width] for row in below])):
        notes.append(f"line {line} is data, not a header: the columns are x0, x1, ...")
    body = [cells for at, cells in top.items() if at > line]
    pads = _pads(top[line], body) if header else _pads([], [top[line], *body])
    if not header:  # Rows of empty fields may come first.
        return Layout(delimiter, line if line > min(top) else 1 + bool(declared), width, usual, line, pads), None
    after = line + 1 + sum(len(re.findall(r"\r\n|\r|\n", cell.text)) for cell in top[line])
    return Layout(delimiter, after, width, usual, line, pads), [*top[line][:width], *[Cell("")] * (usual - width)]


def _pads(header: list[Cell], rows: list[list[Cell]]) -> bool:
    """Whether the file as a whole pads its fields. Padded words alone do not show it: a frame can hold those."""
    padded_rows = sum(any(cell.is_padded for cell in row) for row in rows)
    if any(cell.is_padded for cell in header) and 2 * padded_rows > len(rows):
        return True
    later = [cell for row in rows for cell in row[1:] if cell.text and not cell.quoted]
    return all(cell.text.startswith(" ") for cell in later) and any(is_number(cell.word) for cell in later)


def _delimiter(text: str, notes: list[str]) -> str:
    if re.match(r'"[^"\n]*"( "[^"\n]*")+\r?\n', text):  # R's write.table.
        return " "
    best = max(_DELIMITERS, key=lambda candidate: _regularity(text, candidate))
    name, *below = (line.strip() for line in text.strip().split("\n", _SAMPLE)[:_SAMPLE])
    lone_name = best == "," and "," not in name and not is_number(name) and not name.startswith('"')
    numbers = (is_missing_number(line) or number(line, ",") is not None for line in below)
    if lone_name and any("," in line for line in below) and all(numbers):
        notes.append("took the commas as decimal marks in one column; --delimiter , takes them as separators")
        return ";"
    return best


def _regularity(text: str, delimiter: str) -> tuple[float, bool]:
    """The share of the first rows that `delimiter` cuts into the same number of fields."""
    rows = (row for _, row in first_records(text, delimiter, skipinitialspace=True) if row not in ([], [""]))
    widths = [*map(len, itertools.islice(rows, _SAMPLE))]
    common = Counter(width for width in widths if width > 1).most_common(1)
    below_title = list(itertools.dropwhile(lambda width: width == 1, widths))
    if not common or (widths[0] == 1 and common[0][1] <= max(1, 2 * below_title.count(1))):  # One column of words.
        return 0.0, delimiter == ","
    return common[0][1] / len(widths), True


def _has_row_names(rows: list[list[Cell]], width: int) -> bool:
    """R's write.table gives them no heading. They count the rows, or else are quoted like the header."""
    first, *below = rows
    if len(first) != width - 1 or not any(row[-1].word for row in below) or any(len(row) != width for row in below):
        return False
    names = [row[0].word for row in below]
    quoted = all(cell.quoted for cell in [*first, *(row[0] for row in below)]) and len(set(names)) == len(names)
    is_title = not any(map(is_number, (cell.word for cell in below[0]))) and len(first) < 3
    return names == [str(at + 1) for at in range(len(names))] or (quoted and not is_title)


def _is_title(words: list[str], width: int, filled: int) -> bool:
    """Whether a row is far emptier than a usual one, which has `filled` of `width` fields."""
    used = sum(map(bool, words))
    if len(words) != width and words[0].startswith("#"):
        return True
    if len(words) == width and (words[-1] or all(is_number(word) for word in words if word)):
        return False
    return used < filled and used <= max(2, filled // 2)


def _has_header(line: int, first: list[str], below: list[list[str]]) -> bool:
    words = [(at, text) for at, text in enumerate(first) if not (is_number(text) or is_missing(text))]
    if not any(map(is_number, first)):
        return True
    if first in ([str(at) for at in range(len(first))], ["", *map(str, range(len(first) - 1))]):
        # These are the names that pandas gives to unnamed columns, but they could be a row too.
        if not first[0] or any("." in text for row in below for text in row):
            return True
        raise InputError(f"line {line} can be a header or a row of numbers; give --header or --no-header")
    if any(is_number(row[at]) for at, _ in words for row in below):
        return True
    fractions = any(is_number(text) and not text.isdigit() for text in first)
    return not fractions and not all(any(row[at] == text for row in below) for at, text in words)
