"""One case of a claim as arrays, in floats: the leaves that each group can reach, and the splits that decide them."""

from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dtbdd.certificates.checker import Inequality, Replay, Space, Test
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array

_MOST_ENTRIES = 30_000_000
_MOST_PRICED = 200_000  # A group with more leaves times splits gets no prices.


class Region(NamedTuple):
    """The `leaves` that a box leaves open, in the order of their groups; and what all other groups add up to."""

    box: list[int]
    live: Array  # Per cell of the tested axes.
    leaves: Array
    settled: Array  # Per inequality.


class Table:
    """A leaf here is one of a whole group. Literal 2n is a split's yes branch, and 2n + 1 its no branch.

    A price belongs to a group and a literal, and is paid by the group's leaves that lie inside that literal.
    """

    def __init__(
        self, replay: Replay, inequalities: list[Inequality], groups: Iterable[tuple[int, ...]], budget: Budget
    ) -> None:
        space, box = replay.space, list(replay.space.box)
        constants, units, terms = zip(*(replay.integers(form) for form, _ in inequalities), strict=True)
        self.groups, values, paths = list[tuple[int, ...]](), [], list[list[Test]]()
        for group in groups:
            budget.check()
            partial = not set(group).isdisjoint(space.partial)
            if not partial and not any(tree in per_tree for per_tree in terms for tree in group):
                continue
            axes, rows, own = {space.axis[node] for node in _splits(space, group)}, [], []
            for leaves in space.walk(box, group):
                rows.append(leaves)
                own.append([(axis, box[axis]) for axis in axes if box[axis] != space.box[axis]])
            sums = [_sums(group, rows, per_tree) for per_tree in terms]
            if not partial and all(min(each) == max(each) for each in sums):
                constants = tuple(c + Fraction(s[0], unit) for c, s, unit in zip(constants, sums, units, strict=True))
                continue
            self.groups.append(group)
            values.append(np.array([[n / unit for n in each] for each, unit in zip(sums, units, strict=True)]))
            paths += own
            _limit(len(paths) * (len(inequalities) + 30))
        self.value = np.hstack([np.empty((len(units), 0)), *values])  # Per inequality and leaf.
        self.group = np.repeat(np.arange(len(values)), [own.shape[1] for own in values])
        self.partial = np.array([not set(group).isdisjoint(space.partial) for group in self.groups], dtype=np.bool_)
        self.size = np.abs(np.array(constants, dtype=np.float64)) + sum(np.abs(v).max(1, initial=0) for v in values)
        own_tests = self._find_literals(space, box)
        self._find_sets(paths, box)
        self._find_prices(own_tests)
        live = np.concatenate([np.empty(0, np.bool_), *(self._bits(axis, box[axis]) for axis in self.axes)])
        self.root = Region(box, live, np.arange(len(paths)), np.array(constants, dtype=np.float64))

    def _bits(self, axis: int, cells: int) -> Array:
        count = self._counts[axis]
        packed = np.frombuffer((cells & (1 << count) - 1).to_bytes(count // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=count, bitorder="little").astype(np.bool_)

    def _find_literals(self, space: Space, box: list[int]) -> list[set[int]]:
        """Number the splits that divide the box. Returns those of each group."""
        names = {test: number for number, test in enumerate(space.tests, 1)}
        found: dict[Test, int] = {}
        self.names: list[int] = []  # Each literal as a certificate writes it.
        own_tests = [set[int]() for _ in self.groups]
        for own, group in zip(own_tests, self.groups, strict=True):
            for node in _splits(space, group):
                axis, mask = space.axis[node], space.mask[node]
                if 0 != (yes := mask & box[axis]) != box[axis]:
                    if (axis, yes) not in found:
                        found |= {(axis, yes): len(found), (axis, box[axis] ^ yes): len(found) + 1}
                        self.names += names[axis, mask], -names[axis, mask]
                    own.add(found[axis, yes] // 2)
        self.literals = list(found)
        self.axes = sorted({axis for axis, _ in found})
        self._counts = {axis: box[axis].bit_length() for axis in self.axes}
        _limit(sum(self._counts[axis] for axis, _ in found))
        self.first_cell = np.cumsum([0, *self._counts.values()])
        self._start = dict(zip(self.axes, self.first_cell.tolist(), strict=False))
        # A literal's cells are a few runs.
        changes = ((axis, np.diff(self._bits(axis, cells), prepend=False, append=False)) for axis, cells in found)
        ends = [np.flatnonzero(own) + self._start[axis] for axis, own in changes]
        self.run_literal = np.repeat(np.arange(len(ends)), [len(own) // 2 for own in ends]).astype(np.int64)
        self.run_start, self.run_end = np.concatenate([np.empty(0, np.int64), *ends]).reshape(-1, 2).T.copy()
        return own_tests

    def _find_sets(self, paths: list[list[Test]], box: list[int]) -> None:
        """Number the sets of cells that leaves have on an axis, from 1, and find the literals that hold each."""
        numbers: dict[Test, int] = {}
        self.sets = _padded([[numbers.setdefault(own, len(numbers) + 1) for own in path] for path in paths])
        self._sets_on: dict[int, list[tuple[int, int]]] = {axis: [] for axis in self.axes}
        for (axis, cells), number in numbers.items():
            self._sets_on[axis].append((number, cells))
        literals_on: dict[int, list[tuple[int, int]]] = {axis: [] for axis in self.axes}
        for literal, (axis, cells) in enumerate(self.literals):
            literals_on[axis].append((literal, box[axis] ^ cells))
        _limit(sum(len(self._sets_on[axis]) * len(literals_on[axis]) for axis in self.axes))
        self._holders: list[list[int]] = [[] for _ in range(len(numbers) + 1)]
        for axis, sets in self._sets_on.items():
            for number, cells in sets:
                self._holders[number] = [literal for literal, others in literals_on[axis] if not cells & others]
        self.inner_set = np.repeat(np.arange(len(self._holders)), [len(own) for own in self._holders])
        self.outer_literal = np.array([literal for own in self._holders for literal in own], dtype=np.int64)

    def _find_prices(self, own_tests: list[set[int]]) -> None:
        """Number the prices from 1, and find those that each leaf pays."""
        numbers, paid, sizes = {(0, 0): 0}, [], np.bincount(self.group, minlength=len(self.groups))
        holders = [set(own) for own in self._holders]
        literals = [{2 * test + side for test in tests for side in (0, 1)} for tests in own_tests]
        for group, sets in zip(self.group.tolist(), self.sets.tolist(), strict=True):
            own = literals[group] if sizes[group] * len(own_tests[group]) <= _MOST_PRICED else set()
            inside = (literal for number in sets if number for literal in own & holders[number])
            paid.append([numbers.setdefault((group + 1, literal), len(numbers)) for literal in inside])
        self.pays = _padded(paid)
        self.price_group, self.price_literal = (np.array(list(numbers)) - [1, 0]).T

    def in_literals(self, per_cell: Array) -> Array:
        """For each literal, the total over its cells."""
        totals = np.zeros(len(per_cell) + 1)
        np.cumsum(per_cell, out=totals[1:])
        return np.bincount(self.run_literal, totals[self.run_end] - totals[self.run_start], len(self.literals))

    def in_cells(self, per_literal: Array) -> Array:
        """For each cell, the total over its literals."""
        amounts, count = per_literal[self.run_literal], self.first_cell[-1] + 1
        return np.cumsum(np.bincount(self.run_start, amounts, count) - np.bincount(self.run_end, amounts, count))[:-1]

    def narrowed(self, region: Region, literal: int) -> Region:
        axis, cells = self.literals[literal]
        box, live, gone = list(region.box), region.live.copy(), np.zeros(len(self._holders), np.bool_)
        box[axis] &= cells
        live[self._start[axis] : self._start[axis] + self._counts[axis]] = self._bits(axis, box[axis])
        gone[[number for number, own in self._sets_on[axis] if not own & box[axis]]] = True
        leaves = region.leaves[~gone[self.sets[region.leaves]].any(axis=1)]
        if not len(leaves):
            return Region(box, live, leaves, region.settled)
        starts, lengths = runs(self.group[leaves])
        highest, lowest = (ufunc.reduceat(self.value[:, leaves], starts, axis=1) for ufunc in (np.maximum, np.minimum))
        level = (highest == lowest).all(axis=0) & ~self.partial[self.group[leaves[starts]]]
        return Region(box, live, leaves[np.repeat(~level, lengths)], region.settled + highest[:, level].sum(axis=1))


def runs(numbers: Array) -> tuple[Array, Array]:
    """Where each run of equal numbers starts, and its length."""
    edges = np.flatnonzero(np.concatenate([[True], numbers[1:] != numbers[:-1], [True]]))[: len(numbers) + 1]
    return edges[:-1], edges[1:] - edges[:-1]


def _splits(space: Space, group: tuple[int, ...]) -> Iterable[int]:
    return (node for tree in group for node in range(space.roots[tree], space.ends[tree]) if space.axis[node] >= 0)


def _sums(
    group: tuple[int, ...], rows: list[tuple[int, ...]], per_tree: dict[int, list[tuple[int, list[int]]]]
) -> list[int]:
    added = [(place, *term) for place, tree in enumerate(group) for term in per_tree.get(tree, ())]
    return [sum(weight * column[row[place]] for place, weight, column in added) for row in rows]


def _padded(rows: list[list[int]]) -> Array:
    width = max(map(len, rows), default=0)
    _limit(len(rows) * width)
    return np.array([row + [0] * (width - len(row)) for row in rows], dtype=np.int32).reshape(len(rows), width)


def _limit(entries: int) -> None:
    if entries > _MOST_ENTRIES:
        raise OutOfBudget("the models are too large for the prover's search")
