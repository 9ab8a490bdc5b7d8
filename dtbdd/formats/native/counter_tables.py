"""The look-up tables of a model's counters, as a snapshot holds them."""

from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.formats.entries import Entry
from dtbdd.space.counters import Combination
from dtbdd.space.splits import Op, Splits


def table_fields(table: Combination, tests: dict[str, Any]) -> dict[str, Any]:
    return {"columns": table.columns, "tests": tests, "rows": table.rows.ravel(), "values": table.values}


def read_table(entry: Entry, tests: Splits) -> Combination:
    columns, rows, values = entry["columns"].integers(), entry["rows"].integers(), entry["values"].table()
    limits.check(values.size, limits.COUNTER_VALUES, "values of counters")
    if not len(columns) or len(rows) % (width := len(columns) + len(tests)):
        entry["rows"].fail("does not fit the columns and tests")
    if np.isnan(tests.threshold).any():
        entry["tests"].fail("has NaN as a threshold")
    if not np.isin(tests.threshold[tests.op >= Op.IN], np.arange(len(tests.sets))).all():
        entry["tests"].fail("refers to a set of values that does not exist")
    listed = tuple(tests[row] for row in range(len(tests)))
    return Combination(tuple(columns.tolist()), listed, rows.reshape(-1, width), values)
