"""The trees of an XGBoost document, whose arrays are lists in JSON and NumPy arrays in UBJSON."""

from collections.abc import Sequence

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError
from dtbdd.formats.entries import Entry
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.space.values import ValueSet
from dtbdd.trees.nodes import Nodes

_CATEGORY_LIMIT = 2**24
# The one float32 whose shortest decimal gives its neighbour when it is rounded to float64 first.
_MISREAD, _MEANT = 7.038531e-26, float.fromhex("0x1.5c87fap-84")


def count(entry: Entry) -> int:
    """A parameter that XGBoost stores as a string of digits."""
    word = str(entry.content) if type(entry.content) is int else entry.text()
    if not (word.isascii() and word.isdigit() and len(word) <= 10):
        entry.fail("is not a count")
    return int(word)


def integers(entry: Entry) -> Array:
    return _array(entry, "biu", "whole numbers").astype(np.int64)


def floats(entry: Entry) -> Array:
    return as_float32(_array(entry, "iuf", "numbers"))


def as_float32(numbers: Array) -> Array:
    with np.errstate(invalid="ignore"):
        numbers = numbers.astype(np.float64)
    return np.where(np.abs(numbers) == _MISREAD, np.copysign(_MEANT, numbers), round32(numbers))


def _array(entry: Entry, kinds: str, wanted: str) -> Array:
    array = entry.content
    if isinstance(array, list) and set(map(type, array)) <= {bool, int, float}:
        array = np.array(array)
    if not isinstance(array, np.ndarray) or (array.size and array.dtype.kind not in kinds):
        entry.fail(f"is not a list of {wanted}")
    return array


def _column(trees: Sequence[Entry], sizes: Sequence[int], key: str, kinds: str = "biu") -> Array:
    """One value per node of all trees. Files from before categorical splits have no split_type."""
    parts = []
    for tree, size in zip(trees, sizes, strict=True):
        entry = tree.get(key, np.zeros(size, np.uint8)) if key == "split_type" else tree[key]
        parts.append(_array(entry, kinds, "numbers" if "f" in kinds else "whole numbers"))
        if len(parts[-1]) != size:
            entry.fail(f"has {len(parts[-1])} entries for {size} nodes")
    with np.errstate(invalid="ignore"):
        return np.concatenate(parts, dtype=np.float64 if "f" in kinds else np.int64, casting="unsafe")


def read_trees(trees: Sequence[Entry]) -> tuple[Nodes, Array]:
    """The nodes, and each node's row of leaf values."""
    if not trees:
        return Nodes.of([]), np.zeros((0, 1))
    sizes = [count(tree["tree_param"]["num_nodes"]) for tree in trees]
    limits.check(sum(sizes), limits.NODES, "nodes")
    if 0 in sizes:
        trees[sizes.index(0)].fail("has no nodes")
    left, right, feature, default_left, kind = (
        _column(trees, sizes, key)
        for key in ("left_children", "right_children", "split_indices", "default_left", "split_type")
    )
    condition = as_float32(_column(trees, sizes, "split_conditions", "iuf"))
    roots, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(trees)), sizes)
    leaf, by_set, offset, size = left == -1, kind == 1, roots[owner], np.repeat(sizes, sizes)
    for bad, cause in (
        ((np.minimum(left, right) < 0) | (np.maximum(left, right) >= size), "has a child that is out of range"),
        ((kind != 0) & ~by_set, "has an unknown split_type"),
    ):
        if (bad := np.flatnonzero(bad & ~leaf)).size:
            raise InputError(f"tree {owner[bad[0]]}: node {bad[0] - offset[bad[0]]} {cause}")
    threshold = np.where(by_set, -1.0, condition)
    sets: dict[ValueSet, int] = {}
    for tree in np.unique(owner[by_set & ~leaf]):
        for node, members in _category_sets(trees[tree], sizes[tree]):
            if by_set[roots[tree] + node]:
                threshold[roots[tree] + node] = sets.setdefault(members, len(sets))
    nodes, order = Nodes.from_links(
        leaf=leaf,
        yes=np.where(by_set, right, left) + offset,  # The members of a set go right.
        no=np.where(by_set, left, right) + offset,
        roots=roots,
        op=np.where(by_set, Op.IN, Op.LT),
        feature=feature,
        threshold=threshold,
        missing=(default_left != 0) != by_set,
        sets=list(sets),
    )
    if (apart := order[(~leaf & ~by_set & (right != left + 1))[order]]).size:
        raise InputError(
            f"tree {owner[apart[0]]}: node {apart[0] - offset[apart[0]]} has a right child that does not directly "
            "follow its left one, so XGBoost routes single rows and batches differently; renumber the nodes"
        )
    return nodes, _leaf_values(trees, sizes, condition, np.where(leaf, right, 0))[order]


