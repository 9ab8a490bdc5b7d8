"""What is said of given rows must be true in every reading of a port."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dtbdd.errors import UsageError
from dtbdd.space.arrays import Array
from dtbdd.trees.model import Model

_ROWS_PER_BATCH = 1024
_ROUNDING = 1e-6  # Engines add in other types, and the narrowest is float32.


def check_engines_agree(model: Model, count: int, encoded: Callable[[slice], Array]) -> None:
    """Refuse a query that answers any of `count` rows otherwise in another engine."""
    if model.port is None or model.port.runnable is None:
        return
    for dialect, variant in model.port.variants.items():
        if row := first_parting(model, variant, count, encoded):
            raise UsageError(
                f"row {row}: the query answers otherwise in the dialect {dialect} than in duckdb;"
                " --dialect names the one that counts"
            )


def first_parting(ours: Model, theirs: Model, count: int, encoded: Callable[[slice], Array]) -> int | None:
    """The number, from 1, of the first row on which two readings of a port answer otherwise."""
    for start in range(0, count, _ROWS_PER_BATCH):
        parting = _parting(ours.for_rows, theirs.for_rows, encoded(slice(start, start + _ROWS_PER_BATCH)))
        if parting.any():
            return start + int(parting.argmax()) + 1
    return None


def _parting(ours: Model, theirs: Model, rows: Array) -> Any:
    (silent, first), (other_silent, second) = _answers(ours, rows), _answers(theirs, rows)
    if first.shape != second.shape:
        return np.ones(len(rows), dtype=np.bool_)
    if any(isinstance(label, str) for model in (ours, theirs) for label in model.classes or ()):
        apart = first != second
    else:
        first, second = first.astype(np.float64), second.astype(np.float64)
        are_labels = ours.classes is not None and theirs.classes is not None
        apart = np.abs(first - second) > (0 if are_labels else _ROUNDING * np.abs(first).max())
    return (silent != other_silent) | (apart.any(axis=1) & ~silent)


def _answers(model: Model, rows: Array) -> tuple[Array, Array]:
    leaves = model.nodes.descend(rows)
    return model.silent_at(leaves), model.predictions(model.prediction_at(leaves)).reshape(len(rows), -1)
