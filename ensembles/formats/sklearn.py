"""Fitted scikit-learn estimators."""
from typing import Any
from dtbdd.errors import InputError
from ensembles.formats.sklearn_trees import read_tree

def unwrap(estimator: Any) -> Any:
    return estimator

def read_object(estimator: Any) -> Any:
    if not hasattr(estimator, "tree_"):
        raise InputError(f"this {type(estimator).__name__} is not fitted; call fit first")
    return read_tree(estimator)
