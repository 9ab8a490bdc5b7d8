"""Segments: short rules that say which rows get another label, or else what kind of flips they are."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dtbdd.changes.column_words import attribute, tested_columns
from dtbdd.changes.held_out import FEWEST_FLIPS, SPECK, Found, divergence, rules_for
from dtbdd.changes.outcomes import Outcomes
from dtbdd.changes.rule_search import Columns, Rule, rows_of
from dtbdd.changes.segment_proofs import proved
from dtbdd.errors import InputError
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.scope import Scope
from dtbdd.space.values import Value
from dtbdd.study.user_rows import UserRows

_MOST_COLUMNS, _ROWS_TO_REFUTE = 100, 500
_ONE_WAY, _SHIFT_EVIDENCE = 0.85, 12.0
_NEAR = 0.35  # Flips are along the boundary if the typical one is among this share of the rows that are nearest to it.


@dataclass(frozen=True)
class Segment:
    """The `rows` of the data that meet `rule`, of which `flipped`, or the `share`, get another label.

    `held_out` is that share on rows which the rule was not grown on. `changes` counts each change of label, the
    commonest first. `conditions` is as in a region. `proved` names what holds for every input in scope that meets it.
    """

    rule: str
    conditions: dict[str, dict[str, Any]]
    rows: int
    flipped: int
    share: float
    held_out: float
    direction: str
    changes: tuple[dict[str, Value], ...]
    proved: tuple[str, ...]
    _rule: Rule = field(repr=False, compare=False)
    _scope: Scope = field(repr=False, compare=False)

    def matches(self, X: Any) -> Array:
        """Which rows of `X` meet the rule. It takes what `diff` takes as `data`."""
        rows = UserRows(X, self._scope)
        if [column.by_code for column in rows.scope.columns] != [column.by_code for column in self._scope.columns]:
            raise InputError("the segment names categories, and the models give these codes different meanings")
        columns = {own.attribute: own.attribute.seen(rows.columns[own.attribute.column]) for own in self._rule}
        return rows_of(self._rule, columns, rows.count)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}


def segments(outcomes: Outcomes, budget: Budget) -> tuple[tuple[Segment, ...], str | None]:
    """The segments, best first, and the pattern of the flips that they leave. That is None if they leave none."""
    assert outcomes.flipped is not None
    data, models, counted = outcomes.data, outcomes.comparison.pair.models, outcomes.counted
    flipped, found = outcomes.flipped[counted], list[Segment]()
    left = np.ones(len(flipped), dtype=np.bool_)
    if np.count_nonzero(flipped) >= FEWEST_FLIPS:
        splitting = [np.flatnonzero(model.nodes.split >= 0) for model in models]
        tested = tested_columns(data.scope, models, splitting, _MOST_COLUMNS).tolist()
        attributes = (attribute(data.scope, at, data.names[at], data.columns[at][counted]) for at in tested)
        try:
            budget.check()
            columns = {own: own.seen(data.columns[own.column][counted]) for own in attributes}
            # A single tree has no boundary to drift along: each leaf that changes its label is a rule.
            boundary = outcomes.boundary if any(len(model.nodes.roots) > 1 for model in models) else None
            for rule in rules_for(columns, flipped, boundary, budget):
                found.append(_segment(outcomes, rule, columns, budget))
                left &= ~rows_of(rule.rule, columns, len(flipped))
        except OutOfBudget:
            return tuple(found), "unknown"
    return tuple(found), _pattern(outcomes, flipped & left)


def _segment(outcomes: Outcomes, found: Found, columns: Columns, budget: Budget) -> Segment:
    assert outcomes.flipped is not None
    data, comparison, counted = outcomes.data, outcomes.comparison, np.flatnonzero(outcomes.counted)
    rows = counted[rows_of(found.rule, columns, len(counted))]
    flips = rows[outcomes.flipped[rows]]
    ways, classes = _ways(outcomes, flips), outcomes.classes
    (old, new), most = ways[0]
    direction = f"{outcomes.class_names[old]} to {outcomes.class_names[new]}"
    if most < _ONE_WAY * len(flips):
        direction = "both ways" if {way for way, _ in ways} == {(old, new), (new, old)} else "several ways"
    claims, cells = tuple[str, ...](), comparison.pair.cells
    tried = rows[~data.excluded[rows]]
    if [c.by_code for c in cells.scope.columns] == [c.by_code for c in data.scope.columns]:
        tried = tried[:: 1 + len(tried) // _ROWS_TO_REFUTE]
        points = cells.nearest_points([values[tried] for values in data.columns], keep_nan=True)
        claims = proved(comparison, outcomes.question, found.rule, points, budget)
    return Segment(
        " and ".join(map(str, found.rule)),
        {condition.attribute.name: condition.to_dict() for condition in found.rule},
        len(rows),
        len(flips),
        len(flips) / len(rows),
        found.held_out,
        direction,
        tuple({"old": classes[old], "new": classes[new], "rows": count} for (old, new), count in ways),
        claims,
        found.rule,
        data.scope,
    )


def _ways(outcomes: Outcomes, rows: Array) -> list[tuple[tuple[int, int], int]]:
    assert outcomes.labels is not None
    old, new = outcomes.labels[:, rows].tolist()
    return Counter(zip(old, new, strict=True)).most_common()


def _pattern(outcomes: Outcomes, flipped: Array) -> str | None:
    """For flips among the counted rows that no rule describes: "few", "shift", "scattered" or "noise"."""
    if (count := np.count_nonzero(flipped)) < FEWEST_FLIPS:
        return "few" if count else None
    share, boundary = _ways(outcomes, np.flatnonzero(outcomes.counted)[flipped])[0][1] / count, outcomes.boundary
    one_way = share >= _ONE_WAY and count * divergence(share, 0.5) >= _SHIFT_EVIDENCE
    if boundary is None:
        return "shift" if one_way else "scattered"
    distance = np.abs(boundary.position)
    # A few rows that are alike flip together, so the others near the boundary must move that way too.
    along = boundary.move[distance <= np.median(distance)] * np.sign(np.median(boundary.move[flipped])) >= 0
    if one_way and (flipped.mean() >= SPECK or along.mean() >= _ONE_WAY):
        return "shift"
    far = np.mean(distance < np.median(distance[flipped])) > _NEAR
    return "scattered" if far or flipped.mean() > _NEAR else "noise"
