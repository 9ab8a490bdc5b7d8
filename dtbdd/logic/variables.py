"""A tree, a vote or a diagram as Boolean functions of named variables, each of which says something of one feature."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from dtbdd.diagrams.circuit import FALSE, TRUE, Circuit, Netlist
from dtbdd.diagrams.diagram import Diagram
from dtbdd.diagrams.proposition import Proposition
from dtbdd.diagrams.vote_circuit import Ballot, winner
from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.logic.cell_text import axis_name, cell_condition, true_cell, up_to_text
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.matching import shortlist
from dtbdd.space.values import spell
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, NO_ROUTE
from dtbdd.trees.routing import cut


class Variable(NamedTuple):
    feature: str
    axis: int
    cells: int  # As bits, those in which it is true.


@dataclass(frozen=True, eq=False)
class Encoding:
    """Wires of `netlist`: where each outcome is given, and which assignments stand for inputs."""

    netlist: Netlist
    wires: dict[Any, int]
    constraint: int
    variables: dict[str, Variable]
    cells: Cells

    @property
    def is_boolean(self) -> bool:
        """Whether the variables are just the features, and free."""
        return self.constraint == TRUE and all(name == own.feature for name, own in self.variables.items())

    def ordered(self, order: Iterable[str] | None) -> list[str]:
        """The variables, with those first that `order` names, or whose features it names."""
        if isinstance(order, str) or not isinstance(order, Iterable | None):
            raise UsageError("order must be a list of features or variables")
        groups: dict[str, list[str]] = {column.name: [] for column in self.cells.columns}
        groups |= {name: [name] for name in self.variables}
        for name, variable in self.variables.items():
            groups.setdefault(variable.feature, []).append(name)
        first = [] if order is None else list(order)
        for name in first:
            if not isinstance(name, str) or name not in groups:
                raise UsageError(f"the order names {name!r}, but the model has {shortlist(list(groups), 12)}")
        return list(dict.fromkeys([*(name for given in first for name in groups[given]), *self.variables]))

    def assignment(self, row: Mapping[str, Any]) -> dict[str, bool]:
        columns = self.cells.columns
        if lacking := [column.name for column in columns if column.name not in row]:
            raise UsageError(f"the input lacks {shortlist(lacking)}")
        values = [row[column.name] for column in columns]
        for index, listed in self.cells.listed.items():
            if values[index] != values[index]:
                values[index] = listed[-1]
            elif values[index] not in listed:
                if columns[index].unseen is None:
                    raise UsageError(f"{spell(columns[index].name)} = {spell(values[index])} is out of scope")
                values[index] = columns[index].unseen
        given = [np.array([v], dtype=object if at in self.cells.listed else float) for at, v in enumerate(values)]
        point = self.cells.nearest_points(given)[0].tolist()
        for index, value in enumerate(values):
            if value != value and (nan := int(self.cells.nan_cell[self.cells.column_axis[index]])) >= 0:
                point[self.cells.column_axis[index]] = nan
        return {name: bool(own.cells >> point[own.axis] & 1) for name, own in self.variables.items()}


def encode_proposition(model: Proposition) -> Encoding:
    """In its own variables and their order."""
    cells = cut([model.stumps])[0]
    variables = {name: Variable(name, model.schema.index[name], 0b10) for name in model.netlist.names}
    return Encoding(model.netlist, {False: model.wire ^ 1, True: model.wire}, TRUE, variables, cells)


class Encoder:
    """A model's variables, with the axes `on_top` first, and a circuit of them. `check` may raise to stop the work."""

    def __init__(self, model: Model, cells: Cells, check: Callable[[], None], on_top: Sequence[int] = ()) -> None:
        rows = model.nodes.split[model.nodes.split >= 0]
        tested = cells.column_axis[cells.columns_of(0)[model.nodes.splits.feature[rows]]]
        named = {axis: _variables(cells, axis) for axis in dict.fromkeys([*on_top, *tested.tolist()])}
        variables = {name: Variable(axis_name(cells, axis), axis, bits) for axis in named for name, bits in named[axis]}
        if len(variables) < sum(map(len, named.values())):
            raise UnsupportedError("two variables would get one name; rename the feature that is named like a test")
        self._cells, self._variables, self._circuit = cells, variables, Circuit(variables, check)
        self._wires = {axis: {bits: self._circuit.inputs[name] for name, bits in own} for axis, own in named.items()}

    def of_vote(self, trees: CellTrees, outcome: Array, outcomes: Sequence[Any], votes: Array | None) -> Encoding:
        """The vote of the model's trees, whose leaf n gives `outcomes[outcome[n]]`."""
        circuit, grid = self._circuit, trees.grid
        tests = [
            _where(circuit, self._wires[axis], int(grid.ordered[axis]), grid.left_cells(test))
            for test, axis in enumerate(grid.test_axis.tolist())
        ]
        leaves = np.where(trees.test == NO_ROUTE, NO_ROUTE, outcome[trees.origin])
        ballots = _ballots(circuit, trees, tests, leaves.tolist())
        routed = [ballot.pop(NO_ROUTE, FALSE) ^ 1 for ballot in ballots]
        return self._finished(winner(circuit, ballots, None if votes is None else votes.tolist()), outcomes, routed)

    def of_diagram(self, diagram: Diagram, outcomes: Sequence[Any]) -> Encoding:
        """Each node becomes a chain of its axis's variables. The outcome past `outcomes` is that of rejected inputs."""
        circuit = self._circuit
        built: dict[int, dict[int, int]] = {~outcome: {outcome: TRUE} for outcome in diagram.outcomes}
        for node, axis, runs in diagram.from_the_bottom():
            steps, last = self._chain(axis, runs)
            ballot = built[last]
            for test, child in reversed(steps):
                yes = built[child]
                ballot = {c: circuit.choice(test, yes.get(c, FALSE), ballot.get(c, FALSE)) for c in yes | ballot}
            built[node] = ballot
        won = built[diagram.root]
        return self._finished(won, outcomes, [won.get(len(outcomes), FALSE) ^ 1])

    def _chain(self, axis: int, runs: Sequence[tuple[int, int, int]]) -> tuple[list[tuple[int, int]], int]:
        """The variables to ask in turn, each with the child that it leads to; and the child if none holds."""
        wires, steps, asked = self._wires[axis], [], 0
        unnamed = (1 << runs[-1][1]) - 1 & ~reduce(or_, wires)
        last = next((child for start, end, child in runs if unnamed >> start & (1 << end - start) - 1), runs[-1][2])
        for start, end, child in runs:
            up_to = (1 << end) - 1
            if up_to in wires and asked == (1 << start) - 1:
                steps.append((wires[up_to], child))
                asked = up_to
            elif child != last:
                steps += [(wires[1 << cell], child) for cell in range(start, end)]
        return steps, last

    def _finished(self, won: Ballot, outcomes: Sequence[Any], routed: list[int]) -> Encoding:
        circuit, ordered = self._circuit, self._cells.grid.ordered
        rules = [_constraint(circuit, own, int(ordered[axis])) for axis, own in self._wires.items()]
        constraint = circuit.all([*routed, *rules])
        by_outcome = {name: won.get(number, FALSE) for number, name in enumerate(outcomes)}
        return Encoding(circuit.netlist(), by_outcome, constraint, self._variables, self._cells)


