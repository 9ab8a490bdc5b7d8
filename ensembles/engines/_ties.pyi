from collections.abc import Iterator

from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees

def near_ties(
    box: Box, trees: CellTrees, value: Array, first: Array, base: Array, band: float
) -> Iterator[Array | None]: ...
