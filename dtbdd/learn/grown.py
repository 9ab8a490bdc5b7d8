"""A grown tree with the training totals at every node, which is what labelling and pruning need."""

from dataclasses import dataclass, replace

import numpy as np

from dtbdd.learn.training_data import TrainingData
from dtbdd.space.arrays import Array
from dtbdd.space.features import Schema
from dtbdd.space.values import Value
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class Grown:
    schema: Schema
    classes: tuple[Value, ...] | None
    nodes: Nodes
    values: Array  # Per node, inner ones too: the share of each class, or the mean.
    losses: Array | None  # As in `Recipe.losses`.

    def labels(self) -> Array:
        """Per node, the class with the least expected cost; the lowest on a tie."""
        risk = -self.values if self.losses is None else self.values @ self.losses
        return (risk <= risk.min(axis=1, keepdims=True) + 1e-12 * np.abs(risk).max(axis=1, keepdims=True)).argmax(
            axis=1
        )

    def tree(self) -> Tree:
        label = None if self.classes is None else self.labels()
        return Tree(
            schema=self.schema, nodes=self.nodes, classes=self.classes, label=label, values=self.values, source="dtbdd"
        )

    def pruned(self, validation: TrainingData) -> "Grown":
        """Reduced-error pruning: the smallest subtree with the least loss on `validation`."""
        nodes, as_leaf = self.nodes, self._loss_as_leaf(validation).tolist()
        split, no, continues = nodes.split.copy(), nodes.no.tolist(), nodes.continues.tolist()
        loss, end = list(as_leaf), list(range(1, len(nodes) + 1))
        for node in np.flatnonzero(split >= 0)[::-1].tolist():
            loss[node], end[node] = loss[node + 1] + loss[no[node]], end[no[node]]
            if not continues[node] and as_leaf[node] <= loss[node] * (1 + 1e-12):
                loss[node], split[node] = as_leaf[node], LEAF
        kept, node = [], 0
        while node < len(nodes):
            kept.append(node)
            node = end[node] if split[node] == LEAF else node + 1
        return replace(self, nodes=Nodes(nodes.splits, split[kept]), values=self.values[kept])

    def _loss_as_leaf(self, validation: TrainingData) -> Array:
        leaves, weight = self.nodes.descend(validation.matrix)[0], validation.weight
        if self.classes is None:
            target, mean = validation.target - self.values[0, 0], self.values[:, 0] - self.values[0, 0]
            sums = np.column_stack([np.bincount(leaves, weight * target**power, len(self.nodes)) for power in range(3)])
            total, first, second = self._summed_upwards(sums).T
            return np.maximum(second - 2 * mean * first + mean**2 * total, 0)
        counts = np.zeros_like(self.values)
        np.add.at(counts, (leaves, validation.target), weight)
        losses = 1 - np.eye(len(self.classes)) if self.losses is None else self.losses
        return (self._summed_upwards(counts) * losses.T[self.labels()]).sum(axis=1)

    def _summed_upwards(self, sums: Array) -> Array:
        for node in np.flatnonzero(self.nodes.split >= 0)[::-1].tolist():
            sums[node] = sums[node + 1] + sums[self.nodes.no[node]]
        return sums
