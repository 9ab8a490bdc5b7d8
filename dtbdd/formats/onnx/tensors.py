"""What a tensor of the graph holds, as a function of the input. In a shape, ROWS stands for the number of rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.front import Origin
from dtbdd.formats.onnx.sums import Sum
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value

ROWS = -1
FLOAT = np.dtype(np.float32)
DOUBLE = np.dtype(np.float64)
INT64 = np.dtype(np.int64)
BOOL = np.dtype(np.bool_)
SOME_OF_SOFTMAX = "part of a softmax"

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Columns:
    """Values that are each computed from one column of the model's input."""

    origins: tuple[Origin, ...]  # One row's entries, flattened.
    dtype: np.dtype
    shape: Shape
    provided: tuple[Origin, ...] = ()  # Chains that reject the inputs for which `origins` is wrong.


class Reading(NamedTuple):
    """What an ensemble node reads: for each of its columns, a number among those that any tree reads."""

    features: Array
    dtype: np.dtype


@dataclass(frozen=True, eq=False)
class Scores:
    """A link function of a sum of trees."""

    sum: Sum
    dtype: np.dtype
    shape: Shape
    link: str = "identity"
    picked_from: "tuple[Scores, tuple[int, ...]] | None" = None
    keys: tuple[Value, ...] | None = None  # What a ZipMap calls the columns.


@dataclass(frozen=True, eq=False)
class Label:
    """One of `classes`: by a cut on the last column of `sum`, or else by the largest column after `link`."""

    sum: Sum
    classes: Array
    shape: Shape
    cut: float | None = None
    link: str = "identity"
    by_argmax: bool = False  # An ArgMax node sees scores after their rounding to float32; an ensemble node, before.


@dataclass(frozen=True, eq=False)
class RowTotal:
    """The sum over the columns of exponentials: the denominator of a softmax that is spelled out."""

    of: Scores
    shape: Shape
    truncated: bool = False


class Complement(NamedTuple):
    """1 - p for a probability p, or with `paired` the two columns 1 - p and p."""

    of: Scores
    paired: bool = False


class Stack(NamedTuple):
    """Members' scores along a new first axis."""

    members: tuple[Scores, ...]


class ShapeOf(NamedTuple):
    shape: Shape


Tensor = Array | Columns | Scores | Label | RowTotal | Complement | Stack | ShapeOf


def unmodelled(what: str = "this use of it") -> UnsupportedError:
    return UnsupportedError(
        f"{what} is not modelled; the trees can be exported alone, but a verdict on them leaves this out"
    )
