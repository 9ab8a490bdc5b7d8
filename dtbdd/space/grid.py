"""All that an engine knows of the inputs: axes of finitely many cells, and tests that send each cell left or right."""

import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from dtbdd.space.arrays import Array, frozen


@dataclass(frozen=True, eq=False)
class Grid:
    """An axis has `ordered` cells in rising order, then `loose` ones: NaN, or all cells of an axis with set tests.

    A test sends left the ordered cells below its cut, and the loose cells in its mask. Tests are distinct, and
    each sends some cells either way. A point is an int32 array with one cell per axis.
    """

    ordered: Array
    loose: Array
    test_axis: Array
    test_cut: Array
    test_mask: Array  # Where the test's words start in `masks`.
    masks: Array

    def __post_init__(self) -> None:
        for entry in fields(self):
            dtype = np.uint64 if entry.name == "masks" else np.int32
            object.__setattr__(self, entry.name, frozen(getattr(self, entry.name), dtype))

    @property
    def axes(self) -> int:
        return len(self.ordered)

    @cached_property
    def sizes(self) -> Array:
        return frozen(self.ordered + self.loose, np.int32)

    @cached_property
    def word_start(self) -> Array:
        """Where each axis's loose cells start, were all axes' 64-bit words laid end to end."""
        return frozen(np.concatenate([[0], np.cumsum((self.loose + 63) // 64)]), np.int32)

    @cached_property
    def points(self) -> int:
        """How many points there are."""
        sizes, counts = np.unique(self.sizes, return_counts=True)
        return math.prod(size**count for size, count in zip(sizes.tolist(), counts.tolist(), strict=True))

    def left_cells(self, test: int) -> int:
        """The cells that a test sends left, as a bit mask."""
        axis, start = self.test_axis[test], self.test_mask[test]
        words = self.masks[start : start + (self.loose[axis] + 63) // 64]
        loose = int.from_bytes(words.astype("<u8").tobytes(), "little")
        return (1 << int(self.test_cut[test])) - 1 | loose << int(self.ordered[axis])

    def random_points(self, count: int, generator: np.random.Generator) -> Array:
        return generator.integers(0, self.sizes, size=(count, self.axes), dtype=np.int32)
