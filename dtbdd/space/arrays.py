"""Names for the NumPy arrays that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]


def frozen(values: ArrayLike, dtype: DTypeLike) -> Array:
    """A contiguous read-only view of `values`, as compiled code takes it."""
    array = np.ascontiguousarray(values, dtype=dtype).view()
    array.flags.writeable = False
    return array


def row_products(left: Array, right: Array) -> Array:
    """`left @ right.T`. That wakes BLAS's threads, which spin long after, so it is kept for products that repay it."""
    return np.asarray(np.vecdot(left[:, None], right) if left.size * len(right) < 2**27 else left @ right.T)


def weighted_rows(weights: Array, matrix: Array) -> Array:
    """`weights @ matrix`, in time that goes by the few weights that are not zero."""
    rows = np.flatnonzero(weights)
    return np.asarray(weights[rows] @ matrix[rows])
