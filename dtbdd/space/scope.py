"""The inputs that a verdict covers: those that all the models accept, within the user's domain."""

import math
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from dtbdd.deadline import checkpoint
from dtbdd.errors import ScopeError, UsageError
from dtbdd.space import alike
from dtbdd.space.arrays import Array
from dtbdd.space.categories import coding
from dtbdd.space.decimals import ceil_decimal, floor_decimal, has_decimals
from dtbdd.space.domain import Domain, Range
from dtbdd.space.features import NONE_WORD, Feature, Kind, Naming, Schema, column_number, joined, traits
from dtbdd.space.floats import MAX32, MAX64, round32, widen
from dtbdd.space.matching import match_features, shortlist
from dtbdd.space.names import match_features_named
from dtbdd.space.table_domain import for_models
from dtbdd.space.values import Value, ValueSet, before_cast, spell, value_order
from dtbdd.text import MODELS

_LAST_FINITE_AS_FLOAT32 = float(widen(MAX32))
_DEFAULT = Range()


_NODES_PER_CATEGORY = 10  # A category is handled in Python, and a node in NumPy.


class Column(NamedTuple):
    """One input: the numbers from `low` to `high`, or else `values`; and NaN if `missing`."""

    name: str
    positions: tuple[int | None, ...]  # In each model.
    kind: Kind
    low: float
    high: float
    integer: bool
    missing: bool
    by_value: bool  # Every model looks the input up among its categories.
    by_code: bool  # A model that takes both categories and their codes is given codes.
    values: tuple[Value, ...] | None
    unseen: Value | None = None  # The one of `values` that stands for all that no model lists.
    holes: tuple[tuple[float, float], ...] = ()  # Intervals between `low` and `high` that a model rejects.
    decimals: int | None = None  # Its numbers are those that text with so many decimals parses to.
    wide: bool = False  # They are float64 even if the rest of the scope is float32.


class Unshared(NamedTuple):
    """A value in the user's domain that one model takes, and the model `rejecting` does not."""

    column: int
    value: Value
    rejecting: int


