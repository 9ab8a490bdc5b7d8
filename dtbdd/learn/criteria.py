"""Split criteria. Each scores a count table with a row per branch and a column per class; higher is better.

The functions also take a stack of tables, with shape (..., branches, classes).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from dtbdd.errors import UsageError
from dtbdd.space.arrays import Array


def information_gain(counts: ArrayLike) -> Array:
    """The drop in entropy, in bits."""
    return _drop(entropy, counts)


def gini(counts: ArrayLike) -> Array:
    """The drop in Gini impurity."""
    return _drop(gini_impurity, counts)


def gain_ratio(counts: ArrayLike) -> Array:
    """Information gain over the entropy of the branch sizes."""
    return _ratio(information_gain(counts), entropy(np.sum(counts, axis=-1)))


def normalized_impurity(counts: ArrayLike, impurity: Callable[[ArrayLike], Array] | None = None) -> Array:
    """The drop in `impurity`, by default entropy, over the joint entropy of branch and class."""
    joint = np.reshape(counts, (*np.shape(counts)[:-2], -1))
    return _ratio(_drop(impurity or entropy, counts), entropy(joint))


def twoing(counts: ArrayLike) -> Array:
    """How far apart two branches' class distributions are, weighted towards even splits."""
    first, second = _two_branches(counts, "twoing")
    return _shares(np.sum(counts, axis=-1)).prod(axis=-1) / 4 * np.abs(first - second).sum(axis=-1) ** 2


def angular(counts: ArrayLike) -> Array:
    """One minus the cosine between two branches' class distributions."""
    first, second = _two_branches(counts, "angular")
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return _ratio(lengths - (first * second).sum(axis=-1), lengths)


def ks(counts: ArrayLike) -> Array:
    """Kolmogorov-Smirnov: the difference between two classes' chances of taking the first of two branches."""
    if np.shape(counts)[-2:] != (2, 2):
        raise UsageError("ks compares how two classes divide between two branches, so it needs a 2 by 2 table")
    chances = _shares(np.swapaxes(np.asarray(counts), -1, -2))[..., 0]
    return np.abs(chances[..., 0] - chances[..., 1])


def variance_drop(sums: ArrayLike) -> Array:
    """For regression, where a branch's row holds its weight and its weighted sum of targets."""
    weight, total = np.moveaxis(np.asarray(sums, dtype=np.float64), -1, 0)
    mean = _ratio(total.sum(axis=-1, keepdims=True), weight.sum(axis=-1, keepdims=True))
    return (_shares(weight) * (_ratio(total, weight) - mean) ** 2).sum(axis=-1)


def entropy(counts: ArrayLike) -> Array:
    """The entropy of class counts, in bits."""
    shares = _shares(counts)
    return -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=-1)


def gini_impurity(counts: ArrayLike) -> Array:
    """The chance that two rows drawn from class counts differ in class."""
    shares = _shares(counts)
    return (shares * (1 - shares)).sum(axis=-1)


def _drop(impurity: Callable[[ArrayLike], Array], counts: ArrayLike) -> Array:
    return impurity(np.sum(counts, axis=-2)) - (_shares(np.sum(counts, axis=-1)) * impurity(counts)).sum(axis=-1)


def _two_branches(counts: ArrayLike, name: str) -> tuple[Array, Array]:
    shares = _shares(counts)
    if shares.shape[-2] != 2:
        raise UsageError(f"{name} compares two branches, not {shares.shape[-2]}")
    return shares[..., 0, :], shares[..., 1, :]


def _shares(counts: ArrayLike) -> Array:
    counts = np.asarray(counts, dtype=np.float64)
    return _ratio(counts, counts.sum(axis=-1, keepdims=True))


def _ratio(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.inf)
