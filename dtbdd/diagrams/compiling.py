"""Trees over cells as BDDs."""

from collections.abc import Sequence

from dtbdd.diagrams.circuit import Netlist
from dtbdd.diagrams.managers import Function, ManagerFactory
from dtbdd.trees.nested import Plain, PlainSpace, Region


class Compiler:
    """Builds BDDs in one manager, with the axes in `order`.

    An axis's variables, `levels[axis]`, spell its cell in binary, high bit first. Numbers past the last cell stand for
    the last cell, so every assignment is exactly one point and equal functions get the same BDD.
    """

    def __init__(self, space: PlainSpace, order: Sequence[int], factory: ManagerFactory, most_nodes: int) -> None:
        self._space = space
        self.levels: dict[int, range] = {}
        variables = 0
        for axis in order:
            self.levels[axis] = range(variables, variables + (space.sizes[axis] - 1).bit_length())
            variables = self.levels[axis].stop
        self.manager = factory(variables, most_nodes)
        self._tests: dict[int, Function] = {}

    def cells(self, axis: int, cells: int) -> Function:
        """Where the axis's cell is one of the bits of `cells`."""
        size, levels = self._space.sizes[axis], self.levels[axis]
        if cells >> (size - 1):
            cells |= (1 << (1 << len(levels))) - (1 << size)
        return self._from_truth_table(cells, levels)

    def _from_truth_table(self, table: int, levels: range) -> Function:
        rows = 1 << len(levels)
        if table.bit_count() in (0, rows):
            return self.manager.true if table else self.manager.false
        high, low = table >> rows // 2, table & ((1 << rows // 2) - 1)
        halves = self._from_truth_table(high, levels[1:]), self._from_truth_table(low, levels[1:])
        return self.manager.ite(self.manager.variables[levels[0]], *halves)

    def test(self, test: int) -> Function:
        """Where the test goes left."""
        if test not in self._tests:
            self._tests[test] = self.cells(self._space.axis[test], self._space.left_cells(test))
        return self._tests[test]

    def tree(self, tree: Plain) -> dict[int, Function]:
        """For each of the tree's labels, where it gives that label."""
        ite, false = self.manager.ite, self.manager.false
        built: list[dict[int, Function]] = []
        todo = [(tree, False)]
        while todo:
            node, expanded = todo.pop()
            if isinstance(node, int):
                built.append({node: self.manager.true})
            elif expanded:
                test, left, right = self.test(node[0]), built.pop(), built.pop()
                built.append({c: ite(test, left.get(c, false), right.get(c, false)) for c in left | right})
            else:
                todo += (node, True), (node[1], False), (node[2], False)
        return built[0]

    def circuit(self, netlist: Netlist, wires: Sequence[int], stumps: Sequence[Plain]) -> dict[int, Function]:
        """Where each of `wires` holds, if each input is the label of its stump."""
        inputs = [self.tree(stump).get(1, self.manager.false) for stump in stumps]
        return dict(enumerate(self.manager.build(netlist, list(wires), inputs)))

    def solve(self, function: Function, region: Region) -> Region | None:
        """A part of `region` where `function` holds throughout, or None if it holds nowhere in it."""
        bounds = [self.cells(axis, region[axis]) for axis in reversed(self.levels) if axis in region]
        ones = self.manager.satisfy(self.manager.all([*bounds, function]))
        if ones is None:
            return None
        found = dict(region)
        for axis, levels in self.levels.items():
            number = sum(1 << bit for bit, level in enumerate(reversed(levels)) if level in ones)
            found[axis] = 1 << min(number, self._space.sizes[axis] - 1)
        return found
