"""One tree for a plurality vote: test what the members test, and stop as soon as the winner is known."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from dtbdd.reduce.shared_trees import Terms, bits, check_room
from dtbdd.running.budget import Budget
from dtbdd.trees.stackless import Call, finish

_LOOKAHEAD = 3


def single_tree(terms: Terms, members: Sequence[int], budget: Budget) -> int:
    """The term for the leaf that most `members` reach; a tie goes to the lowest. It may have dead branches."""
    return finish(_Election(terms).hold((0,) * terms.leaves, members), budget.check)


class _Election:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._labels = [1 << leaf for leaf in range(terms.leaves)]  # Per term, the leaves below it.
        self._results: dict[tuple[tuple[int, ...], tuple[int, ...]], int] = {}
        self._restricted: dict[tuple[int, int, int], int] = {}

    def hold(self, cast: tuple[int, ...], members: Iterable[int]) -> Call[int]:
        """The term for the votes already `cast`, counted per label, together with those of `members`."""
        terms = self.terms
        self._catch_up()
        counts, undecided = list(cast), []
        for member in members:
            if member < terms.leaves:
                counts[member] += 1
            else:
                undecided.append(member)
        if (winner := self._winner(counts, undecided)) is not None:
            return winner
        fewest = min(counts)
        state = tuple(count - fewest for count in counts), tuple(sorted(undecided))
        if state not in self._results:
            axis, cells = self._best_test(undecided)
            children = []
            for side in cells, terms.everything[axis] ^ cells:
                narrowed = []
                for member in undecided:
                    if terms.tested[member] >> axis & 1:
                        member = self._restricted.get((member, axis, side)) or (
                            yield self._restrict(member, axis, side)
                        )
                    narrowed.append(member)
                children.append((yield self.hold(state[0], narrowed)))
            self._results[state] = terms.split(axis, cells, *children)
            check_room(len(self._results) * (1 + len(undecided) // 16) + len(self._restricted))
        return self._results[state]

    def _catch_up(self) -> None:
        for _, _, inside, outside in self.terms.parts[len(self._labels) :]:
            self._labels.append(self._labels[inside] | self._labels[outside])

    def _winner(self, counts: list[int], undecided: list[int]) -> int | None:
        leader, most = counts.index(max(counts)), counts.copy()
        for member in undecided:
            for label in bits(self._labels[member]):
                most[label] += 1
        safe = all(votes + (label < leader) <= counts[leader] for label, votes in enumerate(most) if label != leader)
        return leader if safe else None

    def _best_test(self, members: list[int]) -> tuple[int, int]:
        """The test that the members are likeliest to make, going by their top levels."""
        terms = self.terms
        chances: defaultdict[tuple[int, int], float] = defaultdict(float)
        level = members
        for depth in range(_LOOKAHEAD):
            parts = [terms.parts[term] for term in level if term >= terms.leaves]
            for axis, cells, inside, outside in parts:
                # A branch that is a leaf casts a vote, which brings the end nearer.
                chances[axis, cells] += 0.5**depth * (1 + (inside < terms.leaves) + (outside < terms.leaves))
            level = [child for part in parts for child in part[2:]]
        return max(chances, key=chances.__getitem__)

    def _restrict(self, term: int, axis: int, side: int) -> Call[int]:
        """`term` without the tests that being in `side` decides."""
        if not self.terms.tested[term] >> axis & 1:
            return term
        key = term, axis, side
        if key not in self._restricted:
            own_axis, cells, inside, outside = self.terms.parts[term]
            if own_axis == axis and side & cells in (0, side):
                self._restricted[key] = yield self._restrict(inside if side & cells else outside, axis, side)
            else:
                inside = yield self._restrict(inside, axis, side)
                outside = yield self._restrict(outside, axis, side)
                self._restricted[key] = self.terms.split(own_axis, cells, inside, outside)
        return self._restricted[key]
