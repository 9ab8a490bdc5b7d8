"""What the new model changes on a user's rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from dtbdd.changes.fixed_and_broken import Accuracy
from dtbdd.changes.flip_facts import FlipFacts
from dtbdd.changes.groupings import Grouping
from dtbdd.changes.groups import Group, groups
from dtbdd.changes.metrics import Truth
from dtbdd.changes.movers import Mover, movers
from dtbdd.changes.outcomes import Outcomes
from dtbdd.changes.segments import Segment, who_changes
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.frames import Frame
from dtbdd.space.values import Value


@dataclass(frozen=True)
class Labels:
    """`counts[i][j]` rows have `classes[i]` under the old model and `classes[j]` under the new one."""

    classes: tuple[Value, ...]
    counts: tuple[tuple[int, ...], ...]
    names: tuple[str, ...]  # The classes in words.
    within_margin: int  # Rows that change their label, but too narrowly to count as flipped.


@dataclass(frozen=True)
class Moves:
    """New less old, in the outputs' own units. Of several outputs, a row counts with the one that moves most."""

    of: str
    up: int  # Rows that rise by more than the tolerance.
    down: int
    mean: float
    median_size: float
    size_95: float  # All but a twentieth of the rows move by at most this.
    largest_size: float


@dataclass(frozen=True, eq=False)
class Points:
    """For a plot, and for the rows that both models take: a line of outputs for each, and which rows flip."""

    values: Array
    flipped: Array
    levels: tuple[float, float] | None


@dataclass(frozen=True)
class DataReport:
    """A part that does not apply is None. `flips` and `pattern` are about the flips that the segments leave."""

    outside: tuple[int, ...]  # The rows that the user's domain leaves out.
    unanswered: tuple[int, int] = (0, 0)  # How many rows only the old model rejects, and how many only the new one.
    labels: Labels | None = None
    moves: Moves | None = None
    movers: tuple[Mover, ...] = ()
    target: Accuracy | None = None
    segments: tuple[Segment, ...] = ()
    flips: FlipFacts | None = None
    pattern: str | None = None
    groups: tuple[Group, ...] = ()
    points: Points | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        keys = "labels", "moves", "target", "flips"
        parts = {key: getattr(self, key) and asdict(getattr(self, key)) for key in keys}
        listed = {"movers": [*map(asdict, self.movers)], "outside": list(self.outside)}
        return parts | listed | {"pattern": self.pattern, "unanswered": list(self.unanswered)}


def data_report(
    outcomes: Outcomes,
    table: Frame | None,
    groupings: Sequence[Grouping],
    targets: tuple[Truth, Accuracy] | None,
    budget: Budget,
) -> DataReport:
    """`table` has the columns that segments may name, beside those that the models read."""
    outside = tuple(np.flatnonzero(outcomes.data.excluded).tolist())
    by_old, by_new = (int(np.count_nonzero(own & outcomes.one_sided)) for own in outcomes.data.rejected)
    if not (counted := outcomes.counted).any():
        return DataReport(outside, (by_old, by_new))
    truth, target = targets or (None, None)
    who = who_changes(outcomes, table, groupings, budget)
    report = DataReport(
        outside,
        (by_old, by_new),
        labels=None if outcomes.labels is None else _labels(outcomes),
        target=target,
        segments=who.segments,
        flips=who.flips,
        pattern=who.pattern,
        groups=tuple(groups(outcomes, groupings, truth)),
    )
    if outcomes.outputs is None:
        return report
    flipped = np.zeros_like(counted) if outcomes.flipped is None else outcomes.flipped
    points = Points(outcomes.values[:, counted], flipped[counted], outcomes.levels)
    return replace(report, moves=_moves(outcomes), movers=movers(outcomes, budget), points=points)


def _labels(outcomes: Outcomes) -> Labels:
    assert outcomes.labels is not None and outcomes.flipped is not None
    labels, kept = outcomes.labels[:, outcomes.counted], outcomes.occurring
    old, new = np.searchsorted(kept, labels)
    counts = np.bincount(old * len(kept) + new, minlength=len(kept) ** 2).reshape(len(kept), -1)
    classes, names = (tuple(own[at] for at in kept.tolist()) for own in (outcomes.classes, outcomes.class_names))
    narrow = int(np.count_nonzero(old != new) - np.count_nonzero(outcomes.flipped))
    return Labels(classes, tuple(map(tuple, counts.tolist())), tuple(map(str, names)), narrow)


def _moves(outcomes: Outcomes) -> Moves:
    moves = np.diff(outcomes.values[:, outcomes.counted], axis=0)[0]
    sizes = np.quantile(np.abs(moves), [0.5, 0.95, 1], method="inverted_cdf").tolist()
    up, down = (int(np.count_nonzero(way & outcomes.moved[outcomes.counted])) for way in (moves > 0, moves < 0))
    return Moves(outcomes.output_name, up, down, float(moves.mean()), *sizes)
