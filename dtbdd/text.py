"""Small helpers for text that people read."""

import csv
import io
import json
import math
from decimal import ROUND_CEILING, Context

# What messages call two models, as the engines know no files. A report puts the files' names in their place.
MODELS = "the first model", "the second model"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def quoted(text: str) -> str:
    """`text` as a JSON string in which only quotes, backslashes and unprintable characters are escaped."""
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in json.dumps(text, ensure_ascii=False))


def csv_field(value: object) -> str:
    """Quoted where it has to be. The writer quotes only the line breaks that end its own lines, so these have both."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerow([value])
    return text.getvalue().removesuffix("\r\n")


def printable(text: str) -> str:
    """`text` with everything that could steer a terminal spelled out. Line feeds stay."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def rounded_up(bound: float, digits: int = 3) -> str:
    """A bound that stays one when it is read."""
    if not math.isfinite(bound):
        return "inf"
    return f"{float(Context(prec=digits, rounding=ROUND_CEILING).create_decimal(repr(float(bound)))):.{digits}g}"
