from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees

class Walk:
    box: Box
    steps: int
    def __init__(
        self,
        trees: CellTrees,
        label: Array | None = None,
        left_members: int = 0,
        classes: int = 0,
        box: Box | None = None,
        agreeing: bool = False,
        weights: Array | None = None,
    ) -> None: ...
    def run(self, steps: int) -> bool | None: ...