def _leaf_values(trees: Sequence[Entry], sizes: list[int], condition: Array, vector: Array) -> Array:
    """A row for each node as the file lists them. A leaf has its number in `condition`, or the row `vector`."""
    widths = {max(count(tree["tree_param"].get("size_leaf_vector", 1)), 1) for tree in trees}
    if widths == {1}:
        return condition[:, None]
    if len(widths) > 1:
        raise InputError("the trees have leaves of unequal lengths")
    limits.check(sum(sizes) * max(widths), limits.LEAF_VALUES, "leaf values")
    rows = np.split(vector, np.cumsum(sizes[:-1], dtype=int))
    values = [_vector_leaves(tree, row, max(widths)) for tree, row in zip(trees, rows, strict=True)]
    return np.concatenate(values)


def _category_sets(tree: Entry, size: int) -> list[tuple[int, ValueSet]]:
    """Each categorical node with the inputs that truncate to one of its categories."""
    codes = integers(tree["categories"])
    nodes, starts, lengths = (integers(tree[f"categories_{key}"]).tolist() for key in ("nodes", "segments", "sizes"))
    if not len(nodes) == len(starts) == len(lengths) or sum(lengths) > len(codes) or nodes != sorted(set(nodes)):
        tree.fail("has inconsistent lists of categories")
    if len(codes) and not 0 <= codes.min() <= codes.max() < _CATEGORY_LIMIT:
        tree["categories"].fail("holds a category that is out of range")
    sets = []
    for node, start, length in zip(nodes, starts, lengths, strict=True):
        if not (0 <= node < size and 0 <= start <= start + length <= len(codes)):
            tree.fail("has a list of categories that is out of range")
        sets.append((node, _truncating_to(codes[start : start + length])))
    return sets


def _truncating_to(codes: Array) -> ValueSet:
    """One interval for each run of codes."""
    codes = np.unique(codes).astype(np.float64)
    firsts, lasts = codes[np.diff(codes, prepend=-2) > 1], codes[np.diff(codes, append=np.inf) > 1]
    return ValueSet(tuple(zip(firsts.tolist(), np.nextafter(lasts + 1, 0).tolist(), strict=True)))


def _vector_leaves(tree: Entry, rows: Array, width: int) -> Array:
    """A row per node. From 3.2 on, leaves have a table of their own, and `rows` indexes it."""
    entry = tree["leaf_weights" if "leaf_weights" in tree else "base_weights"]
    weights, rows = floats(entry), rows if "leaf_weights" in tree else np.arange(len(rows))
    if len(weights) % width or not 0 <= rows.min() <= rows.max() < len(weights) // width:
        entry.fail("does not hold a vector for every leaf")
    return weights.reshape(-1, width)[rows]


def with_missing_value(nodes: Nodes, value: float) -> Nodes:
    """`nodes` with `value` taking the same branch as NaN at every split."""
    point, splits = ValueSet.points([value]), []
    for row in range(len(nodes.splits)):
        split = nodes.splits[row]
        if (value in split.passing) != split.missing:
            members = split.passing | point if split.missing else split.passing & ~point
            split = Split(Op.IN, split.feature, 0.0, ValueSet(members.intervals), split.missing)
        splits.append(split)
    return Nodes(Splits.of(splits), nodes.split)
