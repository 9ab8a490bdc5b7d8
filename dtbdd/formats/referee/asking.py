"""Call a fitted object as its users do."""

import contextlib
import copy
import functools
import io
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dtbdd.formats.quiet import catching_warnings
from dtbdd.formats.referee.shared_work import sharing_work
from dtbdd.formats.sklearn.holders import handed, innermost
from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.formats.subclasses import is_from
from dtbdd.space.arrays import Array
from dtbdd.trees.model import Model

_WITHOUT_WORKERS = {"BaseDecisionTree", "BaseGradientBoosting"}


class Method(NamedTuple):
    name: str
    gives_labels: bool  # Or else values after the link.


def methods_of(thing: Any, model: Model) -> list[Method]:
    """The methods of `thing` that give what `model` gives. `predict` comes first."""
    ends = list(innermost(thing, past_transformers=True))
    estimators = all(kinds_of(end) or hasattr(end, "predict_proba") for end in ends)  # A booster picks no label.
    has_probabilities, methods = hasattr(thing, "predict_proba"), []
    if model.classes is not None and estimators:
        methods.append(Method("predict", True))
    elif not has_probabilities:
        methods.append(Method("predict", False))
    if has_probabilities and model.outputs:
        methods.append(Method("predict_proba", False))
    elif "IsolationForest" in kinds_of(ends[0]):
        methods.append(Method("decision_function", False))
    return methods


class Caller:
    """Calls `thing` on the rows that `table` gives.

    Many an estimator's `predict` calls its own `predict_proba`. That answer is kept, which halves the work.
    """

    def __init__(self, thing: Any, table: Callable[[], Any], shares_work: bool = False) -> None:
        self._thing, self._table = thing, table
        self._twin = sharing_work(thing) if shares_work else thing
        self._probabilities: Array | None = None

    def __call__(self, method: str, rows: int | None = None) -> Array:
        """The answer for all rows, or for so many of the first, with one row for each."""
        table = self._table() if rows is None else self._table()[:rows]
        table = handed(self._thing, table)
        if method == "predict_proba" and rows is None and self._probabilities is not None:
            answer = self._probabilities
        elif is_from(self._thing, "xgboost") and hasattr(self._thing, "save_raw"):
            import xgboost

            answer = self._thing.predict(xgboost.DMatrix(table, enable_categorical=True), validate_features=False)
        elif is_from(self._thing, "catboost"):
            answer = getattr(self._thing, method)(table, thread_count=1)
        elif method == "predict" and kinds_of(self._thing) and hasattr(self._thing, "predict_proba"):
            answer, heard = predict_listening(self._twin, table)
            self._probabilities = heard if rows is None else self._probabilities
        else:
            answer = getattr(self._twin, method)(table)
        return np.asarray(answer).reshape(len(table), -1)


def predict_listening(estimator: Any, table: Any) -> tuple[Any, Array | None]:
    """What `predict` gives, and the probabilities if on the way it asked itself for those of `table`."""
    heard: list[Array] = []

    def predict_proba(X: Any, *arguments: Any, **options: Any) -> Any:
        answer = estimator.predict_proba(X, *arguments, **options)
        if X is table:
            heard.append(np.array(answer))
        return answer

    twin = copy.copy(estimator)
    vars(twin)["predict_proba"] = predict_proba
    return twin.predict(table), heard[-1] if heard else None


@contextlib.contextmanager
def quietly(thing: Any, one_thread: bool = True) -> Iterator[None]:
    """Without warnings or progress lines, and without workers, which take longer to wake than so few rows to run."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(catching_warnings())
        warnings.resetwarnings()  # scikit-learn sets each filter anew for each tree of a forest.
        warnings.simplefilter("ignore")
        stack.enter_context(np.errstate(all="ignore"))
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        if one_thread and (kinds := kinds_of(thing)) and _WITHOUT_WORKERS.isdisjoint(kinds):
            import joblib

            stack.enter_context(joblib.parallel_config(backend="sequential"))
            stack.enter_context(_thread_pools().limit(limits=1))
        yield


@functools.cache
def _thread_pools() -> Any:
    """scikit-learn's OpenMP. Finding it takes milliseconds."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")
