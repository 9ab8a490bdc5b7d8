"""What the questions about sums, of scores and of labels, have in common."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from typing import Self

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.space.arrays import Array
from ensembles.additive import Additive
from ensembles.links import Link
from ensembles.sums.alignment import Alignment
from ensembles.sums.same_sums import same_sums
from ensembles.sums.side import Side
from ensembles.sums.terms import Terms

Way = list[Terms]
"""One way in which two models could differ: none of these sums is negative there."""


class Ties(Enum):
    """What becomes of a label that flips inside the tie band."""

    COUNT = auto()  # It is a difference like any other, and is searched for.
    SPARED = auto()  # If the band is a tolerance, none is searched for, but an engine that meets one reports it.
    IGNORED = auto()  # It has no severity, unless the exact sums tie.


class SumQuestion(ABC):
    """A `Question` about two sums of trees. Engines bound the sums that `proofs` gives."""

    votes = None
    cancels = True
    has_band = False  # A proof leaves a band around ties open.
    ties = Ties.COUNT
    wrapped = False
    alignment: Alignment

    def __init__(self, pair: Pair, labels: bool) -> None:
        self.pair, self.trees = pair, pair.trees
        self.sides = Side.of(pair, 0, labels), Side.of(pair, 1, labels)

    def leaves(self, points: Array) -> list[Array]:
        return [side.leaves(points) for side in self.sides]

    def severity(self, points: Array) -> Array:
        return self.counted_at(self.leaves(points))

    def counted_at(self, leaves: list[Array]) -> Array:
        """`severity` at each model's own leaves."""
        severity = self.severity_at(leaves)
        if self.ties is Ties.IGNORED and severity.any():
            return np.asarray(severity & ~(self.in_band(leaves) & ~self.tie_exactly(leaves)))
        return severity

    def with_ties(self, ties: Ties) -> Self:
        other = copy.copy(self)
        other.ties = ties
        return other

    @property
    def spares_ties(self) -> bool:
        return self.ties is not Ties.COUNT and self.band_is_tolerance

    @property
    def band_is_tolerance(self) -> bool:
        """Whether labels may flip inside the tie band, as scores may differ within the tolerance."""
        return False

    def in_band(self, leaves: list[Array]) -> Array:
        """The rows on which both models are within the band of a tie."""
        return np.zeros(leaves[0].shape[1], dtype=np.bool_)

    def tie_exactly(self, leaves: list[Array]) -> Array:
        """The rows on which a model's exact sums tie, so that its rule decides and not its rounding."""
        return np.zeros(leaves[0].shape[1], dtype=np.bool_)

    def doubt(self, points: Array) -> str:
        return ""

    @property
    def computes_alike(self) -> bool:
        """Whether both models do the very same arithmetic up to their labels, so that even their rounding agrees."""
        rules = [_rule_as_run(side.model) for side in self.sides]
        return rules[0] == rules[1] and self._same_sums

    @property
    def same_outputs(self) -> bool:
        """`computes_alike`, for the outputs."""
        models = [side.model for side in self.sides]
        left, right = ((_link_as_run(m), m.opposite, None if m.keys == m.classes else m.keys) for m in models)
        return left == right and self._same_sums

    @cached_property
    def _same_sums(self) -> bool:
        left, right = self.pair.class_numbers
        return np.array_equal(left, right) and same_sums(*self.sides)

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
        """How much the models differ at their own leaves, whatever becomes of `ties`."""

    @abstractmethod
    def proofs(self) -> Iterator[Iterable[Way]]:
        """Lists of ways. The models agree if, in any one list, no way has a point."""

    @abstractmethod
    def realigned(self, alignment: Alignment) -> Self:
        """The same question, whose sums come from another alignment."""

    @abstractmethod
    def certain_at(self, point: Array) -> tuple[list[Terms] | None, float | None]:
        """Sums that are all positive only where the models differ as at `point`, and the gap that they then keep."""


def _link_as_run(model: Additive) -> object:
    return model.link.as_run(len(model.base), model.arithmetic.float32, model.arithmetic.output32)


def _rule_as_run(model: Additive) -> object:
    """The label rule, and the steps between the raw scores and it."""
    if model.rule is None:
        return None
    steps = _link_as_run(model) if model.rule.after_link else Link().as_run(len(model.base), False)
    return replace(model.rule, after_link=False), steps
