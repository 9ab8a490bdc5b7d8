"""Count a difference region by region, where one diagram is too large. Each region gets an order of its own."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import numpy as np

from dtbdd.diagrams.building import DiagramTooLargeError
from dtbdd.diagrams.diagram import Weights
from dtbdd.running.budget import Budget
from dtbdd.space._box import Box
from dtbdd.space.grid import Grid
from dtbdd.trees.nested import Region
from ensembles.diagrams.difference import DIFFER, Difference

_LOG_WORK = 14.5  # Smaller regions repeat more of each other's work, and larger ones suit no single order.
_BYTES_PER_REGION = 2**28
_GROWTH = 0.6  # A diagram grows about as this power of the product of its trees' leaves.


def chances_by_region(
    whole: Difference, weights: Weights, budget: Budget
) -> Iterator[tuple[Fraction, Fraction, float]]:
    """For each of some regions that tile the grid, its chance and that of a difference in it.

    The third number is about what part of the work it was.
    """
    todo: list[tuple[Difference, Region, float]] = [(whole, {}, 1.0)]
    most_work = _LOG_WORK
    while todo:
        budget.check()
        difference, region, work = todo.pop()
        inside = _weights_in(region, weights)
        mass = math.prod((Fraction(sum(inside[axis]), sum(weights[axis])) for axis in region), start=Fraction(1))
        if not mass:
            yield mass, mass, work
            continue
        if _log_work(difference) <= most_work:
            with suppress(DiagramTooLargeError):
                diagram = difference.possible_part(inside, budget, _BYTES_PER_REGION)
                yield mass, mass * diagram.chance(DIFFER, inside, budget.check), work
                continue
            most_work = max(_log_work(difference) - 1, 0)
        todo += [(*half, work / 2) for half in _halves(difference, region)]


def _weights_in(region: Region, weights: Weights) -> Weights:
    inside = dict(weights)
    for axis, live in region.items():
        inside[axis] = [weight if live >> cell & 1 else 0 for cell, weight in enumerate(weights[axis])]
    return inside


def _halves(difference: Difference, region: Region) -> list[tuple[Difference, Region]]:
    """Divided by that test at a root which leaves the least work."""
    trees, grid, choices = difference.trees, difference.trees.grid, []
    at_roots = trees.test[trees.roots]
    for test in np.unique(at_roots[at_roots >= 0]).tolist():
        axis, left = int(grid.test_axis[test]), grid.left_cells(test)
        live = region.get(axis, (1 << int(grid.sizes[axis])) - 1)
        halves = [region | {axis: cells} for cells in (live & left, live & ~left)]
        choices.append([(difference.within(_box(grid, half)), half) for half in halves])
    return min(choices, key=lambda halves: float(np.logaddexp.reduce([_log_work(own) for own, _ in halves])))


def _log_work(difference: Difference) -> float:
    return _GROWTH * float(np.log((difference.trees.lengths + 1) / 2).sum())


def _box(grid: Grid, region: Region) -> Box:
    box = Box(grid)
    for axis, cells in region.items():
        box.keep(axis, cells)
    return box
