"""Trees, votes and formulas compared as BDDs: in dd (on CUDD where it imports) or in pyeda."""

import importlib.util
from functools import partial
from typing import Any

from dtbdd.checkers.protocol import Engine, Outcome, Question, Verdict, Votes, is_of_diagrams, only_votes
from dtbdd.diagrams.managers import DdManager, ManagerFactory, PyedaManager, TooLargeError
from dtbdd.running.budget import Budget

# Node budgets for two trees and for votes. Splitting makes trees small quickly, so for them it pays to split early.
_CUDD_NODES = 20_000, 1_000_000
_PYTHON_NODES = 5_000, 200_000
_PYEDA_NODES = 40, 200  # pyeda keeps no table of results, so its time follows the paths of a BDD, not its nodes.


def decide(question: Votes, factory: ManagerFactory, most_nodes: int) -> Outcome:
    """The comparison itself, in this process and with no time limit."""
    from dtbdd.diagrams.by_region import find_difference
    from dtbdd.trees.nested import PlainSpace

    space = PlainSpace(question.trees.grid)
    trees = space.unfold(question.trees, question.label)
    try:
        region = find_difference(space, trees, question.left_members, factory, most_nodes, question.listed_weights)
    except TooLargeError as error:
        return Outcome(Verdict.UNKNOWN, reason=str(error))
    return Outcome(Verdict.EQUIVALENT) if region is None else Outcome(Verdict.DIFFERENT, space.point(region))


def _run(factory: ManagerFactory, node_budgets: tuple[int, int], question: Votes, budget: Budget) -> Outcome:
    from dtbdd.running.isolation import isolated

    return isolated(budget, decide, question, factory, node_budgets[0 if question.is_pair else 1])


def run_dd(cudd: bool, question: Any, budget: Budget) -> Outcome:
    if is_of_diagrams(question):
        from dtbdd.checkers import on_diagrams

        return on_diagrams.run(question, budget, cudd)
    return _run(partial(DdManager, cudd=cudd), _CUDD_NODES if cudd else _PYTHON_NODES, question, budget)


def _unless_pyeda(question: Question) -> str | None:
    if importlib.util.find_spec("pyeda") is None:
        return "needs pyeda: install dtbdd[eda]"
    return only_votes(question)


PYEDA_ENGINE = Engine("pyeda", _unless_pyeda, partial(_run, PyedaManager, _PYEDA_NODES))
