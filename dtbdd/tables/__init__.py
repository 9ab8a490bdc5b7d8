"""Tables of rows, read from CSV files."""
