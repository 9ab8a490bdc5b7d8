"""How low and how high the outputs get, and whether they stay within a range."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial

import numpy as np

from dtbdd.properties.findings import Amount, Finding, Span, Status
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.properties.property import Property, not_proved
from dtbdd.properties.scores import Scores
from dtbdd.properties.witnesses import Witnesses
from dtbdd.reasons import Reason
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.space.floats import round_down, round_up
from dtbdd.space.values import spell
from ensembles.optimise.finding import Found, Ways, find
from ensembles.optimise.maximising import maximise, why_open
from ensembles.optimise.objective import Bounds
from ensembles.optimise.objectives import ByParts, FromTops, Largest
from ensembles.sums.terms import Terms


class Reach:
    """Objectives for how high an output gets, or with the sign -1, how low."""

    def __init__(self, subject: ModelUnderCheck, scores: Scores) -> None:
        self.subject, self.scores, self.witnesses = subject, scores, Witnesses(subject)
        self.boxes = subject.boxes
        self._ends = np.array([[round_down(terms.lower), round_up(terms.upper)] for terms in scores.terms]).T
        # With many classes, every output asks for the same sums and the same bounds.
        self._signed, self._linked = cache(self._sum), lru_cache(maxsize=4)(self._link_bounds)

    def of_score(self, score: int, sign: int) -> Largest:
        def value(points: Array) -> Array:
            return np.asarray(sign * self.scores.exact(self.subject.leaves(points))[:, score])

        return Largest([self._signed(score, sign)], value, settle=self.subject.settle)

    def ways(self, output: int, sign: int) -> list[tuple[int, int]]:
        """The scores that can raise it, each with the direction in which."""
        signs = self.scores.signs[output] * sign
        return [(score, way) for score, own in enumerate(signs) for way in (1, -1) if not own * way <= 0]

    def of_output(self, output: int, sign: int, as_run: bool = False) -> FromTops:
        """With `as_run`, in the library's own arithmetic."""
        scores, ways = self.scores, self.ways(output, sign)

        def value(points: Array) -> Array:
            leaves = self.subject.leaves(points)
            outputs = scores.outputs_as_run(leaves) if as_run else scores.link(scores.exact(leaves), exact=True)
            return np.asarray(sign * outputs[:, output])

        def bound(tops: Array) -> float:
            ends = self._ends.copy()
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
        scores, trees, ends = self.scores, self.subject.trees, np.empty_like(self._ends)
        model, width = scores.model, scores.side.width
        if model.arithmetic.addends is not None or not len(trees.roots) or (model.first_output % width).any():
            return np.asarray(self._ends + [[-2], [2]] * scores.rounding)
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

    def amount(self, goal: FromTops, best: Bounds, sign: int) -> Amount:
        ends = sorted((sign * best.lower + 0.0, sign * best.upper + 0.0))
        return Amount(ends[0], ends[1], self.witnesses.attaining(best.point, best.box, goal.value))


def spans(reach: Reach, budget: Budget) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    """The ranges of the outputs; and those of the scores, if a link makes them other numbers."""
    scores, found = reach.scores, dict[tuple[int, int], Bounds]()
    wanted = sorted({way for output in scores.shown for sign in (-1, 1) for way in reach.ways(output, sign)})
    for done, way in enumerate(wanted):
        share = budget.part(budget.remaining / (len(wanted) - done))
        found[way] = maximise(reach.of_score(*way), reach.boxes, share)

    def end(output: int, sign: int) -> Amount:
        goal, parts = reach.of_output(output, sign), [found[way] for way in reach.ways(output, sign)]
        known = goal.above(part.upper for part in parts)
        first = reach.boxes.window()
        best = Bounds(-math.inf, known, first.centre, first.number)
        for part in parts or [best]:
            best = goal.improved(best, part.point[None], part.box)
        if isinstance(goal, ByParts):
            best = maximise(replace(goal, sums=[], ceiling=lambda _: known), reach.boxes, budget, best)
        return reach.amount(goal, best._replace(upper=max(best.lower, best.upper)), sign)

    outputs = tuple(Span(scores.name(at, "output"), end(at, -1), end(at, 1)) for at in scores.shown)
    if not scores.has_link or scores.after_link:
        return outputs, ()
    raw = ([reach.amount(reach.of_score(at, sign), found[at, sign], sign) for sign in (-1, 1)] for at in scores.shown)
    return outputs, tuple(Span(scores.name(at, "raw score"), *own) for at, own in zip(scores.shown, raw, strict=True))


def _excess(goal: FromTops, limit: float, points: Array) -> Array:
    return np.asarray(goal.value(points) - limit)


