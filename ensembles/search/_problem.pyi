from collections.abc import Callable

from dtbdd.space.arrays import Array
from ensembles.search.tree_sums import Forest

class Root:
    axes: Array
    def __init__(self, forest: Forest, memory: int, check: Callable[[], None] | None = None) -> None: ...
