"""Models in the `.dt` notation, where it can say them."""

from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Op
from dtbdd.space.values import spell
from dtbdd.trees.merging import rewrite
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import Nodes
from dtbdd.trees.printing import listed
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.formats.catboost_hash import HashedFeature, is_made_up
from ensembles.majority import Majority

_USE_SNAPSHOT = "write a .json snapshot"


def to_notation(model: Model, on: str = "all", missing: bool = True) -> str:
    """Text that means the same as `model` on finite float64 inputs."""
    model.refuse_silence("the notation")
    if isinstance(model, Additive):
        model = _single_tree(model)
    assert isinstance(model, Tree | Majority)
    _refuse_losses(model, on, missing)
    schema = Schema(tuple(map(_plain_feature, model.schema.features)))
    nodes = rewrite(model, schema)
    _refuse_unlisted_cases(schema, nodes)
    if isinstance(model, Majority):
        return (
            f"{Majority.from_arrays(model.label, model.weights, schema=schema, nodes=nodes, classes=model.classes)}\n"
        )
    return f"{replace(model, schema=schema, nodes=nodes)}\n"


def _single_tree(model: Additive) -> Tree:
    if len(model.nodes.roots) != 1:
        raise UnsupportedError(f"the notation cannot say a sum of {len(model.nodes.roots):,} trees; {_USE_SNAPSHOT}")
    every_node = np.arange(len(model.nodes))[None]
    tree: dict[str, Any] = {"schema": model.schema, "nodes": model.nodes, "classes": model.classes}
    if model.classes is None:
        return Tree(values=model.values_at(every_node), **tree)
    # The scores stand in for those that would be lost; the notation never writes them.
    scores = None if model.labels_only else np.zeros((len(model.nodes), len(model.classes)))
    return Tree(label=model.labels_at(every_node), values=scores, **tree)


def _refuse_losses(model: Model, on: str, missing: bool) -> None:
    if model.classes is None and model.outputs > 1:
        raise UnsupportedError(f"the notation cannot say {model.outputs} outputs per leaf; {_USE_SNAPSHOT}")
    tested = [model.schema.features[column] for column in np.unique(model.nodes.splits.feature)]
    for feature in tested:
        if isinstance(feature, HashedFeature) and any(map(is_made_up, feature.categories or ())):
            raise UnsupportedError(
                f"the notation cannot say the hashed values of {spell(feature.name)}; {_USE_SNAPSHOT}"
            )
    losses = {}
    if model.classes is not None and model.outputs and on != "label":
        losses["the classes' probabilities"] = "--on label"
    if missing and any(feature.missing for feature in tested):
        losses["where NaN goes"] = "--no-missing"
    if losses:
        raise UnsupportedError(
            f"the notation would lose {' and '.join(losses)}; "
            f"{_USE_SNAPSHOT}, or give that up with {' '.join(losses.values())}"
        )


def _plain_feature(feature: Feature) -> Feature:
    """`feature` as the notation reads it: without a cast, NaN or hashing."""
    return Feature(feature.name, feature.kind, categories=feature.categories)


def _refuse_unlisted_cases(schema: Schema, nodes: Nodes) -> None:
    for row in np.flatnonzero(nodes.splits.op >= Op.CASE).tolist():
        split = nodes.splits[row]
        feature = schema.features[split.feature]
        if not listed(feature, split.passing):
            raise UnsupportedError(f"the notation cannot list the cases of {spell(feature.name)}; {_USE_SNAPSHOT}")
