"""The fitted estimators to which searches, wrappers and pipelines hand their table."""

from collections.abc import Callable, Iterator
from typing import Any

from dtbdd.formats.sklearn.composing import working
from dtbdd.formats.sklearn.trees import kinds_of

# Not `estimator` itself, which is mostly a template: a search may have put another model or other steps in its place.
_HELD: dict[str, Callable[[Any], list[Any]]] = {
    "Pipeline": lambda pipeline: [step for _, step in pipeline.steps[-1:]],
    "BaseSearchCV": lambda search: [search.best_estimator_],
    "FrozenEstimator": lambda frozen: [frozen.estimator],
    "CalibratedClassifierCV": lambda calibrated: [fold.estimator for fold in calibrated.calibrated_classifiers_],
    "BaseThresholdClassifier": lambda cut: [getattr(cut, "estimator_", cut.estimator)],
    "TransformedTargetRegressor": lambda transformed: [transformed.regressor_],
    "MultiOutputRegressor": lambda several: several.estimators_,
}


def has_transformers(estimator: Any) -> bool:
    return "Pipeline" in kinds_of(estimator) and any(working(estimator.steps[:-1]))


def innermost(estimator: Any, *, past_transformers: bool = False) -> Iterator[Any]:
    """The models that get `estimator`'s table. A pipeline that changes the table is one, unless `past_transformers`."""
    kind = next((kind for kind in kinds_of(estimator) if kind in _HELD), None)
    if kind is None or (has_transformers(estimator) and not past_transformers):
        yield estimator
    else:
        for held in _HELD[kind](estimator):
            yield from innermost(held, past_transformers=past_transformers)
