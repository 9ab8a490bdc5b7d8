"""What follows for a comparison when a model's file leaves open which columns own its category lists."""

from collections.abc import Sequence

from dtbdd.errors import ScopeError
from dtbdd.space.features import Schema
from dtbdd.space.values import Value

_CAUSE = "the models' category lists differ, and LightGBM does not store which columns own them"
_REMEDY = "to compare by code, remove the pandas_categorical line from its file"


def ownership_doubt(schemas: Sequence[Schema], positions: Sequence[tuple[int | None, ...]]) -> str:
    """Why agreement would prove nothing, or "". Refuses models whose codes may stand for different values."""
    if len(schemas) != 2 or not any(schema.unowned for schema in schemas) or not all(map(_lists, schemas)):
        return ""
    all_coded = all(f.coded for schema in schemas for f in schema.features if f.categories is not None)
    if all_coded and _lists(schemas[0]) == _lists(schemas[1]) and all(left == right for left, right in positions):
        return ""  # Any data frame gets the same codes from both.
    if any(len(_owners(schema)) < len(schema.unowned) for schema in schemas):
        raise ScopeError(f"{_CAUSE}; {_REMEDY}")
    owners = [_owners(schema) for schema in schemas]
    agreed = all((left in owners[0]) == (right in owners[1]) for left, right in positions)
    return "" if agreed and not all(schema.unowned for schema in schemas) else f"{_CAUSE}; {_REMEDY}"


def refuse_doubtful_owners(schemas: Sequence[Schema]) -> None:
    """For many models at once, where there is no unknown verdict to fall back on."""
    if any(schema.unowned for schema in schemas) and len({(s.names, _lists(s)) for s in schemas if _lists(s)}) > 1:
        raise ScopeError(f"{_CAUSE}; {_REMEDY}")


def _owners(schema: Schema) -> set[int]:
    return {position for position, feature in enumerate(schema.features) if feature.categories is not None}


def _lists(schema: Schema) -> tuple[tuple[Value, ...], ...]:
    return schema.unowned or tuple(f.categories for f in schema.features if f.categories is not None)
