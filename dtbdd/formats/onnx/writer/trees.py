"""Trees as a TreeEnsemble node, which has one number at each leaf."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dtbdd import limits
from dtbdd.formats.onnx.branching import MEMBER
from dtbdd.formats.onnx.expressions import ML, Operand, Term
from dtbdd.space.arrays import Array, frozen
from dtbdd.trees import _cut, _layout
from dtbdd.trees.nodes import LEAF, number_rows

SMALL_SETS = 30  # onnxruntime keeps a set of codes up to here as a bit mask.
_NO_CODE = 2.0**24  # Larger than any code. With it, a set is no bit mask.


@dataclass
class Tests:
    """Per row: `column <= threshold`, or membership in a set of codes from 1 up. `turned` swaps yes and no."""

    column: Array
    threshold: Array
    missing: Array  # NaN passes, before any turning.
    turned: Array
    members: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def blank(cls, count: int) -> "Tests":
        """With a further row, at -1, for the split that a tree of one leaf needs."""
        flags = np.zeros((2, count + 1), np.bool_)
        return cls(np.zeros(count + 1, np.int64), np.full(count + 1, np.inf), *flags)


class Forest(NamedTuple):
    """Trees in preorder. Per node: a row of the tests, or LEAF; and for a leaf, what it adds to which output."""

    split: Array
    weight: Array
    output: Array

    @classmethod
    def join(cls, parts: Sequence["Forest"]) -> "Forest":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def links(self) -> tuple[Array, Array]:
        """Each node's no child, and the roots."""
        links = _layout.link(frozen(self.split, np.int32))
        assert links is not None
        return links

    def pruned(self) -> "Forest":
        """Without splits between equal leaves."""
        key = number_rows(np.column_stack([self.weight, np.where(self.weight == 0, 0, self.output)]))
        kept = _cut.collapse(frozen(self.split, np.int32), self.links()[0], key)
        return self.take(kept)

    def take(self, nodes: Array | slice) -> "Forest":
        return Forest(*(column[nodes] for column in self))


def ensemble(table: Operand, tests: Tests, forest: Forest, outputs: int, dtype: type) -> Term:
    # A root must be a split, so a tree of one leaf gets one, with that leaf on both sides.
    roots, copies = forest.links()[1], np.ones(len(forest.split), np.int64)
    bare = roots[forest.split[roots] == LEAF]
    copies[bare] = 3
    forest = Forest(*(np.repeat(column, copies) for column in forest))
    forest.split[(np.cumsum(copies) - 3)[bare]] = len(tests.column) - 1
    (no, roots), leaf = forest.links(), forest.split == LEAF
    inner, number = np.flatnonzero(~leaf), np.where(leaf, np.cumsum(leaf), np.cumsum(~leaf)) - 1
    rows, turned, yes = forest.split[inner], tests.turned[forest.split] & ~leaf, np.arange(1, len(leaf) + 1)
    true, false = np.where(turned, no, yes), np.where(turned, yes, no)
    by_set = np.isin(forest.split, list(tests.members))
    attributes = {
        "n_targets": outputs,
        "tree_roots": number[roots],
        "nodes_featureids": tests.column[rows],
        "nodes_modes": (by_set[inner] * MEMBER).astype(np.uint8),
        "nodes_splits": tests.threshold[rows].astype(dtype),
        "nodes_truenodeids": number[true[inner]],
        "nodes_trueleafs": leaf[true[inner]].astype(np.int64),
        "nodes_falsenodeids": number[false[inner]],
        "nodes_falseleafs": leaf[false[inner]].astype(np.int64),
        "nodes_missing_value_tracks_true": tests.missing[rows].astype(np.int64),
        "leaf_targetids": forest.output[leaf].astype(np.int64),
        "leaf_weights": forest.weight[leaf].astype(dtype),
    }
    if by_set.any():
        attributes["membership_values"] = _memberships(tests, forest, by_set, true, false).astype(dtype)
    return Term("TreeEnsemble", (table,), attributes, ML)


def _memberships(tests: Tests, forest: Forest, by_set: Array, true: Array, false: Array) -> Array:
    """The sets, each ended by NaN.

    onnxruntime merges a small set into the one above it if their subtrees look alike, whatever they do with NaN.
    So a set whose first leaf is that of the set above is made a large one.
    """
    above = np.flatnonzero(by_set)
    below = false[above]
    chained = by_set[below] & (tests.column[forest.split[below]] == tests.column[forest.split[above]])
    ends = np.array([above[chained], below[chained]])
    while (inner := forest.split[ends] != LEAF).any():
        ends = np.where(inner, true[ends], ends)
    large = np.isin(above, below[chained][forest.weight[ends[0]] == forest.weight[ends[1]]])
    sets = [tests.members[row] for row in forest.split[above].tolist()]
    limits.check(8 * sum(map(len, sets)), limits.FILE_BYTES, "bytes of sets of categories")
    endings = np.array([np.nan]), np.array([_NO_CODE, np.nan])
    return np.concatenate([part for own, big in zip(sets, large.tolist(), strict=True) for part in (own, endings[big])])
