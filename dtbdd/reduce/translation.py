"""From a tree or a vote to terms, and from a term back to a tree on the same features."""

import math

import numpy as np

from dtbdd import limits
from dtbdd.reduce.shared_trees import Axis, Terms, Tests, bits
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import ValueSet
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, NO_ROUTE, Nodes
from dtbdd.trees.routing import cut


class Translation:
    """`roots` has a term per tree of `model`, with the leaves that `outcome` numbers from 0, one entry per node.

    Inputs that a multiway split cannot route go along with a neighbouring branch; `filled` says if there are any.
    """

    def __init__(self, model: Model, outcome: Array, domain: Domain | None) -> None:
        self._model = model
        self._cells, trees = cut([model], domain)
        grid, nodes = trees.grid, model.nodes
        self.filled = bool((trees.test == NO_ROUTE).any())
        self._column = {int(axis): column for column, axis in enumerate(self._cells.column_axis)}
        self._multiway_features = set(nodes.splits.feature[nodes.splits.op >= Op.CASE].tolist())
        inner = np.flatnonzero(trees.test >= 0)
        used, firsts = np.unique(trees.test[inner], return_index=True)
        tests = {test: (int(grid.test_axis[test]), grid.left_cells(test)) for test in used.tolist()}
        # For each test, a split of the model that makes it, and whether its yes branch has the test's cells.
        self._splits: dict[tuple[int, int], tuple[Split, bool]] = {}
        for (axis, side), node in zip(tests.values(), inner[firsts].tolist(), strict=True):
            source = trees.origin[node]
            split = nodes.splits[nodes.split[source]]
            yes_first = bool(trees.origin[node + 1] < nodes.no[source])
            self._splits[axis, side] = split._replace(op=min(split.op, Op.IN)), yes_first
        own = self._own_tests()
        axes = [Axis(int(grid.sizes[a]), int(grid.ordered[a]), self._tests(a), tuple(own[a])) for a in range(grid.axes)]
        self.terms = Terms(axes, int(outcome.max()) + 1)
        made: list[int | None] = []
        for test, leaf in zip(trees.test[::-1].tolist(), outcome[trees.origin][::-1].tolist(), strict=True):
            if test < 0:
                made.append(leaf if test == LEAF else None)
                continue
            left, right = made.pop(), made.pop()
            made.append(
                right if left is None else left if right is None else self.terms.split(*tests[test], left, right)
            )
        self.roots = [root or 0 for root in reversed(made)]

    def _tests(self, axis: int) -> Tests:
        if self._cells.grid.ordered[axis]:
            return Tests.THRESHOLDS
        feature = self._model.schema.features[self._column[axis]]
        grouped = axis >= self._cells.grid.axes - len(self._cells.scope.groups)
        return Tests.OWN if grouped or feature.categories is None or feature.coded else Tests.PARTITIONS

    def _own_tests(self) -> list[list[int]]:
        """Per axis that is kept to the model's own tests, all of them, even those that stand in dead branches."""
        cells, splits = self._cells, self._model.nodes.splits
        own: list[list[int]] = [[] for _ in range(cells.grid.axes)]
        limited = np.array([self._tests(axis) is Tests.OWN for axis in range(cells.grid.axes)], dtype=np.bool_)
        for row in np.flatnonzero(limited[cells.column_axis[splits.feature]]).tolist():
            split = splits[row]
            axis, yes = int(cells.column_axis[split.feature]), split.passing.holds(cells.codes[0, split.feature])
            side = int.from_bytes(np.packbits(yes == yes[0], bitorder="little").tobytes(), "little")
            self._splits.setdefault((axis, side), (split._replace(op=min(split.op, Op.IN)), bool(yes[0])))
            own[axis].append(side)
        return own

    def nodes(self, root: int, defaults: bool = True) -> tuple[Nodes, Array]:
        """A term as nodes without dead branches, and each leaf's outcome.

        Without `defaults`, multiway splits list every category if the model's own have no default either.
        """
        terms, live = self.terms, list(self.terms.everything)
        preorder: list[Split | int] = []
        outcomes: list[int] = []
        # An entry is a node to write, or an axis, its live cells from now on, and perhaps a term to visit there.
        pending: list[Split | int | tuple[int, int, int | None]] = [(-1, 0, root)]
        while pending:
            item = pending.pop()
            if not isinstance(item, tuple) or isinstance(item, Split):
                preorder.append(item)
                outcomes.append(0)
                continue
            axis, cells, term = item
            if axis >= 0:
                live[axis] = cells
            if term is None:
                continue
            term = terms.settle(term, live)
            if term < terms.leaves:
                preorder.append(LEAF)
                outcomes.append(term)
                limits.check(len(preorder), limits.NODES, "nodes")
                continue
            axis = terms.parts[term][0]
            pending.append((axis, live[axis], None))
            if terms.axes[axis].tests is Tests.PARTITIONS:
                branches = self._cases(axis, self._blocks(term, live[axis]), defaults)
            else:
                branches = self._two_way(term, live[axis])
            for split, cells, child in reversed(branches):
                pending.append(NO_ROUTE if child is None else (axis, cells, child))
                if split is not None:
                    pending.append(split)
        return Nodes.of(preorder), np.array(outcomes)

    def _two_way(self, term: int, live: int) -> list[tuple[Split | None, int, int | None]]:
        axis, cells, inside, outside = self.terms.parts[term]
        if (axis, cells) in self._splits:
            split, yes_first = self._splits[axis, cells]
        else:  # A threshold of the model with NaN on its other side, or NaN against all numbers.
            nan = 1 << self.terms.axes[axis].ordered
            if cells == nan - 1:
                split, yes_first = Split(Op.LE, self._column[axis], math.inf), True
            else:
                split, yes_first = self._splits[axis, cells ^ nan]
                split = split._replace(missing=not split.missing)
        first, second = (live & cells, inside), (live & ~cells, outside)
        return [(split, *first), (None, *second)] if yes_first else [(split, *second), (None, *first)]

    def _blocks(self, term: int, live: int) -> dict[int, int]:
        """Where nested tests on the axis of `term` lead, each with the live cells that get there."""
        axis, blocks, pending = self.terms.parts[term][0], dict[int, int](), [(term, live)]
        while pending:
            term, live = pending.pop()
            own_axis, cells, inside, outside = self.terms.parts[term]
            if live and own_axis == axis:
                pending += (outside, live & ~cells), (inside, live & cells)
            elif live:
                blocks[term] = blocks.get(term, 0) | live
        return blocks

    def _cases(self, axis: int, blocks: dict[int, int], defaults: bool) -> list[tuple[Split | None, int, int | None]]:
        column = self._column[axis]
        codes, feature = self._cells.codes[0, column].tolist(), self._model.schema.features[column]
        unlisted = sum(1 << cell for cell, code in enumerate(codes) if not code >= 0)
        # The last branch is the default: the one with unseen values, or else with the most.
        order = sorted(blocks, key=lambda term: blocks[term] & -blocks[term])
        last = max(reversed(order), key=lambda term: (bool(blocks[term] & unlisted), blocks[term].bit_count()))
        closed = not defaults and axis in self._cells.narrowed and len(codes) == len(feature.categories or ())
        closed = closed and not unlisted
        multiway = closed or len(blocks) > 2 or column in self._multiway_features
        branches: list[tuple[Split | None, int, int | None]] = []
        for term in order:
            if closed or term != last:
                members = [codes[cell] for cell in bits(blocks[term])]
                op = Op.NEXT_CASE if branches else Op.CASE if multiway else Op.IN
                split = Split(op, column, members=ValueSet.points(members), missing=any(map(math.isnan, members)))
                branches.append((split, blocks[term], term))
        return [*branches, (None, 0, None) if closed else (None, blocks[last], last)]
