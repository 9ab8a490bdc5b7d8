"""A user's subclass of a library's estimator is read as its parent only if it predicts as its parent does."""

from typing import Any

from dtbdd.errors import UnsupportedError

_PREDICTING = ("predict", "predict_proba", "decision_function", "_raw_predict", "_validate_X_predict")


def refuse_overrides(thing: Any, library: str) -> None:
    for name in _PREDICTING:
        owner = next((kind for kind in type(thing).__mro__ if name in vars(kind)), None)
        replaced = name in getattr(thing, "__dict__", ())
        if replaced or (owner is not None and str(owner.__module__).partition(".")[0] != library):
            raise UnsupportedError(f"{type(thing).__name__} has its own {name} method, which is not modelled")
