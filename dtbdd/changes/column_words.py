"""Which columns of a user's rows are worth speaking of, and in which words."""

from collections.abc import Sequence

import numpy as np

from dtbdd.changes.rule_columns import Attribute
from dtbdd.space.arrays import Array
from dtbdd.space.features import Kind
from dtbdd.space.scope import Scope
from dtbdd.space.values import Value, value_order
from dtbdd.trees.model import Model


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
    categories = sorted({value for value in values.tolist() if value == value}, key=value_order)
    names = code_names(scope, column)
    named = (names.get(v, int(v) if isinstance(v, float) and v.is_integer() else v) for v in categories)
    return Attribute(name, column, tuple(categories), tuple(named), own.kind is Kind.BOOLEAN)
