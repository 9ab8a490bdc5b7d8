"""A search's bounds over time."""

import math
from collections.abc import Sequence

import numpy as np

from dtbdd.app.report.markup import DIFFERENCE, GREY, PATH, figure, label

_LEFT, _TOP, _WIDTH, _HEIGHT = 64, 12, 380, 170
_MOST_POINTS = 400


def bounds_html(history: Sequence[tuple[float, float, float]]) -> str:
    """Empty unless the bounds were reported more than once, and were apart."""
    rows = np.array([row for row in history if all(map(math.isfinite, row))]).reshape(-1, 3)
    if len(rows) < 2 or (rows[:, 1] >= rows[:, 2]).all():
        return ""
    # A search can start again with weaker bounds. Only what no later report takes back is drawn.
    rows[::-1, 1], rows[::-1, 2] = np.minimum.accumulate(rows[::-1, 1]), np.maximum.accumulate(rows[::-1, 2])
    seconds, lower, upper = rows[np.unique(np.linspace(0, len(rows) - 1, _MOST_POINTS).round().astype(int))].T
    low, high = min(0.0, float(lower.min())), max(0.0, float(upper.max()))
    end, bottom = float(seconds[-1]) or 1.0, _TOP + _HEIGHT
    xs = _LEFT + seconds / end * _WIDTH
    parts = [label(_LEFT + _WIDTH / 2, bottom + 36, "seconds")]
    parts.append(label(-_TOP - _HEIGHT / 2, 12, "largest score gap", extra=' transform="rotate(-90)"'))
    for value in _round_steps(low, high):
        y = bottom - (value - low) / (high - low) * _HEIGHT
        parts.append(f'<path d="M{_LEFT} {y:.1f}h{_WIDTH}" stroke="{GREY}" opacity=".35"/>')
        parts.append(label(_LEFT - 6, y + 4, f"{value:.3g}", "end", ' font-size="11"'))
    for value in _round_steps(0, end):
        parts.append(label(_LEFT + value / end * _WIDTH, bottom + 18, f"{value:.3g}", extra=' font-size="11"'))
    for values, colour in (upper, PATH), (lower, DIFFERENCE):
        ys = bottom - (values - low) / (high - low) * _HEIGHT
        steps = "".join(f"H{x:.1f}V{y:.1f}" for x, y in zip(xs, ys, strict=True))
        parts.append(f'<path d="M{xs[0]:.1f} {ys[0]:.1f}{steps}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<circle cx="{xs[-1]:.1f}" cy="{ys[-1]:.1f}" r="3" fill="{colour}"/>')
    return (
        figure(_LEFT + _WIDTH + 20, bottom + 44, "The search's lower and upper bound over time", "".join(parts))
        + f'<p class="key"><span><i style="background:{PATH}"></i>upper bound, proved: {upper[-1]:.6g}</span>'
        + f'<span><i style="background:{DIFFERENCE}"></i>lower bound, reached by an input: {lower[-1]:.6g}</span></p>'
    )


def _round_steps(low: float, high: float) -> list[float]:
    """Three to six round numbers from `low` to `high`."""
    span = max(high - low, 1e-300)
    power = 10.0 ** math.floor(math.log10(span / 5))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if span / (power * factor) <= 5.5)
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
