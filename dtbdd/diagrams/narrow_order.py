"""For a few trees on many axes, an order in which few states wait at each level."""

import numpy as np

from dtbdd.diagrams.building import chosen_order
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees

_MOST_TREES = 24  # More of them depend on each other too much for the estimate.
_FEW_COMBINATIONS = 10**6  # Of leaves. Any order then does.
_MOST_KEPT, _MOST_ESTIMATES = 48, 20_000_000
_POWER = 0.8  # The states of a level grow about as this power of the product of the trees' terms.
_LEVELS_AHEAD = 3  # A wide level makes about as many wide ones follow.
_LEAF_WORTH = 1.3  # All of a tree's leaves together, as they merge into the totals.
_MOST_LOG_TERMS = 25.0


def narrow_order(trees: CellTrees) -> Array:
    """A beam search over the sets of axes on top. It is `chosen_order` where a search would not pay."""
    axes = chosen_order(trees)
    kept = min(_MOST_KEPT, _MOST_ESTIMATES // (len(trees.test) * len(axes) ** 2 + 1))
    if not kept or len(trees.roots) > _MOST_TREES or np.prod((trees.lengths + 1) / 2) < _FEW_COMBINATIONS:
        return axes
    widths = _Widths(trees, axes)
    fixed, spent, orders = np.zeros((len(axes), 1), dtype=bool), np.zeros(1), np.zeros((1, 0), dtype=np.int32)
    for _ in axes:
        added, parent = np.nonzero(~fixed)
        grown = fixed[:, parent]
        grown[added, np.arange(len(added))] = True
        width = widths.below(grown)
        total = spent[parent] + width
        ranked = np.argsort(total + _LEVELS_AHEAD * width, kind="stable")
        distinct = np.unique(np.packbits(grown[:, ranked], axis=0), axis=1, return_index=True)[1]
        best = ranked[np.sort(distinct)[:kept]]
        fixed, spent = grown[:, best], total[best]
        orders = np.column_stack([orders[parent[best]], axes[added[best]]])
    return np.asarray(orders[0])


class _Widths:
    def __init__(self, trees: CellTrees, axes: Array) -> None:
        self._trees, self._by_depth, nodes = trees, list[Array](), trees.roots
        while len(nodes := nodes[trees.test[nodes] >= 0]):
            self._by_depth.append(nodes)
            nodes = np.concatenate([nodes + 1, trees.right[nodes]])
        place = np.zeros(trees.grid.axes, dtype=np.int64)
        place[axes] = np.arange(len(axes))
        self._place = place[trees.grid.test_axis[np.maximum(trees.test, 0)]]  # Of each node's axis.
        tests = np.zeros((len(trees.test), len(axes)))
        for nodes in reversed(self._by_depth):
            tests[nodes] = tests[nodes + 1] + tests[trees.right[nodes]]
            tests[nodes, self._place[nodes]] += 1
        self._log_runs = np.log1p(tests)

    def below(self, fixed: Array) -> Array:
        """For each column of `fixed`, about how many states there are once the axes that it marks are fixed."""
        roots, runs = self._trees.roots, np.exp(np.minimum(self._log_runs @ fixed, _MOST_LOG_TERMS))
        terms, leaves = np.zeros(runs.shape), np.ones(runs.shape)  # What each subtree can become.
        for nodes in reversed(self._by_depth):
            left, right, is_fixed = nodes + 1, self._trees.right[nodes], fixed[self._place[nodes]]
            both = (terms[left] + leaves[left]) * (terms[right] + leaves[right])
            terms[nodes] = np.minimum(runs[nodes], np.where(is_fixed, terms[left] + terms[right], both))
            leaves[nodes] = np.where(is_fixed, np.minimum(leaves[left] + leaves[right], 2), 0)
        return np.asarray(np.prod(terms[roots] + np.minimum(leaves[roots], _LEAF_WORTH), axis=0) ** _POWER)
