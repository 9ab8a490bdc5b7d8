"""Typed access to parsed JSON, with errors that give the path to the entry at fault."""

import json
import math
from itertools import chain
from typing import Any, NoReturn

import numpy as np

from dtbdd.errors import InputError, LimitError, ParseError
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value


def parse_json(text: str, line: int | None = None) -> Any:
    """The JSON in a whole file, or in one `line` of a file."""
    place = "" if line is None else f"line {line}: "
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cut_off = line is None and (error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"))
        cause = "the JSON is cut off" if cut_off else f"damaged JSON: {error.msg.lower().removesuffix(' at')}"
        raise ParseError(f"line {line or error.lineno}, column {error.colno}: {cause}") from None
    except RecursionError:
        raise LimitError(f"{place}the JSON is nested too deeply") from None
    except ValueError:
        raise InputError(f"{place}the JSON holds a number with too many digits") from None


class Entry:
    """A JSON value and where it stands in its document."""

    def __init__(self, content: Any, path: str = "") -> None:
        self.content, self.path = content, path

    def fail(self, cause: str) -> NoReturn:
        raise InputError(f"{self.path or 'the document'} {cause}")

    def _typed(self, wanted: str, *types: type) -> Any:
        if type(self.content) not in types:
            self.fail(f"is not {wanted}")
        return self.content

    def __contains__(self, key: str) -> bool:
        return self._typed("an object", dict).get(key) is not None

    def __getitem__(self, key: str) -> "Entry":
        entry = self.get(key, None)
        return entry if entry.content is not None else entry.fail("is missing")

    def get(self, key: str, default: Any) -> "Entry":
        """The entry under `key`, or `default` if that is absent or null."""
        return Entry(self.content[key] if key in self else default, f"{self.path}.{key}".lstrip("."))

    def names(self) -> list[str]:
        """The keys of an object."""
        return list(self._typed("an object", dict))

    def each(self) -> list["Entry"]:
        return [Entry(item, f"{self.path}[{i}]") for i, item in enumerate(self._typed("a list", list))]

    def text(self) -> str:
        return self._typed("a string", str)

    def flag(self) -> bool:
        return self._typed("true or false", bool)

    def integer(self) -> int:
        return self._typed("a whole number", int)

    def number(self) -> float:
        try:
            return float(self._typed("a number", int, float))
        except OverflowError:
            self.fail("is too large")

    def value(self) -> Value:
        """A label or a category."""
        value = self._typed("a number, a string or a truth value", bool, int, float, str)
        if not isinstance(value, str) and not math.isfinite(self.number() if type(value) is int else value):
            self.fail("is not finite")
        return value

    def integers(self) -> Array:
        return self._array("whole numbers", np.int64, int)

    def numbers(self) -> Array:
        return self._array("numbers", np.float64, int, float)

    def flags(self) -> Array:
        return self._array("truth values", np.bool_, bool)

    def table(self) -> Array:
        """A list of equally long lists of numbers."""
        rows = self._typed("a list", list)
        if set(map(type, rows)) - {list} or len(set(map(len, rows))) > 1:
            self.fail("is not a list of equally long lists")
        cells = Entry(list(chain.from_iterable(rows)), self.path).numbers()
        return cells.reshape(len(rows), len(rows[0]) if rows else 0)

    def _array(self, wanted: str, dtype: type, *types: type) -> Array:
        if set(map(type, self._typed("a list", list))).difference(types):
            self.fail(f"must hold {wanted} only")
        try:
            return np.array(self.content, dtype=dtype)
        except OverflowError:
            self.fail("holds a number that is too large")
