"""What a model reads: its features, and how a user's value becomes the number that its tests see."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from functools import cached_property, lru_cache, partial
from operator import attrgetter
from typing import Any, Self

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError
from dtbdd.space import alike
from dtbdd.space.arrays import Array
from dtbdd.space.counters import Combination
from dtbdd.space.floats import MAX64
from dtbdd.space.names import numbered
from dtbdd.space.values import Value, ValueSet, spell

MISSING_WORD = "nan"  # What NaN reads as where a model takes text only.
NONE_WORD = "None"  # And what None reads as.
_COLUMN_NAME = re.compile(r"x(0|[1-9][0-9]{0,8})")


class Kind(StrEnum):
    NUMERIC = "numeric"
    BOOLEAN = "boolean"
    NOMINAL = "nominal"


class Naming(StrEnum):
    """How a model's features are told apart."""

    NAMES = "names"  # A library model with fixed, named columns.
    POSITIONS = "positions"  # A library model with fixed columns that we call x0, x1, ...
    FREE = "free"  # A model in the notation: it lists just the names that it tests.


class Lookup(StrEnum):
    """How a library takes the columns of a data frame."""

    NAME = "name"  # It picks them by name, in any order.
    CHECKED = "checked"  # It wants its own names in its own order, and raises otherwise.
    POSITION = "position"  # It ignores their names.


@dataclass(frozen=True)
class Feature:
    """One input of a model.

    With `categories`, tests see a value's position in that list, its *code*. A value that is not listed gets the
    code `unseen` (-1 or NaN), or is rejected if that is None. `coded` says that the library also takes codes in
    place of values, as LightGBM does from a plain array. A nominal feature without `categories` takes codes only.
    """

    name: str
    kind: Kind = Kind.NUMERIC
    float32: bool = False  # The model casts its input to float32 before any test.
    missing: bool = False  # The model accepts NaN.
    infinite: bool = False  # The model accepts infinities.
    categories: tuple[Value, ...] | None = None
    unseen: float | None = -1.0
    coded: bool = False
    garbled: bool = False  # The model goes by a list of categories that cannot be read, so we take codes.
    whole: bool = False  # The model takes whole numbers only, as an input of an integer type does.
    rejects: ValueSet | None = None  # Further numbers, after any cast, on which the model raises.
    text: bool = False  # The model gets each value as text, so 7 acts as "7", and NaN and MISSING_WORD as each other.
    # 1 or -1 if the model was trained so that its raw scores never fall, or never rise, with this feature.
    monotone: int = field(default=0, compare=False)

    def __post_init__(self) -> None:
        if self.unseen is not None and math.isnan(self.unseen):
            object.__setattr__(self, "unseen", math.nan)  # One NaN object, so that equal features compare equal.

    def named(self, name: str) -> Self:
        """As `replace` gives it, in less time: a model may have a million columns."""
        feature = object.__new__(type(self))
        vars(feature).update(vars(self), name=name)
        return feature

    @cached_property
    def codes(self) -> dict[Value, int]:
        return {value: code for code, value in enumerate(self.categories or ())}

    @property
    def identities(self) -> Array:
        """For each category, a number that stands for it in any model; empty if the feature has no such numbers."""
        return np.empty(0, dtype=np.int64)

    def makes_up(self, value: Value) -> bool:
        """Whether a category's name is our own, in place of one that the model has lost."""
        return False

    @property
    def unused(self) -> bool:
        """Whether this is a column that the model drops unseen, whatever it holds."""
        return self.kind is Kind.NUMERIC and self.categories == () and self.unseen is not None

    def looks_up(self, by_code: bool) -> bool:
        """Whether the model looks a value up among its categories, given that it gets codes where it takes them."""
        return self.categories is not None and not (by_code and self.coded)

    def code_of(self, value: Value) -> float | None:
        """The code of a category, or None if the model rejects it."""
        if self.text:
            value = math.nan if str(value) == MISSING_WORD else str(value)
        if isinstance(value, float) and math.isnan(value):
            return math.nan if self.missing else None
        return self.codes.get(value, self.unseen)

    def codes_of(self, values: Sequence[Value]) -> list[float | None]:
        """`code_of` for many values, of which most are listed."""
        listed = {} if self.text else self.codes
        found = map(listed.get, values)
        return [self.code_of(value) if code is None else code for value, code in zip(values, found, strict=True)]

    @property
    def accepted(self) -> ValueSet:
        """Every number that this feature's tests can see."""
        if self.kind is Kind.BOOLEAN:
            return ValueSet.points((0, 1), self.missing)
        if self.categories is not None and not self.coded:
            unseen = [] if self.unseen is None else [self.unseen]
            return ValueSet.points([*range(len(self.categories)), *unseen], self.missing or math.nan in unseen)
        end = math.inf if self.infinite else MAX64
        taken = ValueSet(((-end, end),), self.missing)
        return taken if self.rejects is None else taken & ~self.rejects


