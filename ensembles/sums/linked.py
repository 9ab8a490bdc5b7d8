"""Questions about what comes out of a wrapper's link. That is no sum of trees, so proofs go fold by fold.

Each fold's trees cancel against its partner's, and what is left is carried through the steps of both links, whose
constants may differ. If that bound is above the tolerance, a witness is sought where the folds differ most, and then
every combination of leaves is tried. An isotonic curve can be so steep that rounding matters, so with one, the
libraries' own outputs are compared.

A cut-off, or the point where one calibrator passes a half, is pulled back to a raw score by bisection in the library's
arithmetic. With several folds or classes, labels are proved where the outputs are, up to a tie band of twice the
tolerance and the bound on rounding.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.reasons import Reason
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_up
from ensembles.additive import Additive
from ensembles.step_kinds import AFFINE, LINK_ERROR
from ensembles.steps import Steps, bounds, spread
from ensembles.sums.alignment import Alignment
from ensembles.sums.classes import check_widths, class_order
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.linked_tolerance import LinkedTolerance
from ensembles.sums.margins import Margins
from ensembles.sums.outputs import Outputs
from ensembles.sums.question import SumQuestion, Way
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.side import Side
from ensembles.sums.terms import Terms
from ensembles.sums.tolerance import Tolerance

_CLASSIFIER_TOL = {False: 1e-6, True: 1e-5}  # By whether a model adds in float32.
_WIDEST_ROUNDING = 0.01


def score_question(pair: Pair, tol: float | None) -> ScoreQuestion:
    wrapped = any(isinstance(model, Additive) and model.link.folds for model in pair.models)
    return LinkedScores(pair, tol) if wrapped else ScoreQuestion(pair, tol)


def label_question(pair: Pair, tol: float | None) -> SumQuestion:
    """A cut-off that was pulled back to a raw score is a question about sums, like any other."""
    sums = [(model.rule, model.link) for model in pair.models if isinstance(model, Additive) and model.rule]
    linked = any(rule.after_link and (link.folds or rule.cut is not None) for rule, link in sums)
    return LinkedLabels(pair, tol) if linked else LabelQuestion(pair, tol)


class Folds:
    """Two links side by side, over the alignment of the trees that feed them."""

    def __init__(self, sides: tuple[Side, Side]) -> None:
        self.sides = sides
        models = [side.model for side in sides]
        self.steps = [m.link.as_folds(len(m.base), m.arithmetic.gives_float32) for m in models]
        self.alignment = Alignment(sides, (_mix(models[0]), _mix(models[1])))

    @cached_property
    def partners(self) -> list[int]:
        """For each left fold, the right one that holds most of its trees' partners. Any order is sound."""
        count = len(self.steps[0])
        left, right = (
            side.model.first_output[trees] * count // len(side.model.base)
            for side, trees in zip(self.sides, self.alignment.pairs, strict=True)
        )
        best = np.bincount(left * count + right, minlength=count**2).reshape(count, count).argmax(axis=1).tolist()
        return best if len(set(best)) == count else list(range(count))

    @cached_property
    def _lined_up(self) -> list[tuple[Steps, Steps, Array, list[Terms]]]:
        """Per fold: both sides' steps after the affine ones, the range of their inputs, and the differences there."""
        widths = [len(side.model.base) for side in self.sides]
        if widths[0] != widths[1] or len(self.steps[0]) != len(self.steps[1]):
            return []
        found, width, unit = [], widths[0] // len(self.steps[0]), np.eye(widths[0])
        for folds in enumerate(self.partners):
            spans = [range(fold * width, (fold + 1) * width) for fold in folds]
            heads, tails = zip(*(_split(self.steps[i][folds[i]]) for i in (0, 1)), strict=True)
            if [step.name for step in tails[0]] != [step.name for step in tails[1]]:
                return []
            ranges = np.array([bounds(heads[i], *self.sides[i].raw_range[:, None, spans[i]]) for i in (0, 1)])
            differences = []
            for column, (ours, theirs) in enumerate(zip(*spans, strict=True)):
                scales, offsets = zip(*(_line(head, column) for head in heads), strict=True)
                terms = self.alignment.difference((unit[ours], unit[theirs]), scales)
                differences.append(terms.plus(offsets[0] - offsets[1]))
            hull = np.array([ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)])
            found.append((tails[0], tails[1], hull, differences))
        return found

    @property
    def differences(self) -> list[Terms]:
        return [terms for *_, differences in self._lined_up for terms in differences]

    @cached_property
    def gap(self) -> float:
        """A bound on the difference of the exact outputs, position by position, if the folds line up."""
        each = [
            spread(ours, theirs, low, high, np.array([[round_up(max(t.upper, -t.lower)) for t in differences]]))
            for ours, theirs, (low, high), differences in self._lined_up
        ]
        return float(np.mean(each, axis=0).max()) * (1 + LINK_ERROR) if each else math.inf

    @cached_property
    def rounding(self) -> float:
        """How far both libraries together can be from the exact outputs."""
        return sum(side.output_rounding for side in self.sides)

    @property
    def classifier_tol(self) -> float:
        return _CLASSIFIER_TOL[any(side.model.arithmetic.gives_float32 for side in self.sides)]


