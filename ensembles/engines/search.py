"""Branch and bound on what is left of two sums after aligning them."""

from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.checkers.protocol import Engine, Outcome, Verdict
from dtbdd.running.budget import Budget
from ensembles.engines import align
from ensembles.engines.probe import SumQuestion
from ensembles.engines.ties import find_flip, from_above, settle_band
from ensembles.search import maximise
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.scores import ROUNDING_DOUBT, ScoreQuestion
from ensembles.sums.terms import Terms


def run(question: SumQuestion, budget: Budget, jobs: Any = None) -> Outcome:
    budget.check()
    if not isinstance(question, LabelQuestion):
        return _scores(question, budget, jobs)
    if question.twins:
        return Outcome(Verdict.EQUIVALENT)
    found = find_flip(question, question.flips(0), budget) or find_flip(question, question.flips(1), budget)
    return found or settle_band(question, budget)


def _scores(question: ScoreQuestion, budget: Budget, jobs: Any) -> Outcome:
    outcomes = []
    for excesses in question.proofs():
        outcomes.append(_never_positive(question, excesses, budget, jobs))
        if outcomes[-1].verdict is not Verdict.UNKNOWN or budget.expired:
            break
    return replace(outcomes[-1], gap=outcomes[0].gap) if outcomes[-1].verdict is Verdict.UNKNOWN else outcomes[-1]


def _never_positive(question: ScoreQuestion, excesses: list[Terms], budget: Budget, jobs: Any) -> Outcome:
    if not excesses:
        return align.proved_equivalent(question)
    tol, least, gap = float(question.tol.max()), float(question.tolerance.least.min()), align.proved_gap(question)

    def report(engine: str, lower: float | None, upper: float | None) -> None:
        if lower is not None and upper is not None:  # No input need reach the values of a coarsened sum.
            lower, upper = 0.0 if noise else max(0.0, lower + least), max(0.0, upper + tol)
        budget.report(engine, lower, upper)

    # First without the trees that hold only rounding noise; last for a gap that no rounding, ours too, can explain.
    blur = float(question.rounding.max()) + max(float(terms.error) for terms in excesses)
    for noise, enough in (0.75, 0.0), (0.0, 0.0), (0.0, 2 * blur):
        sums = [from_above(terms.coarsened(noise * tol)) for terms in excesses]
        bounds = maximise(sums, budget.part(listener=report), floor=0.0, enough=enough, jobs=jobs)
        if bounds.upper <= 0:
            return align.proved_equivalent(question)
        gap = min(gap, float(np.nextafter(bounds.upper + tol, np.inf)))
        if bounds.point is not None and question.severity(bounds.point[None]).any():
            return Outcome(Verdict.DIFFERENT, bounds.point)
        if budget.expired or (bounds.point is None and not noise):
            return Outcome(Verdict.UNKNOWN, reason=f"the {'time' if budget.expired else 'memory'} ran out", gap=gap)
    return Outcome(Verdict.UNKNOWN, reason=ROUNDING_DOUBT, gap=gap)


ENGINE = Engine("search", align.objection, run)