class Scope:
    """The columns of one or two models, matched up, each with the values that it can take."""

    unused: Sequence[str] = ()  # The columns of the domain's table whose settings do not apply to these models.

    def __init__(self, schemas: Sequence[Schema], domain: Domain | None = None) -> None:
        if not isinstance(domain, Domain | None):
            raise UsageError(f"domain must be a dtbdd.Domain, not {type(domain).__name__}")
        self.schemas, self.domain = tuple(schemas), domain or Domain()
        casts = any(feature.float32 for schema in schemas for feature in alike.kinds(schema.features))
        self.float32 = self.domain.dtype == "float32" if self.domain.dtype else casts
        matches, self.matched, unasked = match_features(schemas, self.domain.match)
        by_code, assumed, self.doubt = coding(schemas, matches, self.domain.categories)
        self.caveats = (*unasked, *assumed)
        self.stated = self.domain
        if self.domain.columns:
            self.domain, self.unused = for_models(self.domain, schemas, matches, by_code)
        self._matches, self._by_code = matches, by_code
        self.ranges = {self.column_named(name): given for name, given in self.domain.features.items()}
        if len(self.ranges) < len(self.domain.features):
            raise UsageError("the domain names one feature twice, in two spellings")
        self._first_alike: dict[Hashable, Column] = {}
        self.columns: Sequence[Column]
        if isinstance(matches, alike.Alike):
            self.columns = alike.Alike(alike.apart(matches.which, [*self.ranges]), self._column_at)
        else:
            self.columns = [*map(self._column_at, range(len(matches)))]
        self.unshared = [found for index, _ in alike.firsts(self.columns) for found in self._unshared(index)]
        self.groups = {name: [*map(self.column_named, names)] for name, names in self.domain.one_hot.items()}
        grouped = [column for columns in self.groups.values() for column in columns]
        if len(set(grouped)) < len(grouped) or not self.ranges.keys().isdisjoint(grouped):
            raise UsageError("a column of a one-hot group stands in the domain twice")

    @cached_property
    def names(self) -> Sequence[str]:
        """Those of the inputs."""
        if isinstance(self._matches, alike.Alike):  # They are those of the first model that has any of its own.
            return next((s for s in self.schemas if s.naming is not Naming.POSITIONS), self.schemas[0]).names
        return [name for name, _ in self._matches]

    @cached_property
    def _index(self) -> dict[str, int]:
        return dict(zip(self.names, count()))

    def columns_of(self, model: int) -> Array:
        """The column of each of a model's features."""
        if isinstance(self.columns, alike.Alike):
            return np.arange(len(self.columns))
        positions = [column.positions[model] for column in self.columns]
        known = np.array([-1 if position is None else position for position in positions], dtype=np.int64)
        return np.argsort(known)[np.count_nonzero(known < 0) :]

    @property
    def narrows_to_float32(self) -> bool:
        """Whether only float32 numbers are in scope, unasked, although a model tells more numbers apart."""
        columns = (column for column in alike.kinds(self.columns) if column.values is None and not column.wide)
        numbers = (feature for column in columns for feature in self.features(column.positions))
        wide = any(not f.float32 and f.kind is not Kind.BOOLEAN for f in numbers)
        return self.float32 and self.domain.dtype is None and wide

    def may_be_missing(self, index: int) -> bool:
        """Whether the user's domain leaves NaN in a column, whatever the models say to it."""
        stated = self.ranges.get(index, _DEFAULT).missing
        return self.domain.missing if stated is None else stated

    def is_float32(self, column: Column) -> bool:
        return self.float32 and not column.wide

    def column_named(self, name: str) -> int:
        if name in self._index:
            return self._index[name]
        if (found := match_features_named([name], list(self._index))[0]) is not None:
            return found
        number = column_number(name)
        if number is not None and number < len(self._index) and self.matched == "by position":
            return number
        raise ScopeError(f"the domain names {spell(name)}, but the features are {shortlist(list(self._index), 12)}")

    def features(self, positions: tuple[int | None, ...]) -> list[Feature]:
        """A column as each model that has it reads it."""
        return [s.features[at] for s, at in zip(self.schemas, positions, strict=True) if at is not None]

    def _unshared(self, index: int) -> Iterator[Unshared]:
        column, given = self.columns[index], self.ranges.get(index, _DEFAULT)
        if not column.by_value or len(features := self.features(column.positions)) < 2:
            return
        # scikit-learn's encoders raise on a word among numbers, and on a number among words.
        kinds = [{isinstance(value, str) for value in feature.codes} for feature in features]
        encoded = any(not f.coded and f.unseen is not None and math.isnan(f.unseen) for f in features)
        if encoded and all(kinds) and kinds[0].isdisjoint(kinds[1]):
            raise ScopeError(f"one model takes words as the categories of {spell(column.name)}, the other numbers")
        for side, feature in enumerate(features):
            listed = [_whole(value) for value in features[1 - side].categories or ()]
            if _only_spells_none(features):
                listed = [value for value in listed if value != NONE_WORD]
            # The notation's multiway splits say for themselves what they reject.
            if feature.unseen is None and self.schemas[side].naming is not Naming.FREE:
                coded = zip(listed, feature.codes_of(listed), strict=True)
                values = [value for value, code in coded if code is None and given.admits(value)]
                if values and not column.values:
                    raise ScopeError(
                        f"the models share no category of {spell(column.name)}: {MODELS[side]}"
                        f" rejects or misreads {shortlist(values)}"
                    )
                yield from (Unshared(index, value, side) for value in values)

    def _column_at(self, at: int) -> Column:
        (name, positions), by_code = self._matches[at], at in self._by_code
        if at in self.ranges:
            return self._column(name, positions, self.ranges[at], by_code)
        key = by_code, *map(traits, self.features(positions))
        if key not in self._first_alike:
            self._first_alike[key] = self._column(name, positions, _DEFAULT, by_code)
        return Column(name, positions, *self._first_alike[key][2:])

    def _column(self, name: str, positions: tuple[int | None, ...], given: Range, by_code: bool) -> Column:
        if given.min is not None and given.max is not None and given.min > given.max:
            raise ScopeError(f"the scope is empty: the min of {spell(name)} is above its max")
        features = self.features(positions)
        both = features[0] if len(features) == 1 else joined(features)
        kind, missing, infinite = both.kind, both.missing, both.infinite
        by_value = both.categories is not None and not by_code
        end = _LAST_FINITE_AS_FLOAT32 if any(f.float32 and not f.infinite for f in features) else MAX64
        missing = missing and self.domain.missing if given.missing is None else missing and given.missing
        wants_infinite = self.domain.has_infinities if given.infinite is None else given.infinite
        # Where every model casts, float32 numbers stand for all others, unless a cast leaves the range.
        cast_out = both.float32 and any(
            end is not None and sign * round32(end) > sign * end and abs(end) <= MAX32
            for sign, end in ((-1, given.min), (1, given.max))
        )
        wide = self.domain.dtype is None and (given.decimals is not None or cast_out)
        end = MAX32 if self.float32 and not wide else end
        low = -math.inf if infinite and (wants_infinite or given.min == -math.inf) else -end
        high = math.inf if infinite and (wants_infinite or given.max == math.inf) else end
        low, high = (0.0, 1.0) if kind is Kind.BOOLEAN else (low, high)
        low, high = (
            low if given.min is None else max(low, given.min),
            high if given.max is None else min(high, given.max),
        )
        integer = kind is Kind.BOOLEAN or (kind is Kind.NOMINAL if given.integer is None else given.integer)
        integer = integer and (given.decimals is None or kind is Kind.BOOLEAN or bool(given.integer))
        integer = integer or any(feature.whole for feature in features)
        decimals = 0 if integer and given.decimals is not None else given.decimals
        values = given.values
        if decimals is not None and values is not None:
            values = tuple(value for value in values if isinstance(value, str) or has_decimals(value, decimals))
        elif decimals is not None and self.domain.dtype == "float32" and not by_value:
            ends = float(ceil_decimal(low, decimals)), float(floor_decimal(high, decimals))
            low, high = round32(ends).tolist() if ends[0] <= ends[1] else (math.inf, -math.inf)
        column = Column(name, positions, kind, low, high, integer or decimals == 0, missing, by_value, by_code, values)
        column = column._replace(decimals=decimals, wide=wide)
        if any(feature.rejects is not None for feature in features):
            column = _without_rejected(column, features)
        if by_value:
            return _by_value(column, features, given)
        return column if kind is Kind.NUMERIC and given.values is None else _by_number(column, features)


