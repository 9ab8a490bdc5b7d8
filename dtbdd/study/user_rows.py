"""A user's rows, put to both models."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from itertools import repeat
from operator import is_not
from typing import Any

import numpy as np

from dtbdd.deadline import checkpoint
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.caveats import Caveat
from dtbdd.space.cells import Cells
from dtbdd.space.domain import Domain, Range
from dtbdd.space.features import Feature, Kind, Schema, joined
from dtbdd.space.floats import round32
from dtbdd.space.frames import as_frame
from dtbdd.space.headers import place
from dtbdd.space.lattice import Lattice
from dtbdd.space.observed import extent
from dtbdd.space.rows import (
    absent_among,
    encode_column,
    flat_column,
    float32_features,
    holds_codes,
    is_absent,
    placed,
    split_columns,
)
from dtbdd.space.scope import Column, Scope
from dtbdd.space.table_domain import joint_naming
from dtbdd.space.values import Value, as_value, nones_among
from dtbdd.study.rejections import raising_counts
from dtbdd.tables import Table, TextTable, opened, rows_in_scope
from dtbdd.trees.frame_columns import check_columns, has_odd_columns
from dtbdd.trees.model import Model

_LEAVES_PER_BATCH = 2**20
_VISITS_PER_NODE = 100  # A row's way down a tree is far less work than what else counts as a node.
_REJECTED = -2.0  # In place of a category's code.
_ROWS_TO_RESEMBLE = 2_000


class UserRows:
    """Rows from a CSV file, an array, a data frame or mappings, with an array in `columns` for each of `scope`'s.

    `rejected` has, for each model, the rows that it does not take. `excluded` has those outside the user's domain.
    `names` has what the data calls each column. `none_codes` says where a model takes None otherwise than NaN.
    With `is_cast`, the user has stated the numbers' type. The scope does not tell, as a reading may set one too.
    """

    def __init__(
        self,
        source: Any,
        scope: Scope,
        none_codes: Sequence[Mapping[int, float | None]] = ({}, {}),
        is_cast: bool = False,
    ) -> None:
        self.source, self._none_codes, self.is_cast = source, none_codes, is_cast
        self.rejected_types: str | None = None
        table, schema = opened(source), _joint_schema(scope)
        rows = rows_in_scope(table, schema, scope)
        with table.naming_lines() if isinstance(table, Table) else nullcontext():
            self._read(rows, scope, schema)
        self.empty_lines = table.empty_lines if isinstance(table, Table) else ()
        if not self.count:
            raise InputError("the data has no rows")
        self.table, self._schema = table, schema
        self.excluded, self.names = _outside(self.scope, self.columns, self.count), _own_names(table, schema)

    @cached_property
    def in_float32(self) -> set[int]:
        """The columns that the data stores so."""
        return float32_features(self._schema, self.table)

    @cached_property
    def in_text(self) -> set[int]:
        """The columns that the data stores so, even if that spells numbers. A CSV file stores no types."""
        columns = [] if isinstance(self.table, TextTable) else split_columns(self._schema, self.table)[1]
        stored = ((at, np.asarray(column).ravel()) for at, column in enumerate(columns))
        return {at for at, values in stored if values.dtype.kind in "OU" and str in map(type, values.tolist())}

    @cached_property
    def has_gaps(self) -> bool:
        return any(absent_among(values).any() for values in self.columns)

    def check_columns(self, models: Sequence[Model]) -> None:
        frame = as_frame(self.table)
        if frame is None or not any(has_odd_columns(model, frame) for model in models):
            return
        frame = placed(self._schema, frame)
        for side, model in enumerate(models):
            places = self.scope.columns_of(side).tolist()
            # The user may have said that this model gets the codes of the other's list.
            stated = self.scope.stated.categories == "code"
            listed = {at for at, own in enumerate(places) if stated and self.scope.columns[own].by_code}
            check_columns(model, frame.only(places), listed)

    def _read(self, rows: Any, scope: Scope, schema: Schema) -> None:
        self.count, given, plain_array = split_columns(schema, rows)
        given = [flat_column(f, values, self.count) for f, values in zip(schema.features, given, strict=True)]
        coded = [
            feature.coded and (plain_array or holds_codes(feature, values)) and not absent_among(values).all()
            for feature, values in zip(schema.features, given, strict=True)
        ]
        # A code stands for a value only if both models give it the same one.
        by_value = (column for column, codes in zip(scope.columns, coded, strict=True) if codes and not column.by_code)
        if any(len({feature.categories for feature in scope.features(c.positions)}) > 1 for c in by_value):
            scope = Scope(scope.schemas, replace(scope.stated, categories=scope.domain.categories or "code"))
        self.scope, self.columns, no_code = scope, [], np.zeros(self.count, dtype=np.bool_)
        for column, feature, values, codes in zip(scope.columns, schema.features, given, coded, strict=True):
            if column.by_code:
                listing = next(f for f in scope.features(column.positions) if f.categories is not None)
                values, refused = _encoded(listing, values, codes)
                no_code |= refused
            elif column.by_value:
                values = _values(column, feature, values, codes)
            else:
                values = encode_column(replace(feature, categories=None), values, by_code=False)
                if scope.stated.dtype == "float32":  # The user has said that every number is cast.
                    values = round32(values)
            self.columns.append(values)
        self._seen: list[list[Array]] = []
        self.rejected: list[Array] = []
        self.needs_none = np.zeros(self.count, dtype=np.bool_)  # A model rejects the NaN that `columns` has for None.
        last: dict[int, tuple[Feature, Array, Array]] = {}  # Two models that read a column alike share one copy.
        for side, own in enumerate(scope.schemas):
            places = scope.columns_of(side).tolist()
            for feature, c in zip(own.features, places, strict=True):
                if c not in last or last[c][0] != feature:
                    last[c] = feature, *_encoded(feature, self.columns[c], scope.columns[c].by_code)
            self._seen.append([last[c][1] for c in places])
            refusals = [last[c][2] for c in places]
            for at, code in self._none_codes[side].items():  # These do not take None as they take NaN.
                is_none = nones_among(given[places[at]])
                self.needs_none |= is_none & refusals[at]
                refusals[at] = np.where(is_none, code is None, refusals[at])
                if code is not None and is_none.any():
                    self._seen[side][at] = np.where(is_none, code, self._seen[side][at])
            self.rejected.append(np.any([no_code, *refusals], axis=0))

    def columns_of(self, side: int) -> list[Array]:
        return [self.columns[at] for at in self.scope.columns_of(side).tolist()]

    def encoded(self, side: int, rows: slice | Array | list[int]) -> Array:
        """What one model's tests see of these rows."""
        return np.column_stack([np.empty((self.count, 0))[rows], *(seen[rows] for seen in self._seen[side])])

    def batches(self, models: Sequence[Model]) -> Iterator[tuple[slice, list[Array]]]:
        """Some rows at a time, with the leaves that they reach in each model. It notes the rows that get no answer."""
        trees = sum(len(model.nodes.roots) for model in models)
        batch = max(1, _LEAVES_PER_BATCH // max(1, trees))
        for start in range(0, self.count, batch):
            checkpoint(self.count * trees // _VISITS_PER_NODE)
            rows, leaves = slice(start, start + batch), []
            for side, model in enumerate(models):
                encoded = model.schema.with_derived(self.encoded(side, rows))
                leaves.append(frozen(model.nodes.descend(encoded), np.int32))
                self.rejected[side][rows] |= model.silent_at(leaves[-1]) | model.nodes.stuck_at(leaves[-1])
            yield rows, leaves

    def one_sided(self, models: Sequence[Model]) -> Array:
        """The rows on which one model raises and the other answers, where that is a difference."""
        rows = np.zeros(self.count, dtype=np.bool_)
        for side in 0, 1:
            if raising_counts(models, side):
                rows |= self.rejected[side] & ~self.rejected[1 - side]
        return rows

    def reject_all(self, side: int, types: str) -> None:
        """For a model that raises on a frame with these types."""
        self.rejected[side][:] = True
        self.rejected_types = types

    def summary(self, whose: str) -> str:
        """How many rows there are, and how many are left out."""
        line = f"data: {self.count:,} rows"
        if self.excluded.any():
            line += f", less {self.excluded.sum():,} outside the domain"
        if (rejected := self.skipped & ~self.excluded).any():
            line += f", less {rejected.sum():,} that {whose} rejects"
        return line

    def mostly_rejected(self) -> Iterator[Caveat]:
        """What is said of the rows is no test of a model that takes few of them."""
        given, rejected = int((~self.excluded).sum()), int((self.skipped & ~self.excluded).sum())
        if 2 * rejected > given:
            yield Caveat("untested", f"{rejected:,} of the data's {given:,} rows are rejected.")

    @property
    def skipped(self) -> Array:
        return np.asarray(self.rejected[0] | self.rejected[1])

    def row(self, number: int) -> list[Value]:
        values = (values[number : number + 1].tolist()[0] for values in self.columns)
        return [
            int(value) if column.integer and isinstance(value, float) and value.is_integer() else value
            for column, value in zip(self.scope.columns, values, strict=True)
        ]

    def domain_with(self, row: list[Value]) -> Domain:
        """The user's domain, with what it leaves to the defaults widened to hold `row`."""
        domain, features = self.scope.domain, dict(self.scope.domain.features)
        numbers = {at: value for at, value in enumerate(row) if not self.scope.columns[at].by_value and value == value}
        named = {self.scope.column_named(name): name for name in features}
        for at, value in numbers.items():
            column, given = self.scope.columns[at], self.scope.ranges.get(at, Range())
            if column.integer and isinstance(value, float) and math.isfinite(value):
                features[named.get(at, column.name)] = replace(given, integer=False)
        return replace(domain, features=features)

    def domain_with_all(self) -> Domain:
        """The user's domain, with what it leaves to the defaults widened to hold every row that counts."""
        rows = ~self.excluded & ~self.skipped
        # One made-up row has, in each column, a value that is the least likely to be in scope.
        odd: list[Value] = []
        for column, values in zip(self.scope.columns, self.columns, strict=True):
            numbers = np.empty(0) if column.by_value else values[rows & (values == values)]
            oddity = np.floor(numbers) != numbers
            value = float(numbers[oddity.argmax()]) if len(numbers) else math.nan
            odd.append(int(value) if column.integer and value.is_integer() else value)
        return self.domain_with(odd)

    def nearest(self, cells: Cells, point: Array) -> tuple[Array, list[Value]] | None:
        """The point and the values of the row that is most like `point`."""
        rows = np.flatnonzero(~self.excluded & ~self.skipped)
        if not len(rows) or not self.columns or cells.scope.domain.categories != self.scope.domain.categories:
            return None
        rows = rows[:: 1 + len(rows) // _ROWS_TO_RESEMBLE]
        points = cells.nearest_points([values[rows] for values in self.columns])
        best = int((np.abs(points - point) / cells.grid.sizes).sum(axis=1).argmin())
        return points[best], self.row(rows[best])

    def named(self, cells: Cells, row: list[Value]) -> list[Value]:
        """`row` with the data's own names in place of made-up ones."""
        row = list(row)
        for column, listed in cells.listed.items():
            names = {listed[cell]: v for v, cell in cells.namesakes(column, self.columns[column].tolist()).items()}
            row[column] = names.get(row[column], row[column])
        return row

    def domain(self) -> Domain:
        """The scope's domain, narrowed to the ranges and the categories that the rows have."""
        grouped = {column for columns in self.scope.groups.values() for column in columns}
        features = {
            column.name: self._range(index, self.scope.ranges.get(index, Range()))
            for index, column in enumerate(self.scope.columns)
            if index not in grouped
        }
        return replace(self.scope.domain, features=features)

    def _range(self, index: int, given: Range) -> Range:
        column, values = self.scope.columns[index], self.columns[index]
        found = extent(round32(values) if self.scope.is_float32(column) and not column.by_value else values)
        narrowed = replace(given, missing=self.scope.may_be_missing(index) and found.missing)
        if found.values is not None:
            return replace(narrowed, values=tuple(filter(given.admits, found.values)))
        if found.min is None or found.max is None:
            return given
        return replace(narrowed, min=max(found.min, column.low), max=min(found.max, column.high))


def _own_names(rows: Any, schema: Schema) -> tuple[str, ...]:
    """A library may store a name in another spelling, or none at all."""
    header = list(rows) if isinstance(rows, Mapping) else []
    if (frame := as_frame(rows)) is not None and frame.has_header:
        header = list(frame.names)
    if header and all(isinstance(name, str) for name in header):
        with suppress(InputError):
            if (places := place(schema, header).columns) is not None:
                return tuple(header[at] for at in places)
    return schema.names


def _lenient(feature: Feature) -> Feature:
    unseen = _REJECTED if feature.unseen is None else feature.unseen
    return replace(feature, missing=True, infinite=True, unseen=unseen, whole=False, rejects=None)


def _encoded(feature: Feature, values: Array, by_code: bool) -> tuple[Array, Array]:
    """What the feature's tests see, and which values it rejects."""
    seen = encode_column(_lenient(feature), values, by_code)
    refused = seen == _REJECTED if feature.looks_up(by_code) else np.isinf(seen) & (not feature.infinite)
    if feature.rejects is not None:
        refused |= feature.rejects.holds(seen)
    if feature.whole:
        refused |= np.floor(seen) < seen
    return seen, refused if feature.missing else refused | absent_among(values)


def _values(column: Column, feature: Feature, given: Array, codes: bool) -> Array:
    """A column of categories as plain values. Words are those already, and a number is looked at once."""
    listed = dict(enumerate(feature.categories or ()))
    unseen = "other" if column.unseen is None else column.unseen

    def plain(value: Any) -> Value:
        if is_absent(value):
            return math.nan
        if codes:
            return listed.get(value, unseen)
        return _any_value(value) if feature.unused else as_value(value)

    if given.dtype.kind in "biuf":
        distinct, places = np.unique(given, return_inverse=True)
        return np.array([*map(plain, distinct.tolist())], dtype=object)[places]
    values = given.astype(object, copy=False)
    others = np.flatnonzero(np.fromiter(map(is_not, map(type, values), repeat(str)), np.bool_, len(values)))
    if len(others):
        values = values.copy()
        values[others] = np.array([*map(plain, values[others])], dtype=object)
    return values


def _any_value(value: Any) -> Value:
    """A column that no model reads may hold anything, such as dates, lists or infinities."""
    try:
        return as_value(value)
    except UnsupportedError:
        return str(value)


def _outside(scope: Scope, columns: list[Array], count: int) -> Array:
    """The rows that the user's own settings leave out."""
    domain, outside = scope.domain, np.zeros(count, dtype=np.bool_)
    for index, (column, values) in enumerate(zip(scope.columns, columns, strict=True)):
        absent, given = absent_among(values), scope.ranges.get(index)
        outside |= absent & (not scope.may_be_missing(index))
        if not column.by_value and not (
            domain.has_infinities if given is None or given.infinite is None else given.infinite
        ):
            outside |= np.isinf(values)
        if given is not None:
            given = replace(given, values=column.values) if column.by_code else given
            if column.decimals is not None and column.values is None and scope.is_float32(column):
                given = replace(given, decimals=None, min=column.low, max=column.high)
                outside |= ~absent & (Lattice(scope, scope.columns).floor(np.full(count, index), values) != values)
            admitted = {value: given.admits(value) for value in set(values[~absent].tolist())}
            outside[~absent] |= ~np.array([admitted[value] for value in values[~absent].tolist()], dtype=np.bool_)
    for group in scope.groups.values():
        hot = np.array([columns[column] for column in group])
        outside |= ((hot == 1).sum(axis=0) != 1) | ((hot == 0).sum(axis=0) != len(group) - 1)
    return outside


def _joint_schema(scope: Scope) -> Schema:
    """All columns, each taking whatever either model does: with its categories, if a model lists them."""
    features = []
    for column in scope.columns:
        own = sorted(scope.features(column.positions), key=lambda feature: (feature.unused, feature.categories is None))
        feature = replace(_lenient(own[0]), name=column.name, float32=False)
        feature = replace(feature, categories=joined(own).categories) if column.by_value and feature.coded else feature
        features.append(replace(feature, kind=Kind.BOOLEAN) if column.kind is Kind.BOOLEAN else feature)
    whole = [schema for schema in scope.schemas if len(schema.features) == len(features)]
    naming = joint_naming(scope.schemas, len(features))
    return Schema(tuple(features), naming, next((schema.unowned for schema in whole if schema.unowned), ()))
