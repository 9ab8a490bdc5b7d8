"""Which running sum each tree adds to, and where each sum starts."""

import numpy as np

from dtbdd.space.arrays import Array
from ensembles.additive import Additive


class Sums:
    """A raw score has one running sum for each of the library's partial sums. They are numbered part by part."""

    def __init__(self, model: Additive) -> None:
        arithmetic, width = model.arithmetic, len(model.base)
        self.float32 = arithmetic.float32
        self.values: Array = model.values if arithmetic.addends is None else arithmetic.addends
        part = np.searchsorted(arithmetic.groups, np.arange(len(model.nodes.roots)), side="right")
        self.first: list[int] = (part * width + model.first_output).tolist()  # Per tree, the sum of its first column.
        self.starts = [0.0] * (width * (len(arithmetic.groups) + 1))
        if arithmetic.base_first:
            self.starts[:width] = model.base.tolist()
        self._width = width

    def by_score(self, names: list[str]) -> list[list[str]]:
        return [names[score :: self._width] for score in range(self._width)]
