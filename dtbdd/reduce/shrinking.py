"""The fast reduction: drop dead branches, merge siblings that agree, and sink tests until they meet such siblings.

Sinking follows Cockett and Herrera: a test that every path decides can move to the root without adding a leaf.
"""

from dtbdd.errors import LimitError
from dtbdd.reduce.shared_trees import Terms
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.trees.stackless import Call, finish

_Test = tuple[int, int]  # An axis, and the cells of the first child.
_MOST_ESSENTIAL = 24  # Keeps a long chain of thresholds on one feature linear.


def shrink(terms: Terms, root: int, budget: Budget) -> tuple[int, bool]:
    """An equivalent term that is no larger, and whether the budget let the reduction finish."""
    shrinker = _Shrinker(terms, budget)
    while True:
        smaller = finish(shrinker.sweep(root))
        if smaller == root or shrinker.stopped:
            return smaller, not shrinker.stopped
        root = smaller


class _Shrinker:
    def __init__(self, terms: Terms, budget: Budget) -> None:
        self.terms, self.budget = terms, budget
        self.live = list(terms.everything)
        self.stopped = False
        self._essential: dict[int, tuple[_Test, ...]] = dict.fromkeys(range(terms.leaves), ())

    def sweep(self, term: int) -> Call[int]:
        """Reduce every subtree once, from the leaves up. Past the budget, keep what is done and leave the rest."""
        terms, live = self.terms, self.live
        if self.stopped:  # A step that was cut short leaves `live` narrowed, so nothing may be settled by it.
            return term
        term = terms.settle(term, live)
        if term < terms.leaves:
            return term
        axis, cells, inside, outside = terms.parts[term]
        before = live[axis]
        if inside >= terms.leaves:
            live[axis] = before & cells
            inside = yield self.sweep(inside)
        if outside >= terms.leaves:
            live[axis] = before & ~cells
            outside = yield self.sweep(outside)
        live[axis] = before
        term = terms.split(axis, cells, inside, outside)
        if not self.stopped:
            try:
                self.budget.check()
                return finish(self._sink(term), self.budget.check)
            except (OutOfBudget, LimitError):
                self.stopped = True
        return term

    def _sink(self, term: int) -> Call[int]:
        """Move the root's test down as far as that adds no leaf, and keep the result if it is smaller."""
        terms, live = self.terms, self.live
        if (settled := terms.settle(term, live)) != term or terms.size[term] == 0:
            return settled
        if (sibling := self._covering_child(term)) is not None:
            return sibling
        sinking = terms.parts[term][:2]
        if term not in self._essential:
            yield self._find_essential(term)
        for axis, cells in self._essential[term][1:]:
            before = live[axis]
            if before & cells not in (0, before):
                break
        else:
            return term
        halves = list((yield self._halves(term, axis, cells)))
        for position, side in enumerate((cells, ~cells)):
            if terms.parts[halves[position]][:2] == sinking:
                live[axis] = before & side
                halves[position] = yield self._sink(halves[position])
        live[axis] = before
        sunk = terms.split(axis, cells, *halves)
        return sunk if terms.size[sunk] < terms.size[term] else term

    def _covering_child(self, term: int) -> int | None:
        """A child that is also right for the cells of its sibling."""
        terms, live = self.terms, self.live
        axis, cells, inside, outside = terms.parts[term]
        before, covering = live[axis], None
        candidates = [(inside, outside, ~cells), (outside, inside, cells)]
        if terms.size[inside] > terms.size[outside]:
            candidates.reverse()
        for child, sibling, other_side in candidates:
            # A clean tree has two different leaves, and stays clean if only an axis that it does not test changes.
            if child < terms.leaves or (sibling < terms.leaves and not terms.tested[child] >> axis & 1):
                continue
            live[axis] = before & other_side
            if self._agree(inside, outside):
                covering = child
                break
        live[axis] = before
        return covering

    def _agree(self, first: int, second: int) -> bool:
        """Whether two terms give the same leaf on all live cells."""
        terms, live = self.terms, self.live
        # An entry sets the live cells of an axis, then compares two terms; equal terms make it a mere restore.
        pending, agree, steps = [(first, second, 0, live[0])], True, 0
        while pending:
            first, second, axis, live[axis] = pending.pop()
            if first == second or not agree:
                continue
            first, second = terms.settle(first, live), terms.settle(second, live)
            if first == second:
                continue
            if first < terms.leaves:
                first, second = second, first
            if first < terms.leaves:
                agree = False
                continue
            steps += 1
            if not steps & 1023:
                self.budget.check()
            axis, cells, inside, outside = terms.parts[first]
            before = live[axis]
            sides = (inside, second, axis, before & cells), (outside, second, axis, before & ~cells)
            pending.append((0, 0, axis, before))
            pending += sides if terms.size[inside] > terms.size[outside] else reversed(sides)  # The small one first.
        return agree

    def _find_essential(self, term: int) -> Call[None]:
        """Note tests that every path of `term` decides, its own first."""
        axis, cells, inside, outside = self.terms.parts[term]
        for child in inside, outside:
            if child not in self._essential:
                yield self._find_essential(child)
        ours, theirs = self._essential[inside], self._essential[outside]
        rest = self.terms.everything[axis] ^ cells
        found = [(axis, cells)]
        found += (test for test in ours if test in theirs or (test[0] == axis and rest & test[1] in (0, rest)))
        found += (test for test in theirs if test[0] == axis and cells & test[1] in (0, cells))
        self._essential[term] = tuple(dict.fromkeys(found))[:_MOST_ESSENTIAL]

    def _halves(self, term: int, axis: int, cells: int) -> Call[tuple[int, int]]:
        """What `term` is inside and outside `cells`, for a test that its paths decide."""
        terms = self.terms
        if term < terms.leaves:
            return term, term
        own_axis, own_cells, inside, outside = terms.parts[term]
        pieces: list[tuple[int | None, int | None]] = []
        for child, side in (inside, own_cells), (outside, terms.everything[own_axis] ^ own_cells):
            if own_axis == axis and side & cells in (0, side):
                pieces.append((child, None) if side & cells else (None, child))
            else:
                pieces.append((yield self._halves(child, axis, cells)))
        halves = []
        for ours, theirs in zip(*pieces, strict=True):
            whole = (
                theirs if ours is None else ours if theirs is None else terms.split(own_axis, own_cells, ours, theirs)
            )
            assert whole is not None  # A test has cells on both sides.
            halves.append(whole)
        return halves[0], halves[1]
