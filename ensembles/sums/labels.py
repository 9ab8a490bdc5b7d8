"""Do two models, at least one of them a sum, give the same label?

A *margin* is by how much one class leads another. The right model's margins are scaled to the left one's units.

Equal scores prove nothing about labels: the label rules and class lists can differ, and rounding decides a near tie. So
labels are proved to agree wherever either model's best class leads by more than the *tie band*. That is the tolerance,
or room for float32 leaves, plus the bound on rounding. A few outsized leaves widen it only for the inputs that reach
them.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.deadline import checkpoint
from dtbdd.space.arrays import Array, weighted_rows
from ensembles.rounding import relative_error
from ensembles.sums.alignment import Alignment
from ensembles.sums.margins import OWN_ROUNDING, Margins
from ensembles.sums.question import SumQuestion, Way
from ensembles.sums.side import Side
from ensembles.sums.terms import Terms

_LEAP = 1024
_WIDEST_BAND = 0.01  # Of what the leaves can add up to. A wider band would excuse a real change.


class LabelQuestion(SumQuestion):
    has_band = True
    ties_at_cut = True  # What a proof leaves open lies where the left model's own classes tie.

    def __init__(self, pair: Pair, tol: float | None) -> None:
        super().__init__(pair, labels=True)
        self.numbers, self._tol = pair.class_numbers, tol
        self._drifts: dict[int, tuple[Fraction, Fraction]] = {}
        self.margins = [Margins(side) for side in self.sides]
        mix = np.random.default_rng(0).uniform(1, 2, max(numbers.max() for numbers in self.numbers) + 1)
        left, right = (
            (mix[n] - mix[n].mean()) @ own.weights for n, own in zip(self.numbers, self.margins, strict=True)
        )
        self.alignment = Alignment(self.sides, (left, right))

    def realigned(self, alignment: Alignment) -> Self:
        other = type(self)(self.pair, self._tol)
        # Trees in other shapes have no partners to take a ratio from.
        other.scales, other.alignment, other.ties = (Fraction(1), Fraction(1)), alignment, self.ties
        return other

    @property
    def noise(self) -> float:
        return self.band

    def proofs(self) -> Iterator[Iterator[Way]]:
        yield chain(self.flips(0), self.flips(1))

    def severity_at(self, leaves: list[Array]) -> Array:
        left, right = (self.numbers[i][self.sides[i].original.labels_at(leaves[i])] for i in (0, 1))
        return left != right

    def lead(self, leaves: Array, which: int = 0) -> Array:
        """By how much a model's best class leads the next, at its own `leaves`."""
        return self.margins[which].lead(leaves) * float(self.scales[which])

    @property
    def band_is_tolerance(self) -> bool:
        if not all(side.is_boosted for side in self.sides):
            return False
        return sum(self.slack) <= _WIDEST_BAND * float(self.sides[0].reach(self.ordinary[0]).max())

    def in_band(self, leaves: list[Array]) -> Array:
        return np.asarray((self.lead(leaves[0], 0) <= self.band) & (self.lead(leaves[1], 1) <= self.band))

    def tie_exactly(self, leaves: list[Array]) -> Array:
        return np.asarray(self.margins[0].tie_exactly(leaves[0]) | self.margins[1].tie_exactly(leaves[1]))

    @property
    def counts_alike(self) -> bool:
        """Whether both models count votes, and each class gets as many in both, so that even their ties agree."""
        left, right = (side.model for side in self.sides)
        if not all(own.counts_exactly for own in self.margins) or not np.array_equal(self.numbers[0], self.numbers[1]):
            return False
        if left.divisor != right.divisor or self.scales[1] != 1:
            return False
        one_vote = 1 / Fraction(left.divisor)
        drifts = (self._drift(number) for number in self.numbers[0].tolist())
        return all(-one_vote < lower and upper < one_vote for lower, upper in drifts)

    @cached_property
    def scales(self) -> tuple[Fraction, Fraction]:
        """1, and the factor under which the right model's trees best match their partners."""
        trees, left, right = self.alignment.paired(*self.alignment.marks)
        spans = [np.subtract(*Terms(trees, value).extremes) for value in (left, right)]
        usable = (spans[0] != 0) & (spans[1] != 0)
        with np.errstate(over="ignore"):
            ratio = float(np.median(spans[0][usable] / spans[1][usable])) if usable.any() else 1.0
        ratio = ratio if 1e-30 < ratio < 1e30 else 1.0
        power = 2.0 ** round(math.log2(ratio))
        return Fraction(1), Fraction(power if abs(ratio / power - 1) < 2e-7 else ratio)

    @cached_property
    def ordinary(self) -> list[float]:
        """For each model, the size up to which leaves count towards the band. One sentinel must not widen it."""
        return [_below_sentinels(side) for side in self.sides]

    @cached_property
    def slack(self) -> list[float]:
        """For each model, how far a margin as its runtime sees it can be from the exact one, `_sentinels` apart."""
        each = zip(self.margins, self.scales, self.ordinary, strict=True)
        return [margins.slack(most) * float(scale) * OWN_ROUNDING for margins, scale, most in each]

    @cached_property
    def _sentinels(self) -> list[list[Terms]]:
        """For each model that has such leaves, a sum for what they add to `slack` on the inputs that reach them."""
        found = []
        for side, scale, most in zip(self.sides, self.scales, self.ordinary, strict=True):
            sizes = np.abs(side.model.entries.amount)
            share = float(relative_error(side.model).max() * abs(side.factor) * scale) * OWN_ROUNDING
            value = side.model.entries.per_node(sizes * (sizes > most))[side.nodes] * share
            found.append([Terms(side.trees, value).coarsened()] if value.any() else [])
        return found

    @property
    def has_sentinels(self) -> bool:
        return any(self._sentinels)

    def left_totals(self) -> tuple[Array, Array, Array, float]:
        """The left model's total per class: a row per node, each tree's first class, the base; and the band in them."""
        side, weights, offsets = self.sides[0], self.margins[0].weights, self.margins[0].offsets
        values, first, base = side.values, side.model.first_output, weights @ side.model.base + offsets
        if len(base) == 2:  # Bounds on one margin are tighter than bounds on two scores.
            values, first = side.unscaled(weights[1] - weights[0]).value[:, None], np.ones_like(first)
        error = self.margins[0].summing_error
        return np.ascontiguousarray(values * float(side.factor)), first, base, self.band + error

    @cached_property
    def band(self) -> float:
        """The margin within which a model counts as tied: its slack, and room for leaves rounded to float32."""
        if self._tol is not None:
            return self._tol * min(2, len(self.sides[0].model.base)) + sum(self.slack) + 1e-300
        steps = [0.0]
        for margins, scale, most in zip(self.margins, self.scales, self.ordinary, strict=True):
            if margins.side.is_own_sum:
                sizes = margins.side.reach(most) + np.abs(margins.side.model.base)
                steps.append(margins.widest(sizes) * float(scale) * 2.0**-22)
        return max(steps) + sum(self.slack) + 1e-300

    @cached_property
    def saturates(self) -> bool:
        """Whether a link can round classes to a tie although their margin is outside the band."""
        return any(own.saturates for own in self.margins)

    def flips(self, clear: int | None, only: int | None = None) -> Iterator[Way]:
        """For each way in which the labels could differ, sums that are then all at least 0.

        With `clear`, only the ways in which that model's lead is outside the band; with `only`, those in which
        the left one gives that class. Ways that the ranges of the aligned trees rule out are left out.
        """
        needs = [self.band if side == clear else -self.slack[side] for side in (0, 1)]
        need, sentinels = Fraction(needs[0]) + Fraction(needs[1]), self._sentinels[0] + self._sentinels[1]
        most = sum(terms.upper for terms in sentinels)
        places = [{number: place for place, number in enumerate(numbers.tolist())} for numbers in self.numbers]
        common = places[0].keys() & places[1].keys()
        for first in places[0] if only is None else [only]:
            for second in self._rivals(first, places[1].keys() - {first}, common, need - most):
                checkpoint(len(places[0]) * len(self.trees.test))
                shared = first in common and second in common
                sums = []
                if shared:
                    sums.append(Terms.join([self._difference(first, second).plus(-need), *sentinels]))
                    if sums[0].upper < 0:
                        continue
                for side, winner in enumerate((places[0][first], places[1][second])):
                    margins = (self._margin(side, winner, rival) for rival in places[side].values() if rival != winner)
                    sums += [Terms.join([margin.plus(-needs[side]), *self._sentinels[side]]) for margin in margins]
                if all(terms.upper >= 0 for terms in sums):
                    yield sums or [self._margin(0, 0, 0)]  # Models of one class each have no margin but zero.

    def _rivals(self, first: int, others: set[int], common: set[int], need: Fraction) -> Iterator[int]:
        """The `others` against which the class `first` may gain `need` more in the left model than in the right."""
        if first not in common or len(self.numbers[0]) <= 2:
            yield from others
            return
        most = self._drift(first)[1] - need
        if self._lowest_drift > most:  # As in a faithful copy, which so takes no work per pair.
            yield from others - common
            return
        yield from (second for second in others if second not in common or self._drift(second)[0] <= most)

    @cached_property
    def _lowest_drift(self) -> Fraction:
        return min(self._drift(number)[0] for number in np.intersect1d(self.numbers[0], self.numbers[1]).tolist())

    def plain_parts(self) -> Iterator[tuple["LabelQuestion", int | None]]:
        """Plain questions whose flips make up this one's, each with the class that the left model must then give."""
        yield self, None

    def certain_at(self, point: Array) -> tuple[list[Terms], None]:
        leaves = self.leaves(point[None])
        winners = [int(side.original.labels_at(at)[0]) for side, at in zip(self.sides, leaves, strict=True)]
        return [
            Terms.join([self._margin(side, winner, rival), *(-terms for terms in self._sentinels[side])]).plus(
                -self.slack[side] if not self.saturates else -1e300
            )
            for side, winner in enumerate(winners)
            for rival in range(len(self.numbers[side]))
            if rival != winner
        ], None

    def _margin(self, side: int, winner: int, rival: int) -> Terms:
        return self.margins[side].of(winner, rival).times(self.scales[side])

    def _difference(self, winner: int, rival: int | None) -> Terms:
        """The left model's margin of one common class over another, less the right model's."""
        weights, offset = [], Fraction(0)
        for side, sign in (0, 1), (1, -1):
            signs = (self.numbers[side] == winner).astype(np.float64) - (self.numbers[side] == rival)
            weights.append(weighted_rows(signs, self.margins[side].weights))
            offset += sign * Fraction(signs @ self.margins[side].offsets) * self.scales[side]
        return self.alignment.difference((weights[0], weights[1]), self.scales).plus(offset)

    def _drift(self, number: int) -> tuple[Fraction, Fraction]:
        """The range of the difference between the models' scores for one class."""
        if number not in self._drifts:
            terms = self._difference(number, None)
            self._drifts[number] = terms.lower, terms.upper
        return self._drifts[number]


def _below_sentinels(side: Side) -> float:
    """The largest |leaf| short of the first leap, in the upper half of their sizes, to far larger ones."""
    amounts = side.model.entries.amount
    if not side.is_own_sum or amounts.max(initial=0) - amounts.min(initial=0) < _LEAP:
        return math.inf
    sizes = np.sort(np.abs(amounts))
    sizes = sizes[(len(sizes) - 1) // 2 :]
    leaps = np.flatnonzero((sizes[1:] > _LEAP * sizes[:-1]) & (sizes[1:] >= _LEAP))
    return float(sizes[leaps[0]]) if len(leaps) else math.inf
