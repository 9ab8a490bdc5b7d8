"""What is to be maximised, and what is known of its maximum."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_down, round_up
from ensembles.optimise.window import Window
from ensembles.search import Sum
from ensembles.sums.terms import Terms

OnPoints = Callable[[Array], Array]
"""A function that gives something for each row of an array of points."""

_POINTS_AT_ONCE = 1_024


class Bounds(NamedTuple):
    """The largest value is at most `upper`, and at least `lower`, which `point` has. That lies in the box `box`."""

    lower: float
    upper: float
    point: Array
    box: int | None = None


class Aim(NamedTuple):
    """Values up to `floor` are not looked for, and a search stops at one above `enough`."""

    floor: float = -math.inf
    enough: float = math.inf


class Objective(ABC):
    """A value for each point, which the ranges of `sums` bound.

    With `settle`, only the points which that gives are inputs. If it `travels`, it can be sent to another process.
    """

    sums: list[Terms]
    settle: OnPoints | None = None
    travels = False

    @abstractmethod
    def value(self, points: Array) -> Array: ...

    @abstractmethod
    def bounds(self, lowest: Array, highest: Array) -> Array:
        """A bound for each column of ranges, which have a row per sum."""

    def bound(self, sums: list[Terms]) -> float:
        """A bound that takes no search, given the sums as a window leaves them."""
        ends = np.array([[round_down(terms.lower), round_up(terms.upper)] for terms in sums])
        return float(self.bounds(ends[:, :1], ends[:, 1:])[0])

    @abstractmethod
    def search(self, window: Window, sums: list[Terms], best: Bounds, budget: Budget, aim: Aim) -> Bounds:
        """`best` or a better point, with a bound on the window alone. `sums` are restricted to that."""

    def settled(self, points: Array) -> Array:
        return points if self.settle is None else self.settle(points)

    def improved(self, best: Bounds, points: Array, box: int | None = None) -> Bounds:
        """`best`, or the best of `points` if that is better."""
        points = self.settled(points)
        values = in_batches(self.value, points)
        top = int(values.argmax())
        return Bounds(float(values[top]), best.upper, points[top], box) if values[top] > best.lower else best


def in_batches(function: OnPoints, points: Array) -> Array:
    parts = np.split(points, range(_POINTS_AT_ONCE, len(points), _POINTS_AT_ONCE))
    return np.concatenate([function(part) for part in parts])


def totals_at(sums: list[Terms], points: Array) -> Array:
    """A row per sum, and a column per point."""
    return np.array([terms.at(points) for terms in sums])


def from_above(terms: Terms) -> Sum:
    """A sum for the kernel that is nowhere below the true one."""
    return Sum(terms.trees, terms.value, round_up(terms.constant + terms.error))
