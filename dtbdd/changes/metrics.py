"""How well each model does against the true answers, and an interval for the change.

Both models meet the same rows, so the interval is for the mean of each row's own difference.

Accuracy gets the normal interval, with half a row added to each of the four outcomes, and AUC gets DeLong's. The others
get Student's; for RMSE, on each row's share of the root. Of more than two classes, AUC is the mean of each against the
rest. Under five rows, or for AUC five of a class, there is no interval.
"""

import math
from dataclasses import dataclass

import numpy as np

from dtbdd.space.arrays import Array

HIGHER_IS_BETTER = "accuracy", "auc"
_FEWEST_ROWS = 5  # For an interval.
_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Metric:
    """The `change` is new less old. Its 95% interval is from `low` to `high`, which very few rows do not give."""

    old: float
    new: float
    change: float
    low: float | None
    high: float | None


@dataclass(frozen=True, eq=False)
class Truth:
    """Arrays with a line per model and an entry for each row of the data. Those that do not apply are None."""

    known: Array  # The rows that count and have a target.
    wrong: Array | None = None
    errors: Array | None = None  # A regressor's prediction less the target.
    classes: Array | None = None  # The true class's number, or -1. It is the same for both models.
    by_class: Array | None = None  # Outputs, with a column for each class's number.
    are_probabilities: bool = False

    def metrics(self, rows: Array) -> dict[str, Metric]:
        """On the rows at these positions."""
        rows, found = rows[self.known[rows]], dict[str, Metric]()
        if not len(rows):
            return found
        if self.wrong is not None:
            found["accuracy"] = _accuracy(~self.wrong[:, rows])
        if self.by_class is not None and self.classes is not None:
            outputs, classes = self.by_class[:, rows], self.classes[rows]
            if self.are_probabilities:
                found["log_loss"] = _log_loss(outputs, classes)
            if (auc := _auc(outputs, classes)) is not None:
                found["auc"] = auc
        if self.errors is not None:
            found["mae"] = _mean(np.abs(self.errors[:, rows]))
            found["rmse"] = _root_mean_square(self.errors[:, rows])
        return found


def _metric(old: float, new: float, variance: float, rows: int) -> Metric:
    old, new = float(old), float(new)
    if rows < _FEWEST_ROWS:
        return Metric(old, new, new - old, None, None)
    freedom = rows - 1
    quantile = 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3  # Student's t, as a series.
    reach = quantile * math.sqrt(variance)
    return Metric(old, new, new - old, new - old - reach, new - old + reach)


def _variance_of_mean(values: Array) -> float:
    return float(values.var(ddof=1) / len(values)) if len(values) > 1 else 0.0


def _mean(values: Array) -> Metric:
    old, new = values.mean(axis=1)
    return _metric(old, new, _variance_of_mean(values[1] - values[0]), values.shape[1])


def _accuracy(right: Array) -> Metric:
    """Half a row is added to each of the four outcomes, so that few flips do not make for a narrow interval."""
    rows = right.shape[1] + 2
    fixed, broken = (np.count_nonzero(right[side] & ~right[1 - side]) + 0.5 for side in (1, 0))
    old, new = right.mean(axis=1)
    return _metric(old, new, (fixed + broken - (fixed - broken) ** 2 / rows) / rows**2, right.shape[1])


def _log_loss(outputs: Array, classes: Array) -> Metric:
    chances = np.where(classes < 0, 0.0, outputs[:, np.arange(len(classes)), classes])
    return _mean(-np.log(chances.clip(_EPSILON, 1 - _EPSILON)))


def _root_mean_square(errors: Array) -> Metric:
    squares = np.square(errors)
    roots = np.sqrt(squares.mean(axis=1))
    old, new = squares / np.where(roots > 0, 2 * roots, 1)[:, None]  # What each row adds to the root.
    return _metric(roots[0], roots[1], _variance_of_mean(new - old), errors.shape[1])


def _auc(outputs: Array, classes: Array) -> Metric | None:
    """With DeLong's variance. Of several classes, the mean of each against the rest; None if one does not occur."""
    numbers = [1] if outputs.shape[2] == 2 else range(outputs.shape[2])
    areas, influence, fewest = np.zeros(2), np.zeros((2, len(classes))), len(classes)
    for number in numbers:
        positive = classes == number
        if positive.all() or not positive.any():
            return None
        fewest = min(fewest, int(np.count_nonzero(positive)), int(np.count_nonzero(~positive)))
        for side in 0, 1:
            own, others = outputs[side, positive, number], outputs[side, ~positive, number]
            beats, is_beaten = _share_below(others, own), 1 - _share_below(own, others)
            areas[side] += beats.mean()
            for rows, shares in (positive, beats), (~positive, is_beaten):
                influence[side, rows] += (shares - shares.mean()) / math.sqrt(len(shares) * max(len(shares) - 1, 1))
    old, new = areas / len(numbers)
    return _metric(old, new, float(np.square(influence[1] - influence[0]).sum()) / len(numbers) ** 2, fewest)


def _share_below(values: Array, levels: Array) -> Array:
    """For each level, the share of `values` under it. Equal ones count half."""
    values = np.sort(values)
    return np.asarray(
        (np.searchsorted(values, levels) + np.searchsorted(values, levels, side="right")) / 2 / len(values)
    )
