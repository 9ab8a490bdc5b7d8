"""After a retraining all fitted constants differ, and none of them is the cause."""

from dataclasses import replace

import numpy as np

from dtbdd.checkers.result import Result
from dtbdd.comparison.questions import Comparison


def without_blame_for_retraining(result: Result) -> Result:
    others = tuple(cause for cause in result.causes if cause.kind != "step")
    if len(others) == len(result.causes) or _have_like_trees(result.comparison):
        return result
    return replace(result, causes=others)


def _have_like_trees(comparison: Comparison) -> bool:
    if not comparison.exact_leaves:
        from dtbdd.comparison.causes.of_trees import trees_align

        return trees_align([*comparison.sums.values()][-1])
    # An exporter may write a tree's tests otherwise, but it keeps the leaves.
    left, right = (np.count_nonzero(model.nodes.split < 0) for model in comparison.given)
    return bool(left == right) or any(model.is_graph for model in comparison.given)
