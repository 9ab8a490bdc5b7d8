"""Each row's old output against its new one."""

import numpy as np

from dtbdd.changes.data_report import Points
from dtbdd.report.bounds import round_steps
from dtbdd.report.markup import DIFFERENCE, PATH
from dtbdd.report.templates import render

_SIDE, _PITCH = 300, 3  # Rows that share a square of this pitch share a dot, so the size is bounded.
_CROWD = 4


def scatter_html(points: Points, what: str) -> str:
    ends = [float(points.values.min()), float(points.values.max()), *(points.levels or ())]
    low, high = (0.0, 1.0) if what.startswith("probability") else (min(ends), max(ends))
    room = (high - low) / 40 or max(abs(low), 1) / 40
    low, span = low - room, high - low + 2 * room
    old, new = np.round((points.values - low) / span * (_SIDE // _PITCH)).astype(np.int64) * _PITCH
    layers = []
    for colour, rows in (PATH, ~points.flipped), (DIFFERENCE, points.flipped):
        spots, counts = np.unique(old[rows] * 1000 + new[rows], return_counts=True)
        for opacity, own in (".5", spots[counts < _CROWD]), (".9", spots[counts >= _CROWD]):
            if len(own):
                layers.append((colour, opacity, "".join(f"M{s // 1000} {s % 1000}h0" for s in own.tolist())))
    ticks = [((at - low) / span * _SIDE, f"{at:,.10g}") for at in round_steps(low, low + span)]
    ticks = ticks[:: 1 + max((len(text) for _, text in ticks), default=0) * 7 * len(ticks) // _SIDE]
    levels = points.levels and [(level - low) / span * _SIDE for level in points.levels]
    plot = {"side": _SIDE, "layers": layers, "ticks": ticks, "levels": levels, "any_flipped": points.flipped.any()}
    return render("scatter.html", what=what, **plot)
