"""What the text of one cell means: a number, a truth value, a word, or nothing."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from dtbdd.space.values import MISSING_MARKS, is_missing_mark

# Among words these are categories like any other.
_NO_NUMBER = MISSING_MARKS | {"none", "-", "--", "–", "—", ".", "n.a.", "missing", "unknown"}
# Among words only the spellings that programs write are marks: Na and Nan are names.
WORD_MARKS = frozenset(["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N"])
_TRUTH = {"true": True, "false": False}
_SIGNS = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})
_INFINITY = re.compile(r"[+-]?inf(?:inity)?", re.IGNORECASE)
_DECORATED = re.compile(r"[-+(']?[$€£¥]? ?-?[0-9][0-9., ]*[%$€£¥)-]?")
_ERROR = re.compile(r"#[A-Z][A-Z/0_]+[!?]|#{3,}|Err:[0-9]+")


class Cell(NamedTuple):
    text: str  # As written, between its quotes if it has any.
    quoted: bool = False

    @classmethod
    def of(cls, field: str) -> "Cell":
        """From a field that keeps its outer quotes, and has three for each other one."""
        if not field.startswith('"'):
            return cls(field.replace('"""', '"'))
        inner, _, rest = field[1:].rpartition('"')
        return cls(inner.replace('"""', '"') + rest.rstrip(), quoted=True)

    @property
    def word(self) -> str:
        return self.text.strip()

    def as_word(self) -> str:
        """As a typed name or label is meant: unless it is quoted, its spaces and accents are tidied."""
        return self.text if self.quoted else unicodedata.normalize("NFC", self.word)

    @property
    def is_padded(self) -> bool:
        return not self.quoted and self.text != self.word

    def is_quoted_freely(self, delimiter: str) -> bool:
        needs_quotes = not self.text or self.text != self.word or not {delimiter, *'"\r\n'}.isdisjoint(self.text)
        return self.quoted and not needs_quotes


def _grammar(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][+-]?[0-9]+)?")


_NUMBER = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def is_missing(text: str) -> bool:
    return is_missing_mark(text)


def is_missing_number(text: str) -> bool:
    return text.lower() in _NO_NUMBER


def truth(text: str) -> bool | None:
    return _TRUTH.get(text.lower())


def number(text: str, decimal: str) -> int | float | None:
    """The number that `text` writes with this decimal mark, if any. Whole numbers stay exact."""
    text = text if text.isascii() else text.translate(_SIGNS)
    if not _NUMBER[decimal].fullmatch(text):
        return float(text) if _INFINITY.fullmatch(text) else None
    plain = text.translate(_TO_PYTHON[decimal])
    return int(plain) if len(plain) < 300 and plain.lstrip("+-").isdigit() else float(plain)


def likeness(word: str) -> str:
    """The same for words that a reader would take for one."""
    return unicodedata.normalize("NFKC", word).casefold().strip().rstrip(".")


def is_error(text: str) -> bool:
    """Whether a spreadsheet shows this in place of a number that it could not compute."""
    return bool(_ERROR.fullmatch(text))


def meaning(text: str) -> bool | int | float | str:
    """What a user means who types `text` for a value."""
    return next((value for value in (truth(text), number(text, ".")) if value is not None), text)


def is_number(text: str) -> bool:
    return number(text, ".") is not None or number(text, ",") is not None


def is_decorated_number(text: str) -> bool:
    """Whether `text` is an amount such as 12% or $5, which makes no sense as a category."""
    return bool(_DECORATED.fullmatch(text.translate(_SIGNS))) and any(sign in text for sign in "%$€£¥('")


def proven_decimal(texts: Iterable[str]) -> str | None:
    """The decimal mark of the first number that can be read in one way only."""
    for text in texts:
        if "," in text or "." in text:
            with_point, with_comma = number(text, ".") is not None, number(text, ",") is not None
            if with_point != with_comma:
                return "." if with_point else ","
    return None


def fraction_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that a column shows to others: it holds only numbers, and one has a fraction beyond doubt.

    Marks between thousands show nothing, as 192.168.100.101 is no number.
    """
    texts = [text for text in texts if not is_missing_number(text)]
    mark = proven_decimal(text for text in texts if text.count(".") == 1 or text.count(",") == 1)
    return mark if mark and all(number(text, mark) is not None for text in texts) else None
