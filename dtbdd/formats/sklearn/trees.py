"""scikit-learn's decision trees, alone and as members of an ensemble."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.subclasses import ADAPTERS, refuse_overrides
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Op
from dtbdd.space.values import Value, as_value
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.tree import Tree


def read_tree(estimator: Any) -> Tree:
    classes = classes_of(estimator)
    nodes, values = read_members(estimator, [estimator], classes is not None)
    label = None if classes is None else values.argmax(axis=1)
    return Tree(nodes=nodes, values=values, label=label, **describe(estimator, accepts_nan(estimator)))


def describe(estimator: Any, missing: bool, names_from: Any = None) -> dict[str, Any]:
    """The fields of a `Model` that every estimator on float32 input fills alike."""
    names = getattr(estimator if names_from is None else names_from, "feature_names_in_", None)
    features = [Feature("", float32=True, missing=missing)] * estimator.n_features_in_
    return {
        "schema": constrained(Schema.of_library(names, features), estimator),
        "classes": classes_of(estimator),
        "source": f"scikit-learn {type(estimator).__name__}",
    }


def constrained(schema: Schema, estimator: Any) -> Schema:
    """With the estimator's `monotonic_cst`, which has a sign per feature, or signs by name."""
    signs = getattr(estimator, "monotonic_cst", None)
    return schema.constrained(map(signs.get, schema.names) if isinstance(signs, dict) else signs)


def kinds_of(estimator: Any) -> list[str]:
    """The names of the scikit-learn classes that `estimator` is an instance of."""
    return [
        kind.__name__ for kind in type(estimator).__mro__ if str(kind.__module__).startswith(("sklearn.", ADAPTERS))
    ]


def classes_of(estimator: Any) -> tuple[Value, ...] | None:
    """The labels that `predict` picks from."""
    kinds = kinds_of(estimator)
    if "ClassifierMixin" not in kinds:
        return None
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise UnsupportedError("a classifier with several targets is not modelled; fit and compare one per target")
    labels = (estimator.le_ if "VotingClassifier" in kinds else estimator).classes_
    if getattr(estimator, "voting", None) == "soft" and not np.array_equal(labels, estimator.classes_):
        raise changed(estimator, "classes_ names its probabilities otherwise than le_ names its labels")
    if getattr(estimator, "n_classes_", len(labels)) != len(labels):
        raise changed(estimator, "classes_ and n_classes_ disagree")
    return tuple(as_value(label) for label in labels)


def changed(estimator: Any, cause: str) -> UnsupportedError:
    return UnsupportedError(
        f"this {type(estimator).__name__} was changed after its fit in a way that is not modelled: {cause}"
    )


def accepts_nan(tree: Any) -> bool:
    """Whether `predict` lets NaN through, which depends on the splitter, the criterion and any constraints."""
    if is_before_1_4(tree) and tree.splitter != "best":
        return False
    return bool(tree._support_missing_values(np.zeros((1, 1), np.float32)))


def is_before_1_4(tree: Any) -> bool:
    """Whether the tree comes from such a version's pickle, which lacks the parameter that 1.4 added."""
    return not hasattr(tree, "monotonic_cst")


def _check_member(owner: Any, member: Any, classifier: bool, width: int) -> None:
    kinds = kinds_of(member)
    if "BaseDecisionTree" not in kinds:
        raise UnsupportedError(f"a {type(member).__name__} as a member is not modelled; members must be single trees")
    refuse_overrides(member, "sklearn")
    if ("ClassifierMixin" in kinds) != classifier:
        raise changed(owner, f"it holds a {type(member).__name__}")
    if member.n_features_in_ != width:
        raise changed(owner, f"a tree that reads {member.n_features_in_} columns is given {width}")
    classes = {len(member.classes_), member.n_classes_} if classifier and member.n_outputs_ == 1 else {1}
    if member.tree_.n_outputs != member.n_outputs_ or classes != {member.tree_.max_n_classes}:
        raise changed(owner, "a tree's leaves do not fit its classes or targets")
    if classifier and is_before_1_4(member) and not np.allclose(member.tree_.value.sum(axis=2), 1):
        raise UnsupportedError(
            f"this {type(owner).__name__} is from scikit-learn before 1.4, and the installed version takes the counts "
            "in its leaves for fractions; pass the file that the old version saved, which dtbdd reads as it did"
        )


def read_members(
    owner: Any,
    members: Sequence[Any],
    classifiers: bool,
    columns: Sequence[Array] | None = None,
    given: Array | None = None,
) -> tuple[Nodes, Array]:
    """The nodes of the fitted trees in `owner`, and each leaf's row of values. Member i sees the features `columns[i]`.

    Rows are padded with zeros where a member knows fewer classes than another. `given` has rows to take instead.
    """
    for at, member in enumerate(members):
        _check_member(owner, member, classifiers, owner.n_features_in_ if columns is None else len(columns[at]))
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
    if given is not None:
        return nodes, given[order]
    width = max(tree.value[0].size for tree in trees)
    limits.check(sum(sizes) * width, limits.LEAF_VALUES, "leaf values")
    values = np.zeros((len(nodes), width))
    for at, (tree, root) in enumerate(zip(trees, roots, strict=True)):
        leaves = nodes.roots[at] + np.flatnonzero(nodes.split[nodes.span(at)] == LEAF)
        values[leaves, : tree.value[0].size] = tree.value.reshape(tree.node_count, -1)[order[leaves] - root]
    return nodes, frozen(values, np.float64)
