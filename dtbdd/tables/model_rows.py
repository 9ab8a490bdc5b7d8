"""A table's rows as a model reads them."""

import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.space.counters import with_counters
from dtbdd.space.features import Feature, Kind, Schema
from dtbdd.space.headers import place
from dtbdd.space.rows import encode_column, holds_codes
from dtbdd.space.scope import Scope
from dtbdd.space.values import Value, spell
from dtbdd.tables import fields
from dtbdd.tables.column import Column
from dtbdd.tables.text_table import Table

_ANSWERS = dict.fromkeys(["1", "true", "yes", "t", "y"], True) | dict.fromkeys(["0", "false", "no", "f", "n"], False)
_CELLS_PER_BATCH, _LEAST_ROWS = 2**18, 2**10


class _Reading(NamedTuple):
    """How a feature's column is read: as numbers with a decimal mark, or by a meaning for each of its texts."""

    feature: Feature
    column: Column
    how: str | Array

    def values(self, rows: slice = slice(None)) -> Array:
        if isinstance(self.how, str):
            return self.column.take(rows).numbers(self.how)
        if self.feature.unused:
            return np.broadcast_to(self.how, len(self.column))[rows]
        return self.how[self.column.coded[1][rows]]

    def seen(self, values: Array) -> Array:
        return encode_column(self.feature, values, holds_codes(self.feature, values))

    def encoded(self) -> "_Reading":
        """With each meaning as the model's tests see it."""
        return self if isinstance(self.how, str) else self._replace(how=self.seen(self.how))

    def encoded_rows(self, rows: slice) -> Array:
        """For an `encoded` reading."""
        return self.seen(self.values(rows)) if isinstance(self.how, str) else self.values(rows)


def rows_for(table: Table, schema: Schema) -> dict[str, Array] | Array:
    """The rows of `table` in a form that `Model.predict` and `space.rows.encode` take.

    Each column is read as its feature needs it, and other columns are left alone. A value that the model rejects
    is an error that names its line.
    """
    rows = {reading.feature.name: _checked(table, reading) for reading in _readings(table, schema)}
    return rows or np.empty((len(table), 0))


def rows_in_scope(rows: Any, schema: Schema, scope: Scope) -> Any:
    """`opened` rows for all the models of `scope`, whose columns together are those of `schema`."""
    return rows_for(rows, schema) if isinstance(rows, Table) else rows


def encoded_batches(table: Table, schema: Schema) -> Iterator[Array]:
    """What `encode` gives for `rows_for`, some rows at a time, so that the numbers never all stand in memory."""
    readings = _readings(table, schema)
    batch = max(_LEAST_ROWS, _CELLS_PER_BATCH // max(1, len(readings)))
    try:
        encoded = [reading.encoded() for reading in readings]
        for start in range(0, len(table), batch):
            matrix = np.empty((min(batch, len(table) - start), len(readings)), order="F")
            for at, reading in enumerate(encoded):
                matrix[:, at] = reading.encoded_rows(slice(start, start + batch))
            yield with_counters(schema.combinations, matrix)
    except InputError:
        for reading in readings:  # Only whole columns tell the line.
            _checked(table, reading)
        raise


def _checked(table: Table, reading: _Reading) -> Array:
    values = reading.values()
    with table.naming_lines():
        try:
            reading.seen(values if isinstance(reading.how, str) else reading.how)
        except InputError:
            reading.seen(values)
            raise
    return values


def _readings(table: Table, schema: Schema) -> list[_Reading]:
    if not schema.features:
        return []
    table = table.only(_positions(table, schema))
    worded = (at for at, f in enumerate(schema.features) if any(isinstance(value, str) for value in f.codes))
    table = table.with_words(worded)
    return [_Reading(f, table.columns[at], _how(table, at, f)) for at, f in enumerate(schema.features)]


def _positions(table: Table, schema: Schema) -> list[int]:
    with table.naming_lines():
        found = place(schema, table.names, invented=not table.has_header)
        if found.absent is not None:
            raise InputError(f"the model needs a column {spell(found.absent)}; the columns are {table.listing()}")
        if found.columns is None:
            width, wanted = len(table.names), len(schema.names)
            advice = "; drop the others with --ignore COLUMN" if width > wanted else ""
            raise InputError(f"{width} columns, but the model takes {wanted} by position{advice}")
    if found.dropped_last:
        table.notes.append(f"took the columns in order, without {spell(table.names[-1])}")
    return found.columns


def _how(table: Table, at: int, feature: Feature) -> str | Array:
    if feature.unused:
        return np.zeros(1)
    if feature.categories is not None:
        return _categories(table, at, feature)
    if feature.kind is Kind.BOOLEAN or not table.is_numeric(at):
        # Libraries take truth values as 0 and 1.
        read = (lambda text: _ANSWERS.get(text.lower())) if feature.kind is Kind.BOOLEAN else fields.truth
        meanings = [np.nan if fields.is_missing(text) else read(text) for text in table.columns[at].texts]
        if None not in meanings:
            return np.array(meanings, dtype=np.float64)
    return table.checked_decimal(at, "; the model takes category codes here" if feature.kind is Kind.NOMINAL else "")


def _categories(table: Table, at: int, feature: Feature) -> str | Array:
    words = [value for value in feature.codes if isinstance(value, str)]
    listed = {unicodedata.normalize("NFC", word).strip(): word for word in words} | {word: word for word in words}
    texts = table.columns[at].texts
    only_words = len(words) == len(feature.codes)
    if feature.coded and only_words and listed.keys().isdisjoint(texts) and table.is_numeric(at):
        table.notes.append(f"took the numbers in column {spell(table.names[at])} as category codes")
        return table.checked_decimal(at)
    decimal = "." if only_words else table.decimal_of(at)

    def is_listed(value: Value) -> bool:
        return (code := feature.code_of(value)) is not None and code >= 0

    def read(text: str) -> Value | None:
        if (word := listed.get(text, listed.get(unicodedata.normalize("NFC", text)))) is not None:
            return word
        if is_listed(text) and feature.makes_up((feature.categories or ())[int(feature.code_of(text) or 0)]):
            return text
        if fields.is_missing(text):
            return None
        options = () if only_words else (fields.truth(text), fields.number(text, decimal))
        return next((option for option in options if option is not None), text)

    meanings = [read(text) for text in texts]
    unseen = [value for value in meanings if value is not None and not is_listed(value)]
    if unseen and feature.unseen is not None:
        shown = ", ".join(map(spell, unseen[:3])) + (", ..." if len(unseen) > 3 else "")
        table.notes.append(f"column {spell(table.names[at])} has values that the model does not list: {shown}")
    return np.array(meanings, dtype=object)
