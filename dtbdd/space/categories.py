"""Whether a column's categories go by value or by code, and what is left open where they go by code."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dtbdd.errors import ScopeError
from dtbdd.space import alike
from dtbdd.space.caveats import Caveat
from dtbdd.space.features import Feature, Schema
from dtbdd.space.matching import Match, shortlist
from dtbdd.space.values import Value

OWNERS_IN_DOUBT = "its categorical columns are taken to own its lists of categories, though an ordered one could"
_REMEDY = "--categories code"
_IF_CODES = f"if both models get the same codes, say so with {_REMEDY}"
_NO_OWNER = f"the models' category lists differ, and LightGBM does not store which columns own them; {_IF_CODES}"


class Coding(NamedTuple):
    by_code: set[int]  # The columns whose numbers are codes, for a model that takes both those and values.
    caveats: list[Caveat]
    doubt: str  # If not empty, why agreement by code would prove nothing.


def coding(schemas: Sequence[Schema], matches: Sequence[Match], wanted: str | None) -> Coding:
    """Categories go by the values that a user passes, unless one model lists them and the other needs codes."""
    by_code, assumed, lost = set[int](), list[str](), list[str]()
    for column, (name, positions) in alike.firsts(matches):
        readers = [(s, s.features[at]) for s, at in zip(schemas, positions, strict=True) if at is not None]
        lists = [f for _, f in readers if f.categories is not None]
        bare = [schema for schema, f in readers if f.categories is None]
        if wanted is None and len(readers) > 1 and any(f.garbled for _, f in readers):
            assumed.append(name)
        if not lists or not all(f.coded for f in lists) or wanted == "value":
            continue
        from_frame = any(schema.frame_codes and not schema.unowned for schema in bare)
        if wanted == "code" or (bare and (from_frame or any(map(_has_words, lists)) or bare[0].unowned)):
            by_code.add(column)
            if wanted is None and not (bare[0].unowned or name in assumed):
                (lost if from_frame else assumed).append(name)
    if wanted == "code" or len(schemas) != 2:
        return Coding(by_code, [], "")
    doubt = _ownership_doubt(schemas, [positions for _, positions in alike.kinds(matches)], wanted == "value")
    if lost:
        doubt = f"only one model lists the categories of {shortlist(lost)}, and the other takes whatever codes"
        doubt += f" a data frame gives them; {_IF_CODES}"
    unplaced = any(map(has_unplaced_lists, schemas)) and not all(map(_lists, schemas))
    what = f"The categories of {shortlist(assumed)}" if assumed else "Categories"
    summary = f"{what} are compared by code: the verdict holds only if both models get the same code for each value."
    return Coding(by_code, [Caveat("codes", summary, _REMEDY)] if assumed or unplaced else [], doubt)


def _has_words(feature: Feature) -> bool:
    return any(isinstance(value, str) for value in feature.categories or ())


def recodes_numbers(lists: Iterable[tuple[Value, ...]]) -> bool:
    """Whether some list has numbers that are not their own codes."""
    numbers = (values for values in lists if not any(isinstance(value, str) for value in values))
    return any(values != tuple(range(len(values))) for values in numbers)


def _ownership_doubt(schemas: Sequence[Schema], positions: Sequence[tuple[int | None, ...]], by_value: bool) -> str:
    """For a LightGBM file that leaves the owners of its lists open. Refuses codes that may stand for other values."""
    if not any(schema.unowned for schema in schemas):
        return ""
    side = 0 if schemas[0].unowned else 1
    listing, other = schemas[side], schemas[1 - side]
    recoded = recodes_numbers(listing.unowned)
    if len(presumed := _owners(listing)) == len(listing.unowned) and not other.frame_codes:
        # An export may take as plain numbers those that are their own codes, or that the user says go by value.
        numbers, listed = {at for at in presumed if not _has_words(listing.features[at])}, _owners(other)
        pairs = ((places[side], places[1 - side]) for places in positions)
        if all((ours in presumed) == (theirs in listed) or ours in numbers for ours, theirs in pairs):
            if by_value or not recoded:
                return ""
            if len(listed) < len(presumed):
                return f"{_NO_OWNER}; if just its categorical columns are categories, by value, with --categories value"
    if not all(map(_lists, schemas)):
        return _NO_OWNER if other.frame_codes or recoded else ""
    all_coded = all(f.coded for schema in schemas for f in alike.kinds(schema.features) if f.categories is not None)
    if all_coded and _lists(schemas[0]) == _lists(schemas[1]) and all(left == right for left, right in positions):
        return ""  # Any data frame gets the same codes from both.
    if any(map(has_unplaced_lists, schemas)):
        raise ScopeError(_NO_OWNER)
    owners = [_owners(schema) for schema in schemas]
    agreed = all((left in owners[0]) == (right in owners[1]) for left, right in positions)
    return "" if agreed and not all(schema.unowned for schema in schemas) else _NO_OWNER


def refuse_unlike_lists(schemas: Sequence[Schema]) -> None:
    """For many models at once, where there is no unknown verdict to fall back on."""
    lists = {(s.names, _lists(s)) for s in schemas if _lists(s) or s.frame_codes}
    if len({own for _, own in lists}) > 1 or (len(lists) > 1 and any(own for _, own in lists)):
        if any(schema.unowned for schema in schemas):
            raise ScopeError(_NO_OWNER.partition(";")[0])
        if not all(own for _, own in lists):
            raise ScopeError("some models list their categories, and others take whatever codes a data frame gives")


def has_unplaced_lists(schema: Schema) -> bool:
    """Whether a LightGBM file has a list of categories that is no known column's."""
    return len(_owners(schema)) < len(schema.unowned)


def _owners(schema: Schema) -> set[int]:
    return {position for position, f in alike.firsts(schema.features) if f.categories is not None}


def _lists(schema: Schema) -> tuple[tuple[Value, ...], ...]:
    return schema.unowned or tuple(f.categories for f in alike.kinds(schema.features) if f.categories is not None)
