from dtbdd.space.arrays import Array
from dtbdd.space.grid import Grid

class Packer:
    need: Array
    def __init__(
        self,
        grid: Grid,
        plain: Array,
        test: Array,
        left: Array,
        right: Array,
        roots: Array,
        values: Array,
        target_node: Array,
        target_cell: Array,
    ) -> None: ...
    def expect(self, counts: Array) -> None: ...
    def survey(self, tree: int, enough: float) -> None: ...
    def pack(self, rows: int, most: int, fills: int, first_tree: int, trees: int) -> Array: ...
    def hits(self, points: Array, faint: bool, first_tree: int, trees: int) -> Array: ...
