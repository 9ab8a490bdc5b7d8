"""The groups that `--by` asks for: a column's values, or bands of it."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from dtbdd.changes.rule_columns import Attribute
from dtbdd.changes.table_columns import distinct_values, exact_values, frame_of, whole_if_possible
from dtbdd.errors import UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.frames import Frame, as_frame
from dtbdd.space.headers import place
from dtbdd.space.values import Value, spell
from dtbdd.tables import Table
from dtbdd.trees.model import Model

_MOST_GROUPS = 1_000


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's position among `values`, of which None stands for a missing one. Bands are words."""

    column: str
    values: tuple[Value | None, ...]
    places: Array
    in_bands: bool

    def members(self, among: Array) -> list[Array]:
        """For each value, those of the marked rows that have it."""
        rows = np.flatnonzero(among)
        rows = rows[np.argsort(self.places[rows], kind="stable")]
        return np.split(rows, np.searchsorted(self.places[rows], np.arange(1, len(self.values))))

    def name(self, value: Value | None) -> str:
        if value is None:
            return f"{spell(self.column)} missing"
        return f"{spell(self.column)} {value}" if self.in_bands else f"{spell(self.column)} = {spell(value)}"


def asked_groups(by: str | Sequence[str] | None) -> list[str]:
    asked = [] if by is None else [by] if isinstance(by, str) else by
    if not isinstance(asked, Sequence) or not all(isinstance(text, str) for text in asked):
        raise UsageError(f'by is the name of a column, such as "sex" or "age:25,40,60", or a list of those, not {by!r}')
    return list(dict.fromkeys(asked))


def groupings(data: Any, by: Sequence[str]) -> list[Grouping]:
    if not by:
        return []
    frame = frame_of(data.whole if isinstance(data, Table) and data.whole is not None else data)
    if frame is None:
        raise UsageError("--by names a column, and the data has no names; give a data frame")
    return [_grouping(frame, text) for text in by]


def without_grouping_columns(rows: Any, groups: Sequence[Grouping], models: Sequence[Model]) -> Any:
    """For models that take their columns by position, the rows without those that are only there for `--by`."""
    if not groups or (frame := as_frame(rows)) is None:
        return rows
    grouped = {own.column for own in groups}
    others = [at for at, name in enumerate(frame.names) if name not in grouped]

    def suits(names: Sequence[str]) -> bool:
        return all(place(model.schema, names, invented=not frame.has_header).columns for model in models)

    if suits(frame.names) or not suits([frame.names[at] for at in others]):
        return rows
    return rows.iloc[:, others] if hasattr(rows, "iloc") else frame.only(others)


def _grouping(frame: Frame, text: str) -> Grouping:
    name, colon, ends = text.rpartition(":")
    if text in frame.names or not colon:
        at = frame.position(text)
        return _by_value(frame.names[at], exact_values(frame, at))
    at = frame.position(name)
    try:
        edges = [_edge(end) for end in ends.split(",")]
    except ValueError:
        edges = [math.nan]
    if not all(map(math.isfinite, edges)) or any(low >= high for low, high in pairwise(edges)):
        raise UsageError(f"--by {spell(text)}: the ends of bands are rising numbers, as in age:25,40,60")
    values = exact_values(frame, at)
    if not _are_numbers(values):
        values = frame.numbers(at, ", so --by cannot cut it into bands")
    return _by_band(frame.names[at], values, edges)


def _edge(text: str) -> float:
    """An integer stays exact."""
    rounded = float(text)
    return int(text) if math.isfinite(rounded) and text.strip().lstrip("+-").isdigit() else rounded


def _are_numbers(values: Array) -> bool:
    return values.dtype != object or set(map(type, values.tolist())) <= {int, float}


def _by_value(column: str, values: Array) -> Grouping:
    distinct = distinct_values(values)
    if len(distinct) > _MOST_GROUPS:
        advice = f"; give bands, as in {spell(column + ':25,40,60')}" if _are_numbers(values) else ""
        raise UsageError(
            f"--by {spell(column)} makes {len(distinct):,} groups, and {_MOST_GROUPS:,} are the most{advice}"
        )
    places = np.nan_to_num(Attribute(column, 0, tuple(distinct)).seen(values), nan=len(distinct))
    return Grouping(column, (*map(whole_if_possible, distinct), None), places.astype(np.int16), in_bands=False)


def _by_band(column: str, values: Array, edges: list[float]) -> Grouping:
    """A band holds its lower end."""
    ends = [*map(spell, edges)]
    bands = f"under {ends[0]}", *(f"{low} to under {high}" for low, high in pairwise(ends)), f"{ends[-1]} or more"
    if values.dtype == object:
        places = np.array([bisect_right(edges, value) for value in values.tolist()])
    else:
        places = np.searchsorted(np.array(edges, np.float64), values, side="right")
    places[values != values] = len(bands)
    return Grouping(column, (*bands, None), places, in_bands=True)
