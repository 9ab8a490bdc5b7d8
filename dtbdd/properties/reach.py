"""How low and how high the outputs get."""

import math
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from dtbdd.properties.findings import Amount, Example, Span
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.properties.scores import Scores
from dtbdd.properties.witnesses import Witnesses
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_down, round_up
from ensembles.optimise.maximising import maximise
from ensembles.optimise.objective import Bounds
from ensembles.optimise.objectives import ByParts, FromTops, Largest
from ensembles.sums.terms import Terms

_FEW_OUTPUTS = 16


class Reach:
    """Objectives for how high an output gets, or with the sign -1, how low."""

    def __init__(self, subject: ModelUnderCheck, scores: Scores) -> None:
        self.subject, self.scores, self.witnesses = subject, scores, Witnesses(subject)
        self.boxes = subject.boxes
        self.ends = np.array([[round_down(terms.lower), round_up(terms.upper)] for terms in scores.terms]).T
        # With many classes, every output asks for the same sums and the same bounds.
        self._signed, self._linked = cache(self._sum), lru_cache(maxsize=4)(self._link_bounds)

    def of_score(self, score: int, sign: int) -> Largest:
        def value(points: Array) -> Array:
            return np.asarray(sign * self.scores.exact(self.subject.leaves(points))[:, score])

        return Largest([self._signed(score, sign)], value, settle=self.subject.settle)

    def ways(self, output: int, sign: int) -> list[tuple[int, int]]:
        """The scores that can raise it, each with the direction in which."""
        signs = self.scores.signs[output] * sign
        scores, ways = np.nonzero(~(np.column_stack([signs, -signs]) <= 0))
        return list(zip(scores.tolist(), (1 - 2 * ways).tolist(), strict=True))

    def of_output(self, output: int, sign: int, as_run: bool = False) -> FromTops:
        """With `as_run`, in the library's own arithmetic."""
        scores, ways = self.scores, self.ways(output, sign)

        def value(points: Array) -> Array:
            leaves = self.subject.leaves(points)
            outputs = scores.outputs_as_run(leaves) if as_run else scores.link(scores.exact(leaves), exact=True)
            return np.asarray(sign * outputs[:, output])

        def bound(tops: Array) -> float:
            ends = self.ends.copy()
            for (score, way), top in zip(ways, tops, strict=True):
                ends[int(way > 0), score] = way * top
            if as_run and scores.rounding.any():
                ends = np.nextafter(ends + [[-1], [1]] * scores.rounding, [[-math.inf], [math.inf]])
            return self.linked(ends, output, sign, as_run)

        sums = [self._signed(*way) for way in ways]
        if len(ways) == 1:
            return Largest(sums, value, bound, self.subject.settle)
        return ByParts(sums, value, bound, self.subject.settle, trees=lambda: self.subject.trees)

    def linked(self, ends: Array, output: int, sign: int, as_run: bool = False) -> float:
        """A bound for scores between two rows."""
        outputs = self._linked(np.asarray(ends, np.float64).tobytes(), as_run)
        return sign * float(outputs[int(sign > 0), output])

    def by_trees(self) -> Array:
        """Bounds on the library's scores, as two rows: its own sums of each tree's extreme leaf."""
        scores, trees, ends = self.scores, self.subject.trees, np.empty_like(self.ends)
        model, width = scores.model, scores.side.width
        if model.arithmetic.addends is not None or not len(trees.roots) or (model.first_output % width).any():
            return np.asarray(self.ends + [[-2], [2]] * scores.rounding)
        tree, leaves = np.repeat(np.arange(len(trees.roots)), trees.lengths), np.flatnonzero(trees.test < 0)
        firsts = np.searchsorted(tree[leaves], np.arange(len(trees.roots)))
        raws = np.zeros((2, len(scores.model.base)))
        for column in range(width):
            ranked = leaves[np.lexsort((scores.side.values[leaves, column], tree[leaves]))]
            extreme = np.column_stack([ranked[firsts], ranked[np.append(firsts[1:], len(leaves)) - 1]])
            raws[:, column::width] = np.sort(model.scores_at(trees.origin[extreme]), axis=0)[:, column::width]
        up, down = np.maximum(scores.basis, 0).T, np.minimum(scores.basis, 0).T
        ends[0], ends[1] = raws[0] @ up + raws[1] @ down, raws[1] @ up + raws[0] @ down
        return ends

    def _link_bounds(self, packed: bytes, as_run: bool) -> Array:
        ends = np.frombuffer(packed).reshape(2, -1)
        return self.scores.bounds_as_run(ends) if as_run else np.vstack(self.scores.link.bounds(*ends[:, None]))

    def _sum(self, score: int, sign: int) -> Terms:
        return self.scores.terms[score] if sign > 0 else -self.scores.terms[score]


