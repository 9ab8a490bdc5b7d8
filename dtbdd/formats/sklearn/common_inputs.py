"""One schema for the models inside a wrapper, whose scalers and encoders were fitted on different rows."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import TypeVar

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.space.features import Feature, Kind, Schema
from dtbdd.space.floats import widen
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.space.values import Value, ValueSet, before_cast, spell
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import Nodes
from dtbdd.trees.nones import ways_of_none

_M = TypeVar("_M", bound=Model)


def common_inputs(members: Sequence[Model], wrapper: str) -> tuple[Schema, list[Nodes]]:
    """A schema that takes what all `members` take, and each one's trees over it."""
    schemas = [member.schema for member in members]
    if any(schema.combinations for schema in schemas):
        raise UnsupportedError(
            f"{wrapper} around several CatBoost models with counters of several columns is not modelled; "
            "train with max_ctr_complexity=1"
        )
    if len({(s.names, s.naming, s.unowned, s.lookup, s.frame_codes) for s in schemas}) > 1:
        raise UnsupportedError(f"the models inside this {wrapper} read different columns, which is not modelled")
    ways_of_none(stage for member in members for stage in member.stages)  # Raises if they do not agree.
    features = tuple(_common(own, wrapper) for own in zip(*(schema.features for schema in schemas), strict=True))
    return replace(schemas[0], features=features), [_recoded(member, features) for member in members]


def _common(features: Sequence[Feature], wrapper: str) -> Feature:
    features = [feature for feature in features if not feature.unused] or features
    first = features[0]
    rejected = [feature.rejects for feature in features if feature.rejects is not None]
    taken = {flag: all(getattr(feature, flag) for feature in features) for flag in ("missing", "infinite")}
    common = replace(first, missing=taken["missing"], infinite=taken["infinite"])
    common = replace(common, rejects=reduce(operator.or_, rejected) if rejected else None)
    if all(map(_is_list, features)) and len({(feature.categories, feature.unseen) for feature in features}) > 1:
        listed = {key: value for feature in features for key, value in _by_identity(feature)}.values()
        categories = tuple(value for value in listed if all(each.code_of(value) is not None for each in features))
        unseen = None if any(feature.unseen is None for feature in features) else -1.0
        common = replace(common, categories=categories, unseen=unseen)
        features = [replace(feature, categories=categories, unseen=unseen) for feature in features]
    for feature in features:
        if replace(feature, missing=common.missing, infinite=common.infinite, rejects=common.rejects) != common:
            raise UnsupportedError(
                f"the models inside this {wrapper} take {spell(first.name)} in different ways, which is not modelled"
            )
    return common


def _is_list(feature: Feature) -> bool:
    """A hashed one may be empty, where a fold has no use for the column."""
    listed = bool(feature.categories) if type(feature) is Feature else feature.categories is not None
    return listed and feature.kind is Kind.NOMINAL and not feature.coded


def _by_identity(feature: Feature) -> Iterable[tuple[Value, Value]]:
    """Each category, after its hash if the model goes by that."""
    categories = feature.categories or ()
    return zip(feature.identities.tolist() or categories, categories, strict=True)


def _recoded(member: Model, features: Sequence[Feature]) -> Nodes:
    codes: dict[int, dict[float, float | None]] = {}  # Per feature, from a common code to the member's own.
    for at, (own, common) in enumerate(zip(member.schema.features, features, strict=True)):
        if not own.unused and (own.categories, own.unseen) != (common.categories, common.unseen):
            codes[at] = {code: own.code_of(value) for value, code in common.codes.items()} | {-1: own.unseen}
    if not codes:
        return member.nodes

    def recoded(split: Split) -> Split:
        if split.feature not in codes:
            return split
        passing = split.passing
        members = ValueSet.points(
            new for new, old in codes[split.feature].items() if old is not None and old in passing
        )
        return Split(max(split.op, Op.IN), split.feature, members=members, missing=split.missing)

    splits = member.nodes.splits
    return Nodes(Splits.of(recoded(splits[row]) for row in range(len(splits))), member.nodes.split)


def without_casts(model: _M, columns: Sequence[int]) -> _M:
    """The same model, with tests on float64 in place of a cast to float32 in these columns."""
    features = list(model.schema.features)
    columns = [at for at in columns if features[at].float32 and features[at].categories is None]
    if not columns:
        return model
    if model.schema.combinations:
        raise UnsupportedError("CatBoost's counters of several columns beside another library are not modelled")
    for at in columns:
        feature = replace(features[at], float32=False, rejects=None)
        rejects = ValueSet(feature.accepted.intervals) & ~before_cast(features[at].accepted)
        features[at] = replace(feature, rejects=rejects or None)
    splits = model.nodes.splits
    cast = np.isin(splits.feature, columns)
    compared, listed = cast & (splits.op < Op.IN), cast & (splits.op >= Op.IN)
    op = np.where(compared, np.where(splits.op <= Op.LT, Op.LE, Op.GT), splits.op)
    threshold = np.where(compared, widen(splits.bounds), splits.threshold)
    threshold[listed] += len(splits.sets)
    sets = (*splits.sets, *map(before_cast, splits.sets)) if listed.any() else splits.sets
    nodes = Nodes(Splits(op, splits.feature, threshold, splits.missing, sets), model.nodes.split)
    return replace(model, schema=replace(model.schema, features=tuple(features)), nodes=nodes)
