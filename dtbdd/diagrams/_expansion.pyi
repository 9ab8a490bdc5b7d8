from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees

class Expansion:
    states: int
    bytes: int
    def __init__(
        self,
        trees: CellTrees,
        order: Array,
        leaf: Array,
        amounts: Array,
        side: Array,
        added: Array,
        base: Array,
        choices: Array,
        slack: Array,
        below: Array,
        start: Array,
    ) -> None: ...
    def masses(self, level: int) -> Array: ...
    def expand(self, level: int, least: float, steps: int) -> bool: ...
    def closed(self) -> list[Array]: ...
    def graph(self) -> tuple[Array, Array]: ...