def _without_rejected(column: Column, features: list[Feature]) -> Column:
    taken = ValueSet.of([(column.low, column.high)])
    for feature in features:
        if feature.rejects is not None:
            taken &= ~(before_cast(feature.rejects) if feature.float32 else feature.rejects)
    if not taken:
        raise ScopeError(f"the scope is empty: no value of {spell(column.name)} is in the domain and fits both models")
    low, high = taken.intervals[0][0], taken.intervals[-1][1]
    values = column.values and tuple(value for value in column.values if isinstance(value, str) or value in taken)
    return column._replace(low=low, high=high, values=values, holes=(~taken & ValueSet(((low, high),))).intervals)


def _by_value(column: Column, features: list[Feature], given: Range) -> Column:
    values, unseen = column.values, None
    checkpoint(_NODES_PER_CATEGORY * sum(len(feature.categories or ()) for feature in features))
    if values is None:
        listed = dict.fromkeys(_whole(value) for feature in features for value in feature.categories or ())
        by_hash = [feature for feature in features if len(feature.identities)]
        if made_up := {value for feature in by_hash for value in listed if feature.makes_up(value)}:
            # A made-up name only stands in for the real one, which the other model may have.
            hashing = [feature for feature in by_hash if any(map(feature.makes_up, made_up))]
            codes = {value: tuple(feature.code_of(value) for feature in hashing) for value in listed}
            named = {codes[value] for value in listed if value not in made_up}
            listed = {value: None for value in listed if value not in made_up or codes[value] not in named}
        if column.missing and _only_spells_none(features):
            del listed[NONE_WORD]
        words = any(isinstance(value, str) for value in listed)
        fresh = ("other" + "_" * length for length in count()) if words else _numbers_of(column, listed)
        unseen = next((value for value in fresh if value not in listed), None)
        values = (*sorted(listed, key=value_order), *([] if unseen is None else [unseen]))
    taken = _without_digits_as_numbers(values, features)
    for feature in features:
        taken = [value for value, code in zip(taken, feature.codes_of(taken), strict=True) if code is not None]
    if column.decimals is not None:
        taken = [value for value in taken if isinstance(value, str) or has_decimals(value, column.decimals)]
    if given.min is not None or given.max is not None:
        taken = [value for value in taken if isinstance(value, str) or column.low <= value <= column.high]
    return column._replace(values=tuple(taken), unseen=unseen)


def _without_digits_as_numbers(values: Sequence[Value], features: list[Feature]) -> list[Value]:
    """A hash is the same for 10 and "10". Where its model knows words too, the column is text, and 10 is no value."""
    hashed = [feature for feature in features if len(feature.identities)]
    words = {value for value in values if isinstance(value, str)} if hashed else set()
    if not any(value in words and not feature.makes_up(value) for feature in hashed for value in feature.codes):
        return list(values)
    plain = {value for feature in features if not len(feature.identities) for value in feature.codes}
    return [value for value in values if isinstance(value, str) or value in plain or str(value) not in words]


def _only_spells_none(features: list[Feature]) -> bool:
    """Whether only a model that gets None as a word lists that word. It then stands for None, as nan does for NaN."""
    as_text = [feature for feature in features if feature.text]
    others = [feature for feature in features if not feature.text]
    if not others or any(NONE_WORD in feature.codes for feature in others):
        return False
    return any(NONE_WORD in feature.codes for feature in as_text)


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
    if column.decimals is not None:
        value = float(ceil_decimal(column.low, column.decimals))
        for _ in steps:
            if value <= column.high:
                yield value
            value = float(ceil_decimal(math.nextafter(value, math.inf), column.decimals))
    elif not column.integer:
        yield from (column.low + (column.high - column.low) * step / steps[-1] for step in steps)


def _by_number(column: Column, features: list[Feature]) -> Column:
    if column.by_code and column.values is not None:
        codes = next(feature.codes for feature in features if feature.categories is not None)
        column = column._replace(values=tuple(codes.get(v, v) if isinstance(v, str) else v for v in column.values))
    listed = [value for feature in features if feature.looks_up(column.by_code) for value in feature.codes]
    for value in *listed, *(column.values or ()):
        if isinstance(value, str):
            raise ScopeError(f"{spell(column.name)} is given the word {spell(value)}, but a model reads it as a number")
    if column.values is None:
        return column
    numbers = (value for value in column.values if not isinstance(value, str) and column.low <= value <= column.high)
    return column._replace(values=tuple(v for v in numbers if column.kind is not Kind.BOOLEAN or v in (0, 1)))
