"""The compiled engine: descend all trees together, copying none. Polynomial for a fixed number of trees.

It keeps one *box*, the cells still possible for each feature, and moves each tree past the tests that the box decides.
If both votes are settled, whatever the undecided members may say, it compares the winners and backtracks. Otherwise it
splits the box on the current test of the first undecided tree.

It is right. A split gives two non-empty boxes, so the final boxes partition the scope. Both votes are constant on each,
so they are equivalent exactly if the winners agree on all.

It is polynomial for a fixed number of members. Let the two sides have k trees in all, with N1, ..., Nk nodes.

1. A tree is split on only when all trees before it are at leaves. So a split is identified by those leaves and the
   current node of that tree: two different splits lie on different sides of some earlier test, or one below the other.
2. There are thus at most N1 + N1 N2 + ... + N1 ... Nk splits. A tree that is not a single leaf has at least 3 nodes, so
   that sum is O(N1 ... Nk). Each split takes O(k) steps to count the votes.
3. After a split on one tree, only that tree and later ones move. A move is identified by the split, its side and the
   node that is passed. So each tree makes O(N1 ... Nk) moves.

The total is O(k N1 ... Nk) steps. A step takes constant time on a numeric or Boolean feature, and one word operation
per 64 categories on a nominal one. Memory is linear in the nodes. A conjunction against its reverse meets the bound.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from dtbdd.checkers._walk import Walk
from dtbdd.checkers.brute import try_all
from dtbdd.checkers.protocol import Engine, Outcome, Question, Verdict
from dtbdd.running.budget import Budget
from dtbdd.space._box import Box

_STEPS_BETWEEN_CHECKS = 200_000


def start(question: Question, box: Box | None = None) -> Walk:
    """A walk of `box`, or of the whole grid. `finds` can take it up again after its budget ran out."""
    if votes := question.votes:
        return Walk(votes.trees, votes.label, votes.left_members, votes.classes, box, weights=votes.weights)
    return Walk(question.trees, box=box)


def finds(walk: Walk, budget: Budget) -> Iterator[Box]:
    """Disjoint boxes that hold every point where two votes differ; for sums, every box of constant leaves.

    The box is the walk's own, and changes as it goes on.
    """
    while True:
        budget.check()
        found = walk.run(_STEPS_BETWEEN_CHECKS)
        if found:
            yield walk.box
        elif found is not None:
            return


def run(question: Question, budget: Budget, box: Box | None = None) -> Outcome:
    points = (found.point() for found in finds(start(question, box), budget))
    if question.votes:
        point = next(points, None)
        return Outcome(Verdict.EQUIVALENT if point is None else Verdict.DIFFERENT, point)
    return try_all(question, map(np.array, iter(lambda: list(islice(points, 512)), [])), budget)


ENGINE = Engine("walk", lambda question: None, run)
