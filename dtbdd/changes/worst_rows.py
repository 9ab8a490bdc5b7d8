"""A search that is cut short can end below what a row of the data attains."""

from dataclasses import replace

import numpy as np

from dtbdd.changes.outcomes import Outcomes
from dtbdd.checkers.result import Witness
from dtbdd.comparison.gap import Gap
from dtbdd.comparison.witnesses import evaluate

_CANDIDATES = 256  # Rows are ranked as the libraries compute them, and a gap is between exact sums.


def at_least_the_rows(gap: Gap, outcomes: Outcomes) -> Gap:
    """`gap`, with a row in scope as its witness where that is worse."""
    data, question = outcomes.data, outcomes.question
    in_scope = outcomes.counted & ~data.excluded
    if question is None or outcomes.outputs is None or not in_scope.any():
        return gap
    sizes = np.abs(outcomes.values[1] - outcomes.values[0])
    row = int(np.where(in_scope, sizes, -1).argmax())
    if gap.output is not None:
        gap = replace(gap, output=_raised(gap.output, float(sizes[row]), outcomes, row))
    ranks = np.where(in_scope, outcomes.severities.get("score", sizes), -1)
    rows = np.append(np.argsort(-ranks, kind="stable")[: min(_CANDIDATES, np.count_nonzero(in_scope))], row)
    models = enumerate(outcomes.comparison.pair.models)
    leaves = [model.nodes.descend(model.schema.with_derived(data.encoded(side, rows))) for side, model in models]
    gaps = np.abs(question.gaps(leaves)).max(axis=1)
    return _raised(gap, float(gaps.max()), outcomes, int(rows[gaps.argmax()]))


def _raised(gap: Gap, size: float, outcomes: Outcomes, row: int) -> Gap:
    if gap.exact or size <= gap.lower or (witness := _witness(outcomes, row)) is None:
        return gap
    # The bound is on exact sums, which the libraries' rounding can pass.
    return replace(gap, lower=min(size, gap.upper), witness=witness, row=None if gap.radius is None else row)


def _witness(outcomes: Outcomes, row: int) -> Witness | None:
    values = outcomes.data.row(row)
    return evaluate(outcomes.comparison.within(outcomes.data.domain_with(values)), values)
