"""dtbdd's own formats, formulas and TreeFARMS: those that need no library."""

from dtbdd.formats.source import Source


def is_snapshot(source: Source) -> bool:
    return source.has("dtbdd")


def is_notation(source: Source) -> bool:
    return not source.is_object and not source.is_binary and source.document is None
