"""The float64 numbers that text with a given number of decimals parses to."""

import math

import numpy as np
from numpy.typing import ArrayLike

from dtbdd.space.arrays import Array

MOST_DECIMALS = 324  # Enough for every float64.


def floor_decimal(values: ArrayLike, decimals: int) -> Array:
    """The largest such number that is at most each value. Infinities and NaN stay."""
    distinct, which = np.unique(np.asarray(values, dtype=np.float64), return_inverse=True)
    scale = 10**decimals
    return np.array([_floor(value, scale) for value in distinct.tolist()], dtype=np.float64)[which]


def ceil_decimal(values: ArrayLike, decimals: int) -> Array:
    return 0.0 - floor_decimal(np.negative(values), decimals)


def has_decimals(value: float, decimals: int) -> bool:
    return isinstance(value, int) or _floor(value, 10**decimals) == value


def _floor(value: float, scale: int) -> float:
    if not math.isfinite(value):
        return value
    numerator, denominator = value.as_integer_ratio()
    below = numerator * scale // denominator
    # Dividing integers rounds to the nearest float, as parsing does. That keeps the order, so the next decimal gives
    # the value itself or more, and those before `below` give no more than it does.
    return value if (below + 1) / scale == value else below / scale
