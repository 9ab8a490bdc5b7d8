"""Branch and bound on what is left of two sums after aligning them."""

from dataclasses import replace
from typing import cast

import numpy as np

from dtbdd.checkers.protocol import Engine, Outcome, Verdict, only_sums
from dtbdd.reasons import Reason
from dtbdd.running.budget import Budget
from ensembles.engines import align
from ensembles.engines.ties import find_flip
from ensembles.optimise.objective import from_above
from ensembles.search import maximise
from ensembles.sums.question import SumQuestion
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.terms import Terms


def run(question: SumQuestion, budget: Budget) -> Outcome:
    budget.check()
    if question.computes_alike:
        return Outcome(Verdict.EQUIVALENT, gap=None if question.has_band else 0.0)
    outcomes = []
    for ways in question.proofs():
        if question.has_band:
            outcome = find_flip(question, ways, budget)
        else:
            outcome = _never_positive(cast(ScoreQuestion, question), [terms for (terms,) in ways], budget)
        outcomes.append(outcome or align.proved(question, budget))
        if outcomes[-1].verdict is not Verdict.UNKNOWN:
            return outcomes[-1]
    return replace(outcomes[-1], gap=outcomes[0].gap)


def _never_positive(question: ScoreQuestion, excesses: list[Terms], budget: Budget) -> Outcome | None:
    """None if that is proved of all the sums."""
    if not excesses:
        return None
    tol, least, gap = question.noise, float(question.tolerance.least.min()), question.proved_gap

    def report(engine: str, lower: float | None, upper: float | None) -> None:
        if lower is not None and upper is not None:  # No input need reach the values of a coarsened sum.
            lower, upper = 0.0 if noise else max(0.0, lower + least), max(0.0, upper + tol)
        budget.report(engine, lower, upper)

    # First without the trees that hold only rounding noise; last for a gap that no rounding, ours too, can explain.
    rounding = float(question.rounding.max()) + max(float(terms.error) for terms in excesses)
    for noise, enough in (0.75, 0.0), (0.0, 0.0), (0.0, 2 * rounding):
        sums = [from_above(terms.coarsened(noise * tol)) for terms in excesses]
        bounds = maximise(sums, budget.part(listener=report), floor=0.0, enough=enough, jobs=budget.jobs)
        if bounds.upper <= 0:
            return None
        gap = min(gap, float(np.nextafter(bounds.upper + tol, np.inf)))
        if bounds.point is not None and question.severity(bounds.point[None]).any():
            return Outcome(Verdict.DIFFERENT, bounds.point)
        if budget.expired or (bounds.point is None and not noise):
            return Outcome(Verdict.UNKNOWN, reason=Reason.TIME if budget.expired else Reason.MEMORY, gap=gap)
    return Outcome(Verdict.UNKNOWN, reason=Reason.ROUNDING, gap=gap)


ENGINE = Engine("search", only_sums, run, as_sums=True)
