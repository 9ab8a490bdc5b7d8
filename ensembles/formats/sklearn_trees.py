"""scikit-learn's decision trees, alone and as members of an ensemble."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Op
from dtbdd.space.values import Value, as_value
from dtbdd.trees.nodes import Nodes
from dtbdd.trees.tree import Tree
from ensembles.formats.subclasses import refuse_overrides


def read_tree(estimator: Any) -> Tree:
    nodes, values = read_members([estimator])
    classes = classes_of(estimator)
    label = None if classes is None else values.argmax(axis=1)
    return Tree(nodes=nodes, values=values, label=label, **describe(estimator, accepts_nan(estimator)))


def describe(estimator: Any, missing: bool) -> dict[str, Any]:
    """The fields of a `Model` that every estimator on float32 input fills alike."""
    features = [Feature("", float32=True, missing=missing)] * estimator.n_features_in_
    return {
        "schema": Schema.of_library(getattr(estimator, "feature_names_in_", None), features),
        "classes": classes_of(estimator),
        "source": f"scikit-learn {type(estimator).__name__}",
    }


def kinds_of(estimator: Any) -> list[str]:
    """The names of the scikit-learn classes that `estimator` is an instance of."""
    return [kind.__name__ for kind in type(estimator).__mro__ if str(kind.__module__).startswith("sklearn.")]


def classes_of(estimator: Any) -> tuple[Value, ...] | None:
    if not hasattr(estimator, "classes_"):
        return None
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise UnsupportedError("a classifier with several targets is not modelled; fit and compare one per target")
    return tuple(as_value(label) for label in estimator.classes_)


def accepts_nan(tree: Any) -> bool:
    """Whether `predict` lets NaN through, which depends on the splitter, the criterion and any constraints."""
    return bool(tree._support_missing_values(np.zeros((1, 1), np.float32)))


def read_members(members: Sequence[Any], columns: Sequence[Array] | None = None) -> tuple[Nodes, Array]:
    """The nodes of fitted trees, and each node's row of values. Member i sees the features `columns[i]`.

    Rows are padded with zeros where a member knows fewer classes than another.
    """
    for member in members:
        if "BaseDecisionTree" not in kinds_of(member):
            raise UnsupportedError(
                f"a {type(member).__name__} as a member is not modelled; members must be single trees"
            )
        refuse_overrides(member, "sklearn")
    trees = [member.tree_ for member in members]
    if not trees:
        raise InputError("the ensemble has no trees")
    if any(np.any(getattr(member, "is_categorical_", None)) for member in members):
        raise UnsupportedError("categorical splits in scikit-learn's plain trees are not modelled")
    sizes = [tree.node_count for tree in trees]
    limits.check(sum(sizes), limits.NODES, "nodes")
    roots = np.cumsum([0, *sizes[:-1]])
    offset = np.repeat(roots, sizes)
    left, right = (np.concatenate([getattr(t, side) for t in trees]) for side in ("children_left", "children_right"))
    features = [tree.feature for tree in trees]
    if columns is not None:
        features = [seen[np.maximum(feature, 0)] for seen, feature in zip(columns, features, strict=True)]
    nodes, order = Nodes.from_links(
        leaf=left == -1,
        yes=left + offset,
        no=right + offset,
        roots=roots,
        op=Op.LE,
        feature=np.concatenate(features),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        missing=np.concatenate([tree.missing_go_to_left for tree in trees]) != 0,
    )
    width = max(tree.value[0].size for tree in trees)
    limits.check(sum(sizes) * width, limits.LEAF_VALUES, "leaf values")
    values = np.zeros((sum(sizes), width))
    for tree, root, size in zip(trees, roots, sizes, strict=True):
        values[root : root + size, : tree.value[0].size] = tree.value.reshape(size, -1)
    return nodes, values[order]
