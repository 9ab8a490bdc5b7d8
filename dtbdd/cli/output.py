"""What commands print, and how they exit."""

import json
import sys
from typing import Any

import click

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


def wants_json() -> bool:
    return bool(click.get_current_context().meta["--json"])


def answer(document: dict[str, Any], text: object) -> None:
    """Print the one or the other, as `--json` says."""
    if wants_json():
        show_json(document)
    else:
        show(str(text))
