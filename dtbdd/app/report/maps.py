"""A plane through a witness as three maps: the left model, the right one, and where they disagree."""

import math
from collections import defaultdict
from itertools import groupby

import numpy as np

from dtbdd.app.report.diagram import cells_text
from dtbdd.app.report.markup import DIFFERENCE, GREY, class_colour, clip, columns, escape, figure, label
from dtbdd.app.report.plane import Bands, Plane
from dtbdd.app.representations import axis_name
from dtbdd.checkers.pair import Pair
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.features import Kind
from dtbdd.space.floats import MAX32
from dtbdd.space.values import Value, spell

_SIDE, _TOP, _RIGHT, _CHARACTER = 216, 12, 22, 6.1
_RAMP = (68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)  # Five stops of viridis.
_SHADES = 32
_AGREE, _SCORES_ONLY, _REJECTED = GREY + "26", DIFFERENCE + "59", GREY + "b3"
_DIVIDER = 'stroke="currentColor" stroke-dasharray="2 2"'
_MOST_KEYS = 12


def maps_html(pair: Pair, plane: Plane) -> str:
    cells = pair.cells
    axes = [_Axis(cells, bands) for bands in (plane.across, plane.down) if bands]
    fills, key = _label_fills(pair, plane) if plane.by_label else _score_fills(pair, plane)
    third, third_key = _disagreement_fills(plane)
    panels = []
    for title, fill in zip(("Left", "Right", "Disagreement"), (*fills, third), strict=True):
        picture = _map(title, np.where(plane.rejected, _REJECTED, fill), *axes)
        panels.append(f"<div><h3>{title}</h3>{picture}</div>")
    third_key += _swatch(_REJECTED, "no branch") * bool(plane.rejected.any())
    held = " All other features keep the witness's values." * (cells.grid.axes > len(axes))
    notes = ["The ring marks the witness, at " + " and ".join(axis.witness for axis in axes) + f".{held}"]
    if any(axis.numeric for axis in axes):
        notes.append("Each band between two thresholds is drawn equally wide, so the axes are not to scale.")
    if any(axis.slivers for axis in axes):
        notes.append("A triangle points at a band that is a single float wide.")
    notes += [
        f"Of the {axis.bands.total:,} bands of {axis.name}, the {len(axis.bands.first)} nearest the witness are shown."
        for axis in axes
        if axis.bands.total > len(axis.bands.first)
    ]
    return (
        f'<div class="maps">{"".join(panels)}</div><p class="key">{key}</p><p class="key">{third_key}</p>'
        f'<p class="note">{escape(" ".join(notes))}</p>'
    )


class _Axis:
    """The words on one side of a map. Positions count bands."""

    def __init__(self, cells: Cells, bands: Bands) -> None:
        self.bands, self._cells, self.name = bands, cells, clip(spell(axis_name(cells, bands.axis)), 30)
        index = int(np.argmax(cells.column_axis == bands.axis))
        column, start = cells.scope.columns[index], cells.start[bands.axis]
        self.numeric = column.kind is Kind.NUMERIC and index not in cells.listed
        self._low, self._high = cells.low[start + bands.first].tolist(), cells.high[start + bands.last].tolist()
        self.has_nan = self.numeric and math.isnan(self._low[-1])
        floats = self.numeric and not column.integer
        self.slivers = [k for k, low in enumerate(self._low) if floats and low == self._high[k] and math.isfinite(low)]
        values = clip(self._text(bands.at), 80)
        relation = " " if values[0] in "<>" and self.numeric else " in " if values[0] in "([" else " = "
        self.witness = self.name + relation + values + " (one float wide)" * (bands.at in self.slivers)

    def _text(self, band: int) -> str:
        return cells_text(self._cells, self.bands.axis, (2 << self.bands.last[band]) - (1 << self.bands.first[band]))

    def ticks(self, upright: bool) -> list[tuple[float, str]]:
        """As many labels as fit: the witness's first, then NaN, then from left to right."""
        count, at = len(self._low), self.bands.at
        order = [at, *[count - 1] * self.has_nan, *range(count)]
        chosen: list[tuple[float, str]] = []
        for band in order:
            if not self.numeric or math.isnan(self._low[band]):
                place, text = band + 0.5, clip(self._text(band), 12)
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


