"""Look for a difference at random cells. Cells are cut at both models' thresholds, so these are their edges."""

from collections.abc import Callable

import numpy as np

from dtbdd.checkers.protocol import Outcome, Verdict
from dtbdd.running.budget import Budget
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.linked import LinkedLabels
from ensembles.sums.question import SumQuestion
from ensembles.sums.terms import Terms

_TREE_VISITS = 1_000_000
_TIE_VISITS = 100_000  # Per round.
_EXACT_TIE = 1e-9
_LEAVES_TRIED = 64


def worst(severity: Callable[[Array], Array], points: Array) -> Outcome | None:
    found = severity(points)
    return Outcome(Verdict.DIFFERENT, points[found.argmax()], engine="probe") if found.any() else None


def peaks(terms: Terms) -> list[Array]:
    """Points in the greatest leaves: each alone, and as many together as fit."""
    leaves = np.flatnonzero(terms.trees.test < 0)
    if len(leaves) > _LEAVES_TRIED:
        leaves = leaves[np.argpartition(-terms.value[leaves], _LEAVES_TRIED)[:_LEAVES_TRIED]]
    together, points = Box(terms.trees.grid), []
    for rank, leaf in enumerate(leaves[np.argsort(-terms.value[leaves])].tolist()):
        terms.trees.narrow_to(together, leaf)
        if rank < 4:
            terms.trees.narrow_to(alone := Box(terms.trees.grid), leaf)
            points.append(alone.point())
    return [together.point(), *points]


def _batch(question: SumQuestion, visits: int, most: int) -> int:
    widest = max(side.width for side in question.sides)
    return int(np.clip(visits // (len(question.trees.roots) * widest + question.trees.grid.axes + 1), 16, most))


def probe(question: SumQuestion, budget: Budget) -> Outcome | None:
    """A difference at random points: without NaN if there is one."""
    cells, generator = question.pair.cells, np.random.default_rng(0)
    count = _batch(question, _TREE_VISITS, 2048)
    for missing, points in [(0.0, count), (0.2, count // 4)][: 1 + (cells.nan_cell >= 0).any()]:
        budget.check()
        if found := worst(question.severity, cells.sample(points, generator, missing)):
            return found
    return None


def probe_ties(question: LabelQuestion | LinkedLabels, budget: Budget, rounds: int) -> Outcome | None:
    """A flipped label at points that move, one feature at a time, to the left model's ties and then along them."""
    cells, generator = question.pair.cells, np.random.default_rng(rounds)
    count, sizes = _batch(question, _TIE_VISITS, 1024), cells.grid.sizes
    points, leads = cells.sample(count, generator, missing=0.02), np.full(count, np.inf)
    movable, every = np.flatnonzero(sizes > 1), np.arange(count)
    for round_ in range(rounds if len(movable) else 0):
        budget.check()
        axes, moved = generator.choice(movable, count), points.copy()
        # Long jumps find the boundary, and short steps, which change few trees, get closer to it.
        reach = np.ceil(sizes[axes] ** generator.random(count)).astype(np.int32)
        moved[every, axes] = (points[every, axes] + generator.choice([-1, 1], count) * reach) % sizes[axes]
        leaves = question.leaves(moved)
        if (flipped := question.counted_at(leaves)).any():
            return Outcome(Verdict.DIFFERENT, moved[flipped.argmax()], engine="probe")
        # Votes tie exactly, in many ways of which few may flip, so all leads within the band count alike.
        lead = question.lead(leaves[0])
        lead[lead < min(question.band, _EXACT_TIE)] = 0
        points[lead <= leads], leads = moved[lead <= leads], np.minimum(lead, leads)
        if round_ % 8 == 7:  # The points that are furthest from a tie start again from the nearest.
            order = np.argsort(leads, kind="stable")
            stuck, best = order[-(count // 8) :], order[: count // 8]
            stuck, best = stuck[leads[stuck] > 0], best[leads[stuck] > 0]
            points[stuck], leads[stuck] = points[best], leads[best]
    return None
