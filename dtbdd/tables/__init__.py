"""Tables of rows, read from files as people save them."""

import os
from typing import Any

from dtbdd.space.frames import settled
from dtbdd.tables.model_rows import encoded_batches, rows_for, rows_in_scope
from dtbdd.tables.reading import read_table
from dtbdd.tables.table import Table
from dtbdd.tables.text_table import TextTable

__all__ = ["Table", "TextTable", "encoded_batches", "opened", "read_table", "rows_for", "rows_in_scope"]


def opened(rows: Any) -> Any:
    """A user's rows in a form that can be read many times: a file is read, and so is a stream or a lazy frame."""
    return read_table(rows) if isinstance(rows, str | os.PathLike) else settled(rows)
