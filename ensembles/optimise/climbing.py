"""Lucky guesses. They find most witnesses at once, and prove nothing."""

import math

import numpy as np

from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from ensembles.optimise.objective import Bounds, Objective
from ensembles.optimise.window import Window

GUESSING = True
"""Tests turn this off, as a guess would hide a faulty search."""

_WALKERS, _ROUNDS = 64, 60


def guess(objective: Objective, best: Bounds, points: Array) -> Bounds:
    """`best`, or a better one of some random points of the whole grid."""
    return objective.improved(best, points) if GUESSING else best


def climb(
    objective: Objective, window: Window, best: Bounds, starts: Array, budget: Budget, enough: float = math.inf
) -> Bounds:
    """`best`, or what points from `starts` and at random reach by changing one axis at a time."""
    if not GUESSING:
        return best
    generator = np.random.default_rng(0)
    points = generator.integers(window.low, window.high + 1, (_WALKERS, window.grid.axes), dtype=np.int32)
    points[::2] = np.resize(starts, points[::2].shape)
    points = objective.settled(points)
    values, movable = objective.value(points), np.flatnonzero(window.low < window.high)
    for _ in range(_ROUNDS):
        if not len(movable) or values.max() > enough or budget.timed_out:
            break
        axes, moved = generator.choice(movable, _WALKERS), points.copy()
        moved[np.arange(_WALKERS), axes] = generator.integers(window.low[axes], window.high[axes] + 1)
        moved = objective.settled(moved)
        reached = objective.value(moved)
        points[reached >= values] = moved[reached >= values]
        values = np.maximum(reached, values)
    return objective.improved(best, points[[values.argmax()]], window.number)
