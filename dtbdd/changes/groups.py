"""What the new model changes for each group of `--by`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtbdd.changes.groupings import Grouping
from dtbdd.changes.metrics import Metric, Truth
from dtbdd.changes.outcomes import Outcomes
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value


@dataclass(frozen=True)
class Group:
    """The `rows` that both models take and that have this `value` of the `column`, which is None if it is missing.

    Each of `rates` has a `decision`, and the `old` and the `new` share of the rows that get it. `mean` has the `old`
    and the `new` mean output, if there is just one. `metrics` are those of `--target`.
    """

    column: str
    value: Value | None
    name: str  # Both in words.
    rows: int
    flipped: int | None
    rates: tuple[dict[str, Any], ...]
    mean: dict[str, float] | None
    metrics: dict[str, Metric]


def groups(outcomes: Outcomes, groupings: Sequence[Grouping], truth: Truth | None) -> Iterator[Group]:
    for grouping in groupings:
        for value, rows in zip(grouping.values, grouping.members(outcomes.counted), strict=True):
            if len(rows):
                flipped = None if outcomes.flipped is None else int(np.count_nonzero(outcomes.flipped[rows]))
                metrics = {} if truth is None else truth.metrics(rows)
                figures = len(rows), flipped, _rates(outcomes, rows), _mean(outcomes, rows), metrics
                yield Group(grouping.column, value, grouping.name(value), *figures)


def _rates(outcomes: Outcomes, rows: Array) -> tuple[dict[str, Any], ...]:
    if outcomes.labels is None:
        return ()
    old, new = (np.bincount(own, minlength=len(outcomes.classes)) / len(rows) for own in outcomes.labels[:, rows])
    return tuple(
        {"decision": outcomes.classes[at], "old": float(old[at]), "new": float(new[at])}
        for at in outcomes.occurring.tolist()
    )


def _mean(outcomes: Outcomes, rows: Array) -> dict[str, float] | None:
    if not outcomes.has_one_output:
        return None
    old, new = outcomes.values[:, rows].mean(axis=1).tolist()
    return {"old": old, "new": new}
