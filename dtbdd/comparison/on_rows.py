"""Both models on the user's rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.checkers.result import Result
from dtbdd.comparison.deciding import different
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.rejected_inputs import rejected_in
from dtbdd.comparison.witnesses import evaluate
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.study.user_rows import UserRows

Severities = dict[str, Array]
"""For each part that is compared, how much the models differ on each row; 0 where either rejects it."""


class RowsLeft(OutOfBudget):
    """The timeout came after some rows. The others have `severities` of 0."""

    def __init__(self, severities: Severities, checked: int, count: int) -> None:
        super().__init__(f"the time ran out after {checked:,} of the data's {count:,} rows")
        self.severities = severities


def severities_of(
    comparison: Comparison, data: UserRows, watch: Callable[[list[Array]], None] | None = None
) -> Severities:
    """`watch` is shown both models' leaves, batch after batch."""
    found, checked = {part: np.zeros(data.count) for part in comparison.questions}, 0
    try:
        for rows, leaves in data.batches(comparison.given):
            for part, severity in found.items():
                severity[rows] = np.where(data.skipped[rows], 0.0, comparison.severity_at(part, leaves))
            if watch is not None:
                watch(leaves)
            checked = rows.stop
    except OutOfBudget:
        raise RowsLeft(found, checked, data.count) from None
    return found


def from_data(comparison: Comparison, data: UserRows, severities: Severities, budget: Budget) -> Result | None:
    """The result for the row in scope on which the models differ most: a flipped label first, a rejection last."""
    counted = [np.where(data.excluded | data.needs_none, 0.0, severity) for severity in severities.values()]
    if any(severity.any() for severity in counted):
        number = int(np.lexsort([-severity for severity in counted[::-1]])[0])
        comparison = comparison.within(data.domain_with(data.row(number)))
        witness = evaluate(comparison, data.row(number))
    elif rejected := rejected_in(comparison, data):
        number, witness = rejected
    else:
        return None
    if witness is None or not witness.left["differs"]:
        return None
    if "rejects" not in witness.left | witness.right:
        (point,) = comparison.pair.cells.nearest_points([values[[number]] for values in data.columns])
        witness = replace(witness, point=point)
    result = different(comparison, witness, "data", budget)
    return with_line(result, f"the witness is row {number + 1:,} of the data, counted from 1")


def row_counts(comparison: Comparison, data: UserRows, severities: Severities) -> dict[str, Any]:
    """The `data` of a result. Rows are counted from 0."""
    counts = {
        "rows": data.count,
        "disagree": positions(np.any(list(severities.values()), axis=0)),
        "flipped": positions(severities["label"]) if "label" in severities else None,
        "one_sided": positions(data.one_sided(comparison.given)),
    }
    return counts | {"skipped": positions(data.skipped)} if data.skipped.any() else counts


def positions(marked: Array) -> list[int]:
    return list(np.flatnonzero(marked).tolist())


def with_line(result: Result, line: str) -> Result:
    scope = result.scope
    brief = (*scope.brief, line) if scope.brief else ()
    return replace(result, scope=replace(scope, lines=(*scope.lines, line), brief=brief))
