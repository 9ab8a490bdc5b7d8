"""How far the scores can move when some features change: at all, or against the order of one feature."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, permutations

import numpy as np

from dtbdd.properties.scores import Scores
from dtbdd.properties.twins import Twin, splits_in_order
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_up
from ensembles.optimise.climbing import guess
from ensembles.optimise.objective import Aim, Bounds, OnPoints
from ensembles.optimise.objectives import ByParts, FromTops, Largest, highest
from ensembles.step_kinds import LINK_ERROR
from ensembles.steps import composed
from ensembles.sums.side import Side
from ensembles.sums.terms import Terms

_PROBES = 48
_FEW_CLASSES = 16
_SMALL = 16.0  # Larger leaves, such as sentinels, count as this much towards the default tolerance.


class Change:
    """The pairs of inputs that a `twin` stands for. `sign` is 1 if nothing may fall, -1 if rise, and 0 if move."""

    def __init__(self, twin: Twin, sign: int) -> None:
        self.twin, self.sign, self.subject = twin, sign, twin.subject
        self.settle = twin.settled if twin.subject.settle else None
        self._treewise: dict[tuple[Side, int, float], bool] = {}

    def objective(self, function: OnPoints, ceiling: float = math.inf) -> ByParts:
        """For a value of pairs that no sum bounds."""
        return ByParts([], function, lambda _: ceiling, self.settle, trees=self.twin.trees)

    def nothing(self, upper: float = math.inf) -> Bounds:
        """What is known before any search."""
        first = self.twin.boxes.window()
        return Bounds(0.0, upper, first.centre, first.number)

    def leaves(self, points: Array) -> list[Array]:
        return [self.subject.leaves(half) for half in self.twin.halves(points)]

    def probes(self) -> Array:
        """Random pairs without NaN."""
        generator, twin = np.random.default_rng(0), self.twin
        first, second = (self.subject.cells.sample(_PROBES, generator) for _ in range(2))
        points = np.hstack([first, second[:, twin.axes]])
        if twin.order is not None and len(twin.order) > 1:
            ranks = np.sort(generator.integers(len(twin.order) - 1, size=(_PROBES, 2))) + np.arange(2)
            points[:, [twin.axes[0], twin.width]] = twin.order[ranks]
        return points

    def treewise(self, side: Side, signs: Array) -> bool:
        """Whether no tree moves a raw score against its one of `signs`, where NaN stands for both.

        Rounding keeps an order, so the library's own sums then do not either.
        """
        for raw in np.flatnonzero(signs != 0).tolist():
            for sign in self._directions(signs[raw]):
                if (side, raw, sign) not in self._treewise:
                    self._treewise[side, raw, sign] = self._never_falls(side, sign * (np.arange(len(signs)) == raw))
                if not self._treewise[side, raw, sign]:
                    return False
        return True

    def _directions(self, sign: float) -> tuple[float, ...]:
        if not self.sign:  # Each pair is there in both orders.
            return (1.0,)
        return (1.0, -1.0) if math.isnan(sign) else (math.copysign(1.0, sign),)

    def _never_falls(self, side: Side, weights: Array) -> bool:
        """A difference of two floats keeps its sign, so the errors of the terms do not count."""
        terms = self.twin.moving(side, weights)
        falls = (fall for fall, _ in self._steps(terms)) if self.sign else [self.twin.difference(terms)]
        return all(fall.value.max(initial=0) <= 0 for fall in falls)

    def _steps(self, terms: Terms) -> Iterator[tuple[Terms, Array]]:
        """How far the sum falls from each cell to the next one in scope, wherever it may; and those two cells."""
        twin, grid, order = self.twin, self.subject.cells.grid, self.twin.order
        assert order is not None
        if len(order) < 2 or not len(terms.trees.roots):
            return
        axis, doubtful = int(twin.axes[0]), np.ones(len(terms.trees.roots), np.bool_)
        if grid.ordered[axis] and len(twin.axes) == 1:
            doubtful = ~splits_in_order(terms, axis)
        if not doubtful.any():
            return
        nodes = np.flatnonzero(twin.touched(terms.trees))
        tree = np.searchsorted(terms.trees.roots, nodes, side="right") - 1
        tests, which = np.unique(terms.trees.test[nodes], return_inverse=True)
        for step in range(len(order) - 1):
            cells = order[step : step + 2]
            parts = (grid.test_axis[tests] != axis) | twin.parts(tests, cells)
            if doubtful[trees := np.unique(tree[parts[which]])].any():
                yield twin.difference(terms.select(trees), cells), cells

    def fall(self, side: Side, weights: Array, tol: float, budget: Budget) -> tuple[float, Array]:
        """A bound on how far weighted raw scores can fall, from that of each step. Past `tol` it gives up.

        Also returns the points that were met.
        """
        total, points = 0.0, np.empty((0, self.twin.grid.axes), np.int32)
        for fall, cells in self._steps(self.twin.moving(side, weights)):
            fall = fall.times(abs(side.factor))
            if fall.value.max(initial=0) > 0:
                peak = highest([fall], budget, Aim(floor=0.0, enough=tol))
                points = peak.point[None].copy()
                if peak.upper:
                    total = math.nextafter(total + peak.upper, math.inf)
                points[0, [self.twin.axes[0], self.twin.width]] = cells
            if total > tol or budget.timed_out:
                return math.inf, points
        return total, points

    def against(self, side: Side, weights: Array) -> Terms:
        """The weighted raw scores less the twin's. It is not positive where the two are out of order."""
        terms = self.twin.difference(self.twin.moving(side, weights)).times(abs(side.factor))
        if self.twin.order is None or terms.upper <= 0:
            return terms
        return Terms.join([terms, self.twin.penalty(2 * round_up(terms.upper - terms.lower))])