_TRAITS = attrgetter(*(own.name for own in fields(Feature) if own.name != "name"))


def traits(feature: Feature) -> Hashable:
    """Equal for features without categories that differ only in their names, so that work on one does for all."""
    return _TRAITS(feature) if type(feature) is Feature and feature.categories is None else id(feature)


def joined(features: Sequence[Feature], before: Kind = Kind.NOMINAL) -> Feature:
    """One input that several models read, taking what all of them take. Of their kinds, Boolean wins, then `before`."""
    kind = min((f.kind for f in features), key=lambda kind: (kind is not Kind.BOOLEAN, kind is not before))
    flags: dict[str, Any] = {
        flag: all(getattr(f, flag) for f in features) for flag in ("float32", "missing", "infinite")
    }
    listed = all(f.categories is not None for f in features)
    categories = tuple(dict.fromkeys(value for f in features for value in f.codes)) if listed else None
    return Feature(features[0].name, kind, categories=categories, **flags)


@dataclass(frozen=True)
class Schema:
    """A model's features, in column order."""

    features: Sequence[Feature]  # A tuple, or `Alike` if they are many.
    naming: Naming = Naming.FREE
    # All category lists of a LightGBM model, in column order, if its file leaves open which columns own them.
    unowned: tuple[tuple[Value, ...], ...] = ()
    lookup: Lookup = Lookup.CHECKED
    # Of a frame's categorical column for which the model stores no list, the library takes that frame's own codes.
    frame_codes: bool = False
    combinations: tuple[Combination, ...] = ()  # Tests number their counters on from the last feature.

    def __post_init__(self) -> None:
        limits.check(len(self.features), limits.FEATURES, "features")
        counted = self.naming is Naming.POSITIONS and self.names == _numbered(len(self.features))
        if not counted and len(set(self.names)) < len(self.features):
            name = Counter(self.names).most_common(1)[0][0]
            raise InputError(f"two features are named {spell(name)}")
        for table in self.combinations:
            if not all(0 <= at < len(self.features) for at in table.reads):
                raise InputError("a counter reads a feature that does not exist")
            for at, codes in zip(table.columns, table.rows.T, strict=False):
                if (codes >= len(self.features[at].identities)).any():
                    raise InputError("a counter reads a category that does not exist, or is not hashed")
            for feature in (self.features[at] for at in table.reads):
                listed = feature.categories is not None
                if listed and (feature.missing or feature.coded or len(feature.identities) < len(feature.codes)):
                    raise InputError("a counter reads categories that do not go by their hash alone")

    @property
    def has_derived(self) -> bool:
        """Whether splits also test numbers that follow from the features."""
        return bool(self.combinations)

    def with_derived(self, encoded: Array) -> Array:
        """Encoded inputs, followed by the numbers that are derived from them."""
        if not self.has_derived:
            return encoded
        return np.hstack([encoded, *(table.look_up(encoded) for table in self.combinations)])

    def per_input(self, amounts: Array) -> Array:
        """From an amount for each of `tested`, one per feature. A derived number's goes to all that it reads."""
        totals = amounts[: len(self.features)].copy()
        reads = (table.reads for table in self.combinations for _ in table.values)
        for own, amount in zip(reads, amounts[len(self.features) :].tolist(), strict=True):
            totals[list(own)] += amount
        return totals

    @cached_property
    def tested(self) -> Sequence[Feature]:
        """All that splits refer to: the features, and then the counters."""
        if not self.combinations:
            return self.features
        reads = (dict.fromkeys(table.reads) for table in self.combinations for _ in table.values)
        names = (f"counter {n} of {', '.join(self.names[at] for at in own)}" for n, own in enumerate(reads, 1))
        return *self.features, *(Feature(name, float32=True) for name in names)

    @classmethod
    def of_library(cls, names: Sequence[str] | None, features: Sequence[Feature]) -> "Schema":
        """The schema of a library model: `features` under `names`. Names such as f3 are names like any others."""
        if names is not None and len(names) not in (0, len(features)):
            raise InputError(f"{len(names)} feature names for {len(features)} features")
        given = [] if names is None else [str(name) for name in names]
        named = any(given)
        own = tuple(name or f"x{at}" for at, name in enumerate(given)) if named else _numbered(len(features))
        return cls(_under(own, features), Naming.NAMES if named else Naming.POSITIONS)

    def constrained(self, signs: Iterable[Any] | None) -> "Schema":
        """With the monotone constraints that a library stores, from the first feature on. Other entries count as 0."""
        given = {at: int(sign) for at, sign in enumerate(() if signs is None else signs) if sign in (1, -1, "1", "-1")}
        if not given:
            return self
        own = self.features.given if isinstance(self.features, _ManyFeatures) else self.features
        features = [replace(f, monotone=given[at]) if at in given else f for at, f in enumerate(own)]
        return replace(self, features=_under(self.names, features))

    @cached_property
    def names(self) -> tuple[str, ...]:
        if isinstance(self.features, _ManyFeatures):
            return self.features.names
        return tuple(feature.name for feature in self.features)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}


