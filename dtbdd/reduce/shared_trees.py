"""Trees over cells as shared terms: equal subtrees are one number, so rewriting them is cheap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from dtbdd.errors import LimitError

MOST_ENTRIES = 6_000_000  # Of any one table in a reduction; about a gigabyte.


def bits(mask: int) -> Iterator[int]:
    """The positions of the set bits, rising."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class Tests(Enum):
    """The tests that a reduced tree may make on an axis."""

    THRESHOLDS = auto()  # Any cut between ordered cells, with NaN on either side.
    PARTITIONS = auto()  # Any grouping of the cells, as one multiway split.
    OWN = auto()  # Just those that the model makes.


@dataclass(frozen=True)
class Axis:
    """Sets of cells are bitmasks. The first `ordered` cells rise; under THRESHOLDS a further one is NaN."""

    cells: int
    ordered: int
    tests: Tests
    own: tuple[int, ...]  # One side of each test that the model makes.


class Terms:
    """Terms below `leaves` are leaves. Any other has `parts`: an axis, a set of its cells, and two children.

    The first child is for the cells in the set, which always has cell 0.
    """

    def __init__(self, axes: Sequence[Axis], leaves: int) -> None:
        self.axes, self.leaves = axes, leaves
        self.everything = [(1 << axis.cells) - 1 for axis in axes]
        self.parts: list[tuple[int, int, int, int]] = [(-1, 0, 0, 0)] * leaves
        self.size = [0] * leaves  # Internal nodes. Nested tests that can be one multiway split count once.
        self.tested = [0] * leaves  # The axes that a term tests, as a bitmask.
        self._multiway = [axis.tests is Tests.PARTITIONS for axis in axes]
        self._numbers: dict[tuple[int, int, int, int], int] = {}

    def split(self, axis: int, cells: int, inside: int, outside: int) -> int:
        """The term that is `inside` on `cells` and `outside` elsewhere."""
        if inside == outside:
            return inside
        if not cells & 1:
            cells, inside, outside = cells ^ self.everything[axis], outside, inside
        parts = axis, cells, inside, outside
        term = self._numbers.setdefault(parts, len(self.parts))
        if term == len(self.parts):
            size = 1 + self.size[inside] + self.size[outside]
            if self._multiway[axis]:
                size -= (self.parts[inside][0] == axis) + (self.parts[outside][0] == axis)
            self.parts.append(parts)
            self.size.append(size)
            self.tested.append(self.tested[inside] | self.tested[outside] | 1 << axis)
            check_room(term)
        return term

    def settle(self, term: int, live: Sequence[int]) -> int:
        """The first term on the way down whose test the `live` cells of each axis leave open."""
        while term >= self.leaves:
            axis, cells, inside, outside = self.parts[term]
            taken = live[axis] & cells
            if taken and taken != live[axis]:
                break
            term = inside if taken else outside
        return term


def check_room(entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise LimitError(f"the reduction needs more than {MOST_ENTRIES:,} subtrees in memory")
