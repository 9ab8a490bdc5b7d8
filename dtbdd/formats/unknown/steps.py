"""The steps of an object that may be a pipeline."""

from typing import Any

from dtbdd.errors import UnsupportedError
from dtbdd.formats.sklearn.composing import Named, steps_of, working
from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.formats.subclasses import refuse_overrides


def opened_steps(thing: Any) -> list[Named]:
    """All that its rows pass, ending with what predicts. Whatever has a way of its own to predict stays whole."""
    try:
        return _opened("", thing)
    except UnsupportedError:
        return [("", thing)]


def _opened(name: str, thing: Any) -> list[Named]:
    kinds = kinds_of(thing)
    if "Pipeline" in kinds:
        refuse_overrides(thing, "sklearn", "_iter")
        return [*working(steps_of(thing)[:-1]), *_opened(*thing.steps[-1])]
    if "BaseSearchCV" in kinds and hasattr(thing, "best_estimator_"):
        refuse_overrides(thing, "sklearn")
        return _opened(name, thing.best_estimator_)
    return [(name, thing)]
