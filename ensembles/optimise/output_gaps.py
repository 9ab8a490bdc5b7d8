"""The largest gap between two models' outputs after their common link, such as their probabilities."""

import heapq
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_down, round_up
from ensembles.links import Link
from ensembles.optimise.objective import Aim, Bounds, Objective, from_above, totals_at
from ensembles.optimise.objectives import try_every_box
from ensembles.optimise.window import Window
from ensembles.search import satisfy
from ensembles.step_kinds import LINK_ERROR
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.side import link_of
from ensembles.sums.terms import Terms

CLOSE = 5e-10  # Bounds count as met within this share.
_PIECES, _FEW_PIECES, _FEW_BOXES = 256, 32, 300


def output_gap(question: ScoreQuestion, raw_gap: float) -> Objective:
    """The gap after the link, given a bound on that before it."""
    name, slopes = link_of(question.pair.models[0]), {side.model.link.slope for side in question.sides}
    link = replace(question.sides[0].model.link, name=name, slope=slopes.pop() if len(slopes) == 1 else 1.0)
    sums = []
    for output, difference in enumerate(question.differences):
        for side, outputs, scale in zip(question.sides, question.outputs, question.scales, strict=True):
            sums.append(side.terms(outputs.matrix[output]).times(scale))
        sums.append(difference)
    return _Softmax(sums, link, raw_gap) if name == "softmax" else _Rising(sums, link, raw_gap)


@dataclass(frozen=True)
class _AfterLink(Objective):
    """`sums` has, for each output in turn, the left score, the right one and their difference."""

    sums: list[Terms]
    link: Link
    raw_gap: float
    travels = True

    def _in_every_box(self, window: Window, sums: list[Terms], best: Bounds, budget: Budget) -> Bounds:
        return try_every_box(self, window, Terms.join([*sums[0::3], *sums[1::3]]).trees, best, budget)


class _Softmax(_AfterLink):
    def value(self, points: Array) -> Array:
        left, right = totals_at(self.sums[0::3], points), totals_at(self.sums[1::3], points)
        return np.asarray(np.abs(self.link(left.T) - self.link(right.T)).max(axis=1))

    def bounds(self, lowest: Array, highest: Array) -> Array:
        """Scores that move apart by s multiply each class's odds by at most e^s, so its chance moves by tanh(s/4)."""
        spread = np.minimum(highest[2::3].max(axis=0) - lowest[2::3].min(axis=0), 2 * self.raw_gap)
        return np.asarray(np.tanh(spread * self.link.slope / 4) + LINK_ERROR)

    def search(self, window: Window, sums: list[Terms], best: Bounds, budget: Budget, aim: Aim) -> Bounds:
        """No sum says what a class's chance is, so only trying every combination of leaves closes the bounds."""
        return self._in_every_box(window, sums, best, budget)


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


class _Rising(_AfterLink):
    """A link that acts on each score alone, and never falls."""

    def _of(self, raw: Array | float) -> Array:
        return np.nan_to_num(self.link(np.reshape(raw, (-1, 1)).astype(np.float64))).reshape(np.shape(raw))

    def value(self, points: Array) -> Array:
        left, right = totals_at(self.sums[0::3], points), totals_at(self.sums[1::3], points)
        return np.asarray(np.abs(self._of(left) - self._of(right)).max(axis=0))

    def bound(self, sums: list[Terms]) -> float:
        return -min(slab.negated_bound for slab in self._whole(_ways(sums)))

    def bounds(self, lowest: Array, highest: Array) -> Array:
        """As `_slab`, for the whole range of each way's higher score."""
        found = np.zeros(lowest.shape[1])
        for at in range(0, len(lowest), 3):
            for higher, lower, gap in (at, at + 1, highest[at + 2]), (at + 1, at, -lowest[at + 2]):
                ends, gap = np.linspace(lowest[higher], highest[higher], _FEW_PIECES + 1), np.minimum(gap, self.raw_gap)
                tops, bottoms = self._of(ends[1:]), self._of(np.maximum(ends[:-1] - gap, lowest[lower]))
                widest = (tops - bottoms + LINK_ERROR * np.abs(tops)).max(axis=0)
                found = np.maximum(found, np.where(gap > 0, widest, 0.0))
        return found

    def _whole(self, ways: list[_Way]) -> list[_Slab]:
        return [self._slab(ways, at, round_down(way[0].lower), round_up(way[0].upper)) for at, way in enumerate(ways)]

    def _slab(self, ways: list[_Way], way: int, low: float, high: float) -> _Slab:
        ends, gap = np.linspace(low, high, _PIECES + 1), min(self.raw_gap, round_up(ways[way].difference.upper))
        tops, bottoms = self._of(ends[1:]), self._of(np.maximum(ends[:-1] - gap, round_down(ways[way].lower.lower)))
        widest = float((tops - bottoms + LINK_ERROR * np.abs(tops)).max()) if gap > 0 else 0.0
        return _Slab(-widest, low, high, way)

    def search(self, window: Window, sums: list[Terms], best: Bounds, budget: Budget, aim: Aim) -> Bounds:
        """Halve the range of the higher score. In each slab, a larger gap needs the lower score under some level."""
        best = self._in_every_box(window, sums, best, budget.steps(_FEW_BOXES))
        if best.upper <= best.lower:
            return best
        ways = _ways(sums)
        slabs = sorted(self._whole(ways))

        def to_beat() -> float:
            return max(aim.floor, best.lower) * (1 + CLOSE)

        with suppress(OutOfBudget):
            while slabs and -slabs[0].negated_bound > to_beat():
                slab = slabs[0]
                point = self._beating(ways[slab.way], slab, to_beat(), budget)
                if point is None:
                    heapq.heappop(slabs)
                    continue
                before, best = (
                    max(aim.floor, best.lower),
                    self.improved(best, window.outside(point)[None], window.number),
                )
                if best.lower > before:
                    continue
                parts = _parts(slab, float(ways[slab.way].higher.at(point[None])[0]))
                if not parts:
                    break
                heapq.heappop(slabs)
                for low, high in parts:
                    heapq.heappush(slabs, self._slab(ways, slab.way, low, high))
        return best._replace(upper=max(to_beat(), -slabs[0].negated_bound if slabs else 0.0))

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
