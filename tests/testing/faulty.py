"""Checkers on the public view of nodes, each with one fault, and what to challenge each with."""

import itertools
import math
from functools import partial

import numpy as np

import dtbdd


def labels(node):
    return {node.label} if node.is_leaf else labels(node.yes) | labels(node.no)


def splits(node):
    return [] if node.is_leaf else [node, *splits(node.yes), *splits(node.no)]


def same(node, tree, depth=math.inf):
    if node.is_leaf or not depth:
        return not node.is_leaf or labels(tree.root) == {node.label}
    sides = (node.yes, True), (node.no, False)
    return all(same(child, dtbdd.strip(tree, node.feature, value), depth - 1) for child, value in sides)


def shallow(node, other):
    if node.is_leaf:
        return labels(other) == {node.label}
    yes, no = (other.yes, other.no) if other.feature == node.feature else (other, other)
    return shallow(node.yes, yes) and shallow(node.no, no)


def label_at(node, goes_yes):
    while not node.is_leaf:
        node = node.yes if goes_yes(node) else node.no
    return node.label


def sampling(a, b):
    names = sorted({*a.feature_names, *b.feature_names})
    rows = np.random.default_rng(0).integers(0, 2, (1000, len(names)))
    left, right = (tree.predict(rows[:, [names.index(name) for name in tree.feature_names]]) for tree in (a, b))
    return bool((left == right).all())


def highest_wins(a, b):
    names = sorted({*a.feature_names, *b.feature_names})
    if len(names) > 5:
        return None

    def elected(vote, row):
        cast = [label_at(tree.root, lambda node: row[node.feature]) for tree in vote.trees]
        return max(sorted(cast, reverse=True), key=cast.count)

    rows = (dict(zip(names, row, strict=True)) for row in itertools.product((0, 1), repeat=len(names)))
    return all(elected(a, row) == elected(b, row) for row in rows)


def independent(a, b):
    def agree(x, y, known):
        if x.is_leaf:
            return x.label == y.label if y.is_leaf else agree(y, x, known)
        key = x.test, x.missing
        sides = [known[key]] if key in known else [True, False]
        return all(agree(x.yes if side else x.no, y, known | {key: side}) for side in sides)

    return agree(a.root, b.root, {})


def ignoring_nan(a, b):
    return dtbdd.compare(a, b, domain=dtbdd.Domain(missing=False))


def limited(a, b, depth):
    return same(dtbdd.clean(a).root, dtbdd.clean(b), depth)


FAULTY = {
    "first not cleaned": (lambda a, b: same(a.root, dtbdd.clean(b)), {}),
    "second not cleaned": (lambda a, b: same(dtbdd.clean(a).root, b), {}),
    "shallow strip": (lambda a, b: shallow(dtbdd.clean(a).root, dtbdd.clean(b).root), {}),
    "depth limit": (partial(limited, depth=10), {}),
    "sampling": (sampling, {}),
    "tie rule": (highest_wins, {"models": "votes"}),
    "independent thresholds": (independent, {"features": "numeric"}),
    "NaN ignored": (ignoring_nan, {"features": "numeric"}),
    "loose tolerance": (partial(dtbdd.compare, tol=1e-4), {"models": "sums"}),
}
