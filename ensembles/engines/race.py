"""The last step of `auto` for votes: `sat` in a worker, while the other engines take turns here.

None of them starts over, and any answer is the answer, so the clock only decides who gives it.
"""

import contextlib
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace

from dtbdd.checkers.protocol import Outcome, Verdict, Votes
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.running.isolation import Job, WorkerError
from ensembles.engines.sat import engine as sat

Turns = Generator[Outcome | None, None, None]
"""Yields None every moment, until it has an answer. It ends if it gives up."""

_TURN_SECONDS = 0.02
_FEW_MEMBERS = 16  # Of both sides. Past this, `walk` seldom wins.
_SMALL_SHARE = 0.125
_MOST_SEARCHED = 10_000_000  # Nodes times classes.


@dataclass
class _Runner:
    name: str
    turns: Turns
    share: float
    seconds: float = 0.0


def race(question: Votes, walking: Callable[[Budget], Outcome], budget: Budget) -> Outcome:
    few = len(question.trees.roots) <= _FEW_MEMBERS
    runners = [_Runner("walk", _walk(walking, budget), 1.0 if few else _SMALL_SHARE)]
    if not question.is_pair and question.weights is None:  # These two count heads.
        runners.append(_Runner("probe", _probe(question, budget), _SMALL_SHARE))
        if question.classes * len(question.label) <= _MOST_SEARCHED:
            runners.append(_Runner("search", _search(question, budget), 1.0))
    with contextlib.ExitStack() as stack:
        for runner in runners:
            stack.callback(runner.turns.close)
        with contextlib.suppress(WorkerError), Job(budget, sat.decide, question) as job:
            while not job.finished:
                if outcome := _next_turn(runners, budget):
                    return outcome
            return replace(job.result(), engine="sat")
        while not (outcome := _next_turn(runners, budget)):
            pass
        return outcome


def _next_turn(runners: list[_Runner], budget: Budget) -> Outcome | None:
    """It goes to whoever is furthest behind its share of the time."""
    budget.check()
    runner, start = min(runners, key=lambda runner: runner.seconds / runner.share), time.monotonic()
    try:
        outcome = next(runner.turns)
    except StopIteration:
        runners.remove(runner)
        return None
    runner.seconds += time.monotonic() - start
    return outcome and replace(outcome, engine=runner.name)


def _walk(walking: Callable[[Budget], Outcome], budget: Budget) -> Turns:
    while True:
        try:
            yield walking(budget.part(_TURN_SECONDS))
        except OutOfBudget:
            yield None


def _probe(question: Votes, budget: Budget) -> Turns:
    from ensembles.engines import boundary
    from ensembles.engines.changes import Changes

    changes = Changes(question)
    walks = boundary.of_votes(question, boundary.drawn_leaves(changes.trees, changes.changed, seed=1), seed=1)
    while True:
        yield walks.walk(budget)


def _search(question: Votes, budget: Budget) -> Turns:
    from ensembles.engines.changes import Changes
    from ensembles.engines.ties import search_by_turns

    with contextlib.suppress(OutOfBudget, MemoryError):  # The others need less memory.
        yield from search_by_turns(question, Changes(question).ways(), budget, budget.jobs)
        yield Outcome(Verdict.EQUIVALENT)
