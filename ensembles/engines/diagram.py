"""The `diagram` engine: one multi-valued diagram of both models, which needs no package and no worker."""

from typing import cast

from dtbdd.checkers.brute import try_all, try_at_random
from dtbdd.checkers.protocol import Engine, Outcome, Question, Verdict
from dtbdd.diagrams.building import DiagramTooLargeError, build, chosen_order
from dtbdd.running.budget import Budget
from ensembles.diagrams.difference import DIFFER, Difference, members_of
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.linked import LinkedLabels
from ensembles.sums.question import SumQuestion

_MOST_NODES = 2_000_000
_MOST_NODES_FOR_SCORES = 100_000  # Each outcome is then evaluated.
_POINTS_PER_BATCH = 512


def run(question: Question, budget: Budget) -> Outcome:
    try:
        if question.votes:
            return _of_labels(question, Difference.of_votes(question.votes), budget)
        return _of_sums(cast(SumQuestion, question), budget)
    except DiagramTooLargeError as error:
        return try_at_random(question, budget) or Outcome(Verdict.UNKNOWN, reason=str(error))


def _of_labels(question: Question, difference: Difference, budget: Budget) -> Outcome:
    diagram = difference.diagram(budget, _MOST_NODES)
    if DIFFER not in diagram.outcomes:
        return Outcome(Verdict.EQUIVALENT)
    return Outcome(Verdict.DIFFERENT, diagram.examples()[diagram.outcomes.index(DIFFER)])


def _of_sums(question: SumQuestion, budget: Budget) -> Outcome:
    if found := try_at_random(question, budget):
        return found
    if type(question) in (LabelQuestion, LinkedLabels):
        outcome = _of_labels(question, Difference.of_labels(question.pair), budget)
        if outcome.point is None or question.severity(outcome.point[None])[0]:
            return outcome
    # Scores, or labels whose flips count only outside a band: one point for each thing that the trees can add up to.
    tallies, order = [members.by_score() for members in members_of(question.pair)], chosen_order(question.trees)
    diagram = build(question.trees, tallies, order, budget.check, join=None, most_nodes=_MOST_NODES_FOR_SCORES)
    points = diagram.examples()
    batches = (points[start : start + _POINTS_PER_BATCH] for start in range(0, len(points), _POINTS_PER_BATCH))
    return try_all(question, batches, budget)


ENGINE = Engine("diagram", lambda question: None, run)
