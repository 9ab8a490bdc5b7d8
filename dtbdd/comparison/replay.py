"""`--replay`: put a result's witness, or probe rows, to both models' own libraries."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dtbdd.checkers.result import Result
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.witnesses import witness_at
from dtbdd.formats.real_library import replay
from dtbdd.space.values import Value
from dtbdd.study.study import Study
from dtbdd.trees.model import NO_PREDICTION

PROBE_ROWS = 64


def replay_result(result: Result, study: Study, further: Sequence[list[Value]] = ()) -> dict[str, list[dict[str, Any]]]:
    """For "left" and "right", what `replay` gives on the same rows, and then on `further` ones. A mismatch raises."""
    comparison: Comparison = result.comparison
    cells = comparison.pair.cells
    if result.witness is None:
        points = cells.sample(PROBE_ROWS, np.random.default_rng(0), missing=0.1)
        rows = [witness.row for witness in (witness_at(comparison, point) for point in points) if witness is not None]
    else:
        rows = [result.witness.row]
    answers = {}
    for side, word in enumerate(("left", "right")):
        if result.witness is not None and getattr(result.witness, word).get("rejects", NO_PREDICTION) != NO_PREDICTION:
            answers[word] = [{"skipped": "the model does not take this input"}]
            continue
        columns = cells.scope.columns_of(side).tolist()
        own = [[row[column] for column in columns] for row in (*rows, *further)]
        by_code = [cells.columns[column].by_code for column in columns]
        answers[word] = replay(study.loaded[side].runnable, comparison.given[side], own, by_code)
    return answers
