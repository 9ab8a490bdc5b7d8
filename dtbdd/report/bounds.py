"""A search's bounds over time."""

import math
from collections.abc import Sequence

import numpy as np

from dtbdd.report.templates import render

_MOST_POINTS = 400


def bounds_html(history: Sequence[tuple[float, float, float]]) -> str:
    """Empty unless the bounds were reported more than once, and were apart."""
    rows = np.array([row for row in history if all(map(math.isfinite, row))]).reshape(-1, 3)
    if len(rows) < 2 or (rows[:, 1] >= rows[:, 2]).all():
        return ""
    # A search can start again with weaker bounds. Only what no later report takes back is drawn.
    rows[::-1, 1], rows[::-1, 2] = np.minimum.accumulate(rows[::-1, 1]), np.maximum.accumulate(rows[::-1, 2])
    seconds, lower, upper = rows[np.unique(np.linspace(0, len(rows) - 1, _MOST_POINTS).round().astype(int))].T
    ranges = {"low": min(0.0, lower.min()), "high": max(0.0, upper.max()), "end": seconds[-1] or 1.0}
    return render("bounds.html", seconds=seconds, lower=lower, upper=upper, steps=round_steps, **ranges)


def round_steps(low: float, high: float) -> list[float]:
    """Three to six round numbers from `low` to `high`."""
    span = max(high - low, 1e-300)
    power = 10.0 ** math.floor(math.log10(span / 5))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if span / (power * factor) <= 5.5)
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
