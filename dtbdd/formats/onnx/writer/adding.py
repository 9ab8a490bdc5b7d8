"""Add the leaves of a forest in the library's order, on any number of threads.

A runtime may share the trees of one TreeEnsemble out among threads and add their partial sums, which rounds otherwise
and can flip a tie. So each tree gets an output of its own, and a CumSum adds those. They form a table of *rounds*: a
round has a cell for each score, and at most one tree feeds that cell.
"""

import math
from itertools import pairwise

import numpy as np

from dtbdd.formats.onnx import link_formulas
from dtbdd.formats.onnx.expressions import Operand, op
from dtbdd.formats.onnx.writer.trees import Forest, Tests, ensemble
from dtbdd.space.arrays import Array
from dtbdd.trees.nodes import LEAF

# Per TreeEnsemble. onnxruntime keeps each cell for every row and thread, so more would cost memory, and fewer time.
_MOST_CELLS = 64
_MOST_TREES = 128


def added_in_order(table: Operand, tests: Tests, forest: Forest, width: int, dtype: type[np.floating]) -> Operand:
    """The `width` sums of the leaves that each row of `table` reaches."""
    roots = forest.links()[1]
    lowest, highest = _scores_fed(forest, roots, width)
    rounds = _rounds(lowest, highest, width)
    if rounds.max() < 2 or _is_exact(forest, roots, dtype):  # Two numbers have one sum, whichever comes first.
        return ensemble(table, tests, forest, width, dtype)
    sizes = np.diff(roots, append=len(forest.split))
    order = np.argsort(np.repeat(rounds * width + lowest, sizes), kind="stable")
    forest, round_of_node = forest.take(order), np.repeat(rounds, sizes)[order]
    count, per_block = int(rounds.max()) + 1, max(1, _MOST_CELLS // width)
    total: Operand | None = None
    for start in range(0, count, per_block):
        stop = min(start + per_block, count)
        nodes = slice(*np.searchsorted(round_of_node, [start, stop]))
        block = forest.take(nodes)
        block = block._replace(output=(round_of_node[nodes] - start) * width + block.output)
        cells = ensemble(table, tests, block, (stop - start) * width, dtype)
        total = link_formulas.running_total(total, op("Reshape", cells, [-1, stop - start, width]))
    assert total is not None
    return link_formulas.last_total(total)


def rows_added_in_order(table: Operand, tests: Tests, split: Array, values: Array) -> Operand:
    """The sums of leaves that each hold a row of `values`. A tree is walked once, and gives the number of its row."""
    roots = Forest(split, split, split).links()[1]
    total: Operand | None = None
    ends = [*roots[::_MOST_TREES].tolist(), len(split)]
    for nodes in (slice(*own) for own in pairwise(ends)):
        is_leaf = split[nodes] == LEAF
        tree = np.cumsum(np.isin(np.arange(nodes.start, nodes.stop), roots)) - 1
        numbers = ensemble(
            table, tests, Forest(split[nodes], np.cumsum(is_leaf) - 1, tree), int(tree[-1]) + 1, np.float64
        )
        total = link_formulas.running_total(total, link_formulas.leaf_rows(values[nodes][is_leaf], numbers))
    assert total is not None
    return link_formulas.last_total(total)


def _scores_fed(forest: Forest, roots: Array, width: int) -> tuple[Array, Array]:
    """For each tree, the first and the last score that its leaves add to."""
    is_leaf = forest.split == LEAF
    lowest = np.minimum.reduceat(np.where(is_leaf, forest.output, width), roots)
    highest = np.maximum.reduceat(np.where(is_leaf, forest.output, 0), roots)
    return lowest, highest


def _rounds(lowest: Array, highest: Array, width: int) -> Array:
    """For each tree, the first round after those of the earlier trees that add to the same scores."""
    next_free, rounds = [0] * width, []
    for low, high in zip(lowest.tolist(), highest.tolist(), strict=True):
        own = max(next_free[low : high + 1])
        next_free[low : high + 1] = [own + 1] * (high + 1 - low)
        rounds.append(own)
    return np.array(rounds)


def _is_exact(forest: Forest, roots: Array, dtype: type[np.floating]) -> bool:
    """Whether no sum of leaves is rounded, as with votes: all are multiples of the last digit of the largest sum."""
    leaves = np.where(forest.split == LEAF, forest.weight.astype(dtype), 0).astype(np.float64)
    largest = math.fsum(np.maximum.reduceat(np.abs(leaves), roots))
    last_digit = math.ldexp(1, math.frexp(largest)[1] - np.finfo(dtype).nmant)
    return last_digit > 0 and not np.fmod(leaves, last_digit).any()