class Moves:
    """The largest move of `scores` that a `change` does not allow.

    With `centred`, it is that of the differences between classes, which alone count under a softmax. Of many
    classes, each is set against the first alone: all other differences follow from those.
    """

    def __init__(self, change: Change, scores: Scores, centred: bool = False) -> None:
        self.change, self.scores, self.side = change, scores, scores.side
        rows = np.eye(len(scores.signs))
        self.against_first = centred and len(rows) > _FEW_CLASSES
        if self.against_first:
            apart = rows[1:] - rows[0]
            self._mix = np.vstack([apart, -apart]) if change.sign else apart
        elif centred:
            pairs = permutations(rows, 2) if change.sign else combinations(rows, 2)
            self._mix = np.array([one - other for one, other in pairs])
        else:
            self._mix = rows[scores.shown] * change.sign if change.sign else rows
        # Per row that is measured, how each raw score counts: by its weight, or behind a link by its sign.
        self.weights = composed(self._mix, scores.signs) if scores.after_link else self._mix @ scores.basis

    def moves(self, leaves: list[Array], as_run: bool = False) -> Array:
        """Per pair of inputs and row that is measured, how far it moves the wrong way."""
        scores, side = self.scores, self.side
        if as_run or scores.after_link:
            first, second = (scores.measured(at, as_run) for at in leaves)
            with np.errstate(invalid="ignore"):
                moves = np.where(first == second, 0.0, first - second)
        else:  # Tree by tree, so that what stays the same adds no rounding.
            apart = side.model.values[leaves[0]] - side.model.values[leaves[1]]
            places = np.arange(leaves[0].size).reshape(leaves[0].shape)
            moves = side.totals_at(apart.reshape(-1, apart.shape[2]), places) * float(side.factor) @ scores.basis.T
        return np.asarray(moves @ self._mix.T if self.change.sign else np.abs(moves @ self._mix.T))

    def value(self, points: Array) -> Array:
        return np.asarray(self.moves(self.change.leaves(points)).max(axis=1) * self.change.twin.in_order(points))

    def shown(self, leaves: list[Array], tol: float) -> Array:
        """By how much the move exceeds `tol`, both exactly and in the library's own arithmetic; or 0."""
        return np.asarray(np.maximum(np.minimum(self.moves(leaves), self.moves(leaves, True)).max(axis=1) - tol, 0))

    def in_outputs(self, leaves: list[Array]) -> Array:
        """How far the library's outputs are apart."""
        first, second = map(self.scores.outputs_as_run, leaves)
        return np.asarray(np.abs(first - second).max(axis=1))

    def treewise(self) -> bool:
        return all(self.change.treewise(self.side, row) for row in self.weights)

    @cached_property
    def size(self) -> float:
        """Of the numbers that move, for the default tolerance."""
        if self.scores.after_link:
            outputs = self.scores.measured(self.change.subject.leaves(self.change.subject.rows[1][:1]), False)
            return min(float(np.nan_to_num(np.abs(outputs)).max()), _SMALL)
        extremes = (self.change.twin.moving(self.side, weights).extremes for weights in self.weights)
        factor = abs(float(self.side.factor))
        return max(float(np.minimum(np.maximum(-low, high) * factor, _SMALL).sum()) for low, high in extremes)

    @cached_property
    def rounding(self) -> float | None:
        """What the library's own rounding can add to a move."""
        return None if self.scores.after_link else 2 * float((np.abs(self.weights) @ self.side.rounding).max())

    @cached_property
    def objective(self) -> FromTops:
        change, side = self.change, self.side
        if not self.scores.after_link:
            sums = [change.against(side, weights) for weights in self.weights]
            return Largest(sums, self.value, settle=change.settle)
        unit = np.eye(self.weights.shape[1])
        ways = [
            (raw, sign)
            for raw, own in enumerate(self.weights.T)
            for sign in ((1, -1) if change.sign else (1,))
            if not (own * sign <= 0).all() or not change.sign
            if not change.treewise(side, sign * unit[raw])
        ]

        def bound(tops: Array) -> float:
            apart = np.zeros(len(unit))
            np.maximum.at(apart, [raw for raw, _ in ways], tops)
            moved = self.scores.link.spread(side.raw_range, apart)
            return float(moved[self._mix.any(axis=0)].max()) * (1 + LINK_ERROR)

        sums = [change.against(side, sign * unit[raw]) for raw, sign in ways]
        return ByParts(sums, self.value, bound, change.settle, trees=change.twin.trees)

    def start(self) -> Bounds:
        """The best of some random pairs, if no boxes limit them."""
        change = self.change
        if not change.twin.boxes.is_whole:
            return change.nothing()
        return guess(change.objective(self.value), change.nothing(), change.probes())

    def by_steps(self, best: Bounds, tol: float, budget: Budget) -> Bounds:
        """For an order and no link, `best` with the bound that the falls between neighbouring cells add up to."""
        change = self.change
        falls = [change.fall(self.side, row, tol, budget) for row in self.weights]
        met = np.vstack([points for _, points in falls])
        if len(met) and change.twin.boxes.is_whole:
            best = change.objective(self.value).improved(best, met)
        return best._replace(upper=max(bound for bound, _ in falls))

    def only_shifts(self, point: Array, tol: float) -> bool:
        """Whether all that moves at `point` is an offset common to the classes, which a softmax removes."""
        if self.change.sign or self.scores.link.name != "softmax" or (self._mix < 0).any():
            return False
        return bool(Moves(self.change, self.scores, centred=True).value(point[None])[0] <= tol)
