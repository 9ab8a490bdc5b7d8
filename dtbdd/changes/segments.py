"""Segments: short rules that say which rows move far, or get another label.

Two searches find them: `moved_groups` by moves, and `held_out` by flips. Each goes on past a candidate that fails, and
runs three more times, without a third of the rows, to test a candidate on that third.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from dtbdd.changes.column_words import rule_columns
from dtbdd.changes.flip_facts import ONE_WAY, FlipFacts, flip_facts, has_moved_group, has_uneven_group, pattern, ways_of
from dtbdd.changes.groupings import Grouping
from dtbdd.changes.held_out import FEWEST_FLIPS, MOST_SEGMENTS, Found, rules_for
from dtbdd.changes.moved_groups import MovedGroups
from dtbdd.changes.outcomes import Outcomes
from dtbdd.changes.rule_columns import Attribute
from dtbdd.changes.rule_search import Rule, rows_of
from dtbdd.changes.segment_proofs import proved
from dtbdd.changes.table_columns import column_values, frame_of
from dtbdd.errors import InputError
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.frames import Frame
from dtbdd.space.scope import Scope
from dtbdd.space.values import Value, spell
from dtbdd.study.user_rows import UserRows
from dtbdd.tables import opened

_ROWS_TO_REFUTE = 500


@dataclass(frozen=True)
class Segment:
    """The `rows` of the data that meet `rule`, of which `flipped`, or the `share`, get another label.

    `held_out` is that share on rows which the rule was not grown on. Without labels, those three are None. `changes`
    counts each change of label, the commonest first. `conditions` is as in a region. `proved` names what holds for
    every input in scope that meets it. `moves` has the `old` and the `new` mean of an `output`, the `median_size` of
    its move, and if the rule was found by the moves, their size in `spreads` of the other rows' moves.
    """

    rule: str
    conditions: dict[str, dict[str, Any]]
    rows: int
    flipped: int | None
    share: float | None
    held_out: float | None
    direction: str
    changes: tuple[dict[str, Value], ...]
    proved: tuple[str, ...]
    moves: dict[str, Any] | None
    _rule: Rule = field(repr=False, compare=False)
    _scope: Scope = field(repr=False, compare=False)

    def matches(self, X: Any) -> Array:
        """Which rows of `X` meet the rule. It takes what `diff` takes as `data`."""
        rows = UserRows(table := opened(X), self._scope)
        if [column.by_code for column in rows.scope.columns] != [column.by_code for column in self._scope.columns]:
            raise InputError("the segment names categories, and the models give these codes different meanings")
        columns = {own.attribute: own.attribute.seen(_values(own.attribute, rows, table)) for own in self._rule}
        return rows_of(self._rule, columns, rows.count)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}


def _values(attribute: Attribute, rows: UserRows, table: Any) -> Array:
    if attribute.is_read:
        return rows.columns[attribute.column]
    if (frame := frame_of(table)) is None:
        raise InputError(f"the segment needs a column {spell(attribute.name)}, and the rows have no names")
    at = frame.position(attribute.name)
    return frame.numbers(at) if attribute.categories is None else column_values(frame, at)


class Who(NamedTuple):
    """The segments, best first; and of the flips that they leave, if any, the facts and the pattern."""

    segments: tuple[Segment, ...] = ()
    flips: FlipFacts | None = None
    pattern: str | None = None


def who_changes(outcomes: Outcomes, table: Frame | None, groupings: Sequence[Grouping], budget: Budget) -> Who:
    """`table` has the data's columns, whether or not a model reads them."""
    search = _Search(outcomes, budget)
    try:
        search.run(table)
        ended = True
    except OutOfBudget:
        ended = False
    segments, left = list[Segment](), search.flipped
    for found, inside in search.ranked():
        segments.append(_segment(outcomes, found, inside, budget))
        left = left & ~inside
    left = np.flatnonzero(outcomes.counted)[left]
    facts = flip_facts(outcomes, left) if len(left) else None
    if not ended:
        return Who(tuple(segments), facts, "unknown")
    if facts is None:
        return Who(tuple(segments))
    some_group_moves = bool(segments) or search.has_suspect or bool(outcomes.one_sided.any())
    some_group_moves = some_group_moves or has_uneven_group(outcomes, groupings) or has_moved_group(outcomes, groupings)
    return Who(tuple(segments), facts, pattern(facts, some_group_moves))


