"""The default engine: the others take turns, the cheapest first, until one decides."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

from dtbdd.checkers import brute, walk
from dtbdd.checkers._walk import Walk
from dtbdd.checkers.protocol import Engine, Outcome, Question, Verdict, Votes, attempt, is_of_diagrams
from dtbdd.reasons import Reason
from dtbdd.running.budget import Budget
from ensembles.engines.members import sort_members
from ensembles.engines.sat import engine as sat

if TYPE_CHECKING:
    from ensembles.sums.labels import LabelQuestion
    from ensembles.sums.question import SumQuestion

_GLANCE_SECONDS = 0.002
_PAIR_SECONDS, _PAIR_SECONDS_PER_NODE = 0.02, 1e-6
_ALGEBRA_SHARE = 0.4
_RULES_SECONDS = 1.0
_WALK_STEPS = 500_000


class _Turn(NamedTuple):
    """A turn that is cut short only hands over to the next, so its seconds cannot change a verdict."""

    name: str
    run: Callable[[Budget], Outcome | None]
    budget: Budget


def run(question: Question, budget: Budget) -> Outcome:
    if getattr(question, "has_rules", False):
        return _for_rules(question, budget)
    if is_of_diagrams(question):
        from dtbdd.checkers import bdd

        return attempt("bdd", partial(bdd.run_dd, True, question), budget)
    votes, tried, last = question.votes, list[Outcome](), Outcome(Verdict.UNKNOWN, reason=Reason.TIME)
    for turn in _for_votes(votes, budget) if votes else _for_sums(cast("SumQuestion", question), budget, tried):
        tried.append(attempt(*turn))
        if tried[-1].verdict is not Verdict.UNKNOWN:
            return tried[-1]
        last = tried[-1] if turn.budget is budget else last
        if budget.expired:
            if last.reason is not Reason.MEMORY:
                last = replace(last, reason=Reason.TIME)
            break
    return replace(last, gap=min((outcome.gap for outcome in tried if outcome.gap is not None), default=None))


def _for_rules(question: Question, budget: Budget) -> Outcome:
    """A solver suits unrelated rules, and a BDD suits bands on a sum of points."""
    from dtbdd.checkers import bdd

    solve = partial(sat.run_on_rules, question)
    outcome = attempt("sat", solve, budget.part(_RULES_SECONDS))
    if outcome.verdict is Verdict.UNKNOWN:
        outcome = attempt("bdd", partial(bdd.run_dd, True, question), budget.part(budget.remaining / 3))
    return attempt("sat", solve, budget) if outcome.verdict is Verdict.UNKNOWN else outcome


def _for_sums(question: "SumQuestion", budget: Budget, tried: list[Outcome]) -> Iterator[_Turn]:
    from ensembles.engines import align
    from ensembles.engines.probe import probe

    if question.spares_ties and not question.wrapped:  # A faithful export needs no more than this.
        yield _Turn("align", partial(align.run, question), budget)
    yield _Turn("probe", partial(probe, question), budget)
    if question.wrapped:
        yield _Turn("align", partial(align.run, question), budget)
    if not question.cancels:
        yield _Turn("walk", partial(walk.run, question), budget)
        return
    if question.has_band and not question.pair.cells.derived:
        from ensembles.engines.boundary import flip_of_sums

        yield _Turn("probe", partial(flip_of_sums, cast("LabelQuestion", question)), budget)
    yield _Turn("align", partial(align.run, question), budget)
    from ensembles.engines import search
    from ensembles.engines.algebra import of_sums

    share = budget.part(_ALGEBRA_SHARE * budget.remaining)
    regrouped = of_sums.regrouped(question, share)
    yield _Turn("algebra", partial(of_sums.settle, regrouped), share)
    if tried[-1].gap is not None and _trees(regrouped) < _trees(question):  # Only what is in no group needs a search.
        yield _Turn("search", partial(search.run, regrouped), budget)
    yield _Turn("search", partial(search.run, question), budget)
    # The search gave up on a gap within rounding of the tolerance, which exact arithmetic box by box can settle.
    yield _Turn("walk", partial(walk.run, question), budget.steps(_WALK_STEPS))


def _trees(question: "SumQuestion") -> int:
    return sum(len(terms.trees.roots) for way in next(question.proofs()) for terms in way)


def _for_votes(question: Votes, budget: Budget) -> Iterator[_Turn]:
    walking = partial(_walk_on, walk.start(question))  # Every turn takes up where the last one stopped.
    # Two trees are nearly always a matter for `walk`, so it gets long turns before any process is started.
    pair_seconds = _PAIR_SECONDS + _PAIR_SECONDS_PER_NODE * len(question.label)
    yield _Turn("walk", walking, budget.part(pair_seconds if question.is_pair else _GLANCE_SECONDS))
    members = sort_members(question)
    if not members.left and not members.right:
        yield _Turn("cancel", lambda budget: Outcome(Verdict.EQUIVALENT), budget)
    if question.weights is not None:
        from ensembles.engines import diagram

        yield _Turn("probe", partial(brute.try_at_random, question), budget.part(0.05))
        yield _Turn("sat", partial(sat.run_briefly, question), budget.part(0.08))
        yield _Turn("diagram", partial(diagram.run, question), budget.part(min(1.0, budget.remaining / 4)))
    elif members.shared and len(members.left) == len(members.right) == 1:  # One edit leaves nothing to regroup.
        yield from _for_edits(question, budget)
        yield _Turn("walk", walking, budget.part(3 * _GLANCE_SECONDS))
        yield _Turn("sat", partial(sat.run_briefly, question), budget.part(0.03))
        yield _Turn("walk", walking, budget.part(0.04))
    else:
        yield _Turn("probe", partial(brute.try_at_random, question), budget.part(0.05))
        if question.is_pair:
            yield _Turn("walk", walking, budget.part(1.5))
            yield _Turn("sat", partial(sat.run_briefly, question), budget.part(0.08))
            yield _Turn("walk", walking, budget.part(0.15))
        else:
            from ensembles.engines.algebra.of_votes import Counts

            counts, share = Counts(question), _ALGEBRA_SHARE * budget.remaining
            if not counts.look_equal:
                yield from _for_edits(question, budget)
            yield _Turn("algebra", counts.cancel_groups, budget.part(share))
            question = counts.with_shared_members()  # Groups with equal counts, which `sat` encodes once.
            yield _Turn("sat", partial(sat.run_briefly, question), budget.part(0.08))
            yield _Turn("algebra", counts.find_flip, budget.part(0.5))
            yield _Turn("walk", walking, budget.part(0.05))
            yield _Turn("algebra", counts.cancel_rest, budget.part(share))
    from ensembles.engines.race import race

    yield _Turn("walk, search and sat", partial(race, question, walking), budget)


def _for_edits(question: Votes, budget: Budget) -> Iterator[_Turn]:
    from ensembles.engines import boundary
    from ensembles.engines.changes import Changes

    changes = Changes(question)
    if not changes.changed.any():
        yield _Turn("algebra", lambda budget: Outcome(Verdict.EQUIVALENT), budget)
    boxes = boundary.drawn_leaves(changes.trees, changes.changed)
    yield _Turn("probe", lambda budget: boundary.of_votes(question, boxes).look(budget), budget)


def _walk_on(state: Walk, budget: Budget) -> Outcome:
    box = next(walk.finds(state, budget), None)
    return Outcome(Verdict.EQUIVALENT) if box is None else Outcome(Verdict.DIFFERENT, box.point())


ENGINE = Engine("auto", lambda question: None, run)
