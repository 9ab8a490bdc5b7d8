"""Training data from a table in a file, or from an array or a data frame."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from dtbdd import files
from dtbdd.errors import InputError, UsageError
from dtbdd.learn.training_data import (
    TrainingData,
    columns_of,
    describe,
    labels_of,
    matrix_of,
    nominal_positions,
    weights_of,
)
from dtbdd.space.arrays import Array
from dtbdd.space.frames import unmasked
from dtbdd.space.names import numbered
from dtbdd.space.values import spell
from dtbdd.tables import Table

_MOST_NUMBERED_CLASSES = 50


def from_arrays(
    X: Any, y: Any, weight: Any = None, *, nominal: Iterable[Any] = (), regression: bool = False
) -> TrainingData:
    names, columns, declared = columns_of(X)
    y = np.asarray(unmasked(y))
    if not columns or not len(columns[0]) or y.shape != (len(columns[0]),):
        raise InputError("X needs rows and columns, and y one value for each row")
    schema = describe(names, columns, declared | nominal_positions(nominal, names, len(columns)))
    target, classes = (_finite(y), None) if regression else labels_of(y)
    return TrainingData(schema, matrix_of(schema, columns), target, classes, weights_of(weight, len(y)))


def _finite(y: Array) -> Array:
    try:
        return np.asarray_chkfinite(y.astype(np.float64))
    except (TypeError, ValueError) as error:
        raise InputError("the target of a regression must be finite numbers") from error


def with_known_target(table: Table, target: str) -> Table:
    """`table` without the rows whose target is missing."""
    table = table.without_spacers()
    absent = table.absent(table.position(target))
    if absent.all():
        raise InputError(f"{table.path}: the column {spell(target)} has no values")
    if absent.any():
        first = f"{table.unit} {table.lines[absent.argmax()]}"
        table.note(f"left out {absent.sum():,} of the rows for lack of a target, from {first}")
    return table.where(~absent)


def from_table(
    table: Table, target: str, *, weight: str | None = None, nominal: Iterable[str] = (), regression: bool | None = None
) -> TrainingData:
    """All other columns are features. Unless `regression` says, a target of many or fractional numbers is one."""
    table = with_known_target(table, target)
    at_target, at_weight = table.position(target), None if weight is None else table.position(weight)
    declared = {table.position(name) for name in nominal}
    declared |= {at for at, name in enumerate(table.names) if name in table.categorical}
    table = table.with_words(declared)
    used = [at for at in range(len(table.names)) if at not in (at_target, at_weight)]
    if not used:
        raise UsageError(f"{table.path}: there is no column to learn from besides the target")
    if regression is None:
        regression = at_target not in declared and _is_quantity(table, at_target)
    advice = "; correct it, or give --nominal {} if the column holds categories"
    columns = [
        table.numbers(at, advice.format(spell(table.names[at])))
        if at not in declared and table.is_numeric(at)
        else table.values(at)
        for at in used
    ]
    with table.naming_lines():
        # Without a header the columns have no names, but where some are left out, xN keeps saying which is which.
        names = [table.names[at] for at in used]
        nameless = not table.has_header and used == list(range(len(used)))
        nameless = nameless and names in (numbered(len(used)), [*map(str, used)])
        schema = describe(None if nameless else names, columns, [used.index(at) for at in declared & set(used)])
        matrix = matrix_of(schema, columns)
    for feature in schema.features:
        if len(feature.categories or ()) > max(20, len(table) // 2):
            table.notes.append(f"{spell(feature.name)} has a new value in most rows; --ignore leaves it out")
    with files.naming(table.path):
        y, classes = (_complete(table, at_target), None) if regression else labels_of(table.values(at_target))
        weights = weights_of(None if at_weight is None else _complete(table, at_weight), len(table))
    return TrainingData(schema, matrix, y, classes, weights)


def _is_quantity(table: Table, at: int) -> bool:
    if not table.is_numeric(at):
        return False
    values = np.unique(table.numbers(at, "; correct it, or give --task classification"))
    quantity = len(values) > _MOST_NUMBERED_CLASSES or bool((np.floor(values) < values).any())
    if quantity:
        table.notes.append(f"took {spell(table.names[at])} as a quantity; --task classification takes it as classes")
    return quantity


def _complete(table: Table, at: int) -> Array:
    numbers = table.numbers(at)
    if not np.isfinite(numbers).all():
        raise table.fault(at, int(np.isfinite(numbers).argmin()), "is not a finite number")
    return numbers
