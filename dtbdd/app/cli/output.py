"""What commands print, and how they exit."""

import json
import math
import sys
from typing import Any

EXIT_ERROR = 2
EXIT_INTERRUPTED = 130


def printable(text: str) -> str:
    """`text` with everything that could steer a terminal spelled out. Line feeds stay."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def show(text: str) -> None:
    sys.stdout.write(printable(text) + "\n")


def warn(text: str) -> None:
    sys.stderr.write(f"dtbdd: {printable(text)}\n")


def show_json(document: dict[str, Any]) -> None:
    """Print one strict JSON object. NaN becomes null, and an infinity the string "Infinity" or "-Infinity"."""
    sys.stdout.write(json.dumps(_strict(document), allow_nan=False) + "\n")


def _strict(item: Any) -> Any:
    if isinstance(item, dict):
        return {key: _strict(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_strict(value) for value in item]
    if isinstance(item, float) and not math.isfinite(item):
        return None if math.isnan(item) else json.dumps(item)
    return item
