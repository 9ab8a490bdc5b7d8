"""Training data, and rows on the edges of a model's tests, for holding a reader to its library."""

import numpy as np

from dtbdd.space.floats import round32, step32, step64, widen
from dtbdd.space.splits import Op

ODD = [
    0.0,
    -0.0,
    1e-36,
    -1e-36,
    1e-46,
    -1e-46,
    -0.5,
    -1.0,
    0.5,
    2.5,
    3.999,
    31.0,
    32.0,
    255.0,
    256.0,
    2.0**24,
    3e38,
    -3e38,
]


def training_data(classes=0, nan=False, rows=240, seed=0):
    """Four columns, of which the last holds the codes 0 to 6, and a target with `classes` labels or of numbers."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4)) * [1, 1e-3, 1e4, 1]
    X[:, 3] = rng.integers(0, 7, rows)
    y = X[:, 0] + X[:, 1] * 700 - X[:, 2] / 2e4 + np.isin(X[:, 3], [0, 2, 5]) * 2 + rng.normal(size=rows) / 2
    if nan:
        holes = rng.random(X.shape) < 0.12
        X[holes], y = np.nan, y + 3 * holes[:, 0]
    return X, np.argsort(np.argsort(y)) * classes // rows if classes else np.exp(y / 3)


def edge_rows(model, X, seed=0):
    """`X`, and for each split a row that reaches it, set in turn to the threshold, its neighbours and odd values."""
    rng, nodes, features = np.random.default_rng(seed), model.nodes, model.schema.features
    if not model.size:
        return X
    leaves = nodes.descend(np.where([f.float32 for f in features], round32(X), X))
    visitor = {}
    for leaf, at in zip(*np.unique(leaves, return_index=True), strict=True):
        visitor |= {node: at % len(X) for node, _ in nodes.path(leaf)}
    blocks = [X]
    for node, row in visitor.items():
        split = nodes[node]
        feature = features[split.feature]
        ends = np.array([split.threshold] if split.op < Op.IN else np.ravel(split.members.intervals))
        ends = np.concatenate([ends, round32(ends), widen(ends), widen(step32(ends, -np.inf))])
        near = [step(ends, towards) for step in (step32, step64) for towards in (-np.inf, np.inf)]
        values = np.unique(np.concatenate([ends, *near, ODD if split.op >= Op.IN else rng.choice(ODD, 4)]))
        values = [*values[np.abs(values) < 3.4e38], *[np.nan] * feature.missing, *[np.inf, -np.inf] * feature.infinite]
        blocks.append(np.repeat(X[row : row + 1], len(values), axis=0))
        blocks[-1][:, split.feature] = values
    return np.concatenate(blocks)


def same_leaves(model, rows, theirs):
    """Whether our leaves and the library's, of shape (rows, trees), are the same up to their numbering."""
    ours = model.nodes.descend(np.where([f.float32 for f in model.schema.features], round32(rows), rows))
    return all(
        len(set(zip(mine, other, strict=True))) == len(set(mine)) == len(set(other))
        for mine, other in zip(ours.tolist(), np.reshape(theirs, (len(rows), -1)).T.tolist(), strict=True)
    )
