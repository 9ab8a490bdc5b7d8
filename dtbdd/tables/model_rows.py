"""A table's rows as a model reads them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Schema
from dtbdd.space.frames import as_frame
from dtbdd.space.headers import place
from dtbdd.space.matching import shortlist
from dtbdd.space.rows import encode_column, frame_columns, holds_codes
from dtbdd.space.scope import Scope
from dtbdd.space.values import spell
from dtbdd.tables import categories, fields
from dtbdd.tables.table import Table
from dtbdd.tables.text_table import TextTable

_ANSWERS = dict.fromkeys(["1", "true", "yes", "t", "y"], True) | dict.fromkeys(["0", "false", "no", "f", "n"], False)
Readers = Sequence[Sequence[Feature]]


class _Reading(NamedTuple):
    """How a feature's column is read: as numbers, or by a meaning for each of its distinct cells."""

    feature: Feature
    table: TextTable
    at: int
    meanings: Array | None

    def parts(self, encoded: bool) -> Iterator[Array]:
        """The values part by part; if `encoded`, as the model's tests see them."""
        if self.meanings is None:
            advice = "; the model takes category codes here" if self.feature.kind is Kind.NOMINAL else ""
            numbers = self.table.number_parts(self.at, advice)
            return map(self.seen, numbers) if encoded else numbers
        column, meanings = self.table.columns[self.at], self.seen(self.meanings) if encoded else self.meanings
        sizes = [len(part.sizes) for part in column.parts]
        if self.feature.unused:
            return map(meanings.repeat, sizes)
        return map(meanings.__getitem__, np.split(column.coded[1], np.cumsum(sizes)[:-1]))

    def checked(self, integers: bool = False) -> Array:
        values = np.concatenate([*self.parts(encoded=False)])
        with self.table.naming_lines():
            try:
                self.seen(values if self.meanings is None else self.meanings)
            except InputError:
                self.seen(values)  # Only the whole column tells the line.
                raise
        if integers and self.meanings is None and self.table.columns[self.at].is_whole:
            return values.astype(np.int64)
        return values

    def seen(self, values: Array) -> Array:
        return encode_column(self.feature, values, holds_codes(self.feature, values))


def rows_for(rows: Any, schema: Schema, codes: bool = False, readers: Readers = (), integers: bool = False) -> Any:
    """`opened` rows in a form that `Model.predict` and `space.rows.encode` take.

    Each column is read as its feature needs it, or its `readers` if several models do, and other columns are left
    alone. With `codes`, numbers in place of listed words are their codes. A value that the model rejects is an error.
    With `integers`, a CSV column that is written in whole numbers is int64, as in pandas.
    """
    if (frame := as_frame(rows)) is None:
        return rows
    if isinstance(rows, TextTable):
        columns = [reading.checked(integers) for reading in _readings(rows, schema, codes, readers)]
    else:
        with frame.naming_lines():
            columns = frame_columns(schema, frame, codes) if schema.features else []
    return dict(zip(schema.names, columns, strict=True)) or np.empty((len(frame), 0))


def rows_in_scope(rows: Any, schema: Schema, scope: Scope) -> Any:
    """`rows_for` all the models of `scope`, whose columns together are those of `schema`."""
    readers = [scope.features(column.positions) for column in scope.columns]
    return rows_for(rows, schema, scope.domain.categories == "code", readers)


def encoded_batches(table: TextTable, schema: Schema, codes: bool = False) -> Iterator[Array]:
    """What `encode` gives for `rows_for`, some rows at a time, so that the numbers never all stand in memory."""
    readings = _readings(table, schema, codes, ())
    if not readings:
        yield np.empty((len(table), 0))
    try:
        for columns in zip(*(reading.parts(encoded=True) for reading in readings), strict=True):
            yield schema.with_derived(np.array(columns).T)
    except InputError:
        for reading in readings:
            reading.checked()
        raise


def _readings(table: TextTable, schema: Schema, codes: bool, readers: Readers) -> list[_Reading]:
    if table.empty.any():
        table.note(f"all is missing in {table.empty_places()}; if those are spacers, give --skip-empty-rows")
    if not schema.features:
        return []
    is_counted = all(name == str(at) for at, name in enumerate(table.names))  # As pandas names columns.
    table = table.only(_positions(table, schema))
    if table.header_is_guessed and not is_counted and _is_row(table.names, schema):
        raise InputError(f"{table.path}: the header can be a row of the model's values; give --header or --no-header")
    table = table.with_words(at for at, f in enumerate(schema.features) if any(isinstance(v, str) for v in f.codes))
    columns = enumerate(zip(schema.features, readers or [()] * len(schema.names), strict=True))
    return [_Reading(f, table, at, _meanings(table, at, f, own, codes)) for at, (f, own) in columns]


def _is_row(header: Sequence[str], schema: Schema) -> bool:
    """A model without names takes any header, so a first row of words and whole numbers would be lost as one."""
    pairs = [(name, f) for name, f in zip(header, schema.features, strict=True) if name != f.name and not f.unused]
    are_values = [fields.is_number(name) or name in feature.codes for name, feature in pairs]
    may_be_words = [feature.categories is not None or fields.is_missing(name) for name, feature in pairs]
    return any(are_values) and all(value or word for value, word in zip(are_values, may_be_words, strict=True))


def _positions(table: Table, schema: Schema) -> list[int]:
    with table.naming_lines():
        found = place(schema, table.names, invented=not table.has_header)
        if found.absent is not None:
            listing = shortlist(table.names, 40)
            raise InputError(f"the model needs a column {spell(found.absent)}; the columns are {listing}")
        if found.columns is None:
            width, wanted = len(table.names), len(schema.names)
            advice = "; drop the others with --ignore COLUMN" if width > wanted else ""
            raise InputError(f"{width} columns, but the model takes {wanted} by position{advice}")
    if found.dropped_last:
        table.note(f"took the columns in order, without {spell(table.names[-1])}")
    return found.columns


def _meanings(table: TextTable, at: int, feature: Feature, readers: Sequence[Feature], codes: bool) -> Array | None:
    if feature.unused:
        return np.zeros(1)
    if codes and categories.holds_codes(table, at, feature):
        table.note(f"took the numbers in column {spell(table.names[at])} as category codes")
        return None
    if feature.categories is not None:
        return categories.meanings(table, at, [own for own in readers if own.categories] or [feature])
    if feature.kind is Kind.BOOLEAN or not any(map(fields.is_number, table.columns[at].head.samples)):
        # Libraries take truth values as 0 and 1.
        read = (lambda text: _ANSWERS.get(text.lower())) if feature.kind is Kind.BOOLEAN else fields.truth
        meanings = [np.nan if fields.is_missing(cell.word) else read(cell.word) for cell in table.columns[at].coded[0]]
        if None not in meanings:
            return np.array(meanings, dtype=np.float64)
    return None
