"""A plurality vote of trees."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from dtbdd.errors import InputError, UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.values import value_order
from dtbdd.trees.merging import merge
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import Nodes
from dtbdd.trees.tree import Tree
from ensembles.weights import checked_weights, whole_votes


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Majority(Model):
    """The label that most of `trees` give. A tie goes to the lowest label, and `false` is below `true`.

    Members are `Tree`s, fitted scikit-learn trees or paths. Their features are matched by name.
    `weights` has a number per tree, zero or more. They are added exactly, so 0.1 and 0.2 tie with 0.3.
    """

    label: Array  # Per node, a position in `classes`, which is sorted.
    weights: tuple[float, ...] | None = None  # None if they are all equal.

    def __init__(self, trees: Iterable[Any], weights: Iterable[float] | None = None) -> None:
        if isinstance(trees, str | Model) or not isinstance(trees, Iterable):
            raise UsageError("Majority takes a list of trees")
        members = [_member(position, tree) for position, tree in enumerate(trees)]
        if not members:
            raise UsageError("a vote needs at least one tree")
        schema, parts = merge(members)
        classes = sorted(dict.fromkeys(label for tree in members for label in tree.classes or ()), key=value_order)
        rank = {label: position for position, label in enumerate(classes)}
        label = [np.array([rank[label] for label in tree.classes or ()])[tree.label] for tree in members]
        indexed = all(tree.indexed for tree in members)
        fields = {"schema": schema, "nodes": Nodes.join(parts), "classes": tuple(classes), "indexed": indexed}
        self._fill(np.concatenate(label), weights, **fields)

    @classmethod
    def from_arrays(cls, label: Array, weights: Iterable[float] | None = None, **fields: Any) -> "Majority":
        """For readers: from the fields of `Model`, without a `Tree` per member."""
        vote = cls.__new__(cls)
        vote._fill(label, weights, **fields)  # noqa: SLF001
        return vote

    def _fill(self, label: Array, weights: Iterable[float] | None, **fields: Any) -> None:
        Model.__init__(self, **fields)
        if not len(self.nodes.roots) or list(self.classes or ()) != sorted(self.classes or (), key=value_order):
            raise InputError("a vote needs at least one tree, and its classes in rising order")
        object.__setattr__(self, "label", self._checked_labels(label))
        object.__setattr__(self, "weights", checked_weights(weights, len(self.nodes.roots)))
        if self.weights is not None:
            object.__setattr__(self, "_votes", whole_votes(self.weights))

    @property
    def votes(self) -> Array | None:
        return vars(self).get("_votes")

    @cached_property
    def trees(self) -> tuple[Tree, ...]:
        """The members, with their labels only."""
        member = partial(Tree, schema=self.schema, classes=self.classes, indexed=self.indexed)
        places = range(len(self.nodes.roots))
        return tuple(member(nodes=self.nodes.tree(at), label=self.label[self.nodes.span(at)]) for at in places)

    def labels_at(self, leaves: Array) -> Array:
        classes, rows = len(self.classes or ()), leaves.shape[1]
        weights = None if self.votes is None else np.repeat(self.votes, rows)  # Their sums are exact in float64.
        counts = np.bincount((self.label[leaves] + classes * np.arange(rows)).ravel(), weights, rows * classes)
        return counts.reshape(rows, classes).argmax(axis=1)

    def totals_at(self, leaves: Array) -> dict[int, float]:
        """For one leaf per tree, the votes of each label that gets any, in the units of `weights`."""
        labels = self.label[leaves]
        if self.weights is None:
            return dict(sorted(Counter(labels.tolist()).items()))
        weights = np.array(self.weights, dtype=object)
        totals = {label: sum(weights[labels == label]) for label in np.unique(labels).tolist()}
        return {label: own if isinstance(own, int) else float(f"{own:.15g}") for label, own in totals.items()}

    def __str__(self) -> str:
        weights = [""] * len(self.trees) if self.weights is None else [f"{weight}: " for weight in self.weights]
        lines = (f"  {weight}{tree}" for weight, tree in zip(weights, self.trees, strict=True))
        return "majority(\n" + ",\n".join(lines) + "\n)"


def _member(position: int, given: Any) -> Tree:
    from dtbdd.formats.load import load

    tree = given if isinstance(given, Model) else load(given)
    if not isinstance(tree, Tree) or tree.classes is None:
        raise UsageError(f"member {position} of the vote is not a single tree with labels")
    return tree
