"""For exports and edits: replace each pair of like trees by their difference, and add up the ranges of what is left.

Trees are matched by their tests and leaves, then by their tests, then by their outputs on random cells, in any order.
If the ranges add up to at most the tolerance, the scores are equivalent; if not, `search` takes what is left.
"""

from dataclasses import replace
from itertools import islice
from typing import cast

import numpy as np

from dtbdd.checkers.protocol import Engine, Outcome, Question, Verdict, only_sums
from dtbdd.running.budget import Budget
from ensembles.engines.probe import peaks, worst
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.question import SumQuestion


def proved(question: SumQuestion, budget: Budget) -> Outcome:
    """The outcome once one of the question's proofs has no way left."""
    if question.has_band:
        from ensembles.engines.ties import settle_band

        return settle_band(cast(LabelQuestion, question), budget)
    return Outcome(Verdict.EQUIVALENT, gap=min(question.proved_gap or 0.0, question.noise))


def run(question: SumQuestion, budget: Budget) -> Outcome:
    budget.check()
    if question.computes_alike:
        return Outcome(Verdict.EQUIVALENT, gap=None if question.has_band else 0.0)
    if question.wrapped:
        from ensembles.engines import folds

        return folds.settle(question, budget)
    for ways in question.proofs():
        first = list(islice(ways, 1 if question.has_band else None))
        if not first:
            return proved(question, budget)
        for way in first:
            budget.check()
            if found := worst(question.severity, np.array(peaks(way[0]))):
                return replace(found, engine="")
    goal = "closely enough to fix the labels" if question.has_band else "to within the tolerance"
    return Outcome(Verdict.UNKNOWN, reason=f"the trees do not cancel {goal}", gap=question.proved_gap)


def objection(question: Question) -> str | None:
    return None if question.wrapped else only_sums(question)


ENGINE = Engine("align", objection, run, as_sums=True)
