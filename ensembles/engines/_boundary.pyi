from collections.abc import Callable

from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees

class Walker:
    work: int
    closest: int
    def __init__(
        self,
        trees: CellTrees,
        entries: Array,
        column: Array,
        amount: Array,
        base: Array,
        noise: int,
        heat: float,
        seed: int,
        only: int,
    ) -> None: ...
    def walk(self, box: Box, patience: int, missing: bool, check: Callable[[], None]) -> Array | None: ...
