"""Models and questions that tests of several folders make."""

import numpy as np

from dtbdd.comparison.questions import Comparison
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.space.features import Feature, Kind, Naming, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.study.options import Options
from dtbdd.study.readings import Reading
from dtbdd.study.study import Study
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.tree import Tree
from ensembles import Additive
from ensembles.arithmetic import Arithmetic
from ensembles.links import Link

FEATURES = [Feature("", float32=True, missing=True), Feature("", float32=True), Feature("", Kind.NOMINAL, float32=True)]
SCHEMA = Schema.of_library(None, FEATURES)
X_AND_Y = Feature("x", missing=True), Feature("y")


def additive(trees, outputs=None, width=1, schema=SCHEMA, **fields):
    flat = [node for tree in trees for node in tree]
    leaf_width = next((len(node) for node in flat if not isinstance(node, Split)), 1)
    values = [(0.0,) * leaf_width if isinstance(node, Split) else node for node in flat]
    return Additive(
        schema=schema,
        nodes=Nodes.of(node if isinstance(node, Split) else LEAF for node in flat),
        values=np.array(values, dtype=float).reshape(len(flat), leaf_width),
        first_output=np.array(outputs or [0] * len(trees), dtype=int),
        **{"base": np.zeros(width)} | fields,
    )


def stump(low, high, feature=1, threshold=0.5):
    return [Split(Op.LE, feature, threshold), (low,), (high,)]


def stumps(*trees, features=X_AND_Y, **fields):
    """From each tree's feature, threshold and two leaves. NaN takes the first."""
    nodes = Nodes.of(node for at, cut, _, _ in trees for node in (Split(Op.LE, at, cut, None, True), LEAF, LEAF))
    values = np.array([[0.0, low, high] for _, _, low, high in trees]).reshape(-1, 1)
    fields = {"first_output": np.zeros(len(trees), np.int32), "base": np.zeros(1)} | fields
    return Additive(schema=Schema(features, Naming.NAMES), nodes=nodes, values=values, **fields)


def wrapped(*steps):
    return Link("Target", folds=(steps,))


def one_split(split, schema=None, low=1.0, high=2.0):
    """A regression tree, by default on the one feature x."""
    schema = schema or Schema((Feature("x"),))
    return Tree(schema=schema, nodes=Nodes.of([split, LEAF, LEAF]), values=np.array([[0.0], [low], [high]]))


ROUNDED = stumps((0, 0, 0, 2**24), (1, 0, 1, 1), (0, 0, 0, -(2**24)), arithmetic=Arithmetic(float32=True))
"""Exactly 1 everywhere, but 0 in float32 where x is positive."""


def comparison_of(left, right, **settings):
    options = Options(**settings)
    return Comparison(Reading.of((left, right), options.domain), options)


def subject_of(model, **settings):
    study = Study.of([model], Options(**settings))
    return ModelUnderCheck(study, study.main)
