"""A table of text cells, and its columns as numbers or values."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dtbdd import files
from dtbdd.errors import InputError, UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.frames import Frame
from dtbdd.space.names import match_names
from dtbdd.space.values import Value, spell
from dtbdd.tables import fields
from dtbdd.tables.column import Column

_MOST_LISTED = 40
_MOST_NUMBERED_CATEGORIES = 12


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(Frame):
    """Named columns of text. Each column gets its type when it is asked for."""

    path: str
    columns: Sequence[Column]
    lines: Array  # Where each row starts in the file.
    delimiter: str = ","
    decimal: str | None = None  # None: tell it from the numbers.
    words: frozenset[str] = frozenset()  # Columns that are read as categories, however their cells look.
    empty_lines: tuple[int, ...] = ()  # A spreadsheet's spacers, or else rows in which all is missing.
    classes: tuple[tuple[str, str], ...] = ()  # The class for each value of a target.

    def with_classes(self, classes: Iterable[tuple[str, str]]) -> "Table":
        return replace(self, classes=tuple(classes))

    def labels(self, at: int) -> Array:
        """A target's `values`, with the classes that the user has given them."""
        classes = {fields.meaning(value): fields.meaning(label) for value, label in self.classes}
        values = self.values(at).tolist()
        return np.array([classes.get(fields.meaning(v) if isinstance(v, str) else v, v) for v in values], dtype=object)

    def __len__(self) -> int:
        return len(self.lines)

    def position(self, name: str) -> int:
        """Where the column `name` stands. Case counts only if it tells two columns apart."""
        if self.names.count(name) > 1:
            raise InputError(f"{self.path}: two columns are named {spell(name)}")
        if (at := match_names([name], self.names)[0]) is None:
            raise UsageError(f"{self.path}: no column {spell(name)}; the columns are {self.listing()}")
        return at

    def listing(self) -> str:
        more = len(self.names) - _MOST_LISTED
        return ", ".join(map(spell, self.names[:_MOST_LISTED])) + (f" and {more:,} more" if more > 0 else "")

    def without(self, names: Sequence[str]) -> "Table":
        dropped = {name if name in self.names else self.names[self.position(name)] for name in names}
        return self.only([at for at, name in enumerate(self.names) if name not in dropped])

    def take(self, rows: list[int]) -> "Table":
        return replace(self, columns=[column.take(rows) for column in self.columns], lines=self.lines[rows])

    def numbers(self, at: int, advice: str = "") -> Array:
        """A column as float64, with NaN for what is missing."""
        return self.columns[at].numbers(self.checked_decimal(at, advice))

    def checked_decimal(self, at: int, advice: str = "") -> str:
        """The decimal mark of a column that must hold only numbers."""
        decimal = self.decimal_of(at)
        for text in self.columns[at].samples:
            if not fields.is_missing_number(text) and fields.number(text, decimal) is None:
                mark = f" with the decimal mark '{decimal}'" if fields.is_number(text) else ""
                raise self.fault(at, text, f"is not a number{mark}{advice}")
        return decimal

    def values(self, at: int) -> Array:
        """A column as objects: all truth values, all numbers or all words, with None for what is missing."""
        every, codes = self.columns[at].coded
        texts = [text for text in every if not fields.is_missing(text)]
        meaning: dict[str, Value | None] = {text: fields.truth(text) for text in texts}
        if None in meaning.values() and all(map(fields.is_number, texts)):
            decimal = self.decimal_of(at)
            meaning = {text: _plainest(fields.number(text, decimal)) for text in texts}
        if None in meaning.values():
            meaning = {text: unicodedata.normalize("NFC", text) for text in texts}
            self._note_lookalikes(at, list(dict.fromkeys(map(str, meaning.values()))))
        return np.array([meaning.get(text) for text in every], dtype=object)[codes]

    def _note_lookalikes(self, at: int, words: list[str]) -> None:
        first: dict[str, str] = {}
        for word in words:
            twin = first.setdefault(unicodedata.normalize("NFKC", word).casefold().rstrip("."), word)
            if twin != word:
                self.notes.append(f"column {spell(self.names[at])} has both {twin!r} and {word!r}, which stay distinct")
                return

    def is_numeric(self, at: int) -> bool:
        """Whether a column is meant as numbers. A stray word does not turn measurements into categories."""
        column = self.columns[at]
        present = [text for text in column.samples if not fields.is_missing_number(text)]
        if all(map(_is_amount, present)):
            return bool(present) or not any(column.samples)
        if not any(map(_is_amount, present)):
            return False
        tally = zip(column.texts, np.bincount(column.coded[1]).tolist(), strict=True)
        counts = {text: count for text, count in tally if not fields.is_missing_number(text)}
        numbers = set(filter(_is_amount, counts))
        if 2 * sum(counts[text] for text in numbers) <= sum(counts.values()):
            return False
        # Such as 2, 4, more: a few whole numbers beside words that recur.
        graded = len(numbers) <= _MOST_NUMBERED_CATEGORIES and all(text.isdigit() for text in numbers)
        return not (graded and all(counts[text] > 1 for text in counts.keys() - numbers))

    def only(self, positions: Sequence[int]) -> "Table":
        """These columns alone, so that no other has a say in how they are read."""
        names, columns = tuple(self.names[at] for at in positions), [self.columns[at] for at in positions]
        return replace(self, names=names, columns=columns)

    def with_words(self, positions: Iterable[int]) -> "Table":
        return replace(self, words=frozenset(self.names[at] for at in positions))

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
                raise self.fault(at, text, f"can mean {readings}; give --decimal . or --decimal ,")
        return "."

    @cached_property
    def _decimals(self) -> set[str]:
        numeric = (column for name, column in zip(self.names, self.columns, strict=True) if name not in self.words)
        return {decimal for column in numeric if (decimal := fields.fraction_mark(column.samples))}

    def fault(self, at: int, text: str, cause: str) -> InputError:
        """An error about the first cell of a column that holds `text`."""
        line, shown = self.lines[self.columns[at].find(text)[0]], text if len(text) <= 60 else text[:57] + "..."
        return InputError(f"{self.path}: line {line}, column {spell(self.names[at])}: {shown!r} {cause}")

    @contextlib.contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Make errors about "row N" of this table name the file and its line."""
        with files.naming(self.path):
            try:
                yield
            except InputError as error:
                error.args = (re.sub(r"^row (\d+)", lambda row: f"line {self.lines[int(row[1]) - 1]}", str(error)),)
                raise


def _is_amount(text: str) -> bool:
    return fields.is_number(text) or fields.is_decorated_number(text)


def _plainest(number: int | float | None) -> int | float | None:
    if isinstance(number, float) and number.is_integer() and abs(number) < 2**53:
        return int(number)
    return number if number is not None and math.isfinite(number) else None
