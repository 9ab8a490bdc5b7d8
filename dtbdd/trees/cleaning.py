"""Zantema's strip and clean, for tests of every kind: narrow what a feature can be, and drop the tests this decides."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError
from dtbdd.space.features import Schema
from dtbdd.space.rows import encode_column
from dtbdd.space.values import Value, ValueSet, spell
from dtbdd.trees.nodes import NO_ROUTE, Nodes
from dtbdd.trees.tree import Tree


def strip(tree: Tree, name: str, value: Value) -> Tree:
    """Replace each test on the feature `name` by the branch that `value` takes."""
    if name not in tree.schema.index:
        return tree
    position = tree.schema.index[name]
    (number,) = encode_column(tree.schema.features[position], np.array([value], dtype=object), by_code=False)
    nodes, no = tree.nodes.tolist(), tree.nodes.no.tolist()
    kept, pending = [], [0]
    while pending:
        node = pending.pop()
        split = nodes[node]
        if isinstance(split, int):
            kept.append(node)
        elif split.feature != position:
            kept.append(node)
            pending += no[node], node + 1
        elif number in split.passing:
            pending.append(node + 1)
        elif nodes[no[node]] == NO_ROUTE:
            raise InputError(f"a multiway split on {spell(name)} has no branch for {spell(value)}")
        else:
            pending.append(no[node])
    return keep(tree, kept)


def clean(tree: Tree) -> Tree:
    """Drop every test that the tests above it decide."""
    return keep(tree, undecided(tree.schema, tree.nodes))


def undecided(schema: Schema, nodes: Nodes, grafts: Mapping[int, int] | None = None) -> list[int]:
    """The nodes of the first tree that cleaning keeps, in preorder. `grafts` puts other trees' roots at its leaves."""
    rows, no, features = nodes.split.tolist(), nodes.no.tolist(), nodes.splits.feature.tolist()
    grafts = grafts or {}
    live = [feature.accepted for feature in schema.features]

    @lru_cache(maxsize=2**16)
    def sides(row: int, values: ValueSet) -> tuple[ValueSet, ValueSet]:
        passing = nodes.splits[row].passing
        return values & passing, values & ~passing

    kept: list[int] = []
    # An entry is a node to visit, or a feature with the values that it has from then on.
    pending: list[int | tuple[int, ValueSet]] = [0]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            live[item[0]] = item[1]
        elif item in grafts:
            limits.check(len(kept), limits.NODES, "nodes")
            pending.append(grafts[item])
        elif rows[item] < 0:
            kept.append(item)
        else:
            feature = features[rows[item]]
            yes_values, no_values = sides(rows[item], live[feature])
            # A last case stays even if it is dead: what is left could not be written without it.
            if no_values and (yes_values or rows[no[item]] == NO_ROUTE):
                kept.append(item)
                pending += (feature, live[feature]), no[item], (feature, no_values), item + 1, (feature, yes_values)
            else:
                pending.append(no[item] if no_values else item + 1)
    return kept


def keep(tree: Tree, kept: Sequence[int]) -> Tree:
    """The tree made of the nodes `kept`, which are in preorder."""
    rows = np.asarray(kept)
    return replace(
        tree,
        nodes=Nodes(tree.nodes.splits, tree.nodes.split[rows]),
        label=None if tree.label is None else tree.label[rows],
        values=None if tree.values is None else tree.values[rows],
        silent=None if tree.silent is None else tree.silent[rows],
        unmodelled=None if tree.unmodelled is None else tree.unmodelled[rows],
    )
