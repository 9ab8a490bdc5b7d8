"""The comment in which a text that dtbdd wrote lists its labels. Its types cannot: C gives them as doubles."""

import json
import re
from typing import Any

from dtbdd.errors import InputError

_COMMENT = re.compile(r"(?m)^(?://|--) The last output is the label, (one of|as its position in) (\[.*\])\s*$")


def statement(listed: str, by_position: bool) -> str:
    """`listed` has the labels as JSON."""
    return f"The last output is the label, {'as its position in' if by_position else 'one of'} {listed}"


def stated_labels(text: str) -> dict[Any, Any] | None:
    """From each value of the last output to the label that it stands for."""
    if (found := _COMMENT.search(text)) is None:
        return None
    try:
        labels = json.loads(found[2])
    except (ValueError, RecursionError):
        labels = []
    if not labels or not all(isinstance(own, str | int | float) for own in labels):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(f"line {line}: the labels are not a JSON list of numbers or words")
    return {own: own for own in labels} if found[1] == "one of" else dict(enumerate(labels))
