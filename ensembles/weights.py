"""The weights of a vote as whole numbers, so that every sum of them is exact and has no order."""

import math
import numbers
from collections.abc import Iterable, Mapping, Set
from fractions import Fraction
from typing import Any

import numpy as np

from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.arrays import Array, frozen

MOST_VOTES = 2**40
_SIMPLE_DENOMINATOR = 10**6


def checked_weights(given: Any, members: int) -> tuple[float, ...] | None:
    """None stands for equal weights."""
    if given is None:
        return None
    if isinstance(given, str | bytes | Mapping | Set) or not isinstance(given, Iterable):
        raise InputError("the weights of a vote must be a list of numbers, one per tree")
    weights = tuple(map(_checked, given))
    if len(weights) != members:
        raise InputError(f"a vote of {members:,} trees cannot have {len(weights):,} weights")
    if not any(weights):
        raise InputError("a vote needs a weight above 0")
    return weights if len(set(weights)) > 1 else None


def _checked(weight: Any) -> float:
    if not isinstance(weight, numbers.Real) or weight < 0 or not weight < 2**53:
        raise InputError(f"a weight must be a number, at least 0 and below 2^53, not {str(weight)[:40]}")
    number = float(weight)
    return int(number) if number.is_integer() else number


def whole_votes(weights: tuple[float, ...]) -> Array:
    """In the ratios of the simple fractions that the weights stand for; or else rounded to 2^-40 of their total."""
    exact = [_meant(weight) for weight in weights]
    total = sum(exact, Fraction(0))
    shares = [weight / total for weight in exact]
    votes = math.lcm(*(share.denominator for share in shares))
    if votes <= MOST_VOTES:
        return frozen([int(share * votes) for share in shares], np.int64)
    rounded = [round(share * MOST_VOTES) for share in shares]
    are_whole = all(weight.denominator == 1 for weight in exact)
    if are_whole or len({0, *rounded}) < len({0, *exact}):
        raise UnsupportedError("weights that are told apart only by less than 2^-40 of their total are not modelled")
    return frozen(rounded, np.int64)


def _meant(weight: float) -> Fraction:
    """1/3 for 0.3333333333333333, and otherwise the decimal that prints as the weight."""
    simple = Fraction(weight).limit_denominator(_SIMPLE_DENOMINATOR)
    return simple if float(simple) == weight else Fraction(repr(weight))
