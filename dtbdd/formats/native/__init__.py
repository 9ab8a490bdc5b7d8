"""Formats that need no library: the notation, formulas, the snapshot and TreeFARMS."""
