"""The rows of the data near which the label changes."""

from dataclasses import replace

import numpy as np

from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.text import counted
from dtbdd.tools.properties.findings import Amount, Example, Finding, Proved, Status
from dtbdd.tools.properties.labels import NEITHER
from dtbdd.tools.properties.properties import UNCONFIRMED, Property, not_proved
from dtbdd.tools.properties.searching import UNREAL, Best, Flip, Goal, Region, find_flip, in_batches, largest, why_open
from dtbdd.tools.properties.subject import Subject
from ensembles.engines.worst_case import Windows
from ensembles.sums.terms import Terms

_FIRST_STEPS = 40  # So that no hard row keeps the others from their turn.


class Stable(Property):
    """No input within `radius` of a row has another label than the row."""

    def __init__(self, subject: Subject, radius: float) -> None:
        self.subject, self._labels, self.near = subject, subject.labels, subject.around(radius)
        self.own = in_batches(lambda points: self._labels.at(subject.leaves(points)), self.near.windows.centre)
        self._flips: dict[int, Flip] = {}  # By window.
        self._proof: list[Proved] = []
        self._ways: dict[tuple[int, bool], list[list[Terms]]] = {}
        claim = f"the label{subject.cutoffs or ''} never changes within {radius:g} of the quantiles around a row"
        self._tested = int((self.near.can_move & (self.own != NEITHER)).sum())
        narrowing = f"stable near the {self._tested:,} of {counted(len(self.own), 'row')} that can move"
        self.asked = Finding("stable", f"stable {radius:g}", claim, Status.UNKNOWN, measure="rows", narrowing=narrowing)

    def decide(self, budget: Budget) -> Finding:
        windows, grid, reason = self.near.windows, self.subject.cells.grid, ""
        still = (self.own == NEITHER) | (windows.low == windows.high).all(axis=1)
        self._flips |= dict.fromkeys(np.flatnonzero(still).tolist(), Flip(None))
        for first in True, False:
            pending = [at for at in range(len(self.own)) if at not in self._flips]
            for done, at in enumerate(pending):
                share = budget.steps(_FIRST_STEPS) if first else budget.part(budget.remaining / (len(pending) - done))
                try:
                    share.check()
                    self._flips[at] = self._by_pieces(Region.of(grid, windows, at), share)
                except OutOfBudget as error:
                    reason = str(error)
        return self._finding(reason)

    def _by_pieces(self, region: Region, budget: Budget) -> Flip:
        """Where free counters leave it open, part the region at one of their borders after another."""
        subject, pending, exact = self.subject, [region], True
        while pending:
            piece = pending.pop()
            try:
                flip = self._search(piece, budget)
            except OutOfBudget as error:
                borders = (border for own in subject.borders.values() for border in own)
                inside = [(axis, cut) for axis, cut in borders if piece.low[axis] < cut <= piece.high[axis]]
                if str(error) != UNREAL or not inside:
                    raise
                axis, cut = max(inside, key=inside.count)
                low, high = np.array([piece.low] * 2), np.array([piece.high] * 2)
                high[0, axis], low[1, axis] = cut - 1, cut
                halves = subject.with_counters(Windows(low, high, np.clip(piece.centre, low, high)))
                pending += [Region.of(piece.grid, halves, at)._replace(number=region.number) for at in (0, 1)]
                continue
            if flip.point is not None:
                return flip
            exact &= flip.exact
        return Flip(None, exact)

    def _search(self, region: Region, budget: Budget) -> Flip:
        subject, labels, own = self.subject, self._labels, int(self.own[region.number])
        settle = subject.cells.settled if subject.counters else None

        def value(points: Array) -> Array:
            leaves = subject.leaves(points)
            flipped = ~np.isin(labels.at(leaves), (own, NEITHER))
            return (
                flipped * 1.0
                if labels.margins.linear and not settle
                else np.where(flipped, 1.0, -labels.margins.lead(leaves))
            )

        goal = Goal(value, [], lambda: subject.trees, settle=settle, tight=False)
        if labels.margins.linear:
            return find_flip(goal, lambda clear: self._rivals(own, clear), region, budget, self._proof)

        def bound(tops: Array) -> float:
            return float(np.delete(labels.margins.possible(-tops[1::2], tops[::2]), own).any())

        goal = replace(goal, sums=labels.raw_sums, bound=bound)
        best = largest(goal, [region], budget, self._proof, Best(0.0, 1.0, region.centre, region), 0, 0)
        if best.upper > best.lower == 0:
            raise OutOfBudget(why_open(budget, goal))
        return Flip(best.point if best.lower else None)

    def _rivals(self, own: int, clear: bool) -> list[list[Terms]]:
        """For each other class, its margin over this one."""
        if (own, clear) not in self._ways:
            labels = self._labels
            margins = (labels.margin(rival, own) for rival in range(len(labels.classes)) if rival != own)
            self._ways[own, clear] = [[terms.plus(-band if clear else band + labels.blur)] for terms, band in margins]
        return self._ways[own, clear]

    def _finding(self, reason: str) -> Finding:
        near, flips = self.near, self._flips
        changed = sorted(at for at, flip in flips.items() if flip.point is not None)
        rows = near.rows[changed].tolist()
        left = tuple(row for at, row in enumerate(near.rows.tolist()) if at not in flips)
        count = Amount(len(rows), len(rows) + len(left))
        found = replace(self.asked, rows=tuple(rows), undecided_rows=left, largest=count)
        if changed:
            example = self._example(changed[0])
            if example is None:
                return replace(found, reason=UNCONFIRMED)
            return replace(found, verdict=Status.FAILS, witnesses=(example,))
        if left:
            return replace(found, reason=f"{reason}, with {counted(len(left), 'row')} open")
        found = replace(found, verdict=Status.HOLDS, proof=tuple(self._proof))
        if not self._tested:
            detail = f"Within {near.radius:g} of the quantiles no row can move; try a larger share."
            return not_proved(found, [Caveat("untested", detail)])
        return found if all(flip.exact for flip in flips.values()) else self.with_band(found)

    def _example(self, window: int) -> Example | None:
        subject, near, point = self.subject, self.near, self._flips[window].point
        assert point is not None and subject.data is not None
        for axis in np.flatnonzero(point != near.windows.centre[window]).tolist():
            trial = point.copy()
            trial[axis] = near.windows.centre[window, axis]
            trial = subject.cells.settled(trial[None])
            point = point if self._labels.at(subject.leaves(trial))[0] in (self.own[window], NEITHER) else trial[0]
        number = int(near.rows[window])
        example, leaves = subject.evaluate(near.row(window, point), number)
        before, after = (self._labels.at(at)[0] for at in (subject.evaluate(subject.data.row(number))[1], leaves))
        return example if NEITHER != before != after != NEITHER else None
