"""A tree as rules: one per leaf that an input can reach, with one condition per feature."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from dtbdd import limits
from dtbdd.space.conditions import among, any_of, between, flag, missing
from dtbdd.space.features import Feature, Kind
from dtbdd.space.floats import MAX64
from dtbdd.space.values import Value, ValueSet, spell
from dtbdd.trees.nodes import LEAF
from dtbdd.trees.printing import listed
from dtbdd.trees.tree import Tree


@dataclass(frozen=True)
class Rule:
    """Where all `conditions` hold, the tree gives `output`: a label, or a regressor's value or values."""

    conditions: tuple[str, ...]
    output: Value | tuple[float, ...]

    def __str__(self) -> str:
        output = ", ".join(map(spell, self.output)) if isinstance(self.output, tuple) else spell(self.output)
        return f"if {' and '.join(self.conditions)} then {output}" if self.conditions else f"always {output}"


def leaf_boxes(tree: Tree) -> Iterator[tuple[int, dict[int, ValueSet]]]:
    """Each leaf that an input can reach, with the values left to each feature on its path. The dict is reused."""
    nodes, no = tree.nodes.tolist(), tree.nodes.no.tolist()
    features = [replace(feature, rejects=None) for feature in tree.schema.features]  # No rule names an overflow.
    box: dict[int, ValueSet] = {}
    written = 0
    # An entry is a node to visit, or a feature with the values that it has from then on.
    pending: list[int | tuple[int, ValueSet | None]] = [0]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            if item[1] is None:
                del box[item[0]]
            else:
                box[item[0]] = item[1]
        elif not isinstance(split := nodes[item], int):
            feature, before, passing = features[split.feature], box.get(split.feature), split.passing
            live = before or feature.accepted
            pending.append((split.feature, before))
            for child, values in (no[item], live & ~passing), (item + 1, live & passing):
                if _occurs(feature, values):
                    pending += child, (split.feature, values)
        elif split == LEAF:
            written += len(box)
            limits.check(written, limits.NODES, "conditions in rules")
            yield item, box


def leaf_rules(tree: Tree) -> list[Rule]:
    thresholds = set(tree.nodes.splits.threshold.tolist())

    @lru_cache(maxsize=2**16)
    def text(feature: int, values: ValueSet) -> str:
        return _condition(tree.schema.features[feature], values, thresholds)

    return [
        Rule(tuple(filter(None, (text(*entry) for entry in box.items()))), tree.leaf_output(leaf))
        for leaf, box in leaf_boxes(tree)
    ]


def _occurs(feature: Feature, values: ValueSet) -> bool:
    if feature.categories is not None:
        return (values.nan and feature.missing) or listed(feature, values, values.nan) != []
    return bool(values)


def _condition(feature: Feature, values: ValueSet, thresholds: set[float]) -> str:
    """What says that `feature` has one of `values`; nothing if every input does."""
    name, others = spell(feature.name), feature.accepted & ~values
    if not _occurs(feature, others):
        return ""
    options = _options(feature, name, values, others, thresholds)
    if options is None:
        return f"{name} is not missing"
    return any_of(options + ([missing(name)] if values.nan and feature.missing else []))


def _options(
    feature: Feature, name: str, values: ValueSet, others: ValueSet, thresholds: set[float]
) -> list[str] | None:
    """Alternatives that say `values` apart from NaN, or None for all of them."""
    inside, outside = listed(feature, values, values.nan), listed(feature, others, others.nan)
    if inside == []:
        return []
    if outside == []:
        return None
    if feature.kind is Kind.BOOLEAN:
        return [flag(name, 1 in values)]
    if inside or outside:
        return [among(name, inside or outside or [], bool(inside))]
    end = math.inf if feature.infinite else MAX64
    return [_range(name, low, high, end, thresholds) for low, high in values.intervals]


def _range(name: str, low: float, high: float, end: float, thresholds: set[float]) -> str:
    if low == high:
        return among(name, [low])
    start, stop = _bound(low, -math.inf, thresholds), _bound(high, math.inf, thresholds)
    return between(name, start if low > -end else None, stop if high < end or low <= -end else None)


def _bound(last: float, outwards: float, thresholds: set[float]) -> tuple[str, str]:
    """An interval's end as closed, or as open at the next float: whichever the tree itself says, or is shorter."""
    ends = (last, "<="), (math.nextafter(last, outwards) + 0.0, "<")
    end, sign = min(ends, key=lambda option: (option[0] not in thresholds, len(spell(option[0]))))
    return spell(end), sign
