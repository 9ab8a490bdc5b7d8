"""A table of text cells, and its columns as numbers or values."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.values import Value, spell
from dtbdd.tables import fields
from dtbdd.tables.fields import Cell
from dtbdd.tables.table import Table

if TYPE_CHECKING:
    from dtbdd.tables.column import Column

_MOST_NUMBERED_CATEGORIES = 12


@dataclass(frozen=True, eq=False, kw_only=True)
class TextTable(Table):
    """Each column gets its type when it is asked for."""

    unit: ClassVar[str] = "line"
    columns: Sequence["Column"]
    delimiter: str = ","
    decimal: str | None = None  # None: tell it from the numbers.
    quotes_names: bool = False  # The header has quotes that it does not need.
    header_is_guessed: bool = False
    is_lone: bool = False  # The file has one column.
    pads: bool = False  # The spaces round bare fields are no part of them.

    def without_spacers(self) -> Self:
        return self if self.is_lone else self.without_empty_rows()

    def shown(self, at: int, row: int) -> str:
        return self.columns[at].cell(row).word

    def word_of(self, cell: Cell) -> str:
        return cell.word if self.pads and not cell.quoted else cell.text

    def typed(self, at: int) -> Any:
        column = self.columns[at]
        return self.numbers(at).astype(np.int64) if column.is_whole else column

    def first_row(self, at: int, word: str) -> int:
        cells, codes = self.columns[at].coded
        return int((codes == [cell.word for cell in cells].index(word)).argmax())

    def numbers(self, at: int, advice: str = "") -> Array:
        return np.concatenate([*self.number_parts(at, advice)])

    def number_parts(self, at: int, advice: str = "") -> Iterator[Array]:
        """Some rows at a time. Only a column with odd cells is looked through for them."""
        column, checked = self.columns[at], False
        decimal = self.decimal or fields.proven_decimal(column.head.samples) or self.decimal_of(at)
        for part in column.parts:
            if (numbers := part.plain_numbers(decimal)) is None:
                for text in () if checked else column.samples:
                    if not fields.is_missing_number(text) and fields.number(text, decimal) is None:
                        mark = f" with the decimal mark '{decimal}'" if fields.is_number(text) else ""
                        raise self.fault(at, self.first_row(at, text), f"is not a number{mark}{advice}")
                numbers, checked = column.numbers(part, decimal), True
            yield numbers

    def missing_cells(self, at: int, listed: Collection[str] = (), takes_missing: bool = True) -> set[Cell]:
        """The cells of a column of categories that stand for a missing value, given the words that a model lists."""
        cells = set(self.columns[at].coded[0])
        marks = {cell for cell in cells if fields.is_missing(cell.word)}
        others = [cell.word for cell in cells - marks]
        if not listed and others and (all(map(fields.is_number, others)) or None not in map(fields.truth, others)):
            return marks
        marks = {cell for cell in marks if self.word_of(cell) in fields.WORD_MARKS}
        bare = {cell for cell in marks if not cell.quoted}
        shows_quoting = self.quotes_names or any(cell.is_quoted_freely(self.delimiter) for cell in cells)
        if shows_quoting and all(cell.quoted for cell in cells - marks):  # As R does: no word of this file is bare.
            missing = bare
        else:
            unlisted = {cell for cell in bare if cell.text not in listed and (cell.word or cell.text) not in listed}
            missing = unlisted | {cell for cell in bare if Cell(cell.text, quoted=True) in cells}
        if Cell("") in cells and takes_missing and not missing:  # It is the empty word only beside another mark.
            missing.add(Cell(""))
        # Some write "" for missing: those who quote all, and pandas in a lone column.
        if "" not in listed and (shows_quoting or self.is_lone) and not bare:
            missing |= {Cell("", quoted=True)}
        return missing

    def absent(self, at: int) -> Array:
        (cells, codes), missing = self.columns[at].coded, self.missing_cells(at)
        return np.asarray(np.array([cell in missing for cell in cells])[codes])

    def values(self, at: int) -> Array:
        (every, codes), missing = self.columns[at].coded, self.missing_cells(at)
        cells = [cell for cell in every if cell not in missing]
        meaning: dict[Cell, Value | None] = {cell: fields.truth(cell.word) for cell in cells}
        if None in meaning.values() and all(fields.is_number(cell.word) for cell in cells):
            decimal = self.decimal_of(at)
            meaning = {cell: _plainest(fields.number(cell.word, decimal)) for cell in cells}
        if None in meaning.values():
            meaning = {cell: self.word_of(cell) for cell in cells}
            self._note_lookalikes(at, list(dict.fromkeys(map(str, meaning.values()))))
        return np.array([meaning.get(cell) for cell in every], dtype=object)[codes]

    def _note_lookalikes(self, at: int, words: list[str]) -> None:
        first: dict[str, str] = {}
        for word in words:
            twin = first.setdefault(fields.likeness(word), word)
            if twin != word:
                self.note(f"column {spell(self.names[at])} has both {twin!r} and {word!r}, which stay distinct")
                return

    def is_numeric(self, at: int) -> bool:
        """Whether a column is meant as numbers. A stray word does not turn measurements into categories."""
        column = self.columns[at]
        present = [text for text in column.samples if not fields.is_missing_number(text)]
        present = [text for text in present if not fields.is_error(text)] or present
        if all(map(_is_amount, present)):
            return bool(present) or not any(column.samples)
        if not any(map(_is_amount, present)):
            return False
        counts = Counter[str]()
        for cell, count in zip(column.coded[0], np.bincount(column.coded[1]).tolist(), strict=True):
            if not fields.is_missing_number(cell.word):
                counts[cell.word] += count
        numbers = set(filter(_is_amount, counts))
        if 2 * sum(counts[text] for text in numbers) <= sum(counts.values()):
            return False
        # Such as 2, 4, more: a few whole numbers beside words that recur.
        graded = len(numbers) <= _MOST_NUMBERED_CATEGORIES and all(text.isdigit() for text in numbers)
        return not (graded and all(counts[text] > 1 for text in counts.keys() - numbers))

    def decimal_of(self, at: int) -> str:
        """A column's decimal mark. 1,234 alone does not show it; then other numeric columns must, or it is refused."""
        samples = self.columns[at].samples
        if decimal := self.decimal or fields.proven_decimal(samples):
            return decimal
        doubtful = [text for text in samples if ("," in text or "." in text) and fields.is_number(text)]
        if not doubtful:
            return "."
        # Between commas, a bare 1.250 may well come from another source than a quoted "1,5".
        mixed = self.delimiter == "," and "," in self._decimals and any("." in text for text in doubtful)
        if len(self._decimals) == 1 and not mixed:
            return next(iter(self._decimals))
        for text in doubtful:
            if "," in text or self.delimiter == ";" or "," in self._decimals:
                readings = f"{fields.number(text, '.')} or {fields.number(text, ',')}"
                raise self.fault(at, self.first_row(at, text), f"can mean {readings}; give --decimal . or --decimal ,")
        return "."

    @cached_property
    def _decimals(self) -> set[str]:
        numeric = (
            column for name, column in zip(self.names, self.columns, strict=True) if name not in self.categorical
        )
        return {decimal for column in numeric if (decimal := fields.fraction_mark(column.samples))}


def _is_amount(text: str) -> bool:
    return fields.is_number(text) or fields.is_decorated_number(text)


def _plainest(number: int | float | None) -> int | float | None:
    if isinstance(number, float) and number.is_integer() and abs(number) < 2**53:
        return int(number)
    return number if number is not None and math.isfinite(number) else None
