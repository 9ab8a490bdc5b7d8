"""What the text of one cell means: a number, a truth value, a word, or nothing."""

import re
from collections.abc import Iterable

from dtbdd.space.values import MISSING_MARKS

# Among words these are categories like any other.
_NO_NUMBER = MISSING_MARKS | {"none", "-", "--", "–", "—", ".", "n.a.", "missing", "unknown"}
_TRUTH = {"true": True, "false": False}
_SIGNS = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})
_INFINITY = re.compile(r"[+-]?inf(?:inity)?", re.IGNORECASE)
_DECORATED = re.compile(r"[-+(']?[$€£¥]? ?-?[0-9][0-9., ]*[%$€£¥)-]?")


def _grammar(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][+-]?[0-9]+)?")


_NUMBER = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def is_missing(text: str) -> bool:
    return text.lower() in MISSING_MARKS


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
