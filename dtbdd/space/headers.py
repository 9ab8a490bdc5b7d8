"""Which column of a table, be it a CSV file, a data frame or a mapping, each feature of a model reads."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dtbdd.errors import InputError
from dtbdd.space.features import Naming, Schema, column_number
from dtbdd.space.names import are_placeholders, lookalikes, match_features_named, numbered
from dtbdd.space.values import spell

# What pandas, Arrow and readr call an index without a name when they read it back.
_ROW_LABELS = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|\.\.\.1")
_TARGET_NAMES = ("class", "label", "target", "y")


class Placement(NamedTuple):
    """Each feature's column. If that is None, `absent` names a feature without one, or else the width is wrong."""

    columns: list[int] | None
    absent: str | None = None
    dropped_last: bool = False  # The columns went in order, and the last was taken for the target.


def is_row_labels(name: str) -> bool:
    return bool(_ROW_LABELS.fullmatch(name))


def place(schema: Schema, header: Sequence[str], *, invented: bool = False, ordered: bool = True) -> Placement:
    """The columns under `header` that a model reads. An `invented` header stands in for one that the table lacks."""
    names = schema.names
    free = schema.naming is Naming.FREE
    found: dict[int, int] = {}
    if free or not invented:
        found = {feature: at for at, feature in enumerate(match_features_named(header, names)) if feature is not None}
    if len(found) == len(names):
        return Placement([found[feature] for feature in range(len(names))])
    absent = next(name for feature, name in enumerate(names) if feature not in found)
    if not invented and len(rivals := lookalikes(absent, header)) > 1:
        raise InputError(_ambiguity(absent, rivals))
    if ordered and free and all(column_number(name) is not None for name in names):
        beyond = not set(names) <= set(numbered(len(header)))  # A header x0, x1 has no x2.
        columns = None if found and beyond and not invented else by_number(schema, len(header))
        return Placement(columns, None if columns else absent)
    nameless = schema.naming is Naming.POSITIONS or (
        are_placeholders(names) and all(f == at for f, at in found.items())
    )
    if not ordered or free or not (nameless or invented or (not found and list(header) == numbered(len(header)))):
        return Placement(None, absent)
    extra = len(header) - len(names)
    if extra == 0 or (extra == 1 and ((invented and nameless) or header[-1].lower() in _TARGET_NAMES)):
        return Placement(list(range(len(names))), dropped_last=extra == 1)
    return Placement(None)


def by_number(schema: Schema, width: int) -> list[int] | None:
    """The columns that a model reads in a plain array. The notation lists only those xN that it tests."""
    if width == len(schema.names):
        return list(range(width))
    numbers = [number for number in map(column_number, schema.names) if number is not None and number < width]
    return numbers if schema.naming is Naming.FREE and len(numbers) == len(schema.names) else None


def _ambiguity(name: str, rivals: list[str]) -> str:
    if rivals.count(name) > 1:
        return f"two columns are named {spell(name)}"
    return f"{spell(name)} can mean the column {spell(rivals[0])} or {spell(rivals[1])}; rename one"
