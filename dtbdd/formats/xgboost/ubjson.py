"""Universal Binary JSON, as XGBoost writes it. Typed arrays of numbers become NumPy arrays."""

import struct
from typing import Any, NoReturn

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError, LimitError

_CODES = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q", b"d": ">f", b"D": ">d"}
_NUMBERS = {marker: struct.Struct(code) for marker, code in _CODES.items()}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_DEPTH = min(limits.NESTING, 100)  # Each level takes two Python frames; a model has fewer than ten levels.


def loads(data: bytes) -> Any:
    reader = _Reader(data)
    document = reader.value(reader.take(1), 0)
    if data[reader.at :].strip(b"\0 \t\r\n"):
        reader.fail("there is more after the end of the document")
    return document


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def fail(self, cause: str) -> NoReturn:
        raise InputError(f"byte {self.at}: damaged UBJSON: {cause}")

    def skip(self, count: int) -> int:
        """Move past `count` bytes, and return where they start."""
        start = self.at
        if start + count > len(self.data):
            self.fail("the data is cut off")
        self.at += count
        return start

    def take(self, count: int) -> bytes:
        return self.data[self.skip(count) : self.at]

    def next_is(self, marker: bytes) -> bool:
        found = self.data.startswith(marker, self.at)
        self.at += found
        return found

    def number(self, marker: bytes) -> Any:
        layout = _NUMBERS[marker]
        return layout.unpack_from(self.data, self.skip(layout.size))[0]

    def length(self) -> int:
        marker = self.take(1)
        length = self.number(marker) if marker in _NUMBERS else None
        if not isinstance(length, int) or length < 0:
            self.fail("a length was expected")
        return length

    def text(self, length: int) -> str:
        try:
            return self.take(length).decode()
        except UnicodeDecodeError:
            self.fail("a string is not UTF-8")

    def value(self, marker: bytes, depth: int) -> Any:
        if marker in _NUMBERS:
            return self.number(marker)
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker in (b"S", b"C"):
            return self.text(self.length() if marker == b"S" else 1)
        if marker not in (b"[", b"{"):
            self.fail(f"unknown type marker 0x{marker.hex()}")
        if depth >= _DEPTH:
            raise LimitError(f"the UBJSON is nested more than {_DEPTH} levels deep")
        return self.container(marker == b"{", depth + 1)

    def container(self, keyed: bool, depth: int) -> Any:
        marker = self.take(1) if self.next_is(b"$") else None
        count = self.length() if self.next_is(b"#") else None
        if marker is not None:
            # Constants take no bytes, so a short file could ask for any number of them.
            if count is None or marker in _CONSTANTS:
                self.fail("a typed container needs a count, and items that take up space")
            if marker in _NUMBERS and not keyed:
                return np.frombuffer(self.data, _CODES[marker], count, self.skip(count * _NUMBERS[marker].size))
        keys: list[str] = []
        items: list[Any] = []
        while not self.next_is(b"}" if keyed else b"]") if count is None else len(items) < count:
            if keyed:
                keys.append(self.text(self.length()))
            items.append(self.value(marker or self.take(1), depth))
        return dict(zip(keys, items, strict=True)) if keyed else items
