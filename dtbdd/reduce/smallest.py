"""The smallest equivalent tree, by branch and bound with a memo on subfunctions.

A branch's function is extended to all cells by letting each dead cell act as a live one. That keeps its smallest
size, and lets branches that are reached in different ways share one entry of the memo.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from dtbdd.errors import LimitError
from dtbdd.reduce.multivalued import Functions
from dtbdd.reduce.shared_trees import Axis, Terms, Tests, bits, check_room
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.trees.stackless import Call, finish

_FIRST_ROUND = 8

# A function, and the live cells of each level that has only its own tests, where dead cells still matter.
_State = tuple[int, tuple[int, ...]]


class _Move(NamedTuple):
    """One split: the cells of each branch, and what is left to compute there."""

    whole: _State
    level: int
    blocks: Sequence[int]
    branches: list[_State]


class _Level(NamedTuple):
    """An axis, with its cells merged as far as one subtree allows."""

    axis: int
    tests: Tests
    cells: list[int]  # Per merged cell, the axis's cells in it.
    ordered: int


def smallest(terms: Terms, root: int, budget: Budget) -> tuple[int, bool]:
    """An equivalent term that is no larger, and whether it is proved to be smallest.

    Ever larger subtrees are solved in turn, so that a search that runs out of budget still has something to show.
    """
    live, stopped = list(terms.everything), False

    def improve(term: int, most: int) -> Call[int]:
        nonlocal stopped
        term = terms.settle(term, live)
        if stopped or terms.size[term] == 0:
            return term
        if terms.size[term] <= most:
            term, finished = _solve(terms, term, live, budget)
            stopped = not finished
            return term
        axis, cells, inside, outside = terms.parts[term]
        before = live[axis]
        live[axis] = before & cells
        inside = yield improve(inside, most)
        live[axis] = before & ~cells
        outside = yield improve(outside, most)
        live[axis] = before
        return terms.split(axis, cells, inside, outside)

    most = _FIRST_ROUND
    while True:
        whole = terms.size[root] <= most
        root = finish(improve(root, most))
        if whole or stopped:
            return root, not stopped
        most *= 2


def _solve(terms: Terms, term: int, live: Sequence[int], budget: Budget) -> tuple[int, bool]:
    try:
        budget.check()
        search = _Search(terms, term, live, budget)
    except (OutOfBudget, LimitError):
        return term, False
    try:
        finish(search.size(search.start, terms.size[term]), budget.check)
        finished = True
    except (OutOfBudget, LimitError):
        finished = False
    return (finish(search.term(search.start)) if search.start in search.best else term), finished


def _levels(terms: Terms, root: int, live: Sequence[int]) -> list[_Level]:
    """The axes that `root` tests, in the order in which it first does."""
    tests: dict[int, set[int]] = {}
    pending, seen = [root], set()
    while pending:
        term = pending.pop()
        if term >= terms.leaves and term not in seen:
            seen.add(term)
            axis, cells, *children = terms.parts[term]
            tests.setdefault(axis, set()).add(cells)
            pending += sorted(children, key=terms.size.__getitem__, reverse=True)
    return [_level(axis, terms.axes[axis], sides, live[axis]) for axis, sides in tests.items()]


def _level(number: int, axis: Axis, sides: set[int], live: int) -> _Level:
    if axis.tests is Tests.THRESHOLDS:
        numbers = (1 << axis.ordered) - 1
        cuts = {side & numbers for side in sides if side & live & numbers not in (0, live & numbers)}
        cells = [high ^ low for low, high in pairwise(sorted({0, numbers, *cuts}))] if live & numbers else []
        return _Level(number, axis.tests, cells + ([live & ~numbers] if live & ~numbers else []), len(cells))
    if axis.tests is Tests.OWN:
        return _Level(number, axis.tests, [1 << cell for cell in bits(live)], 0)
    cells = [live]
    for side in sides:
        cells = [part for cell in cells for part in (cell & side, cell & ~side) if part]
    return _Level(number, axis.tests, cells, 0)


class _Search:
    def __init__(self, terms: Terms, root: int, live: Sequence[int], budget: Budget) -> None:
        self.terms, self.budget, self.levels = terms, budget, _levels(terms, root, live)
        self.functions = Functions([len(level.cells) for level in self.levels], terms.leaves, budget)
        self.best: dict[_State, _Move] = {}
        self._floors: dict[_State, int] = {}  # Proved lower bounds; exact for the states in `best`.
        self._readers: dict[tuple[int, int], Callable[[int], int]] = {}
        self._live = list(live)
        self._position = {level.axis: position for position, level in enumerate(self.levels)}
        self._own = [position for position, level in enumerate(self.levels) if level.tests is Tests.OWN]
        self._own_tests = {
            position: {self._merged(position, side): side for side in terms.axes[self.levels[position].axis].own}
            for position in self._own
        }
        # Each of these marks costs a node: a cut between two ordered cells, or an axis without order.
        self._costly = sum(
            ((1 << level.ordered) - 2 if level.ordered else 1) << start
            for level, start in zip(self.levels, self.functions.start, strict=False)
        )
        everything = tuple((1 << len(self.levels[position].cells)) - 1 for position in self._own)
        self.start: _State = finish(self._function(root, {}), budget.check), everything

    def _merged(self, position: int, side: int) -> int:
        """A set of an axis's cells as a set of its level's cells."""
        level = self.levels[position]
        side &= self._live[level.axis]
        return sum(1 << cell for cell, members in enumerate(level.cells) if members & side)

    def _function(self, term: int, known: dict[int, int]) -> Call[int]:
        if term < self.terms.leaves:
            return term
        if term not in known:
            axis, cells, inside, outside = self.terms.parts[term]
            inside, outside = (yield self._function(inside, known)), (yield self._function(outside, known))
            position = self._position[axis]
            known[term] = self.functions.choose(position, self._merged(position, cells), inside, outside)
        return known[term]

    def _floor(self, state: _State) -> int:
        if state[0] < self.terms.leaves:
            return 0
        return self._floors.get(state) or (self.functions.marks[state[0]] & self._costly).bit_count() or 1

    def size(self, state: _State, limit: int) -> Call[int]:
        """The smallest size of `state` if that is below `limit`; else a lower bound of at least `limit`."""
        floor = self._floor(state)
        if floor >= limit or not floor or state in self.best:
            return floor
        likely = list(self._likely_moves(state))
        likely.sort(key=lambda move: sum(map(self._floor, move.branches)))
        least = None
        for move in chain(likely, self._coarser_moves(likely)):
            floors = list(map(self._floor, move.branches))
            total = 1 + sum(floors)
            for position, branch in enumerate(move.branches):
                if total < limit and floors[position]:
                    others, solved = total - floors[position], branch in self.best
                    floors[position] = self._floors[branch] if solved else (yield self.size(branch, limit - others))
                    total = others + floors[position]
            if total < limit:
                limit, self.best[state] = total, move
            least = total if least is None else min(least, total)
            # Any tree for the state gives one for a branch, and loses a node if it must make this very cut.
            level = self.levels[move.level]
            floor = max(floor, max(floors) + (level.ordered == len(level.cells)))
            if floor >= limit:
                break
        else:
            floor = max(floor, least or 0)
        self._floors[state] = floor
        check_room(len(self._floors) + 3 * len(self.best))
        return floor

    def _likely_moves(self, state: _State) -> Iterator[_Move]:
        """Every two-way split that can be part of a smallest tree, and the finest multiway splits."""
        function, own_cells = state
        for position, level in enumerate(self.levels):
            marks = self.functions.marks[function] >> self.functions.start[position]
            if not marks & 1:
                continue
            if level.tests is Tests.PARTITIONS:
                groups: dict[int, int] = {}
                for cell in range(len(level.cells)):
                    there = self._reader(position, 1 << cell)(function)
                    groups[there] = groups.get(there, 0) | 1 << cell
                yield self._move(state, position, list(groups.values()))
            elif level.tests is Tests.OWN:
                live = own_cells[self._own.index(position)]
                for side in self._own_tests[position]:
                    if side & live not in (0, live):
                        yield self._move(state, position, (side, ~side))
            else:
                cuts = [(1 << cut) - 1 for cut in bits(marks & (1 << level.ordered) - 2)]
                if level.ordered < len(level.cells):
                    cuts = self._with_nan(function, position, cuts)
                for side in cuts:
                    yield self._move(state, position, (side, ~side))

    def _with_nan(self, function: int, position: int, cuts: list[int]) -> list[int]:
        """NaN goes along with a number that acts as it does. If there is none, it may go either way, or alone."""
        nan = 1 << self.levels[position].ordered
        at_nan = self._reader(position, nan)(function)
        for cell in 1, *(cut + 1 for cut in cuts):
            if self._reader(position, cell)(function) == at_nan:
                return [cut | nan if cut & cell else cut for cut in cuts]
        return [*cuts, *(cut | nan for cut in cuts), nan - 1]

    def _coarser_moves(self, finest: list[_Move]) -> Iterator[_Move]:
        """The multiway splits that join branches of one of the `finest`. There can be very many."""
        for move in finest:
            if self.levels[move.level].tests is Tests.PARTITIONS:
                for blocks in _groupings(move.blocks):
                    self.budget.check()
                    if 1 < len(blocks) < len(move.blocks):
                        yield self._move(move.whole, move.level, blocks)

    def _move(self, state: _State, position: int, blocks: Sequence[int]) -> _Move:
        function, own_cells = state
        if position not in self._own_tests:
            branches = [(self._reader(position, block)(function), own_cells) for block in blocks]
        else:
            slot = self._own.index(position)
            branches = [
                (self._reader(position, live)(function), (*own_cells[:slot], live, *own_cells[slot + 1 :]))
                for live in (block & own_cells[slot] for block in blocks)
            ]
        return _Move(state, position, blocks, branches)

    def _reader(self, position: int, block: int) -> Callable[[int], int]:
        """What restricts a function to `block`: a cell outside acts as the nearest one below, or else as the first."""
        if (position, block) not in self._readers:
            stand_in, stand_ins = next(bits(block)), []
            for cell in range(len(self.levels[position].cells)):
                stand_in = cell if block >> cell & 1 else stand_in
                stand_ins.append(stand_in)
            self._readers[position, block] = self.functions.reading(position, tuple(stand_ins))
        return self._readers[position, block]

    def term(self, state: _State) -> Call[int]:
        """The best tree found for `state`."""
        if state[0] < self.terms.leaves:
            return state[0]
        move = self.best[state]
        level = self.levels[move.level]
        term = yield self.term(move.branches[-1])
        for block, branch in zip(move.blocks[-2::-1], move.branches[-2::-1], strict=True):
            if level.tests is Tests.OWN:
                side = self._own_tests[move.level][block]
            else:
                side = sum(level.cells[cell] for cell in bits(block))
            term = self.terms.split(level.axis, side, (yield self.term(branch)), term)
        return term


def _groupings(blocks: Sequence[int]) -> Iterator[list[int]]:
    """Every way to join some of `blocks`."""
    pending: list[tuple[int, list[int]]] = [(0, [])]
    while pending:
        placed, groups = pending.pop()
        if placed == len(blocks):
            yield groups
            continue
        block = blocks[placed]
        pending += ((placed + 1, [*groups[:i], group | block, *groups[i + 1 :]]) for i, group in enumerate(groups))
        pending.append((placed + 1, [*groups, block]))