def _mix(model: Additive) -> Array:
    if not model.link.folds and len(model.base) == len(model.classes or ()) == 2:
        return np.array([0.0, 1.0])  # A calibrator keeps only the second class's score.
    return np.append(1.0, np.random.default_rng(0).uniform(1, 2, len(model.base) - 1))


def _split(steps: Steps) -> tuple[Steps, Steps]:
    """The affine steps at the start, and the rest."""
    count = next((at for at, step in enumerate(steps) if step.name not in AFFINE), len(steps))
    return steps[:count], steps[count:]


def _line(steps: Steps, column: int) -> tuple[Fraction, Fraction]:
    """The factor and the offset that affine steps come to."""
    factor, offset = Fraction(1), Fraction(0)
    for step in steps:
        number = Fraction(step.numbers[column][0])
        if step.name == "add":
            offset += number
        else:
            number = number if step.name == "multiply" else 1 / number
            factor, offset = factor * number, offset * number
    return factor, offset


def _outputs(sides: tuple[Side, Side]) -> tuple[Outputs, Outputs]:
    """Class beside class after the link. Of two classes, a lone output is the second's."""
    widths = [side.model.link.width_after(len(side.model.base)) for side in sides]
    both = [Outputs(np.eye(width), np.zeros(width)) for width in widths]
    order = class_order(sides[0].original, sides[1].original).order
    reordered = order is not None and bool((np.diff(order) < 0).any())
    binary = [len(side.original.keys or side.original.classes or ()) == 2 for side in sides]
    if all(binary) and (reordered or 2 in widths):
        for which in np.flatnonzero(np.equal(widths, 1)):
            both[which] = Outputs(np.array([[-1.0], [1.0]]), np.array([1.0 - sides[which].model.opposite, 0.0]))
    elif sorted(widths) == [1, 2] and binary[widths.index(2)]:
        both = [outputs.pick([-1]) for outputs in both]
    check_widths([side.original for side in sides], len(both[0].matrix), len(both[1].matrix))
    return both[0], both[1].pick(order) if order is not None and len(order) == len(both[1].matrix) else both[1]


