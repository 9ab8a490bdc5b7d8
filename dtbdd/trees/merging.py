"""Put trees that were made apart on one list of features, so that they can be members of one model."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dtbdd.errors import ScopeError
from dtbdd.space.categories import refuse_unlike_lists
from dtbdd.space.features import Feature, Kind, Lookup, Naming, Schema, in_column_order, joined
from dtbdd.space.floats import step64, widen
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.space.values import ValueSet, spell, value_order
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import Nodes


def merge(models: Sequence[Model]) -> tuple[Schema, list[Nodes]]:
    """One schema for all `models`, matched by name, and each one's nodes rewritten for it, node for node."""
    for model in models:
        model.refuse_silence("a combination of trees")
    first = models[0].schema
    if all(model.schema is first or model.schema == first for model in models):
        return first, [model.nodes for model in models]
    refuse_unlike_lists([model.schema for model in models])
    fixed = [model.schema for model in models if model.schema.naming is not Naming.FREE]
    if any(set(schema.names) != set(fixed[0].names) for schema in fixed):
        raise ScopeError("the trees were fitted on different columns; fit them on the same ones, under the same names")
    if any(schema.lookup is Lookup.POSITION for schema in fixed) and len({schema.names for schema in fixed}) > 1:
        raise ScopeError("the trees have their columns in different orders, and one's library ignores their names")
    versions: dict[str, dict[Feature, None]] = {name: {} for name in (fixed[0].names if fixed else ())}
    for model in models:
        for feature in model.schema.features:
            versions.setdefault(feature.name, {})[feature] = None
    names = list(versions)
    naming = fixed[0].naming if fixed and len(names) == len(fixed[0].names) else Naming.FREE
    if naming is Naming.FREE:
        names = in_column_order(names)
    schema = Schema(tuple(_common(list(versions[name])) for name in names), naming)
    return schema, [rewrite(model, schema) for model in models]


def _common(versions: list[Feature]) -> Feature:
    if len(versions) == 1:
        return versions[0]
    common = joined(versions, before=Kind.NUMERIC)
    name, categories = common.name, {value for feature in versions for value in feature.codes}
    if common.categories is not None:
        closed = [set(feature.codes) for feature in versions if feature.unseen is None]
        rejected = categories - categories.intersection(*closed)
        if rejected and any(feature.unseen is None and feature.coded for feature in versions):
            value = spell(min(rejected, key=value_order))
            raise ScopeError(f"one tree knows {spell(name)} = {value}, which another rejects or misreads")
        ordered = tuple(sorted(categories.intersection(*closed), key=value_order))
        return replace(common, float32=False, categories=ordered, unseen=None if closed else -1.0)
    if any(isinstance(value, str) for value in categories):
        raise ScopeError(f"{spell(name)} has words as values in one tree and numbers in another")
    return common


def rewrite(model: Model, schema: Schema) -> Nodes:
    """The model's nodes for `schema`, which has all its names, and may drop casts or list other categories."""
    features, splits = model.schema.features, model.nodes.splits
    position = np.array([schema.index[feature.name] for feature in features], dtype=np.int32)
    targets = [schema.features[index] for index in position]
    if all(
        (f.float32, f.categories, f.unseen) == (t.float32, t.categories, t.unseen)
        for f, t in zip(features, targets, strict=True)
    ):
        return Nodes(replace(splits, feature=position[splits.feature]), model.nodes.split)
    rows = (splits[row] for row in range(len(splits)))
    translated = (
        _translate(s, features[s.feature], targets[s.feature])._replace(feature=position[s.feature]) for s in rows
    )
    return Nodes(Splits.of(translated), model.nodes.split)


def _translate(split: Split, old: Feature, new: Feature) -> Split:
    if old.categories is not None:
        passing = split.passing
        unseen_passes = old.unseen is not None and old.unseen in passing
        if new.categories is not None:
            codes = [(code, old.code_of(value)) for code, value in enumerate(new.categories)]
            inside = [code for code, former in codes if former is not None and former in passing]
            members = ValueSet.points(inside + ([-1] if unseen_passes else []))
        else:
            odd = ValueSet.points(float(v) for v, code in old.codes.items() if (code in passing) != unseen_passes)
            members = ValueSet((~odd if unseen_passes else odd).intervals)
        return split._replace(op=max(split.op, Op.IN), threshold=0.0, members=members)
    if not old.float32 or new.float32 or split.op is Op.TRUE:
        return split
    if split.members is not None:
        lows, highs = np.array(split.members.intervals).reshape(-1, 2).T
        return split._replace(members=ValueSet.of(zip(-widen(-lows), widen(highs), strict=True)))
    if split.op in (Op.LE, Op.GT):
        return split._replace(threshold=float(widen(split.threshold)))
    if split.threshold == -math.inf:
        return split
    return split._replace(threshold=float(step64(widen(step64(split.threshold, -math.inf)), math.inf)))
