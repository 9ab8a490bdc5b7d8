"""One column of a CSV file. Its cells stay in the file's bytes until they are asked for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.tables import fields
from dtbdd.tables._scan import distinct_cells, find_cells, read_numbers, read_texts


@dataclass(frozen=True, eq=False)
class Column:
    """The cell of row r lies in `data` from `rows[r] + begin[r]` to `gap` bytes before `rows[r] + after[r]`."""

    data: bytes
    rows: Array
    begin: Array
    after: Array
    gap: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> str:
        return self._texts([row])[0]

    def __iter__(self) -> Iterator[str]:
        texts, codes = self.coded
        return map(texts.__getitem__, codes.tolist())

    def take(self, rows: Array | list[int] | slice) -> "Column":
        return replace(self, rows=self.rows[rows], begin=self.begin[rows], after=self.after[rows])

    def find(self, text: str) -> list[int]:
        """The rows that hold `text`."""
        return find_cells(*self._cells, text)

    @cached_property
    def coded(self) -> tuple[list[str], Array]:
        """The distinct texts in order of appearance, and each row's position among them."""
        spelling, firsts = distinct_cells(*self._cells, by_shape=False)
        codes: dict[str, int] = {}
        of_spelling = [codes.setdefault(text, len(codes)) for text in self._texts(firsts)]
        return list(codes), np.array(of_spelling, dtype=np.min_scalar_type(len(codes)))[spelling]

    @property
    def texts(self) -> list[str]:
        return self.coded[0]

    @cached_property
    def samples(self) -> list[str]:
        """The first text of each shape. Which digits a cell has never decides whether it is a number, or how."""
        return self._texts(distinct_cells(*self._cells, by_shape=True)[1])

    def numbers(self, decimal: str) -> Array:
        """The cells as float64, given that each of `samples` is a number with this decimal mark, or missing."""
        numbers = read_numbers(*self._cells, ord(decimal))
        if len(rest := np.flatnonzero(np.isnan(numbers))):
            texts, codes = self.take(rest).coded
            meanings = (fields.number(text, decimal) for text in texts)
            numbers[rest] = np.array([math.nan if value is None else float(value) for value in meanings])[codes]
        return numbers

    @property
    def _cells(self) -> tuple[bytes, Array, Array]:
        return self.data, self.rows + self.begin, self.rows + self.after - self.gap

    def _texts(self, rows: Array | list[int]) -> list[str]:
        return read_texts(*self.take(rows)._cells)  # noqa: SLF001
