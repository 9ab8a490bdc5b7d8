"""Counters on combinations as look-ups, in the form that `dtbdd.formats.onnx.counters` describes."""

from collections.abc import Callable

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.onnx.counters import MOST_KEYS
from dtbdd.formats.onnx.expressions import ML, Operand, Term, op
from dtbdd.space.features import Schema
from dtbdd.space.matching import shortlist
from dtbdd.space.splits import Split

FIRST_DIGIT = 2  # Of a column's categories.
Part = int | Split


def looked_up(schema: Schema, digits: Callable[[list[Part]], Operand]) -> list[Operand]:
    """Each combination's counters. `digits` gives a table with the digit of each column and test."""
    tables = schema.combinations
    every: list[Part] = [part for table in tables for part in table.columns]
    every += [test for table in tables for test in table.tests]
    # Words first, so that the numbers' digits can come from one node.
    parts = sorted(dict.fromkeys(every), key=lambda p: isinstance(p, Split) and not schema.features[p.feature].codes)
    places, strides = {part: at for at, part in enumerate(parts)}, np.zeros((len(parts), len(tables)))
    keys, found = op("MatMul", digits(parts), strides), list[Operand]()
    for at, table in enumerate(tables):
        sizes = [len(schema.features[column].codes) + FIRST_DIGIT for column in table.columns] + [2] * len(table.tests)
        *own, count = np.cumprod([1.0, *sizes])
        if count >= MOST_KEYS:
            names = shortlist([schema.names[column] for column in table.columns])
            raise UnsupportedError(f"the counter on {names} has more combinations than a float64 key tells apart")
        strides[[places[column] for column in table.columns] + [places[test] for test in table.tests], at] = own
        row_digits = table.rows.astype(np.int64)
        row_digits[:, : len(table.columns)] += FIRST_DIGIT
        listed = row_digits @ np.array(own)
        rows = np.arange(len(listed) + 1)
        attributes = {"keys_tensor": listed, "values_tensor": rows[:-1], "default_tensor": rows[-1:]}
        row = Term("LabelEncoder", (op("Gather", keys, at, axis=1),), attributes, ML)
        found.append(op("Gather", np.ascontiguousarray(table.values.T), row))
    return found