@lru_cache(maxsize=1)
def _numbered(count: int) -> tuple[str, ...]:
    return tuple(numbered(count))


def _under(names: tuple[str, ...], features: Sequence[Feature]) -> Sequence[Feature]:
    return (
        _ManyFeatures(tuple(features), names)
        if len(names) >= alike.MANY
        else tuple(map(Feature.named, features, names))
    )


class _ManyFeatures(alike.Alike[Feature]):
    """Features of plain numbers are of one kind where a reader gave the very same object for them."""

    def __init__(self, features: Sequence[Feature], names: tuple[str, ...]) -> None:
        given = alike.Alike(np.fromiter(map(id, features), np.uint64, len(features)), features.__getitem__)
        odd = alike.each(given, lambda f: f != Feature(f.name, Kind.NUMERIC, f.float32, f.missing, f.infinite))
        super().__init__(alike.apart(given.which, np.flatnonzero(odd)), partial(_renamed, features, names))
        self.given, self.names = features, names


def _renamed(features: Sequence[Feature], names: Sequence[str], at: int) -> Feature:
    return features[at].named(names[at])


def column_number(name: str) -> int | None:
    """N for the name xN, which stands for column N of a model without names."""
    match = _COLUMN_NAME.fullmatch(name)
    return int(match[1]) if match else None


def in_column_order(names: Iterable[str]) -> list[str]:
    """`names` by their numbers if all are like xN, and otherwise as they come."""
    names = list(names)
    numbered = all(column_number(name) is not None for name in names)
    return sorted(names, key=lambda name: int(name[1:])) if numbered else names