class _Search:
    """Among the counted rows: first by their moves, then by their flips."""

    def __init__(self, outcomes: Outcomes, budget: Budget) -> None:
        self._outcomes, self._budget, self._counted = outcomes, budget, np.flatnonzero(outcomes.counted)
        flipped = np.zeros_like(outcomes.counted) if outcomes.flipped is None else outcomes.flipped
        self.flipped, self.has_suspect = flipped[self._counted], False
        self._found: list[tuple[Found, Array]] = []  # Each with its rows.

    def run(self, table: Frame | None) -> None:
        outcomes, budget, models = self._outcomes, self._budget, self._outcomes.comparison.pair.models
        some_move = outcomes.outputs is not None and np.count_nonzero(outcomes.moved) >= FEWEST_FLIPS
        if not some_move and np.count_nonzero(self.flipped) < FEWEST_FLIPS:
            return
        budget.check()
        columns = rule_columns(outcomes.data, models, table, outcomes.counted)
        if some_move:
            groups = MovedGroups(columns, outcomes.raw_scores(), budget)
            self._found = [(found, rows_of(found.rule, columns, len(self.flipped))) for found in groups.find()]
            self.has_suspect = groups.has_suspect
            del groups  # Its arrays are as long as the data.
        # A single tree has no boundary to drift along: each leaf that changes its label is a rule.
        are_trees = outcomes.is_read and all(len(model.nodes.roots) == 1 for model in models)
        boundary = None if are_trees else outcomes.boundary
        moved = np.any([rows for _, rows in self._found], axis=0) if self._found else None
        # Where rows flip one way, the moves outline the group better, as they also show those that do not flip.
        by_flips = rules_for(columns, self.flipped, boundary, budget, moved, self._flip_both_ways)
        for found in islice(by_flips, MOST_SEGMENTS):
            rows = rows_of(found.rule, columns, len(self.flipped))
            if self._flip_both_ways(rows):
                self._found = [own for own in self._found if own[0].spreads is None or not _overlap(own[1], rows)]
            self._found.append((found, rows))

    def _flip_both_ways(self, rows: Array) -> bool:
        ways = ways_of(self._outcomes, self._counted[rows & self.flipped])
        return any(min(there, ways[new, old]) > (1 - ONE_WAY) * ways.total() for (old, new), there in ways.items())

    def ranked(self) -> list[tuple[Found, Array]]:
        """By the flips that each adds to those that were found before it."""
        added, left = [], self.flipped
        for _, rows in self._found:
            added.append(np.count_nonzero(rows & left))
            left = left & ~rows
        return [self._found[at] for at in np.argsort(np.negative(added), kind="stable")[:MOST_SEGMENTS]]


def _overlap(first: Array, second: Array) -> bool:
    return bool(2 * np.count_nonzero(first & second) > min(np.count_nonzero(first), np.count_nonzero(second)))


def _segment(outcomes: Outcomes, found: Found, inside: Array, budget: Budget) -> Segment:
    counted = np.flatnonzero(outcomes.counted)
    rows, classes = counted[inside], outcomes.classes
    ways: list[tuple[tuple[int, int], int]] = []
    flipped = share = held_out = None
    if outcomes.flipped is not None:
        flips = rows[outcomes.flipped[rows]]
        ways, flipped, share = ways_of(outcomes, flips).most_common(), len(flips), len(flips) / len(rows)
        held_out = float(outcomes.flipped[counted[found.unseen]].mean())
    return Segment(
        " and ".join(map(str, found.rule)),
        {condition.attribute.name: condition.to_dict() for condition in found.rule},
        len(rows),
        flipped,
        share,
        held_out,
        _direction_of_flips(outcomes, ways) if ways else _direction_of_moves(outcomes, rows),
        tuple({"old": classes[old], "new": classes[new], "rows": count} for (old, new), count in ways),
        _claims(outcomes, found.rule, rows, budget),
        None if outcomes.outputs is None else _moves(outcomes, rows) | {"spreads": found.spreads},
        found.rule,
        outcomes.data.scope,
    )


def _direction_of_flips(outcomes: Outcomes, ways: list[tuple[tuple[int, int], int]]) -> str:
    (old, new), most = ways[0]
    if most >= ONE_WAY * sum(count for _, count in ways):
        return f"{outcomes.class_names[old]} to {outcomes.class_names[new]}"
    return "both ways" if {way for way, _ in ways} == {(old, new), (new, old)} else "several ways"


def _direction_of_moves(outcomes: Outcomes, rows: Array) -> str:
    _, (old, new) = _most_moved(outcomes, rows)
    up, down = np.count_nonzero(new > old), np.count_nonzero(new < old)
    if max(up, down) < ONE_WAY * (up + down):
        return "both ways"
    return "up" if up > down else "down"


def _most_moved(outcomes: Outcomes, rows: Array) -> tuple[Value | None, Array]:
    """Of several outputs, the one that moves most in these rows; and its old and new values."""
    assert outcomes.outputs is not None
    if outcomes.has_one_output:
        return None, outcomes.values[:, rows]
    outputs = outcomes.outputs[:, rows]
    at = int(np.abs(outputs[1] - outputs[0]).sum(axis=0).argmax())
    return outcomes.output_keys[at], outputs[:, :, at]


def _moves(outcomes: Outcomes, rows: Array) -> dict[str, Any]:
    output, (old, new) = _most_moved(outcomes, rows)
    size = float(np.median(np.abs(new - old)))
    return {"output": output, "old": float(old.mean()), "new": float(new.mean()), "median_size": size}


def _claims(outcomes: Outcomes, rule: Rule, rows: Array, budget: Budget) -> tuple[str, ...]:
    data, cells = outcomes.data, outcomes.comparison.pair.cells
    if not outcomes.is_read or [c.by_code for c in cells.scope.columns] != [c.by_code for c in data.scope.columns]:
        return ()
    tried = rows[~data.excluded[rows]]
    tried = tried[:: 1 + len(tried) // _ROWS_TO_REFUTE]
    points = cells.nearest_points([values[tried] for values in data.columns], keep_nan=True)
    return proved(outcomes.comparison, outcomes.question, rule, points, budget)
