"""The largest gap between two models' outputs after their common link, such as their probabilities."""

import heapq
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from dtbdd.checkers._walk import Walk
from dtbdd.checkers.walk import finds
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_down, round_up
from ensembles.engines.gaps import Extent
from ensembles.engines.ties import from_above
from ensembles.engines.worst_case import Measure, improved
from ensembles.links import Link
from ensembles.search import satisfy
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.side import link_of
from ensembles.sums.terms import Terms

# A link in float64 is off by a few 2^-53 of its value, and exp by up to 709 more from its argument.
LINK_ERROR = 1e-12
CLOSE = 5e-10  # Bounds count as met within this share.
_PIECES, _FEW_PIECES, _FEW_BOXES = 256, 32, 300


def output_measure(question: ScoreQuestion, raw_gap: float) -> tuple[Measure, list[Terms]]:
    """The gap after the link, with its sums: per output the left score, the right one and their difference."""
    name, slopes = link_of(question.pair.models[0]), {side.model.link.slope for side in question.sides}
    link = replace(question.sides[0].model.link, name=name, slope=slopes.pop() if len(slopes) == 1 else 1.0)
    sums = []
    for output, difference in enumerate(question.differences):
        for side, outputs, scale in zip(question.sides, question.outputs, question.scales, strict=True):
            sums.append(side.terms(outputs.matrix[output]).times(scale))
        sums.append(difference)
    return (_Softmax if name == "softmax" else _Rising)(link, raw_gap), sums


def _try_every_box(measure: Measure, sums: list[Terms], best: Extent, budget: Budget) -> Extent:
    boxes = finds(Walk(Terms.join([*sums[0::3], *sums[1::3]]).trees), budget)
    with suppress(OutOfBudget):
        while points := [box.point() for box in islice(boxes, 128)]:
            best = improved(best, measure, sums, np.array(points))
        return best._replace(upper=best.lower)
    return best._replace(upper=max(best.lower, measure.bound(sums)))


@dataclass(frozen=True)
class _Softmax:
    link: Link
    raw_gap: float

    def at(self, totals: Array) -> Array:
        return np.asarray(np.abs(self.link(totals[0::3].T) - self.link(totals[1::3].T)).max(axis=1))

    def bound(self, sums: list[Terms]) -> float:
        """Scores that move apart by s multiply each class's odds by at most e^s, so its chance moves by tanh(s/4)."""
        spread = round_up(max(terms.upper for terms in sums[2::3]) - min(terms.lower for terms in sums[2::3]))
        return math.tanh(min(spread, 2 * self.raw_gap) * self.link.slope / 4) + LINK_ERROR

    def bounds(self, lowest: Array, highest: Array) -> Array:
        spread = np.minimum(highest[2::3].max(axis=0) - lowest[2::3].min(axis=0), 2 * self.raw_gap)
        return np.asarray(np.tanh(spread * self.link.slope / 4) + LINK_ERROR)

    def search(self, sums: list[Terms], best: Extent, budget: Budget) -> Extent:
        """No sum says what a class's chance is, so only trying every combination of leaves closes the bounds."""
        return _try_every_box(self, sums, best, budget)


class _Slab(NamedTuple):
    """The points at which the higher of two scores lies from `low` to `high`."""

    negated_bound: float
    low: float
    high: float
    way: int


class _Way(NamedTuple):
    higher: Terms
    lower: Terms
    difference: Terms


