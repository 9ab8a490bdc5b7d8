"""The mean of several models' outputs: a soft vote, a bag, or the models of K folds. Each member becomes a fold."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.formats.front import NUMBERS, UNUSED, Origin, pull_back
from dtbdd.formats.sklearn.common_inputs import without_casts
from dtbdd.formats.sklearn.integers import past_float32
from dtbdd.formats.sklearn.joining import as_sum, side_by_side
from dtbdd.formats.sklearn.trees import changed, classes_of, kinds_of
from dtbdd.space.features import Lookup, Naming, Schema
from dtbdd.space.values import Value
from dtbdd.trees.model import Model
from ensembles.additive import Additive
from ensembles.arithmetic import Arithmetic
from ensembles.links import Link
from ensembles.steps import Step, Steps

_BOOSTERS = "XGBoost", "LightGBM", "CatBoost"
Member = tuple[Additive, tuple[Steps, ...]]  # A sum, and the steps of each of its folds.


def read_mean(estimator: Any, load: Callable[[Any], Model]) -> Additive:
    kinds = kinds_of(estimator)
    if "FoldMean" in kinds:
        return fold_mean([load(member) for member in estimator.estimators_])
    return _read_bag(estimator, load) if "BaseBagging" in kinds else _read_vote(estimator, load)


def fold_mean(models: Sequence[Model]) -> Additive:
    if len({model.classes for model in models}) > 1:
        raise UsageError("the models of a mean must have the same classes in the same order, or none")
    return replace(mean_of(models, "mean", models[0].classes), indexed=all(model.indexed for model in models))


def _read_vote(estimator: Any, load: Callable[[Any], Model]) -> Additive:
    if getattr(estimator, "voting", "soft") != "soft":
        raise UnsupportedError("a hard VotingClassifier is not modelled unless its members are single trees")
    members, classes = [load(member) for member in estimator.estimators_], classes_of(estimator)
    _check_positions(estimator, members, classes)
    return mean_of(members, type(estimator).__name__, classes, estimator._weights_not_none)


def _read_bag(estimator: Any, load: Callable[[Any], Model]) -> Additive:
    if estimator.n_estimators != len(estimator.estimators_):
        raise changed(estimator, "n_estimators is not the number of its members")
    pairs = zip(estimator.estimators_, estimator.estimators_features_, strict=True)
    members, classes = (
        [_on_columns(load(own), columns.tolist(), estimator) for own, columns in pairs],
        classes_of(estimator),
    )
    _check_positions(estimator, members, classes)
    return mean_of(members, type(estimator).__name__, classes, adds_in_float64=classes is not None)


def _check_positions(estimator: Any, members: Sequence[Model], classes: tuple[Value, ...] | None) -> None:
    positions = None if classes is None else tuple(range(len(classes)))
    if any(member.classes != positions for member in members):
        raise UnsupportedError(f"a member of {type(estimator).__name__} that lacks some classes is not modelled")


def _on_columns(member: Model, columns: list[int], bag: Any) -> Model:
    """A bag hands each member an array of some of its columns."""
    names, width = getattr(bag, "feature_names_in_", None), bag.n_features_in_
    features = member.schema.features
    if member.library == "LightGBM" and past_float32(member.nodes.splits).any():
        raise UnsupportedError(
            f"{type(bag).__name__} of LightGBM with thresholds past 2^24 is not modelled; "
            "it casts a frame of int64 to float32, and one of float64 not"
        )
    if columns == list(range(width)) and not any(feature.coded for feature in features):
        schema = replace(Schema.of_library(names, features), combinations=member.schema.combinations)
        return replace(member, schema=schema, handed_on=frozenset())
    if any(feature.categories is not None for feature in features):
        raise UnsupportedError(f"{type(bag).__name__} of models with categories is not modelled in this form")
    raw = Schema.of_library(names, [NUMBERS if at in columns else UNUSED for at in range(width)])
    return pull_back(replace(member, handed_on=frozenset()), raw, [Origin(at) for at in columns])


def mean_of(
    models: Sequence[Model],
    name: str,
    classes: tuple[Value, ...] | None,
    weights: Sequence[float] | None = None,
    adds_in_float64: bool = False,
) -> Additive:
    """The mean of the outputs after each model's link. With `classes` those are probabilities, and the largest wins."""
    for model in models:
        _check_member(model, name, classes is not None)
    sums = _on_one_table([as_sum(model, name) for model in models], name)
    members = [(own, _folds(own)) for own in sums]
    if len({len(own.base) // len(folds) for own, folds in members}) > 1:
        members = [_of_second_class(member, name, classes) for member in members]
    if len({_kind(own) for own, _ in members}) > 1:
        members = _of_one_kind(members)
    folds = []
    in_float32 = not adds_in_float64 and all(own.arithmetic.gives_float32 for own in sums)
    for (own, own_folds), factor in zip(members, _factors(members, weights, name, classes), strict=True):
        for steps in own_folds:
            width = Link(name, folds=(steps,)).width_after(len(own.base) // len(own_folds))
            if classes is not None and width == 1:
                float32 = steps[-1].float32 if steps else own.arithmetic.gives_float32
                steps, width = (*steps, Step("complement", (), float32)), 2
            if weights is not None or factor != 1:
                steps = (*steps, Step.of("multiply", [factor] * width))
            elif not steps or (steps[-1].float32 and not in_float32):
                steps = (*steps, Step("identity", (), in_float32))
            folds.append(steps)
    total, link = side_by_side([own for own, _ in members], name), Link(name, folds=tuple(folds))
    rule = None if classes is None else link.larger_output(len(total.base), total.arithmetic.gives_float32)
    source = " and ".join(dict.fromkeys(model.source for model in models))
    return replace(total, link=link, classes=classes, rule=rule, opposite=False, keys=None, source=source)


def _check_member(model: Model, name: str, classifies: bool) -> None:
    if model.silent is not None:
        raise UnsupportedError(f"{name} of a model that gives no prediction for some inputs is not modelled")
    if classifies and isinstance(model, Additive):
        is_raw = model.link.name == "identity" and model.library in _BOOSTERS
        if is_raw or model.opposite or model.link.name in ("step", "argmax") or model.keys not in (None, model.classes):
            raise UnsupportedError(f"{name} of a classifier that gives no probabilities is not modelled")


def _folds(model: Additive) -> tuple[Steps, ...]:
    return model.link.as_folds(len(model.base), model.arithmetic.gives_float32)


def _kind(model: Additive) -> tuple[object, ...]:
    own = model.arithmetic
    return own.float32, own.in_float64, own.base_first, own.output32, model.values.shape[1], model.scale, model.divisor


def _on_one_table(models: list[Additive], name: str) -> list[Additive]:
    """All get the same table, though each library has its own way to name the columns, look them up and cast them."""
    schemas = [model.schema for model in models]
    named = [schema for schema in schemas if schema.naming is not Naming.POSITIONS] or schemas
    spelt = {tuple(re.sub(r"\s", "_", own) for own in schema.names) for schema in named}  # As LightGBM stores them.
    if len(spelt) > 1 or len({len(schema.features) for schema in schemas}) > 1:
        raise UnsupportedError(f"the models inside this {name} read different columns, which is not modelled")
    first, lookups = min(named, key=lambda schema: "".join(schema.names).count("_")), {s.lookup for s in schemas}
    lookup = next(way for way in (Lookup.CHECKED, Lookup.POSITION, Lookup.NAME) if way in lookups)
    shared: dict[str, Any] = {
        "naming": first.naming,
        "lookup": lookup,
        "frame_codes": any(own.frame_codes for own in schemas),
    }
    columns = [[f for f in own if not f.unused] for own in zip(*(schema.features for schema in schemas), strict=True)]
    mixed = [at for at, own in enumerate(columns) if len({feature.float32 for feature in own}) > 1]
    signs = [own[0].monotone if len({feature.monotone for feature in own}) == 1 else 0 for own in columns]
    aligned = []
    for model in (without_casts(model, mixed) for model in models):
        own = zip(model.schema.features, first.names, signs, strict=True)
        features = tuple(replace(feature, name=column, monotone=sign) for feature, column, sign in own)
        aligned.append(replace(model, schema=replace(model.schema, features=features, **shared)))
    return aligned


def _of_second_class(member: Member, name: str, classes: tuple[Value, ...] | None) -> Member:
    """Of two classes a booster has one score and a forest has two, and folds must be equally wide."""
    model, folds = member
    if len(model.base) == len(folds):
        return member
    if len(classes or ()) != 2 or folds != ((),) or model.values.shape[1] != 2 or model.arithmetic.addends is not None:
        raise UnsupportedError(f"{name} of models with unequal numbers of scores is not modelled")
    return replace(model, values=model.values[:, 1:], base=model.base[1:]), folds


def _of_one_kind(members: list[Member]) -> list[Member]:
    """Plain sums of equally wide leaves. What each model does to its sum becomes the first steps of its folds."""
    width, plain = max(model.values.shape[1] for model, _ in members), []
    for model, folds in members:
        arithmetic, count = model.arithmetic, len(model.base) // len(folds)
        last = np.zeros_like(model.base) if arithmetic.base_first else model.base
        longer = []
        for steps, base in zip(folds, np.split(last, len(folds)), strict=True):
            first = [Step.of("multiply", [model.scale] * count, arithmetic.float32)] if model.scale != 1 else []
            if model.divisor != 1:
                first.append(Step.of("divide", [model.divisor] * count, arithmetic.float32))
            if base.any():
                first.append(Step.of("add", base, arithmetic.float32))
            if arithmetic.output32:
                first.append(Step("identity", (), True))
            longer.append((*first, *steps))
        start = np.minimum(model.first_output, len(model.base) - width)
        addends = None if arithmetic.addends is None else _widened(model, arithmetic.addends, start, width)
        summed = replace(
            model,
            values=_widened(model, model.values, start, width),
            first_output=start,
            base=model.base - last,
            scale=1.0,
            divisor=1.0,
            link=Link(),
            arithmetic=Arithmetic(arithmetic.float32, True, False, arithmetic.groups, addends, arithmetic.in_float64),
        )
        plain.append((summed, tuple(longer)))
    return plain


def _widened(model: Additive, values: Any, start: Any, width: int) -> Any:
    """`values` in rows of `width`, which for each tree begin at the output `start`."""
    shift = np.repeat(model.first_output - start, np.diff(model.nodes.roots, append=len(model.nodes)))
    wide = np.zeros((len(values), width))
    np.put_along_axis(wide, shift[:, None] + np.arange(values.shape[1]), values, axis=1)
    return wide


def _factors(
    members: list[Member], weights: Sequence[float] | None, name: str, classes: tuple[Value, ...] | None
) -> list[float]:
    """What each member's folds are multiplied by, so that the plain mean of all folds is the weighted one."""
    counts = np.array([len(folds) for _, folds in members])
    given = np.ones(len(members)) if weights is None else np.array(weights, np.float64)
    if len(given) != len(members) or (given < 0).any() or not given.sum() > 0:
        raise UnsupportedError(f"{name} without a weight of zero or more for each member is not modelled")
    scale = counts.sum() / given.sum()
    counts_votes = all(step.name == "divide" for _, folds in members for steps in folds for step in steps)
    if classes is not None and counts_votes and np.frexp(scale)[0] != 0.5:
        raise UnsupportedError(
            f"in a weighted {name} of forests alone, rounding decides the ties, which is not modelled"
        )
    return list((given / counts * counts.sum() / given.sum()).tolist())
