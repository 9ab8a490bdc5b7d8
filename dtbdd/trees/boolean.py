"""Trees whose tests are all Boolean attributes: the setting of Zantema's paper."""

from collections.abc import Callable
from typing import TypeVar

from dtbdd.errors import UnsupportedError
from dtbdd.space.splits import Op
from dtbdd.space.values import Value, spell
from dtbdd.trees.model import Model
from dtbdd.trees.operations import two_classes
from dtbdd.trees.printing import condition
from dtbdd.trees.tree import Tree

T = TypeVar("T")
Preorder = tuple[str | tuple[Value], ...]
"""A Boolean tree, node by node: an attribute's name, or a label in a tuple of one."""


def single_tree(model: Model, purpose: str) -> Tree:
    if not isinstance(model, Tree):
        kind = "a sum" if model.outputs else "a vote (simplify turns one into a tree)"
        raise UnsupportedError(f"{purpose} needs a single tree, not {kind}")
    return model


def boolean_tree(model: Model, purpose: str) -> Tree:
    """`model`, if it is a tree with labels and Boolean tests only."""
    tree = single_tree(model, purpose)
    for row in range(len(tree.nodes.splits)):
        split = tree.nodes.splits[row]
        feature = tree.schema.features[split.feature]
        if split.op is not Op.TRUE:
            test = condition(feature, split)
            raise UnsupportedError(f"{purpose} needs Boolean tests such as p(true, false), and {test} is not one")
        if feature.missing:
            raise UnsupportedError(
                f"{purpose} needs Boolean tests, and {spell(feature.name)} can also be missing;"
                " a .dt file written with --on label --no-missing leaves that out"
            )
    if tree.classes is None:
        raise UnsupportedError(f"{purpose} needs a tree with labels, not a regression tree")
    return tree


def preorder(model: Model, purpose: str) -> Preorder:
    tree = boolean_tree(model, purpose)
    assert tree.classes is not None and tree.label is not None
    names = [tree.schema.names[feature] for feature in tree.nodes.splits.feature.tolist()]
    leaves = [(label,) for label in tree.classes]
    nodes = zip(tree.nodes.split.tolist(), tree.label.tolist(), strict=True)
    return tuple(leaves[label] if row < 0 else names[row] for row, label in nodes)


def fold(nodes: Preorder, leaf: Callable[[Value], T], branch: Callable[[str, T, T], T]) -> T:
    """Build a result from the leaves up."""
    done: list[T] = []
    for node in reversed(nodes):
        done.append(branch(node, done.pop(), done.pop()) if isinstance(node, str) else leaf(node[0]))
    return done[0]


def fold_truth(model: Model, purpose: str, leaf: Callable[[bool], T], branch: Callable[[str, T, T], T]) -> T:
    """`fold` for a tree with two classes."""
    tree = boolean_tree(model, purpose)
    true = two_classes(purpose, tree)[1]
    return fold(preorder(tree, purpose), lambda label: leaf(label == true), branch)
