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


def pandas_frame(rows: Any, models: Sequence[Any]) -> Any:
    """Columns without names are numbered, as pandas does it. A list of texts is one column."""
    pandas = require("pandas", "running a model that is not read", "pandas")
    if hasattr(rows, "toarray"):
        raise InputError("sparse rows are ambiguous, as libraries differ on what an absent entry means; densify them")
    if isinstance(rows, pandas.DataFrame):
        frame = rows
    elif (own := as_frame(rows)) is not None:
        frame = _of_frame(own, models)
    else:
        try:
            is_one_row = isinstance(rows, Mapping) and not any(map(np.ndim, rows.values()))
            frame = pandas.DataFrame([rows] if is_one_row else rows)
        except (TypeError, ValueError) as error:
            raise InputError(f"the data is no table of rows: {error}") from error
    if not len(frame):
        raise InputError("the data has no rows")
    return frame


def with_words_as_written(rows: Any, frame: Any, models: Sequence[Any]) -> Any | None:
    """The other reading of the CSV file `rows`, whose first is `frame`. None if there is only one."""
    if not isinstance(rows, TextTable):
        return None
    columns, other = CsvColumns(rows, models), None
    for at, name in enumerate(frame.columns if frame.shape[1] == len(rows.names) else ()):
        if (written := columns.as_written(at)) is not None:
            other = frame.copy() if other is None else other
            other[name] = written
    return other


def has_names(frame: Any) -> bool:
    return list(frame.columns) != list(range(frame.shape[1]))


def picked(frame: Any, names: list[str], prefix: str) -> Any:
    """A copy of these columns. `prefix` starts the error."""
    if absent := [name for name in names if name not in frame.columns]:
        listing = shortlist([*map(str, frame.columns)], 40)
        raise InputError(f"{prefix}the model needs a column {spell(absent[0])}; the columns are {listing}")
    return frame[names].copy()


def _of_frame(own: Frame, models: Sequence[Any]) -> Any:
    import pandas

    names = own.names if own.has_header else range(len(own.names))
    if isinstance(own, TextTable):
        columns = CsvColumns(own, models)
        return pandas.DataFrame({name: columns.column(at) for at, name in enumerate(names)})
    if own.arrow is None or len(set(own.arrow.column_names)) < own.arrow.num_columns:
        return pandas.DataFrame(dict(zip(names, own.columns, strict=True)))
    frame = own.arrow.to_pandas().rename(columns=str)[list(own.names)]  # With its time zones, categories and index.
    if isinstance(own, Table) and len(own) < len(frame):
        frame = frame.iloc[own.lines - 1]
    return frame.set_axis(names, axis=1)
