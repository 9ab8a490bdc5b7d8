"""Small random trees with tests of every kind, and slow obvious answers about them."""

import functools
import itertools
import math
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

import dtbdd
from dtbdd.space.features import Schema
from dtbdd.testing.building import as_text
from dtbdd.testing.sketches import Condition, attributes, cases, subsets
from dtbdd.testing.strategies import sketches
from dtbdd.trees.nodes import Nodes

VALUES = {"p": [0, 1], "q": [0, 1], "x": [0, 1, 2, 3], "c": ["a", "b", "d", "unseen"]}
BOOLEAN = [attributes("p"), attributes("q")]
# One test per threshold, since VALUES has no value that lies on one.
NUMERIC = [[Condition("x", *test)] for test in (("<=", 0.5), (">", 1.5), ("<", 2.5))]
NOMINAL = [subsets("c", "abd"), cases("c", "abd")] * 2
MIXED = BOOLEAN + NUMERIC + NOMINAL


def texts(shapes=MIXED, depth=4):
    return sketches(shapes, (0, 1, 0, 1, 2), depth).map(as_text)


@st.composite
def trees(draw, shapes=MIXED, depth=4):
    """A tree in which x may be NaN, with each split sending it a way of its own."""
    tree = dtbdd.parse(draw(texts(shapes, depth)))
    if "x" not in tree.feature_names or not draw(st.booleans()):
        return tree
    x = tree.schema.index["x"]
    nodes = [
        node if isinstance(node, int) or node.feature != x else node._replace(missing=draw(st.booleans()))
        for node in tree.nodes.tolist()
    ]
    schema = Schema(tuple(replace(f, missing=f.name == "x") for f in tree.schema.features))
    return replace(tree, schema=schema, nodes=Nodes.of(nodes))


def table(model, nan=None):
    """The model's label at every kind of input, with an axis per entry of VALUES."""
    nan = any(f.missing for f in model.schema.features) if nan is None else nan
    values = {**VALUES, "x": VALUES["x"] + [math.nan] * nan}
    rows = [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]
    return np.array(model.predict(rows)).reshape([len(column) for column in values.values()])


def _partitions(items):
    if not items:
        yield []
        return
    for rest in _partitions(items[1:]):
        yield [items[:1], *rest]
        for i, block in enumerate(rest):
            yield [*rest[:i], items[:1] + block, *rest[i + 1 :]]


def smallest_size(labels):
    """The fewest splits for a `table`, by trying every split of every box."""

    def splits(axis, cells):
        if axis != 2:
            return [blocks for blocks in _partitions(cells) if len(blocks) > 1]
        sides = [{*range(cut), *nan} for cut in range(1, 5) for nan in ((), (4,))]
        pairs = [[tuple(c for c in cells if (c in side) == way) for way in (True, False)] for side in sides]
        return [pair for pair in pairs if all(pair)]

    @functools.cache
    def size(box):
        if len(set(labels[np.ix_(*box)].flat)) == 1:
            return 0
        return 1 + min(
            sum(size((*box[:axis], block, *box[axis + 1 :])) for block in blocks)
            for axis, cells in enumerate(box)
            for blocks in splits(axis, cells)
        )

    return size(tuple(tuple(range(width)) for width in labels.shape))
