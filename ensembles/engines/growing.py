"""Grow a point where two models disagree into a region where they provably do."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from dtbdd.checkers._walk import Walk
from dtbdd.checkers.protocol import Votes
from dtbdd.running.budget import Budget
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.space.regions import Live, box_of, members
from dtbdd.trees.cell_trees import CellTrees
from ensembles.optimise.objective import from_above
from ensembles.search import maximise
from ensembles.sums.terms import Terms

Claim = Callable[[Box], bool]
"""True only if it is proved of every point of the box."""

_WALK_STEPS = 2_000_000
_SEARCH_SECONDS = 0.02


def votes_differ(question: Votes) -> Claim:
    def claim(box: Box) -> bool:
        walk = Walk(
            question.trees, question.label, question.left_members, question.classes, box, True, question.weights
        )
        return walk.run(_WALK_STEPS) is False

    return claim


def all_positive(sums: list[Terms], budget: Budget) -> Claim:
    def positive(terms: Terms, box: Box) -> bool:
        trees, old = terms.trees.within(box)
        inside = replace(terms, trees=trees, value=terms.value[old])
        if inside.lower > 0 or inside.upper <= 0:
            return inside.lower > 0
        least = -float(max(abs(inside.upper), Fraction(1, 2**1000))) * 2.0**-40
        short = Budget(min(_SEARCH_SECONDS, budget.remaining))
        return maximise([from_above((-inside).coarsened())], short, floor=least, enough=least, jobs=1).upper < 0

    return lambda box: all(positive(terms, box) for terms in sums)


def leaf_region(trees: CellTrees, point: Array) -> Live:
    """The points that reach the same leaves as `point`, and so get the same outputs."""
    box = Box(trees.grid)
    for leaf in trees.leaves(point[None])[:, 0].tolist():
        trees.narrow_to(box, leaf)
    return {axis: box.live(axis) for axis in np.flatnonzero(box.sizes() < trees.grid.sizes).tolist()}


def grow(trees: CellTrees, point: Array, claim: Claim, budget: Budget) -> Live:
    """Widen the leaves' region while `claim` holds: drop whole conditions first, then stretch those that remain."""
    grid, live = trees.grid, leaf_region(trees, point)

    def allows(axis: int, cells: int) -> bool:
        if not budget.step() or not claim(box_of(grid, live | {axis: cells})):
            return False
        live[axis] = cells
        return True

    for axis in sorted(live, key=lambda axis: -live[axis].bit_count() / grid.sizes[axis]):
        if allows(axis, (1 << int(grid.sizes[axis])) - 1):
            del live[axis]
    for axis in list(live):
        ordered, size = int(grid.ordered[axis]), int(grid.sizes[axis])
        if size == 2:
            continue
        if run := live[axis] & (1 << ordered) - 1:
            for edge, goal in ((run & -run).bit_length() - 1, 0), (run.bit_length() - 1, ordered - 1):
                while edge != goal:
                    middle = (edge + goal + (goal > edge)) // 2
                    if allows(axis, live[axis] | (2 << max(edge, middle)) - (1 << min(edge, middle))):
                        edge = middle
                    else:
                        goal = middle + (-1 if goal > edge else 1)
        held = set(members(live[axis]))
        blocks = [[cell for cell in range(ordered, size) if cell not in held]]
        for block in blocks:
            if budget.expired:
                break
            if block and not allows(axis, live[axis] | sum(1 << cell for cell in block)) and len(block) > 1:
                blocks += block[: len(block) // 2], block[len(block) // 2 :]
    return {axis: cells for axis, cells in live.items() if cells.bit_count() < grid.sizes[axis]}
