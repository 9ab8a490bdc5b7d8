"""Do two models' scores stay within a tolerance of each other?"""

import copy
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import permutations
from typing import Self

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.reasons import Reason
from dtbdd.space.arrays import Array, weighted_rows
from dtbdd.space.floats import round_up
from ensembles.step_kinds import LINK_ERROR
from ensembles.sums.alignment import Alignment
from ensembles.sums.outputs import FOLLOWS_WITHIN, compared_outputs, needs_link
from ensembles.sums.question import SumQuestion, Way
from ensembles.sums.side import link_of
from ensembles.sums.terms import Terms
from ensembles.sums.tolerance import Tolerance


class ScoreQuestion(SumQuestion):
    """Scores are exact sums of the stored leaves: before the link if both links are the same, else after it.

    With `centred`, the link is a softmax. An input then counts only if the scores differ there, and so do the
    differences between classes.
    """

    def __init__(self, pair: Pair, tol: float | None) -> None:
        super().__init__(pair, labels=False)
        self.after_link = needs_link(self.sides)
        self.cancels = not self.after_link
        self.before_link = not self.after_link and link_of(pair.models[0]) != "identity"
        self.centred = not self.after_link and link_of(pair.models[0]) == "softmax"
        self.outputs = compared_outputs(self.sides, self.after_link)
        slopes = [side.model.link.slope for side in self.sides]
        fold = slopes[0] != slopes[1] and not self.after_link
        self.scales = (Fraction(slopes[0]), Fraction(slopes[1])) if fold else (Fraction(1), Fraction(1))
        # Per side, how much each raw score counts in each output.
        self._reads = [np.abs(self._read(side)) * float(self.scales[side]) for side in (0, 1)]
        self.tolerance = Tolerance(self.sides, self._reads, 0.0 if tol is None and self._single_trees else tol)
        self.tol = self.tolerance.most
        self.rounding = self._reads[0] @ self.sides[0].rounding + self._reads[1] @ self.sides[1].rounding
        if len(self.tol) == 1 and any(s.model.link.name != "softmax" and s.original.outputs == 2 for s in self.sides):
            self.rounding = self.rounding + 2 * FOLLOWS_WITHIN
        mix = np.random.default_rng(0).uniform(1, 2, len(self.tol)) if len(self.tol) > 1 else np.ones(1)
        left, right = (mix @ self._read(side) * float(self.scales[side]) for side in (0, 1))
        self.alignment = Alignment(self.sides, (left, right))

    @property
    def computes_alike(self) -> bool:
        return self.same_outputs

    def _read(self, side: int) -> Array:
        matrix = self.outputs[side].matrix  # An argmax gives one output for all raw scores.
        return np.broadcast_to(matrix, (len(matrix), len(self.sides[side].model.base)))

    @property
    def _single_trees(self) -> bool:
        """Two trees of one precision are compared exactly."""
        precisions = {side.model.arithmetic.float32 or side.model.arithmetic.output32 for side in self.sides}
        single = all(len(side.trees.roots) == 1 for side in self.sides)
        return single and len(precisions) == 1 and not self.after_link

    def realigned(self, alignment: Alignment) -> Self:
        other = copy.copy(self)
        other.alignment = alignment
        for made in "differences", "_beyond_tol", "_spread_beyond_tol":
            vars(other).pop(made, None)
        return other

    @cached_property
    def differences(self) -> list[Terms]:
        """Per output, left less right before the link."""
        return [self._difference(weights) for weights in np.eye(len(self.tol))]

    def _weights(self, of_outputs: Array) -> tuple[tuple[Array, Array], float]:
        """From weights on the outputs, those on each side's raw scores, and the constant that is left over."""
        left, right = self.outputs
        weights = weighted_rows(of_outputs, left.matrix), weighted_rows(of_outputs, right.matrix)
        return weights, of_outputs @ (left.offset - right.offset)

    def _difference(self, of_outputs: Array) -> Terms:
        weights, offset = self._weights(of_outputs)
        return self.alignment.difference(weights, self.scales).plus(offset)

    @property
    def proved_gap(self) -> float:
        return max(round_up(max(terms.upper, -terms.lower)) for terms in self.differences)

    @property
    def gap_after_link(self) -> float:
        """A bound from the range of each model's outputs."""
        (low_a, high_a), (low_b, high_b) = (
            np.sort(outputs(np.nan_to_num(np.vstack(side.model.link.bounds(*side.raw_range[:, None])))), axis=0)
            for side, outputs in zip(self.sides, self.outputs, strict=True)
        )
        widest = float(np.nan_to_num(np.maximum(high_a - low_b, high_b - low_a), nan=np.inf, posinf=np.inf).max())
        return widest + LINK_ERROR * float(np.nan_to_num(np.abs([low_a, high_a, low_b, high_b]), posinf=np.inf).max())

    @property
    def known_rounding(self) -> float | None:
        """How much the libraries' rounding can add to a gap, if that is known."""
        if self.computes_alike:
            return 0.0
        return None if self.after_link else float(self.rounding.max())

    @property
    def noise(self) -> float:
        return float(self.tol.max())

    def proofs(self) -> Iterator[list[Way]]:
        """Each way is one sum, and the scores agree where it is zero too."""
        yield [[terms] for terms in self._beyond_tol]
        if self.centred:
            yield [[terms] for terms in self._spread_beyond_tol]

    @cached_property
    def _beyond_tol(self) -> list[Terms]:
        found = []
        for weights, terms, least in zip(np.eye(len(self.tol)), self.differences, self.tolerance.least, strict=True):
            found += [self._excess(weights)] if terms.upper > least else []
            found += [self._excess(-weights)] if terms.lower < -least else []
        return [terms for terms in found if terms.upper > 0]

    @cached_property
    def _spread_beyond_tol(self) -> list[Terms]:
        unit, ranges, least = np.eye(len(self.tol)), self.differences, self.tolerance.least.min()
        pairs = permutations(range(len(unit)), 2)
        found = (self._excess(unit[i] - unit[j]) for i, j in pairs if ranges[i].upper - ranges[j].lower > least)
        return [terms for terms in found if terms.upper > 0]

    def _excess(self, of_outputs: Array) -> Terms:
        """A sum that is positive wherever these weighted outputs of the left are more than the tolerance above."""
        if self.tolerance.given is not None:
            if np.count_nonzero(of_outputs) > 1:
                return self._difference(of_outputs).plus(-self.tolerance.given)
            terms = self.differences[int(np.abs(of_outputs).argmax())]
            return (terms if of_outputs.sum() > 0 else -terms).plus(-self.tolerance.given)
        weights, offset = self._weights(of_outputs)
        return self.tolerance.excess(self.alignment, weights, self.scales).plus(offset).near_top()

    def compared(self, which: int, leaves: Array, runtime: bool) -> Array:
        """One model's outputs at its own leaves, per row: in float64, or as its library computes them."""
        side = self.sides[which]
        if runtime:
            scores = side.model.values_at(leaves) if self.after_link else side.model.scores_at(leaves)
        else:
            scores = side.model.link(side.sums_at(leaves), exact=True) if self.after_link else side.sums_at(leaves)
        return self.outputs[which](np.nan_to_num(scores) * float(self.scales[which]))

    def gaps(self, leaves: list[Array], runtime: bool = False) -> Array:
        """Left less right, per row and output."""
        with np.errstate(over="ignore"):
            return np.asarray(self.compared(0, leaves[0], runtime) - self.compared(1, leaves[1], runtime))

    def exact_gap(self, leaves: list[Array], row: int, output: int) -> Fraction:
        (left, right), offset = self._weights(np.eye(1, len(self.tol), output)[0])
        at = [self.sides[i].exact_at(leaves[i][:, row], w) * self.scales[i] for i, w in enumerate((left, right))]
        return at[0] - at[1] + Fraction(offset)

    @cached_property
    def _own_error(self) -> Array:
        """How far `gaps` can be from the exact gap, before the link.

        Each tree's addition, and a few steps for the factor, the base and the outputs, loses at most 2^-53 of the
        largest total. Twice that also covers the rounding of the comparisons that use this bound.
        """
        sizes = (reads @ side.largest for reads, side in zip(self._reads, self.sides, strict=True))
        return sum(sizes, self.outputs[0].offset + self.outputs[1].offset) * (len(self.trees.roots) + 8) * 2.0**-52

    def _beyond(self, gaps: Array, tol: Array) -> Array:
        """Which rows of floats, or of fractions, are too far apart."""
        beyond: Array = np.asarray((abs(gaps) > tol).any(axis=1))
        if not self.centred:
            return beyond
        share = tol if self.tolerance.given is None else tol / 2
        return beyond & ((gaps - share).max(axis=1) > (gaps + share).min(axis=1))

    def _exactly_beyond(self, leaves: list[Array], tol: Array, asked: Array) -> Array:
        """Of the rows `asked`, those whose exact scores are too far apart."""
        gaps = self.gaps(leaves)
        if self.after_link:
            return asked & self._beyond(gaps, tol)
        error = 2 * self._own_error + 1e-300
        beyond = asked & self._beyond(gaps, tol + error)
        for row in np.flatnonzero(asked & ~beyond & self._beyond(gaps, tol - error)).tolist():
            exact = np.array([[self.exact_gap(leaves, row, output) for output in range(len(self.tol))]])
            beyond[row] = self._beyond(exact, np.array([[*map(Fraction, tol[row])]]))[0]
        return beyond

    def _all_far_apart(self, leaves: list[Array], runtime: Array, rows: Array) -> bool:
        """Whether all these rows are beyond any row's tolerance, as after a retraining. That saves working out each."""
        most = np.broadcast_to(self.tolerance.most, runtime.shape)
        return bool(self._beyond(runtime, most)[rows].all() and self._exactly_beyond(leaves, most, rows)[rows].all())

    def severity_at(self, leaves: list[Array]) -> Array:
        """Per row, the largest gap if it is above the tolerance both exactly and in the libraries' arithmetic, or 0."""
        runtime = self.gaps(leaves, runtime=True)
        shown = self._beyond(runtime, self.tolerance.least)
        if shown.any() and not self._all_far_apart(leaves, runtime, shown):
            tol = self.tolerance.at(leaves)
            shown = self._exactly_beyond(leaves, tol, self._beyond(runtime, tol))
        return np.where(shown, np.ptp(runtime, axis=1) if self.centred else np.abs(runtime).max(axis=1), 0.0)

    def severity_as_run(self, leaves: list[Array]) -> Array:
        """The same for a real row, on which the libraries' rounding alone can break a tolerance that was given."""
        if self.tolerance.given is None:
            return self.severity_at(leaves)
        runtime = self.gaps(leaves, runtime=True)
        return np.where(self._beyond(runtime, self.tol), np.abs(runtime).max(axis=1), 0.0)

    def doubt(self, points: Array) -> str:
        leaves = self.leaves(points)
        hidden = self._exactly_beyond(leaves, self.tolerance.at(leaves), np.ones(len(points), dtype=np.bool_))
        return Reason.ROUNDING if hidden.any() else ""

    def certain_at(self, point: Array) -> tuple[list[Terms] | None, float | None]:
        gaps = self.gaps(self.leaves(point[None]))[0]
        output, parts = int((np.abs(gaps) - self.tol).argmax()), 1 + self.centred
        size = float(np.ptp(gaps) if self.centred else abs(gaps[output]))
        gap = max(parts * (self.noise if self.centred else float(self.tol[output])), float(f"{size / 2:.2g}"))
        if gap >= size or self.after_link:
            return None, gap / parts if gap < size else None
        if self.centred:  # One class must keep its distance from another, as a common offset changes nothing.
            terms = Terms.join([self.differences[gaps.argmax()], -self.differences[gaps.argmin()]])
        else:
            terms = self.differences[output] if gaps[output] > 0 else -self.differences[output]
        return [terms.plus(-gap)], gap / parts
