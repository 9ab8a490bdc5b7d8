"""Many trees on one list of features, with their leaves' outputs in one numbering."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dtbdd import limits
from dtbdd.errors import ScopeError
from dtbdd.space.arrays import Array
from dtbdd.space.class_lists import class_numbers
from dtbdd.space.features import Schema
from dtbdd.trees.merging import merge
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, NO_ROUTE, Nodes, number_pairs, number_rows
from dtbdd.trees.tree import Tree


class Batch(NamedTuple):
    """One `Tree`, or a bare model that holds many; and per node, a position in its classes and a row of scores."""

    model: Model
    label: Array | None
    values: Array | None = None

    def tree(self, number: int) -> Tree:
        model = self.model
        if isinstance(model, Tree):
            return model
        assert self.label is not None
        nodes, label = model.nodes.tree(number), self.label[model.nodes.span(number)]
        return Tree(schema=model.schema, nodes=nodes, classes=model.classes, label=label, source=model.source)


class Collection:
    """`model` has all the trees of `batches`. Two of its leaves have one `outcome` if the `parts` are equal there."""

    def __init__(self, batches: Sequence[Batch], on: str) -> None:
        schema, parts = merge([batch.model for batch in batches])
        nodes = parts[0] if len(parts) == 1 else Nodes.join(parts)
        self.sizes = np.add.reduceat((nodes.split >= 0) & ~nodes.continues, nodes.roots, dtype=np.int64)
        self.parts, self.outcome = _outcomes(batches, on)
        dead_ends = nodes.split == NO_ROUTE
        if dead_ends.any():
            # Having no branch for a value that another tree lists is an outcome of its own.
            self.outcome = np.where(dead_ends, -1, self.outcome)
            schema, nodes = _closed(schema, nodes), Nodes(nodes.splits, np.maximum(nodes.split, LEAF))
        self.model = Model(schema=schema, nodes=nodes)


def _closed(schema: Schema, nodes: Nodes) -> Schema:
    """Without the values that no tree lists, for the features that some multiway split has no default for."""
    inner = np.flatnonzero(nodes.split >= 0)
    closed = set(nodes.splits.feature[nodes.split[inner[nodes.split[nodes.no[inner]] == NO_ROUTE]]].tolist())
    features = (replace(f, unseen=None) if at in closed else f for at, f in enumerate(schema.features))
    return replace(schema, features=tuple(features))


def _outcomes(batches: Sequence[Batch], on: str) -> tuple[tuple[str, ...], Array]:
    found: dict[str, Array] = {}
    if all(batch.model.classes is not None for batch in batches):
        models = [batch.model for batch in batches]
        are_ordered = all(model.has_class_order for model in models)  # Otherwise an index stands for no word.
        ranks = class_numbers([own.classes or () for own in models], [own.indexed and are_ordered for own in models])
        if on != "score":
            found["label"] = np.concatenate([rank[batch.label] for rank, batch in zip(ranks, batches, strict=True)])
        if on != "label" and all(batch.values is not None for batch in batches):
            found["score"] = _class_scores(batches, ranks)
    elif on != "label":
        found["score"] = _regression_values(batches)
    if not found:
        raise ScopeError(f"not all of the trees have {on}s")
    columns = list(found.values())
    return tuple(found), columns[0] if len(columns) == 1 else number_pairs(*columns)[0]


def _class_scores(batches: Sequence[Batch], ranks: Sequence[Array]) -> Array:
    """A class that a tree does not know has the score 0 there. Two classes reduce to the second."""
    classes, nodes = 1 + max(int(rank.max()) for rank in ranks), sum(len(batch.model.nodes) for batch in batches)
    limits.check(classes * nodes, limits.LEAF_VALUES, "leaf values")
    scores, start = np.zeros((nodes, classes)), 0
    for batch, rank in zip(batches, ranks, strict=True):
        scores[start : start + len(batch.model.nodes), rank] = batch.values
        start += len(batch.model.nodes)
    return number_rows(scores[:, 1:] if classes == 2 else scores)


def _regression_values(batches: Sequence[Batch]) -> Array:
    tables = []
    for model, label, values in batches:
        if model.classes is not None:
            if values is not None or any(isinstance(leaf, str) for leaf in model.classes):
                raise ScopeError("classifiers and regressors have no kind of output in common")
            values = np.array(model.classes, dtype=np.float64)[label, None]  # Numeric leaves count as scores.
        assert values is not None
        tables.append(values)
    if len(widths := sorted({table.shape[1] for table in tables})) > 1:
        raise ScopeError(f"some trees have {widths[0]} outputs and others {widths[-1]}")
    return number_rows(np.concatenate(tables))
