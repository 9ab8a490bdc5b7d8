"""Branch and bound on what is left of two sums after aligning them."""

from typing import Any

import numpy as np

from dtbdd.checkers.budget import Budget
from dtbdd.checkers.protocol import Engine, Outcome, Verdict
from ensembles.engines import align, branching
from ensembles.engines.probe import SumQuestion
from ensembles.engines.ties import find_flip, from_above, settle_band
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.scores import ROUNDING_DOUBT, ScoreQuestion


def run(question: SumQuestion, budget: Budget, jobs: Any = None) -> Outcome:
    budget.check()
    if not isinstance(question, LabelQuestion):
        return _scores(question, budget, jobs)
    if question.twins:
        return Outcome(Verdict.EQUIVALENT)
    found = find_flip(question, question.flips(0), budget) or find_flip(question, question.flips(1), budget)
    return found or settle_band(question, budget)


def _scores(question: ScoreQuestion, budget: Budget, jobs: Any) -> Outcome:
    tol, gap = float(question.tol.max()), float(align.proved_gap(question).max())
    excesses = [
        (signed.plus(-allowed), allowed)
        for terms, allowed in zip(question.differences, question.tol.tolist(), strict=True)
        for signed in (terms, -terms)
    ]
    excesses = [(terms, allowed) for terms, allowed in excesses if terms.upper > 0]
    if not excesses:
        return Outcome(Verdict.EQUIVALENT, gap=gap)

    def report(engine: str, lower: float | None, upper: float | None) -> None:
        if noise and lower is not None:  # No input need reach the values of a coarsened sum.
            lower = -tol
        budget.report(engine, *(None if bound is None else max(0.0, bound + tol) for bound in (lower, upper)))

    # First without the trees that hold only rounding noise; last for a gap that no rounding, ours too, can explain.
    blur = float(question.rounding.max()) + max(float(terms.error) for terms, _ in excesses)
    for noise, enough in (0.75, 0.0), (0.0, 0.0), (0.0, 2 * blur):
        sums = [from_above(terms.coarsened(noise * allowed)) for terms, allowed in excesses]
        bounds = branching.maximise(sums, Budget(budget.remaining, report), floor=0.0, enough=enough, jobs=jobs)
        gap = min(gap, float(np.nextafter(bounds.upper + tol, np.inf)) if bounds.upper > 0 else tol)
        if bounds.upper <= 0:
            return Outcome(Verdict.EQUIVALENT, gap=gap)
        if bounds.point is not None and question.severity(bounds.point[None]).any():
            return Outcome(Verdict.DIFFERENT, bounds.point)
        if budget.expired or (bounds.point is None and not noise):
            return Outcome(Verdict.UNKNOWN, reason=f"the {'time' if budget.expired else 'memory'} ran out", gap=gap)
    return Outcome(Verdict.UNKNOWN, reason=ROUNDING_DOUBT, gap=gap)


ENGINE = Engine("search", align.objection, run)
