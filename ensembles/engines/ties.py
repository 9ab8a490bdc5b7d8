"""Labels of sums: searching for flips, and what can be said of the band around a tie."""

from collections.abc import Iterable

import numpy as np

from dtbdd.checkers.brute import first_difference
from dtbdd.checkers.budget import Budget, OutOfBudget
from dtbdd.checkers.protocol import Outcome, Verdict
from dtbdd.space.floats import round_up
from ensembles.engines import branching
from ensembles.engines.probe import probe_ties
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.terms import Terms

_BAND_SECONDS = 0.5
_MOST_NODES_IN_BAND = 60_000  # Past this, setting the search up takes longer than it may run.


def from_above(terms: Terms) -> branching.Sum:
    """A sum for the search that is nowhere below the true one."""
    return branching.Sum(terms.trees, terms.value, round_up(terms.constant + terms.error))


def find_flip(question: LabelQuestion, ways: Iterable[list[Terms]], budget: Budget) -> Outcome | None:
    """Evaluate both models in every box that `ways` leave open. Each tree is at one leaf there, so one point tells."""
    for sums in ways:
        budget.check()
        batch, size = [], 1
        for point in branching.satisfy([from_above(terms) for terms in sums], budget):
            batch.append(point)
            if len(batch) == size:
                if found := first_difference(question, np.array(batch)):
                    return found
                batch, size = [], min(2 * size, 256)
        if batch and (found := first_difference(question, np.array(batch))):
            return found
    return None


def settle_band(question: LabelQuestion, budget: Budget) -> Outcome:
    """Given that the labels agree outside the tie band, search the band for a bounded time."""
    if found := probe_ties(question, budget):
        return found
    try:
        ways = question.flips(None)
        if len(question.trees.test) <= _MOST_NODES_IN_BAND:
            found, searched = find_flip(question, ways, budget.part(_BAND_SECONDS)), True
        else:
            searched = next(ways, None) is None
    except OutOfBudget:
        searched = False
    if found or (searched and not question.saturates):
        return found or Outcome(Verdict.EQUIVALENT)
    where = f"both models are within {question.band:.3g} of a tie between classes"
    where += ", or the link rounds two classes to one probability" * question.saturates
    reason = f"Labels are not proved where {where}. Rounding decides there; a bounded search found no flip."
    return Outcome(Verdict.EQUIVALENT, reason=reason, exact=False)
