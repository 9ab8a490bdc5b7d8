"""Regions that start from a user's rows, and end at readable numbers.

They start from the rows that disagree most clearly. Long numbers are rounded inwards, which keeps the proof, and NaN is
left out of columns that have none. Only the JSON has a region that holds a single row.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from dtbdd.changes.outcomes import Outcomes
from dtbdd.changes.round_numbers import roundest
from dtbdd.changes.rule_columns import range_text
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.conditions import any_of
from dtbdd.space.floats import MAX64
from dtbdd.space.regions import Live, conditions, members, rule_text
from dtbdd.space.rows import absent_among
from dtbdd.space.values import Value, spell

_LONG_NUMBER = re.compile(r"(\d\.?){6}|e-\d\d")
_MOST_STARTS = 40


class DisagreeingRows:
    """The rows in scope on which the models differ in `part`, those that differ most clearly first."""

    def __init__(self, outcomes: Outcomes, part: str) -> None:
        self._data, self._cells = data, cells = outcomes.data, outcomes.comparison.pair.cells
        clearness = severity = outcomes.severities[part]
        if part == "label" and (boundary := outcomes.boundary) is not None:
            clearness = np.zeros(data.count)
            clearness[outcomes.counted] = np.abs([boundary.position, boundary.position + boundary.move]).min(axis=0)
        rows = np.flatnonzero((severity > 0) & ~data.excluded)
        alike = [c.by_code for c in cells.scope.columns] == [c.by_code for c in data.scope.columns]
        self.rows = rows[np.argsort(-clearness[rows], kind="stable")] if alike and data.columns else rows[:0]
        self._points = cells.nearest_points([values[self.rows] for values in data.columns], keep_nan=True)

    def starts(self) -> Iterator[tuple[Array, list[Value]]]:
        for point, row in zip(self._points, self.rows[:_MOST_STARTS].tolist(), strict=False):
            yield point, self._data.row(row)

    def within(self, live: Live) -> Array:
        inside = np.arange(len(self.rows))
        for axis, mask in live.items():
            inside = inside[np.isin(self._points[inside, axis], members(mask))]
        return self.rows[inside]

    def without_needless_nan(self, live: Live) -> Live:
        """The region without NaN in the columns where the data has none."""
        live = dict(live)
        for column, values in enumerate(self._data.columns):
            axis = int(self._cells.column_axis[column])
            if axis in live and (nan := int(self._cells.nan_cell[axis])) >= 0 and not absent_among(values).any():
                live[axis] = live[axis] & ~(1 << nan) or live[axis]
        return live

    def described(self, live: Live, witness: list[Value]) -> tuple[str, dict[str, dict[str, Any]]]:
        """The rule and the conditions. Long numbers are rounded inwards, but past no row and not past the witness."""
        cells, rows, texts = self._cells, self.within(live), []
        found = conditions(cells, live)
        for axis in sorted(live):
            text, column = rule_text(cells, {axis: live[axis]}), int(np.argmax(cells.column_axis == axis))
            name = cells.columns[column].name
            if _LONG_NUMBER.search(text) and column < len(witness) and len(found[name].get("ranges", ())) == 1:
                values = np.append(self._data.columns[column][rows], witness[column])
                if len(values := values[~np.isnan(values)]):
                    found[name]["ranges"], text = _rounded(cells, axis, name, found[name], values)
            texts.append(text)
        return " and ".join(texts) or "everywhere", found


def _rounded(cells: Cells, axis: int, name: str, entry: dict[str, Any], values: Array) -> tuple[list, str]:
    ((low, high),), span = entry["ranges"], slice(cells.start[axis], cells.start[axis + 1])
    least, most = np.clip([values.min(), values.max()], low, high).tolist()
    has_low, has_high = (cells.high[span] < low).any(), (cells.low[span] > high).any()
    low = roundest(low, least, low, finer=1) if has_low else low
    high = roundest(most, high, high, finer=1) if has_high else high
    text = range_text(spell(name), low if has_low else -MAX64, high if has_high else MAX64)
    return [[low, high]], any_of([text] + [f"{spell(name)} is NaN"] * entry["missing"])
