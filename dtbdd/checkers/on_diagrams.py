"""A formula or a BDD against another, a tree or a vote: decided on diagrams, with no tree made for it.

The diagram keeps its own order of attributes. Against a tree it is narrowed along each path, so the tree needs no BDD.
Up to 20,000 nodes this runs in the calling process. Past that, the `bdd` engine takes the formula's tree if that has at
most a million nodes; otherwise it goes on in a worker, with up to two million nodes, and sifts if the order fails.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.checkers.protocol import Outcome, Verdict
from dtbdd.diagrams import orders
from dtbdd.diagrams.circuit import Netlist
from dtbdd.diagrams.compiling import Compiler
from dtbdd.diagrams.managers import DdManager, Function, ManagerFactory, TooLargeError
from dtbdd.diagrams.proposition import Stumps, expanded, has_large_tree
from dtbdd.diagrams.rule_list import RuleStumps
from dtbdd.diagrams.vote_circuit import winners
from dtbdd.running.budget import Budget
from dtbdd.running.isolation import isolated
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.nested import Plain, PlainSpace, Region

_FEW_NODES = 20_000  # No operation on so few takes long, so they need no worker.
_FEW_AXES = 2_000
_MANY_NODES = 2_000_000


@dataclass(frozen=True, eq=False)
class _Side:
    members: slice
    numbers: list[int]  # Of its classes, among those of both models.
    circuit: tuple[Netlist, tuple[int, ...]] | None  # What its members feed, with a wire per class; unless they vote.


class DiagramQuestion:
    """Do the labels agree? At least one of the models is `Stumps`, and none rejects an input."""

    votes, cancels, wrapped, on_diagrams = None, False, False, True

    def __init__(self, pair: Pair) -> None:
        self.pair, self.trees = pair, pair.trees
        self.label = pair.per_node(*(getattr(model, "label") for model in pair.models))  # noqa: B009
        members = slice(pair.left_members), slice(pair.left_members, None)
        self.sides = [
            _Side(own, numbers.tolist(), m.circuit if isinstance(m, Stumps | RuleStumps) else None)
            for m, own, numbers in zip(pair.models, members, pair.class_numbers, strict=True)
        ]

    @property
    def has_rules(self) -> bool:
        return any(isinstance(model, RuleStumps) for model in self.pair.models)

    def doubt(self, points: Array) -> str:
        return ""

    def severity(self, points: Array) -> Array:
        leaves, starts = self.trees.origin[self.trees.leaves(points)], (0, len(self.pair.models[0].nodes))
        left, right = (
            np.array(side.numbers)[model.labels_at(leaves[side.members] - start)]
            for model, side, start in zip(self.pair.models, self.sides, starts, strict=True)
        )
        return np.asarray(left != right)


def run(question: DiagramQuestion, budget: Budget, cudd: bool = True) -> Outcome:
    """Try each model's own order briefly, and then sift. Where small trees would do, leave the hard part to them."""
    budget.check()
    asked, sides = (question.trees, question.label), sorted(question.sides, key=lambda side: side.circuit is None)
    for ordered in [sides, sides[::-1]][: 1 + (sides[1].circuit is not None)] * (asked[0].grid.axes <= _FEW_AXES):
        with suppress(TooLargeError, RecursionError):
            return _decide(*asked, ordered, partial(DdManager, cudd=cudd), _FEW_NODES, budget.check)
    if not has_large_tree(*expanded(*question.pair.models)):
        return Outcome(Verdict.UNKNOWN, reason=str(TooLargeError(_FEW_NODES)), engine="bdd")
    return isolated(budget, _decide_patiently, *asked, sides, cudd)


def _decide_patiently(trees: CellTrees, label: Array, sides: list[_Side], cudd: bool) -> Outcome:
    for sift in False, True:
        with suppress(TooLargeError):
            return _decide(trees, label, sides, partial(DdManager, cudd=cudd, sift=sift), _MANY_NODES, lambda: None)
    return Outcome(Verdict.UNKNOWN, reason=str(TooLargeError(_MANY_NODES)), engine="bdd")


def _decide(
    trees: CellTrees,
    label: Array,
    sides: list[_Side],
    factory: ManagerFactory,
    most_nodes: int,
    check: Callable[[], None],
) -> Outcome:
    """The first side is a circuit, and its order of attributes goes on top."""
    space = PlainSpace(trees.grid, check)
    plain = space.unfold(trees, label)
    first, second = (plain[side.members] for side in sides)
    order = dict.fromkeys([*orders.by_reach(space, first), *orders.by_reach(space, second)])
    compiler = Compiler(space, list(order), factory, most_nodes)
    manager = compiler.manager
    manager.check = check
    ours = _by_class(compiler, sides[0], first)
    if sides[1].circuit is None and len(second) == 1:
        found = _against_tree(compiler, ours, second[0], sides[1].numbers)
    else:
        theirs = _by_class(compiler, sides[1], second)
        apart = [manager.ite(theirs.get(c, manager.false), manager.false, where) for c, where in ours.items()]
        found = compiler.solve(manager.any(apart), {})
    point = None if found is None else space.point(found)
    return Outcome(Verdict.EQUIVALENT if point is None else Verdict.DIFFERENT, point)


def _by_class(compiler: Compiler, side: _Side, members: list[Plain]) -> dict[int, Function]:
    if side.circuit is None:
        ballot = winners(compiler.manager, [[compiler.tree(tree) for tree in members]])[0]
    else:
        ballot = compiler.circuit(*side.circuit, members)
    return {side.numbers[label]: where for label, where in ballot.items()}


def _against_tree(compiler: Compiler, ours: dict[int, Function], tree: Plain, numbers: list[int]) -> Region | None:
    """Narrow the diagram along each path. The tree gets no BDD of its own, which could be exponentially larger."""
    manager, todo = compiler.manager, [(tree, ours)]
    while todo:
        node, here = todo.pop()
        if isinstance(node, int):
            for number, where in here.items():
                if number != numbers[node] and where != manager.false:
                    return compiler.solve(where, {})
        else:
            test = compiler.test(node[0])
            todo.append((node[1], {c: manager.ite(test, where, manager.false) for c, where in here.items()}))
            todo.append((node[2], {c: manager.ite(test, manager.false, where) for c, where in here.items()}))
    return None
