"""Where two models disagree: the main regions.

A region starts as the inputs that reach the same leaves as a witness. Conditions are then dropped or widened one at a
time, each only if the whole larger region is proved to differ. A region of scores keeps a gap of half its witness's, or
under softmax of a quarter of its spread between classes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from dtbdd.changes.outcomes import Outcomes
from dtbdd.changes.row_regions import DisagreeingRows
from dtbdd.checkers import walk
from dtbdd.checkers.protocol import Question
from dtbdd.checkers.result import Witness, strict
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.witnesses import witness_at
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.regions import Live, conditions, holds_point, rule_text, share_of
from dtbdd.text import counted
from ensembles.engines import growing

MOST_REGIONS = 5


@dataclass(frozen=True)
class Region:
    """Inputs on every one of which the models differ, in `part`: "label", or "score" by more than `gap`.

    `conditions` gives each narrowed feature's `values` or closed `ranges`, and whether it may be `missing`.
    `share` is the part of all cells that it holds, and `rows` counts the data's rows in it, if it grew from one.
    """

    rule: str
    conditions: dict[str, dict[str, Any]]
    part: str
    gap: float | None
    share: float
    witness: Witness
    rows: int | None = None

    @property
    def summary(self) -> str:
        text = f"{self.part}s differ by more than {self.gap:.3g}" if self.gap else f"{self.part}s differ"
        text += f"; {100 * self.share:.3g}% of the cells"
        return text if self.rows is None else f"{text}; {counted(self.rows, 'row')} of the data"

    def to_dict(self) -> dict[str, Any]:
        return strict(vars(self) | {"witness": self.witness.to_dict()})


def main_regions(
    comparison: Comparison, seeds: list[Array], outcomes: Outcomes | None, budget: Budget
) -> tuple[Region, ...]:
    """Regions grown from the data's rows that disagree, or else from `seeds` and other points that differ.

    Labels go before scores, and then those with the most rows, or the largest, go first.
    """
    cells, found = comparison.pair.cells, list[tuple[Live, Region]]()
    for part, question in comparison.questions.items():
        if len(found) >= MOST_REGIONS or (found and budget.expired):
            break
        own = None if outcomes is None else DisagreeingRows(outcomes, part)
        own = own if own is not None and len(own.rows) else None
        others = ((point, None) for point in _starts(comparison, question, seeds, budget))
        if own is None and outcomes is not None and any(severity.any() for severity in outcomes.severities.values()):
            others = ((point, None) for point in seeds)
        for point, row in own.starts() if own else others:
            if len(found) == 2 * MOST_REGIONS or (found and budget.expired):
                break
            if any(holds_point(live, point) for live, _ in found):
                continue
            if (witness := witness_at(comparison, point, row)) is None or part not in witness.left["differs"]:
                continue
            claim, gap = _claim(comparison, part, point, budget)
            live = growing.grow(question.trees, point, claim, budget.part(budget.remaining / 2))
            live = cells.derived.pinned(live, point)
            live = own.without_needless_nan(live) if own else live
            words = own.described(live, witness.row) if own else (rule_text(cells, live), conditions(cells, live))
            share, rows = float(share_of(cells.grid, live)), len(own.within(live)) if own else None
            found.append((live, Region(*words, part, gap, share, witness, rows)))
    ranked = sorted(found, key=lambda entry: (entry[1].part != "label", -(entry[1].rows or 0), -entry[1].share))
    kept: list[tuple[Live, Region]] = []
    for live, region in ranked:
        if not any(all(axis in live and not live[axis] & ~other[axis] for axis in other) for other, _ in kept):
            kept.append((live, region))
    return tuple(region for _, region in kept[:MOST_REGIONS])


def _starts(comparison: Comparison, question: Question, seeds: list[Array], budget: Budget) -> Iterator[Array]:
    yield from seeds
    cells = comparison.pair.cells
    count = int(np.clip(500_000 // (len(question.trees.roots) + cells.grid.axes + 1), 8, 512))
    points = cells.settled(cells.sample(count, np.random.default_rng(0), missing=0.02))
    severity = question.severity(points).astype(np.float64)
    yield from points[np.argsort(-severity, kind="stable")[: np.count_nonzero(severity)]]
    if question.votes and not cells.derived:
        try:
            yield from (box.point() for box in islice(walk.finds(walk.start(question), budget.part(1.0)), 2000))
        except OutOfBudget:
            return


def _claim(comparison: Comparison, part: str, point: Array, budget: Budget) -> tuple[growing.Claim, float | None]:
    """What holds at `point` and is to hold in its whole region, and the gap that this keeps the scores above."""
    if votes := comparison.questions[part].votes:
        return growing.votes_differ(votes), None
    sums, gap = comparison.sums[part].certain_at(point)
    return (lambda box: False) if sums is None else growing.all_positive(sums, budget), gap
