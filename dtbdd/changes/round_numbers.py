"""Numbers that are easy to read, within the room that rows leave for a threshold."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal


def roundest(low: float, high: float, near: float, finer: int = 0) -> float:
    """The number from `low` to `high` on the coarsest grid of powers of ten and their halves, nearest to `near`.

    The grids start `finer` digits below the ends' own size. A float stands for its shortest text.
    """
    if not (math.isfinite(low) and math.isfinite(high) and low < high):
        return high if math.isfinite(high) else low
    first, last, aim = (Decimal(repr(float(number))) for number in (low, high, min(max(near, low), high)))
    top = max(abs(first), abs(last)).adjusted() + 1 - finer
    for step in (Decimal(size).scaleb(top - digits) for digits in range(17) for size in ("1", "0.5")):
        sides = ((aim / step).to_integral_value(way) * step for way in (ROUND_FLOOR, ROUND_CEILING))
        if inside := [number for number in sides if first <= number <= last]:
            return float(min(inside, key=lambda number: abs(number - aim))) + 0.0
    return float(aim)
