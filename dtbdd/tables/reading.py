"""A table from a file: Parquet, Feather or CSV."""

import math
import os
import re
from dataclasses import replace

import numpy as np

from dtbdd import files, table_files
from dtbdd.errors import InputError, UsageError
from dtbdd.space.frames import Frame, of_arrow
from dtbdd.space.headers import is_row_labels
from dtbdd.tables.table import Table


def read_table(
    path: files.StrPath,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_empty_rows: bool = False,
) -> Table:
    """The table in a file. An option left at None is told from the content; the encoding is then Unicode."""
    from dtbdd.tables.csv_file import read_csv

    if decimal not in (None, ".", ","):
        raise UsageError(f"the decimal mark is . or , and not {decimal!r}")
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if delimiter is not None and not re.fullmatch('[^"\r\n\0\ud800-\udfff]', delimiter):
        raise UsageError(f"the delimiter is one character or the word tab, not {delimiter!r}")
    with files.naming(path), table_files.unpacked(path) as stream:
        if (arrow := table_files.arrow_table(stream)) is not None:
            table = _typed(os.fspath(path), of_arrow(arrow, null=math.nan))  # As pandas reads it.
        else:
            text = table_files.pieces(stream, encoding)
            table = replace(read_csv(os.fspath(path), text, delimiter, header), decimal=decimal)
    return table.without_empty_rows() if skip_empty_rows else table


def _typed(path: str, frame: Frame) -> Table:
    if not len(frame):
        raise InputError("there are no rows")
    frame = frame.only([at for at, name in enumerate(frame.names) if not is_row_labels(name)])
    empty = np.ones(len(frame), np.bool_)
    for at in range(len(frame.names)):
        empty = empty & frame.absent(at) if empty.any() else empty
    return Table(**vars(frame), path=path, lines=np.arange(1, len(frame) + 1), empty=empty)
