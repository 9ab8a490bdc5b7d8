"""How `dtbdd vectors` grows with the trees, the classes and the categories."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import dtbdd
from benchmarks.harness import Table, timed
from dtbdd.trees.nodes import Nodes

FEATURES = 20


def _trained(X: Any, y: Any, rounds: int, **settings: Any) -> Any:
    import lightgbm

    settings = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 2, "learning_rate": 0.002} | settings
    return dtbdd.load(lightgbm.train(settings, lightgbm.Dataset(X, y), rounds))


def _with_trees(count: int) -> Any:
    """A twentieth of them are trained. The others are copies that read other features."""
    random = np.random.default_rng(0)
    X = random.normal(size=(2_000, FEATURES))
    y = X[:, 0] * X[:, 1] + random.normal(size=len(X))
    model = _trained(X, y, count // FEATURES, num_leaves=255, feature_fraction=0.5, max_bin=63)
    splits = model.nodes.splits
    copies = [replace(splits, feature=(splits.feature + shift) % FEATURES) for shift in range(FEATURES)]
    nodes = Nodes.join([Nodes(own, model.nodes.split) for own in copies])
    return replace(model, nodes=nodes, values=np.tile(model.values, (FEATURES, 1)), first_output=np.zeros(count))


def _with_classes(count: int) -> Any:
    X, y = np.random.default_rng(0).normal(size=(3 * count, 10)), np.arange(3 * count) % count
    return _trained(X, y, 3, objective="multiclass", num_class=count, num_leaves=4, min_sum_hessian_in_leaf=1e-6)


def _with_categories(count: int) -> Any:
    import pandas

    random, codes = np.random.default_rng(0), np.arange(4 * count) % count
    X = pandas.DataFrame(random.normal(size=(len(codes), 5)), columns=list("abcde"))
    X["word"] = pandas.Categorical([f"w{code}" for code in codes])
    y = X.a * X.b + random.normal(size=count)[codes]
    return _trained(X, y, 20, min_data_per_group=1, cat_smooth=1, max_bin=count, min_data_in_bin=1, learning_rate=0.1)


def run(quick: bool) -> list[Table]:
    kinds = {"trees of 255 leaves": (_with_trees, 5_000), "classes": (_with_classes, 1_000)}
    kinds["categories"] = _with_categories, 5_000
    rows: list[list[Any]] = []
    for name, (make, largest) in kinds.items():
        for count in (largest // 250, largest // 50) if quick else (largest // 10, largest):
            finding, vectors = timed(partial(dtbdd.vectors, make(count), timeout=None), clock=time.process_time)
            writing, text = timed(vectors.as_csv, clock=time.process_time)
            rows.append([f"{count:,} {name}", len(vectors), len(text) / 1e6, finding, writing])
    method = (
        "LightGBM models, in CPU seconds. Each row has to go through each tree, and has two outputs for each class. "
        "Each split on categories has to meet each of them."
    )
    return [Table("Ten times the size", method, ["model", "rows", "MB", "finding them", "outputs and CSV"], rows)]