def _map(title: str, fills: Array, across: _Axis, down: _Axis | None = None) -> str:
    rows, count = fills.shape
    upright = down.ticks(upright=True) if down else []
    left = 28 + max((columns(text) for _, text in upright), default=0) * _CHARACTER
    tall = _SIDE if down else 48
    wide, high, bottom = _SIDE / count, tall / rows, _TOP + tall
    runs: dict[str, list[str]] = defaultdict(list)
    for row, colours in enumerate(fills.tolist()):
        column = 0
        for colour, same in groupby(colours):
            length = len(list(same))
            runs[colour].append(f"M{column} {rows - 1 - row}h{length}v1h-{length}z")
            column += length
    parts = [
        f'<g transform="translate({left:.1f} {_TOP}) scale({wide:.4f} {high:.4f})" shape-rendering="crispEdges">',
        *(f'<path fill="{colour}" d="{"".join(shapes)}"/>' for colour, shapes in runs.items()),
        f'</g><rect x="{left:.1f}" y="{_TOP}" width="{_SIDE}" height="{tall}" fill="none" stroke="{GREY}"/>',
        label(left + _SIDE / 2, bottom + 33, across.name),
    ]
    if across.has_nan:
        parts.append(f'<path d="M{left + _SIDE - wide:.1f} {_TOP}v{tall}" {_DIVIDER}/>')
    if down and down.has_nan:
        parts.append(f'<path d="M{left:.1f} {_TOP + high:.1f}h{_SIDE}" {_DIVIDER}/>')
    small = ' font-size="10"'
    for place, text in across.ticks(upright=False):
        x = left + place * wide
        parts.append(f'<path d="M{x:.1f} {bottom}v4" stroke="{GREY}"/>' + label(x, bottom + 15, text, extra=small))
    for place, text in upright:
        y = bottom - place * high
        parts.append(f'<path d="M{left:.1f} {y:.1f}h-4" stroke="{GREY}"/>' + label(left - 6, y + 3, text, "end", small))
    parts += [f'<path class="sliver" d="M{left + (k + 0.5) * wide:.1f} {_TOP - 1}l-3-7h6z"/>' for k in across.slivers]
    if down:
        parts += [
            f'<path class="sliver" d="M{left + _SIDE + 1:.1f} {bottom - (k + 0.5) * high:.1f}l7-3v6z"/>'
            for k in down.slivers
        ]
        parts.append(label(-_TOP - tall / 2, 12, down.name, extra=' transform="rotate(-90)"'))
    x, y = left + (across.bands.at + 0.5) * wide, bottom - ((down.bands.at if down else 0) + 0.5) * high
    for colour, thickness in ("#fff", 4), ("#000", 2):
        parts.append(
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="7" fill="none" stroke="{colour}" stroke-width="{thickness}"/>'
        )
    return figure(left + _SIDE + _RIGHT, bottom + 40, f"{title}: a map through the witness", "".join(parts))


def _swatch(colour: str, text: str) -> str:
    return f'<span><i style="background:{colour}"></i><bdi>{escape(clip(text))}</bdi></span>'


def _label_fills(pair: Pair, plane: Plane) -> tuple[list[Array], str]:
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
    key = "".join(_swatch(colours[number], spell(names[number])) for number in present[:_MOST_KEYS])
    return [colours[values] for values in plane.values], "<b>Label</b>" + key + "…" * (len(present) > _MOST_KEYS)


def _score_fills(pair: Pair, plane: Plane) -> tuple[list[Array], str]:
    accepted = [values[~plane.rejected] for values in plane.values]
    low, high = float(np.min(accepted)), float(np.max(accepted))
    steps, stops = np.linspace(0, 1, _SHADES), np.linspace(0, 1, len(_RAMP))
    channels = np.column_stack([np.interp(steps, stops, channel) for channel in zip(*_RAMP, strict=True)])
    colours = np.array(["#" + bytes(shade).hex() for shade in channels.round().astype(np.uint8)])
    shades = [((values - low) / (high - low or 1)).clip(0, 1) * (_SHADES - 1) for values in plane.values]
    model, what = pair.models[0], "Output" if plane.after_link else "Score"
    if model.classes is not None and model.outputs:
        what += f" for class {clip(spell(model.classes[1 if len(model.classes) == 2 else plane.output]))}"
    elif model.outputs > 1:
        what += f" {plane.output}"
    digits = next((digits for digits in range(4, 17) if f"{low:.{digits}g}" != f"{high:.{digits}g}"), 4)
    ramp = f'<i class="ramp" style="background:linear-gradient(90deg,{",".join(colours[::3])})"></i>'
    key = f"<b>{escape(what)}</b><span>{low:.{digits}g} {ramp}{high:.{digits}g}</span>"
    return [colours[shade.round().astype(int)] for shade in shades], key


def _disagreement_fills(plane: Plane) -> tuple[Array, str]:
    nowhere = np.zeros_like(plane.rejected)
    labels, scores = (plane.differs.get(part, nowhere) for part in ("label", "score"))
    key = "<b>Disagreement</b>" + _swatch(_AGREE, "none")
    if plane.by_label:
        key += _swatch(_SCORES_ONLY, "scores only") * bool((scores & ~labels).any()) + _swatch(DIFFERENCE, "labels")
        return np.where(labels, DIFFERENCE, np.where(scores, _SCORES_ONLY, _AGREE)), key
    gaps, differs = np.abs(plane.values[0] - plane.values[1]), labels | scores
    largest = float(gaps[differs].max(initial=0))
    level = np.ceil(4 * gaps / largest).clip(1, 4).astype(int) - 1 if largest else np.full(gaps.shape, 3)
    colours = np.array([DIFFERENCE + opacity for opacity in ("59", "8c", "c4", "ff")])
    for own in np.unique(level[differs]).tolist():
        key += _swatch(colours[own], f"by up to {largest * (own + 1) / 4:.3g}" if largest else "by less than is shown")
    return np.where(differs, colours[level], _AGREE), key
