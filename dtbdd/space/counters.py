"""Counters: numbers that a model looks up by a combination of its inputs, and then tests like any feature."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.splits import Split


@dataclass(frozen=True, eq=False)
class Combination:
    """A look-up table. Each of `rows` has a code for each of `columns`, then 1 or 0 for each of `tests`.

    `values` has a line of float32 numbers per counter: one for each row, and a last one for all other inputs.
    """

    columns: tuple[int, ...]
    tests: tuple[Split, ...]
    rows: Array
    values: Array

    def __post_init__(self) -> None:
        rows, values, width = np.asarray(self.rows), np.asarray(self.values), len(self.columns) + len(self.tests)
        if not self.columns or rows.shape[1:] != (width,) or values.shape[1:] != (len(rows) + 1,):
            raise InputError("the rows of a counter's table do not fit its columns or its values")
        if len(set(self.columns)) < len(self.columns):
            raise InputError("a counter's table has a column twice")
        if (rows < 0).any() or (rows >= 2**31).any() or (rows[:, len(self.columns) :] > 1).any():
            raise InputError("a counter's table has a code that is out of range")
        with np.errstate(over="ignore"):
            if not np.isfinite(values).all() or (values.astype(np.float32) != values).any():
                raise InputError("a counter's value is not a finite float32")
        keys, order = np.unique(_keys(rows), return_index=True)
        if len(keys) < len(rows):
            raise InputError("a counter's table has a row twice")
        object.__setattr__(self, "rows", frozen(rows[order], np.int32))
        object.__setattr__(self, "values", frozen(values[:, np.append(order, -1)], np.float64))

    @property
    def reads(self) -> tuple[int, ...]:
        """The features that decide the row."""
        return *self.columns, *(test.feature for test in self.tests)

    @cached_property
    def _sorted_keys(self) -> Array:
        return _keys(self.rows)

    def look_up(self, encoded: Array) -> Array:
        """Each counter's value for each encoded input, with shape (inputs, counters)."""
        passes = (test.passing.holds(encoded[:, test.feature]) for test in self.tests)
        keys, known = _keys(np.column_stack([encoded[:, self.columns], *passes])), self._sorted_keys
        at = np.searchsorted(known, keys)
        return self.values[:, np.where(np.searchsorted(known, keys, side="right") > at, at, -1)].T


def _keys(rows: Array) -> Array:
    """Each row as one string of bytes, which sorts and compares exactly."""
    return np.ascontiguousarray(rows, dtype=">i4").view(f"S{4 * rows.shape[1]}")[:, 0]
