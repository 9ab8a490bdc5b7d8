"""Build the diagram of one tally, or of what two make together.

The builder goes down the features, those that a random descent tests most often first. A state holds what is left of
each tree and the totals so far. Equal states are expanded once, and a state ends as soon as its winner is certain. A
pass from the bottom then merges equal nodes. A budget of nodes allows for 500,000 states and eight per node on the way.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dtbdd.diagrams._expansion import Expansion
from dtbdd.diagrams._reduction import Reduction
from dtbdd.diagrams.diagram import Diagram, Weights
from dtbdd.diagrams.tally import Tally, nodes_of
from dtbdd.errors import LimitError
from dtbdd.space.arrays import Array, frozen
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.nodes import number_pairs

Join = Callable[[list[Array]], Array]
"""From each tally's outcomes, those of the diagram."""

_DECAY, _DEPTH_THAT_COUNTS = 0.5, 20
MOST_BYTES = 2**30
_STEPS_PER_CHECK = 1_000_000
# Many states turn out to be one node, so a budget of nodes allows for more of them.
_STATES_PER_NODE, _FREE_STATES = 8, 500_000
_LEAST_CHANCE = 1e-12  # Of a cell that has any, so that differences of running totals do not lose it.
_SOME_MASS = 5e-324
_LEAVES_PER_BATCH = 2**21


class DiagramTooLargeError(LimitError):
    """A diagram has outgrown its budget of nodes, or the memory that it may take."""


class Beam(NamedTuple):
    """Expand only the `width` likeliest states of each level, or all that have a chance. The rest are `left_open`."""

    weights: Weights
    width: int | None
    left_open: int


class _Leaves(NamedTuple):
    """The distinct leaves of all tallies."""

    number: Array  # Per node.
    node: Array  # The others have an entry per leaf.
    side: Array
    amounts: Array


def chosen_order(trees: CellTrees, on_top: Sequence[int] = ()) -> Array:
    """The tested axes: those `on_top`, and then by how often a random descent tests them."""
    axis_of, axes = trees.grid.test_axis, trees.grid.axes
    counts = np.bincount(axis_of[trees.test[trees.test >= 0]], minlength=axes) * _DECAY**_DEPTH_THAT_COUNTS
    nodes = trees.roots
    for depth in range(_DEPTH_THAT_COUNTS):
        nodes = nodes[trees.test[nodes] >= 0]
        counts += np.bincount(axis_of[trees.test[nodes]], minlength=axes) * _DECAY**depth
        nodes = np.concatenate([nodes + 1, trees.right[nodes]])
    ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    return np.array(list(dict.fromkeys([*(axis for axis in on_top if counts[axis]), *ranked])), dtype=np.int32)


