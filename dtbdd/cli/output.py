"""What commands print, and how they exit."""

import json
import sys
from typing import Any

from dtbdd.text import printable

EXIT_CODES = {"equivalent": 0, "different": 1, "unknown": 3}
EXIT_ERROR = 2
EXIT_DISAGREEMENT = 4
EXIT_INTERRUPTED = 130


def show(text: str) -> None:
    sys.stdout.write(printable(text) + "\n")


def warn(text: str) -> None:
    sys.stderr.write(f"dtbdd: {printable(text)}\n")


def show_json(document: dict[str, Any]) -> None:
    """Print one strict JSON object. NaN becomes null, and an infinity the string "Infinity" or "-Infinity"."""
    from dtbdd.checkers.result import strict

    sys.stdout.write(json.dumps(strict(document), allow_nan=False) + "\n")


def show_found(found: Any, as_json: bool) -> None:
    """Print a result as its `to_dict`, or as its text."""
    if as_json:
        show_json(found.to_dict())
    else:
        show(str(found))
