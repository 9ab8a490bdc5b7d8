"""Estimators that put a link or a label rule behind another model, which may be of any library."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from dtbdd.errors import Error, InputError
from dtbdd.formats.sklearn.calibration import read_calibrated, read_cut_off
from dtbdd.formats.sklearn.holders import innermost, is_mean_of_models
from dtbdd.formats.sklearn.in_place import refuse_writes
from dtbdd.formats.sklearn.isolation_forest import read_isolation_forest
from dtbdd.formats.sklearn.means import read_mean
from dtbdd.formats.sklearn.targets import read_multi_output, read_transformed_target
from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.formats.source import Source
from dtbdd.trees.model import Model

# Each class's reader, and an attribute that only a fitted one has.
_READERS: dict[str, tuple[Callable[[Any, Callable[[Any], Model]], Model], str]] = {
    "CalibratedClassifierCV": (read_calibrated, "calibrated_classifiers_"),
    "FixedThresholdClassifier": (read_cut_off, "estimator"),
    "TunedThresholdClassifierCV": (read_cut_off, "best_threshold_"),
    "TransformedTargetRegressor": (read_transformed_target, "regressor_"),
    "MultiOutputRegressor": (read_multi_output, "estimators_"),
    "VotingClassifier": (read_mean, "estimators_"),
    "VotingRegressor": (read_mean, "estimators_"),
    "BaggingClassifier": (read_mean, "estimators_"),
    "BaggingRegressor": (read_mean, "estimators_"),
    "FoldMean": (read_mean, "estimators_"),
    "IsolationForest": (lambda estimator, load: read_isolation_forest(estimator), "offset_"),
}


def is_wrapper(estimator: Any) -> bool:
    """A vote or a bag of single trees is none: it is read as one sum."""
    readers = [_READERS[kind][0] for kind in kinds_of(estimator) if kind in _READERS]
    return is_mean_of_models(estimator) if read_mean in readers else bool(readers)


def read(source: Source) -> Model:
    estimator, name = source.thing, type(source.thing).__name__
    kind = next(kind for kind in kinds_of(estimator) if kind in _READERS)
    reader, fitted = _READERS[kind]
    if not hasattr(estimator, fitted):
        raise InputError(f"this {name} is not fitted; call fit first")
    try:
        model = reader(estimator, partial(_read_inner, source))
        for member in list(innermost(estimator))[:-1]:
            refuse_writes([member], f"the later members of its {name}")
    except Error:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"this {name} is damaged, or from another version of scikit-learn ({cause})") from error
    return model if kind == "IsolationForest" else replace(model, source=f"{model.source} in {kind}")


def _read_inner(source: Source, estimator: Any) -> Model:
    if not hasattr(estimator, "predict"):
        raise TypeError(f"it holds a {type(estimator).__name__}")
    read_held, inner = source.held(estimator)
    return read_held(inner)
