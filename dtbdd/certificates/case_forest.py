"""One inequality of a claim as the search takes it: a tree for each group, over the checker's own cells."""

import math
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dtbdd.certificates.checker import Added, Inequality, Replay, Space, Test, lowest_cell
from dtbdd.running.budget import Budget
from dtbdd.space.grid import Grid
from dtbdd.trees.cell_trees import CellTrees
from ensembles.search.tree_sums import BEYOND, BITS, Forest

_MOST_NODES = 3_000_000
_MOST_CELLS = 4_000  # On an axis. A certificate may have to spell out each of its cuts.


class Unsuited(Exception):
    """The search's kernel cannot take this case."""


class Axis(NamedTuple):
    """The search's cells on one of the checker's axes, each as bits of the latter's."""

    cells: list[int]
    ordered: int
    below: list[int]  # For each cell, all that are before it.


class CaseForest:
    """The inequality holds only where the forest's total is at least `need`. That total is `scale` times its trees'."""

    def __init__(
        self, replay: Replay, inequality: Inequality, groups: Iterable[tuple[int, ...]], budget: Budget
    ) -> None:
        space, (form, strictly) = replay.space, inequality
        base, unit, per_tree = replay.integers(form)
        self.groups: list[tuple[int, ...]] = []
        tests: list[Test | None] = []
        values: list[int] = []
        largest = 0
        for group in groups:
            budget.check()
            if per_tree.keys().isdisjoint(group):
                continue
            own_tests, own_values = _product(space, group, per_tree, _MOST_NODES - len(tests))
            low, high = min(own_values), max(own_values)
            base += Fraction(high, unit)
            if low < high:
                self.groups.append(group)
                tests += own_tests
                values += [value - high for value in own_values]
                largest += high - low
        if not self.groups:
            raise Unsuited
        shift = BITS - largest.bit_length()
        self.scale = unit * Fraction(2) ** shift
        level = -base * self.scale
        self.need = max(-BEYOND, min(math.floor(level) + 1 if strictly else math.ceil(level), BEYOND))
        values = [value << shift for value in values] if shift >= 0 else [-(-value >> -shift) for value in values]
        self._lay_out(space, tests, values)

    def _lay_out(self, space: Space, tests: list[Test | None], values: list[int]) -> None:
        masks: dict[int, list[int]] = defaultdict(list)
        for axis, mask in dict.fromkeys(filter(None, tests)):
            masks[axis].append(mask)
        self.axes = {axis: _axis(space.box[axis], own) for axis, own in masks.items()}
        numbers: dict[Test | None, int] = {None: -1}
        test_axis, test_cut, test_mask, words = (list[int]() for _ in range(4))
        for place, (axis, own) in enumerate(self.axes.items()):
            ordered, loose = own.below[own.ordered], own.cells[own.ordered :]
            cuts = {cells: cut for cut, cells in enumerate(own.below)}
            for mask in masks[axis]:
                numbers[axis, mask] = len(test_axis)
                test_axis.append(place)
                test_cut.append(cuts[mask & ordered])
                test_mask.append(len(words))
                bits = sum(1 << at for at, cells in enumerate(loose) if cells & mask)
                words += [bits >> start & 2**64 - 1 for start in range(0, len(loose), 64)]
        in_order, others = np.array([(own.ordered, len(own.cells) - own.ordered) for own in self.axes.values()]).T
        axes, cells, starts = np.array([test_axis, test_cut, test_mask])
        grid = Grid(in_order, others, axes, cells, starts, np.array(words, np.uint64))
        test = np.array([numbers[own] for own in tests], np.int32)
        trees, value = CellTrees.of(grid, test, test), np.zeros(len(test), np.int64)
        value[test < 0] = values
        sum_of = np.zeros(len(trees.roots), np.int32)
        self.forest = Forest(grid, trees.test, trees.right, trees.roots, value, sum_of, np.zeros(1, np.int64))


def _product(space: Space, group: tuple[int, ...], per_tree: Added, most: int) -> tuple[list[Test | None], list[int]]:
    """A group's sum as one tree: its tests in preorder, with None for a leaf, and its leaves' values.

    Each test leaves out its axis's last cell, so that one on a number passes the smaller ones.
    """
    tests: list[Test | None] = []
    values = []
    pending = [(0, space.roots[group[0]], 0, dict[int, int]())]
    while pending:
        if len(tests) > most:
            raise Unsuited
        member, node, total, box = pending.pop()
        axis = space.axis[node]
        if axis < 0:
            for weight, column in per_tree.get(group[member], ()):
                total += weight * column[space.no[node]]
            if member + 1 < len(group):
                pending.append((member + 1, space.roots[group[member + 1]], total, box))
            else:
                tests.append(None)
                values.append(total)
            continue
        every, mask, first, second = space.box[axis], space.mask[node], node + 1, space.no[node]
        if mask.bit_length() == every.bit_length():
            mask, first, second = every ^ mask, second, first
        cells = box.get(axis, every)
        if cells & mask in (0, cells):
            pending.append((member, first if cells & mask else second, total, box))
        else:
            tests.append((axis, mask))
            pending.append((member, second, total, box | {axis: cells & ~mask}))
            pending.append((member, first, total, box | {axis: cells & mask}))
    return tests, values


def _axis(every: int, masks: list[int]) -> Axis:
    """Cells that no test tells apart become one. They stay ordered if, but for NaN, each test passes the first few."""
    if every.bit_length() > _MOST_CELLS:
        raise Unsuited
    for apart in 0, 1:  # The checker has NaN in its first cell.
        chain = sorted({0, every & ~apart, *(mask & ~apart for mask in masks)})
        if all(low & high == low for low, high in pairwise(chain)):
            cells = [high ^ low for low, high in pairwise(chain)]
            return _with_prefixes([*cells, apart] if apart else cells, len(cells))
    cells = [every]
    for mask in masks:
        cells = [part for own in cells for part in (own & mask, own & ~mask) if part]
    return _with_prefixes(sorted(cells, key=lowest_cell), 0)


def _with_prefixes(cells: list[int], ordered: int) -> Axis:
    below = [0]
    for own in cells:
        below.append(below[-1] | own)
    return Axis(cells, ordered, below)
