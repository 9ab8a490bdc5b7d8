"""A plane through a witness as three maps: the left model, the right one, and where they disagree."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.logic.cell_text import axis_name
from dtbdd.report.diagram import cells_text
from dtbdd.report.markup import DIFFERENCE, GREY, class_colour, clip, clipped_apart, columns
from dtbdd.report.plane import Bands, Plane
from dtbdd.report.templates import render
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.features import Kind
from dtbdd.space.floats import MAX32
from dtbdd.space.values import Value, spell

_SIDE, _CHARACTER = 216, 6.1
_RAMP = (68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)  # Five stops of viridis.
_SHADES = 32
_AGREE, _SCORES_ONLY, _REJECTED = GREY + "26", DIFFERENCE + "59", GREY + "b3"


def maps_html(pair: Pair, plane: Plane, roles: Sequence[str]) -> str:
    named = [(bands, spell(axis_name(pair.cells, bands.axis))) for bands in (plane.across, plane.down) if bands]
    titles = clipped_apart((name for _, name in named), 30)
    axes = [_Axis(pair.cells, bands, name, titles[name]) for bands, name in named]
    fills, key = _label_fills(pair, plane) if plane.by_label else _score_fills(pair, plane)
    third, swatches = _disagreement_fills(plane)
    panels = [_outlines(np.where(plane.rejected, _REJECTED, fill)) for fill in (*fills, third)]
    if plane.rejected.any():
        swatches.append((_REJECTED, "no branch"))
    sizes = {"shape": third.shape, "side": _SIDE, "character": _CHARACTER, "held": pair.cells.grid.axes > len(axes)}
    return render("maps.html", panels=panels, outputs=key, swatches=swatches, axes=axes, roles=roles, **sizes)


class _Axis:
    """The words on one side of a map. Positions count bands."""

    def __init__(self, cells: Cells, bands: Bands, name: str, title: str) -> None:
        self.bands, self._cells, self.name, self.title = bands, cells, name, title
        index = int(np.argmax(cells.column_axis == bands.axis))
        column, start = cells.columns[index], cells.start[bands.axis]
        self.numeric = column.kind is Kind.NUMERIC and index not in cells.listed
        self._low, self._high = cells.low[start + bands.first].tolist(), cells.high[start + bands.last].tolist()
        self.has_nan = self.numeric and math.isnan(self._low[-1])
        floats = self.numeric and not column.integer
        self.slivers = [k for k, low in enumerate(self._low) if floats and low == self._high[k] and math.isfinite(low)]
        values = clip(self._text(bands.at), 200)
        relation = " " if values[0] in "<>" and self.numeric else " in " if values[0] in "([" else " = "
        self.witness = self.name + relation + values + (" (one float wide)" if bands.at in self.slivers else "")

    def _text(self, band: int) -> str:
        return cells_text(self._cells, self.bands.axis, (2 << self.bands.last[band]) - (1 << self.bands.first[band]))

    def ticks(self, upright: bool) -> list[tuple[float, str]]:
        """As many labels as fit: the witness's first, then NaN, then from left to right."""
        count, at = len(self._low), self.bands.at
        order = [at, *([count - 1] if self.has_nan else []), *range(count)]
        chosen: list[tuple[float, str]] = []
        words = clipped_apart(map(self._text, range(count)), 12)
        for band in order:
            if not self.numeric or math.isnan(self._low[band]):
                place, text = band + 0.5, words[self._text(band)]
            elif band in self.slivers or self._low[band] == self._high[band]:
                place, text = band + 0.5, _short(self._low[band])
            elif self._high[band] < MAX32:
                place, text = band + 1.0, _short(self._high[band])
            else:
                continue
            room = (22 if upright else (columns(text) + columns(other)) * _CHARACTER / 2 + 8 for _, other in chosen)
            gaps = (abs(place - other) * _SIDE / count for other, _ in chosen)
            repeated = self.numeric and any(text == other for _, other in chosen)
            if not repeated and all(gap >= least for gap, least in zip(gaps, room, strict=True)):
                chosen.append((place, text))
        return chosen


