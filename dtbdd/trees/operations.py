"""Propositional operations on trees with two classes, of which the higher counts as true."""

import operator
from dataclasses import replace

import numpy as np

from dtbdd.errors import UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value, spell, value_order
from dtbdd.trees.cleaning import undecided
from dtbdd.trees.merging import merge
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.tree import Tree

_OPERATIONS = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def two_classes(purpose: str, *trees: Tree) -> tuple[Value, ...]:
    """The labels that stand for false and true in `trees`."""
    if any(tree.classes is None for tree in trees):
        raise UsageError(f"{purpose} needs two classes, and a regression tree has none")
    labels = sorted(dict.fromkeys(label for tree in trees for label in tree.classes or ()), key=value_order)
    if set(labels) <= {0, 1}:
        kind = type(labels[0])
        return kind(0), kind(1)
    if len(labels) != 2:
        shown = ", ".join(map(spell, labels[:5])) + (", ..." if len(labels) > 5 else "")
        raise UsageError(f"{purpose} needs two classes, not {len(labels)} ({shown})")
    return tuple(labels)


def truth(tree: Tree, classes: tuple[Value, ...]) -> Array:
    """Per node, whether a leaf there says true."""
    return np.array([label == classes[1] for label in tree.classes or ()])[tree.label]


def negate(tree: Tree) -> Tree:
    tree.refuse_silence("a negation")
    classes = two_classes("~", tree)
    label = ~truth(tree, classes)
    return Tree(schema=tree.schema, nodes=tree.nodes, classes=classes, indexed=tree.indexed, label=label)


def combine(symbol: str, left: Tree, right: Tree | bool) -> Tree:
    """`left & right`, `left | right` or `left ^ right` as a clean tree.

    The larger tree goes into those leaves of the smaller that leave the result open. For AND and OR that is
    Zantema's Proposition 13: at most nk + min(n, k) nodes.
    """
    left.refuse_silence("a combination of trees")
    if isinstance(right, bool):
        constant = two_classes(symbol, left)[right]
        right = replace(left, nodes=Nodes.of([LEAF]), classes=(constant,), label=np.zeros(1), values=None)
    classes, operation = two_classes(symbol, left, right), _OPERATIONS[symbol]
    schema, parts = merge([left, right])
    operands = zip(parts, (truth(left, classes), truth(right, classes)), strict=True)
    (small, small_truth), (large, large_truth) = sorted(operands, key=lambda operand: operand[0].size)
    # The smaller tree, then the larger as it reads under a false leaf, and under a true one.
    nodes = Nodes.join([small, large, large])
    label = np.concatenate([small_truth, operation(False, large_truth), operation(True, large_truth)])
    leaves = np.flatnonzero(small.split == LEAF).tolist()
    said = small_truth[leaves].tolist()
    grafts = {
        leaf: int(nodes.roots[1 + value])
        for leaf, value in zip(leaves, said, strict=True)
        if operation(value, False) != operation(value, True)
    }
    if len(grafts) == len(leaves) and len(set(said)) == 1:  # The smaller tree's tests decide nothing.
        grafts = {0: grafts[leaves[0]]}
    kept = undecided(schema, nodes, grafts)
    nodes, indexed = Nodes(nodes.splits, nodes.split[kept]), left.indexed and right.indexed
    return Tree(schema=schema, nodes=nodes, classes=classes, indexed=indexed, label=label[kept])
