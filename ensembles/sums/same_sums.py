"""Whether two sums add the same numbers in the same order, so that even their rounding agrees."""

from collections.abc import Iterator

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.nodes import LEAF, number_rows
from ensembles.additive import Additive, runtime_scores
from ensembles.sums.side import Side


def same_sums(left: Side, right: Side) -> bool:
    """Whether the runtimes' raw scores are equal bit for bit, before any rounding on the way out."""
    if any(side.model.port is not None and side.model.port.is_rough for side in (left, right)):
        return False
    settings = [_settings(side.model) for side in (left, right)]
    if settings[0] != settings[1]:
        return False
    point = np.zeros((1, len(left.trees.grid.sizes)), np.int32)  # Most pairs differ at any one point.
    ours, theirs = (runtime_scores(side.model, side.leaves(point), inside=True) for side in (left, right))
    if not np.array_equal(ours, theirs):
        return False
    return all(map(np.array_equal, _addends(left), _addends(right)))


def _settings(model: Additive) -> tuple[object, ...]:
    is_a_tree = model.arithmetic.base_first or _base_is_last_tree(model)
    added_last = np.zeros_like(model.base) if is_a_tree else model.base
    wide = model.arithmetic.in_float64
    numbers: Array = np.array([model.scale, model.divisor, *added_last], np.float64 if wide else _dtype(model))
    return _dtype(model), wide, numbers.tolist()


def _base_is_last_tree(model: Additive) -> bool:
    """Whether no step stands between adding the last tree and adding the base."""
    arithmetic = model.arithmetic
    return not arithmetic.base_first and not arithmetic.groups and model.scale == model.divisor == 1


def _dtype(model: Additive, output: int | None = None) -> type:
    return np.float32 if model.arithmetic.float32 and output not in model.arithmetic.in_float64 else np.float64


def _addends(side: Side) -> Iterator[Array]:
    """What is added, output by output, as trees with one number per leaf: each node's group, test and number.

    Each output is a sum of its own, so it does not matter how the trees of several are interleaved or bundled. Nor do
    splits between equal leaves, or trees that only add 0. A base that is added as a tree would be counts as one.
    """
    model, arithmetic = side.model, side.model.arithmetic
    for output, base in enumerate(model.base):
        base = _dtype(model, output)(base)
        weights = np.eye(1, len(model.base), output)[0]
        feeding = side.feeding(weights)
        trees, nodes = side.part(weights, feeding, None if arithmetic.addends is None else feeding)
        tree, test, number = _reduced(trees, model.added.at(nodes, output).astype(base.dtype))
        group = np.searchsorted(arithmetic.groups, feeding[tree], side="right")
        for of_base, of_trees in (0, group), (LEAF, test), (base, number):
            if base and arithmetic.base_first:
                yield np.append(of_base, of_trees)
            elif base and _base_is_last_tree(model):
                yield np.append(of_trees, of_base)
            else:
                yield of_trees


def _reduced(trees: CellTrees, numbers: Array) -> tuple[Array, Array, Array]:
    """The tree, test and number of each node that makes a difference."""
    kept = trees.collapse(number_rows(numbers.astype(np.float64)[:, None]))
    tree = np.searchsorted(trees.roots, kept, side="right") - 1
    matters = (np.bincount(tree)[tree] > 1) | (numbers[kept] != 0)
    return tree[matters], trees.test[kept[matters]], numbers[kept[matters]]
