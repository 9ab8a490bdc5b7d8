"""Sums of trees as one tree, with a leaf for each combination of their leaves."""

from collections.abc import Callable
from dataclasses import fields

import numpy as np

from dtbdd.errors import LimitError
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.domain import Domain
from dtbdd.trees import _layout
from dtbdd.trees.cell_trees import CellTrees, overlay
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, Nodes, number_rows
from dtbdd.trees.routing import cut
from dtbdd.trees.tree import Tree

_MOST_NODES = 4_000_000
_MOST_SCORES = 400_000
_MOST_ENTRIES = 2**26  # Nodes times trees.


def lone_tree(model: Model) -> Tree | None:
    """A sum of one tree without a link function, such as a tree's ONNX export, as a `Tree`. None for other models."""
    if len(model.nodes.roots) != 1 or not model.outputs:
        return None
    every_node = np.arange(len(model.nodes))[None]
    values = model.scores_at(every_node)
    if not np.array_equal(values, model.values_at(every_node)):
        return None
    label = None if model.classes is None else model.labels_at(every_node)
    if label is not None and values.shape[1] == 1 and len(model.classes or ()) == 2:
        values = np.column_stack([1 - values, values])
    shared = {field.name: getattr(model, field.name) for field in fields(Model) if field.init}
    return Tree(label=label, values=values, **shared)


def label_tree(model: Model, domain: Domain | None, budget: Budget, most_nodes: int = _MOST_NODES) -> Tree:
    """The tree whose leaves have the label that `model` works out, in its library's arithmetic, for their inputs."""
    nodes, label = _product(model, model.labels_at, most_nodes, domain, budget)
    return Tree(schema=model.schema, nodes=nodes, classes=model.classes, indexed=model.indexed, label=label[:, 0])


def score_tree(model: Model, domain: Domain | None, budget: Budget) -> Tree:
    """The same for the raw scores, of which nearly every leaf has its own."""
    nodes, values = _product(model, model.scores_at, _MOST_SCORES // model.outputs, domain, budget)
    return Tree(schema=model.schema, nodes=nodes, values=values)


def _product(
    model: Model, output: Callable[[Array], Array], most_nodes: int, domain: Domain | None, budget: Budget
) -> tuple[Nodes, Array]:
    """One tree, and for each of its nodes a row with the `output` at that combination of leaves."""
    _, trees = cut([model], domain)
    members = len(trees.roots)
    most = min(most_nodes, _MOST_ENTRIES // max(members, 1))
    product, steps = CellTrees.of(trees.grid, np.array([LEAF]), np.array([0])), []
    for member in range(members):
        product, above, below, fits = overlay(product, [0], trees, [member], most)
        if not fits.all() or budget.expired:
            excess = "than the time allows for" if fits.all() else f"than {most // 2:,}"
            raise LimitError(f"these {members:,} trees cut the inputs into more regions {excess}; narrow the domain")
        steps.append((above, below))
    leaves = np.flatnonzero(product.test < 0)
    reached, at = np.empty((members, len(leaves)), dtype=np.int32), leaves
    for member, (above, below) in reversed(list(enumerate(steps))):
        reached[member], at = trees.origin[below[at]], above[at]
    batch = 1 + 2**21 // max(members, 1)
    found = np.concatenate([output(reached[:, start : start + batch]) for start in range(0, len(leaves), batch)])
    rows = np.zeros((len(product.test), found[0].size), dtype=np.float64 if found.ndim > 1 else np.int32)
    rows[leaves] = found.reshape(len(leaves), -1)
    kept = product.collapse(number_rows(rows))
    nodes, order = _nodes(model, trees, product.take(kept))
    return nodes, rows[kept][order]


def _nodes(model: Model, trees: CellTrees, product: CellTrees) -> tuple[Nodes, Array]:
    """`product` in the splits of `model`, whose cut is `trees`; and each new node's position in `product`."""
    inner = np.flatnonzero(trees.test >= 0)
    # The last entry serves the leaves.
    row, yes_is_left = np.full((2, len(trees.grid.test_axis) + 1), LEAF)
    row[trees.test[inner]] = model.nodes.split[trees.origin[inner]]
    yes_is_left[trees.test[inner]] = trees.origin[inner + 1] < model.nodes.no[trees.origin[inner]]
    left, straight = np.arange(1, len(product.test) + 1), yes_is_left[product.test] == 1
    yes, no = np.where(straight, left, product.right), np.where(straight, product.right, left)
    leaf = frozen(product.test < 0, np.uint8)
    order = _layout.preorder(leaf, frozen(yes, np.int64), frozen(no, np.int64), np.zeros(1, dtype=np.int64))
    return Nodes(model.nodes.splits, row[product.test[order]]), order
