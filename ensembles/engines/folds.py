"""`align` behind a wrapper's link: prove fold by fold, or else look where the folds differ."""

import contextlib
from collections.abc import Iterator
from typing import cast

import numpy as np

from dtbdd.checkers import walk
from dtbdd.checkers.protocol import Outcome, Verdict
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from ensembles.engines.probe import peaks, probe_ties, worst
from ensembles.engines.ties import may_tie_exactly
from ensembles.optimise.objective import Aim
from ensembles.optimise.objectives import highest
from ensembles.sums.linked import LinkedLabels, LinkedScores
from ensembles.sums.question import SumQuestion

_TIE_ROUNDS, _SEARCH_STEPS, _NEIGHBOURS = 100, 20, 128
_WALK_VISITS = 5_000_000  # Of trees, in the band.


def settle(question: SumQuestion, budget: Budget) -> Outcome:
    if question.has_band:
        return _labels(cast(LinkedLabels, question), budget)
    return _scores(cast(LinkedScores, question), budget)


def _scores(question: LinkedScores, budget: Budget) -> Outcome:
    if question.is_proved:
        return Outcome(Verdict.EQUIVALENT, gap=min(question.proved_gap, question.noise))
    return _refuted(question, budget)


def _labels(question: LinkedLabels, budget: Budget) -> Outcome:
    if question.spares_ties and question.agree_outside_band and not may_tie_exactly(question):
        return Outcome(Verdict.EQUIVALENT, exact=False)
    if found := probe_ties(question, budget, _TIE_ROUNDS):
        return found
    return _in_band(question, budget) if question.agree_outside_band else _refuted(question, budget)


def _refuted(question: LinkedScores | LinkedLabels, budget: Budget) -> Outcome:
    for points in _suspects(question, budget):
        if found := worst(question.severity, points):
            return found
    return Outcome(Verdict.UNKNOWN, reason="the folds do not cancel one by one")


def _in_band(question: LinkedLabels, budget: Budget) -> Outcome:
    with contextlib.suppress(OutOfBudget):
        return walk.run(question, budget.steps(_WALK_VISITS // (len(question.trees.roots) + 100)))
    budget.check()  # What the clock cut short is unknown.
    return Outcome(Verdict.EQUIVALENT, exact=False)


def _suspects(question: LinkedScores | LinkedLabels, budget: Budget) -> Iterator[Array]:
    """Points where a fold's sums are far apart, each with neighbours, as the link may be flat just there."""
    generator = np.random.default_rng(0)
    signed = [terms for difference in question.folds.differences for terms in (difference, -difference)]
    for terms in sorted((terms for terms in signed if terms.upper > 0), key=lambda terms: -terms.upper):
        budget.check()
        points = peaks(terms)
        with contextlib.suppress(OutOfBudget):
            quiet = budget.steps(_SEARCH_STEPS).part(listener=lambda *_: None)
            points.append(highest([terms], quiet, Aim()).point)
        for point in points:
            others = question.pair.cells.sample(_NEIGHBOURS, generator)
            kept = generator.random(others.shape) < np.linspace(1, 0.3, _NEIGHBOURS)[:, None]
            yield np.where(kept, point, others).astype(np.int32)
