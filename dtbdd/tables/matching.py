"""A table's rows as a model reads them."""

import unicodedata

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Naming, Schema, column_number
from dtbdd.space.rows import encode
from dtbdd.space.values import Value, spell
from dtbdd.tables import cells
from dtbdd.tables.table import Table

_TARGET_NAMES = ("class", "label", "target", "y")
_ANSWERS = dict.fromkeys(["1", "true", "yes", "t", "y"], True) | dict.fromkeys(["0", "false", "no", "f", "n"], False)


def rows_for(table: Table, schema: Schema) -> dict[str, Array] | Array:
    """The rows of `table` in a form that `Model.predict` and `space.rows.encode` take.

    Each column is read as its feature needs it, and other columns are left alone. A value that the model rejects
    is an error that names its line.
    """
    if not schema.features:
        return np.empty((len(table), 0))
    rows = {f.name: _column(table, at, f) for f, at in zip(schema.features, _positions(table, schema), strict=True)}
    with table.naming_lines():
        encode(schema, rows)
    return rows


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().replace(" ", "_")


def _positions(table: Table, schema: Schema) -> list[int]:
    found: dict[str, int] = {}
    for key in str, _loosely, lambda name: _loosely(name).casefold():
        index: dict[str, list[int]] = {}
        for at in set(range(len(table.names))).difference(found.values()):
            index.setdefault(key(table.names[at]), []).append(at)
        for name in schema.names:
            if name not in found and len(index.get(key(name), ())) == 1:
                found[name] = index.pop(key(name))[0]
    width, wanted = len(table.names), len(schema.names)
    headless = table.names == tuple(f"x{at}" for at in range(width))
    if len(found) == wanted and not (headless and schema.naming is Naming.POSITIONS and width > wanted + 1):
        return [found[name] for name in schema.names]
    numbers = [column_number(name) for name in schema.names]
    if schema.naming is Naming.FREE and all(number is not None and number < width for number in numbers):
        return [number for number in numbers if number is not None]
    if schema.naming is Naming.POSITIONS or (schema.naming is Naming.NAMES and headless):
        if width == wanted + 1 and table.names[-1].lower() in _TARGET_NAMES:
            table.notes.append(f"took the columns in order, without {spell(table.names[-1])}")
        elif width != wanted:
            advice = "; drop the others with --ignore COLUMN" if width > wanted else ""
            raise InputError(f"{table.path}: {width} columns, but the model takes {wanted} by position{advice}")
        return list(range(wanted))
    absent = next(name for name in schema.names if name not in found)
    raise InputError(f"{table.path}: the model needs a column {spell(absent)}; the columns are {table.listing()}")


def _column(table: Table, at: int, feature: Feature) -> Array:
    column = table.columns[at]
    if feature.categories is not None:
        return _categories(table, at, feature)
    if feature.kind is Kind.BOOLEAN or not table.is_numeric(at):
        # Libraries take truth values as 0 and 1.
        read = (lambda text: _ANSWERS.get(text.lower())) if feature.kind is Kind.BOOLEAN else cells.truth
        meaning = {text: np.nan if cells.is_missing(text) else read(text) for text in set(column)}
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

    def read(text: str) -> Value | None:
        if (word := listed.get(text, listed.get(unicodedata.normalize("NFC", text)))) is not None:
            return word
        if cells.is_missing(text):
            return None
        options = () if only_words else (cells.truth(text), cells.number(text, decimal))
        return next((option for option in options if option is not None), text)

    meaning = {text: read(text) for text in texts}
    unseen = [value for value in meaning.values() if value is not None and value not in feature.codes]
    if unseen and feature.unseen is not None:
        shown = ", ".join(map(spell, unseen[:3])) + (", ..." if len(unseen) > 3 else "")
        table.notes.append(f"column {spell(table.names[at])} has values that the model does not list: {shown}")
    return np.array([meaning[text] for text in table.columns[at]], dtype=object)
