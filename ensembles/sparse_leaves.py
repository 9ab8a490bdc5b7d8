"""The numbers in a sum's leaves that are not zero. In a forest of many classes those are few."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dtbdd.space.arrays import Array, frozen
from ensembles._entries import add_largest, add_reached, amounts_at


@dataclass(frozen=True, eq=False)
class Entries:
    """Node n adds `amount[at]` to the raw score `output[at]`, for each `at` from `start[n]` up to `start[n + 1]`."""

    start: Array
    output: Array
    amount: Array
    outputs: int

    @classmethod
    def of(cls, values: Array, first: Array, outputs: int) -> "Entries":
        """From a row per node, and per node the output at which its row starts."""
        places = np.flatnonzero(values != 0)
        node, column = np.divmod(places, values.shape[1]) if values.shape[1] > 1 else (places, 0)
        start = np.append(0, np.cumsum(np.bincount(node, minlength=len(values))))
        return cls(frozen(start, np.int32), frozen(first[node] + column, np.int32), values.ravel()[places], outputs)

    @property
    def node(self) -> Array:
        return np.repeat(np.arange(len(self.start) - 1, dtype=np.int32), np.diff(self.start))

    def holding(self, amount: Array) -> "Entries":
        """Other amounts in the same places."""
        return replace(self, amount=frozen(amount, np.float64))

    def at(self, nodes: Array, output: int) -> Array:
        """What each of `nodes` adds to one output."""
        return amounts_at(self, frozen(nodes, np.int32), output)

    def listed(self, nodes: Array) -> tuple[Array, Array, Array]:
        """The entries of `nodes` in turn: each one's place in `nodes`, its output and its amount."""
        counts = np.diff(self.start)[nodes]
        places = np.repeat(np.arange(len(nodes)), counts)
        at = np.arange(len(places)) + (self.start[nodes] - np.cumsum(counts) + counts)[places]
        return places, self.output[at].astype(np.int64), self.amount[at]

    def per_node(self, amounts: Array) -> Array:
        """From a number per entry, each node's total."""
        return np.bincount(self.node, amounts, len(self.start) - 1).astype(np.float64, copy=False)

    def totals(self, leaves: Array, first: Array | None = None) -> Array:
        """Per row and output, what `leaves` of shape (trees, rows) add to `first`: in order, and in its type."""
        totals = np.tile(np.zeros(self.outputs) if first is None else first, (leaves.shape[1], 1))
        add_reached(self, np.asarray(leaves, np.int32), totals)
        return totals

    def reach(self, roots: Array, nodes: Array | None = None, up_to: float = math.inf) -> Array:
        """Per output, the sum of each tree's largest |amount| `up_to` a size. Trees start at `roots` in `nodes`."""
        nodes = np.arange(len(self.start) - 1, dtype=np.int32) if nodes is None else nodes
        return add_largest(self, frozen(nodes, np.int32), frozen(roots, np.int32), up_to)