def _short(value: float) -> str:
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"


def _outlines(fills: Array) -> dict[str, str]:
    """Per colour, an SVG path round its bands."""
    found: dict[str, str] = defaultdict(str)
    for row, colours in enumerate(fills.tolist()):
        column = 0
        for colour, same in groupby(colours):
            length = len(list(same))
            found[colour] += f"M{column} {len(fills) - 1 - row}h{length}v1h-{length}z"
            column += length
    return found


def _label_fills(pair: Pair, plane: Plane) -> tuple[list[Array], dict[str, Any]]:
    names: dict[int, Value] = {}
    for side in 1, 0:
        names |= dict(zip(pair.class_numbers[side].tolist(), pair.models[side].classes or (), strict=True))
    at = plane.down.at if plane.down else 0, plane.across.at
    present = np.unique(plane.values).tolist()
    if max(present) < 9:  # Then a class has the colour of its leaves.
        place = {number: number for number in present}
    else:  # Colours come round again, but not for the two labels at the witness.
        first = [int(values[at]) for values in plane.values]
        present = list(dict.fromkeys(first + present))
        place = {number: k if k < 2 else 2 + (k - 2) % 7 for k, number in enumerate(present)}
    colours = np.array([class_colour(place.get(number, 0)) for number in range(max(present) + 1)])
    key = {"title": "Label", "swatches": [(colours[number], spell(names[number])) for number in present]}
    return [colours[values] for values in plane.values], key


def _score_fills(pair: Pair, plane: Plane) -> tuple[list[Array], dict[str, Any]]:
    accepted = [values[~plane.rejected] for values in plane.values]
    low, high = float(np.min(accepted)), float(np.max(accepted))
    steps, stops = np.linspace(0, 1, _SHADES), np.linspace(0, 1, len(_RAMP))
    channels = np.column_stack([np.interp(steps, stops, channel) for channel in zip(*_RAMP, strict=True)])
    colours = np.array(["#" + bytes(shade).hex() for shade in channels.round().astype(np.uint8)])
    shades = [((values - low) / (high - low or 1)).clip(0, 1) * (_SHADES - 1) for values in plane.values]
    model, what = pair.models[0], "Output" if plane.after_link else "Score"
    if model.classes is not None and model.outputs:
        what += f" for class {spell(model.classes[1 if len(model.classes) == 2 else plane.output])}"
    elif model.outputs > 1:
        what += f" {plane.output}"
    digits = next((digits for digits in range(4, 17) if f"{low:.{digits}g}" != f"{high:.{digits}g}"), 4)
    key = {"title": what, "ramp": colours[::3].tolist(), "low": f"{low:.{digits}g}", "high": f"{high:.{digits}g}"}
    return [colours[shade.round().astype(int)] for shade in shades], key


def _disagreement_fills(plane: Plane) -> tuple[Array, list[tuple[str, str]]]:
    nowhere = np.zeros_like(plane.rejected)
    labels, scores = (plane.differs.get(part, nowhere) for part in ("label", "score"))
    key = [(_AGREE, "none")]
    if plane.by_label:
        key += ([(_SCORES_ONLY, "outputs only")] if (scores & ~labels).any() else []) + [(DIFFERENCE, "labels")]
        return np.where(labels, DIFFERENCE, np.where(scores, _SCORES_ONLY, _AGREE)), key
    gaps, differs = np.abs(plane.values[0] - plane.values[1]), labels | scores
    largest = float(gaps[differs].max(initial=0))
    level = np.ceil(4 * gaps / largest).clip(1, 4).astype(int) - 1 if largest else np.full(gaps.shape, 3)
    colours = np.array([DIFFERENCE + opacity for opacity in ("59", "8c", "c4", "ff")])
    for own in np.unique(level[differs]).tolist():
        key += [(colours[own], f"by up to {largest * (own + 1) / 4:.3g}" if largest else "by less than is shown")]
    return np.where(differs, colours[level], _AGREE), key
