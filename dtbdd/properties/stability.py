"""The rows of the data near which the label changes."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from dtbdd.properties.findings import Amount, Example, Finding, Status
from dtbdd.properties.labels import NEITHER
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.properties.property import Property, not_proved
from dtbdd.reasons import Reason
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.study.plain_points import plain_point
from dtbdd.text import counted
from ensembles.optimise.boxes import Boxes
from ensembles.optimise.finding import Found, Ways, find_in, positive, shared_out
from ensembles.optimise.objective import Bounds, in_batches
from ensembles.optimise.objectives import ByParts

_FIRST_STEPS = 40  # So that no hard row keeps the others from their turn.


class Stable(Property):
    """No input within `radius` of a row has another label than the row."""

    def __init__(self, subject: ModelUnderCheck, radius: float) -> None:
        self.subject, self._labels, self.near = subject, subject.labels, subject.around(radius)
        self.own = in_batches(lambda points: self._labels.at(subject.leaves(points)), self.near.boxes.centre)
        self._flips: dict[int, Found] = {}  # By box.
        self._rivals = cache(self._ways_to_lose)
        self._reason = ""
        claim = f"the label{subject.cutoffs or ''} never changes within {radius:g} of the quantiles around a row"
        self._tested = int((self.near.can_move & (self.own != NEITHER)).sum())
        narrowing = f"stable near the {self._tested:,} of {counted(len(self.own), 'row')} that can move"
        self.asked = Finding("stable", f"stable {radius:g}", claim, Status.UNKNOWN, measure="rows", narrowing=narrowing)

    def decide(self, budget: Budget) -> Finding:
        self._flips |= dict.fromkeys(np.flatnonzero(~self._may_flip(budget)).tolist(), Found())
        self._try_open_rows(budget, lambda share, left: share.steps(_FIRST_STEPS))
        self._try_open_rows(budget, lambda share, left: share.part(share.remaining / left))
        return self._finding(self._reason)

    def _may_flip(self, budget: Budget) -> Array:
        """A quick pass over all rows."""
        boxes = self.near.boxes
        is_open = (self.own != NEITHER) & (boxes.low < boxes.high).any(axis=1)
        if self._labels.margins.linear:
            for own in np.unique(self.own[is_open]).tolist():
                if budget.timed_out:
                    break
                rows = np.flatnonzero(is_open & (self.own == own))
                is_open[rows] = boxes.take(rows).may_meet(self._rivals(own).every)
        return np.asarray(is_open)

    def _try_open_rows(self, budget: Budget, allowance: Callable[[Budget, int], Budget]) -> None:
        """`allowance` gives a row's budget, from the whole one and the number of rows that are left."""
        pending = [box for box in range(len(self.own)) if box not in self._flips]

        def work(place: int, share: Budget) -> None:
            own = allowance(share, len(pending) - place)
            try:
                own.check()
                self._flips[pending[place]] = self._by_pieces(pending[place], own)
            except OutOfBudget as error:
                self._reason = error.reason

        for _ in shared_out(work, range(len(pending)), budget):
            budget.report("search")

    def _by_pieces(self, box: int, budget: Budget) -> Found:
        """Where free derived axes leave it open, part the box at one of their borders after another."""
        pending, exact = [self.near.boxes.take(np.array([box]))], True
        while pending:
            piece = pending.pop()
            try:
                flip = self._search(piece, int(self.own[box]), budget)
            except OutOfBudget as error:
                halves = piece.halves(self.subject.cells.derived) if error.reason is Reason.UNREAL else []
                if not halves:
                    raise
                pending += halves
                continue
            if flip.point is not None:
                return flip
            exact = exact and flip.exact
        return Found(exact=exact)

    def _search(self, box: Boxes, own: int, budget: Budget) -> Found:
        subject, labels, margins = self.subject, self._labels, self._labels.margins

        def nearness(points: Array) -> Array:
            leaves = subject.leaves(points)
            flipped = ~np.isin(labels.at(leaves), (own, NEITHER))
            if margins.linear and subject.settle is None:  # Nothing climbs, so nearness would not help.
                return flipped.astype(np.float64)
            return np.where(flipped, 1.0, -margins.lead(leaves))

        def may_flip(tops: Array) -> float:
            return float(np.delete(margins.possible(-tops[1::2], tops[::2]), own).any())

        sums = [] if margins.linear else labels.raw_sums
        objective = ByParts(sums, nearness, may_flip, subject.settle, trees=lambda: subject.trees)
        if margins.linear:
            return find_in(objective, self._rivals(own), box.window(), budget)
        return positive(objective, box, budget, Bounds(0.0, 1.0, box.centre[0]))

    def _ways_to_lose(self, own: int) -> Ways:
        """For each other class, its margin over this one."""
        labels = self._labels
        margins = [labels.margin(rival, own) for rival in range(len(labels.classes)) if rival != own]
        every = [[terms.plus(band + labels.link_ties)] for terms, band in margins]
        return Ways(every, [[terms.plus(-band)] for terms, band in margins])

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
                return replace(found, reason=Reason.UNCONFIRMED)
            return replace(found, verdict=Status.FAILS, witnesses=(example,))
        if left:
            return replace(found, reason=f"{reason}, with {counted(len(left), 'row')} open")
        found = replace(found, verdict=Status.HOLDS)
        if not self._tested:
            detail = f"Within {near.radius:g} of the quantiles no row can move; try a larger share."
            return not_proved(found, [Caveat("untested", detail)])
        return found if all(flip.exact for flip in flips.values()) else self.with_band(found)

    def _example(self, window: int) -> Example | None:
        subject, near, point = self.subject, self.near, self._flips[window].point
        assert point is not None and subject.data is not None

        def flips(points: Array) -> Array:
            inside = ((box.low <= points) & (points <= box.high)).all(axis=1)
            return np.asarray(inside & ~np.isin(self._labels.at(subject.leaves(points)), (self.own[window], NEITHER)))

        box = near.boxes.window(window)
        point = plain_point(subject.cells, point, box.centre, flips)
        number = int(near.rows[window])
        example, leaves = subject.evaluate(near.row(window, point), number)
        before, after = (self._labels.at(at)[0] for at in (subject.evaluate(subject.data.row(number))[1], leaves))
        return example if NEITHER != before != after != NEITHER else None
