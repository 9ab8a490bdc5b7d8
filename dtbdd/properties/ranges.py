"""Whether the outputs stay within a range."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dtbdd.deadline import checkpoint
from dtbdd.properties.findings import Amount, Finding, Status
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.properties.property import Property, not_proved
from dtbdd.properties.reach import Reach
from dtbdd.properties.scores import Scores
from dtbdd.reasons import Reason
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.space.floats import round_down
from dtbdd.space.values import spell
from ensembles.optimise.finding import Found, Ways, find
from ensembles.optimise.maximising import maximise, why_open
from ensembles.optimise.objective import Bounds
from ensembles.optimise.objectives import FromTops, Largest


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
        measure = scores.words(scores.output_noun)
        claim = f"no input takes {measure} {' or '.join(sides) or 'out of the numbers'}"
        self.asked = Finding(
            "within", f"within {':'.join(texts)}", claim, Status.UNKNOWN, measure=measure, tol=self._tol
        )

    def decide(self, budget: Budget) -> Finding:
        reach, exact, reason = self.reach, True, ""
        pending = list(self._open_limits())
        for done, (output, sign, limit, safe) in enumerate(pending):
            checkpoint(len(pending) * len(self.subject.trees.test))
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
            checkpoint(len(self.limits) * len(self.subject.trees.test))
            goal, floor = reach.of_output(output, sign), limit + max([0.0, *(own[0] for own in found)])
            share = budget.part(budget.remaining / (len(self.limits) - done))
            best = maximise(goal, reach.boxes, share, floor=floor)
            found.append((best.lower - limit, best.upper - limit, goal, best))
        lower, _, goal, best = max(found, key=lambda own: own[0])
        examples = reach.witnesses.attaining(best.point, best.box, goal.value) if lower > 0 else ()
        return replace(finding, largest=Amount(max(lower, 0.0), max(0.0, *(own[1] for own in found)), examples))