def build(
    trees: CellTrees,
    tallies: Sequence[Tally],
    order: Array,
    check: Callable[[], None],
    *,
    join: Join | None,
    most_nodes: int | None = None,
    most_bytes: int = MOST_BYTES,
    beam: Beam | None = None,
) -> Diagram:
    """`tallies` cover the trees, and `order` their axes. Raises `DiagramTooLargeError`, and whatever `check` raises.

    Without `join`, each combination of winners, totals and remembered leaves is an outcome of its own.
    """
    check()
    leaves, order = _distinct_leaves(trees, tallies), frozen(order, np.int32)
    expansion = _started(trees, tallies, order, leaves, beam)
    for level in range(len(order)):
        least = 0.0 if beam is None else _least_mass(expansion.masses(level), beam.width)
        is_done = False
        while not is_done:
            is_done = expansion.expand(level, least, _STEPS_PER_CHECK)
            check()
            _check_room(expansion, most_nodes, most_bytes)
    target = np.full(expansion.states, -1 if beam is None else ~beam.left_open, dtype=np.int32)
    closed, winners, kept = expansion.closed()
    if join is None:
        target[closed] = ~np.arange(len(closed))
    else:
        for side, tally in enumerate(tallies):
            _ask_about_leaves(tally, winners[:, side], leaves.node[kept[leaves.side[kept] == side]], check)
        target[closed] = ~join(list(winners.T)).astype(np.int32)
    reduction = Reduction(*expansion.graph(), target)
    while not reduction.run(_STEPS_PER_CHECK // 4):
        check()
    if most_nodes is not None and reduction.nodes > most_nodes:
        raise _past(most_nodes)
    return Diagram(trees.grid, order, *reduction.arrays())


def _distinct_leaves(trees: CellTrees, tallies: Sequence[Tally]) -> _Leaves:
    number = np.zeros(len(trees.test), dtype=np.int32)
    width, count = max(len(tally.base) for tally in tallies), 0
    nodes, sides, amounts = [], [], []
    for side, tally in enumerate(tallies):
        span = nodes_of(trees, tally.members)
        leaves = np.flatnonzero(trees.test[span] < 0)
        # Leaves that only add to the totals are alike in all members, which makes more of their subtrees one.
        owner = np.zeros(len(leaves), np.int64)
        if tally.outcome_at is not None:
            owner = np.searchsorted(trees.roots, leaves + span.start, side="right")
        numbers, firsts = number_pairs(tally.kind[leaves], owner)
        number[leaves + span.start] = numbers + count
        count += len(firsts)
        nodes.append(leaves[firsts] + span.start)
        sides.append(np.full(len(firsts), side, dtype=np.int32))
        amounts.append(np.zeros((len(firsts), width), dtype=np.int64))
        if len(tally.base):
            amounts[-1][:, : len(tally.base)] = tally.amounts[tally.kind[leaves[firsts]]]
    return _Leaves(number, np.concatenate(nodes), np.concatenate(sides), np.concatenate(amounts))


def _started(trees: CellTrees, tallies: Sequence[Tally], order: Array, leaves: _Leaves, beam: Beam | None) -> Expansion:
    base = np.zeros((len(tallies), leaves.amounts.shape[1]), dtype=np.int64)
    for row, tally in zip(base, tallies, strict=True):
        row[: len(tally.base)] = tally.base
    added = np.array([tally.outcome_at is None for tally in tallies], dtype=np.int32)[leaves.side]
    choices = np.array([len(tally.base) if tally.elects else 0 for tally in tallies], dtype=np.int32)
    slack = np.array([tally.slack for tally in tallies], dtype=np.int64)
    start = np.append(0, np.cumsum(trees.grid.sizes[order] + 1, dtype=np.int64))
    below = np.zeros(start[-1])
    if beam is not None:
        for level, axis in enumerate(order.tolist()):
            total = sum(beam.weights[axis])
            chances = [max(weight / total, _LEAST_CHANCE) if weight else 0.0 for weight in beam.weights[axis]]
            below[start[level] + 1 : start[level + 1]] = np.cumsum(chances)
    return Expansion(
        trees, order, leaves.number, leaves.amounts, leaves.side, added, base, choices, slack, below, start
    )


def _least_mass(masses: Array, width: int | None) -> float:
    if width is None or len(masses) <= width:
        return _SOME_MASS
    return max(float(np.partition(masses, -width)[-width]), _SOME_MASS)


def _check_room(expansion: Expansion, most_nodes: int | None, most_bytes: int) -> None:
    if most_nodes is not None and expansion.states > _FREE_STATES + _STATES_PER_NODE * most_nodes:
        raise _past(most_nodes)
    if expansion.bytes > most_bytes:
        raise DiagramTooLargeError(f"the diagram needs more than {most_bytes >> 20:,} MB while it is built")


def _past(most_nodes: int) -> DiagramTooLargeError:
    return DiagramTooLargeError(f"the diagram is past the budget of {most_nodes:,} nodes")


def _ask_about_leaves(tally: Tally, winners: Array, nodes: Array, check: Callable[[], None]) -> None:
    """Fill in the `winners` that are open, from the leaves `nodes` of one such row after another."""
    undecided, members = np.flatnonzero(winners < 0), len(tally.members)
    if not len(undecided):
        return
    assert tally.outcome_at is not None
    # Each such row has one leaf of every member, and the members' nodes come one after another.
    reached = np.sort(nodes.reshape(len(undecided), members), axis=1)
    batch = 1 + _LEAVES_PER_BATCH // max(members, 1)
    for start in range(0, len(undecided), batch):
        check()
        winners[undecided[start : start + batch]] = tally.outcome_at(reached[start : start + batch].T)
