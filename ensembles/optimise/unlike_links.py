"""The gap between outputs that come through different links, or a wrapper's, where no trees cancel."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from ensembles.links import Link
from ensembles.optimise.boxes import ranges_within
from ensembles.optimise.objective import Aim, Bounds, Objective, totals_at
from ensembles.optimise.output_gaps import CLOSE
from ensembles.optimise.window import Window
from ensembles.step_kinds import LINK_ERROR
from ensembles.sums.outputs import Outputs
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.terms import Terms

_BOXES_PER_ROUND = 64
_MOST_ENDS = 2**24  # Boxes times axes.


def unlike_gap(question: ScoreQuestion) -> Objective:
    """The gap after the links, for small boxes."""
    left, right = ([side.terms(weights) for weights in np.eye(len(side.model.base))] for side in question.sides)
    links = question.sides[0].model.link, question.sides[1].model.link
    return _Apart(left + right, links, question.outputs, len(left), question.gap_after_link)


@dataclass(frozen=True)
class _Apart(Objective):
    sums: list[Terms]  # The left model's raw scores, and then the right one's.
    links: tuple[Link, Link]
    outputs: tuple[Outputs, Outputs]
    left_width: int
    anywhere: float  # A bound on all inputs.
    travels = True

    def _scores(self, totals: Array, side: int) -> Array:
        return np.split(totals, [self.left_width])[side].T

    def value(self, points: Array) -> Array:
        totals = totals_at(self.sums, points)
        left, right = (self.outputs[i](np.nan_to_num(self.links[i](self._scores(totals, i), True))) for i in (0, 1))
        return np.asarray(np.abs(left - right).max(axis=1))

    def bounds(self, lowest: Array, highest: Array) -> Array:
        linked = (self.links[i].bounds(self._scores(lowest, i), self._scores(highest, i)) for i in (0, 1))
        left, right = (np.sort(own(np.nan_to_num(ends)), 0) for own, ends in zip(self.outputs, linked, strict=True))
        widest = np.maximum(left[1] - right[0], right[1] - left[0]) + LINK_ERROR * np.abs([*left, *right]).max(axis=0)
        return np.fmin(widest.max(axis=1), self.anywhere)

    def search(self, window: Window, sums: list[Terms], best: Bounds, budget: Budget, aim: Aim) -> Bounds:
        """Halve the boxes with the highest bounds, until none can beat the best point."""
        high = (sums[0].trees.grid.sizes - 1).astype(np.int32)[None]
        low, bounds = np.zeros_like(high), np.array([self.bound(sums)])
        best = self.improved(best, window.outside(low), window.number)
        at_once = int(np.clip(_MOST_ENDS // (2 * high.size * np.count_nonzero(high) + 1), 1, _BOXES_PER_ROUND))
        with suppress(OutOfBudget):
            while low.size < _MOST_ENDS and (open_ := (bounds > best.lower * (1 + CLOSE)) & (low < high).any(1)).any():
                budget.check()
                order = np.flatnonzero(open_)[np.argsort(-bounds[open_], kind="stable")]
                taken, rest = np.split(order, [at_once])
                first, last, lowest, highest = _halves(sums, low[taken], high[taken])
                best = self.improved(best, window.outside((first + last) // 2), window.number)
                low, high = np.vstack([low[rest], first]), np.vstack([high[rest], last])
                bounds = np.append(bounds[rest], self.bounds(lowest, highest))
        unsettled = bounds[(low < high).any(axis=1)]  # A box of one point has been evaluated.
        return best._replace(upper=float(unsettled.max(initial=best.lower * (1 + CLOSE))))


def _halves(sums: list[Terms], low: Array, high: Array) -> tuple[Array, Array, Array, Array]:
    """Each box halved on the axis that narrows the sums' ranges most: the halves' ends, and the ranges in them."""
    box, axis = np.nonzero(low < high)
    first, last, trial = np.tile(low[box], (2, 1, 1)), np.tile(high[box], (2, 1, 1)), np.arange(len(box))
    last[0, trial, axis] = (low[box, axis] + high[box, axis]) // 2
    first[1, trial, axis] = last[0, trial, axis] + 1
    first, last = np.vstack([*first]), np.vstack([*last])
    lowest, highest = ranges_within(sums, first, last)
    width = (highest - lowest).sum(axis=0).reshape(2, -1).sum(axis=0)
    order = np.lexsort((low[box, axis] - high[box, axis], width, box))
    chosen = order[np.unique(box[order], return_index=True)[1]]
    chosen = np.append(chosen, chosen + len(box))
    return first[chosen], last[chosen], lowest[:, chosen], highest[:, chosen]
