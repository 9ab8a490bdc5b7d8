"""The trees and leaf weights in the attributes of an ensemble node, in both of ONNX's layouts."""

from typing import NamedTuple

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.onnx.branching import LEAF, MEMBER, MODES, Branching
from dtbdd.formats.onnx.graph import Node
from dtbdd.formats.onnx.sums import Part
from dtbdd.formats.onnx.tensors import DOUBLE, Reading
from dtbdd.space.arrays import Array
from dtbdd.trees import nodes as flat


class Weights(NamedTuple):
    """Entries that each give one node a weight for one output."""

    node: Array
    output: Array
    value: Array


class Forest(NamedTuple):
    part: Part
    always: Array  # Per output, whether some tree has a weight for it at every leaf.
    ever: Array  # Per output, whether any leaf has one.


def numbers(node: Node, name: str, double: bool) -> Array:
    """An attribute that is a list of float32, or a tensor in the precision of the input."""
    tensor = node.tensor(f"{name}_as_tensor")
    if not tensor.size:
        return node.floats(name)
    if tensor.dtype != (np.float64 if double else np.float32) or node.floats(name).size:
        raise InputError(f"{name}_as_tensor does not match the input's type, so onnxruntime cannot load the model")
    return tensor.ravel()


def _equally_long(what: str, *columns: Array) -> None:
    if len({len(column) for column in columns}) > 1:
        raise InputError(f"the lists that describe the {what} have unequal lengths")


def _missing(node: Node, count: int) -> Array:
    flags = node.integers("nodes_missing_value_tracks_true")[:count]
    if ((flags != 0) & (flags != 1)).any():
        raise InputError("nodes_missing_value_tracks_true holds more than 0 and 1")
    return np.concatenate([flags == 1, np.zeros(count - len(flags), np.bool_)])


class _Directory:
    """Finds a node's position from its tree id and node id."""

    def __init__(self, trees: Array, ids: Array) -> None:
        self.roots = np.flatnonzero(np.diff(trees, prepend=~trees[:1]))
        self._tree_ids, self._ranks = np.unique(trees[self.roots], return_index=True)
        if len(self._tree_ids) < len(self.roots):
            raise InputError("the nodes of a tree are not listed together")
        if not 0 <= ids.min() <= ids.max() < 2**31:
            raise InputError("a node id is out of range")
        self._sizes = np.maximum.reduceat(ids, self.roots) + 1
        self._starts = np.cumsum(self._sizes) - self._sizes
        keys = np.repeat(self._starts, np.diff(self.roots, append=len(ids))) + ids
        self._sparse = None
        if self._sizes.sum() > 4 * len(ids):
            self._sparse, keys = np.unique(keys, return_inverse=True)
        self._positions = np.full(keys.max() + 1, -1, np.int32)
        self._positions[keys] = np.arange(len(ids), dtype=np.int32)
        if np.count_nonzero(self._positions >= 0) < len(ids):
            raise InputError("two nodes of a tree have the same id")

    def find(self, trees: Array, ids: Array) -> Array:
        starts = np.flatnonzero(np.diff(trees, prepend=~trees[:1]))  # Look each run of one tree up once.
        lengths = np.diff(starts, append=len(trees))
        slots = np.searchsorted(self._tree_ids[:-1], trees[starts])
        ranks = self._ranks[slots]
        sizes = np.where(self._tree_ids[slots] == trees[starts], self._sizes[ranks], 0)
        found = (ids >= 0) & (ids < np.repeat(sizes, lengths))
        keys = np.where(found, np.repeat(self._starts[ranks], lengths) + ids, 0)
        if self._sparse is not None:
            wanted, keys = keys, np.searchsorted(self._sparse[:-1], keys)
            found &= self._sparse[keys] == wanted
        positions = self._positions[keys]
        found &= positions >= 0
        if not found.all():
            raise InputError(f"tree {trees[~found][0]}: node {ids[~found][0]} is referred to but does not exist")
        return positions


def listed_trees(node: Node, prefix: str, double: bool) -> tuple[Branching, Weights]:
    """From TreeEnsembleClassifier (`prefix` "class") or TreeEnsembleRegressor ("target")."""
    mode, trees, ids = node.codes("nodes_modes", MODES), node.integers("nodes_treeids"), node.integers("nodes_nodeids")
    limits.check(len(mode), limits.NODES, "nodes")
    feature, threshold = node.integers("nodes_featureids"), numbers(node, "nodes_values", double)
    _equally_long("nodes", mode, trees, ids, feature, threshold)
    if not len(mode):
        raise InputError("it has no trees")
    unknown = np.flatnonzero((mode < 0) | (mode == MEMBER))
    if len(unknown):
        raise UnsupportedError(f"the node mode {node.texts('nodes_modes')[unknown[0]]!r} is not modelled")
    directory, inner = _Directory(trees, ids), np.flatnonzero(mode != LEAF)
    trees = trees[inner]
    del ids
    yes, no = np.zeros((2, len(mode)), np.int64)
    for links, name in (yes, "nodes_truenodeids"), (no, "nodes_falsenodeids"):
        children = node.integers(name)
        _equally_long("nodes", mode, children)
        links[inner] = directory.find(trees, children[inner])
    trees, ids, output = (node.integers(f"{prefix}_{name}") for name in ("treeids", "nodeids", "ids"))
    value = numbers(node, f"{prefix}_weights", double)
    _equally_long("leaf weights", trees, ids, output, value)
    weights = Weights(directory.find(trees, ids), output, value)
    first_weight = np.zeros(len(mode), value.dtype)
    first_weight[weights.node[::-1]] = value[::-1]
    missing = _missing(node, len(mode))
    return Branching(mode, feature, threshold, missing, yes, no, directory.roots, first_weight, {}), weights


