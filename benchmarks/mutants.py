"""Copies of a model with one fault each, as a port might have it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from dtbdd.space.features import Kind
from dtbdd.space.floats import round32, step32, step64
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.space.values import ValueSet
from dtbdd.trees.nodes import LEAF, Nodes

KINDS = ["leaf", "threshold", "< for <=", "NaN's side", "category"]


class Mutant(NamedTuple):
    kind: str
    model: Any
    tree: int
    node: int  # Within its tree.


def mutants(model: Any, seed: int = 0) -> Iterator[Mutant]:
    """Each kind of fault in turn, at random nodes, without end. Some leave the function as it is."""
    random, nodes = np.random.default_rng(seed), model.nodes
    inner = np.flatnonzero(nodes.split >= 0)
    op = nodes.splits.op[nodes.split[inner]]
    numeric = np.array([feature.kind is Kind.NUMERIC for feature in model.schema.features], dtype=np.bool_)
    of_categories = (op == Op.IN) & ~numeric[nodes.splits.feature[nodes.split[inner]]]
    places = [
        np.flatnonzero(nodes.split == LEAF),
        inner[op < Op.TRUE],
        inner[op < Op.TRUE],
        inner,
        inner[of_categories],
    ]
    for kind, among in cycle((kind, among) for kind, among in zip(KINDS, places, strict=True) if len(among)):
        node = int(random.choice(among))
        tree = int(np.searchsorted(nodes.roots, node, side="right")) - 1
        if kind == "leaf" and model.values is None:
            label = model.label.copy()
            label[node] = (label[node] + random.integers(1, max(len(model.classes), 2))) % len(model.classes)
            mutant = replace(model, label=label)
        elif kind == "leaf":
            values = model.values.copy()
            values[node, random.integers(values.shape[1])] += 0.01 * np.abs(values[nodes.span(tree)]).max()
            mutant = replace(model, values=values)
            if getattr(getattr(model, "arithmetic", None), "addends", None) is not None:
                addends = model.arithmetic.addends + values - model.values
                mutant = replace(mutant, arithmetic=replace(model.arithmetic, addends=addends))
        else:
            mutant = replace(model, nodes=with_split(nodes, node, _wrong(kind, nodes[node], model, random)))
        yield Mutant(kind, mutant, tree, node - int(nodes.roots[tree]))


def with_split(nodes: Nodes, node: int, split: Split) -> Nodes:
    rows = np.where(np.arange(len(nodes)) == node, len(nodes.splits), nodes.split)
    return Nodes(Splits.join([nodes.splits, Splits.of([split])]), rows)


def _wrong(kind: str, split: Split, model: Any, random: np.random.Generator) -> Split:
    feature = model.schema.features[split.feature]
    if kind == "threshold":
        towards = random.choice([-math.inf, math.inf])
        moved = step32(round32(split.threshold), towards) if feature.float32 else step64(split.threshold, towards)
        return split._replace(threshold=float(moved))
    if kind == "< for <=":
        return split._replace(op=Op(split.op ^ 1))
    if kind == "NaN's side":
        return split._replace(missing=not split.missing)
    code = float(random.integers(len(feature.categories or ()) or 12))
    one = ValueSet.of([(code, math.nextafter(code + 1, 0))])
    return split._replace(members=split.members & ~one if code in split.members else split.members | one)
