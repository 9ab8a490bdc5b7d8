"""Values on which one model raises and the other answers."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space import alike
from dtbdd.space.decimals import ceil_decimal
from dtbdd.space.domain import Range
from dtbdd.space.features import Feature, Kind, Naming
from dtbdd.space.floats import floor32, plainest
from dtbdd.space.rejected_types import signature_of, types_rejected, without_cast
from dtbdd.space.rows import encode_column
from dtbdd.space.scope import Column, Scope, Unshared
from dtbdd.space.values import Value, ValueSet, before_cast
from dtbdd.trees.model import Model

ORDINARY = 2.0**63
"""Larger numbers, which no int64 holds, are taken to overflow where a model raises on them."""

_ALL = ValueSet(((-math.inf, math.inf),))


def rejections(scope: Scope, models: Sequence[Model]) -> Iterator[Unshared]:
    """Values in the user's domain, each with its column and with the model that raises on it."""
    yield from scope.unshared
    grouped = {column for columns in scope.groups.values() for column in columns}
    for index, column in alike.firsts(scope.columns):
        if index in grouped:
            continue
        for side, at in enumerate(column.positions):
            if at is not None and raising_counts(models, side):
                yield from _rejected_by(scope, index, side, models[side].is_graph or models[side].port is not None)


def raising_counts(models: Sequence[Model], side: int) -> bool:
    """Whether it is a difference if the model at `side` raises and the other answers.

    The notation has no say on what it does not list. A graph or a port has no way to raise where its source does.
    """
    rejecting, other = models[side], models[1 - side]
    if rejecting.port is not None:
        return True
    if rejecting.schema.naming is Naming.FREE:
        return False
    return rejecting.is_graph or not (other.is_graph or other.port is not None)


def raising_on_types(models: Sequence[Model], data: Any, is_stated: bool) -> tuple[int, str] | None:
    """The side that alone raises on the types of the user's columns, and words for those.

    If both raise, only one has a signature, or the numbers' type `is_stated`, the user must be casting the frame
    before they get it. That does not help where there is no cast.
    """
    is_cast = not all(signature_of(model.stages) for model in models)
    rejected = [] if is_stated else [types_rejected(model.schema, model.stages, data, is_cast) for model in models]
    if is_stated or all(rejected):
        rejected = [without_cast(model.schema, model.stages, data) for model in models]
    for side, types in enumerate(rejected):
        if types is not None and rejected[1 - side] is None and raising_counts(models, side):
            return side, types
    return None


def takes(feature: Feature, value: Value, by_code: bool) -> bool:
    try:
        encode_column(feature, np.array([value], dtype=object), by_code)
    except InputError:
        return False
    return True


def _rejected_by(scope: Scope, index: int, side: int, is_graph: bool) -> Iterator[Unshared]:
    column, given = scope.columns[index], scope.ranges.get(index, Range())
    ours, theirs = column.positions[side], column.positions[1 - side]
    assert ours is not None
    rejecting = scope.schemas[side].features[ours]
    other = None if theirs is None else scope.schemas[1 - side].features[theirs]
    if other is None and scope.schemas[1 - side].naming is Naming.FREE:
        return  # It cannot be asked for more than the table that it was written for holds.
    candidates: list[Value] = []
    if not rejecting.missing and scope.may_be_missing(index) and not (is_graph and _is_typed(rejecting)):
        candidates.append(math.nan)
    if _closes_values(rejecting, column):
        values = _values_to_try(column, given, rejecting, other, scope.domain.dtype == "float32")
        candidates += [value for value in values if given.admits(value) and _can_be_asked(value, rejecting, column)]
    for value in candidates:
        if not takes(rejecting, value, column.by_code) and (other is None or takes(other, value, column.by_code)):
            yield Unshared(index, value, side)


def _is_typed(feature: Feature) -> bool:
    """Whether a graph's input is of a type that holds no NaN."""
    return feature.whole or feature.kind is Kind.BOOLEAN or (feature.categories is not None and not feature.text)


def _closes_values(feature: Feature, column: Column) -> bool:
    """Whether the model raises on some numbers or words. XGBoost, which takes codes too, only documents an error."""
    if feature.looks_up(column.by_code):
        return feature.unseen is None and not feature.coded
    return feature.rejects is not None


def _can_be_asked(value: Value, rejecting: Feature, column: Column) -> bool:
    if isinstance(value, str):
        return column.by_value
    if abs(value) > ORDINARY or (column.kind is Kind.BOOLEAN and value not in (0, 1)):
        return False
    return not rejecting.whole or value == int(value)


def _values_to_try(
    column: Column, given: Range, rejecting: Feature, other: Feature | None, float32: bool
) -> Iterator[Value]:
    if given.values is not None:
        yield from given.values
        return
    if column.unseen is not None:
        yield column.unseen
    if any(isinstance(value, str) for value in rejecting.categories or ()):
        return
    low = max(-ORDINARY, -math.inf if given.min is None else given.min)
    high = min(ORDINARY, math.inf if given.max is None else given.max)
    apart = ValueSet.of([(low, high)]) & ~_numbers_taken(rejecting, column)
    if other is not None:
        apart &= _numbers_taken(other, column)
    for low, high in apart.intervals:
        if float32:
            low, high = -float(floor32(-low)), float(floor32(high))
        if low <= high:
            yield plainest(low, high, float32)
            yield from (number for number in _round_numbers(low, given) if number <= high)


def _round_numbers(low: float, given: Range) -> Iterator[float]:
    yield math.ceil(low)
    if given.decimals is not None:
        yield float(ceil_decimal(low, given.decimals))


def _numbers_taken(feature: Feature, column: Column) -> ValueSet:
    if not feature.looks_up(column.by_code):
        taken = _ALL if feature.rejects is None else ~feature.rejects
        return before_cast(taken) if feature.float32 else taken
    if feature.unseen is not None:
        return _ALL
    return ValueSet.points(value for value in feature.categories or () if not isinstance(value, str))
