"""Trees and their tests as text."""

import math
from collections.abc import Callable

from dtbdd.errors import UnsupportedError
from dtbdd.space.conditions import among, flag
from dtbdd.space.features import Feature, Kind
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import Value, ValueSet, spell
from dtbdd.trees.model import Model

SYMBOLS = {Op.LE: "<=", Op.LT: "<", Op.GT: ">", Op.GE: ">="}
_OPPOSITE = {Op.LE: Op.GT, Op.LT: Op.GE, Op.GT: Op.LE, Op.GE: Op.LT}
_MOST_CODES = 100_000


def listed(feature: Feature, members: ValueSet, missing: bool = False) -> list[Value] | None:
    """The categories, codes or single numbers in `members`; None if it also holds values that cannot be listed."""
    if feature.categories is not None:
        if feature.unseen is not None and feature.unseen in ValueSet(members.intervals, missing):
            return None
        return [value for code, value in enumerate(feature.categories) if code in members]
    if all(low == high for low, high in members.intervals):
        return [low for low, _ in members.intervals]
    if feature.kind is Kind.NOMINAL and sum(high - low for low, high in members.intervals) < _MOST_CODES:
        return [code for low, high in members.intervals for code in range(math.ceil(low), math.floor(high) + 1)]
    return None


def _listing(feature: Feature, split: Split) -> tuple[list[Value], bool] | None:
    """The values on whichever side of `split` can be listed, and whether that is the yes side."""
    for side, members in (True, split.passing), (False, ~split.passing):
        values = listed(feature, members, members.nan)
        if values is not None:
            return values, side
    return None


def condition(feature: Feature, split: Split, holds: bool = True) -> str:
    """What an input satisfies if it takes the yes branch of `split`, or the no branch. NaN is not mentioned."""
    name = spell(feature.name)
    if split.op is Op.TRUE:
        return flag(name, holds)
    if split.members is None and feature.categories is None:
        return f"{name} {SYMBOLS[split.op if holds else _OPPOSITE[split.op]]} {spell(split.threshold)}"
    if listing := _listing(feature, split):
        if not listing[0] and split.missing == listing[1]:
            return f"{name} is {'missing' if listing[1] == holds else 'not missing'}"
        return among(name, listing[0], listing[1] == holds)
    members = split.passing if holds else ~split.passing
    return f"{name} in " + " or ".join(f"[{spell(low)}, {spell(high)}]" for low, high in members.intervals)


def notation(tree: Model, output: Callable[[int], Value | tuple[float, ...]]) -> str:
    """The tree in the `.dt` notation, which has no words for NaN routing, casts, or scores beside labels."""
    nodes, features = tree.nodes, tree.schema.tested
    rows, no = nodes.split.tolist(), nodes.no.tolist()
    heads = [_head(features[nodes.splits.feature[row]], nodes.splits[row]) for row in range(len(nodes.splits))]
    parts: list[str] = []
    pending: list[int | str] = [0]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            parts.append(item)
        elif rows[item] < 0:
            parts.append(spell(" ".join(map(spell, leaf)) if isinstance(leaf := output(item), tuple) else leaf))
        elif head := heads[rows[item]]:
            parts.append(head[0])
            pending += (")", no[item], ", ", item + 1) if head[1] else (")", item + 1, ", ", no[item])
        else:
            pending += reversed(_multiway(features[nodes.splits.feature[rows[item]]], nodes.branches(item)))
    return "".join(parts)


def _head(feature: Feature, split: Split) -> tuple[str, bool] | None:
    """What opens a two-way split, and whether its yes child comes first. None for a case of a multiway split."""
    name = spell(feature.name)
    if split.op >= Op.CASE:
        return None
    if split.op is Op.TRUE or (split.members is None and feature.categories is None):
        return (f"{name}(" if split.op is Op.TRUE else f"[{condition(feature, split)}]("), True
    if listing := _listing(feature, split):
        return f"[{among(name, listing[0], as_set=True)}](", listing[1]
    raise UnsupportedError(f"the notation cannot say the test {condition(feature, split)}; use a JSON snapshot")


def _multiway(feature: Feature, branches: list[tuple[Split | None, int]]) -> list[int | str]:
    items: list[int | str] = []
    for split, child in branches:
        values = ["*"] if split is None else map(spell, listed(feature, split.passing) or [])
        items += [", " if items else spell(feature.name) + "{", " | ".join(values) + ": ", child]
    return [*items, "}"]
