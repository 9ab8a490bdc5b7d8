"""Which feature of one model is which feature of the other."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dtbdd.errors import ScopeError
from dtbdd.space import alike
from dtbdd.space.caveats import Caveat
from dtbdd.space.features import Lookup, Naming, Schema, column_number
from dtbdd.space.names import are_placeholders, match_features_named, match_names, numbered
from dtbdd.space.values import spell
from dtbdd.text import MODELS

Match = tuple[str, tuple[int | None, ...]]
"""A column's name, and its position in each model that has it."""

_NUMBER_THEM = "rename each for its column, as x0, x1 and so on"


class Matching(NamedTuple):
    columns: Sequence[Match]  # The first model's, then those that only the second has.
    how: str
    caveats: tuple[Caveat, ...] = ()


def match_features(schemas: Sequence[Schema], how: str | None) -> Matching:
    """The columns of one or two models, as one table would reach both, unless the user says `how`."""
    if len(schemas) == 1:
        return Matching(_in_order(schemas, schemas[0].names), "by name")
    left, right = schemas
    if Naming.FREE in (left.naming, right.naming):
        return _with_free_names(left, right, how)
    if how == "position" or (how is None and not left.naming is right.naming is Naming.NAMES):
        # CatBoost picks even numbers for names out of a frame, and a frame of a plain array has them in order.
        numerals = (s.names for s in schemas if s.lookup is Lookup.NAME and all(map(str.isdigit, s.names)))
        detail = "One model's columns are named by numbers out of order, and it picks them from a frame by name."
        unsure = how is None and not all(map(are_placeholders, numerals))
        caveat = Caveat("position", detail, "--match position")
        return Matching(_by_position(left, right), "by position", (caveat,) if unsure else ())
    if left.names == right.names:
        return Matching(_in_order(schemas, left.names), "by name")
    matches = _by_name(left, right)
    lookups, caveats = {left.lookup, right.lookup}, []
    partners = [(name, right.names[second]) for name, (_, second) in matches if second is not None]
    respelt = [names for names in partners if names[0] != names[1]]
    if respelt and how is None and lookups == {Lookup.CHECKED}:
        raise ScopeError(
            f"one model wants the column {spell(respelt[0][0])} and the other {spell(respelt[0][1])}, so no table suits"
            " both; use --match name if these are the same, or --match position"
        )
    unused = {feature.name for schema in schemas for feature in schema.features if feature.unused}
    alone = [name for name, positions in matches if None in positions and name not in unused]
    moved = [name for name, (first, second) in matches if None not in (first, second) and first != second]
    if how is None and Lookup.POSITION in lookups:
        if moved:
            raise ScopeError(
                f"the models have {shortlist(moved)} in different places, and LightGBM ignores names; use --match"
                " position if both get the same table, or --match name if each gets its own order"
            )
        if alone and len(left.names) == len(right.names):
            summary = f"Only one model has {shortlist(alone)}. LightGBM ignores names, so columns go by position."
            if len(left.names) == 1:
                summary = f"The models have one column each, named {shortlist(alone)}, so it goes by position."
            caveat = Caveat("position", summary, "--match position")
            return Matching(_by_position(left, right), "by position", (caveat,))
    if alone and how is None:
        raise ScopeError(
            f"only one model has {shortlist(alone)}; use --match position to match columns by their order,"
            " or --match name to treat these as separate inputs"
        )
    if len(alone) == len(matches) > 0:
        raise ScopeError("the models share no feature name; use --match position")
    if moved and how is None and lookups == {Lookup.CHECKED}:
        summary = f"The models want {shortlist(moved)} in different places, so each must get its own order of columns."
        caveats.append(Caveat("order", summary, "--match name"))
    return Matching(matches, "by name, in another order" if moved and not alone else "by name", tuple(caveats))


