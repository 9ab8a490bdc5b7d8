"""Numbers for people to read."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

DIGITS, ALL_DIGITS = 4, 17
_SETTLED_DIGITS = 7  # Past these, a sum of float32 leaves shows only how they were stored.


def percent(share: float) -> str:
    """Never 0% or 100% unless it is that."""
    digits = next((n for n in range(share < 0.1, 9) if 0.5 < share * 10 ** (n + 2) < 10 ** (n + 2) - 0.5), 0)
    return f"{share:.{digits}%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"


def two_numbers(old: float, new: float) -> tuple[str, str]:
    """With as many digits as it takes to tell them apart."""
    if number(old) != number(new) or old == new:
        return number(old), number(new)
    digits = next(n for n in range(4, 18) if f"{old:.{n}g}" != f"{new:.{n}g}")
    return f"{old:.{digits}g}", f"{new:.{digits}g}"


def with_digits(value: float, digits: int) -> str:
    """So many significant digits, but all of those before the point."""
    if 10**digits - 0.5 <= abs(value) < 1e15:
        return f"{value:.0f}"
    return repr(float(value)).removesuffix(".0") if digits >= ALL_DIGITS else f"{value:.{digits}g}"


def digits_apart(one: float, other: float, least: int = DIGITS) -> int:
    """The fewest digits, from `least` on, at which two values read differently. `least` if they are the same."""
    counts = range(least, ALL_DIGITS + 1)
    return next((count for count in counts if with_digits(one, count) != with_digits(other, count)), least)


def at_most(bound: float, digits: int = DIGITS) -> str:
    return _rounded(bound, digits, ROUND_CEILING)


def at_least(bound: float, digits: int = DIGITS) -> str:
    return _rounded(bound, digits, ROUND_FLOOR)


def settled(value: float) -> float:
    """A largest or least value whose bounds meet, without the noise that would have 0.1 rounded up to 0.1001."""
    return float(f"{value:.{_SETTLED_DIGITS}g}") if abs(value) < 10**_SETTLED_DIGITS else value


def largest_text(lower: float, upper: float, exact: bool) -> str:
    """A largest value, of which `lower` is attained and `upper` is proved."""
    if exact:
        return f"{at_most(settled(lower))} (proved)"
    return f"at least {at_least(lower)}, at most {at_most(upper)}"


def _rounded(value: float, digits: int, rounding: str) -> str:
    if not math.isfinite(value):
        return str(value)
    if abs(value) < 1e15:
        digits = max(digits, len(str(abs(int(value)))))
    return with_digits(float(Context(digits, rounding).create_decimal(repr(float(value)))), digits)
