"""One thread's work on one forest: branch and bound, with local search on the side."""

import numpy as np

from dtbdd.space.arrays import Array
from ensembles.search._climb import Climber
from ensembles.search._problem import Root
from ensembles.search._search import Search
from ensembles.search.tree_sums import BEYOND, Forest

Region = tuple[int, bytes]
"""A bound, and the decisions that lead to a part of the space."""

EVERYWHERE: Region = (2 * BEYOND, b"")
FIRST_STEP, LONGEST_STEP = 4_000, 300_000  # In units of work, of which a millisecond has tens of thousands.
FIRST_STEP_PER_NODE = 12  # About one pass over the root.
# Local search's work per unit of branching, which falls while it finds nothing.
MOST_CLIMBING, USUAL_CLIMBING, LEAST_CLIMBING = 1.0, 0.25, 0.02
STRIDE = 0.4  # As in `_search.pyx`. Only speed depends on their being the same.


class Solver:
    """Looks for points where every sum of the forest is at least `search.need`, in the regions added to `search`."""

    def __init__(self, forest: Forest, root: Root, memory: int, seed: int = 0, depth_first: bool = False) -> None:
        self.search = Search(root, -BEYOND, memory, depth_first)
        self._climber = Climber(forest, root.axes, seed)
        self._axes, self._width = root.axes, forest.grid.axes
        self._work = min(max(FIRST_STEP, FIRST_STEP_PER_NODE * len(forest.test)), LONGEST_STEP)
        self._climbing = MOST_CLIMBING

    def step(self, half_strides: bool = False) -> Array | None:
        """Work for a moment. Returns such a point if it meets one.

        With `half_strides` the bound falls sooner and the search ends later, and a point may fall short of `need`.
        """
        work, self._work = self._work, min(self._work * 3 // 2, LONGEST_STEP)
        cells = self._in_half_strides(work) if half_strides else self.search.step(work)
        if cells is not None:
            point = np.zeros(self._width, np.int32)
            point[self._axes] = cells
            return point
        return None if self.search.done else self._climb(work)

    def _in_half_strides(self, work: int) -> Array | None:
        """Descents aim at whole strides above `need`. Asking for less moves those levels, and loses no point."""
        search, need, bound = self.search, self.search.need, self.search.bound
        half = int(STRIDE * search.reach / 2)
        if bound is not None and half > 0:
            halves = max((bound - need - half // 4) // half, 0)
            if halves % 2:
                search.need = need - half
        try:
            return search.step(work)
        finally:
            search.need = need

    def _climb(self, work: int) -> Array | None:
        before = self._climber.value
        self._climber.climb(self.search.hint(), int(work * self._climbing))
        if self._climber.value > before and self._climber.value >= self.search.need:
            self._climbing = MOST_CLIMBING
            return self._climber.point
        self._climbing = max(self._climbing * 0.9, self._least_climbing())
        return None

    def _least_climbing(self) -> float:
        """Far from the end of a search, a better point is worth more than a little branching."""
        search = self.search
        if not search.reach or (bound := search.bound) is None:
            return USUAL_CLIMBING
        return min(max(LEAST_CLIMBING * ((bound - search.need) / search.reach) ** 2, LEAST_CLIMBING), USUAL_CLIMBING)
