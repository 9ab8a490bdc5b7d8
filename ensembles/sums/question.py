"""What the questions about sums, of scores and of labels, have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import cached_property
from typing import Self

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.space.arrays import Array
from ensembles.sums.alignment import Alignment
from ensembles.sums.side import Side
from ensembles.sums.terms import Terms

Way = list[Terms]
"""One way in which two models could differ: none of these sums is negative there."""


class SumQuestion(ABC):
    """A `Question` about two sums of trees. Engines bound the sums that `proofs` gives."""

    votes = None
    cancels = True
    has_band = False  # A proof leaves a band around ties open.
    wrapped = False  # It is about what comes out of a wrapper's link, which is no sum of trees.
    alignment: Alignment

    def __init__(self, pair: Pair, labels: bool) -> None:
        self.pair, self.trees = pair, pair.trees
        self.sides = Side.of(pair, 0, labels), Side.of(pair, 1, labels)

    def leaves(self, points: Array) -> list[Array]:
        return [side.leaves(points) for side in self.sides]

    def severity(self, points: Array) -> Array:
        return self.severity_at(self.leaves(points))

    def doubt(self, points: Array) -> str:
        return ""

    @property
    def twins(self) -> bool:
        """Whether both models do the very same arithmetic, so that even their rounding agrees."""
        return self.sides[0].model.rule == self.sides[1].model.rule and self.same_outputs

    @cached_property
    def same_outputs(self) -> bool:
        """`twins`, but for the label rule."""
        models = [side.model for side in self.sides]
        settings = [(m.scale, m.divisor, m.link, m.keys, m.opposite) for m in models]
        arrays = [
            [side.trees.test, side.values, m.first_output, m.base, numbers]
            + [getattr(m.arithmetic, entry.name) for entry in fields(m.arithmetic) if entry.name != "addends"]
            + [np.empty(0) if m.arithmetic.addends is None else m.arithmetic.addends[side.nodes]]
            for side, m, numbers in zip(self.sides, models, self.pair.class_numbers, strict=True)
        ]
        return settings[0] == settings[1] and all(map(np.array_equal, *arrays))

    @property
    def proved_gap(self) -> float | None:
        """A bound on the difference of the scores, if those are asked about."""
        return None

    @property
    @abstractmethod
    def noise(self) -> float:
        """How much of a difference does not count."""

    @abstractmethod
    def severity_at(self, leaves: list[Array]) -> Array:
        """`severity` at each model's own leaves."""

    @abstractmethod
    def proofs(self) -> Iterator[Iterable[Way]]:
        """Lists of ways. The models agree if, in any one list, no way has a point."""

    @abstractmethod
    def realigned(self, alignment: Alignment) -> Self:
        """The same question, whose sums come from another alignment."""

    @abstractmethod
    def certain_at(self, point: Array) -> tuple[list[Terms] | None, float | None]:
        """Sums that are all positive only where the models differ as at `point`, and the gap that they then keep."""
