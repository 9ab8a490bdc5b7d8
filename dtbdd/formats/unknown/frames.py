"""A user's rows as the pandas frame that their own code would be given."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dtbdd.errors import InputError, require
from dtbdd.formats.unknown.csv_columns import CsvColumns
from dtbdd.space.frames import Frame, as_frame
from dtbdd.space.matching import shortlist
from dtbdd.space.values import spell
from dtbdd.tables import Table, TextTable


def pandas_frames(rows: Any, models: Sequence[Any]) -> tuple[Any, Any | None]:
    """The rows as pandas reads them; and for a CSV file with words as the models hold them, if that is another frame.

    Columns without names are numbered, as pandas does it. A list of texts is one column.
    """
    pandas = require("pandas", "running a model that is not read", "pandas")
    if hasattr(rows, "toarray"):
        raise InputError("sparse rows are ambiguous, as libraries differ on what an absent entry means; densify them")
    as_written = None
    if isinstance(rows, pandas.DataFrame):
        frame = rows
    elif isinstance(rows, TextTable):
        frame, as_written = _of_csv(rows, models)
    elif (own := as_frame(rows)) is not None:
        frame = _of_frame(own)
    else:
        try:
            is_one_row = isinstance(rows, Mapping) and not any(map(np.ndim, rows.values()))
            frame = pandas.DataFrame([rows] if is_one_row else rows)
        except (TypeError, ValueError) as error:
            raise InputError(f"the data is no table of rows: {error}") from error
    if not len(frame):
        raise InputError("the data has no rows")
    return frame, as_written


def has_names(frame: Any) -> bool:
    return list(frame.columns) != list(range(frame.shape[1]))


def picked(frame: Any, names: list[str], prefix: str) -> Any:
    """A copy of these columns. `prefix` starts the error."""
    if absent := [name for name in names if name not in frame.columns]:
        listing = shortlist([*map(str, frame.columns)], 40)
        raise InputError(f"{prefix}the model needs a column {spell(absent[0])}; the columns are {listing}")
    return frame[names].copy()


def _labels(own: Frame) -> Sequence[Any]:
    return own.names if own.has_header else range(len(own.names))


def _of_csv(table: TextTable, models: Sequence[Any]) -> tuple[Any, Any | None]:
    import pandas

    columns, names = CsvColumns(table, models), _labels(table)
    plain = {name: columns.column(at) for at, name in enumerate(names)}
    written = {}
    if len(plain) == len(names):
        written = {name: own for at, name in enumerate(names) if (own := columns.as_written(at)) is not None}
    return pandas.DataFrame(plain), pandas.DataFrame(plain | written) if written else None


def _of_frame(own: Frame) -> Any:
    import pandas

    names = _labels(own)
    if own.arrow is None or len(set(own.arrow.column_names)) < own.arrow.num_columns:
        return pandas.DataFrame(dict(zip(names, own.columns, strict=True)))
    frame = own.arrow.to_pandas().rename(columns=str)[list(own.names)]  # With its time zones, categories and index.
    if isinstance(own, Table) and len(own) < len(frame):
        frame = frame.iloc[own.lines - 1]
    return frame.set_axis(names, axis=1)
