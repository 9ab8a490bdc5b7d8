"""The bottom-up part of bottom-up induction: cluster each class, then join the clusters into one binary hierarchy.

1. Scale numbers to [0, 1], encode a column's 64 commonest categories one-hot, and cut each class into Ward clusters.
   Past 10,000 distinct rows in a class, Ward's method runs on an even sample and the others join the nearest cluster.
2. Join the two nearest centroids that do not share a class until one group is left. A joined group has no class.

The tree then grows from the top: each test is the one with the most information about which half of its group a row
belongs to, until each leaf is pure.
"""

import numpy as np

from dtbdd.learn._linkage import agglomerate
from dtbdd.learn.training_data import TrainingData
from dtbdd.space.arrays import Array
from dtbdd.space.features import Kind

_MOST_ONE_HOT_VALUES = 64  # Per column; rarer values all lie at the origin.
_MOST_WARD_ROWS = 10_000  # Per class, as Ward's method is quadratic; further rows join the nearest centroid.


class Hierarchy:
    """Groups of groups of rows. Clusters stand in a line in which every group is a run."""

    def __init__(self, data: TrainingData, clusters_per_class: int | None) -> None:
        # Equal rows count as one, so the result depends neither on their order nor on weights against repeats.
        distinct, which = np.unique(np.column_stack([data.target, _embed(data)]), axis=0, return_inverse=True)
        label, points, weight = distinct[:, 0], distinct[:, 1:], np.bincount(which, data.weight / data.weight.max())
        cluster = np.arange(len(points))
        if clusters_per_class is not None:
            for members in np.split(cluster.copy(), np.flatnonzero(np.diff(label)) + 1):
                cluster[members] = members[0] + _ward(points[members], weight[members], clusters_per_class)
        _, firsts, cluster = np.unique(cluster, return_index=True, return_inverse=True)
        merges = agglomerate(*_centroids(points, weight, cluster), label[firsts], 1, False)
        place, self._joined_at = _line_up(len(firsts), merges)
        self._place = place[cluster[which]]

    def sides(self, rows: Array) -> Array:
        """For rows of several clusters: which child of the smallest group that holds them all each belongs to."""
        place = self._place[rows]
        first, last = place.min(), place.max()
        return place > first + self._joined_at[first:last].argmax()


def _embed(data: TrainingData) -> Array:
    """Numbers scaled to [0, 1] with NaN at the mean, and categories one-hot."""
    parts = []
    for feature, column in zip(data.schema.features, data.matrix.T, strict=True):
        known = ~np.isnan(column)
        if feature.kind is Kind.NOMINAL:
            level = np.unique(column, return_inverse=True)[1]
            commonest = np.argsort(-np.bincount(level, data.weight), kind="stable")[:_MOST_ONE_HOT_VALUES]
            parts.append(level[:, None] == np.sort(commonest))
        elif known.any():
            low, high = column[known].min() / 2, column[known].max() / 2  # Halves cannot overflow.
            scaled = (column / 2 - low) / (high - low or 1)
            parts.append(np.where(known, scaled, np.average(scaled[known], weights=data.weight[known])))
    return np.column_stack([np.zeros(len(data)), *parts])


def _ward(points: Array, weight: Array, clusters: int) -> Array:
    """Each point's cluster."""
    chosen = np.linspace(0, len(points) - 1, min(len(points), _MOST_WARD_ROWS)).astype(np.intp)
    cluster = np.arange(len(chosen))
    for kept, joined in reversed(agglomerate(points[chosen], weight[chosen], cluster, clusters, True)):
        cluster[joined] = cluster[kept]
    cluster = np.unique(cluster, return_inverse=True)[1]
    if len(chosen) == len(points):
        return cluster
    centres = _centroids(points[chosen], weight[chosen], cluster)[0]
    lengths = (centres**2).sum(axis=1)
    parts = np.array_split(points, len(points) // 1000)
    return np.concatenate([(lengths - 2 * part @ centres.T).argmin(axis=1) for part in parts])


def _centroids(points: Array, weight: Array, cluster: Array) -> tuple[Array, Array]:
    total = np.bincount(cluster, weight)
    return np.column_stack([np.bincount(cluster, weight * column) / total for column in points.T]), total


def _line_up(clusters: int, merges: list[tuple[int, int]]) -> tuple[Array, Array]:
    """Each cluster's place in the line, and the merge that joins each place to the next."""
    last, after, joined_at = list(range(clusters)), [-1] * clusters, [0] * clusters
    for step, (kept, joined) in enumerate(merges):
        after[last[kept]], joined_at[last[kept]], last[kept] = joined, step, last[joined]
    line = [0]
    while after[line[-1]] >= 0:
        line.append(after[line[-1]])
    if len(line) < clusters:  # One class only: nothing merges, and nothing will be split.
        line = list(range(clusters))
    return np.argsort(line), np.array(joined_at)[line]
