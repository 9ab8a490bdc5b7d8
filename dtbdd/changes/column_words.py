"""Which columns of a user's rows are worth speaking of, and in which words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from dtbdd.changes.rule_columns import Attribute
from dtbdd.changes.table_columns import column_values, distinct_values, names_its_rows, whole_if_possible
from dtbdd.space.arrays import Array
from dtbdd.space.features import Kind
from dtbdd.space.frames import Frame
from dtbdd.space.headers import is_row_labels
from dtbdd.space.scope import Scope
from dtbdd.space.values import Value
from dtbdd.study.user_rows import UserRows
from dtbdd.trees.model import Model

_MOST_COLUMNS = 100  # Of those that the models test, and as many others.


def rule_columns(data: UserRows, models: Sequence[Model], table: Frame | None, rows: Array) -> dict[Attribute, Array]:
    """The columns that a segment may name, with what rules see of the marked rows."""
    splitting = [np.flatnonzero(model.nodes.split >= 0) for model in models]
    tested = tested_columns(data.scope, models, splitting, len(data.columns)).tolist()
    most_tested = tested_columns(data.scope, models, splitting, _MOST_COLUMNS).tolist()
    found = {}
    for at in most_tested:
        own = attribute(data.scope, at, data.names[at], values := data.columns[at][rows])
        found[own] = own.seen(values)
    for own, values in islice(_untested(data, set(tested), table), _MOST_COLUMNS):
        found[own] = own.seen(values[rows])
    return found


def _untested(data: UserRows, tested: set[int], table: Frame | None) -> Iterator[tuple[Attribute, Array]]:
    """Those that no model takes come first."""
    named = table.names if table is not None and table.has_header else ()
    taken = {name: at for at, name in enumerate(data.names)}
    for at, name in sorted(enumerate(named), key=lambda column: column[1] in taken):
        assert table is not None
        if taken.get(name) in tested or named.count(name) > 1 or is_row_labels(name) or names_its_rows(table, at):
            continue
        own, values = Attribute(name, len(data.columns) + at, is_read=False), column_values(table, at)
        if values.dtype == object:
            categories = tuple(distinct_values(values))
            are_truths = all(isinstance(value, bool) for value in categories)
            own = replace(own, categories=categories, names=categories, boolean=are_truths)
        yield own, values
    for at, name in enumerate(data.names):
        if at not in tested and name not in named:
            yield attribute(data.scope, at, name, data.columns[at]), data.columns[at]


def tested_columns(scope: Scope, models: Sequence[Model], nodes: Sequence[Array], most: int) -> Array:
    """In their order, the `most` columns that these splitting nodes of each model test most often."""
    counts = np.zeros(len(scope.columns))
    for side, (model, own) in enumerate(zip(models, nodes, strict=True)):
        schema, columns = model.schema, scope.columns_of(side)
        tests = np.bincount(model.nodes.splits.feature[model.nodes.split[own]], minlength=len(schema.tested))
        counts[columns] += schema.per_input(tests)
    return np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))])


def code_names(scope: Scope, column: int) -> dict[Value, Value]:
    """For a column of codes, the category that each stands for, if the models agree on that."""
    lists = {feature.categories for feature in scope.features(scope.columns[column].positions)} - {None}
    return dict(enumerate(lists.pop() or ())) if scope.columns[column].by_code and len(lists) == 1 else {}


def attribute(scope: Scope, column: int, name: str, values: Array) -> Attribute:
    own = scope.columns[column]
    if own.kind is Kind.NUMERIC and not own.by_value and not own.by_code:
        return Attribute(name, column)
    categories, names = distinct_values(values), code_names(scope, column)
    named = (names.get(value, whole_if_possible(value)) for value in categories)
    return Attribute(name, column, tuple(categories), tuple(named), own.kind is Kind.BOOLEAN)
