"""What the digits of a port's answers tell: that it computes in float32, or that it rounds them."""

import math

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.text import counted

_MOST_DECIMALS = 5  # With more, a port only prints as C's %f does.
_SPARE_STEPS = 4  # A float32 is a multiple of so many of its steps at most one time in as many,
_ENOUGH_NUMBERS = 8  # and so many are hardly ever all by chance.
_ENOUGH_CHANGES = 3  # Fewer numbers that look rounded may as well be wrong leaves,
_NEAR = 1e-3  # unless they are off by no more than this share of their size.
_MOST_DIGITS = 9
_PORT_ERROR = 2.0**-22  # A port may round numbers that it has computed in float32.


def are_float32(numbers: Array) -> bool:
    """Whether they are float32 numbers, or what those print as."""
    sample = np.unique(numbers[np.isfinite(numbers)])
    sample = sample[:: 1 + len(sample) // 200]
    pairs = zip(sample.tolist(), round32(sample).tolist(), strict=True)
    return all(given == cast or given == float(f"{given:.9g}") for given, cast in pairs)


def are_rounded(numbers: Array) -> bool:
    """Whether they have clearly fewer digits than a float32, as whole numbers near 300,000 do."""
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if len(distinct) < _ENOUGH_NUMBERS:
        return False
    step = math.ulp(np.abs(distinct).max()) * 2.0**29  # Between float32 numbers of that size.
    return _have_only(distinct, min(math.floor(-math.log10(_SPARE_STEPS * step)), _MOST_DECIMALS))


def rounding(expected: Array, given: Array) -> str | None:
    """In words, the rounding that makes the `given` numbers of the `expected` ones."""
    if not np.isfinite(given).all() or len(np.unique(given)) < 2:  # A lone 0 is a multiple of anything.
        return None
    changes = len(np.unique(expected[expected != given]))
    are_near = (np.abs(expected - given) <= _NEAR * np.abs(expected)).all()
    if changes < min(_ENOUGH_CHANGES, len(np.unique(expected))) and not are_near:
        return None
    return _to_decimals(expected, given) or _to_digits(expected, given)


def _to_decimals(expected: Array, given: Array) -> str | None:
    decimals = next((own for own in range(-6, 10) if _have_only(given, own)), None)
    if decimals is None:
        return None
    scaled, theirs = expected * 10.0**decimals, np.round(given * 10.0**decimals)
    to = "whole numbers" if not decimals else counted(decimals, "decimal")
    if decimals < 0:
        to = f"multiples of {10**-decimals:,}"
    if (np.abs(scaled - theirs) <= 0.5 + 1e-6).all():  # Ties may go either way.
        return f"rounds its answers to {to}"
    for words, way in ("down", np.floor), ("up", np.ceil), ("towards zero", np.trunc):
        if (way(scaled) == theirs).all():
            return f"rounds its answers {words} to {to}"
    return f"rounds its answers to {to}" if _are_nearest(expected, given, 10.0**-decimals) else None


def _to_digits(expected: Array, given: Array) -> str | None:
    """As %g prints."""
    distinct = np.unique(given).tolist()
    for digits in range(1, _MOST_DIGITS + 1):
        if all(float(f"{own:.{digits}g}") == own for own in distinct):
            with np.errstate(divide="ignore"):
                step = 10.0 ** (np.floor(np.log10(np.abs(expected))) + 1 - digits)
            words = f"rounds its answers to {counted(digits, 'significant digit')}"
            return words if _are_nearest(expected, given, step) else None
    return None


def _are_nearest(expected: Array, given: Array, step: Array | float) -> bool:
    return bool((np.abs(expected - given) <= step / 2 + _PORT_ERROR * np.abs(expected)).all())


def _have_only(numbers: Array, decimals: int) -> bool:
    with np.errstate(over="ignore"):
        return bool((np.round(numbers, decimals) == numbers).all())
