"""For equal sums in different shapes. Fingerprints find witnesses and groups that cancel; exact arithmetic proves."""

from typing import Any

from dtbdd.checkers.budget import Budget
from dtbdd.checkers.protocol import Engine, Outcome, Question, Votes
from ensembles.engines import algebra_sums, algebra_votes, align


def objection(question: Question) -> str | None:
    return None if isinstance(question, Votes) else align.objection(question)


def run(question: Any, budget: Budget) -> Outcome:
    return (algebra_votes.run if isinstance(question, Votes) else algebra_sums.run)(question, budget)


ENGINE = Engine("algebra", objection, run)
