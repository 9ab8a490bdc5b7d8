"""The default engine for sums: the cheap steps first."""

from dataclasses import replace
from functools import partial
from typing import Any

from dtbdd.checkers import walk
from dtbdd.checkers.budget import Budget
from dtbdd.checkers.protocol import Outcome, Verdict
from ensembles.engines import align, search
from ensembles.engines.probe import SumQuestion, probe

_WALK_SECONDS = 5.0


def run(question: SumQuestion, budget: Budget, jobs: Any = None) -> Outcome:
    if found := probe(question, budget):
        return found
    if align.objection(question):
        return walk.ENGINE.decide(question, budget)
    outcome = align.ENGINE.decide(question, budget)
    if outcome.verdict is not Verdict.UNKNOWN:
        return outcome
    searched = replace(search.ENGINE, run=partial(search.run, jobs=jobs)).decide(question, budget)
    if searched.verdict is not Verdict.UNKNOWN:
        return searched
    # The search gave up on a gap within rounding of the tolerance, which exact arithmetic box by box can settle.
    walked = walk.ENGINE.decide(question, budget.part(_WALK_SECONDS))
    unknown = replace(searched, gap=outcome.gap if searched.gap is None else searched.gap)
    return unknown if walked.verdict is Verdict.UNKNOWN else walked