def _variables(cells: Cells, axis: int) -> list[tuple[str, int]]:
    """A Boolean feature is one variable. A number has one per threshold, and a category or NaN one of its own."""
    ordered, size, name = int(cells.grid.ordered[axis]), int(cells.grid.sizes[axis]), axis_name(cells, axis)
    if size == 1:
        return []
    if (true := true_cell(cells, axis)) is not None:
        return [(name, 1 << true), *((cell_condition(cells, axis, nan), 1 << nan) for nan in range(2, size))]
    steps = [(f"{spell(name)} {up_to_text(cells, axis, cell)}", (2 << cell) - 1) for cell in range(ordered - 1)]
    return steps + [(cell_condition(cells, axis, cell), 1 << cell) for cell in range(ordered, size)]


def _where(circuit: Circuit, wires: dict[int, int], ordered: int, left: int) -> int:
    """The wire that is true in the cells `left`, given the wires of an axis's variables by their cells."""
    if left in wires:
        return wires[left]
    inside, outside = ([wire for bits, wire in wires.items() if bits & side == bits] for side in (left, ~left))
    covered = 0
    for bits in wires:
        covered |= bits & left if bits & left == bits else 0
    if covered != left:  # It holds the one cell that no variable names, so the others say where it fails.
        return circuit.any(outside) ^ 1
    return circuit.any([inside[-2], inside[-1]] if ordered > 1 and len(inside) > 1 else inside)


def _constraint(circuit: Circuit, wires: dict[int, int], ordered: int) -> int:
    """Each threshold implies the next, and at most one of the last threshold and the loose cells holds."""
    own, steps = list(wires.values()), max(ordered - 1, 0)
    rules = [circuit.either(low ^ 1, high) for low, high in pairwise(own[:steps])]
    some = FALSE
    for wire in own[max(steps - 1, 0) :]:
        rules.append(circuit.both(some, wire) ^ 1)
        some = circuit.either(some, wire)
    every_cell_is_named = not ordered and len(wires) > 1 and sum(wires) == (1 << len(wires)) - 1
    return circuit.all([*rules, some if every_cell_is_named else TRUE])


def _ballots(circuit: Circuit, trees: CellTrees, tests: list[int], leaves: list[int]) -> list[dict[int, int]]:
    """For each tree, where it gives each of its outcomes."""
    built: list[dict[int, int]] = []
    for test, leaf in zip(trees.test[::-1].tolist(), leaves[::-1], strict=True):
        if test <= LEAF:
            built.append({leaf: TRUE})
        else:
            left, right = built.pop(), built.pop()
            built.append(
                {c: circuit.choice(tests[test], left.get(c, FALSE), right.get(c, FALSE)) for c in left | right}
            )
    return built[::-1]
