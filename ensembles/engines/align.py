"""For exports and edits: replace each pair of like trees by their difference, and add up the ranges of what is left."""

from dataclasses import replace

import numpy as np

from dtbdd.checkers.protocol import Engine, Outcome, Question, Verdict
from dtbdd.running.budget import Budget
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_up
from ensembles.engines.probe import SumQuestion, worst
from ensembles.engines.ties import settle_band
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.terms import Terms

_LEAVES_TRIED = 64


def objection(question: Question) -> str | None:
    if isinstance(question, ScoreQuestion) and question.after_link:
        return "it needs both models to have the same link"
    return None if isinstance(question, SumQuestion) else "it compares sums of trees"


def proved_gap(question: ScoreQuestion) -> float:
    """A bound on the difference of the scores."""
    return max(round_up(max(terms.upper, -terms.lower)) for terms in question.differences)


def proved_equivalent(question: ScoreQuestion) -> Outcome:
    return Outcome(Verdict.EQUIVALENT, gap=min(proved_gap(question), float(question.tol.max())))


def run(question: SumQuestion, budget: Budget) -> Outcome:
    budget.check()
    if isinstance(question, LabelQuestion):
        if question.twins:
            return Outcome(Verdict.EQUIVALENT)
        if any(next(question.flips(clear), None) is not None for clear in (0, 1)):
            return Outcome(Verdict.UNKNOWN, reason="the trees do not cancel closely enough to fix the labels")
        return settle_band(question, budget)
    for excesses in question.proofs():
        if not excesses:
            return proved_equivalent(question)
        for terms in excesses:
            budget.check()
            if found := worst(question.severity, np.array(_peaks(terms))):
                return replace(found, engine="")
    return Outcome(Verdict.UNKNOWN, reason="the trees do not cancel to within the tolerance", gap=proved_gap(question))


def _peaks(terms: Terms) -> list[Array]:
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


ENGINE = Engine("align", objection, run)
