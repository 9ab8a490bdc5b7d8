"""A plurality vote of trees."""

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


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Majority(Model):
    """The label that most of `trees` give. A tie goes to the lowest label, and `false` is below `true`.

    Members are `Tree`s, fitted scikit-learn trees or paths. Their features are matched by name.
    """

    label: Array  # Per node, a position in `classes`, which is sorted.

    def __init__(self, trees: Iterable[Any]) -> None:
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
        self._fill(
            np.concatenate(label), schema=schema, nodes=Nodes.join(parts), classes=tuple(classes), indexed=indexed
        )

    @classmethod
    def from_arrays(cls, label: Array, **fields: Any) -> "Majority":
        """For readers: from the fields of `Model`, without a `Tree` per member."""
        vote = cls.__new__(cls)
        vote._fill(label, **fields)  # noqa: SLF001
        return vote

    def _fill(self, label: Array, **fields: Any) -> None:
        Model.__init__(self, **fields)
        if not len(self.nodes.roots) or list(self.classes or ()) != sorted(self.classes or (), key=value_order):
            raise InputError("a vote needs at least one tree, and its classes in rising order")
        object.__setattr__(self, "label", self._checked_labels(label))

    @cached_property
    def trees(self) -> tuple[Tree, ...]:
        """The members, with their labels only."""
        member = partial(Tree, schema=self.schema, classes=self.classes, indexed=self.indexed)
        places = range(len(self.nodes.roots))
        return tuple(member(nodes=self.nodes.tree(at), label=self.label[self.nodes.span(at)]) for at in places)

    def labels_at(self, leaves: Array) -> Array:
        classes, rows = len(self.classes or ()), leaves.shape[1]
        counts = np.bincount((self.label[leaves] + classes * np.arange(rows)).ravel(), minlength=rows * classes)
        return counts.reshape(rows, classes).argmax(axis=1)

    def __str__(self) -> str:
        return "majority(\n" + ",\n".join(f"  {tree}" for tree in self.trees) + "\n)"


def _member(position: int, given: Any) -> Tree:
    from dtbdd.formats.load import load

    tree = given if isinstance(given, Model) else load(given)
    if not isinstance(tree, Tree) or tree.classes is None:
        raise UsageError(f"member {position} of the vote is not a single tree with labels")
    return tree
