"""A subclass of a library's estimator, or a patched object, is read only if it predicts as the library does."""

from typing import Any

from dtbdd.errors import UnsupportedError

# The methods that users call, and those through which the libraries then reach the trees.
_PREDICTING = (
    *("predict", "predict_proba", "decision_function", "_predict", "_raw_predict", "_raw_predict_init"),
    *("_validate_X_predict", "_check_X", "_preprocess_X", "_predict_iterations"),
    *("_collect_probas", "_compute_proba_from_decision", "score_samples", "_score_samples"),
    *("inplace_predict", "_get_iteration_range", "best_iteration", "_base_predict", "_process_predict_input_data"),
)
ADAPTERS = "dtbdd.formats.sklearn.adapters"
_MODELLED = "imblearn.pipeline", ADAPTERS  # The readers know what the subclasses in these modules do.


def is_from(thing: Any, library: str, *methods: str) -> bool:
    """Whether `thing` is an instance of a class of this package. If so, it must pass `refuse_overrides`."""
    packages = {str(kind.__module__).partition(".")[0] for kind in type(thing).__mro__}
    if found := library in packages and not isinstance(thing, type):
        refuse_overrides(thing, library, *methods)
    return found


def refuse_overrides(thing: Any, library: str, *methods: str) -> None:
    """`methods` are further ones through which this library predicts."""
    names, own = (*_PREDICTING, *methods), getattr(thing, "__dict__", {})
    foreign = [kind for kind in type(thing).__mro__[:-1] if str(kind.__module__).partition(".")[0] != library]
    foreign = [kind for kind in foreign if kind.__module__ not in _MODELLED]
    for name in names if foreign else filter(own.__contains__, names):  # This runs for each tree of a forest.
        owner = next((kind for kind in type(thing).__mro__ if name in vars(kind)), None)
        if callable(own.get(name)) or owner in foreign:
            raise UnsupportedError(f"{type(thing).__name__} has its own {name} method, which is not modelled")
