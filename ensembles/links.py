"""What follows a sum of leaves: the link function, and the rule that picks a label."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.arrays import Array


def _softmax(raw: Array) -> Array:
    powers = np.exp(raw - raw.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


# Every link but softmax and argmax acts on each score alone, and never falls as the score rises.
_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda raw: raw,
    "sigmoid": lambda raw: 1 / (1 + np.exp(-raw)),
    "sigmoid/100": lambda raw: 1 / (1 + np.exp(-raw)) / 100,  # onnxmltools ends a binary LightGBM forest so.
    "softmax": _softmax,
    "argmax": lambda raw: raw.argmax(axis=1)[:, None].astype(raw.dtype),  # One column: the first largest's position.
    "exp": np.exp,
    "softplus": lambda raw: np.logaddexp(raw, 0),
    "signed_square": lambda raw: raw * np.abs(raw),
    "step": lambda raw: (raw > 0).astype(raw.dtype),
}


@dataclass(frozen=True)
class Link:
    """The function `name`, applied to `slope` times the raw scores."""

    name: str = "identity"
    slope: float = 1.0

    def __post_init__(self) -> None:
        if self.name not in _FUNCTIONS:
            raise UnsupportedError(f"the link {self.name!r} is not modelled; known are {', '.join(_FUNCTIONS)}")
        if not 0 < self.slope < math.inf:
            raise InputError(f"the slope of a link must be positive and finite, not {self.slope}")

    def __call__(self, raw: Array) -> Array:
        """The link of scores with shape (rows, outputs), in their own precision."""
        with np.errstate(over="ignore", under="ignore"):
            return _FUNCTIONS[self.name](raw * raw.dtype.type(self.slope))


@dataclass(frozen=True)
class LabelRule:
    """How raw scores, as the runtime computes them, become a position in the list of classes.

    With `cut`, there are two classes, and the second wins if the last score is above it. Otherwise the first of
    the largest scores wins. With `after_link` these are the scores after the link, where rounding can make ties.
    """

    cut: float | None = None
    after_link: bool = False

    def __post_init__(self) -> None:
        if self.cut is not None and not math.isfinite(self.cut):
            raise InputError(f"the cut between two classes must be finite, not {self.cut}")