class Within(Property):
    """Every output that is shown, after the link, lies from `low` to `high`."""

    def __init__(self, subject: ModelUnderCheck, scores: Scores, low: float, high: float, tol: float | None) -> None:
        self.subject, self.reach, self._tol = subject, Reach(subject, scores), tol or 0.0
        ends = [(sign, limit) for sign, limit in ((1, high), (-1, -low)) if limit < math.inf]
        self.limits = [(output, sign, limit) for output in scores.shown for sign, limit in ends]
        texts = ["" if math.isinf(end) else spell(int(end) if end.is_integer() else end) for end in (low, high)]
        sides = (f"{word} {text}" for word, text in zip(("below", "above"), texts, strict=True) if text)
        measure = scores.words("output")
        claim = f"no input takes {measure} {' or '.join(sides) or 'out of the numbers'}"
        self.asked = Finding(
            "within", f"within {':'.join(texts)}", claim, Status.UNKNOWN, measure=measure, tol=self._tol
        )

    def decide(self, budget: Budget) -> Finding:
        reach, exact, reason = self.reach, True, ""
        pending = list(self._open_limits())
        for done, (output, sign, limit, safe) in enumerate(pending):
            goal = reach.of_output(output, sign, as_run=True)
            share = budget.part(budget.remaining / (len(pending) - done))
            try:
                past = self._beyond(goal, output, sign, safe, share)
                if past.point is not None and goal.value(past.point[None])[0] <= limit:
                    past = self._beyond(goal, output, sign, limit, share)._replace(exact=False)
            except OutOfBudget as error:
                reason = str(error)
                continue
            exact = exact and past.exact
            if past.point is not None:
                examples, leaves = reach.witnesses.telling(past.point, past.box, partial(_excess, goal, limit))
                if sign * reach.scores.outputs_as_run(leaves[0])[0, output] > limit:
                    return replace(self.asked, verdict=Status.FAILS, witnesses=examples)
                reason = Reason.UNCONFIRMED
        if reason:
            return self.unknown(reason)
        most = Amount(0.0, self._tol)
        found = replace(self.asked, verdict=Status.HOLDS, largest=most, bound=self._tol)
        detail = "Some outputs come so near a limit that the library's own rounding may take them past it."
        return found if exact else not_proved(found, [Caveat("rounding", detail)])

    def allowed(self, limit: float) -> float:
        """The limit for a certificate's bound on the exact output, which is rounded outwards at each step of a link."""
        scores = self.reach.scores
        allowed = limit + self._tol
        if scores.has_link:
            room = 1e-11 if limit == 1 else 0.0
            allowed += min(abs(limit) * 2.0**-45 + room, 1e-6)
        return allowed

    def _open_limits(self) -> Iterator[tuple[int, int, float, float]]:
        """Those that each tree's extreme leaf does not settle, each with a level that any runtime's exp keeps."""
        reach = self.reach
        by_trees = reach.by_trees()
        anything = np.broadcast_to([[-1e38], [1e38]], by_trees.shape)
        for output, sign, limit in self.limits:
            limit += self._tol
            never_passed = reach.linked(anything, output, sign, as_run=True) <= limit
            safe = limit if never_passed else limit - reach.scores.doubt_at(limit)
            if not reach.linked(by_trees, output, sign, as_run=True) <= safe:
                yield output, sign, limit, safe

    def _beyond(self, goal: FromTops, output: int, sign: int, limit: float, budget: Budget) -> Found:
        """A point past the limit. Without one it is `exact` if rounding cannot take any point past it."""
        reach = self.reach
        if not isinstance(goal, Largest):
            best = maximise(goal, reach.boxes, budget, floor=limit, enough=limit)
            if best.lower <= limit < best.upper:
                raise OutOfBudget(why_open(goal, budget))
            return Found(best.point, best.box) if best.lower > limit else Found()
        rounding = float(reach.scores.rounding[reach.ways(output, sign)[0][0]])
        level = min(max(goal.level_for(limit), round_down(goal.sums[0].lower)), 1e307)
        above = goal.sums[0].plus(-level)
        ways = Ways([[above]], [[above.plus(-(2 * rounding + 2.0**-44 * abs(level) + 1e-300))]])
        return find(replace(goal, function=partial(_excess, goal, limit)), ways, reach.boxes, budget)

    def measure(self, finding: Finding, budget: Budget) -> Finding:
        reach, found = self.reach, list[tuple[float, float, FromTops, Bounds]]()
        for done, (output, sign, limit) in enumerate(self.limits):
            goal, floor = reach.of_output(output, sign), limit + max([0.0, *(own[0] for own in found)])
            share = budget.part(budget.remaining / (len(self.limits) - done))
            best = maximise(goal, reach.boxes, share, floor=floor)
            found.append((best.lower - limit, best.upper - limit, goal, best))
        lower, _, goal, best = max(found, key=lambda own: own[0])
        examples = reach.witnesses.attaining(best.point, best.box, goal.value) if lower > 0 else ()
        return replace(finding, largest=Amount(max(lower, 0.0), max(0.0, *(own[1] for own in found)), examples))
