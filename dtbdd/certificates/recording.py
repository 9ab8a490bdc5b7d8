"""The proof of a case with one inequality: the search's kernel branches and prices, and this writes both down."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from dtbdd import limits
from dtbdd.certificates.case_forest import CaseForest, Unsuited
from dtbdd.certificates.checker import Inequality, Replay, Space
from dtbdd.certificates.dividing import Step, counterexample, groups_of
from dtbdd.reasons import Reason
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from ensembles.search._problem import Root
from ensembles.search._record import Part
from ensembles.search.tree_sums import BEYOND


class Recording:
    """Raises Unsuited for a case that the kernel cannot take. Cuts that no split makes are added to the claim."""

    def __init__(self, replay: Replay, case: list[Inequality], grouping: int, budget: Budget) -> None:
        space = replay.space
        if len(case) > 1 or space.partial or space.rising:
            raise Unsuited
        self._replay, self._case, self._grouping, self._budget = replay, case, grouping, budget
        self._of = CaseForest(replay, case[0], groups_of(replay, grouping), Budget(min(budget.remaining, 1e9)))
        self._axes = list(self._of.axes.items())
        literals = _cut_literals(space, [(axis, own.below) for axis, own in self._axes])
        self._first_cut = np.cumsum([0, *map(len, literals)])
        self._literals = np.concatenate(literals)
        self._trees = np.array([group[0] for group in self._of.groups])

    def proof(self) -> Iterator[Step | int]:
        """The whole search is over before the first step comes."""
        try:
            record = self._searched()
        except MemoryError:
            raise OutOfBudget(Reason.MEMORY) from None
        return (entry if isinstance(entry, int) else self._step(*entry) for entry in record)

    def _searched(self) -> list[int | tuple[Array, int]]:
        need, memory = self._of.need, limits.ENGINE_BYTES // 2
        record: list[int | tuple[Array, int]] = []
        waiting = [(Part.whole(Root(self._of.forest, memory)), self._replay.space.box)]
        while waiting:
            self._budget.check()
            part, box = waiting.pop()
            if part.bytes * len(waiting) > memory:
                raise MemoryError
            part.lower(need)
            if part.bound < need:
                rows, shift = _few_prices(part, need)
                record.append((rows, shift))
                memory -= rows.nbytes
            elif (cut := part.cut(need)) is None:
                record.append(self._settled(box))
            else:
                place, cell = cut
                axis, own = self._axes[place]
                record.append(int(self._literals[self._first_cut[place] + cell]))
                for above, cells in (True, ~own.below[cell]), (False, own.below[cell]):
                    waiting.append((part.side(place, cell, above), [*box[:axis], box[axis] & cells, *box[axis + 1 :]]))
        return record

    def _settled(self, box: list[int]) -> tuple[Array, int]:
        """The kernel rounds leaves up, so the checker decides about a box where each tree is at one of them."""
        unpriced = np.empty((0, 4), np.int64), 0
        if not self._replay.closes(self._case, box, self._step(*unpriced)):
            raise counterexample(self._replay.space, box)
        return unpriced

    def _step(self, rows: Array, shift: int) -> Step:
        """A price below 0 counts as its opposite on the other side of the cut, which is quicker to check."""
        tree, place, cell, price = rows.T
        literal = self._literals[self._first_cut[place] + cell]
        prices = np.column_stack([self._trees[tree], literal * np.sign(price), np.abs(price)])
        weight = self._of.scale / Fraction(2**shift)
        number = int(weight) if weight.denominator == 1 else float(weight)
        return {"weights": [[0, number]], "groups": self._grouping, "prices": prices.tolist()}


def _few_prices(part: Part, need: int) -> tuple[Array, int]:
    """As `Part.prices`, without the smallest. Leaving one out raises the bound by at most its size."""
    part.lower(-BEYOND)  # One more sweep, for more room.
    room = need - 1 - part.bound
    for_rounding = room // 8
    rows, shift = part.prices(part.bound + 1 + for_rounding)
    sizes = np.abs(rows[:, 3])
    order = np.argsort(sizes, kind="stable")
    spared = np.cumsum(sizes[order], dtype=np.float64) < (room - for_rounding) >> shift
    return np.delete(rows, order[spared], axis=0), shift


def _cut_literals(space: Space, axes: list[tuple[int, list[int]]]) -> list[Array]:
    """For each axis, the literal of each of these sets of cells. The first and the last divide nothing, and get 0."""
    names = {}
    for number, (axis, mask) in enumerate(space.tests, 1):
        names[axis, mask], names[axis, space.box[axis] & ~mask] = number, -number
    found = []
    for axis, sets in axes:
        for cells in sets[1:-1]:
            if (axis, cells) not in names:
                space.claim.setdefault("cuts", []).append([axis, f"{cells:x}"])
                space.tests.append((axis, cells))
                names[axis, cells] = len(space.tests)
        found.append(np.array([0, *(names[axis, cells] for cells in sets[1:-1]), 0]))
    return found
