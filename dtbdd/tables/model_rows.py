"""A table's rows as a model reads them."""

import unicodedata

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Schema
from dtbdd.space.headers import place
from dtbdd.space.rows import encode
from dtbdd.space.values import Value, spell
from dtbdd.tables import fields
from dtbdd.tables.text_table import Table

_ANSWERS = dict.fromkeys(["1", "true", "yes", "t", "y"], True) | dict.fromkeys(["0", "false", "no", "f", "n"], False)


def rows_for(table: Table, schema: Schema) -> dict[str, Array] | Array:
    """The rows of `table` in a form that `Model.predict` and `space.rows.encode` take.

    Each column is read as its feature needs it, and other columns are left alone. A value that the model rejects
    is an error that names its line.
    """
    if not schema.features:
        return np.empty((len(table), 0))
    table = table.only(_positions(table, schema))
    worded = (at for at, f in enumerate(schema.features) if any(isinstance(value, str) for value in f.codes))
    table = table.with_words(worded)
    rows = {feature.name: _column(table, at, feature) for at, feature in enumerate(schema.features)}
    with table.naming_lines():
        encode(schema, rows)
    return rows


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


def _column(table: Table, at: int, feature: Feature) -> Array:
    column = table.columns[at]
    if feature.unused:
        return np.zeros(len(table))
    if feature.categories is not None:
        return _categories(table, at, feature)
    if feature.kind is Kind.BOOLEAN or not table.is_numeric(at):
        # Libraries take truth values as 0 and 1.
        read = (lambda text: _ANSWERS.get(text.lower())) if feature.kind is Kind.BOOLEAN else fields.truth
        meaning = {text: np.nan if fields.is_missing(text) else read(text) for text in set(column)}
        if None not in meaning.values():
            return np.array([meaning[text] for text in column], dtype=np.float64)
    return table.numbers(at, "; the model takes category codes here" if feature.kind is Kind.NOMINAL else "")


def _categories(table: Table, at: int, feature: Feature) -> Array:
    words = [value for value in feature.codes if isinstance(value, str)]
    listed = {unicodedata.normalize("NFC", word).strip(): word for word in words} | {word: word for word in words}
    texts = list(dict.fromkeys(table.columns[at]))
    only_words = len(words) == len(feature.codes)
    if feature.coded and only_words and listed.keys().isdisjoint(texts) and table.is_numeric(at):
        table.notes.append(f"took the numbers in column {spell(table.names[at])} as category codes")
        return table.numbers(at)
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

    meaning = {text: read(text) for text in texts}
    unseen = [value for value in meaning.values() if value is not None and not is_listed(value)]
    if unseen and feature.unseen is not None:
        shown = ", ".join(map(spell, unseen[:3])) + (", ..." if len(unseen) > 3 else "")
        table.notes.append(f"column {spell(table.names[at])} has values that the model does not list: {shown}")
    return np.array([meaning[text] for text in table.columns[at]], dtype=object)
