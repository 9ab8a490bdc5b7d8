"""Equivalent trees of different shapes. A sketch is a label, or (feature, threshold, at most, above)."""

import random
from typing import Any

import numpy as np

from dtbdd.space.features import Feature, Kind, Naming, Schema
from dtbdd.space.splits import Op, Splits
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.tree import Tree

FEATURES = 40
_LIFT_SHARE = 0.12


def random_pair(size: int, numeric: bool = False) -> tuple[Tree, Tree]:
    """A random clean tree of `size` splits, and a copy in which tests were lifted past their parents at all levels."""
    generator = random.Random(size)
    sketch = _grow(size, dict.fromkeys(range(FEATURES), (0.0, 1.0)), generator, numeric)
    schema = _schema(FEATURES, Kind.NUMERIC if numeric else Kind.BOOLEAN)
    return _tree(sketch, schema), _tree(_reshape(sketch, generator, lift=True), schema)


def reversed_conjunctions(size: int) -> tuple[Tree, Tree]:
    """p1 and ... and pn, tested in opposite orders: every leaf of one leaves much of the other open."""
    forward, backward = 1, 1
    for k in range(size):
        forward, backward = (size - 1 - k, 0.5, 0, forward), (k, 0.5, 0, backward)  # type: ignore[assignment]
    schema = _schema(size, Kind.BOOLEAN)
    return _tree(forward, schema), _tree(backward, schema)


def _schema(features: int, kind: Kind) -> Schema:
    return Schema(tuple(Feature(f"a{k}", kind) for k in range(features)), Naming.NAMES)


def _grow(size: int, ranges: dict[int, tuple[float, float]], generator: random.Random, numeric: bool) -> Any:
    if not size or not ranges:
        return generator.getrandbits(1)
    while (feature := generator.randrange(FEATURES)) not in ranges:
        pass
    low, high = ranges.pop(feature)
    threshold = low + (high - low) * generator.uniform(0.2, 0.8) if numeric else 0.5
    below = round((size - 1) * generator.uniform(0.3, 0.7))
    children = []
    for splits, bounds in (below, (low, threshold)), (size - 1 - below, (threshold, high)):
        if numeric:
            ranges[feature] = bounds
        children.append(_grow(splits, ranges, generator, numeric))
    ranges[feature] = low, high
    return feature, threshold, *children


def _strip(sketch: Any, feature: int, threshold: float, above: bool) -> Any:
    if isinstance(sketch, int):
        return sketch
    if sketch[0] == feature and (sketch[1] <= threshold if above else sketch[1] >= threshold):
        return _strip(sketch[2 + above], feature, threshold, above)
    return *sketch[:2], _strip(sketch[2], feature, threshold, above), _strip(sketch[3], feature, threshold, above)


def _reshape(sketch: Any, generator: random.Random, lift: bool = False) -> Any:
    if isinstance(sketch, int):
        return sketch
    test, children = sketch[:2], sketch[2:]
    if (lift or generator.random() < _LIFT_SHARE) and not isinstance(child := generator.choice(children), int):
        test, children = child[:2], [_strip(sketch, *child[:2], above) for above in (False, True)]
    return *test, _reshape(children[0], generator), _reshape(children[1], generator)


def _tree(sketch: Any, schema: Schema) -> Tree:
    feature, threshold, todo = [], [], [sketch]
    while todo:
        node = todo.pop()
        feature.append(~node if isinstance(node, int) else node[0])
        if not isinstance(node, int):
            threshold.append(node[1])
            todo += node[:1:-1] if schema.features[0].kind is Kind.NUMERIC else node[2:]
    features, count = np.array(feature), len(threshold)
    inner, numeric = features >= 0, schema.features[0].kind is Kind.NUMERIC
    op = np.full(count, Op.LE if numeric else Op.TRUE)
    splits = Splits(op, features[inner], np.array(threshold) * numeric, np.zeros(count))
    nodes = Nodes(splits, np.where(inner, np.cumsum(inner) - 1, LEAF))
    return Tree(schema=schema, nodes=nodes, classes=(False, True), label=~features)
