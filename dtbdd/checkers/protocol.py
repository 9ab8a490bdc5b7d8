"""What engines are asked, and how they answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Generic, Protocol, TypeVar, cast

import numpy as np

from dtbdd.diagrams.tally import elected
from dtbdd.reasons import Reason
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.grid import Grid
from dtbdd.trees.cell_trees import CellTrees


class Verdict(StrEnum):
    """The answer of a comparison. Each member equals its lower-case name, as in `result.verdict == "different"`.

    EQUIVALENT is proved for every input in scope. DIFFERENT comes with a witness. UNKNOWN is neither, and the
    result's `reason` says why.
    """

    EQUIVALENT = "equivalent"
    DIFFERENT = "different"
    UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class Outcome:
    """An engine's answer. A point comes with DIFFERENT, and a reason with UNKNOWN."""

    verdict: Verdict
    point: Array | None = None
    reason: str = ""  # A `Reason`, if code has to know which.
    engine: str = ""  # Who answered; `attempt` fills it in.
    exact: bool = True  # False if labels were proved equal only outside the tie band.
    gap: float | None = None  # A proved bound on the difference of the scores.


class Question(Protocol):
    """Is there a point of the grid where two models differ? Asking changes nothing."""

    @property
    def trees(self) -> CellTrees: ...

    @property
    def votes(self) -> "Votes | None":
        """The question as one of exact votes, if it is that."""

    @property
    def cancels(self) -> bool:
        """Whether it is a `SumQuestion` in which one model's trees can be taken off the other's."""

    @property
    def wrapped(self) -> bool:
        """Whether it is a `SumQuestion` about what comes out of a wrapper's link, which is no sum of trees."""

    def severity(self, points: Array) -> Array:
        """For each point, how much the models differ there: zero or false if they are not shown to."""

    def doubt(self, points: Array) -> str:
        """Why some of these points, none of which differs, is not shown to agree either; or ""."""


@dataclass(frozen=True, eq=False)
class Votes:
    """Do the first `left_members` trees elect the same label as the rest? A tie goes to the lowest label.

    A single tree is a vote of one. Its scores are asked about in the same way, each distinct score being a label.
    """

    trees: CellTrees
    label: Array  # Per node, from 0 to classes - 1.
    left_members: int
    classes: int
    weights: Array | None = None  # A whole number per tree, unless all count alike. An engine models them or objects.
    cancels = wrapped = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", frozen(self.label, np.int32))

    @property
    def grid(self) -> Grid:
        return self.trees.grid

    @property
    def is_pair(self) -> bool:
        return len(self.trees.roots) == 2

    @property
    def votes(self) -> "Votes":
        return self

    @property
    def listed_weights(self) -> list[int] | None:
        return None if self.weights is None else self.weights.tolist()

    def weights_of(self, members: range) -> Array | None:
        return None if self.weights is None else self.weights[members.start : members.stop]

    def doubt(self, points: Array) -> str:
        return ""

    def severity(self, points: Array) -> Array:
        labels = self.label[self.trees.leaves(points)]
        sides = range(self.left_members), range(self.left_members, len(labels))
        left, right = (elected(labels[own.start : own.stop], self.weights_of(own)) for own in sides)
        return np.asarray(left != right)


_Asked = TypeVar("_Asked", bound=Question)


@dataclass(frozen=True)
class Engine(Generic[_Asked]):
    """A way to answer questions. `objection` says why it does not apply to one, or gives None if `run` takes it."""

    name: str
    objection: Callable[[Question], str | None]
    run: Callable[[_Asked, Budget], Outcome]
    as_sums: bool = False  # It is to be asked about trees and votes as sums.

    def decide(self, question: Question, budget: Budget) -> Outcome:
        return attempt(self.name, partial(self.run, cast(_Asked, question)), budget)


def attempt(name: str, run: Callable[[Budget], Outcome | None], budget: Budget) -> Outcome:
    """What `run` finds. Finding nothing, or running out of time or memory, is an unknown verdict."""
    budget.report(name)
    try:
        with budget.watching():
            outcome = run(budget) or Outcome(Verdict.UNKNOWN, reason=Reason.TIME)
    except OutOfBudget as error:
        outcome = Outcome(Verdict.UNKNOWN, reason=error.reason)
    except MemoryError:
        outcome = Outcome(Verdict.UNKNOWN, reason=Reason.MEMORY)
    return outcome if outcome.engine else replace(outcome, engine=name)


def is_of_diagrams(question: Question) -> bool:
    """Whether one side is a formula or a BDD that has not been made a tree."""
    return getattr(question, "on_diagrams", False)


def only_votes(question: Question) -> str | None:
    return None if question.votes else "it compares trees and votes exactly, not sums or within a tolerance"


def only_trees(question: Question) -> str | None:
    return None if question.votes and question.votes.is_pair else "it compares two single trees exactly"


def only_sums(question: Question) -> str | None:
    if question.votes:
        return "it compares sums of trees"
    return None if question.cancels else "it needs both models to have the same link, and no wrapper's"
