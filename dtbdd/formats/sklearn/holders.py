"""The fitted estimators to which searches, wrappers and pipelines hand their table."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dtbdd.formats.sklearn.composing import Named, steps_of, working
from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.formats.subclasses import is_from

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


def is_mean_of_models(estimator: Any) -> bool:
    """Whether this is a fitted vote, bag or mean of anything but single trees, which are read as one sum."""
    kinds = kinds_of(estimator)
    if {"_BaseVoting", "BaggingClassifier", "BaggingRegressor"}.isdisjoint(kinds):
        return "FoldMean" in kinds
    return any("BaseDecisionTree" not in kinds_of(own) for own in getattr(estimator, "estimators_", ()))


def has_transformers(estimator: Any) -> bool:
    return "Pipeline" in kinds_of(estimator) and any(working(steps_of(estimator)[:-1]))


def innermost(estimator: Any, *, past_transformers: bool = False) -> Iterator[Any]:
    """The models that get `estimator`'s table. A pipeline that changes the table is one, unless `past_transformers`."""
    kind = next((kind for kind in kinds_of(estimator) if kind in _HELD), None)
    if is_mean_of_models(estimator):
        for member in estimator.estimators_:
            yield from innermost(member, past_transformers=past_transformers)
    elif kind is None or (has_transformers(estimator) and not past_transformers):
        yield estimator
    else:
        for held in _HELD[kind](estimator):
            yield from innermost(held, past_transformers=past_transformers)


def runs_in(estimator: Any, library: str) -> bool:
    """Whether this library's code gets the table, or would where a model from a file stands for it."""
    if "ReadModel" in kinds_of(estimator):
        return bool(estimator.model.library.lower() == library)
    return is_from(estimator, library)


def first_step(estimator: Any) -> Any:
    """What gets `estimator`'s table first."""
    held = next(innermost(estimator))
    return next(working(steps_of(held)))[1] if has_transformers(held) else held


def first_to_look(steps: Sequence[Named]) -> Any:
    """The first of a pipeline's steps that looks at which columns a frame has. None if there is none."""
    for _, step in working(steps):
        is_plain = "FunctionTransformer" in kinds_of(step) and not step.validate and step.feature_names_out is None
        if not is_plain:
            return step
    return None


def _branches(step: Any) -> list[Any]:
    """Of a FeatureUnion, what looks first in each."""
    kept = [named for named in getattr(step, "transformer_list", ()) if named[1] != "drop"]
    return [first_to_look([named]) for named in kept]


def takes_by_name(step: Any) -> bool:
    """Whether a frame's columns may come in any order."""
    if branches := _branches(step):
        return all(takes_by_name(own) and not counts_columns(own) for own in branches)
    return "ColumnTransformer" in kinds_of(step) or counts_columns(step)


def counts_columns(step: Any) -> bool:
    """Whether it picks columns by name, and yet raises unless a frame has just its own."""
    return type(step).__module__.startswith("feature_engine.")


def picked_columns(step: Any) -> list[int]:
    """Those without which a ColumnTransformer raises, by scikit-learn's own rule."""
    if branches := _branches(step):
        return sorted({at for own in branches for at in picked_columns(own)})
    places = getattr(step, "_transformer_to_input_indices", {})
    kept = [name for name, own, _ in getattr(step, "transformers_", ()) if own != "drop"]
    return sorted({int(at) for name in kept for at in places.get(name, ())})


def handed(estimator: Any, table: Any) -> Any:
    """`table` in the form that `estimator` takes."""
    return table.to_dict("records") if "DictVectorizer" in kinds_of(first_step(estimator)) else table
