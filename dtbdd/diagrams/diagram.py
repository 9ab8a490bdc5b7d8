"""A reduced, ordered, multi-valued decision diagram over the cells of a grid."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from dtbdd.diagrams import _reduction
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.grid import Grid

Weights = Mapping[int, Sequence[int]]
"""For each tested axis, a whole number per cell. A cell's chance is its share of the axis's total."""

_NODES_PER_CHECK = 20_000


@dataclass(frozen=True, eq=False)
class Diagram:
    """Node n reads the axis `order[level[n]]`, and has the edges from `first[n]` up to `first[n + 1]`.

    An edge takes a run of cells, up to its `end`, to its `child`: a later node, or the terminal ~outcome. The nodes'
    numbers follow from the shape alone, so under one grid and one order equal functions have equal arrays.
    """

    grid: Grid
    order: Array
    root: int
    level: Array
    first: Array
    end: Array
    child: Array

    @property
    def size(self) -> int:
        """The number of internal nodes."""
        return len(self.level)

    @cached_property
    def outcomes(self) -> list[int]:
        """Those that some point has."""
        return np.unique(~self.child[self.child < 0]).tolist() if self.size else [~self.root]

    @cached_property
    def start(self) -> Array:
        """Each edge's first cell."""
        start = np.roll(self.end, 1)
        start[self.first[:-1]] = 0
        return start

    @cached_property
    def parent(self) -> Array:
        """Each edge's node."""
        return np.repeat(np.arange(self.size), np.diff(self.first))

    @property
    def tests(self) -> int:
        """How many two-way tests its nodes stand for. As in a tree, NaN or a category goes along with a branch."""
        in_order = self.start < self.grid.ordered[self.order][self.level][self.parent]
        branch = self.parent << 32 | self.child.astype(np.uint32)
        apart = np.setdiff1d(branch[~in_order], branch[in_order])
        return int(in_order.sum()) + len(apart) - self.size

    @property
    def size_as_tree(self) -> float:
        """About how many splits it has once nothing is shared."""
        sizes = np.zeros(self.size + 1)  # The last stands for the terminals.
        with np.errstate(over="ignore"):
            for _, nodes, edges in self._batches():
                below = sizes[np.maximum(self.child[edges], -1)] + 1
                sizes[nodes] = np.add.reduceat(below, self.first[nodes] - edges.start) - 1
        return float(sizes[0])

    def outcomes_at(self, points: Array) -> Array:
        return _reduction.descend(self, frozen(points, np.int32))

    def examples(self) -> Array:
        """A point for each of `outcomes`."""
        points = np.zeros((len(self.outcomes), self.grid.axes), dtype=np.int32)
        targets, edge_to = np.unique(self.child, return_index=True)
        rows = np.arange(len(points) if self.size else 0)
        at = ~np.array(self.outcomes)[rows]
        while len(rows):
            edge = edge_to[np.searchsorted(targets, at)]
            at = self.parent[edge]
            points[rows, self.order[self.level[at]]] = self.start[edge]
            rows, at = rows[at > 0], at[at > 0]
        return points

    def from_the_bottom(self) -> Iterator[tuple[int, int, list[tuple[int, int, int]]]]:
        """Each node after its children, with its axis, and the first cell, the end and the child of each edge."""
        for axis, nodes, edges in self._batches():
            runs = list(zip(*(own[edges].tolist() for own in (self.start, self.end, self.child)), strict=True))
            bounds = (self.first[nodes.start : nodes.stop + 1] - edges.start).tolist()
            for node, (low, high) in enumerate(pairwise(bounds), nodes.start):
                yield node, axis, runs[low:high]

    def chance(self, outcome: int, weights: Weights, check: Callable[[], None]) -> Fraction:
        """The exact chance of an outcome if the axes are independent. `check` may raise to stop the count."""
        if not self.size or outcome not in self.outcomes:
            return Fraction(outcome in self.outcomes)
        axes = self.order[np.unique(self.level)].tolist()
        below = {axis: _running_totals(weights[axis]) for axis in axes}
        whole = math.prod(int(own[-1]) for own in below.values())
        # Each node's chance times `whole`, which is a whole number; then that of the other terminals, and of this one.
        values = np.zeros(self.size + 2, dtype=object)
        values[-1] = whole
        for axis, nodes, edges in self._batches():
            check()
            child = self.child[edges]
            child = np.where(child == ~outcome, -1, np.where(child < 0, -2, child))
            spans = below[axis][self.end[edges]] - below[axis][self.start[edges]]
            counted, parts = (child != -2) & (spans != 0), np.zeros(len(child), dtype=object)
            parts[counted] = spans[counted] * values[child[counted]]
            values[nodes] = np.add.reduceat(parts, self.first[nodes] - edges.start) // int(below[axis][-1])
        return Fraction(values[0], whole)

    def _batches(self) -> Iterator[tuple[int, slice, slice]]:
        """From the bottom, some nodes of one level at a time: their axis, the nodes, and their edges."""
        starts = np.union1d(np.flatnonzero(np.diff(self.level)) + 1, np.arange(0, self.size, _NODES_PER_CHECK))
        for low, high in reversed(list(pairwise([*starts.tolist(), self.size]))):
            edges = slice(int(self.first[low]), int(self.first[high]))
            yield int(self.order[self.level[low]]), slice(low, high), edges


def _running_totals(weights: Sequence[int]) -> Array:
    totals = [0, *accumulate(weights)]
    return np.array(totals, dtype=np.int64 if totals[-1] < 2**63 else object)


def cells_by_child(runs: Sequence[tuple[int, int, int]]) -> dict[int, int]:
    """Each child of a node, with the cells that lead to it as bits."""
    cells: dict[int, int] = {}
    for start, end, child in runs:
        cells[child] = cells.get(child, 0) | (1 << end) - (1 << start)
    return cells
