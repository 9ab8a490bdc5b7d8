"""The diagram of where two models differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.checkers.protocol import Votes
from dtbdd.diagrams.building import MOST_BYTES, Beam, build, chosen_order
from dtbdd.diagrams.diagram import Diagram, Weights
from dtbdd.diagrams.narrow_order import narrow_order
from dtbdd.diagrams.tally import Tally, of_vote
from dtbdd.running.budget import Budget
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees
from ensembles.diagrams.tallies import Members

AGREE, DIFFER, OPEN = range(3)
_NO_LABEL = -1


def members_of(pair: Pair) -> list[Members]:
    left, right = pair.models
    return [Members(left, pair.trees), Members(right, pair.trees, pair.left_members, len(left.nodes))]


@dataclass(frozen=True, eq=False)
class Difference:
    """Two tallies, and for each the common numbers of its outcomes."""

    trees: CellTrees
    tallies: Sequence[Tally]
    numbers: Sequence[Array]

    @classmethod
    def of_labels(cls, pair: Pair) -> "Difference":
        """Where a model has no label, the two do not differ."""
        tallies = [members.by_label() for members in members_of(pair)]
        return cls(pair.trees, tallies, [np.append(numbers, _NO_LABEL) for numbers in pair.class_numbers])

    @classmethod
    def of_votes(cls, votes: Votes) -> "Difference":
        sides = range(votes.left_members), range(votes.left_members, len(votes.trees.roots))
        tallies = [of_vote(votes.trees, own, votes.label, votes.weights_of(own)) for own in sides]
        return cls(votes.trees, tallies, [np.arange(votes.classes)] * 2)

    def diagram(self, budget: Budget, most_nodes: int | None = None, most_bytes: int = MOST_BYTES) -> Diagram:
        """With the outcomes AGREE and DIFFER."""
        return self._built(narrow_order(self.trees), budget, most_nodes=most_nodes, most_bytes=most_bytes)

    def possible_part(self, weights: Weights, budget: Budget, most_bytes: int) -> Diagram:
        """The same from the states that have a chance. The rest is OPEN."""
        return self._built(narrow_order(self.trees), budget, most_bytes=most_bytes, beam=Beam(weights, None, OPEN))

    def likeliest_part(self, weights: Weights, width: int, budget: Budget) -> Diagram:
        """The same from the `width` likeliest states of each level."""
        return self._built(chosen_order(self.trees), budget, beam=Beam(weights, width, OPEN))

    def _built(self, order: Array, budget: Budget, **limits: Any) -> Diagram:
        return build(self.trees, self.tallies, order, budget.check, join=self._join, **limits)

    def within(self, box: Box) -> "Difference":
        """Without the tests that `box` decides, or that then make no difference to their tree."""
        inside, source = self.trees.within(box)
        kept = inside.collapse(np.concatenate([tally.kind for tally in self.tallies])[source])
        trees, source = inside.take(kept), source[kept]
        return Difference(trees, [tally.of_nodes(self.trees, trees, source) for tally in self.tallies], self.numbers)

    def _join(self, outcomes: list[Array]) -> Array:
        left, right = (numbers[own] for numbers, own in zip(self.numbers, outcomes, strict=True))
        return np.where((left != right) & (left != _NO_LABEL) & (right != _NO_LABEL), DIFFER, AGREE)
