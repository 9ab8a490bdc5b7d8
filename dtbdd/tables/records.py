"""The rows of CSV text: a few at a time through the csv module, or all at once as places in its bytes."""

import csv
import io
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.tables._scan import field_offsets, scan_records
from dtbdd.tables.column import Column

_CELLS_PER_BATCH = 2**16


class Record(NamedTuple):
    line: int
    fields: list[str]


def parse(text: str, delimiter: str, first_line: int = 1) -> Iterator[Record]:
    """Every row, without the spaces round its fields. An empty line has no fields."""
    # The extra line is swallowed only by a quote that never closes.
    reader = csv.reader(io.StringIO(text.removesuffix("\n") + "\n\0"), delimiter=delimiter, skipinitialspace=True)
    line = first_line
    try:
        for row in reader:
            if row and row[-1].endswith("\0"):
                if row != ["\0"]:
                    raise InputError(f"line {line}: a quote opens and never closes")
            else:
                yield Record(line, [field.strip() for field in row])
            line = reader.line_num + first_line
    except csv.Error as error:
        raise InputError(f"line {line}: a field is too long; does a quote open and never close?") from error


class Records:
    """What `parse` gives for UTF-8 `data` that ends with a line feed.

    Per record, `widths` counts its fields, and `filled` those up to the last one that is not empty.
    """

    def __init__(self, data: bytes, delimiter: str) -> None:
        self._data, self._delimiter = data, delimiter
        self._mark = delimiter.encode(errors="surrogatepass")
        self.lines, self.widths, self.filled, self._starts = scan_records(self._data, self._mark)
        lengths = np.diff(self._starts)
        self._longest = int(lengths.max())
        for suspect in *np.flatnonzero(lengths > csv.field_size_limit()).tolist(), len(lengths) - 1:
            self[suspect]  # It raises for a field that is too long, or never closes.

    def __getitem__(self, at: int | np.integer) -> Record:
        text = self._data[self._starts[at] : self._starts[at + 1]].decode(errors="surrogatepass")
        return next(parse(text, self._delimiter, int(self.lines[at])))

    def columns(self, chosen: Array, width: int) -> list[Column]:
        """The first `width` fields of the chosen records, which have at least so many. An empty line has one."""
        rows, batch = self._starts[chosen], max(16, _CELLS_PER_BATCH // width)
        offsets = np.empty((width + 1, len(rows)), np.min_scalar_type(self._longest + len(self._mark)))
        for part in (slice(start, start + batch) for start in range(0, len(rows), batch)):
            offsets[:, part] = field_offsets(self._data, self._mark, rows[part], width)
        return [Column(self._data, rows, begin, after, len(self._mark)) for begin, after in pairwise(offsets)]
