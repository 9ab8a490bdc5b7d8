"""The public functions other than comparisons and pictures."""
