"""Labels of sums: searching for flips, and what can be said of the band around a tie."""

import math
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from itertools import chain

import numpy as np

from dtbdd.checkers.brute import first_difference
from dtbdd.checkers.protocol import Outcome, Question, Verdict
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from ensembles.engines._ties import near_ties
from ensembles.engines.probe import probe_ties
from ensembles.optimise.finding import candidates
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.question import SumQuestion, Way

# The work spent on the band, in steps of a few milliseconds. No clock may decide what a verdict is.
_WALK_STEPS, _SEARCH_STEPS, _GLANCE_ROUNDS, _PROBE_ROUNDS = 700, 40, 16, 100
_MOST_NODES_IN_BAND = 60_000  # Past this, neither the walk nor the search gets anywhere in its steps.
_FEW_BOXES = 2**20
_COARSE = 2.0**-10


def find_flip(question: SumQuestion, ways: Iterable[Way], budget: Budget) -> Outcome | None:
    # With derived axes, whether an input gives a point depends on the point, and threads may find any.
    jobs = 1 if question.pair.cells.derived else budget.jobs
    with closing(search_by_turns(question, ways, budget, jobs)) as turns:
        return next(filter(None, turns), None)


def search_by_turns(
    question: Question, ways: Iterable[Way | None], budget: Budget, jobs: Jobs
) -> Generator[Outcome | None, None, None]:
    """Evaluate both models in every box that `ways` leave open. Each tree is at one leaf there, so one point tells.

    It yields None every moment, and ends once all boxes are tried.
    """
    for sums in ways:
        budget.check()
        yield None
        if sums is None:
            continue
        with closing(candidates(sums, budget, jobs)) as batches:
            for points in batches:
                yield None if points is None else first_difference(question, points)


def settle_band(question: LabelQuestion, budget: Budget) -> Outcome:
    """Given that the labels agree outside the tie band, search the band with a fixed amount of work, if at all."""
    if question.spares_ties and not question.saturates and not may_tie_exactly(question):
        return Outcome(Verdict.EQUIVALENT, exact=False)
    if question.counts_alike:
        return Outcome(Verdict.EQUIVALENT)
    possible = next(question.flips(None), None) is not None
    outcome = probe_ties(question, budget, _GLANCE_ROUNDS) if possible else Outcome(Verdict.EQUIVALENT)
    if outcome is None and len(question.trees.test) <= _MOST_NODES_IN_BAND:
        if question.ties_at_cut and not question.has_sentinels:
            outcome = _within(budget, _WALK_STEPS, _walk_band, question)
        outcome = outcome or _within(budget, _SEARCH_STEPS, _search_band, question)
    if outcome and not (outcome.verdict is Verdict.EQUIVALENT and question.saturates):
        return outcome
    return probe_ties(question, budget, _PROBE_ROUNDS) or Outcome(Verdict.EQUIVALENT, exact=False)


def may_tie_exactly(question: SumQuestion) -> bool:
    """Whether exact ties are worth a search: they flip, all boxes are soon tried, or the leaves are round numbers."""
    if _label_at_zero(question, 0) != _label_at_zero(question, 1):
        return True
    left = question.sides[0]
    by_cells = float(np.log2(question.trees.grid.sizes).sum())
    by_leaves = float(np.log2((left.trees.lengths + 1) / 2).sum())
    if min(by_cells, by_leaves) <= math.log2(_FEW_BOXES):
        return True
    return not (left.model.entries.amount % _COARSE).any()


def _label_at_zero(question: SumQuestion, side: int) -> int:
    """How a model breaks the commonest tie, where no tree has a say."""
    model = question.sides[side].model
    assert model.rule is not None
    scores = np.zeros((1, len(model.base)))
    (label,) = model.rule(model.link(scores) if model.rule.after_link else scores)
    return int(question.pair.class_numbers[side][label])


def _within(
    budget: Budget, steps: int, attempt: Callable[[LabelQuestion, Budget], Outcome | None], question: LabelQuestion
) -> Outcome | None:
    """The outcome of an attempt that tries the whole band, or None if its steps do not suffice."""
    try:
        return attempt(question, budget.steps(steps)) or Outcome(Verdict.EQUIVALENT)
    except OutOfBudget:
        budget.check()  # What the clock cut short is unknown.
        return None


def _search_band(question: LabelQuestion, budget: Budget) -> Outcome | None:
    return find_flip(question, question.flips(None), budget)


def _walk_band(question: LabelQuestion, budget: Budget) -> Outcome | None:
    """Which leaves add up to a tie is a subset sum. No bound helps there, so the cheapest steps are the best."""
    batch: list[Array] = []
    for point in chain(near_ties(Box(question.trees.grid), question.trees, *question.left_totals()), [None]):
        if point is not None:
            batch.append(point)
            continue
        if batch and (found := first_difference(question, np.array(batch))):
            return found
        batch = []
        budget.check()
    return None
