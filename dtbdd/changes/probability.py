"""The chance that two models give different labels, if the columns are drawn independently.

The count expands the likeliest states of each level of a diagram, more of them in each round, and adds up in whole
numbers. Up to 14 trees in all are counted region by region, and two single trees path by path. It takes up to four
fifths of the time that the verdict leaves, or half with a gate on the gap, and up to a gigabyte. Of up to 200,000
random inputs, those that the count left open give the estimate.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from dtbdd.changes.cell_weights import even_weights, weights_in_data
from dtbdd.changes.counting import chance_by_walking
from dtbdd.checkers.pair import Pair
from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result
from dtbdd.comparison.pair_study import PairStudy
from dtbdd.diagrams.building import DiagramTooLargeError
from dtbdd.diagrams.diagram import Diagram, Weights
from dtbdd.errors import UsageError
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_down, round_up
from dtbdd.study.readings import refuse_raising
from dtbdd.trees.nodes import NO_ROUTE
from ensembles.diagrams.by_region import chances_by_region
from ensembles.diagrams.difference import DIFFER, OPEN, Difference

CONFIDENCE = 0.99
_DEVIATIONS = 2.5758293035489004  # Of a normal distribution, for that confidence.
_MOST_DRAWS, _MOST_DRAWN_CELLS = 200_000, 2**25
_VISITS_PER_BATCH = 2**20
_FIRST_WIDTH, _GROWTH = 256, 8
_FIRST_TERMS = 2**12  # Per level of the first round, which with many trees is narrower.
_NEXT_TO_NOTHING = 1e-9
# A few trees are counted sooner region by region than in a wider diagram.
_FEW_TREES, _ROUNDS_FOR_FEW = 14, 1
_REGIONS_TO_JUDGE_BY, _HOPELESS = 8, 20


@dataclass(frozen=True)
class Probability:
    """The chance that the labels differ, for inputs with independent columns, drawn from the "data" or the "domain".

    `lower` and `upper` are proved. If it is `exact`, all the numbers are the float nearest to `fraction`. Otherwise
    `estimate` rests on `draws` random inputs, and `interval` holds the chance with a confidence of 99%.
    """

    lower: float
    upper: float
    exact: bool
    estimate: float
    interval: tuple[float, float]
    draws: int
    drawn_from: str
    fraction: Fraction | None = None

    @classmethod
    def unknown(cls, study: PairStudy) -> "Probability":
        """For when the time ran out before anything was counted or drawn."""
        return cls(0.0, 1.0, False, 0.5, (0.0, 1.0), 0, _source(study))

    def to_dict(self) -> dict[str, Any]:
        shown = {key: value for key, value in vars(self).items() if key != "fraction"}
        return shown | {"interval": list(self.interval), "confidence": CONFIDENCE, "independent_columns": True}


class _Bounds(NamedTuple):
    """The labels differ with the chance `lower`, and perhaps where `diagram` is OPEN, which has the chance `open`."""

    lower: Fraction = Fraction(0)
    open: Fraction = Fraction(1)
    diagram: Diagram | None = None


class Disagreement:
    """Making one raises `UsageError` if there is nothing to draw the inputs from."""

    def __init__(self, study: PairStudy) -> None:
        rows = study.rows
        comparison = study.comparison(study.main if rows is None else study.on_data)
        refuse_raising([comparison.reading], "a probability")
        if "label" not in comparison.questions:
            raise UsageError("--probability needs labels to compare; a regressor gets them from --cutoff")
        self._source = _source(study)
        drawn = comparison if rows is None else comparison.within(rows.domain_with_all())
        # A verdict says nothing of flips within a margin, or of inputs that are drawn from beyond its scope.
        self._is_covered_by_verdict = drawn is comparison and not study.options.margin
        self._pair: Pair = drawn.pair
        self._weights: Weights = even_weights(self._pair) if rows is None else weights_in_data(self._pair, rows)

    def probability(self, result: Result, budget: Budget) -> Probability:
        """It never raises for want of time: the bounds and the interval are then wider."""
        if result.verdict is Verdict.EQUIVALENT and result.exact and self._is_covered_by_verdict:
            return self._exactly(Fraction(0))
        refinements = self._refinements(budget)
        first = next(refinements, _Bounds())
        if not first.open:  # Small models need no draws.
            return self._exactly(first.lower)
        points, differ = self._draws(budget.part(budget.remaining / 2))
        best = sampled = _Bounds()
        for finer in chain([first], refinements):
            if not finer.open:
                return self._exactly(finer.lower)
            best = min(best, finer, key=lambda own: own.open)
            # Only a diagram tells which of the draws its bounds leave open.
            if finer.diagram is not None and finer.open < sampled.open:
                sampled = finer
        if sampled.diagram is not None:
            differ = differ[sampled.diagram.outcomes_at(points) == OPEN]
        lower, upper = round_down(best.lower), round_up(best.lower + best.open)
        guesses = (float(sampled.lower) + share * float(sampled.open) for share in _share_among(differ))
        low, estimate, high = (min(max(guess, lower), upper) for guess in guesses)
        return Probability(lower, upper, False, estimate, (low, high), len(differ), self._source)

    def _exactly(self, chance: Fraction) -> Probability:
        value = float(chance)
        return Probability(value, value, True, value, (value, value), 0, self._source, chance)

    def _refinements(self, budget: Budget) -> Iterator[_Bounds]:
        """Bounds from ever more of the diagram, until the time or the memory runs out."""
        pair, weights = self._pair, self._weights
        if pair.cells.derived:  # Such axes follow from the others, so they cannot be counted as independent.
            return
        with suppress(OutOfBudget, MemoryError):
            difference = Difference.of_labels(pair)
            rounds = _rounds(difference, weights, budget)
            yield from islice(rounds, 1)
            if (exact := chance_by_walking(pair, weights, budget)) is not None:
                yield _Bounds(exact, Fraction(0))
            if len(pair.trees.roots) <= _FEW_TREES:
                yield from islice(rounds, _ROUNDS_FOR_FEW)
                yield from _by_region(difference, weights, budget)
            yield from rounds

    def _draws(self, budget: Budget) -> tuple[Array, Array]:
        """Random points, and whether the labels differ at each. There is always one batch."""
        pair, generator, axes = self._pair, np.random.default_rng(0), self._pair.trees.grid.axes
        size = int(np.clip(_VISITS_PER_BATCH // (len(pair.trees.roots) + axes + 1), 16, 20_000))
        totals = {axis: sum(own) for axis, own in self._weights.items()}
        chances = {axis: [weight / totals[axis] for weight in own] for axis, own in self._weights.items()}
        batches, differ = [], []
        for _ in range(0, min(_MOST_DRAWS, 1 + _MOST_DRAWN_CELLS // (axes + 1)), size):
            points = np.zeros((size, axes), dtype=np.int32)
            for axis, own in chances.items():
                points[:, axis] = generator.choice(len(own), size, p=own)
            batches.append(pair.cells.settled(points))
            differ.append(_labels_differ(pair, batches[-1]))
            if budget.expired:
                break
        return np.concatenate(batches), np.concatenate(differ)


def _source(study: PairStudy) -> str:
    return "domain" if study.data is None else "data"


def _rounds(difference: Difference, weights: Weights, budget: Budget) -> Iterator[_Bounds]:
    """From ever more states per level, for as long as the next round promises to fit and to be of use."""
    width = min(_FIRST_WIDTH, 1 + _FIRST_TERMS // (len(difference.trees.roots) + 1))
    turn = budget.part(budget.remaining / 2)  # The first leaves time for the draws.
    with suppress(DiagramTooLargeError, OutOfBudget):
        while True:
            diagram = difference.likeliest_part(weights, width, turn)
            lower, left_open = (diagram.chance(own, weights, turn.check) for own in (DIFFER, OPEN))
            seconds = turn.elapsed
            yield _Bounds(lower, left_open, diagram)
            growth = min(_GROWTH, budget.remaining / (1.5 * seconds + 1e-9))
            if growth < 1.5 or (growth < _GROWTH and 1 - left_open < _NEXT_TO_NOTHING):
                return
            width, turn = math.ceil(width * growth), budget.part()


def _by_region(difference: Difference, weights: Weights, budget: Budget) -> Iterator[_Bounds]:
    """It gives up once the regions so far show that the time is far too short."""
    lower, left_open, done, clock = Fraction(0), Fraction(1), 0.0, budget.part()
    for count, (mass, differing, work) in enumerate(chances_by_region(difference, weights, clock)):
        lower, left_open, done = lower + differing, left_open - mass, done + work
        yield _Bounds(lower, left_open)
        if count >= _REGIONS_TO_JUDGE_BY and clock.elapsed * (1 - done) > _HOPELESS * clock.remaining * done:
            return


def _labels_differ(pair: Pair, points: Array) -> Array:
    reached, split = pair.trees.leaves(points), pair.left_members
    leaves = pair.trees.origin[reached]
    own = leaves[:split], leaves[split:] - len(pair.models[0].nodes)
    left, right = (pair.class_numbers[side][pair.models[side].labels_at(own[side])] for side in (0, 1))
    if pair.rejects_some:
        return np.asarray((left != right) & (pair.trees.test[reached] != NO_ROUTE).all(axis=0))
    return np.asarray(left != right)


def _share_among(differ: Array) -> tuple[float, float, float]:
    """The share of the draws that differ, between the ends of Wilson's interval."""
    count, spread = len(differ), _DEVIATIONS**2
    if not count:
        return 0.0, 0.5, 1.0
    share = float(differ.mean())
    centre = (count * share + spread / 2) / (count + spread)
    half = math.sqrt(spread * (count * share * (1 - share) + spread / 4)) / (count + spread)
    return float(np.clip(centre - half, 0, share)), share, float(np.clip(centre + half, share, 1))
