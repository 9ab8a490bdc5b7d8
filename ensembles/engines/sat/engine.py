"""The `sat` engine: ask CaDiCaL for a point where two votes differ."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

from dtbdd.checkers.protocol import Engine, Outcome, Verdict, Votes, only_votes
from dtbdd.errors import require
from dtbdd.reasons import Reason
from dtbdd.running.budget import Budget, OutOfBudget

# CaDiCaL cannot be stopped, but a slice of conflicts on a formula this small takes a few hundredths of a second.
_SMALL_NODES = 30_000
_SMALL_BALLOTS = 1_000
_SMALL_CELLS = 50_000
_SLICE_CONFLICTS = 500
_IN_PROCESS_SECONDS = 0.5


def run(question: Votes, budget: Budget) -> Outcome:
    outcome = run_briefly(question, budget.part(_IN_PROCESS_SECONDS))
    if outcome.verdict is not Verdict.UNKNOWN:
        return outcome
    from dtbdd.running.isolation import isolated

    return isolated(budget, decide, question)


def run_briefly(question: Votes, budget: Budget) -> Outcome:
    """Try in this process, in slices. Unknown at once if the formula is not small."""
    if not _is_small(question):
        return Outcome(Verdict.UNKNOWN, reason="the formula is too large to solve in this process")
    with contextlib.suppress(OutOfBudget):
        budget.check()
        return _decide(question, partial(_solve_in_slices, budget))
    return Outcome(Verdict.UNKNOWN, reason=Reason.TIME)


def run_on_rules(question: Any, budget: Budget) -> Outcome:
    """For a `DiagramQuestion`. No order of a BDD suits unrelated rules on numbers, and a solver needs none."""
    from ensembles.engines.sat.circuits import encode_circuits
    from ensembles.engines.sat.clauses import Clauses

    with require("pysat.solvers", "the sat engine", "python-sat").Cadical195() as solver:
        encoding = encode_circuits(question, Clauses(solver.add_clause))
        if _solve_in_slices(budget, solver, []):
            return Outcome(Verdict.DIFFERENT, encoding.point(solver.get_model()))
    return Outcome(Verdict.EQUIVALENT)


def _solve_in_slices(budget: Budget, solver: Any, assumptions: list[int]) -> bool:
    from concurrent.futures import ThreadPoolExecutor

    # On the main thread python-sat takes over Ctrl-C, and leaves the solver broken when it comes.
    with ThreadPoolExecutor(1) as thread:
        while True:
            budget.check()
            solver.conf_budget(_SLICE_CONFLICTS)
            satisfiable = thread.submit(solver.solve_limited, assumptions).result()
            if satisfiable is not None:
                return satisfiable


def decide(question: Votes) -> Outcome:
    """The whole comparison, in this process and with no time limit."""
    return _decide(question, lambda solver, assumptions: solver.solve(assumptions))


def _decide(question: Votes, solve: Callable[[Any, list[int]], bool]) -> Outcome:
    from ensembles.engines.sat.clauses import Clauses
    from ensembles.engines.sat.vote_encoding import Encoding

    with require("pysat.solvers", "the sat engine", "python-sat").Cadical195() as solver:
        encoding = Encoding(question, Clauses(solver.add_clause))
        for assumptions in encoding.cases:
            if solve(solver, assumptions) is not False:
                return Outcome(Verdict.DIFFERENT, encoding.point(solver.get_model()))
    return Outcome(Verdict.EQUIVALENT)


def _is_small(question: Votes) -> bool:
    trees, grid = question.trees, question.trees.grid
    return (
        len(trees.test) <= _SMALL_NODES
        and len(trees.roots) * question.classes <= _SMALL_BALLOTS
        and grid.loose[grid.test_axis].sum() <= _SMALL_CELLS
    )


ENGINE = Engine("sat", only_votes, run)
