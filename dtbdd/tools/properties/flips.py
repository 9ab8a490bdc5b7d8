"""Whether a change of some features can change the label: at all, or against the order of one feature."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.tools.properties.findings import Proved
from dtbdd.tools.properties.labels import NEITHER, Labels
from dtbdd.tools.properties.moves import Change
from dtbdd.tools.properties.searching import Best, Flip, Goal, Region, climbed, find_flip, largest, why_open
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
        self._goal = Goal(self._nearness, [], change.twin.boxes, lambda _: 1.0, change.settle, tight=False)

    def flipped(self, leaves: list[Array]) -> Array:
        return np.asarray(self._wrong[self._labels.at(leaves[0]), self._labels.at(leaves[1])])

    def severity(self, points: Array) -> Array:
        return np.asarray(self.flipped(self._change.leaves(points)) & self._change.twin.in_order(points))

    def _nearness(self, points: Array) -> Array:
        """1 at a flip, and otherwise the higher the nearer an input is to another label."""
        leaves = self._change.leaves(points)
        flipped = self.flipped(leaves) & self._change.twin.in_order(points)
        return np.where(flipped, 1.0, -np.fmin(*map(self._labels.margins.lead, leaves)).clip(0, 1e300))

    def search(self, budget: Budget, proof: list[Proved]) -> tuple[Flip, Region]:
        """Raises `OutOfBudget` if it cannot tell."""
        change, labels, where = self._change, self._labels, self._change.regions
        if change.treewise(labels.side, labels.signs * (change.sign or 1), proof):
            return Flip(None), where[0]
        best = Best(0.0, 1.0, where[0].centre, where[0])
        if where[0].number is None:
            best = best.improved(self._goal, change.probes(), where[0])
            if not best.lower and len(labels.classes) > 2:  # The search is slow with many sums.
                best = climbed(self._goal, where[0], budget, best, change.probes(), 0)
        if not best.lower and not labels.margins.linear:
            best = largest(self._goal, where, budget, proof, best, 0, 0)
            if best.upper > best.lower == 0:
                raise OutOfBudget(why_open(budget, self._goal))
        if best.lower or not labels.margins.linear:
            return Flip(best.point if best.lower else None), best.region
        exact, ways = True, self._all_ways(budget, proof)
        for region in where:
            flip = find_flip(self._goal, ways.__getitem__, region, budget, proof)
            if flip.point is not None:
                return flip, region
            exact &= flip.exact
        return Flip(None, exact), where[0]

    def _all_ways(self, budget: Budget, proof: list[Proved]) -> list[list[list[Terms]]]:
        """The ways in which any flip comes about, and those of one where an input is outside the tie band."""
        change, labels, ways = self._change, self._labels, list[list[list[Terms]]]([[], []])
        for first, second in permutations(range(len(labels.classes)), 2):
            budget.check()
            if not self._wrong[first, second] or (not change.sign and first > second):  # Those are mirror images.
                continue
            weights, band = labels.weights(first, second), labels.margin(first, second)[1]
            apart = change.twin.difference(change.twin.moving(labels.side, weights)).times(abs(labels.side.factor))
            apart = apart.plus(labels.margin(first, second)[0].constant + labels.margin(second, first)[0].constant)
            ways[0].append(list(self._way((first, second), apart, None)))
            if band and not (change.sign and change.fall(labels.side, weights, band, budget, proof)[0] <= band):
                ways[1] += [list(self._way((first, second), apart, clear)) for clear in (0, 1)]
            elif not band:
                ways[1].append(ways[0][-1])
        return ways

    def _way(self, winners: tuple[int, int], apart: Terms, clear: int | None) -> Iterator[Terms]:
        labels, twin = self._labels, self._change.twin
        for half, winner in enumerate(winners):
            for rival in (rival for rival in range(len(labels.classes)) if rival != winner):
                margin, band = labels.margin(winner, rival)
                need = -band - labels.blur if clear is None else 3 * band if clear == half else -band
                yield twin.both(margin)[half].plus(-need)
                apart = apart.plus(-need) if rival == winners[1 - half] else apart
        yield apart
        if twin.order is not None:
            yield twin.penalty(1.0).plus(0.5)