class LinkedScores(ScoreQuestion):
    """The outputs after the link, which is also where the tolerance applies."""

    wrapped, cancels, after_link, before_link, centred = True, False, True, False, False

    def __init__(self, pair: Pair, tol: float | None) -> None:
        SumQuestion.__init__(self, pair, labels=False)
        self.folds, self.outputs, self.scales = Folds(self.sides), _outputs(self.sides), (Fraction(1), Fraction(1))
        self.alignment = self.folds.alignment
        if tol is None and any(side.original.classes is None for side in self.sides):
            self.tolerance = LinkedTolerance(self.sides, pair.cells.plain_point)
        else:
            matrices = [outputs.matrix for outputs in self.outputs]
            self.tolerance = Tolerance(self.sides, matrices, self.folds.classifier_tol if tol is None else tol)
        self.tol = self.tolerance.most
        # A curve can make anything of rounding, so there the libraries' own outputs count, and nothing else.
        self._as_run = any(side.model.link.jumps for side in self.sides)

    @property
    def known_rounding(self) -> float | None:
        return (
            0.0
            if self._as_run or self.computes_alike
            else self.folds.rounding
            if self.folds.rounding < math.inf
            else None
        )

    @property
    def proved_gap(self) -> float:
        if self.computes_alike:
            return 0.0
        if not all(map(np.array_equal, *self.outputs)):
            return math.inf
        return self.folds.gap + (self.folds.rounding if self._as_run else 0.0)

    @property
    def is_proved(self) -> bool:
        """Whether the folds' bounds alone keep the outputs within the tolerance."""
        if self.proved_gap <= self.tolerance.least.min():
            return True
        plain = not self._as_run and all(map(np.array_equal, *self.outputs))
        return (
            plain and isinstance(self.tolerance, LinkedTolerance) and self.tolerance.holds_before_link(self.alignment)
        )

    @property
    def gap_after_link(self) -> float:
        return min(self.proved_gap, super().gap_after_link + (self.folds.rounding if self._as_run else 0.0))

    def proofs(self) -> Iterator[list[Way]]:
        return iter(())

    def gaps(self, leaves: list[Array], runtime: bool = False) -> Array:
        return super().gaps(leaves, runtime or self._as_run)

    def doubt(self, points: Array) -> str:
        leaves = self.leaves(points)
        return Reason.ROUNDING if (np.abs(self.gaps(leaves)) > self.tolerance.at(leaves)).any() else ""


class LinkedLabels(SumQuestion):
    """Labels that are picked after a wrapper's link. Margins and the band are in units of the outputs."""

    wrapped, cancels, has_band = True, False, True

    def __init__(self, pair: Pair, tol: float | None) -> None:
        super().__init__(pair, labels=True)
        self.folds = Folds(self.sides)
        self.alignment = self.folds.alignment
        self.tol = self.folds.classifier_tol if tol is None else tol
        self.margins = [Margins(side) for side in self.sides]

    @property
    def noise(self) -> float:
        return self.band

    @cached_property
    def band(self) -> float:
        return 2 * (self.tol + self.folds.rounding)

    @property
    def agree_outside_band(self) -> bool:
        """Whether that is proved. A band that rounding has made wide would prove next to nothing."""
        left, right = (side.model.rule for side in self.sides)
        alike = left == right and len({tuple(numbers) for numbers in self.pair.class_numbers}) == 1
        return alike and self.folds.gap <= self.tol and self.folds.rounding < _WIDEST_ROUNDING

    def severity_at(self, leaves: list[Array]) -> Array:
        left, right = (self.pair.class_numbers[i][self.sides[i].original.labels_at(leaves[i])] for i in (0, 1))
        return np.asarray(left != right)

    def lead(self, leaves: Array, which: int = 0) -> Array:
        return self.margins[which].lead(leaves)

    @property
    def band_is_tolerance(self) -> bool:
        return all(side.is_boosted for side in self.sides) and self.folds.rounding < _WIDEST_ROUNDING

    def in_band(self, leaves: list[Array]) -> Array:
        return np.asarray((self.lead(leaves[0], 0) <= self.band) & (self.lead(leaves[1], 1) <= self.band))

    def tie_exactly(self, leaves: list[Array]) -> Array:
        return np.asarray(self.margins[0].tie_exactly(leaves[0]) | self.margins[1].tie_exactly(leaves[1]))

    def proofs(self) -> Iterator[list[Way]]:
        return iter(())

    def realigned(self, alignment: Alignment) -> Self:
        return self

    def certain_at(self, point: Array) -> tuple[None, None]:
        return None, None
