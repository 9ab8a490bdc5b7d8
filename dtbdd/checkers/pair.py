"""Two models over their common cells, and the questions that trees and votes give."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.checkers import walk
from dtbdd.checkers.protocol import Outcome, Verdict, Votes
from dtbdd.errors import LimitError, ScopeError
from dtbdd.running.budget import Budget
from dtbdd.space import class_lists
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.text import MODELS
from dtbdd.trees.cell_trees import CellTrees, overlay
from dtbdd.trees.model import SERVED_AS_LABELS, SERVED_AS_SCORES, Model
from dtbdd.trees.nodes import NO_ROUTE, number_rows
from dtbdd.trees.routing import cut
from dtbdd.trees.tree import Tree


def refuse_unlike_serving(left: Sequence[str], right: Sequence[str]) -> None:
    """By two models' notes. Equal models would pass for equal services."""
    for name, one, other in (MODELS[0], left, right), (MODELS[1], right, left):
        if SERVED_AS_LABELS in one and SERVED_AS_SCORES in other:
            raise ScopeError(
                f"MLflow serves {name}'s labels and the other's scores, so their answers cannot be compared;"
                " to compare the models alone, give the model files in the folders"
            )


class Pair:
    """`trees` holds the left model's trees, then the right one's."""

    def __init__(self, left: Model, right: Model, domain: Domain | None = None, silence: bool = False) -> None:
        refuse_unlike_serving(left.notes, right.notes)
        self.models = left, right
        self.cells, self.trees = cut(self.models, domain, derived=True, silence=silence)
        self.left_members = len(left.nodes.roots)

    @cached_property
    def labels_by_position(self) -> bool:
        return class_lists.by_position([m.classes or () for m in self.models], [m.indexed for m in self.models])

    @cached_property
    def class_numbers(self) -> list[Array]:
        return class_lists.class_numbers([m.classes or () for m in self.models], [m.indexed for m in self.models])

    def with_models(self, left: Model, right: Model) -> "Pair":
        """The same cells for models that have the same trees, and other outputs."""
        other = object.__new__(Pair)
        other.models, other.cells, other.trees = (left, right), self.cells, self.trees
        other.left_members = self.left_members
        return other

    def per_node(self, left: Array, right: Array) -> Array:
        """From an entry per node of each model, an entry per node of `trees`."""
        return np.concatenate([left, right])[self.trees.origin]

    def label_votes(self, given: tuple[Any, Any] | None = None) -> Votes:
        """Do the labels agree? For trees and votes, or given each model's position in its classes per node."""
        own = given or [getattr(model, "label") for model in self.models]  # noqa: B009
        numbers = [numbers.astype(np.int32) for numbers in self.class_numbers]
        return self._votes(self.per_node(numbers[0][own[0]], numbers[1][own[1]]))

    def score_votes(self, left: Array, right: Array) -> Votes:
        """Are two single trees' scores equal? Takes a row of scores per node of each."""
        return self._votes(number_rows(self.per_node(left, right)))

    def _votes(self, label: Array) -> Votes:
        trees = self.trees
        if self.rejects_some:
            trees, label = _masked(trees, label)
        return Votes(trees, label, self.left_members, int(label.max()) + 1, self._weights())

    def _weights(self) -> Array | None:
        if all(model.votes is None for model in self.models):
            return None
        return np.concatenate(
            [np.ones(len(m.nodes.roots), np.int64) if m.votes is None else m.votes for m in self.models]
        )

    @cached_property
    def rejects_some(self) -> bool:
        """Whether some points are inputs that a model cannot route."""
        return len(self.trees.test) > 0 and int(self.trees.test.min()) == NO_ROUTE


def _masked(trees: CellTrees, label: Array) -> tuple[CellTrees, Array]:
    """Give every tree the label 0 wherever any tree has no route, so that the votes agree there."""
    every = np.arange(len(trees.roots))
    routes = trees.take(trees.collapse(trees.test == NO_ROUTE))
    guard, rejected = CellTrees.of(trees.grid, np.array([-1]), np.array([0])), np.array([False])
    most = limits.NODES // len(every)
    for member in np.flatnonzero(np.minimum.reduceat(routes.test, routes.roots) == NO_ROUTE):
        guard, above, below, fits = overlay(guard, [0], routes, [member], most)
        if not fits.all():
            break
        rejected = rejected[above] | (routes.test[below] == NO_ROUTE)
        kept = guard.collapse(rejected)
        guard, rejected = guard.take(kept), rejected[kept]
    else:
        if rejected[guard.test < 0].all():
            raise ScopeError("the scope is empty: the multiway splits of the two models route no input in common")
        masked, above, below, fits = overlay(trees, every, guard, np.zeros_like(every), most)
        if fits.all():
            return masked, np.where(rejected[below], 0, label[above])
    raise LimitError("too many multiway splits lack a default; add defaults (*:) or list the values with --domain")


def same_trees(left: Model, right: Model, on: str, budget: Budget, domain: Domain | None = None) -> Outcome:
    """Compare trees or votes exactly, `on` "label", "score" or "all" that both have, for the layers below `compare`."""
    pair, questions = Pair(left, right, domain), []
    if on != "score" and left.classes is not None and right.classes is not None:
        questions.append(pair.label_votes())
    if on != "label" and isinstance(left, Tree) and isinstance(right, Tree) and left.outputs == right.outputs > 0:
        assert left.values is not None and right.values is not None
        questions.append(pair.score_votes(left.values, right.values))
    if not questions:
        raise ScopeError("the models have no kind of output in common")
    for question in questions:
        outcome = walk.ENGINE.decide(question, budget)
        if outcome.verdict is not Verdict.EQUIVALENT:
            break
    return outcome
