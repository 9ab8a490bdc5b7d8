"""`predict` and `predict_proba` start with the same work, which a classifier need not do twice for one table."""

import copy
from typing import Any

import numpy as np

from dtbdd.formats.sklearn.trees import kinds_of

_BOTH_CALL = {
    "BaseDecisionTree": "_validate_X_predict",
    "BaseGradientBoosting": "decision_function",
    "BaseHistGradientBoosting": "_raw_predict",
}


def sharing_work(thing: Any) -> Any:
    """A stand-in that runs the same code as `thing`, which is left as it is."""
    kinds = kinds_of(thing)
    if "Pipeline" in kinds and len(thing.steps) > 1:
        (name, first), *rest = thing.steps
        twin = copy.copy(thing)
        twin.steps = [(name, _remembering(first, "transform")), *rest]
        return twin
    method = next((_BOTH_CALL[kind] for kind in kinds if kind in _BOTH_CALL), None)
    return thing if method is None else _remembering(thing, method)


def _remembering(estimator: Any, method: str) -> Any:
    """A twin whose `method` repeats its last answer if it is asked just the same again."""
    if not kinds_of(estimator) or not hasattr(estimator, method):
        return estimator
    own, last = getattr(estimator, method), list[Any]()

    def remembered(X: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(X, np.ndarray) and not hasattr(X, "equals"):
            return own(X, *arguments, **options)
        if not last or not _same_table(X, last[0]) or (arguments, options) != last[1]:
            last[:] = X.copy(), (arguments, options), own(X, *arguments, **options)
        return copy.deepcopy(last[2])  # What follows may write into it.

    twin = copy.copy(estimator)
    vars(twin)[method] = remembered
    return twin


def _same_table(table: Any, other: Any) -> bool:
    if type(table) is not type(other):
        return False
    if isinstance(table, np.ndarray):
        return (table.dtype, table.shape, table.tobytes()) == (other.dtype, other.shape, other.tobytes())
    return bool(table.equals(other))
