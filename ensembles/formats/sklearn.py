"""Fitted scikit-learn estimators: which are read, and the ensembles that average or vote."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dtbdd.errors import Error, InputError, UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import Nodes
from ensembles.additive import Additive
from ensembles.formats.sklearn_boosting import read_adaboost, read_gradient_boosting, read_histogram_boosting
from ensembles.formats.sklearn_trees import accepts_nan, describe, kinds_of, read_members, read_tree
from ensembles.links import LabelRule
from ensembles.majority import Majority


def unwrap(estimator: Any) -> Any:
    """The estimator that a search, a frozen estimator or a pipeline without transformers passes its rows to."""
    kinds = kinds_of(estimator)
    if "Pipeline" in kinds and estimator.steps:
        for name, step in estimator.steps[:-1]:
            if step is not None and step != "passthrough":
                raise UnsupportedError(
                    f"the pipeline's transformer {name!r} ({type(step).__name__}) is not modelled; "
                    "compare the last step, pipeline[-1], on the transformed features"
                )
        return estimator.steps[-1][1]
    if "BaseSearchCV" in kinds:
        if not hasattr(estimator, "best_estimator_"):
            raise InputError(f"this {type(estimator).__name__} is not fitted, or was fitted with refit=False")
        return estimator.best_estimator_
    return estimator.estimator if "FrozenEstimator" in kinds else estimator


def read_object(estimator: Any) -> Model:
    """A `Tree` for a single tree, a `Majority` for a hard vote with equal weights, and otherwise an `Additive`."""
    name, kinds = type(estimator).__name__, kinds_of(estimator)
    if "AdaBoostRegressor" in kinds:
        raise UnsupportedError("AdaBoostRegressor's weighted median is not modelled; compare its trees one by one")
    kind = next((kind for kind in kinds if kind in _READERS), None)
    if kind is None:
        raise UnsupportedError(
            f"{name} is not modelled; of scikit-learn, dtbdd reads decision trees, forests, gradient boosting, "
            "and Bagging, AdaBoostClassifier and Voting of trees"
        )
    if not any(hasattr(estimator, fitted) for fitted in ("tree_", "estimators_", "_predictors")):
        raise InputError(f"this {name} is not fitted; call fit first")
    try:
        return _READERS[kind](estimator)
    except Error:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"this {name} is damaged, or from another version of scikit-learn ({cause})") from error


def _read_average(estimator: Any) -> Additive:
    nodes, values, fields = _members(estimator)
    return _sum(nodes, values, fields, divisor=len(nodes.roots))


def _read_voting(estimator: Any) -> Model:
    nodes, values, fields = _members(estimator)
    given = estimator._weights_not_none
    weights = np.ones(len(nodes.roots)) if given is None else np.array(given, dtype=np.float64)
    weight = np.repeat(weights, np.diff([*nodes.roots, len(nodes)]))[:, None]
    if getattr(estimator, "voting", "soft") == "soft":
        return _sum(nodes, values * weight, fields, divisor=float(weights.sum()))
    if (weights < 0).any():
        raise UnsupportedError("a hard vote with negative weights is not modelled")
    label = values.argmax(axis=1)
    if weights.min() == weights.max() > 0:
        return Majority._from_arrays(label, nodes=nodes, **fields)
    return _sum(nodes, (label[:, None] == np.arange(values.shape[1])) * weight, fields, labels_only=True)


def _members(estimator: Any) -> tuple[Nodes, Array, dict[str, Any]]:
    """The members' nodes, their values under the ensemble's classes, and the model's description."""
    members = estimator.estimators_
    nodes, values = read_members(members, getattr(estimator, "estimators_features_", None))
    fields = describe(estimator, all(map(accepts_nan, members)))
    classes = fields["classes"]
    if classes is None or all(len(member.classes_) == len(classes) for member in members):
        return nodes, values, fields
    scattered = np.zeros((len(nodes), len(classes)))
    for tree, member in enumerate(members):  # A member's sample may have missed some classes.
        span = nodes.span(tree)
        scattered[span, member.classes_.astype(np.intp)] = values[span, : len(member.classes_)]
    return nodes, scattered, fields


def _sum(nodes: Nodes, values: Array, fields: dict[str, Any], **options: Any) -> Additive:
    return Additive(
        nodes=nodes,
        values=values,
        first_output=np.zeros(len(nodes.roots), np.int32),
        base=np.zeros(values.shape[1]),
        rule=None if fields["classes"] is None else LabelRule(),
        **fields,
        **options,
    )


_READERS: dict[str, Callable[[Any], Model]] = {
    "BaseDecisionTree": read_tree,
    "ForestClassifier": _read_average,
    "ForestRegressor": _read_average,
    "BaggingClassifier": _read_average,
    "BaggingRegressor": _read_average,
    "VotingClassifier": _read_voting,
    "VotingRegressor": _read_voting,
    "AdaBoostClassifier": read_adaboost,
    "BaseGradientBoosting": read_gradient_boosting,
    "BaseHistGradientBoosting": read_histogram_boosting,
}
