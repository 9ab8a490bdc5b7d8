"""dtbdd's own formats, formulas and TreeFARMS: those that need no library."""

from typing import Any

from dtbdd.formats.source import Source


def is_snapshot(source: Source) -> bool:
    return source.has("dtbdd")


def is_notation(source: Source) -> bool:
    return not source.is_object and not source.is_binary and source.document is None


def is_treefarms(source: Source) -> bool:
    return holds_trees(source.thing if isinstance(source.thing, dict) else source.document)


def holds_trees(document: Any) -> bool:
    """Whether parsed JSON is a TreeFARMS tree, or a list of them as GOSDT writes it."""
    root = document[0] if isinstance(document, list) and document else document
    if not isinstance(root, dict):
        return False
    return "prediction" in root or ("feature" in root and not root.keys().isdisjoint(("true", "false", "relation")))
