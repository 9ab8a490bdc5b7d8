"""The shape of one or many trees as flat arrays. Every `Nodes` is checked, so compiled code may trust it."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from dtbdd import limits
from dtbdd.errors import InputError
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.space.values import ValueSet
from dtbdd.trees import _layout

LEAF = -1
NO_ROUTE = -2
"""The end of a multiway split without a default: the model rejects an input that gets here."""


class Nodes:
    """Trees one after another, each in preorder.

    `split[n]` is node n's row in `splits`, or LEAF or NO_ROUTE. Its yes child is n + 1 and its no child `no[n]`.
    The rows of `splits` are distinct and all in use. Leaves carry nothing: models keep arrays indexed by node.
    """

    def __init__(self, splits: Splits, split: ArrayLike) -> None:
        split = np.asarray(split)
        if split.ndim != 1:
            raise InputError("the nodes are not a flat list")
        limits.check(len(split), limits.NODES, "nodes")
        if len(split) and not NO_ROUTE <= split.min() <= split.max() < len(splits):
            raise InputError("a node refers to a test that does not exist")
        self.splits, self.split = _distinct(splits, split.astype(np.int32))
        _check(self.splits)
        links = _layout.link(self.split)
        if links is None:
            raise InputError("a split lacks a child")
        self.no, self.roots = (frozen(array, np.int32) for array in links)

    @classmethod
    def of(cls, preorder: Iterable[Split | int]) -> "Nodes":
        """From each node's `Split`, or LEAF or NO_ROUTE."""
        rows: dict[Split, int] = {}
        split = [rows.setdefault(node, len(rows)) if isinstance(node, Split) else node for node in preorder]
        return cls(Splits.of(rows), np.array(split, dtype=np.int32))

    @classmethod
    def from_links(
        cls,
        *,
        leaf: ArrayLike,
        yes: ArrayLike,
        no: ArrayLike,
        roots: ArrayLike,
        op: ArrayLike,
        feature: ArrayLike,
        threshold: ArrayLike,
        missing: ArrayLike = False,
        sets: Sequence[ValueSet] = (),
    ) -> tuple["Nodes", Array]:
        """From a library's arrays, one entry per node of all trees, in any order; `op` and `missing` may be scalars.

        Also returns each new node's old position, to index leaf values with. Nodes that no root reaches are dropped.
        """
        is_leaf = frozen(leaf, np.bool_)
        limits.check(len(is_leaf), limits.NODES, "nodes")
        columns = [np.asarray(column) for column in (yes, no, op, feature, threshold, missing)]
        if is_leaf.ndim != 1 or np.ndim(roots) != 1 or any(c.shape not in ((), is_leaf.shape) for c in columns):
            raise InputError("the arrays that describe the nodes have unequal lengths")
        yes, no, op, feature, threshold, missing = (np.broadcast_to(column, is_leaf.shape) for column in columns)
        try:
            order = _layout.preorder(is_leaf.view(np.uint8), *(frozen(links, np.int64) for links in (yes, no, roots)))
        except ValueError as error:
            raise InputError("tree {}: node {} {}".format(*error.args)) from None
        splitting = ~is_leaf[order]
        inner = order[splitting]
        features = np.clip(feature[inner].astype(np.int64), -1, limits.FEATURES)
        splits = Splits(op[inner], features, threshold[inner], missing[inner], tuple(sets))
        return cls(splits, np.where(splitting, np.cumsum(splitting, dtype=np.int32) - 1, LEAF)), order

    @classmethod
    def join(cls, parts: Sequence["Nodes"]) -> "Nodes":
        """The trees of all `parts`, which must number their features alike."""
        starts = np.cumsum([0, *(len(part.splits) for part in parts)])
        split = [np.where(part.split < 0, part.split, part.split + starts[i]) for i, part in enumerate(parts)]
        return cls(Splits.join([part.splits for part in parts]), np.concatenate(split))

    def __len__(self) -> int:
        return len(self.split)

    def __getitem__(self, node: int) -> Split | int:
        row = int(self.split[node])
        return row if row < 0 else self.splits[row]

    def tolist(self) -> list[Split | int]:
        """The inverse of `Nodes.of`."""
        splits = [self.splits[row] for row in range(len(self.splits))]
        return [row if row < 0 else splits[row] for row in self.split.tolist()]

    def span(self, tree: int) -> slice:
        """Where one tree's nodes lie."""
        return slice(int(self.roots[tree]), int(self.roots[tree + 1]) if tree + 1 < len(self.roots) else len(self))

    def tree(self, tree: int) -> "Nodes":
        split = self.split[self.span(tree)].copy()
        rows = split[split >= 0]
        split[split >= 0] = np.arange(len(rows))
        return Nodes(self.splits.take(rows), split)

    @cached_property
    def continues(self) -> Array:
        """Which nodes are no nodes of their own but a further case of their parent's multiway split."""
        continues = np.zeros(len(self), dtype=np.bool_)
        if (self.splits.op == Op.NEXT_CASE).any():
            op, feature = (
                np.append(self.splits.op, [0, 0])[self.split],
                np.append(self.splits.feature, [0, 0])[self.split],
            )
            cases = np.flatnonzero(op >= Op.CASE)
            after = self.no[cases]
            continues[after] = (op[after] == Op.NEXT_CASE) & (feature[after] == feature[cases])
        return frozen(continues, np.bool_)

    @cached_property
    def size(self) -> int:
        """The number of internal nodes. A multiway split counts once."""
        return int(np.count_nonzero(self.split >= 0) - np.count_nonzero(self.continues))

    def depths(self) -> Array:
        return _layout.depths(self.no, self.continues.view(np.uint8))

    def branches(self, node: int) -> list[tuple[Split | None, int]]:
        """An internal node's children, each with the test that leads to it. None stands for "otherwise"."""
        branches: list[tuple[Split | None, int]] = []
        while not branches or self.continues[node]:
            branches.append((self.splits[self.split[node]], node + 1))
            node = int(self.no[node])
        return branches if self.split[node] == NO_ROUTE else [*branches, (None, node)]

    def descend(self, encoded: Array) -> Array:
        """The leaf that each encoded row reaches in each tree, with shape (trees, rows)."""
        return _layout.descend(self, frozen(encoded, np.float64))

    def stuck_at(self, leaves: Array) -> Array:
        """Which rows have no route in some tree, for `leaves` of shape (trees, rows)."""
        return np.asarray((self.split[leaves[self._can_stick]] == NO_ROUTE).any(axis=0))

    @cached_property
    def _can_stick(self) -> Array:
        return np.unique(np.searchsorted(self.roots, np.flatnonzero(self.split == NO_ROUTE), side="right") - 1)

    def path(self, leaf: int) -> list[tuple[int, bool]]:
        """The splitting nodes above `leaf`, from the root down, each with whether the path takes its yes branch."""
        node, steps = int(self.roots[np.searchsorted(self.roots, leaf, side="right") - 1]), []
        while node != leaf:
            no = int(self.no[node])
            steps.append((node, leaf < no))
            node = node + 1 if leaf < no else no
        return steps


