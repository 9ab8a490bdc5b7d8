"""Which category each cell of a column stands for, given the words that the models list."""

import math
from collections.abc import Sequence

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature
from dtbdd.space.matching import shortlist
from dtbdd.space.numerals import Numerals, has_only_words, lists
from dtbdd.space.values import Value, spell
from dtbdd.tables import fields
from dtbdd.tables.fields import Cell
from dtbdd.tables.text_table import TextTable


def holds_codes(table: TextTable, at: int, feature: Feature) -> bool:
    """Given that the user says so of the table. A listed word such as 01 shows that this column has words."""
    if not (feature.coded and has_only_words(feature) and table.is_numeric(at)):
        return False
    written = {cell.text for cell in table.columns[at].coded[0] if not fields.is_missing(cell.word)}
    return written & feature.codes.keys() <= set(map(str, range(len(feature.codes))))


def meanings(table: TextTable, at: int, readers: Sequence[Feature]) -> Array:
    """For each distinct cell its category. What is missing is NaN, as pandas reads it: to encoders None is a word."""
    cells, name = table.columns[at].coded[0], spell(table.names[at])
    listed = {value for feature in readers for value in feature.codes if isinstance(value, str)}
    hashing = [feature for feature in readers if any(map(feature.makes_up, feature.codes))]
    listed |= {text for cell in cells for text in (cell.text, table.word_of(cell)) if _is_hashed(text, hashing)}
    absent = table.missing_cells(at, listed, takes_missing=any(feature.missing for feature in readers))
    words = [cell for cell in cells if cell not in absent]
    found: dict[Cell, Value] = {cell: word for cell in words if (word := table.word_of(cell)) in listed}
    found |= {cell: cell.text for cell in words if cell.text in listed}  # The model may have learnt the padding.
    found |= _of_numbers(table, at, readers, [cell for cell in words if cell not in found], set(found.values()))
    values = [math.nan if cell in absent else found.get(cell, table.word_of(cell)) for cell in cells]
    unseen = [value for value in dict.fromkeys(values) if value == value and not lists(readers, value)]
    # CatBoost keeps only the categories that its tests name, so one that it lacks may well be known to it.
    lists_some_only = all(type(feature) is not Feature for feature in readers)
    fits = not readers[0].categories or any(lists(readers, value) for value in values if value == value)
    if unseen and readers[0].unseen is not None:
        if not (lists_some_only and fits):
            table.note(f"column {name} has values that the model does not list: {shortlist(unseen, 3)}")
        alike = {fields.likeness(word): word for word in sorted(listed)}
        if twin := next((word for word in map(str, unseen) if fields.likeness(word) in alike), None):
            table.note(f"in column {name}, {twin!a} is not the model's word {alike[fields.likeness(twin)]!a}")
    return np.array(values, dtype=object)


def _is_hashed(text: str, features: Sequence[Feature]) -> bool:
    return any(lists([f], text) and f.makes_up((f.categories or ())[int(f.code_of(text) or 0)]) for f in features)


def _of_numbers(
    table: TextTable, at: int, readers: Sequence[Feature], cells: list[Cell], written: set[Value]
) -> dict[Cell, Value]:
    """What those of the unlisted `cells` mean that are numbers. The column has the words `written` as they are."""
    only_words, numerals = all(map(has_only_words, readers)), Numerals(readers)
    decimal = table.decimal or fields.proven_decimal(cell.word for cell in cells) or "."
    decimal = decimal if only_words else table.decimal_of(at)
    plain = (cell for cell in cells if not only_words or (not cell.quoted and table.word_of(cell) == cell.word))
    read = ((cell, fields.number(cell.word, decimal)) for cell in plain)
    numbers = {cell: number for cell, number in read if number is not None}
    found: dict[Cell, Value] = {}
    if not only_words:
        found = {cell: truth for cell in cells if (truth := fields.truth(cell.word)) is not None}
        found.update(numbers)
        numbers = {cell: number for cell, number in numbers.items() if not lists(readers, number)}
    # Beside 01, a 1 is another word.
    numbers = {cell: number for cell, number in numbers.items() if written.isdisjoint(numerals.spelling(number))}
    alone = only_words and not written and len(numbers) == len(cells)
    if objection := numerals.objection(list(numbers.values()), alone):
        cell = next(cell for cell, number in numbers.items() if number == objection[0])
        raise table.fault(at, table.first_row(at, cell.word), objection[1])
    if spelled := {cell: words[0] for cell, number in numbers.items() if (words := numerals.spelling(number))}:
        cell, word = next(iter(spelled.items()))
        table.note(f"took numbers in column {spell(table.names[at])} for words, as {cell.word} for {spell(word)}")
    return found | spelled
