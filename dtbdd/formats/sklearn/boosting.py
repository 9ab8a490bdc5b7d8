"""scikit-learn's boosted models: AdaBoost and both kinds of gradient boosting."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.sklearn.trees import changed, constrained, describe, kinds_of, read_members
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Lookup, Naming, Schema
from dtbdd.space.splits import Op
from dtbdd.space.values import ValueSet, as_value
from dtbdd.trees.nodes import Nodes
from ensembles.additive import Additive
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule, Link

_LINKS = {
    "IdentityLink": Link(),
    "LogLink": Link("exp"),
    "LogitLink": Link("sigmoid"),
    "HalfLogitLink": Link("sigmoid", 2.0),
    "MultinomialLogit": Link("softmax"),
}


def read_adaboost(estimator: Any) -> Additive:
    if getattr(estimator, "algorithm", None) == "SAMME.R":
        raise UnsupportedError("AdaBoost's SAMME.R is not modelled; refit with a current scikit-learn")
    members, classes = estimator.estimators_[: len(estimator.estimator_weights_)], len(estimator.classes_)
    nodes, fractions = read_members(estimator, members, True)
    others = max(classes - 1, 1)
    values = np.empty((len(nodes), classes))
    for tree, (member, weight) in enumerate(zip(members, estimator.estimator_weights_, strict=False)):
        span = nodes.span(tree)
        chosen = member.classes_[fractions[span].argmax(axis=1), None] == estimator.classes_
        if classes == 2 and not chosen.any(axis=1).all():
            raise changed(estimator, "a member predicts a label that is not among its classes_")
        values[span] = np.where(chosen, weight if classes > 1 else 0.0, -1 / others * weight)
    binary = classes == 2  # Then the score is the second column minus the first, which is twice the second.
    return Additive(
        nodes=nodes,
        values=2 * values[:, 1:] if binary else values,
        first_output=np.zeros(len(members), np.int32),
        base=np.zeros(1 if binary else classes),
        divisor=float(estimator.estimator_weights_.sum()),
        link=Link("sigmoid") if binary else Link("softmax", 1 / others),
        rule=LabelRule(0.0 if binary else None),
        **describe(estimator, missing=False),
    )


def read_gradient_boosting(estimator: Any) -> Additive:
    start = estimator.init_
    constant = isinstance(start, str) or type(start).__name__ in ("DummyClassifier", "DummyRegressor")
    if not constant or getattr(start, "strategy", None) == "stratified":
        raise UnsupportedError(f"an init estimator ({type(start).__name__}) is not modelled; fit with the default init")
    nodes, values = read_members(estimator, estimator.estimators_.ravel(), False)
    base = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_), np.float32))[0]
    _check_rounds(estimator, estimator.estimators_, len(base))
    fields = describe(estimator, missing=False)
    # A raw score of exactly 0 gives the second class here, and the first everywhere else.
    return _boosted(estimator, nodes, estimator.learning_rate * values, base, math.nextafter(0, -1), fields)


def read_histogram_boosting(estimator: Any) -> Additive:
    features, columns = _histogram_features(estimator)
    _check_rounds(estimator, estimator._predictors, np.size(estimator._baseline_prediction))
    predictors = [predictor for iteration in estimator._predictors for predictor in iteration]
    table = np.concatenate([predictor.nodes for predictor in predictors])
    sizes = [len(predictor.nodes) for predictor in predictors]
    roots = np.cumsum([0, *sizes[:-1]])
    offset, tree = np.repeat(roots, sizes), np.repeat(np.arange(len(sizes)), sizes)
    leaf = table["is_leaf"] != 0
    by_set, threshold = (table["is_categorical"] != 0) & ~leaf, table["num_threshold"].copy()
    sets: dict[ValueSet, int] = {}
    for node in np.flatnonzero(by_set):
        words = predictors[tree[node]].raw_left_cat_bitsets[table["bitset_idx"][node]].astype("<u4")
        codes = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
        threshold[node] = sets.setdefault(ValueSet.points(codes.tolist()), len(sets))
    nodes, order = Nodes.from_links(
        leaf=leaf,
        yes=table["left"] + offset,
        no=table["right"] + offset,
        roots=roots,
        op=np.where(by_set, Op.IN, Op.LE),
        feature=columns[table["feature_idx"]],
        threshold=threshold,
        missing=table["missing_go_to_left"] != 0,
        sets=list(sets),
    )
    schema = Schema.of_library(getattr(estimator, "feature_names_in_", None), features)
    if estimator.is_categorical_ is not None and schema.naming is Naming.NAMES:
        schema = replace(schema, lookup=Lookup.NAME)  # Its encoder picks the columns.
    fields = describe(estimator, missing=True) | {"schema": constrained(schema, estimator)}
    return _boosted(estimator, nodes, table["value"][order, None], np.ravel(estimator._baseline_prediction), 0, fields)


def _check_rounds(estimator: Any, rounds: Any, outputs: int) -> None:
    if any(len(trees) != outputs for trees in rounds):
        raise changed(estimator, "a round does not have one tree per score")


def _histogram_features(estimator: Any) -> tuple[list[Feature], Array]:
    """The features, and the column behind each index that the trees use: these put the categorical ones first."""
    features = [Feature("", missing=True, infinite=True)] * estimator.n_features_in_
    if estimator.is_categorical_ is None:
        return features, np.arange(len(features))
    nominal = np.flatnonzero(estimator.is_categorical_)
    for column, listed in zip(nominal, estimator._preprocessor.named_transformers_["encoder"].categories_, strict=True):
        categories = tuple(as_value(value) for value in listed if value == value)
        features[column] = Feature("", Kind.NOMINAL, missing=True, categories=categories, unseen=math.nan)
    return features, np.concatenate([nominal, np.flatnonzero(~estimator.is_categorical_)])


def _boosted(estimator: Any, nodes: Nodes, values: Array, base: Array, cut: float, fields: dict[str, Any]) -> Additive:
    name = type(estimator._loss.link).__name__
    if name not in _LINKS:
        raise UnsupportedError(f"the loss's link function {name} is not modelled")
    if fields["classes"] is not None and len(fields["classes"]) < 2:
        raise UnsupportedError("a boosted classifier that was fitted on one class is not modelled")
    return Additive(
        nodes=nodes,
        values=values,
        first_output=np.arange(len(nodes.roots)) % len(base),
        base=base,
        link=Link() if "GradientBoostingRegressor" in kinds_of(estimator) else _LINKS[name],
        rule=None if fields["classes"] is None else LabelRule(cut if len(base) == 1 else None),
        arithmetic=Arithmetic(base_first=True),
        **fields,
    )
