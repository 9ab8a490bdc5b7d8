"""Before 1.4, a classifier's leaves hold counts, which its `predict_proba` divides. Later versions no longer do."""

from typing import Any

import numpy as np

from dtbdd.formats.sklearn.holders import innermost
from dtbdd.formats.sklearn.trees import kinds_of


def divide_counts(estimator: Any) -> None:
    """Change a freshly unpickled `estimator`, so that the installed version runs it as its own did."""
    try:
        models = list(innermost(estimator, past_transformers=True))
    except AttributeError:  # It is not fitted, which its reader says.
        return
    for model in models:
        for member in [model, *getattr(model, "estimators_", ())]:
            if "DecisionTreeClassifier" in kinds_of(member) and hasattr(member, "tree_"):
                counts = member.tree_.value  # A view of the tree's own memory.
                totals = counts.sum(axis=2, keepdims=True)
                counts /= np.where(totals == 0, 1, totals)
