"""What commands print, and how they exit."""

import json
import sys
from typing import Any

EXIT_CODES = {"equivalent": 0, "different": 1, "unknown": 3}
EXIT_ERROR = 2
EXIT_DISAGREEMENT = 4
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
    from dtbdd.checkers.result import strict

    sys.stdout.write(json.dumps(strict(document), allow_nan=False) + "\n")
