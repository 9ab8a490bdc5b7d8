"""Look for a difference at random cells. Cells are cut at both models' thresholds, so these are their edges."""

from collections.abc import Callable

import numpy as np

from dtbdd.checkers.budget import Budget
from dtbdd.checkers.protocol import Outcome, Verdict
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.scores import ScoreQuestion

SumQuestion = ScoreQuestion | LabelQuestion

_TREE_VISITS = 1_000_000
_TIE_VISITS = 4_000_000


def sample(cells: Cells, count: int, generator: np.random.Generator, missing: float = 0.0) -> Array:
    """Random points, in which about the share `missing` of the features that can be NaN are."""
    numbers = np.maximum(cells.grid.sizes - (cells.nan_cell >= 0), 1)
    points = generator.integers(0, numbers, size=(count, cells.grid.axes), dtype=np.int32)
    if missing:
        points = np.where((cells.nan_cell >= 0) & (generator.random(points.shape) < missing), cells.nan_cell, points)
    return points.astype(np.int32)


def worst(severity: Callable[[Array], Array], points: Array) -> Outcome | None:
    found = severity(points)
    return Outcome(Verdict.DIFFERENT, points[found.argmax()], engine="probe") if found.any() else None


def _batch(question: SumQuestion, visits: int, most: int) -> int:
    widest = max(side.values.shape[1] for side in question.sides)
    return int(np.clip(visits // (len(question.trees.roots) * widest + question.trees.grid.axes + 1), 16, most))


def probe(question: SumQuestion, budget: Budget) -> Outcome | None:
    """A difference at random points: without NaN if there is one."""
    cells, generator = question.pair.cells, np.random.default_rng(0)
    count = _batch(question, _TREE_VISITS, 2048)
    for missing, points in [(0.0, count), (0.2, count // 4)][: 1 + (cells.nan_cell >= 0).any()]:
        budget.check()
        if found := worst(question.severity, sample(cells, points, generator, missing)):
            return found
    return None


def probe_ties(question: LabelQuestion, budget: Budget) -> Outcome | None:
    """A flipped label at points that move, one feature at a time, towards the left model's nearest tie."""
    cells, generator = question.pair.cells, np.random.default_rng(1)
    count = _batch(question, _TIE_VISITS // 40, 256)
    points, leads = sample(cells, count, generator), np.full(count, np.inf)
    for _ in range(40 if cells.grid.axes else 0):
        if budget.expired:
            break
        axes, moved = generator.integers(0, cells.grid.axes, count), points.copy()
        moved[np.arange(count), axes] = generator.integers(0, cells.grid.sizes[axes])
        leaves = question.leaves(moved)
        if (flipped := question.severity_at(leaves)).any():
            return Outcome(Verdict.DIFFERENT, moved[flipped.argmax()], engine="probe")
        lead = question.lead(leaves[0])
        points[lead <= leads], leads = moved[lead <= leads], np.minimum(lead, leads)
    return None
