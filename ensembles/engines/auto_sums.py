"""The default engine for sums: the cheap steps first."""

from dataclasses import replace
from functools import partial
from typing import Any

from dtbdd.checkers import walk
from dtbdd.checkers.protocol import Outcome, Verdict
from dtbdd.running.budget import Budget
from ensembles.engines import algebra, align, search
from ensembles.engines.algebra import of_sums
from ensembles.engines.probe import SumQuestion, probe
from ensembles.sums.scores import ScoreQuestion

_WALK_STEPS = 500_000
_ALGEBRA_SHARE = 0.4


def run(question: SumQuestion, budget: Budget, jobs: Any = None) -> Outcome:
    if found := probe(question, budget):
        return found
    if align.objection(question):
        return walk.ENGINE.decide(question, budget)
    outcome = align.ENGINE.decide(question, budget)
    if outcome.verdict is not Verdict.UNKNOWN:
        return outcome
    searching = replace(search.ENGINE, run=partial(search.run, jobs=jobs))
    turn = budget.part(_ALGEBRA_SHARE * budget.remaining)
    regrouped = of_sums.regrouped(question, turn)
    cancelled = replace(algebra.ENGINE, run=of_sums.settle).decide(regrouped, turn)
    if cancelled.verdict is Verdict.UNKNOWN and cancelled.gap is not None and _trees(regrouped) < _trees(question):
        cancelled = searching.decide(regrouped, budget)  # Only what is left of the groups needs a search.
    if cancelled.verdict is not Verdict.UNKNOWN:
        return cancelled
    searched = searching.decide(question, budget)
    if searched.verdict is not Verdict.UNKNOWN:
        return searched
    # The search gave up on a gap within rounding of the tolerance, which exact arithmetic box by box can settle.
    walked = walk.ENGINE.decide(question, budget.steps(_WALK_STEPS))
    gaps = [step.gap for step in (outcome, cancelled, searched) if step.gap is not None]
    return replace(searched, gap=min(gaps, default=None)) if walked.verdict is Verdict.UNKNOWN else walked


def _trees(question: SumQuestion) -> int:
    assert isinstance(question, ScoreQuestion)
    return sum(len(terms.trees.roots) for terms in question.differences)
