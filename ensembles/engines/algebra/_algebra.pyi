from collections.abc import Callable

from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees

def extremes(
    box: Box, trees: CellTrees, value: Array, most_boxes: int, check: Callable[[], None]
) -> tuple[float, float, float, list[Array]]: ...
def product_sum(
    box: Box, trees: CellTrees, value: list[int], first: int, second: int, points: int, check: Callable[[], None]
) -> int: ...
