"""`auto` for trees and votes: the cheap checks first, then `algebra`, then `walk` and `sat` side by side."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from dtbdd.checkers import walk
from dtbdd.checkers._walk import Walk
from dtbdd.checkers.brute import first_difference
from dtbdd.checkers.protocol import Engine, Outcome, Verdict, Votes, only_votes
from dtbdd.running.budget import Budget, OutOfBudget
from ensembles.engines import sat
from ensembles.engines.algebra.of_votes import Counts
from ensembles.engines.members import sort_members

_Turn = tuple[str, Callable[[Votes, Budget], Outcome], float]  # A name, an attempt and its seconds.

_UNDECIDED = Outcome(Verdict.UNKNOWN, reason="the time ran out")
_GLANCE_SECONDS = 0.02
_PAIR_SECONDS_PER_NODE = 1e-6
_ALGEBRA_SHARE = 0.4
_PROBE_POINTS = 1024
_PROBE_CELLS = 2**20


def run(question: Votes, budget: Budget) -> Outcome:
    walking = partial(_walk_on, walk.start(question))  # Every turn takes up where the last one stopped.
    # Two trees are nearly always a matter for `walk`, so it gets long turns before any process is started.
    pair_seconds = _PAIR_SECONDS_PER_NODE * len(question.label) if question.is_pair else 0.0
    turns: list[_Turn] = [("walk", walking, _GLANCE_SECONDS + pair_seconds)]
    if outcome := _take_turns(turns, question, budget):
        return outcome
    members = sort_members(question)
    if not members.left and not members.right:
        return Outcome(Verdict.EQUIVALENT, engine="cancel")
    if members.shared and len(members.left) == len(members.right) == 1:  # One edited member leaves nothing to regroup.
        return _take_turns([("sat", sat.run_briefly, 0.08)], question, budget) or _race(question, walking, budget)
    if outcome := _take_turns([("probe", _probe, 0.05)], question, budget):
        return outcome
    if question.is_pair:
        turns = [("walk", walking, 1.5), ("sat", sat.run_briefly, 0.08), ("walk", walking, 0.15)]
        return _take_turns(turns, question, budget) or _race(question, walking, budget)

    counts = Counts(question)
    share = _ALGEBRA_SHARE * budget.remaining
    if outcome := _take_turns([("algebra", partial(_cancel_groups, counts), share)], question, budget):
        return outcome
    # Groups with equal counts become shared members, which `sat` encodes once.
    shared = counts.with_shared_members()
    turns = [
        ("sat", sat.run_briefly, 0.08),
        ("algebra", partial(_find_flip, counts), 0.5),
        ("walk", walking, 0.05),
        ("algebra", partial(_cancel_rest, counts), share),
    ]
    return _take_turns(turns, shared, budget) or _race(shared, walking, budget)


def _take_turns(turns: list[_Turn], question: Votes, budget: Budget) -> Outcome | None:
    for name, attempt, seconds in turns:
        outcome = Engine(name, only_votes, attempt).decide(question, budget.part(seconds))
        if outcome.verdict is not Verdict.UNKNOWN:
            return outcome
        budget.check()
    return None


def _cancel_groups(counts: Counts, question: Votes, budget: Budget) -> Outcome:
    counts.cancel_groups(budget)
    return _UNDECIDED if counts.open.any() else Outcome(Verdict.EQUIVALENT)


def _cancel_rest(counts: Counts, question: Votes, budget: Budget) -> Outcome:
    counts.cancel_rest(budget)
    return _UNDECIDED if counts.open.any() else Outcome(Verdict.EQUIVALENT)


def _find_flip(counts: Counts, question: Votes, budget: Budget) -> Outcome:
    return counts.find_flip(budget) or _UNDECIDED


def _walk_on(state: Walk, question: Votes, budget: Budget) -> Outcome:
    box = next(walk.finds(state, budget), None)
    return Outcome(Verdict.EQUIVALENT) if box is None else Outcome(Verdict.DIFFERENT, box.point())


def _probe(question: Votes, budget: Budget) -> Outcome:
    """Try random points: models that were trained apart differ on a good share of them."""
    generator, grid = np.random.default_rng(0), question.grid
    batch = max(1, min(_PROBE_POINTS // 4, _PROBE_CELLS // (grid.axes + len(question.trees.roots))))
    for _ in range(0, _PROBE_POINTS, batch):
        budget.check()
        if found := first_difference(question, grid.random_points(batch, generator)):
            return found
    return _UNDECIDED


def _race(question: Votes, walking: Callable[[Votes, Budget], Outcome], budget: Budget) -> Outcome:
    """`sat` in a worker, while `walk` goes on here. Neither starts over, so the loser costs at most half the time."""
    from dtbdd.running.isolation import Job, WorkerError

    budget.report("walk and sat")
    with contextlib.suppress(WorkerError), Job(budget, sat.decide, question) as job:
        while not job.finished:
            budget.check()
            with contextlib.suppress(OutOfBudget):
                return replace(walking(question, budget.part(_GLANCE_SECONDS)), engine="walk")
        return replace(job.result(), engine="sat")
    return replace(walking(question, budget), engine="walk")
