"""Small changes to a loaded vote or sum, of the kinds that compressing or patching a model makes."""

from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.splits import Splits
from dtbdd.trees.nodes import LEAF, Nodes
from ensembles import Additive, Majority

Ensemble = Additive | Majority


def in_float16(model: Additive) -> Additive:
    return replace(model, values=model.values.astype(np.float16).astype(np.float64))


def rounded(model: Additive, decimals: int) -> Additive:
    return replace(model, values=model.values.round(decimals))


def nudged(model: Ensemble, seed: int) -> Ensemble:
    """One deep threshold is 1% larger."""
    nodes, node = model.nodes, _deep_node(model.nodes, seed)
    old = nodes.splits[nodes.split[node]]
    split = nodes.split.copy()
    split[node] = len(nodes.splits)
    splits = Splits.join([nodes.splits, Splits.of([old._replace(threshold=old.threshold * 1.01)])])
    return _rebuilt(model, Nodes(splits, split), np.arange(len(nodes)))


def pruned(model: Ensemble, seed: int) -> Ensemble:
    """One deep subtree gives way to its last leaf."""
    nodes = model.nodes
    last = node = _deep_node(nodes, seed)
    while nodes.split[last] != LEAF:
        last = nodes.no[last]
    kept = np.delete(np.arange(len(nodes)), slice(node, last))
    return _rebuilt(model, Nodes(nodes.splits, nodes.split[kept]), kept)


def dropped(model: Ensemble, tree: int) -> Ensemble:
    nodes = model.nodes
    kept = np.delete(np.arange(len(nodes)), nodes.span(tree % len(nodes.roots)))
    return _rebuilt(model, Nodes(nodes.splits, nodes.split[kept]), kept)


def _deep_node(nodes: Nodes, seed: int) -> int:
    """A split among the deepest quarter of a random tree's."""
    generator = np.random.default_rng(seed)
    span = nodes.span(generator.choice(np.flatnonzero(nodes.split[nodes.roots] >= 0)))
    inner = span.start + np.flatnonzero(nodes.split[span] >= 0)
    depths = nodes.depths()[inner]
    return int(generator.choice(inner[depths >= np.quantile(depths, 0.75)]))


def _rebuilt(model: Ensemble, nodes: Nodes, kept: Array) -> Any:
    """`kept` has the old place of each of the new `nodes`."""
    if isinstance(model, Majority):
        fields = {"schema": model.schema, "classes": model.classes, "indexed": model.indexed}
        return Majority.from_arrays(model.label[kept], nodes=nodes, **fields)
    trees = np.searchsorted(model.nodes.roots, kept[nodes.roots], side="right") - 1
    return replace(model, nodes=nodes, values=model.values[kept], first_output=model.first_output[trees])