def spans(reach: Reach, budget: Budget) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    """The ranges of the outputs; and those of the scores, if a link makes them other numbers."""
    scores, ranges = reach.scores, _Ranges(reach, budget)
    noun = scores.output_noun
    outputs = tuple(Span(scores.name(at, noun), ranges.end(at, -1), ranges.end(at, 1)) for at in scores.shown)
    if not scores.has_link or scores.after_link:
        return outputs, ()
    raw = (Span(scores.name(at, "raw score"), ranges.raw_end(at, -1), ranges.raw_end(at, 1)) for at in scores.shown)
    return outputs, tuple(raw)


class _Ranges:
    """Each score is searched once in each direction. All outputs share those bounds and their points."""

    def __init__(self, reach: Reach, budget: Budget) -> None:
        self._reach, self._budget, scores = reach, budget, reach.scores
        first = reach.boxes.window()
        at_centre = scores.exact(reach.subject.leaves(first.centre[None]))[0]
        self._found: dict[tuple[int, int], Bounds] = {}
        for score in np.flatnonzero((scores.signs[scores.shown] != 0).any(axis=0)).tolist():
            for way, end in zip((-1, 1), reach.ends[:, score], strict=True):
                self._found[score, way] = Bounds(way * at_centre[score], way * end, first.centre, first.number)
        self._ends, self._starts = reach.ends.copy(), [Bounds(0.0, 0.0, first.centre, first.number)]
        for done, (score, way) in enumerate(self._found):
            if budget.timed_out:
                break
            share = budget.part(budget.remaining / (len(self._found) - done))
            self._found[score, way] = best = maximise(reach.of_score(score, way), reach.boxes, share)
            self._ends[int(way > 0), score] = way * best.upper
            self._starts.append(best)
        points = np.array([start.point for start in self._starts])
        self._outputs = scores.link(scores.exact(reach.subject.leaves(points)), exact=True)

    def end(self, output: int, sign: int) -> Amount:
        reach, values = self._reach, sign * self._outputs[:, output]
        known = reach.linked(self._ends, output, sign)
        known = math.inf if math.isnan(known) else known
        top = int(values.argmax())
        best = self._starts[top]._replace(lower=float(values[top]), upper=max(float(values[top]), known))
        if self._is_late:
            return amount(best, sign)
        goal = reach.of_output(output, sign)
        if isinstance(goal, ByParts):
            best = maximise(replace(goal, sums=[], ceiling=lambda _: known), reach.boxes, self._budget, best)
        return amount(best, sign, reach.witnesses.attaining(best.point, best.box, goal.value))

    def raw_end(self, score: int, sign: int) -> Amount:
        reach, best = self._reach, self._found[score, sign]
        if self._is_late:
            return amount(best, sign)
        return amount(best, sign, reach.witnesses.attaining(best.point, best.box, reach.of_score(score, sign).value))

    @property
    def _is_late(self) -> bool:
        """With many outputs, their witnesses would take longer than the searches did."""
        return self._budget.timed_out and len(self._reach.scores.shown) > _FEW_OUTPUTS


def amount(best: Bounds, sign: int, witnesses: tuple[Example, ...] = ()) -> Amount:
    lower, upper = sorted((sign * best.lower + 0.0, sign * best.upper + 0.0))
    return Amount(float(lower), float(upper), witnesses)
