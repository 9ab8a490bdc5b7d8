"""For exports and edits: replace each pair of like trees by their difference, and add up the ranges of what is left."""

from dataclasses import replace
from itertools import islice
from typing import cast

import numpy as np

from dtbdd.checkers.protocol import Engine, Outcome, Verdict, only_sums
from dtbdd.running.budget import Budget
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from ensembles.engines.probe import worst
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.question import SumQuestion
from ensembles.sums.terms import Terms

_LEAVES_TRIED = 64


def proved(question: SumQuestion, budget: Budget) -> Outcome:
    """The outcome once one of the question's proofs has no way left."""
    if question.has_band:
        from ensembles.engines.ties import settle_band

        return settle_band(cast(LabelQuestion, question), budget)
    return Outcome(Verdict.EQUIVALENT, gap=min(question.proved_gap or 0.0, question.noise))


def run(question: SumQuestion, budget: Budget) -> Outcome:
    budget.check()
    if question.twins:
        return Outcome(Verdict.EQUIVALENT, gap=None if question.has_band else 0.0)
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


def peaks(terms: Terms) -> list[Array]:
    """Points in the greatest leaves: each alone, and as many together as fit."""
    leaves = np.flatnonzero(terms.trees.test < 0)
    if len(leaves) > _LEAVES_TRIED:
        leaves = leaves[np.argpartition(-terms.value[leaves], _LEAVES_TRIED)[:_LEAVES_TRIED]]
    together, points = Box(terms.trees.grid), []
    for rank, leaf in enumerate(leaves[np.argsort(-terms.value[leaves])].tolist()):
        terms.trees.narrow_to(together, leaf)
        if rank < 4:
            terms.trees.narrow_to(alone := Box(terms.trees.grid), leaf)
            points.append(alone.point())
    return [together.point(), *points]


ENGINE = Engine("align", only_sums, run, as_sums=True)
