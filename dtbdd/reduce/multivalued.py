"""Functions of cells as reduced ordered multi-valued diagrams: equal functions are one number."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from dtbdd.errors import LimitError
from dtbdd.reduce.shared_trees import check_room
from dtbdd.running.budget import Budget

_MOST_LEVELS = 250  # Operations recurse once per level.


class Functions:
    """Numbers below `constants` are constant functions. Level i reads a cell below `widths[i]`.

    `marks[f]` has the bit `start[i]` if f depends on level i, and `start[i] + c` if it tells cell c from c - 1 there.
    """

    def __init__(self, widths: Sequence[int], constants: int, budget: Budget) -> None:
        if len(widths) > _MOST_LEVELS:
            raise LimitError(f"the exact search takes at most {_MOST_LEVELS} features")
        self.widths, self.constants, self._budget = widths, constants, budget
        self.start = [0, *accumulate(widths)]
        self.marks = [0] * constants
        self._nodes: list[tuple[int, tuple[int, ...]]] = [(len(widths), ())] * constants
        self._numbers: dict[tuple[int, tuple[int, ...]], int] = {}
        self._chosen: dict[tuple[int, int, int, int], int] = {}
        self._readers: dict[tuple[int, tuple[int, ...]], Callable[[int], int]] = {}
        self._entries = self._next_check = 0

    def _node(self, level: int, children: tuple[int, ...]) -> int:
        self._entries += 1
        if self._entries > self._next_check:
            self._next_check = self._entries + 1000
            self._budget.check()
            check_room(self._entries // 3 + len(self._nodes))
        previous = children[0]
        if children.count(previous) == len(children):
            return previous
        node = level, children
        function = self._numbers.setdefault(node, len(self._nodes))
        if function == len(self._nodes):
            bit = 1 << self.start[level]
            marks = bit | self.marks[previous]
            for child in children:
                if child != previous:
                    marks |= bit | self.marks[child]
                previous, bit = child, bit << 1
            self._nodes.append(node)
            self.marks.append(marks)
            self._entries += len(children) // 4
        return function

    def choose(self, level: int, cells: int, inside: int, outside: int) -> int:
        """The function that is `inside` where `level` reads one of `cells`, and `outside` elsewhere."""
        if inside == outside:
            return inside
        key = level, cells, inside, outside
        if key not in self._chosen:
            top = min(level, self._nodes[inside][0], self._nodes[outside][0])
            pairs = zip(self._children(inside, top), self._children(outside, top), strict=True)
            if top == level:
                children = [pair[not cells >> cell & 1] for cell, pair in enumerate(pairs)]
            else:
                children = [self.choose(level, cells, first, second) for first, second in pairs]
            self._chosen[key] = self._node(top, tuple(children))
        return self._chosen[key]

    def _children(self, function: int, level: int) -> tuple[int, ...]:
        own_level, children = self._nodes[function]
        return children if own_level == level else (function,) * self.widths[level]

    def reading(self, level: int, stand_ins: tuple[int, ...]) -> Callable[[int], int]:
        """What turns a function into the one that reads `stand_ins[c]` at `level` wherever the input has cell c."""
        if (level, stand_ins) in self._readers:
            return self._readers[level, stand_ins]
        done: dict[int, int] = {}
        nodes, marks, node, depends = self._nodes, self.marks, self._node, 1 << self.start[level]

        def read(function: int) -> int:
            if not marks[function] & depends:
                return function
            result = done.get(function)
            if result is None:
                own_level, children = nodes[function]
                changed = map(children.__getitem__, stand_ins) if own_level == level else map(read, children)
                done[function] = result = node(own_level, tuple(changed))
            return result

        self._entries += len(stand_ins) // 4
        self._readers[level, stand_ins] = read
        return read