def number_pairs(first: Array, second: Array) -> tuple[Array, Array]:
    """Number the distinct pairs of two integer or float64 arrays. Also returns where each number first stands."""
    keys = (
        (array + 0.0).view(np.uint64) if array.dtype == np.float64 else array.astype(np.uint64)
        for array in (first, second)
    )
    return _layout.intern(*keys)


def number_rows(table: Array) -> Array:
    """A number for each row of a 2-D array, equal exactly for equal rows."""
    numbers = np.zeros(len(table), dtype=np.int32)
    for column in table.T:
        numbers = number_pairs(numbers, column)[0]
    return numbers


def _distinct(splits: Splits, split: Array) -> tuple[Splits, Array]:
    used = np.zeros(len(splits) + 2, dtype=np.bool_)
    used[split] = True
    rows = np.flatnonzero(used[:-2])
    kept = splits.take(rows)
    rest = kept.feature.astype(np.int64) * 512 + kept.op.astype(np.int64) * 2 + kept.missing
    numbers, firsts = number_pairs(kept.threshold, rest)
    renumbered = np.empty(len(used), dtype=np.int32)
    renumbered[rows], renumbered[-2:] = numbers, (NO_ROUTE, LEAF)
    return kept.take(firsts), frozen(renumbered[split], np.int32)


def _check(splits: Splits) -> None:
    if not len(splits):
        return
    if splits.op.max() > max(Op):
        raise InputError("a split has an unknown kind of test")
    if splits.feature.min() < 0:
        raise InputError("a split tests a feature with a negative index")
    if np.isnan(splits.threshold).any():
        raise InputError("a split has NaN as its threshold")
    sets = splits.threshold[splits.op >= Op.IN]
    if ((sets < 0) | (sets >= len(splits.sets)) | (sets != np.floor(sets))).any():
        raise InputError("a split refers to a set of values that does not exist")
