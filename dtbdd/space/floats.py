"""Exact steps on the float32 and float64 number lines. Arrays in and out are float64."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from dtbdd.space.arrays import Array

MAX32 = float(np.finfo(np.float32).max)
MAX64 = float(np.finfo(np.float64).max)


def round32(values: ArrayLike) -> Array:
    """What a cast to float32 gives: the nearest float32, or an infinity."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(values, dtype=np.float64).astype(np.float32).astype(np.float64)


def step32(values: ArrayLike, towards: float) -> Array:
    """The float32 next to each of the float32 `values`."""
    with np.errstate(over="ignore", under="ignore"):
        return np.nextafter(np.asarray(values).astype(np.float32), np.float32(towards)).astype(np.float64)


def step64(values: ArrayLike, towards: float) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        return np.nextafter(np.asarray(values, dtype=np.float64), towards)


def floor32(values: ArrayLike) -> Array:
    """The largest float32 that is at most each value."""
    nearest = round32(values)
    return np.where(nearest > values, step32(nearest, -math.inf), nearest)


def round_up(number: Fraction) -> float:
    """The least float64 that is at least `number`, which may be infinity."""
    try:
        nearest = float(number)
    except OverflowError:
        nearest = math.inf if number > 0 else -math.inf
    return nearest if nearest >= number else math.nextafter(nearest, math.inf)


def round_down(number: Fraction) -> float:
    return 0.0 - round_up(-number)


def widen(bounds: ArrayLike) -> Array:
    """For each bound b, the float64 w such that `float32(x) <= b` exactly if `x <= w`."""
    below = floor32(bounds)
    above = step32(below, math.inf)
    # Rounding treats infinity as the power of two past the largest float32.
    middle = (np.maximum(below, -(2.0**128)) + np.minimum(above, 2.0**128)) / 2
    widened = np.where(round32(middle) == below, middle, step64(middle, -math.inf))
    return np.where(below == math.inf, math.inf, widened)


def plainest(low: float, high: float, float32: bool = False) -> float:
    """A number in [low, high] that is easy to read: zero, else few digits and near zero. Both ends qualify."""
    if low <= 0 <= high:
        return 0.0
    if high < 0:
        return -plainest(-high, -low, float32)
    if math.isinf(low):
        return low
    whole = float(math.ceil(low))
    if whole <= high and whole < 1e6:
        return whole
    candidates = []
    magnitude = math.floor(math.log10(low))
    for digits in range(17):
        mantissa = int(f"{low:.{digits}e}".partition("e")[0].replace(".", ""))
        candidates += [float(f"{mantissa + step}e{magnitude - digits}") for step in (0, 1)]
    rounded = round32(candidates).tolist() if float32 else candidates
    inside = [(value != exact, value) for value, exact in zip(rounded, candidates, strict=True) if low <= value <= high]
    # 2.5 reads back as itself in float32, where 2.1 becomes 2.0999999046325684.
    short = [value for inexact, value in inside if not inexact and len(repr(value)) <= 8]
    return short[0] if short else inside[0][1] if inside else low
