"""What makes a rule good: that it holds the rows which flip, or those which move far."""

from abc import ABC, abstractmethod

import numpy as np

from dtbdd.space.arrays import Array


class Aim(ABC):
    """A rule's score, from 0 to 1, depends on two sums over its rows in `pool`: of their `hits`, and their `weight`.

    `marked` has the rows that are worth holding. `price` is the score that each end of a range must earn,
    which keeps rules from fitting single rows.
    """

    pool: Array
    hits: Array
    weight: Array
    marked: Array
    price: float
    asks_trees = True  # For first guesses.

    @abstractmethod
    def score(self, hits: Array | float, rows: Array | float) -> Array: ...

    @abstractmethod
    def gains(self, hits: Array, rows: Array, totals: tuple[float, float]) -> Array:
        """About what each bin adds to the score of a rule whose sums are `totals`. A line has one column's bins."""


class Flips(Aim):
    """F1 on the flipped rows."""

    def __init__(self, flipped: Array, pool: Array, weight: Array) -> None:
        self.pool, self.hits, self.weight, self.marked = pool, flipped * weight, weight, flipped
        self.price = 0.003 + 0.5 / max(1, int(np.count_nonzero(flipped & pool)))
        self._total = float(self.hits @ pool)

    def score(self, hits: Array | float, rows: Array | float) -> Array:
        return np.asarray(2 * hits / (rows + self._total))

    def gains(self, hits: Array, rows: Array, totals: tuple[float, float]) -> Array:
        """F1 passes f exactly where hits - f/2 rows passes a constant."""
        f1 = float(self.score(*totals))
        return np.asarray((hits - f1 / 2 * rows) / ((self._total + hits[0].sum() / max(f1, 1e-9)) / 4))


class Rises(Aim):
    """The share of the variance of `moves` that a rule explains, if its rows lie above the others.

    The moves are in spreads. A rule of fewer rows than `fewest` counts as if it had so many.
    """

    asks_trees = False

    def __init__(self, moves: Array, pool: Array, fewest: float) -> None:
        self._count, self._fewest = max(1, int(np.count_nonzero(pool))), fewest
        self.pool, self.weight, self.marked = pool, np.broadcast_to(1.0, len(moves)), moves > 0
        self.hits = moves - np.sum(moves, where=pool, dtype=np.float64) / self._count
        self._squares = max(float(np.sum(self.hits**2, where=pool)), 1e-9)
        self.price = 0.006 + 4 / self._count

    def _size(self, rows: Array | float) -> Array:
        return np.asarray(np.maximum(rows * (1 - rows / self._count), self._fewest))

    def score(self, hits: Array | float, rows: Array | float) -> Array:
        return np.asarray(np.maximum(hits, 0) ** 2 / self._size(rows) / self._squares)

    def gains(self, hits: Array, rows: Array, totals: tuple[float, float]) -> Array:
        """A bin helps if its mean is past the middle between the rule's rows and the others."""
        lead = max(totals[0] / float(self._size(totals[1])), 0.0)
        middle = lead * (0.5 - totals[1] / self._count)
        return np.asarray((hits - middle * rows) * 2 * max(lead, 1.0) / self._squares)
