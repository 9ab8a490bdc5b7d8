"""Counters as further columns of a scope. Equal counters share a column, which is enough to prove models equal.

Such a column is free, so the scope holds points that no real input gives. `Cells.settled` makes a point real.
"""

import copy
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from dtbdd.space.counters import Combination
from dtbdd.space.features import Kind, Schema
from dtbdd.space.scope import Column, Scope
from dtbdd.space.splits import Split
from dtbdd.space.values import before_cast


def with_unknowns(scope: Scope) -> Scope:
    """`scope` with a column for each distinct counter after its inputs, and each counter as a model's feature."""
    found: dict[Hashable, Column] = {}
    for model, schema in enumerate(scope.schemas):
        joint = {column.positions[model]: index for index, column in enumerate(scope.columns)}
        position, met = len(schema.features), Counter[Hashable]()
        for table in schema.combinations:
            for meaning, values in zip(_meanings(schema, table, joint), table.values, strict=True):
                met[meaning] += 1  # A column is one feature of a model, so a model's own twins get one each.
                name, nowhere = schema.tested[position].name, (None,) * len(scope.schemas)
                ends = float(values.min()), float(values.max())
                fresh = Column(name, nowhere, Kind.NUMERIC, *ends, False, False, False, False, None)
                column = found.get((meaning, met[meaning]), fresh)
                positions = (*column.positions[:model], position, *column.positions[model + 1 :])
                found[meaning, met[meaning]] = column._replace(positions=positions)
                position += 1
    wider = copy.copy(scope)
    wider.columns, wider.plain = [*scope.columns, *found.values()], scope
    wider.schemas = tuple(replace(schema, features=schema.tested, combinations=()) for schema in scope.schemas)
    return wider


def _meanings(schema: Schema, table: Combination, joint: dict[int | None, int]) -> Iterator[Hashable]:
    """For each counter, all that its value depends on, in terms that do not go by one model's codes."""
    rows = table.rows.astype(np.int64)
    for place, column in enumerate(table.columns):
        rows[:, place] = schema.features[column].identities[rows[:, place]]
    order = np.lexsort(rows.T)

    def meaning(test: Split) -> Hashable:
        feature = schema.features[test.feature]
        if feature.categories is None:
            return joint[test.feature], before_cast(test.passing) if feature.float32 else test.passing
        passes = test.passing.holds(np.arange(-1.0, len(feature.categories)))
        return joint[test.feature], bool(passes[0]), frozenset(feature.identities[passes[1:] != passes[0]].tolist())

    shape = tuple(joint[column] for column in table.columns), tuple(map(meaning, table.tests)), rows[order].tobytes()
    return ((shape, values.tobytes()) for values in table.values[:, np.append(order, -1)])
