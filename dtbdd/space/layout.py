"""All that the models' splits test: the inputs of a scope, and after them the numbers that are derived from those."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.counters import Combination
from dtbdd.space.features import Kind, Schema
from dtbdd.space.scope import Column, Scope
from dtbdd.space.splits import Split
from dtbdd.space.values import before_cast


class Layout:
    """`columns` start with the scope's. Equal counters of two models share a column, which lets their trees cancel."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.features = scope, [schema.tested for schema in scope.schemas]
        self.columns: Sequence[Column] = scope.columns
        self._columns_of = [scope.columns_of(model) for model in range(len(scope.schemas))]
        if any(schema.has_derived for schema in scope.schemas):
            self._add_counters()

    def columns_of(self, model: int) -> Array:
        """The column of each number that a model's splits refer to."""
        return self._columns_of[model]

    def _add_counters(self) -> None:
        scope, columns = self.scope, list(self.scope.columns)
        places: dict[Hashable, int] = {}
        for model, schema in enumerate(scope.schemas):
            own, met = self._columns_of[model].tolist(), Counter[Hashable]()
            for table in schema.combinations:
                for meaning, values in zip(_meanings(schema, table, own), table.values, strict=True):
                    met[meaning] += 1  # A column is one feature of a model, so a model's own twins get one each.
                    place = places.setdefault((meaning, met[meaning]), len(columns))
                    if place == len(columns):
                        columns.append(_column(schema.tested[len(own)].name, values, len(scope.schemas)))
                    positions = list(columns[place].positions)
                    positions[model] = len(own)
                    columns[place] = columns[place]._replace(positions=tuple(positions))
                    own.append(place)
            self._columns_of[model] = np.array(own, dtype=np.int64)
        self.columns = columns


def _column(name: str, values: Array, models: int) -> Column:
    low, high = float(values.min()), float(values.max())
    return Column(name, (None,) * models, Kind.NUMERIC, low, high, False, False, False, False, None)


def _meanings(schema: Schema, table: Combination, joint: list[int]) -> Iterator[Hashable]:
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
