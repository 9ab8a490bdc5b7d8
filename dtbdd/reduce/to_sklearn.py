"""From a simplified tree back to a scikit-learn estimator.

The estimator is a copy with new nodes. Each old leaf's training weight is shared evenly among the new leaves that it
meets, and sample counts, impurities and feature importances follow from that.
"""

import copy
from typing import Any

import numpy as np

from dtbdd.errors import InternalError
from dtbdd.space.arrays import Array
from dtbdd.space.splits import Op
from dtbdd.trees.cell_trees import overlay
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import Nodes
from dtbdd.trees.routing import cut
from dtbdd.trees.tree import Tree


def rebuild(estimator: Any, tree: Tree) -> Any:
    """A copy of the fitted tree `estimator` that has the nodes of `tree`, its simplified form.

    The training statistics of each old leaf go to the new leaves that it meets. Where `tree` has labels only, a
    leaf's probabilities are those of the training rows that it gathers.
    """
    old, nodes = estimator.tree_, tree.nodes
    inner, is_leaf = np.flatnonzero(nodes.split >= 0), nodes.split < 0
    sources, targets = _meeting_leaves(old, tree)
    _, firsts, which, shares = np.unique(sources, return_index=True, return_inverse=True, return_counts=True)
    weights = old.weighted_n_node_samples[sources] / shares[which]

    def total(amounts: Array, leaves: Array = targets) -> Array:
        sums = np.zeros((len(nodes), *amounts.shape[1:]), dtype=amounts.dtype)
        np.add.at(sums, leaves, amounts)
        for node in inner[::-1].tolist():
            sums[node] = sums[node + 1] + sums[nodes.no[node]]
        return sums

    weight, old_values = total(weights), old.value.reshape(old.node_count, -1)[sources]
    divisor = np.where(weight > 0, weight, 1.0)
    values = total(weights[:, None] * old_values) / divisor[:, None]
    if tree.values is not None:
        values[is_leaf] = tree.values[is_leaf]
    else:
        assert tree.label is not None
        # A leaf without training rows, or with a near tie that rounding has turned, must still give its label.
        wrong = is_leaf & ((values.argmax(axis=1) != tree.label) | (weight <= 0))
        values[wrong] = np.eye(values.shape[1])[tree.label[wrong]]
    if tree.classes is not None and estimator.criterion == "gini":
        impurity = 1 - (values**2).sum(axis=1)
    elif tree.classes is not None:
        impurity = -(values * np.log2(np.where(values > 0, values, 1))).sum(axis=1)
    else:
        impurity = total(weights * old.impurity[sources]) / divisor
        if estimator.criterion in ("squared_error", "friedman_mse"):  # Add the variance between the old leaves.
            impurity += total(weights * (old_values**2).mean(axis=1)) / divisor - (values**2).mean(axis=1)

    state = old.__getstate__()
    table, rows = np.zeros(len(nodes), dtype=state["nodes"].dtype), nodes.split[inner]
    for name, at_leaves, at_splits in (
        ("left_child", -1, inner + 1),
        ("right_child", -1, nodes.no[inner]),
        ("feature", -2, nodes.splits.feature[rows]),
        ("threshold", -2, nodes.splits.threshold[rows]),
        ("missing_go_to_left", 0, nodes.splits.missing[rows]),
    ):
        table[name], table[name][inner] = at_leaves, at_splits
    table["impurity"], table["weighted_n_node_samples"] = np.maximum(impurity, 0), weight
    table["n_node_samples"] = total(old.n_node_samples[sources[firsts]], targets[firsts])
    state |= {"nodes": table, "node_count": len(nodes), "max_depth": int(nodes.depths().max())}
    state["values"] = values.reshape(len(nodes), *old.value.shape[1:])
    kind, arguments, _ = old.__reduce__()
    new = kind(*arguments)
    new.__setstate__(state)
    return copy.deepcopy(estimator, {id(old): new})


def _meeting_leaves(old: Any, tree: Tree) -> tuple[Array, Array]:
    """The pairs of a leaf of scikit-learn's tree and a leaf of `tree` that some input reaches together."""
    nodes, order = Nodes.from_links(
        leaf=old.children_left < 0,
        yes=old.children_left,
        no=old.children_right,
        roots=[0],
        op=Op.LE,
        feature=old.feature,
        threshold=old.threshold,
        missing=old.missing_go_to_left,
    )
    _, trees = cut([Model(schema=tree.schema, nodes=nodes), tree])
    for room in (4, 64, 1024):
        product, above, below, fits = overlay(trees, [0], trees, [1], room * len(trees.test))
        if fits.all():
            leaves = product.test < 0
            return order[trees.origin[above[leaves]]], trees.origin[below[leaves]] - len(nodes)
    raise InternalError("the simplified tree cuts the leaves of the estimator into too many pieces")
