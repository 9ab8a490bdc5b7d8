"""Tree induction: split criteria, and estimators that grow trees top-down or bottom-up."""

import importlib
from typing import TYPE_CHECKING, Any

from dtbdd.errors import require
from dtbdd.learn import criteria
from dtbdd.learn.recipe import CRITERIA

if TYPE_CHECKING:
    from dtbdd.learn.estimators import BottomUpClassifier, TopDownClassifier, TopDownRegressor

__all__ = ["CRITERIA", "BottomUpClassifier", "TopDownClassifier", "TopDownRegressor", "criteria"]


def __getattr__(name: str) -> Any:
    # Only the estimators need scikit-learn; the `learn` command works without it.
    if name not in __all__:
        raise AttributeError(f"module 'dtbdd.learn' has no attribute {name!r}")
    require("sklearn", name, "dtbdd[learn]")
    return getattr(importlib.import_module("dtbdd.learn.estimators"), name)


def __dir__() -> list[str]:
    return list(__all__)
