"""The inputs that a verdict covers: those that all the models accept, within the user's domain."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, count
from typing import NamedTuple

from dtbdd.errors import ScopeError, UsageError
from dtbdd.space.domain import Domain, Range
from dtbdd.space.features import Feature, Kind, Schema, column_number
from dtbdd.space.floats import MAX32, MAX64, widen
from dtbdd.space.matching import match_features, shortlist
from dtbdd.space.ownership import ownership_doubt
from dtbdd.space.values import Value, spell, value_order

_LAST_FINITE_AS_FLOAT32 = float(widen(MAX32))
_DEFAULT = Range()


class Column(NamedTuple):
    """One input: the numbers from `low` to `high`, or else `values`; and NaN if `missing`."""

    name: str
    positions: tuple[int | None, ...]  # In each model.
    kind: Kind
    low: float
    high: float
    integer: bool
    missing: bool
    by_value: bool  # Categories are given as themselves, not as codes.
    values: tuple[Value, ...] | None
    unseen: Value | None = None  # The one of `values` that stands for all that no model lists.


class Scope:
    """The columns of one or two models, matched up, each with the values that it can take."""

    def __init__(self, schemas: Sequence[Schema], domain: Domain | None = None) -> None:
        if not isinstance(domain, Domain | None):
            raise UsageError(f"domain must be a dtbdd.Domain, not {type(domain).__name__}")
        self.schemas, self.domain = tuple(schemas), domain or Domain()
        casts = any(feature.float32 for schema in schemas for feature in schema.features)
        self.float32 = self.domain.dtype == "float32" if self.domain.dtype else casts
        matches, self.matched = match_features(schemas, self.domain.match)
        # If not empty, why agreement on all of this scope would prove nothing.
        self.doubt = ownership_doubt(schemas, [positions for _, positions in matches])
        self._index = {name: column for column, (name, _) in enumerate(matches)}
        self.ranges = {self.column_named(name): given for name, given in self.domain.features.items()}
        if len(self.ranges) < len(self.domain.features):
            raise UsageError("the domain names one feature twice, in two spellings")
        self.columns = [
            self._column(name, positions, self.ranges.get(column, _DEFAULT))
            for column, (name, positions) in enumerate(matches)
        ]
        self.groups = {name: [*map(self.column_named, names)] for name, names in self.domain.one_hot.items()}
        grouped = [column for columns in self.groups.values() for column in columns]
        if len(set(grouped)) < len(grouped) or not self.ranges.keys().isdisjoint(grouped):
            raise UsageError("a column of a one-hot group stands in the domain twice")

    def column_named(self, name: str) -> int:
        for spelling in name, name.replace(" ", "_"):
            if spelling in self._index:
                return self._index[spelling]
        number = column_number(name)
        if number is not None and number < len(self._index) and self.matched == "by position":
            return number
        raise ScopeError(f"the domain names {spell(name)}, but the features are {shortlist(list(self._index), 12)}")

    def features(self, positions: tuple[int | None, ...]) -> list[Feature]:
        """A column as each model that has it reads it."""
        return [s.features[at] for s, at in zip(self.schemas, positions, strict=True) if at is not None]

    def _column(self, name: str, positions: tuple[int | None, ...], given: Range) -> Column:
        if given.min is not None and given.max is not None and given.min > given.max:
            raise ScopeError(f"the scope is empty: the min of {spell(name)} is above its max")
        features = self.features(positions)
        kind, missing, infinite, by_value, end = Kind.NUMERIC, True, True, True, MAX64
        for feature in features:
            if feature.kind is not Kind.NUMERIC and kind is not Kind.BOOLEAN:
                kind = feature.kind
            missing, infinite = missing and feature.missing, infinite and feature.infinite
            by_value = by_value and feature.categories is not None
            if feature.float32 and not feature.infinite:
                end = _LAST_FINITE_AS_FLOAT32
        missing = missing and self.domain.missing if given.missing is None else missing and given.missing
        wants_infinite = self.domain.infinite if given.infinite is None else given.infinite
        end = MAX32 if self.float32 else end
        low = -math.inf if infinite and (wants_infinite or given.min == -math.inf) else -end
        high = math.inf if infinite and (wants_infinite or given.max == math.inf) else end
        low, high = (0.0, 1.0) if kind is Kind.BOOLEAN else (low, high)
        low, high = (
            low if given.min is None else max(low, given.min),
            high if given.max is None else min(high, given.max),
        )
        integer = kind is Kind.BOOLEAN or (kind is Kind.NOMINAL if given.integer is None else given.integer)
        column = Column(name, positions, kind, low, high, integer, missing, by_value, given.values)
        if by_value:
            return _by_value(column, features, given)
        return column if kind is Kind.NUMERIC and given.values is None else _by_number(column, features)


def _by_value(column: Column, features: list[Feature], given: Range) -> Column:
    values, unseen = column.values, None
    if values is None:
        listed = dict.fromkeys(_whole(value) for feature in features for value in feature.categories or ())
        words = any(isinstance(value, str) for value in listed)
        fresh = ("other" + "_" * length for length in count()) if words else _numbers_of(column, listed)
        unseen = next((value for value in fresh if value not in listed), None)
        values = (*sorted(listed, key=value_order), *([] if unseen is None else [unseen]))
    accepted = (v for v in values if all(feature.code_of(v) is not None for feature in features))
    bounded = given.min is not None or given.max is not None
    within = (v for v in accepted if isinstance(v, str) or not bounded or column.low <= v <= column.high)
    return column._replace(values=tuple(within), unseen=unseen)


def _whole(value: Value) -> Value:
    """1 for 1.0, as XGBoost and CatBoost take no float as a category."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _numbers_of(column: Column, listed: Collection[Value]) -> Iterator[Value]:
    """Enough numbers of the column's range to hold one that is not listed, if the range has any."""
    if not -MAX64 <= (nearest := min(max(0.0, column.low), column.high)) <= MAX64:
        return
    steps = range(len(listed) + 2)
    whole = chain((int(nearest) + step for step in steps), (int(nearest) - step for step in steps))
    yield from (value for value in whole if column.low <= value <= column.high)
    if not column.integer:
        yield from (column.low + (column.high - column.low) * step / steps[-1] for step in steps)


def _by_number(column: Column, features: list[Feature]) -> Column:
    listed = [value for feature in features if not feature.coded for value in feature.categories or ()]
    for value in *listed, *(column.values or ()):
        if isinstance(value, str):
            raise ScopeError(f"{spell(column.name)} is given the word {spell(value)}, but a model reads it as a number")
    if column.values is None:
        return column
    numbers = (value for value in column.values if not isinstance(value, str) and column.low <= value <= column.high)
    return column._replace(values=tuple(v for v in numbers if column.kind is not Kind.BOOLEAN or v in (0, 1)))