def _with_free_names(left: Schema, right: Schema, how: str | None) -> Matching:
    """A query, a formula or the notation lists just the names that it tests. Only a name such as x3 has a position."""
    free, other = (left, right) if left.naming is Naming.FREE else (right, left)
    matches = _by_name(left, right)
    if how == "name" or other.naming is Naming.FREE:
        return Matching(matches, "by name")
    side = int(free is not left)
    alone = [name for name, positions in matches if positions[1 - side] is None]
    if how == "position" and alone:
        return Matching(_by_column_numbers(left, right), "by position")
    named = [name for name in alone if column_number(name) is None]
    if named and other.naming is Naming.POSITIONS:
        raise ScopeError(
            f"{MODELS[1 - side]} has no names for its columns, so nothing says which of them {MODELS[side]} calls"
            f" {shortlist(named)}; {_NUMBER_THEM}, or use --match name to treat these as separate inputs"
        )
    if alone and not named and len(alone) == len(free.names) and not are_placeholders(other.names):
        raise ScopeError(
            f"{MODELS[side]} numbers its columns, as {shortlist(alone)}, and {MODELS[1 - side]} names them; use --match"
            " position to take x0 as the first column, or --match name to treat these as separate inputs"
        )
    return Matching(matches, "by name")


def _by_column_numbers(left: Schema, right: Schema) -> list[Match]:
    """Column N of a model with fixed columns is the xN of one without."""
    counted = []
    for model, schema, other in (MODELS[0], left, right), (MODELS[1], right, left):
        if schema.naming is not Naming.FREE:
            counted.append(numbered(len(schema.names)))
            continue
        placeholders = other.names if are_placeholders(other.names) else ()
        spelt = dict(zip(placeholders, numbered(len(placeholders)), strict=True))
        counted.append([spelt.get(name, name) for name in schema.names])
        if named := [name for name in counted[-1] if column_number(name) is None]:
            raise ScopeError(
                f"--match position needs an order of inputs, and {model} takes {shortlist(named)} by name alone;"
                f" {_NUMBER_THEM}, or leave the option out to pair by name"
            )
    partners = {name: at for at, name in enumerate(counted[1])}
    matches: list[Match] = []
    for at, name in enumerate(counted[0]):
        partner = partners.pop(name, None)
        if partner is not None and right.naming is Naming.NAMES:
            matches.append((right.names[partner], (at, partner)))
        else:
            matches.append((left.names[at], (at, partner)))
    return matches + [(right.names[at], (None, at)) for at in partners.values()]


def _in_order(schemas: Sequence[Schema], names: Sequence[str]) -> Sequence[Match]:
    """Columns that stand at the same place in every model."""
    match = partial(_same_place, names, len(schemas))
    if not all(isinstance(schema.features, alike.Alike) for schema in schemas):
        return [*map(match, range(len(names)))]
    first, last = (alike.kind_numbers(schemas[side].features).astype(np.int64) for side in (0, -1))
    return alike.Alike(first * len(names) + last, match)


def _same_place(names: Sequence[str], models: int, at: int) -> Match:
    return names[at], (at,) * models


def _by_position(left: Schema, right: Schema) -> Sequence[Match]:
    if len(left.names) != len(right.names):
        raise ScopeError(
            f"the models read {len(left.names)} and {len(right.names)} columns, so positions do not match;"
            " --match name treats the unmatched ones as separate inputs"
        )
    names = right.names if left.naming is Naming.POSITIONS else left.names
    return _in_order((left, right), names)


def _by_name(left: Schema, right: Schema) -> list[Match]:
    if left.naming is right.naming is Naming.FREE:
        partners = [right.index.get(name) for name in left.names]
    elif right.naming is Naming.FREE:
        found = match_features_named(right.names, left.names, ignore_case=False)
        partners = [*map({at: position for position, at in enumerate(found)}.get, range(len(left.names)))]
    else:
        match = match_features_named if left.naming is Naming.FREE else match_names
        partners = match(left.names, right.names, ignore_case=False)
    matches: list[Match] = [(name, (position, partners[position])) for position, name in enumerate(left.names)]
    taken = set(partners)
    return matches + [(name, (None, position)) for position, name in enumerate(right.names) if position not in taken]


def shortlist(values: Sequence[bool | int | float | str], most: int = 6) -> str:
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(spell, values[:most])) + rest
