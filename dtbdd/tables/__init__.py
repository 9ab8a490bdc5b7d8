"""Tables of rows, read from CSV files as people save them."""

from dtbdd.tables.csv_file import read_table
from dtbdd.tables.model_rows import encoded_batches, rows_for
from dtbdd.tables.text_table import Table

__all__ = ["Table", "encoded_batches", "read_table", "rows_for"]
