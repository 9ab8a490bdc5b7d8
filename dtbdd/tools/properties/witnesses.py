"""From a point that shows a failure to plain inputs, near a real row if there is data."""

from collections.abc import Callable

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.values import Value
from dtbdd.tools.properties.findings import Example
from dtbdd.tools.properties.searching import Region, in_batches
from dtbdd.tools.properties.subject import Subject
from dtbdd.tools.properties.twins import Twin

_AXES_AT_ONCE, _MOST_ROUNDS = 64, 12

Measure = Callable[[Array], Array]
Evaluated = tuple[tuple[Example, ...], list[Array]]
"""Inputs, and the leaves that each reaches."""


class Witnesses:
    """Makes one input of a point of the model's grid, or two of a point of a `twin`'s."""

    def __init__(self, subject: Subject, twin: Twin | None = None) -> None:
        self._subject, self._twin, self._named = subject, twin, twin.named if twin else []
        self._settled = twin.settled if twin else subject.cells.settled

    def telling(self, point: Array, region: Region, severity: Measure) -> Evaluated:
        """At a point whose `severity` is positive, as it is at `point`: a row of the data, if one will do."""
        subject, cells = self._subject, self._subject.cells
        if region.number is None and len(subject.rows[0]):
            trials = self._at_rows(point)
            found = in_batches(severity, trials)
            for start in range(0, len(found), count := len(subject.rows[0])):
                if (own := found[start : start + count]).max() > 0:
                    return self._evaluated(trials[start + own.argmax()], region, int(own.argmax()))
        target, row = self._target(point, region)
        absent = np.flatnonzero(point[: cells.grid.axes] == cells.nan_cell)
        point = self._towards(point, np.where(np.isin(np.arange(len(point)), absent), target, point), severity, 0)
        enough = 0 if subject.data else float(severity(point[None])[0]) / 2
        return self._evaluated(self._towards(point, target, severity, enough), region, row)

    def attaining(self, point: Array, region: Region, value: Measure) -> tuple[Example, ...]:
        """At a point whose `value` is that of `point`."""
        target, row = self._target(point, region)
        level = float(value(point[None])[0])
        plain = self._towards(point, target, lambda points: value(points) >= level, 0, rounds=1)
        return self._evaluated(plain, region, row)[0]

    def _at_rows(self, point: Array) -> Array:
        """Each row as it is beside the point's cells of the named features; then with those in both inputs."""
        rows, twin = self._subject.rows[1], self._twin
        if twin is None:
            return rows
        own, first, second = rows[:, twin.axes], point[twin.axes], point[twin.width :]
        other = np.random.default_rng(0).integers(twin.grid.sizes[twin.axes], size=own.shape)
        other = np.where(other == self._subject.cells.nan_cell[twin.axes], own, other)
        trials = []
        for cells in (own, second), (first, own), (own, other), (other, own), (first, second):
            trials.append(twin.doubled(rows))
            trials[-1][:, twin.axes], trials[-1][:, twin.width :] = cells
        return self._settled(np.vstack(trials))

    def _target(self, point: Array, region: Region) -> tuple[Array, int | None]:
        """The point to resemble, which leaves the named features as they are; and its place among the data's rows."""
        grid, (numbers, rows) = self._subject.cells.grid, self._subject.rows
        nearest = int((np.abs(rows - point[: grid.axes]) / grid.sizes).sum(axis=1).argmin())
        target = point.copy()
        target[: grid.axes] = rows[nearest] if region.number is None else region.centre[: grid.axes]
        for held in self._named, list(self._subject.counters):
            target[held] = point[held]
        return target, nearest if len(numbers) else None

    def _towards(
        self, point: Array, target: Array, measure: Measure, enough: float, rounds: int = _MOST_ROUNDS
    ) -> Array:
        """Take the target's cell on as many axes as leave `measure` above `enough`."""
        axes = np.flatnonzero(point != target)
        axes = axes[~np.isin(axes, list(self._subject.counters))]
        for some in np.array_split(axes, 1 + len(axes) // _AXES_AT_ONCE)[:_MOST_ROUNDS]:
            for _ in range(rounds):
                if not len(some := some[point[some] != target[some]]):
                    break
                trials = np.repeat(point[None], len(some), axis=0)
                trials[np.arange(len(some)), some] = target[some]
                alone = measure(self._settled(trials)).astype(np.float64)
                if not len(some := some[np.argsort(-alone, kind="stable")][: np.count_nonzero(alone > enough)]):
                    break
                trials = np.repeat(point[None], len(some), axis=0)
                trials[:, some] = np.where(np.tri(len(some), dtype=np.bool_), target[some], point[some])
                trials = self._settled(trials)
                point = np.vstack([point, trials[measure(trials) > enough]])[-1]
        return point

    def _evaluated(self, point: Array, region: Region, place: int | None) -> Evaluated:
        subject, cells = self._subject, self._subject.cells
        halves = [point] if self._twin is None else [half[0] for half in self._twin.halves(point[None])]
        like: list[Value] | None = None
        if region.number is not None:
            assert subject.near is not None
            second, window = divmod(region.number, len(subject.near.rows))
            number, inside = int(subject.near.rows[window]), halves[second]
            like = subject.near.row(window, inside)
        elif place is not None:
            assert subject.data is not None
            number, inside = int(subject.rows[0][place]), subject.rows[1][place]
            like = subject.data.row(number)
        rows = []
        for half in halves:
            row = cells.row(half, like)
            if like is not None:  # The row's own values stay where they can, such as a category that is not listed.
                kept = half[cells.column_axis] == inside[cells.column_axis]
                row = [own if keep else made for own, made, keep in zip(like, row, kept.tolist(), strict=False)]
            rows.append(row)
        found = [subject.evaluate(row, None if like is None else number) for row in rows]
        return tuple(example for example, _ in found), [leaves for _, leaves in found]
