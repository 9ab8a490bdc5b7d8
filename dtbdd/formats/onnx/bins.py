"""An ensemble before the trees, in which each tree puts one column into bins."""

import math
from dataclasses import dataclass

import numpy as np

from dtbdd.formats.front import Origin, Step
from dtbdd.formats.onnx.chains import TO_FLOAT32
from dtbdd.formats.onnx.forests import indexed_trees
from dtbdd.formats.onnx.graph import Node
from dtbdd.formats.onnx.tensors import DOUBLE, FLOAT, ROWS, Columns, unmodelled
from dtbdd.space.arrays import Array
from dtbdd.space.splits import Op
from dtbdd.trees.nodes import LEAF, Nodes

_STACKED = "an ensemble that reads anything but columns of the input, or their bins,"


@dataclass(frozen=True, eq=False)
class Bins(Step):
    outputs: tuple[float, ...] = ()


def binned(node: Node, columns: Columns) -> Columns:
    plain = (node.op, node.integer("aggregate_function", 1), node.integer("post_transform")) == ("TreeEnsemble", 1, 0)
    if not plain or columns.dtype not in (FLOAT, DOUBLE):
        raise unmodelled(_STACKED)
    branching, weights = indexed_trees(node, columns.dtype == DOUBLE)
    nodes, order = branching.build(np.arange(len(columns.origins)), columns.dtype == DOUBLE)
    output, value = np.zeros((2, len(branching.mode)))
    output[weights.node], value[weights.node] = weights.output, weights.value
    if node.integer("n_targets") != len(nodes.roots):
        raise unmodelled(_STACKED)
    origins = []
    for at in range(len(nodes.roots)):
        tree, old = nodes.tree(at), order[nodes.span(at)]
        read = set(tree.splits.feature.tolist())
        if len(read) != 1 or (tree.splits.op != Op.LE).any() or (output[old[tree.split == LEAF]] != at).any():
            raise unmodelled(_STACKED)
        origins.append(_after_tree(columns.origins[read.pop()], tree, value[old], columns.dtype == FLOAT))
    return Columns(tuple(origins), columns.dtype, (ROWS, len(origins)))


def _after_tree(origin: Origin, tree: Nodes, values: Array, float32: bool) -> Origin:
    edges = np.unique(np.append(tree.splits.threshold, math.inf))
    rows = np.zeros((len(edges) + 1, int(tree.splits.feature[0]) + 1))
    rows[:, -1] = *edges, math.nan
    table = values[tree.descend(rows)[0]]  # For the values up to each edge, and then for NaN.
    rising = bool((np.diff(table[:-1]) >= 0).all())
    special = () if rising else edges.tolist()
    step = Bins("bins", lambda x: table[np.searchsorted(edges, x)], special, outputs=tuple(table.tolist()))
    return origin.then(TO_FLOAT32, step) if float32 else origin.then(step)
