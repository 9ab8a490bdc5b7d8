"""`algebra` for sums: replace each group of trees that nearly cancels by its range, then go on as `align` does."""

import math
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from dtbdd.checkers.fingerprints import PRIME, Weights, residues
from dtbdd.checkers.protocol import Outcome, Verdict
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from ensembles.engines import align
from ensembles.engines.algebra import groups
from ensembles.engines.algebra.exact import constant_sum, extremes, group_of, nonzero_box, total_fingerprint
from ensembles.engines.probe import worst
from ensembles.sums.alignment import Alignment, Held
from ensembles.sums.question import SumQuestion
from ensembles.sums.terms import Terms

_MOST_CANDIDATES = 256
_MOST_HALVED = 32  # Halving takes time quadratic in the trees, and among many a difference is seldom rare.


class Regrouping(Alignment):
    """An alignment of groups rather than pairs. A group goes if its sum varies by no more than twice `tol`."""

    def __init__(self, pairs: Alignment, tol: float, budget: Budget) -> None:
        super().__init__(pairs.sides, pairs.mixes)
        self.tol, self.budget = tol, budget
        self.candidates: list[Array] = []  # Points where groups were seen not to cancel.
        self._known: dict[tuple[bytes, bytes, Fraction, Fraction], Terms] = {}

    def difference(self, weights: tuple[Array, Array], scales: tuple[Fraction, Fraction]) -> Terms:
        key = (weights[0].tobytes(), weights[1].tobytes(), *scales)
        if key not in self._known:
            self._known[key] = super().difference(weights, scales)
        return self._known[key]

    def subtract(self, left: Terms, right: Terms, held: Held, unit: Fraction = Fraction(1)) -> Terms:
        rest = _Rest(Terms.join([left.coarsened(), -right.coarsened()]), self.tol / abs(float(unit)), self.budget)
        reduced = rest.reduced()
        self.candidates += rest.candidates
        return reduced


class _Rest:
    """A sum from which groups are taken one after another."""

    def __init__(self, terms: Terms, tol: float, budget: Budget) -> None:
        self.terms, self._tol, self._budget = terms, tol, budget
        self.candidates: list[Array] = []

    def reduced(self) -> Terms:
        if len(self.terms.trees.roots):
            unit = float(np.abs(self.terms.value).max()) or 1.0
            noise = min(1e-3, max(2.0**-23, 2 * self._tol / unit / len(self.terms.trees.roots)))
            self._take(groups.by_fingerprint(self._prints(), self._budget))
            for guess in groups.by_sketch, groups.by_relation:
                if len(self.terms.trees.roots):
                    self._take(guess(self.terms.trees, self.terms.value / unit, noise, self._budget))
        if count := len(self.terms.trees.roots):
            self._take([np.arange(count)])
        if len(self.terms.trees.roots):
            self._take_all_exactly()
        return self.terms

    def _prints(self) -> Array:
        """Differences of two fingerprints, to which a constant adds nothing."""
        trees, value = self.terms.trees, residues(self.terms.value)
        first, second = (Weights(trees.grid, seed).fingerprints(trees, value) for seed in (0, 1))
        return (first + np.uint64(PRIME) - second) % np.uint64(PRIME)

    def _take(self, groups: Iterable[Array]) -> None:
        terms = self.terms
        constant, error, stays = terms.constant, terms.error, np.ones(len(terms.trees.roots), dtype=np.bool_)
        for members in groups:
            trees, nodes = group_of(terms.trees, members)
            found = extremes(trees, terms.value[nodes], self._budget)
            if math.isfinite(found.error) and found.high - found.low <= 2 * self._tol and stays[members].all():
                low, high = Fraction(found.low), Fraction(found.high)
                constant += (low + high) / 2
                error += (high - low) / 2 + Fraction(found.error)
                stays[members] = False
            else:
                self.candidates += found.points
        self.terms = replace(terms.select(np.flatnonzero(stays)), constant=constant, error=error)

    def _take_all_exactly(self) -> None:
        terms = self.terms
        trees, value = terms.trees, residues(terms.value)
        if len({total_fingerprint(Weights(trees.grid, seed), trees, value) for seed in (0, 1)}) == 1:
            ratios = [number.as_integer_ratio() for number in terms.value.tolist()]
            unit = max(below for _, below in ratios)  # They are all powers of two.
            total = constant_sum(trees, [above * (unit // below) for above, below in ratios], self._budget)
            if total is not None:
                self.terms = terms.select(np.arange(0)).plus(total / unit)
        elif len(trees.roots) <= _MOST_HALVED and (box := nonzero_box(trees, value, self._budget)):
            self.candidates.append(box.point())


def regrouped(question: SumQuestion, budget: Budget) -> SumQuestion:
    """The same question, whose differences are without the groups that cancel. They are made under `budget`."""
    return question.realigned(Regrouping(question.alignment, question.noise, budget))


def settle(question: SumQuestion, budget: Budget) -> Outcome:
    """Decide a question that `regrouped` gave."""
    assert isinstance(question.alignment, Regrouping)
    outcome = align.run(question, budget)
    if outcome.verdict is not Verdict.UNKNOWN:
        return outcome
    points = question.alignment.candidates[-_MOST_CANDIDATES:]
    if points and (found := worst(question.severity, np.array(points))):
        return replace(found, engine="")
    return outcome
