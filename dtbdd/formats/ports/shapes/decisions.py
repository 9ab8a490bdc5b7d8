"""A label that a port picks by comparing scores: an arg max, or a cut-off.

The choice is evaluated once for each score as the first of the largest, with all other orders left open.
"""

from functools import cmp_to_key
from typing import Any, NamedTuple

from dtbdd.formats.ports.symbols.algebra import Algebra
from dtbdd.formats.ports.symbols.conditions import Both, Condition, Not, Order
from dtbdd.formats.ports.symbols.scalars import MIRRORED
from dtbdd.formats.ports.symbols.values import Choice, Constant, Value, core, operands_of, same


class Decision(NamedTuple):
    """The label of the first of the largest scores."""

    scores: list[Value]
    labels: list[Constant]


def as_decision(value: Value, algebra: Algebra) -> Decision | None:
    contest = _Contest(algebra)
    if not contest.collect(value) or len(contest.scores) < 2:
        return None
    places = range(len(contest.scores))
    winners = [contest.label(value, {at}, set()) for at in places]
    labels = [winner for winner in winners if winner is not None]
    if len({label.value for label in labels}) != len(places):
        return None

    def tie(first: int, second: int) -> int:
        winner = contest.label(value, {first, second}, set())
        return -1 if winner is not None and winner.value == labels[first].value else 1

    order = sorted(places, key=cmp_to_key(tie))
    for rank, at in enumerate(order):
        winner = contest.label(value, {at}, set(order[rank + 1 :]))
        if winner is None or winner.value != labels[at].value:
            return None
    return Decision([contest.scores[at] for at in order], [labels[at] for at in order])


class _Contest:
    def __init__(self, algebra: Algebra) -> None:
        self._algebra = algebra
        self.scores: list[Value] = []
        self._members: dict[int, frozenset[int]] = {}  # For an operand, the scores of which it is the largest.
        self._seen: set[int] = set()

    def collect(self, part: Any) -> bool:
        """Whether it is made of constants and orders alone."""
        part = core(part)
        if id(part) in self._seen or isinstance(part, Constant | bool):
            return True
        self._seen.add(id(part))
        match part:
            case Choice():
                return self.collect(part.condition) and self.collect(part.yes) and self.collect(part.no)
            case Both():
                return self.collect(part.first) and self.collect(part.second)
            case Not():
                return self.collect(part.inner)
            case Order():
                return bool(self._among(part.left) and self._among(part.right))
        return False

    def _among(self, value: Value) -> frozenset[int]:
        value = core(value)
        if id(value) not in self._members:
            if pair := operands_of(value, "max"):
                self._members[id(value)] = self._among(pair[0]) | self._among(pair[1])
            else:
                at = next((at for at, known in enumerate(self.scores) if same(known, value)), len(self.scores))
                if at == len(self.scores):
                    self.scores.append(value)
                self._members[id(value)] = frozenset([at])
        return self._members[id(value)]

    def label(self, value: Value, top: set[int], unsure: set[int]) -> Constant | None:
        """The label if the scores in `top` are the largest, those in `unsure` may be too, and the rest are less."""
        found: list[Constant] = []
        pending, seen = [value], set()
        while pending:
            part = core(pending.pop())
            if isinstance(part, Constant):
                found.append(part)
            elif isinstance(part, Choice) and id(part) not in seen:
                seen.add(id(part))
                holds = self._holds(part.condition, top, unsure)
                pending += [part.yes, part.no] if holds is None else [part.yes if holds else part.no]
        return found[0] if len({own.value for own in found}) == 1 and not found[0].may_be_missing else None

    def _holds(self, condition: Condition, top: set[int], unsure: set[int]) -> bool | None:
        self._algebra.spend()
        if isinstance(condition, Not):
            inner = self._holds(condition.inner, top, unsure)
            return None if inner is None else not inner
        if isinstance(condition, Both):
            parts = self._holds(condition.first, top, unsure), self._holds(condition.second, top, unsure)
            if False in parts:
                return False
            return None if None in parts else True
        if not isinstance(condition, Order):
            return bool(condition)
        relation, left, right = condition.relation, self._among(condition.left), self._among(condition.right)
        if left.isdisjoint(top):
            relation, left, right = MIRRORED[relation], right, left
        if left.isdisjoint(top):
            return None
        if not right.isdisjoint(top):
            return relation.endswith("=")
        if right.isdisjoint(unsure):
            return relation.startswith(">")
        return {">=": True, "<": False}.get(relation)
