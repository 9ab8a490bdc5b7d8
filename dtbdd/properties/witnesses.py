"""From a point that shows a failure to plain inputs, near a real row if there is data."""

import numpy as np

from dtbdd.properties.findings import Example
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.properties.twins import Twin
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value
from dtbdd.study.plain_points import plain_point
from ensembles.optimise.objective import OnPoints, in_batches

Evaluated = tuple[tuple[Example, ...], list[Array]]
"""Inputs, and the leaves that each reaches."""


class Witnesses:
    """Makes one input of a point of the model's grid, or two of a point of a `twin`'s."""

    def __init__(self, subject: ModelUnderCheck, twin: Twin | None = None) -> None:
        self._subject, self._twin, self._named = subject, twin, twin.named if twin else []
        self._settled = twin.settled if twin else subject.cells.settled
        self._boxes = twin.boxes if twin else subject.boxes

    def telling(self, point: Array, box: int | None, severity: OnPoints) -> Evaluated:
        """At a point whose `severity` is positive, as it is at `point`: a row of the data, if one will do."""
        subject = self._subject
        if box is None and len(subject.rows[0]):
            trials = self._at_rows(point)
            found = in_batches(severity, trials)
            for start in range(0, len(found), count := len(subject.rows[0])):
                if (own := found[start : start + count]).max() > 0:
                    return self._evaluated(trials[start + own.argmax()], box, int(own.argmax()))
        target, row = self._target(point, box)
        return self._evaluated(self._plain(point, target, box, severity, 0.0 if subject.data else 0.5), box, row)

    def attaining(self, point: Array, box: int | None, value: OnPoints) -> tuple[Example, ...]:
        """At a point whose `value` is that of `point`."""
        target, row = self._target(point, box)
        level = float(value(point[None])[0])
        plain = self._plain(point, target, box, lambda points: value(points) >= level, 1.0)
        return self._evaluated(plain, box, row)[0]

    def _plain(self, point: Array, target: Array, box: int | None, measure: OnPoints, share: float) -> Array:
        window = self._boxes.window(box)

        def within_box(points: Array) -> Array:
            inside = ((window.low <= points) & (points <= window.high)).all(axis=1)
            return np.where(inside, measure(points), 0)

        return plain_point(self._subject.cells, point, target, within_box, share, self._settled)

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

    def _target(self, point: Array, box: int | None) -> tuple[Array, int | None]:
        """The point to resemble, which leaves the named features as they are; and its place among the data's rows."""
        grid, (numbers, rows) = self._subject.cells.grid, self._subject.rows
        nearest = int((np.abs(rows - point[: grid.axes]) / grid.sizes).sum(axis=1).argmin())
        target = point.copy()
        target[: grid.axes] = rows[nearest] if box is None else self._boxes.window(box).centre[: grid.axes]
        target[self._named] = point[self._named]
        return target, nearest if len(numbers) else None

    def _evaluated(self, point: Array, box: int | None, place: int | None) -> Evaluated:
        subject, cells = self._subject, self._subject.cells
        halves = [point] if self._twin is None else [half[0] for half in self._twin.halves(point[None])]
        like: list[Value] | None = None
        if box is not None:
            assert subject.near is not None
            second, window = divmod(box, len(subject.near.rows))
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
