"""Which feature of one model is which feature of the other."""

from collections.abc import Sequence

from dtbdd.errors import ScopeError
from dtbdd.space.features import Naming, Schema
from dtbdd.space.values import spell

Match = tuple[str, tuple[int | None, ...]]
"""A column's name, and its position in each model that has it."""


def match_features(schemas: Sequence[Schema], how: str | None) -> tuple[list[Match], str]:
    """The columns of one or two models (the first's, then those only the second has), and how they were matched."""
    if len(schemas) == 1:
        return [(name, (position,)) for position, name in enumerate(schemas[0].names)], "by name"
    left, right = schemas
    if Naming.FREE in (left.naming, right.naming):
        return _by_name(left, right), "by name"
    both_named = left.naming is right.naming is Naming.NAMES
    if how == "position" or (how is None and not both_named):
        if len(left.names) != len(right.names):
            raise ScopeError(
                f"the models read {len(left.names)} and {len(right.names)} columns, so positions do not match;"
                " --match name treats the unmatched ones as separate inputs"
            )
        names = right.names if left.naming is Naming.POSITIONS else left.names
        return [(name, (position, position)) for position, name in enumerate(names)], "by position"
    matches = _by_name(left, right)
    alone = [name for name, positions in matches if None in positions]
    if alone and how is None:
        raise ScopeError(
            f"only one model has {shortlist(alone)}; use --match position to match columns by their order,"
            " or --match name to treat these as separate inputs"
        )
    if len(alone) == len(matches) > 0:
        raise ScopeError("the models share no feature name; use --match position")
    reordered = not alone and any(positions[0] != positions[1] for _, positions in matches)
    return matches, "by name, in another order" if reordered else "by name"


def _by_name(left: Schema, right: Schema) -> list[Match]:
    unmatched = dict(right.index)
    partners = [unmatched.pop(name, None) for name in left.names]
    if unmatched and not left.naming is right.naming is Naming.FREE:  # LightGBM stores a space as an underscore.
        loose = {name.replace(" ", "_"): name for name in unmatched}
        for position, name in enumerate(left.names):
            if partners[position] is None and name.replace(" ", "_") in loose:
                partners[position] = unmatched.pop(loose.pop(name.replace(" ", "_")))
    matches: list[Match] = [(name, (position, partners[position])) for position, name in enumerate(left.names)]
    return matches + [(name, (None, position)) for name, position in unmatched.items()]


def shortlist(values: Sequence[bool | int | float | str], most: int = 6) -> str:
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(spell, values[:most])) + rest
