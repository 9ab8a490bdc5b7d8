"""Two votes as clauses, linear in the number of nodes.

- A variable says that a feature's cell is below some number. Clauses chain these, so a solution is exactly one point.
- A clause per leaf says that its path implies its label. A new variable stands for the start of a long path, which
  keeps the formula linear at any depth.
- Votes are counted in unary, by totalizers and, for large counts, odd-even merges. Small weights repeat their members,
  and others are added up in binary.
- Members that both sides have are encoded and counted once, so a large vote with one changed member is easy, even if
  that is always outvoted.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from dtbdd.checkers.protocol import Votes
from dtbdd.diagrams.vote_circuit import Ballot, weighted_winners, winners
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees
from ensembles.engines.members import first_twins, sort_members
from ensembles.engines.sat.clauses import Clauses

_LONGEST_PATH = 12
_MOST_CASES = 16


class TreeClauses:
    """`ballots` says where each of `members` gives each label.

    A variable says that an axis's cell is below some number. Clauses chain these, so a solution is one point.
    """

    def __init__(self, trees: CellTrees, label: Array, members: Iterable[range], clauses: Clauses) -> None:
        self._trees, self._label, self._grid, self._clauses = trees, label, trees.grid, clauses
        self.below: dict[int, dict[int, int]] = defaultdict(dict)  # By axis and cell, that variable.
        self._tests: dict[int, int] = {}
        self.ballots = {nodes: self._member(nodes) for nodes in dict.fromkeys(members)}
        for variables in self.below.values():
            for low, high in pairwise(sorted(variables)):
                clauses.add([-variables[low], variables[high]])

    def point(self, solution: Sequence[int]) -> Array:
        """The cells that a solution stands for."""
        holds = set(solution)
        point = np.zeros(self._grid.axes, dtype=np.int32)
        for axis, variables in self.below.items():
            point[axis] = max((cell for cell, variable in variables.items() if variable not in holds), default=0)
        return point

    def _member(self, nodes: range) -> Ballot:
        """A clause per leaf: its path implies its label. A variable stands in for the start of a long path."""
        clauses, span = self._clauses, slice(nodes.start, nodes.stop)
        tests, labels = self._trees.test[span], self._label[span]
        used = sorted(set(labels[tests < 0].tolist()))
        ballot = dict(zip(used, clauses.one_of(len(used)), strict=True))
        pending: list[list[int]] = [[]]  # For each node still to come, the ways to miss it.
        for test, label in zip(tests.tolist(), labels.tolist(), strict=True):
            missed = pending.pop()
            if test < 0:
                clauses.add([*missed, ballot[label]])
                continue
            if len(missed) >= _LONGEST_PATH:
                missed = [clauses.any(missed)]
            goes_left = self._tests.get(test) or self._test(test)
            pending += [*missed, goes_left], [*missed, -goes_left]
        return ballot

    def _test(self, test: int) -> int:
        grid, clauses = self._grid, self._clauses
        axis = int(grid.test_axis[test])
        runs = [self._is_below(axis, int(grid.test_cut[test]))]
        if grid.loose[axis]:
            ordered = int(grid.ordered[axis])
            for start, stop in _runs(grid.left_cells(test) >> ordered):
                runs.append(clauses.all([-self._is_below(axis, ordered + start), self._is_below(axis, ordered + stop)]))
        self._tests[test] = clauses.any(runs)
        return self._tests[test]

    def _is_below(self, axis: int, cell: int) -> int:
        if not 0 < cell < self._grid.sizes[axis]:
            return self._clauses.true if cell else self._clauses.false
        if cell not in self.below[axis]:
            self.below[axis][cell] = self._clauses.variable()
        return self.below[axis][cell]


class Encoding(TreeClauses):
    """The votes differ exactly if the clauses can be satisfied under one of `cases`, each a list of assumptions."""

    def __init__(self, question: Votes, clauses: Clauses) -> None:
        members = sort_members(question)
        super().__init__(question.trees, question.label, (nodes for group in members for nodes in group), clauses)
        if question.weights is None:
            shared, *sides = ([self.ballots[nodes] for nodes in group] for group in members)
            left, right = winners(clauses, sides, shared)
        else:
            ballots = [self.ballots[nodes] for nodes in first_twins(question)]
            left, right = weighted_winners(clauses, ballots, question.left_members, question.listed_weights)
        for label in left.keys() & right.keys():
            clauses.add([-left[label], -right[label]])
        # Starting from a label lets propagation alone refute a long chain.
        self.cases: list[list[int]] = [[signal] for signal in left.values()] if len(left) <= _MOST_CASES else [[]]


def _runs(bits: int) -> list[tuple[int, int]]:
    """Where each run of ones starts and stops."""
    edges, changes = [], bits ^ (bits << 1)
    while changes:
        edges.append((changes & -changes).bit_length() - 1)
        changes &= changes - 1
    return list(zip(edges[::2], edges[1::2], strict=True))
