"""Fitted scikit-learn estimators: which are read, and the ensembles that average or vote."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.errors import Error, InputError, UnsupportedError
from dtbdd.formats.sklearn import wrappers
from dtbdd.formats.sklearn.boosting import read_adaboost, read_gradient_boosting, read_histogram_boosting
from dtbdd.formats.sklearn.holders import has_transformers
from dtbdd.formats.sklearn.pipelines import read_pipeline
from dtbdd.formats.sklearn.trees import (
    accepts_nan,
    changed,
    classes_of,
    describe,
    is_before_1_4,
    kinds_of,
    read_members,
    read_tree,
)
from dtbdd.formats.source import Source
from dtbdd.space.arrays import Array
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import Nodes
from ensembles.additive import Additive
from ensembles.links import LabelRule
from ensembles.majority import Majority


def unwrap(source: Source) -> Source | None:
    """The estimator that a search, a frozen estimator or a pipeline without transformers passes its rows to."""
    estimator, kinds = source.thing, kinds_of(source.thing)
    if "Pipeline" in kinds and estimator.steps:
        return None if has_transformers(estimator) else replace(source, thing=estimator.steps[-1][1])
    if "ReadModel" in kinds:
        return replace(source, thing=estimator.model)
    if "BaseSearchCV" in kinds:
        if not hasattr(estimator, "best_estimator_"):
            raise InputError(f"this {type(estimator).__name__} is not fitted, or was fitted with refit=False")
        return replace(source, thing=estimator.best_estimator_)
    return replace(source, thing=estimator.estimator) if "FrozenEstimator" in kinds else None


def read(source: Source) -> Model:
    """A `Tree` for a single tree, a `Majority` for a hard vote with equal weights, and otherwise an `Additive`."""
    estimator, name, kinds = source.thing, type(source.thing).__name__, kinds_of(source.thing)
    if wrappers.is_wrapper(estimator):
        return wrappers.read(source)
    if "Pipeline" in kinds and estimator.steps:
        return read_pipeline(source)
    if "AdaBoostRegressor" in kinds:
        raise UnsupportedError("AdaBoostRegressor's weighted median is not modelled")
    kind = next((kind for kind in kinds if kind in _READERS), None)
    if kind is None:
        raise UnsupportedError(
            f"{name} is not modelled; of scikit-learn, dtbdd reads decision trees, forests, gradient boosting, "
            "AdaBoostClassifier of trees, and votes, bags, calibrators, cut-offs and target wrappers around them"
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


def _read_forest(estimator: Any) -> Additive:
    members = estimator.estimators_
    nodes, values = read_members(estimator, members, classes_of(estimator) is not None)
    # The first tree decides on NaN for all. Forests take it from 1.4 on.
    fields = describe(estimator, accepts_nan(members[0]) and not is_before_1_4(members[0]))
    _check_widths(estimator, members, len(fields["classes"] or ()) or estimator.n_outputs_)
    return _sum(nodes, values, fields, divisor=len(members))


def _read_bagging(estimator: Any) -> Additive:
    """`predict` takes the first `n_estimators` members and divides by that number, however many there are."""
    count, classes = estimator.n_estimators, classes_of(estimator)
    used = max(min(count, len(estimator.estimators_), len(estimator.estimators_features_)), 0)
    members = estimator.estimators_[:used]
    nodes, values = read_members(estimator, members, classes is not None, estimator.estimators_features_[:used])
    if classes is None:
        _check_widths(estimator, members, values.shape[1])
    elif any(len(member.classes_) != len(classes) for member in members):  # A sample may have missed some classes.
        fractions, values = values, np.zeros((len(nodes), len(classes)))
        for tree, member in enumerate(members):
            span, known = nodes.span(tree), len(member.classes_)
            places = slice(None) if known == len(classes) else _positions(estimator, member, len(classes))
            values[span, places] = fractions[span, :known]
    fields = describe(estimator, all(map(accepts_nan, members)))
    if count != len(estimator.estimators_):
        fields["notes"] = (f"has {len(estimator.estimators_)} trees, but predicts as if it had {count} (n_estimators)",)
    return _sum(nodes, values, fields, divisor=count)


def _read_voting(estimator: Any) -> Model:
    members, classes = estimator.estimators_, classes_of(estimator)
    nodes, values = read_members(estimator, members, classes is not None)
    fields = describe(estimator, all(map(accepts_nan, members)), _naming_member(estimator))
    given = estimator._weights_not_none
    weights = np.ones(len(members)) if given is None else np.array(given, dtype=np.float64)
    if len(weights) != len(members):
        raise changed(estimator, f"it has {len(weights)} weights for {len(members)} members")
    weight = np.repeat(weights, np.diff([*nodes.roots, len(nodes)]))[:, None]
    if classes is None or estimator.voting == "soft":
        _check_widths(estimator, members, len(classes or ()) or 1)
        return _sum(nodes, values * weight, fields, divisor=float(weights.sum()))
    if (weights < 0).any():
        raise UnsupportedError("a hard vote with negative weights is not modelled")
    label = values.argmax(axis=1)
    for tree, member in enumerate(members):
        span = nodes.span(tree)
        label[span] = _positions(estimator, member, len(classes))[label[span]]
    if weights.min() == weights.max() > 0:
        return Majority.from_arrays(label, nodes=nodes, **fields)
    return _sum(nodes, np.where(label[:, None] == np.arange(len(classes)), weight, 0.0), fields, labels_only=True)


def _naming_member(estimator: Any) -> Any:
    """A vote hands its rows on unchecked, so it is the members' column names that count."""
    named = [member for member in estimator.estimators_ if hasattr(member, "feature_names_in_")]
    if len({tuple(member.feature_names_in_) for member in named}) > 1:
        raise changed(estimator, "its members were fitted on other columns, or on another order of them")
    return (named or estimator.estimators_)[0]


def _positions(estimator: Any, member: Any, classes: int) -> Array:
    """A member's labels, which the ensemble takes for positions among its own classes."""
    labels = np.asarray(member.classes_)
    if labels.dtype.kind not in "iu" or not 0 <= labels.min() <= labels.max() < classes:
        raise changed(estimator, f"it takes its members' labels for the positions 0 to {classes - 1}, but they are not")
    return labels


def _check_widths(estimator: Any, members: Sequence[Any], width: int) -> None:
    if any(member.tree_.n_outputs * member.tree_.max_n_classes != width for member in members):
        raise changed(estimator, "a member has another number of classes or targets than the whole")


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
    "ForestClassifier": _read_forest,
    "ForestRegressor": _read_forest,
    "BaggingClassifier": _read_bagging,
    "BaggingRegressor": _read_bagging,
    "VotingClassifier": _read_voting,
    "VotingRegressor": _read_voting,
    "AdaBoostClassifier": read_adaboost,
    "BaseGradientBoosting": read_gradient_boosting,
    "BaseHistGradientBoosting": read_histogram_boosting,
}
