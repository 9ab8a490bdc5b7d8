"""Tables of rows, read from CSV files as people save them."""

from dtbdd.tables.matching import rows_for
from dtbdd.tables.reading import read_table
from dtbdd.tables.table import Table

__all__ = ["Table", "read_table", "rows_for"]
