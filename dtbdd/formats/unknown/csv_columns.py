"""A CSV file's columns as pandas would read them, and as someone would who has told it which cells are words."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from dtbdd.errors import InputError
from dtbdd.formats.unknown.sameness import Spelling
from dtbdd.space.arrays import Array
from dtbdd.space.frames import EXACT_INTEGERS
from dtbdd.tables import TextTable
from dtbdd.tables.fields import Cell

_WORDS_TO_PANDAS = {"?", "\\N"}  # Of the marks for a missing value.
_ZERO_FILLED = re.compile("0[0-9]+")


class CsvColumns:
    def __init__(self, table: TextTable, models: Sequence[Any]) -> None:
        self._table, self._models = table, models

    def column(self, at: int) -> Any:
        if self._table.is_numeric(at):
            with suppress(InputError):  # As for amounts with a currency sign, which the pipeline may parse itself.
                return self._numbers(at)
        missing = self._table.missing_cells(at)
        tidied = [cell for cell in self._cells(at) if cell not in missing and self._table.word_of(cell) != cell.text]
        marks = [cell for cell in missing if cell.text in _WORDS_TO_PANDAS]
        listed = self._listed(at) if tidied else set()
        held = [cell for cell in tidied if cell.text in listed]
        held += [cell for cell in marks if any(cell.text in words for words in self._vocabularies)]
        return _series(self._with_texts(at, self._table.values(at), held))

    def as_written(self, at: int) -> Any | None:
        """With NA or 01 as words, if a model holds them so; else None. A step may also have made those words itself."""
        table = self._table
        if table.is_numeric(at):
            if not any(map(_ZERO_FILLED.fullmatch, table.columns[at].samples)) or not self._listed(at):
                return None
            present = set(self._cells(at)) - table.missing_cells(at)
            return _series(self._with_texts(at, np.full(len(table), None), present))
        marks = [cell for cell in table.missing_cells(at) if cell.text and cell.text not in _WORDS_TO_PANDAS]
        listed = self._listed(at) if marks else set()
        held = {cell for cell in marks if cell.text in listed} - table.missing_cells(at, listed)
        return _series(self._with_texts(at, self.column(at).to_numpy(object), held)) if held else None

    def _cells(self, at: int) -> list[Cell]:
        return self._table.columns[at].coded[0]

    def _with_texts(self, at: int, values: Array, chosen: Collection[Cell]) -> Array:
        if not (chosen := set(chosen)):
            return values
        cells, codes = self._table.columns[at].coded
        is_chosen = np.array([cell in chosen for cell in cells])[codes]
        return np.where(is_chosen, np.array([cell.text for cell in cells], object)[codes], values)

    def _numbers(self, at: int) -> Any:
        numbers = self._table.numbers(at)
        is_whole = all(text.lstrip("+-").isdigit() for text in self._table.columns[at].samples)
        return numbers.astype(np.int64) if is_whole and np.abs(numbers).max() < EXACT_INTEGERS else numbers

    def _listed(self, at: int) -> set[str]:
        """Steps may rename columns, so a list of words counts as a column's if it has half of that column's words."""
        texts = {cell.text for cell in set(self._cells(at)) - self._table.missing_cells(at)}
        return set().union(*(own for own in self._vocabularies if 0 < len(texts) <= 2 * len(own & texts)))

    @cached_property
    def _vocabularies(self) -> list[set[str]]:
        return [words for model in self._models for words in Spelling(model).vocabularies()]


def _series(values: Array) -> Any:
    import pandas

    series = pandas.Series(values)
    return series.where(series.notna(), np.nan).infer_objects()
