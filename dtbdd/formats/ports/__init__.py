"""Ports: models written out in SQL, C, Java or Python. They are parsed and evaluated on symbols, and never run.

`sql` and `code` turn a text into the values of `symbols`, and `shapes` finds the model in those.
"""

import os

from dtbdd.formats.source import Source

LANGUAGES = {".sql": "SQL", ".c": "C", ".h": "C", ".java": "Java", ".py": "Python"}


def language_of(source: Source) -> str | None:
    """Programs have no signature, so they alone go by the file's extension."""
    if source.path is None:
        return None
    return LANGUAGES.get(os.path.splitext(source.path)[1].lower())


def recognise(source: Source) -> bool:
    return language_of(source) is not None and not os.path.isdir(source.path or "")
