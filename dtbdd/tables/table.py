"""A frame from a file. It knows where each row stands there, and which rows have no values."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from dtbdd import files
from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.space.frames import Frame
from dtbdd.space.matching import shortlist


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(Frame):
    unit: ClassVar[str] = "row"
    path: str
    lines: Array  # Where each row starts in the file, in that unit.
    empty: Array  # Per row, whether all is missing.
    empty_lines: tuple[int, ...] = ()  # Those of a CSV file whose fields are all empty, skipped or not.
    classes: tuple[tuple[str, str], ...] = ()  # The class that the user gives each value of the target.
    whole: "Table | None" = None  # With the columns that the user has left out, if there are any.

    def where(self, kept: Array) -> Self:
        if kept.all():
            return self
        if not kept.any():
            raise InputError(f"{self.path}: there are no rows with values")
        columns, lines = [column[kept] for column in self.columns], self.lines[kept]
        return replace(self, columns=columns, count=len(lines), lines=lines, empty=self.empty[kept])

    def empty_places(self) -> str:
        lines = self.lines[self.empty].tolist()
        return f"{self.unit}{'s' if len(lines) > 1 else ''} {shortlist(lines, 10)}"

    def without_empty_rows(self) -> Self:
        if self.empty.any():
            self.note(f"skipped {self.empty_places()}, whose fields are all empty")
        return self.where(~self.empty)

    @contextlib.contextmanager
    def naming_lines(self) -> Iterator[None]:
        with files.naming(self.path):
            try:
                yield
            except InputError as error:
                named = re.sub(r"^row (\d+)", lambda row: f"{self.unit} {self.lines[int(row[1]) - 1]}", str(error))
                error.args = (named,)
                raise
