"""Rows that a model was plainly not made for, such as raw ones where it expects scaled ones."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.space.features import Kind
from dtbdd.space.splits import Op
from dtbdd.trees.model import Model

if TYPE_CHECKING:
    from dtbdd.study.user_rows import UserRows

_FEWEST_ROWS, _MOST_CELLS, _MOST_ROWS = 10, 2**22, 2_000
_NEARLY_ALL = 0.9
_MANY_THRESHOLDS = 8  # So many span a column, so that rows on both sides of them count as beyond.
_LARGEST = 1e30  # Thresholds beyond it only tell NaN or an infinity from the rest.


def about_fit(models: tuple[Model, ...], rows: "UserRows") -> Iterator[Caveat]:
    """Beyond all thresholds a model is constant, so what it does there says nothing of the rows that it will get."""
    counted = np.flatnonzero(~rows.excluded & ~rows.skipped)
    for side, model in enumerate(models):
        most = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // max(len(model.schema.features), 1)))
        sample = counted[:: 1 + len(counted) // (most + 1)]
        if len(sample) < _FEWEST_ROWS or not model.library:  # A rule that was written down had no training rows.
            continue
        seen = rows.encoded(side, sample)
        verdicts = [_lies_beyond(seen[:, at], thresholds) for at, thresholds in _thresholds(model)]
        beyond, judged = verdicts.count(True), len(verdicts) - verdicts.count(None)
        if beyond >= 2 and 2 * beyond > judged:
            detail = (
                f"Nearly all rows lie beyond all of a model's thresholds in {beyond} of {judged} features; "
                "if it expects preprocessed rows, give its preprocessor with --front."
            )
            yield Caveat("unfit", detail, "--front")
            return


def _thresholds(model: Model) -> Iterator[tuple[int, Array]]:
    """For each feature of numbers that is tested, its distinct thresholds in order."""
    splits, features = model.nodes.splits, model.schema.features
    compared = (splits.op < Op.TRUE) & (np.abs(splits.threshold) < _LARGEST) & (splits.feature < len(features))
    order = np.argsort(splits.feature[compared], kind="stable")
    tested, starts = np.unique(splits.feature[compared][order], return_index=True)
    for at, own in zip(tested.tolist(), np.split(splits.threshold[compared][order], starts[1:]), strict=False):
        if features[at].kind is Kind.NUMERIC and features[at].categories is None:
            yield at, np.unique(own)


def _lies_beyond(values: Array, thresholds: Array) -> bool | None:
    """None for a column that cannot tell: in a flag or a rare count, most rows lie to one side by nature."""
    values = values[np.isfinite(values)]
    counts = np.unique(values, return_counts=True)[1]
    if len(counts) <= 2:
        return None
    below, above = np.mean(values < thresholds[0]), np.mean(values > thresholds[-1])
    if max(below, above) == 1:
        return True
    if 2 * counts.max() > len(values):
        return None
    if len(thresholds) >= _MANY_THRESHOLDS:
        return bool(below + above >= _NEARLY_ALL)
    return len(thresholds) > 2 and bool(max(below, above) >= _NEARLY_ALL)