def indexed_trees(node: Node, double: bool) -> tuple[Branching, Weights]:
    """From TreeEnsemble, which lists splits and leaves apart. Each reference to a leaf becomes a node of its own."""
    mode, threshold, value = (node.tensor(name).ravel() for name in ("nodes_modes", "nodes_splits", "leaf_weights"))
    feature, output, roots = (node.integers(name) for name in ("nodes_featureids", "leaf_targetids", "tree_roots"))
    yes, no = (node.integers(f"nodes_{side}nodeids") for side in ("true", "false"))
    yes_leaf, no_leaf = (node.integers(f"nodes_{side}leafs") != 0 for side in ("true", "false"))
    _equally_long("nodes", mode, threshold, feature, yes, no, yes_leaf, no_leaf)
    _equally_long("leaf weights", value, output)
    if not len(roots):
        raise InputError("it has no trees")
    if mode.dtype != np.uint8 or {threshold.dtype, value.dtype} != {np.dtype(np.float64 if double else np.float32)}:
        raise InputError("its tensors do not match the input's type, so onnxruntime cannot load the model")
    if (mode > MEMBER).any():
        raise UnsupportedError(f"the node mode {mode.max()} is not modelled")
    count, links, is_leaf = len(mode), np.concatenate([yes, no]), np.concatenate([yes_leaf, no_leaf])
    if ((links < 0) | (links >= np.where(is_leaf, len(value), count))).any() or roots.min() < 0 or roots.max() >= count:
        raise InputError("a node or a leaf is referred to but does not exist")
    weights = Weights(count + np.arange(is_leaf.sum()), output[links[is_leaf]], value[links[is_leaf]])
    links[is_leaf] = weights.node

    def padded(column: Array, fill: int = 0) -> Array:
        return np.concatenate([column, np.full(len(weights.node), fill, column.dtype)])

    branching = Branching(
        *(padded(mode, LEAF), padded(feature), padded(threshold), padded(_missing(node, count))),
        *(padded(links[:count]), padded(links[count:]), roots),
        first_weight=np.concatenate([np.zeros(count), weights.value]),
        members={},
    )
    branching.set_members(_memberships(node, np.flatnonzero(mode == MEMBER)))
    return branching, weights


def _memberships(node: Node, rows: Array) -> dict[int, list[float]]:
    values = node.tensor("membership_values").ravel()
    ends = np.flatnonzero(np.isnan(values)) if values.dtype.kind == "f" else np.empty(0, np.int64)
    if len(ends) != len(rows):
        raise InputError(f"membership_values holds {len(ends)} sets for {len(rows)} nodes")
    sets = zip(rows.tolist(), np.split(values, ends + 1), strict=False)
    return {row: members[:-1].tolist() for row, members in sets}


def grow(branching: Branching, weights: Weights, columns: Reading, outputs: int) -> Forest:
    """Put the weights on the leaves. Where each tree feeds few outputs, as in boosting, rows hold only those."""
    limits.check(outputs, limits.OUTPUTS, "outputs")
    if outputs < 1 or ((weights.output < 0) | (weights.output >= outputs)).any():
        raise InputError(f"a leaf weight is for an output that does not exist; there are {outputs}")
    nodes, order = branching.build(columns.features, columns.dtype == DOUBLE)
    leaf = nodes.split == flat.LEAF
    place = np.full(len(branching.mode), -1, np.int32)
    place[order[leaf]] = np.flatnonzero(leaf)
    place = place[weights.node]
    used = place >= 0  # Weights on inner nodes are ignored.
    place, output, value = place[used], weights.output[used], weights.value[used]

    trees = len(nodes.roots)
    tree = np.repeat(np.arange(trees, dtype=np.int32), np.diff(nodes.roots, append=len(nodes)))[place]
    first = np.full(trees, outputs - 1)
    np.minimum.at(first, tree, output)
    width = int((output - first[tree]).max(initial=0)) + 1
    first = np.minimum(first, outputs - width)
    limits.check(len(nodes) * width, limits.LEAF_VALUES, "leaf values")
    cell = place * np.int64(width) + output - first[tree]
    values, given = np.zeros((len(nodes), width)), np.zeros((len(nodes), width), np.bool_)
    values.ravel()[cell[::-1]], given.ravel()[cell] = value[::-1], True  # With one output, the first weight counts.
    if outputs > 1 and np.count_nonzero(given) < len(cell):
        raise UnsupportedError("a leaf with two weights for one output is not modelled; add them up")
    if not np.isfinite(value).all():
        raise InputError(f"tree {tree[~np.isfinite(value)][0]}: a leaf value is not finite")

    always, ever = np.zeros((2, outputs), np.bool_)
    ever[output] = True
    complete = np.logical_and.reduceat(given | ~leaf[:, None], nodes.roots)
    always[(first[:, None] + np.arange(width))[complete]] = True
    return Forest(Part(nodes, values, first), always, ever)
