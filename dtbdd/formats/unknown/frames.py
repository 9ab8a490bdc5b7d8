"""A user's rows as the pandas frame that their own code would be given."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dtbdd.errors import InputError, require
from dtbdd.space.frames import Frame, as_frame
from dtbdd.tables import TextTable


def pandas_frame(rows: Any) -> Any:
    """Columns without names are numbered, as pandas does it. A list of texts is one column."""
    pandas = require("pandas", "running a model that is not read", "pandas")
    if hasattr(rows, "toarray"):
        raise InputError("sparse rows are ambiguous, as libraries differ on what an absent entry means; densify them")
    if isinstance(rows, pandas.DataFrame):
        frame = rows.reset_index(drop=True)
    elif (own := as_frame(rows)) is not None:
        names = own.names if own.has_header else range(len(own.names))
        frame = pandas.DataFrame({name: _column(own, at) for at, name in enumerate(names)})
    else:
        try:
            is_one_row = isinstance(rows, Mapping) and not any(map(np.ndim, rows.values()))
            frame = pandas.DataFrame([rows] if is_one_row else rows).reset_index(drop=True)
        except (TypeError, ValueError) as error:
            raise InputError(f"the data is no table of rows: {error}") from error
    if not len(frame):
        raise InputError("the data has no rows")
    return frame


def has_names(frame: Any) -> bool:
    return list(frame.columns) != list(range(frame.shape[1]))


def _column(frame: Frame, at: int) -> Any:
    """A CSV file's column has the type that pandas would give it."""
    import pandas

    if not isinstance(frame, TextTable):
        return frame.columns[at]
    if frame.is_numeric(at):
        try:
            numbers = frame.numbers(at)
        except InputError:  # As for amounts with a currency sign, which the pipeline may parse itself.
            pass
        else:
            is_whole = all(text.lstrip("+-").isdigit() for text in frame.columns[at].samples)
            return numbers.astype(np.int64) if is_whole and np.abs(numbers).max() < 2**53 else numbers
    values = pandas.Series(frame.values(at))
    return values.where(values.notna(), np.nan).infer_objects()
