"""For equal sums in different shapes. Fingerprints find witnesses and groups that cancel; exact arithmetic proves."""

from typing import Any

from dtbdd.checkers.protocol import Engine, Outcome, Question, Votes
from dtbdd.running.budget import Budget
from ensembles.engines import align
from ensembles.engines.algebra import of_sums, of_votes


def objection(question: Question) -> str | None:
    return None if isinstance(question, Votes) else align.objection(question)


def run(question: Any, budget: Budget) -> Outcome:
    return (of_votes.run if isinstance(question, Votes) else of_sums.run)(question, budget)


ENGINE = Engine("algebra", objection, run)
