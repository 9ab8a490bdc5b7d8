"""A CSV file's columns as pandas would read them, but with the words that the models hold left as they are written."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dtbdd.errors import InputError
from dtbdd.formats.unknown.sameness import Spelling
from dtbdd.tables import TextTable

_WORDS_TO_PANDAS = {"?", "\\N"}  # Of the marks for a missing value.


class CsvColumns:
    def __init__(self, table: TextTable, models: Sequence[Any]) -> None:
        self._table, self._models = table, models

    def column(self, at: int) -> Any:
        import pandas

        table = self._table
        if not table.is_numeric(at):
            values = self._words(at)
        elif self._holds_zero_filled_words(at):
            cells, codes = table.columns[at].coded
            values = np.where(table.absent(at), np.array(None), np.array([cell.word for cell in cells], object)[codes])
        else:
            try:
                return self._numbers(at)
            except InputError:  # As for amounts with a currency sign, which the pipeline may parse itself.
                values = self._words(at)
        series = pandas.Series(values)
        return series.where(series.notna(), np.nan).infer_objects()

    def _numbers(self, at: int) -> Any:
        numbers = self._table.numbers(at)
        is_whole = all(text.lstrip("+-").isdigit() for text in self._table.columns[at].samples)
        return numbers.astype(np.int64) if is_whole and np.abs(numbers).max() < 2**53 else numbers

    def _holds_zero_filled_words(self, at: int) -> bool:
        samples = self._table.columns[at].samples
        return any(text.isdigit() and text[0] == "0" and text != "0" for text in samples) and bool(self._listed(at))

    def _words(self, at: int) -> Any:
        table = self._table
        values, (cells, codes) = table.values(at), table.columns[at].coded
        missing = table.missing_cells(at)
        changed = [cell for cell in cells if cell.text and (cell in missing or table.word_of(cell) != cell.text)]
        if not changed:
            return values
        listed = self._listed(at) | _WORDS_TO_PANDAS.intersection(set().union(*self._vocabularies))
        as_written = {cell for cell in changed if cell.text in listed} - table.missing_cells(at, listed)
        is_restored = np.array([cell in as_written for cell in cells])[codes]
        return np.where(is_restored, np.array([cell.text for cell in cells], object)[codes], values)

    def _listed(self, at: int) -> set[str]:
        """Steps may rename columns, so a list of words counts as a column's if it has half of that column's words."""
        texts = {cell.text for cell in set(self._table.columns[at].coded[0]) - self._table.missing_cells(at)}
        return set().union(*(own for own in self._vocabularies if 0 < len(texts) <= 2 * len(own & texts)))

    @cached_property
    def _vocabularies(self) -> list[set[str]]:
        return [words for model in self._models for words in Spelling(model).vocabularies()]
