"""The `algebra` engine on its own. `auto` takes its steps one by one."""

from typing import cast

from dtbdd.checkers.protocol import Engine, Outcome, Question, only_sums
from dtbdd.running.budget import Budget
from ensembles.engines.algebra import of_sums, of_votes
from ensembles.sums.question import SumQuestion


def run(question: Question, budget: Budget) -> Outcome:
    if question.votes:
        return of_votes.run(question.votes, budget)
    return of_sums.settle(of_sums.regrouped(cast(SumQuestion, question), budget), budget)


def objection(question: Question) -> str | None:
    if question.votes:
        return None if question.votes.weights is None else "it does not model the weights of a vote"
    return only_sums(question)


ENGINE = Engine("algebra", objection, run)
