"""A tree as lists of branches. Engines limit how deep those may nest, but not how long they are."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto

from dtbdd.formats.ports.writer.conditions import Test


class Part(Enum):
    FIRST = auto()  # A list starts, with this test.
    NEXT = auto()  # A further test of the list.
    LEAF = auto()  # What the test before leads to, unless that is another list.
    LAST = auto()  # The leaf at which a list ends.


class Branches:
    """`split` has each node's test in preorder, or a negative number, and `no` its no child.

    Of a split's two sides, one is nested and the other goes on in the same list. The side to nest is the one without
    the missing value, whose test is the simpler, as long as that keeps the depth within `deepest`.
    """

    def __init__(self, split: Sequence[int], no: Sequence[int], tests: Sequence[Test], deepest: int) -> None:
        self._split, self._no, self._tests, self._deepest = split, no, tests, deepest
        self.least = [0] * len(split)  # The nesting that each subtree needs, which grows with its logarithm.
        for node in reversed(range(len(split))):
            if split[node] >= 0:
                low, high = sorted((self.least[node + 1], self.least[no[node]]))
                self.least[node] = max(low + 1, high)

    def parts(self, root: int, text: Callable[[int, bool], str]) -> Iterator[tuple[Part, int, str | int]]:
        """In the order of the text, each with its depth, and a leaf's node or the `text` of a test or its opposite."""
        pending = [(root, 0, False)]
        while pending:
            node, depth, goes_on = pending.pop()
            test = self._split[node]
            if test < 0:
                yield Part.LAST if goes_on else Part.LEAF, depth, node
                continue
            sides = {True: node + 1, False: self._no[node]}
            nested = not self._tests[test].passing.nan
            if depth + 1 + self.least[sides[nested]] > self._deepest:
                nested = self.least[sides[True]] <= self.least[sides[False]]
            yield Part.NEXT if goes_on else Part.FIRST, depth, text(test, nested)
            pending += (sides[not nested], depth, True), (sides[nested], depth + 1, False)