@dataclass(frozen=True)
class _Rising:
    """A link that acts on each score alone, and never falls."""

    link: Link
    raw_gap: float

    def _of(self, raw: Array | float) -> Array:
        return np.nan_to_num(self.link(np.reshape(raw, (-1, 1)).astype(np.float64))).reshape(np.shape(raw))

    def at(self, totals: Array) -> Array:
        return np.asarray(np.abs(self._of(totals[0::3]) - self._of(totals[1::3])).max(axis=0))

    def bound(self, sums: list[Terms]) -> float:
        return -min(slab.negated_bound for slab in self._whole(_ways(sums)))

    def bounds(self, lowest: Array, highest: Array) -> Array:
        """As `_slab`, for the whole range of each way's higher score."""
        found = np.zeros(lowest.shape[1])
        for at in range(0, len(lowest), 3):
            for higher, lower, gap in (at, at + 1, highest[at + 2]), (at + 1, at, -lowest[at + 2]):
                ends, gap = np.linspace(lowest[higher], highest[higher], _FEW_PIECES + 1), np.minimum(gap, self.raw_gap)
                tops, bottoms = self._of(ends[1:]), self._of(np.maximum(ends[:-1] - gap, lowest[lower]))
                found = np.maximum(found, (tops - bottoms + LINK_ERROR * np.abs(tops)).max(axis=0) * (gap > 0))
        return found

    def _whole(self, ways: list[_Way]) -> list[_Slab]:
        return [self._slab(ways, at, round_down(way[0].lower), round_up(way[0].upper)) for at, way in enumerate(ways)]

    def _slab(self, ways: list[_Way], way: int, low: float, high: float) -> _Slab:
        ends, gap = np.linspace(low, high, _PIECES + 1), min(self.raw_gap, round_up(ways[way].difference.upper))
        tops, bottoms = self._of(ends[1:]), self._of(np.maximum(ends[:-1] - gap, round_down(ways[way].lower.lower)))
        return _Slab(-float((tops - bottoms + LINK_ERROR * np.abs(tops)).max()) * (gap > 0), low, high, way)

    def search(self, sums: list[Terms], best: Extent, budget: Budget) -> Extent:
        """Halve the range of the higher score. In each slab, a larger gap needs the lower score under some level."""
        best, ways = _try_every_box(self, sums, best, budget.steps(_FEW_BOXES)), _ways(sums)
        if best.upper == best.lower:
            return best
        slabs = sorted(self._whole(ways))
        with suppress(OutOfBudget):
            while slabs and -slabs[0].negated_bound > best.lower * (1 + CLOSE):
                slab = slabs[0]
                point = self._beating(ways[slab.way], slab, best.lower * (1 + CLOSE), budget)
                if point is None:
                    heapq.heappop(slabs)
                elif (better := improved(best, self, sums, point[None])).lower > best.lower:
                    best = better
                elif parts := _parts(slab, float(ways[slab.way].higher.at(point[None])[0])):
                    heapq.heappop(slabs)
                    for low, high in parts:
                        heapq.heappush(slabs, self._slab(ways, slab.way, low, high))
                else:
                    break
        return best._replace(upper=max(best.lower * (1 + CLOSE), -slabs[0].negated_bound if slabs else 0.0))

    def _beating(self, way: _Way, slab: _Slab, gap: float, budget: Budget) -> Array | None:
        """A point of the slab that may have more than this gap, or None if none has."""
        budget.check()
        top = float(self._of(slab.high))
        below, level = round_down(way.lower.lower), slab.high
        for _ in range(8):  # Narrow down the least raw score whose output is too high for such a gap.
            tried = np.linspace(below, level, _PIECES + 1)
            first = int(np.argmax(np.append(self._of(tried[:-1]) >= top - gap + LINK_ERROR * abs(top), True)))
            below, level = tried[max(first - 1, 0)], float(tried[first])
        needs = [way.higher.plus(-slab.low), (-way.higher).plus(slab.high), (-way.lower).plus(level)]
        needs.append(way.difference.plus(level).plus(-slab.low))
        binding = [terms for terms in needs if terms.lower < 0] or needs[:1]
        return next(satisfy([from_above(terms.coarsened()) for terms in binding], budget), None)


def _parts(slab: _Slab, score: float) -> list[tuple[float, float]]:
    """The slab halved, and cut just above a point that was no better: then no part's test admits that point."""
    margin = 1e-11 * max(abs(score), 1)
    cuts = sorted(cut for cut in (score + margin, (slab.low + slab.high) / 2) if slab.low < cut < slab.high)
    return list(pairwise([slab.low, *cuts, slab.high])) if slab.high - slab.low > margin else []


def _ways(sums: list[Terms]) -> list[_Way]:
    triples = zip(sums[0::3], sums[1::3], sums[2::3], strict=True)
    return [way for left, right, gap in triples for way in (_Way(left, right, gap), _Way(right, left, -gap))]
