from dtbdd.space.arrays import Array
from ensembles.search.tree_sums import Forest

class Climber:
    value: int
    point: Array
    def __init__(self, forest: Forest, axes: Array, seed: int) -> None: ...
    def climb(self, start: Array | None, work: int) -> None: ...
