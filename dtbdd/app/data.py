"""A user's rows, put to both models."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.app.comparison import Comparison
from dtbdd.errors import InputError
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.space.cells import columns_of
from dtbdd.space.domain import Domain, Range
from dtbdd.space.features import Naming, Schema
from dtbdd.space.floats import round32
from dtbdd.space.rows import encode_column, encode_columns, split_columns
from dtbdd.space.scope import Scope
from dtbdd.tables import Table, read_table, rows_for
from dtbdd.trees.nodes import NO_ROUTE

_LEAVES_PER_BATCH = 2**20


class Data:
    """Rows from a CSV file, an array, a data frame or mappings, in the columns of `scope`."""

    def __init__(self, source: Any, scope: Scope) -> None:
        table = read_table(source) if isinstance(source, str | os.PathLike) else source
        self.scope, self.schema = scope, _joint_schema(scope)
        if isinstance(table, Table):
            rows = rows_for(table, self.schema)
            with table.naming_lines():
                self._encode(rows)
        else:
            self._encode(table)

    def _encode(self, rows: Any) -> None:
        self.count, self.columns, self.codes = split_columns(self.schema, rows)
        self.encoded = [
            encode_columns(schema, self.count, [self.columns[c] for c in columns_of(self.scope, side)], self.codes)
            for side, schema in enumerate(self.scope.schemas)
        ]

    def disagreeing(self, comparison: Comparison) -> dict[str, list[int]]:
        """For each part that is compared, the positions of the rows on which the models differ in it."""
        models, found = comparison.pair.models, {part: list[int]() for part in comparison.questions}
        batch = max(1, _LEAVES_PER_BATCH // max(1, len(comparison.pair.trees.roots)))
        for start in range(0, self.count, batch):
            leaves = [
                m.nodes.descend(rows[start : start + batch]) for m, rows in zip(models, self.encoded, strict=True)
            ]
            for model, at in zip(models, leaves, strict=True):
                for row in np.flatnonzero((model.nodes.split[at] == NO_ROUTE).any(axis=0))[:1]:
                    raise InputError(f"row {start + row + 1}: a multiway split has no branch for its value")
            for part, rows in found.items():
                rows += (start + np.flatnonzero(comparison.differs_at(part, leaves))).tolist()
        return found

    def points(self, comparison: Comparison, rows: Sequence[int]) -> list[Array]:
        """For each of `rows`, a point in scope that reaches the same leaves, if there is one."""
        models, trees = comparison.pair.models, comparison.pair.trees
        left, right = (m.nodes.descend(encoded[list(rows)]) for m, encoded in zip(models, self.encoded, strict=True))
        place = np.full(len(models[0].nodes) + len(models[1].nodes), -1)
        place[trees.origin] = np.arange(len(trees.origin))
        points = []
        for leaves in place[np.vstack([left, right + len(models[0].nodes)])].T.tolist():
            box = Box(trees.grid)
            if all(leaf >= 0 and trees.narrow_to(box, leaf) for leaf in leaves):
                points.append(box.point())
        return points

    def domain(self) -> Domain:
        """The scope's domain, narrowed to the ranges and the categories that the rows have."""
        if not self.count:
            raise InputError("the data has no rows, so it has no ranges to keep to")
        grouped = {column for columns in self.scope.groups.values() for column in columns}
        features = {
            column.name: self._range(index, self.scope.ranges.get(index, Range()))
            for index, column in enumerate(self.scope.columns)
            if index not in grouped
        }
        return replace(self.scope.domain, features=features)

    def _range(self, index: int, given: Range) -> Range:
        column, feature = self.scope.columns[index], self.schema.features[index]
        values = np.asarray(self.columns[index], dtype=object).reshape(-1)
        if column.by_value and not (self.codes and feature.coded):
            known = [v for v in dict.fromkeys(values.tolist()) if isinstance(v, str | int | float) and v == v]
            allowed = tuple(value for value in known if given.values is None or value in given.values)
            return replace(given, values=allowed, missing=column.missing and not set(values.tolist()) <= set(known))
        numbers: Array = encode_column(replace(feature, categories=None, float32=False), values, by_code=True)
        present = numbers[~np.isnan(numbers)]
        given = replace(given, missing=column.missing and len(present) < len(numbers))
        if column.by_value:
            listed = feature.categories or ()
            return replace(given, values=tuple(listed[int(c)] for c in np.unique(present) if 0 <= c < len(listed)))
        present = round32(present) if self.scope.float32 else present
        low, high = float(present.min(initial=np.inf)), float(present.max(initial=-np.inf))
        return replace(given, min=max(low, column.low), max=min(high, column.high))


def _joint_schema(scope: Scope) -> Schema:
    """All columns, each as the model that takes it most literally reads it."""
    features = tuple(
        replace(min(scope.features(c.positions), key=lambda f: (f.categories is None) == c.by_value), name=c.name)
        for c in scope.columns
    )
    whole = [schema.naming for schema in scope.schemas if len(schema.features) == len(features)]
    return Schema(features, next((n for n in (Naming.NAMES, Naming.POSITIONS) if n in whole), Naming.FREE))
