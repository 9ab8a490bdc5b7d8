"""Trees over cells as nested tuples, the form in which the reference engines read like their definitions."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.grid import Grid
from dtbdd.trees.cell_trees import CellTrees

Plain = int | tuple[int, Any, Any]
"""A leaf's label, or (test, left, right)."""

Region = dict[int, int]
"""The live cells of each axis, as bits. An axis that is not listed has all its cells."""

_CACHED_BITS = 2**29
_STEPS_PER_CHECK = 4096


class PlainSpace:
    """Operations on plain trees over one grid. Long ones call `check` now and then, which may raise to stop them."""

    def __init__(self, grid: Grid, check: Callable[[], object] = lambda: None) -> None:
        self.sizes: list[int] = grid.sizes.tolist()
        self.axis: list[int] = grid.test_axis.tolist()
        self.left_cells = lru_cache(_CACHED_BITS // max(self.sizes, default=1))(grid.left_cells)
        self._check, self._steps = check, 0

    def step(self) -> None:
        self._steps += 1
        if self._steps % _STEPS_PER_CHECK == 0:
            self._check()

    def unfold(self, trees: CellTrees, label: Array) -> list[Plain]:
        """Each of `trees`, with `label[node]` at its leaves."""
        built: list[Plain] = []
        for test, leaf in zip(trees.test[::-1].tolist(), label[::-1].tolist(), strict=True):
            self.step()
            built.append(leaf if test < 0 else (test, built.pop(), built.pop()))
        return built[::-1]

    def live(self, region: Region, axis: int) -> int:
        return region.get(axis) or (1 << self.sizes[axis]) - 1

    def divide(self, region: Region, test: int) -> tuple[int, int, int]:
        """The test's axis, and the region's cells on it that go left and that go right."""
        axis = self.axis[test]
        cells = self.live(region, axis)
        left = cells & self.left_cells(test)
        return axis, left, cells ^ left

    def strip(self, axis: int, cells: int, tree: Plain) -> Plain:
        """`tree` for inputs with one of `cells` on `axis`: each test that this decides gives way to its branch."""
        built: list[Plain] = []
        todo: list[tuple[Any, int]] = [(tree, cells)]  # No cells: the node's children are built, so join them.
        while todo:
            node, cells = todo.pop()
            if isinstance(node, int):
                built.append(node)
            elif not cells:
                built.append((node[0], built.pop(), built.pop()))
            else:
                self.step()
                test, left, right = node
                if self.axis[test] != axis:
                    todo += (node, 0), (left, cells), (right, cells)
                elif (going_left := cells & self.left_cells(test)) in (0, cells):
                    todo.append((left if going_left else right, cells))
                else:
                    todo += (node, 0), (left, going_left), (right, cells ^ going_left)
        return built[0]

    def leaves(self, tree: Plain, region: Region) -> Iterator[int]:
        """The label of each leaf that `region` reaches. While a leaf is current, `region` is narrowed to it."""
        todo: list[tuple[Plain | None, int, int]] = [(tree, -1, 0)]
        while todo:
            self.step()
            node, axis, cells = todo.pop()
            if cells:
                region[axis] = cells
            if isinstance(node, int):
                yield node
            elif node is not None:
                axis, left, right = self.divide(region, node[0])
                todo.append((None, axis, left | right))
                todo += [(child, axis, cells) for child, cells in ((node[2], right), (node[1], left)) if cells]

    def point(self, region: Region) -> Array:
        """The lowest cells of `region`."""
        point = np.zeros(len(self.sizes), dtype=np.int32)
        for axis, cells in region.items():
            point[axis] = (cells & -cells).bit_length() - 1
        return point


def tests_of(tree: Plain) -> Iterator[tuple[int, int]]:
    """The test and the depth of each internal node, in preorder."""
    todo = [(tree, 0)]
    while todo:
        node, depth = todo.pop()
        if not isinstance(node, int):
            yield node[0], depth
            todo += (node[2], depth + 1), (node[1], depth + 1)
