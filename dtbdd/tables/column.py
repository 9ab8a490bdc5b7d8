"""One column of a CSV file. Its cells stay as text, a byte more than they are long, until they are asked for.

Arrays pass to and from Arrow as buffers, since its own conversions import pandas.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtbdd.space.arrays import Array
from dtbdd.tables import fields
from dtbdd.tables.fields import Cell

_INT64 = re.compile(r"[+-]?[0-9]{1,18}")
_DIGITS = b"0123456789+-eE"
_PLAIN = {mark: bytes(c if c in _DIGITS else ord(".") if chr(c) == mark else 0 for c in range(256)) for mark in ".,"}


class Part(NamedTuple):
    """Some cells, end to end."""

    data: bytes
    sizes: Array

    @classmethod
    def of(cls, strings: Any) -> "Part":
        ends = np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, 4 * strings.offset)
        sizes, data = np.diff(ends), strings.buffers()[2][int(ends[0]) : int(ends[-1])].to_pybytes()
        return cls(data, sizes.astype(np.min_scalar_type(sizes.max(initial=0))))

    def starts(self) -> Array:
        starts = np.zeros(len(self.sizes) + 1, np.int32)
        np.cumsum(self.sizes, dtype=np.int32, out=starts[1:])
        return starts

    def strings(self) -> Any:
        return _strings(self.data, self.starts())

    def shapes(self) -> Any:
        """The cells with all digits alike, but for a 0 that follows no digit."""
        codes, starts = np.frombuffer(self.data, np.uint8), self.starts()
        is_digit, follows_digit = codes - 48 < 10, np.zeros(len(codes) + 1, np.bool_)
        follows_digit[1:] = is_digit
        follows_digit[starts.astype(np.intp)] = False
        alike = is_digit & (follows_digit[:-1] | (codes != 48))
        return _strings(codes + (49 - codes) * alike.view(np.uint8), starts)

    def plain_numbers(self, decimal: str) -> Array | None:
        """The cells as float64, if each is empty or a number without quotes, spaces or marks between thousands."""
        data = self.data.translate(_PLAIN[decimal])
        try:
            return None if 0 in data else _floats(data, self.starts(), self.sizes > 0)
        except pa.ArrowInvalid:
            return None


def _floats(data: bytes, starts: Array, present: Array) -> Array:
    if present.all():
        return np.from_dlpack(_strings(data, starts).cast(pa.float64()))
    numbers = _strings(data, starts, present).cast(pa.float64()).buffers()[1]
    return np.where(present, np.frombuffer(numbers, np.float64, len(present)), np.nan)


def _strings(data: bytes | Array, starts: Array, present: Array | None = None) -> Any:
    valid = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    return pa.StringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(data), valid)


def strings_of(texts: Sequence[str]) -> Any:
    encoded = [text.encode() for text in texts]
    return Part(b"".join(encoded), np.array([*map(len, encoded)], np.int32)).strings()


def taken(values: Any, rows: Array) -> Any:
    return values.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype(np.int64))]))


def marked(truths: Any) -> Array:
    return np.from_dlpack(truths.cast(pa.uint8())).view(np.bool_)


@dataclass(frozen=True, eq=False)
class Column:
    parts: list[Part]

    def __getitem__(self, kept: Array) -> "Column":
        own = np.split(kept, np.cumsum([len(part.sizes) for part in self.parts]))
        pairs = zip(self.parts, own, strict=False)
        return Column([Part.of(taken(part.strings(), np.flatnonzero(rows))) for part, rows in pairs if rows.any()])

    @cached_property
    def head(self) -> "Column":
        return Column(self.parts[:1])

    def cell(self, row: int) -> Cell:
        for part in self.parts:
            if row < len(part.sizes):
                break
            row -= len(part.sizes)
        return Cell.of(part.strings()[row].as_py())

    @cached_property
    def coded(self) -> tuple[list[Cell], Array]:
        """The distinct cells in order of appearance, and each row's position among them."""
        chunks = pa.chunked_array([part.strings() for part in self.parts]).dictionary_encode().chunks
        cells = [*map(Cell.of, chunks[-1].dictionary.to_pylist())]
        codes = [np.from_dlpack(chunk.indices) for chunk in chunks]
        return cells, np.concatenate(codes, dtype=np.min_scalar_type(len(cells)), casting="unsafe")

    @cached_property
    def _shapes(self) -> list[str]:
        """The first cell of each shape. Which digits a cell has never decides whether it is a number, or how."""
        firsts: dict[str, str] = {}
        for part in self.parts:
            shapes = part.shapes()
            if new := [shape for shape in shapes.unique().to_pylist() if shape not in firsts]:
                cells = part.strings().take(pc.index_in(strings_of(new), shapes))
                firsts.update(zip(new, cells.to_pylist(), strict=True))
        return list(firsts.values())

    @cached_property
    def samples(self) -> list[str]:
        return [Cell.of(field).word for field in self._shapes]

    @property
    def is_whole(self) -> bool:
        """Whether pandas would read it as int64."""
        return all(map(_INT64.fullmatch, self.samples))

    @property
    def has_words(self) -> bool:
        return not all(fields.is_number(text) or fields.is_missing_number(text) for text in self.samples)

    @property
    def distinct_words(self) -> list[str]:
        """The cells that are not missing, each once."""
        return [cell.word for cell in self.coded[0] if not fields.is_missing_number(cell.word)]

    def numbers(self, part: Part, decimal: str) -> Array:
        """One part as float64, given that each of `samples` is a number with this decimal mark, or missing."""
        marks, signs = self._oddities
        others, starts = bytes(signs - {ord(decimal)}), part.starts()
        data = part.data.replace("−".encode(), b"\xe2\xe2-")  # As long as before; its first bytes are among `others`.
        starts -= np.searchsorted(np.flatnonzero(np.isin(np.frombuffer(data, np.uint8), [*others])), starts)
        present = ~marked(pc.is_in(part.strings(), marks))
        return _floats(data.translate(bytes.maketrans(b",", b"."), others), starts, present)

    @cached_property
    def _oddities(self) -> tuple[Any, set[int]]:
        """The cells that are missing; and the bytes in the others that are no digits, such as quotes and spaces."""
        missing = {field for field in self._shapes if fields.is_missing_number(Cell.of(field).word)}
        return strings_of([*missing]), set("".join({*self._shapes} - missing).encode()) - {*_DIGITS, *b"inftyINFTY"}
