"""Whether a change of some features can change the label: at all, or against the order of one feature."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from dtbdd.properties.labels import NEITHER, Labels
from dtbdd.properties.moves import Change
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from ensembles.optimise.climbing import climb, guess
from ensembles.optimise.finding import Found, Ways, find, positive
from ensembles.sums.terms import Terms


def class_ranks(labels: Labels) -> Array | None:
    """The order of the classes: of two the second is higher, and more go by their numbers. Words have none."""
    if len(labels.classes) <= 2:
        return np.arange(len(labels.classes))
    return None if any(isinstance(own, str) for own in labels.classes) else np.array(labels.classes, np.float64)


class Flips:
    """The changes of label that a `change` does not allow."""

    def __init__(self, change: Change, labels: Labels) -> None:
        self._change, self._labels, count = change, labels, len(labels.classes)
        ranks = class_ranks(labels) if change.sign else None
        # A last row and column for NEITHER.
        self._wrong = np.zeros((count + 1, count + 1), np.bool_)
        self._wrong[:NEITHER, :NEITHER] = (
            ~np.eye(count, dtype=np.bool_) if ranks is None else (ranks[:, None] - ranks) * change.sign > 0
        )
        self._objective = change.objective(self._nearness, ceiling=1.0)

    def flipped(self, leaves: list[Array]) -> Array:
        return np.asarray(self._wrong[self._labels.at(leaves[0]), self._labels.at(leaves[1])])

    def severity(self, points: Array) -> Array:
        return np.asarray(self.flipped(self._change.leaves(points)) & self._change.twin.in_order(points))

    def _nearness(self, points: Array) -> Array:
        """1 at a flip, and otherwise the higher the nearer an input is to another label."""
        leaves = self._change.leaves(points)
        flipped = self.flipped(leaves) & self._change.twin.in_order(points)
        return np.where(flipped, 1.0, -np.fmin(*map(self._labels.margins.lead, leaves)).clip(0, 1e300))

    def search(self, budget: Budget) -> Found:
        """Raises `OutOfBudget` if it cannot tell."""
        change, labels, objective = self._change, self._labels, self._objective
        boxes, best = change.twin.boxes, change.nothing(upper=1.0)
        if change.treewise(labels.side, labels.signs * (change.sign or 1)):
            return Found()
        if boxes.is_whole:
            best = guess(objective, best, change.probes())
            if not best.lower and len(labels.classes) > 2:  # The search is slow with many sums.
                best = climb(objective, boxes.window(), best, change.probes(), budget, 0)
        if best.lower:
            return Found(best.point, best.box)
        if labels.margins.linear:
            return find(objective, self._ways(budget), boxes, budget)
        return positive(objective, boxes, budget, best)

    def _ways(self, budget: Budget) -> Ways:
        change, labels, ways = self._change, self._labels, Ways([], [])
        for first, second in permutations(range(len(labels.classes)), 2):
            budget.check()
            if not self._wrong[first, second] or (not change.sign and first > second):  # Those are mirror images.
                continue
            weights, band = labels.weights(first, second), labels.margin(first, second)[1]
            apart = change.twin.difference(change.twin.moving(labels.side, weights)).times(abs(labels.side.factor))
            apart = apart.plus(labels.margin(first, second)[0].constant + labels.margin(second, first)[0].constant)
            ways.every.append(list(self._way((first, second), apart, None)))
            if not band:
                ways.clear.append(ways.every[-1])
            elif not (change.sign and change.fall(labels.side, weights, band, budget)[0] <= band):
                ways.clear.extend(list(self._way((first, second), apart, clear)) for clear in (0, 1))
        return ways

    def _way(self, winners: tuple[int, int], apart: Terms, clear: int | None) -> Iterator[Terms]:
        labels, twin = self._labels, self._change.twin
        for half, winner in enumerate(winners):
            for rival in (rival for rival in range(len(labels.classes)) if rival != winner):
                margin, band = labels.margin(winner, rival)
                need = -band - labels.link_ties if clear is None else 3 * band if clear == half else -band
                yield twin.both(margin)[half].plus(-need)
                apart = apart.plus(-need) if rival == winners[1 - half] else apart
        yield apart
        if twin.order is not None:
            yield twin.penalty(1.0).plus(0.5)
