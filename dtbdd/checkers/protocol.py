"""What engines are asked, and how they answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Protocol

import numpy as np

from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.grid import Grid
from dtbdd.trees.cell_trees import CellTrees


class Verdict(StrEnum):
    EQUIVALENT = "equivalent"
    DIFFERENT = "different"
    UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class Outcome:
    """An engine's answer. A point comes with DIFFERENT, and a reason with UNKNOWN."""

    verdict: Verdict
    point: Array | None = None
    reason: str = ""
    engine: str = ""  # Who answered; `Engine.decide` fills it in.
    exact: bool = True  # False if labels were proved equal only outside a tie band, which `reason` describes.
    gap: float | None = None  # A proved bound on the difference of the scores.


class Question(Protocol):
    """Is there a point of the grid where two models differ?"""

    @property
    def trees(self) -> CellTrees: ...

    def differs(self, points: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class Votes:
    """Do the first `left_members` trees elect the same label as the rest? A tie goes to the lowest label.

    A single tree is a vote of one. Its scores are asked about in the same way, each distinct score being a label.
    """

    trees: CellTrees
    label: Array  # Per node, from 0 to classes - 1.
    left_members: int
    classes: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", frozen(self.label, np.int32))

    @property
    def grid(self) -> Grid:
        return self.trees.grid

    @property
    def is_pair(self) -> bool:
        return len(self.trees.roots) == 2

    def differs(self, points: Array) -> Array:
        labels = self.label[self.trees.leaves(points)]
        return _elected(labels[: self.left_members]) != _elected(labels[self.left_members :])


def _elected(labels: Array) -> Array:
    """The winner of each column of votes."""
    if len(labels) == 1:
        return labels[0]
    ranked, place = np.sort(labels, axis=0), np.arange(len(labels))[:, None]
    run_start = np.maximum.accumulate(np.where(np.diff(ranked, axis=0, prepend=-1) != 0, place, 0), axis=0)
    return ranked[(place - run_start).argmax(axis=0), np.arange(labels.shape[1])]


@dataclass(frozen=True)
class Engine:
    """A way to answer questions. `objection` says why it does not apply to one, or gives None if it does."""

    name: str
    objection: Callable[[Any], str | None]
    run: Callable[[Any, Budget], Outcome]

    def decide(self, question: Question, budget: Budget) -> Outcome:
        """Run the engine. Running out of time or memory is an unknown verdict."""
        budget.report(self.name)
        try:
            outcome = self.run(question, budget)
        except OutOfBudget as error:
            outcome = Outcome(Verdict.UNKNOWN, reason=str(error) or "the time ran out")
        except MemoryError:
            outcome = Outcome(Verdict.UNKNOWN, reason="the memory ran out")
        return outcome if outcome.engine else replace(outcome, engine=self.name)


def only_votes(question: Question) -> str | None:
    return (
        None if isinstance(question, Votes) else "it compares trees and votes exactly, not sums or within a tolerance"
    )


def only_trees(question: Question) -> str | None:
    return None if isinstance(question, Votes) and question.is_pair else "it compares two single trees exactly"
