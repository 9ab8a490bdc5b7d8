"""A smaller tree for a tree or a vote. The caller checks the result.

A vote's tree comes from its diagram, if that has up to 50,000 nodes and unfolds to 500,000 splits. That suits many
trees on few features. A few trees on many features share no good order, so a tree in which each branch picks its own
next test is tried too, for a sum with up to two million regions, and the smaller one is kept.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dtbdd.diagrams.diagram import Diagram
from dtbdd.errors import LimitError, UsageError
from dtbdd.reduce.diagram_as_tree import term_of
from dtbdd.reduce.shrinking import shrink
from dtbdd.reduce.smallest import smallest
from dtbdd.reduce.translation import Translation
from dtbdd.reduce.vote_as_tree import single_tree
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.trees.cell_trees import overlay
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, NO_ROUTE, Nodes, number_rows
from dtbdd.trees.routing import cut
from dtbdd.trees.tree import Tree

_LARGEST_UNFINISHED = 200_000  # Splits in the tree of a vote that is returned although the budget ran out.
_LARGEST_PRODUCT = 1_000_000
_FEW_STEPS, _SPLITS_PER_STEP = 500, 8  # For a vote that has a tree from its diagram already.


class Reduction(NamedTuple):
    tree: Tree
    shortfall: str | None  # Why the tree may not be as small as was asked for.


def keeping(tree: Tree, on: str) -> Tree:
    """`tree` with the outputs that `on` names. Labels stay beside scores, which decide them."""
    if on == "label" and tree.classes is None:
        raise UsageError("a regressor has no labels; simplify it on its scores")
    if on == "score" and not tree.outputs:
        raise UsageError("this tree has labels only, and no scores")
    return replace(tree, values=None) if on == "label" and tree.outputs else tree


def reduce_tree(tree: Tree, exact: bool, domain: Domain | None, budget: Budget) -> Reduction:
    """A tree with the same labels and scores that is no larger."""
    leaves = np.flatnonzero(tree.nodes.split == LEAF)
    outcome = np.zeros(len(tree.nodes), dtype=np.int64)
    outputs = [part[leaves] for part in (tree.label, tree.values) if part is not None]
    outcome[leaves] = number_rows(np.column_stack(outputs))
    example = leaves[np.unique(outcome[leaves], return_index=True)[1]]
    translation = Translation(tree, outcome, domain)
    root, shortfall = _reduce(translation, translation.roots[0], exact, budget)
    nodes, outcomes = _nodes(translation, root, tree)
    if nodes.size > tree.size or (nodes.size == tree.size and len(nodes) >= len(tree.nodes)):
        return Reduction(tree, shortfall)
    label, values = (None if part is None else part[example[outcomes]] for part in (tree.label, tree.values))
    reduced = replace(tree, nodes=nodes, label=label, values=values, silent=None, unmodelled=None)
    return Reduction(reduced, shortfall)


def reduce_vote(
    vote: Model, label: Array, diagram: Diagram | None, exact: bool, domain: Domain | None, budget: Budget
) -> Reduction:
    """One tree for the `label` that most trees of `vote` give, of which `diagram` may be the diagram."""
    translation = Translation(vote, label, domain)
    try:
        root = _tree_of_vote(translation, diagram, budget)
    except OutOfBudget:
        raise LimitError(
            f"the time ran out before this vote of {len(translation.roots):,} trees became one tree, which may be"
            " exponentially larger; raise the timeout or narrow the domain"
        ) from None
    root, shortfall = _reduce(translation, root, exact, budget)
    if shortfall and translation.terms.size[root] > _LARGEST_UNFINISHED:
        raise LimitError(f"this vote's tree still had over {_LARGEST_UNFINISHED:,} splits when the budget ran out")
    nodes, outcomes = _nodes(translation, root, vote)
    tree = Tree(schema=vote.schema, nodes=nodes, classes=vote.classes, indexed=vote.indexed, label=outcomes)
    return Reduction(tree, shortfall)


def _tree_of_vote(translation: Translation, diagram: Diagram | None, budget: Budget) -> int:
    """A tree in which each branch picks its own next test can be far smaller than one in the diagram's order."""
    terms = translation.terms
    ordered = None if diagram is None else term_of(diagram, terms, budget)
    members = [shrink(terms, root, budget)[0] for root in translation.roots]
    if ordered is None:
        return single_tree(terms, members, budget)
    steps = budget.steps(_FEW_STEPS + terms.size[ordered] // _SPLITS_PER_STEP).part(budget.remaining / 3)
    try:
        free = single_tree(terms, members, steps)
    except (OutOfBudget, LimitError):
        return ordered
    shrunk = (shrink(terms, root, budget.part(budget.remaining / 2))[0] for root in (free, ordered))
    return min(shrunk, key=terms.size.__getitem__)


def diagram_tree(model: Model, diagram: Diagram, domain: Domain | None, budget: Budget) -> Tree:
    """One tree for the labels of any model, from their diagram."""
    translation = Translation(model, np.full(len(model.nodes), max(diagram.outcomes)), domain)
    root = shrink(translation.terms, term_of(diagram, translation.terms, budget), budget)[0]
    nodes, outcomes = translation.nodes(root)
    return Tree(schema=model.schema, nodes=nodes, classes=model.classes, indexed=model.indexed, label=outcomes)


def _reduce(translation: Translation, root: int, exact: bool, budget: Budget) -> tuple[int, str | None]:
    root, finished = shrink(translation.terms, root, budget)
    if finished and exact:
        root, finished = smallest(translation.terms, root, budget)
    if not finished:
        goal = "proved smallest" if exact else "fully reduced"
        return root, f"the {'time' if budget.expired else 'room'} ran out: this tree is equivalent, but not {goal}"
    if exact and translation.filled:
        return root, "this tree is equivalent, but not proved smallest: some multiway splits lack a branch"
    return root, None


def _nodes(translation: Translation, root: int, model: Model) -> tuple[Nodes, Array]:
    """The nodes of `root`, with defaults in its multiway splits only if it would else reject more than `model`."""
    if not translation.filled and (model.nodes.split == NO_ROUTE).any():
        nodes, outcomes = translation.nodes(root, defaults=False)
        if any(_accepts_all(nodes, model, member) for member in range(len(model.nodes.roots))):
            return nodes, outcomes
    return translation.nodes(root)


def _accepts_all(nodes: Nodes, model: Model, member: int) -> bool:
    """Whether `nodes` route every input that one tree of `model` routes."""
    both = Nodes.join([nodes, model.nodes.tree(member)])
    _, trees = cut([Model(schema=model.schema, nodes=Nodes(both.splits, np.maximum(both.split, LEAF)))])
    product, ours, theirs, fits = overlay(trees, [0], trees, [1], _LARGEST_PRODUCT)
    rejects = both.split[trees.origin] == NO_ROUTE
    return bool(fits.all() and not (rejects[ours] & ~rejects[theirs])[product.test < 0].any())
