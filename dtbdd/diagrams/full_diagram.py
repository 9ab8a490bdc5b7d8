"""The one reduced, ordered BDD of a model, to measure or to draw. Call it in a worker process.

The diagram has a terminal per outcome and no complemented edges, so with two outcomes it is the textbook's BDD.
dd has no such diagrams. Here each terminal is a cube of further variables at the bottom of the order.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from dtbdd.diagrams import orders
from dtbdd.diagrams.circuit import Netlist
from dtbdd.diagrams.compiling import Compiler
from dtbdd.diagrams.diagram import Diagram, cells_by_child
from dtbdd.diagrams.managers import DdManager, Function, TooLargeError
from dtbdd.diagrams.vote_circuit import winner
from dtbdd.errors import LimitError
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.nested import Plain, PlainSpace

ORDERS = ("met", "frequency", "sifted")
REJECTED = -1
"""The outcome of an input for which a multiway split has no branch."""


@dataclass(frozen=True, eq=False)
class ModelUnderCheck:
    """A tree, or trees that vote, with an outcome per node: a number from 0, or REJECTED."""

    trees: CellTrees
    outcome: Array
    circuit: tuple[Netlist, int] | None = None  # A wire that the trees feed, in place of their vote.
    weights: list[int] | None = None
    diagram: Diagram | None = None  # What the trees make together, in place of their vote.
    rejected: int = REJECTED  # The outcome that stands for REJECTED in `diagram`.


class Built(NamedTuple):
    nodes: int  # Internal ones.
    seconds: float
    order: list[int]


class Vertex(NamedTuple):
    """A terminal with its `outcome`, or all the bits of one `axis` as one node. Neither is set if it is folded."""

    axis: int | None = None
    outcome: int | None = None
    edges: tuple[tuple[int, int], ...] = ()  # Cells as bits, and the vertex that they lead to.


def prepare() -> None:
    """Import dd, so that this counts towards no diagram's time."""
    DdManager(0, 1)


def measure(subject: ModelUnderCheck, order: str | Sequence[int], most_nodes: int) -> Built:
    """Build the diagram in one of ORDERS, or with the axes as listed. Raises `LimitError`."""
    diagram, seconds = built(subject, order, most_nodes)
    return Built(diagram.size, seconds, diagram.order)


def vertices(
    subject: ModelUnderCheck, order: str | Sequence[int], most_nodes: int, depth: int | None, most: int
) -> tuple[int, list[Vertex]]:
    """The diagram's size, and its top: `depth` edges from the root, and no more levels than `most` vertices fill."""
    diagram, _ = built(subject, order, most_nodes)
    number, level = {diagram.root: 0}, [diagram.root]
    found: list[Vertex] = []
    while level:
        branches = [None if node in diagram.terminals else diagram.branches(node) for node in level]
        below = list(dict.fromkeys(child for some in branches if some for child in some[1] if child not in number))
        folded = depth == 0 or (bool(found) and len(number) + len(below) > most)
        number |= {child: len(number) + place for place, child in enumerate(below)}
        for node, some in zip(level, branches, strict=True):
            if some is None or folded:
                found.append(Vertex(outcome=diagram.terminals.get(node)))
            else:
                found.append(Vertex(some[0], edges=tuple((cells, number[child]) for child, cells in some[1].items())))
        level, depth = [] if folded else below, None if depth is None else depth - 1
    return diagram.size, found


def built(subject: ModelUnderCheck, order: str | Sequence[int], most_nodes: int) -> tuple["_Bdd", float]:
    prepare()
    start = time.perf_counter()
    space = PlainSpace(subject.trees.grid)
    trees = space.unfold(subject.trees, subject.outcome)
    outcomes = [0, 1] if subject.circuit else sorted(set(subject.outcome[subject.trees.test < 0].tolist()))
    if subject.diagram is not None:
        outcomes = [REJECTED if own == subject.rejected else own for own in subject.diagram.outcomes]
    # One more axis holds the outcome. With two bits or more, no cube is the complement of another.
    space.sizes.append(1 << max(2, len(outcomes).bit_length()))
    if isinstance(order, str):
        axes = as_stored(subject.trees) if order == "met" else orders.by_frequency(space, trees)
    else:
        axes = list(order)
    try:
        if order == "sifted":
            axes = _Bdd(space, trees, outcomes, axes, most_nodes, subject, sift=True).order
        return _Bdd(space, trees, outcomes, axes, most_nodes, subject), time.perf_counter() - start
    except TooLargeError as error:
        raise LimitError(str(error)) from None  # This one survives the way back from a worker.


def as_stored(trees: CellTrees) -> list[int]:
    """The axes by their first tests as the model is written, yes branches first. Cells may swap the branches."""
    tests = trees.test[trees.origin.argsort(kind="stable")]
    return list(dict.fromkeys(trees.grid.test_axis[tests[tests >= 0]].tolist()))


class _Bdd:
    """With `sift`, only `order` is of use afterwards: sifting moves the terminals' variables too."""

    def __init__(
        self,
        space: PlainSpace,
        trees: list[Plain],
        outcomes: list[int],
        order: list[int],
        most_nodes: int,
        subject: ModelUnderCheck,
        sift: bool = False,
    ) -> None:
        self._space, self.order, bottom = space, order, len(space.sizes) - 1
        self._compiler = compiler = Compiler(space, [*order, bottom], DdManager, most_nodes)
        assert isinstance(compiler.manager, DdManager)
        self._axis = [axis for axis, levels in compiler.levels.items() for _ in levels]
        bdd = compiler.manager.bdd
        if sift:
            if hasattr(bdd, "group"):  # CUDD can keep an axis's bits together.
                bdd.group({f"v{levels[0]}": len(levels) for levels in compiler.levels.values() if len(levels) > 1})
            bdd.configure(reordering=True)
        cubes = {outcome: compiler.cells(bottom, 1 << cell) for cell, outcome in enumerate(outcomes)}
        if subject.diagram is not None:
            self.root, reached = self._from_diagram(subject.diagram, list(cubes.values())), outcomes
        elif subject.circuit is not None:
            netlist, wire = subject.circuit
            self.root, reached = self._joined(compiler.circuit(netlist, [wire ^ 1, wire], trees), cubes)
        elif len(trees) == 1:
            self.root, reached = self._tree(trees[0], cubes), outcomes
        else:
            self.root, reached = self._joined(self._vote(trees, subject.weights), cubes)
        self.terminals = {cubes[outcome]: outcome for outcome in reached}
        if sift:
            bdd.reorder()
            self.order = sorted(order, key=lambda axis: bdd.level_of_var(f"v{compiler.levels[axis][0]}"))

    def _from_diagram(self, diagram: Diagram, cubes: list[Function]) -> Function:
        built = {~outcome: cube for outcome, cube in zip(diagram.outcomes, cubes, strict=True)}
        ite, where = self._compiler.manager.ite, cache(self._compiler.cells)
        for node, axis, runs in diagram.from_the_bottom():
            (last, _), *others = cells_by_child(runs).items()
            built[node] = built[last]
            for child, cells in others:
                built[node] = ite(where(axis, cells), built[child], built[node])
        return built[diagram.root]

    def _tree(self, tree: Plain, cubes: dict[int, Function]) -> Function:
        built, todo = [], [(tree, False)]
        while todo:
            node, expanded = todo.pop()
            if isinstance(node, int):
                built.append(cubes[node])
            elif expanded:
                built.append(self._compiler.manager.ite(self._compiler.test(node[0]), built.pop(), built.pop()))
            else:
                todo += (node, True), (node[1], False), (node[2], False)
        return built[0]

    def _vote(self, trees: list[Plain], weights: list[int] | None) -> dict[int, Function]:
        manager = self._compiler.manager
        ballots = [self._compiler.tree(tree) for tree in trees]
        rejected = manager.any([ballot[REJECTED] for ballot in ballots if REJECTED in ballot])
        wins = {
            c: manager.ite(rejected, manager.false, where) for c, where in winner(manager, ballots, weights).items()
        }
        return wins | {REJECTED: rejected}

    def _joined(self, wins: dict[int, Function], cubes: dict[int, Function]) -> tuple[Function, list[int]]:
        manager = self._compiler.manager
        wins = {c: where for c, where in wins.items() if where != manager.false}
        return manager.any([manager.all([where, cubes[outcome]]) for outcome, where in wins.items()]), list(wins)

    @property
    def size(self) -> int:
        return int(self.root.dag_size) - _shared_size(self.terminals)

    def branches(self, node: Function) -> tuple[int, dict[Function, int]]:
        """The axis that `node` tests, and which of its cells lead to each node below that axis."""
        axis = self._axis[node.level]
        levels, size = self._compiler.levels[axis], self._space.sizes[axis]
        cells: dict[Function, int] = {}
        todo = [(node, levels.start, 0)]
        while todo:
            node, level, first = todo.pop()
            count = 1 << (levels.stop - level)
            if node.level < levels.stop:
                low, high = cofactors(node) if node.level == level else (node, node)
                todo += (high, level + 1, first + count // 2), (low, level + 1, first)
            elif first < size:
                cells[node] = cells.get(node, 0) | ((1 << min(count, size - first)) - 1) << first
        return axis, cells


def cofactors(node: Function) -> tuple[Function, Function]:
    return (~node.low, ~node.high) if node.negated else (node.low, node.high)


def _shared_size(functions: Iterable[Function]) -> int:
    """How many of dd's nodes the functions take together, its one terminal included."""
    seen, todo = set(), list(functions)
    while todo:
        node = todo.pop()
        node = ~node if node.negated else node
        if node not in seen:
            seen.add(node)
            todo += () if node.var is None else (node.low, node.high)
    return len(seen)
