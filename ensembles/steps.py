"""The steps that links are made of, and what a list of them does to a range or to a difference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.arrays import Array
from ensembles.step_kinds import AFFINE, CURVES, ERROR_32, ERROR_64, KINDS, Argmax, Numbers, StepKind

_UNDERFLOW = 1e-30  # Shares of a total below this can be anything in float32.


@dataclass(frozen=True)
class Step:
    """One operation on rows of scores. `numbers` has, per column, a constant, or a curve's x and then its y values."""

    name: str
    numbers: Numbers = ()
    float32: bool = False

    def __post_init__(self) -> None:
        if self.name not in KINDS:
            raise UnsupportedError(f"the step {self.name[:40]!r} of a link is not modelled")
        if not (all(np.isfinite(own).all() for own in self.numbers) and self.kind.accepts(self.numbers)):
            raise InputError(f"the numbers of a link's step {self.name} are not finite, or do not fit it")

    @classmethod
    def of(cls, name: str, constants: Sequence[float] | Array, float32: bool = False) -> "Step":
        """An affine step, with a constant per column."""
        return cls(name, tuple((float(constant),) for constant in constants), float32)

    @property
    def kind(self) -> StepKind:
        return KINDS[self.name]

    @property
    def constants(self) -> Array:
        return np.array(self.numbers)[:, 0]

    @property
    def error(self) -> float:
        """How far a library's result can be from the exact one, as a share of it."""
        return ERROR_32 if self.float32 else ERROR_64

    def width_after(self, width: int) -> int:
        after = self.kind.width_after(width)
        if len(self.numbers) not in (0, width) or after is None:
            raise InputError(f"a link's step {self.name} does not fit {width} scores")
        return after

    def __call__(self, x: Array, exact: bool = False) -> Array:
        """In the step's own precision, or with `exact` in float64."""
        with np.errstate(all="ignore"):
            return self.kind.apply(x, self.numbers, np.float32 if self.float32 and not exact else np.float64)

    def bounds(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Bounds on the exact output, for rows of inputs between `low` and `high`."""
        with np.errstate(all="ignore"):
            return self.kind.bounds(low, high, self.numbers)

    def bounds_as_run(self, ends: Array) -> Array:
        """From the least and the greatest inputs, as two rows, the same of any library's rounded results."""
        kind, dtype = self.kind, np.float32 if self.float32 else np.float64
        if isinstance(kind, Argmax):
            return np.vstack(self.bounds(ends[:1], ends[1:]))
        if kind.rounds_alike:
            results = self(kind.rounded_extremes(ends, self.numbers, dtype))
            return np.array([results.min(axis=0), results.max(axis=0)])
        low, high = self._widened(ends)
        results = self._widened(np.vstack(self.bounds(low[None], high[None])))
        return np.asarray(np.clip(results, *kind.limits), dtype)

    def _widened(self, ends: Array) -> Array:
        return np.asarray(ends * (1 + np.array([[-1.0], [1.0]]) * np.sign(ends) * self.error))

    def doubt_at(self, output: float) -> float:
        """About how far a runtime's own exp can take an output of this size from ours."""
        if self.kind.rounds_alike or isinstance(self.kind, Argmax):
            return 0.0
        if self.float32 and self.kind.gives_shares:
            return self.error * max(abs(output), 1.0)
        return self.error * abs(output)


Steps = tuple[Step, ...]


def bounds(steps: Steps, low: Array, high: Array) -> tuple[Array, Array]:
    for step in steps:
        low, high = step.bounds(low, high)
    return low, high


def composed(outer: Array, inner: Array) -> Array:
    """From the signs of two functions, as `StepKind.signs` gives them, those of the outer one after the inner."""
    up, down = (~(outer <= 0)).astype(float), (~(outer >= 0)).astype(float)
    rises, falls = (~(inner <= 0)).astype(float), (~(inner >= 0)).astype(float)
    may_rise = up @ rises + down @ falls > 0
    may_fall = up @ falls + down @ rises > 0
    return np.select([may_rise & may_fall, may_rise, may_fall], [np.nan, 1.0, -1.0], 0.0)


def spread(ours: Steps, theirs: Steps, low: Array, high: Array, apart: Array, rounded: bool = False) -> Array:
    """How far two lists of namesakes can end apart, on inputs in a range that are `apart`. All are single rows.

    With `rounded`, `ours` runs in its own precision.
    """
    before_sigmoid = None
    with np.errstate(all="ignore"):
        for step, other in zip(ours, theirs, strict=True):
            error = step.error if rounded else 0.0
            if rounded and step.name in CURVES:  # A curve casts its input, and measures from its points.
                apart = apart + error * np.array([max(map(abs, numbers)) for numbers in step.numbers])
            elif rounded and step.float32 and step.name not in AFFINE:
                apart = apart + 2.0**-24 * np.maximum(-low, high)
            given = apart
            apart = step.kind.spread(step.numbers, other.numbers, low, high, apart)
            if step.name == "normalise" and before_sigmoid is not None and (low.sum() > _UNDERFLOW or not rounded):
                # This is a softmax of log sigmoids, whose slope is below 1.
                apart = np.minimum(apart, before_sigmoid.max() / 2 + error)
            before_sigmoid = given if step.name == "sigmoid" else None
            ranges = np.array([step.bounds(low, high), other.bounds(low, high)])
            low, high = ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)
            apart = np.fmin(apart * (1 + ERROR_64), high - low)
            if rounded:
                apart = apart + error * np.maximum(-low, high)
                low, high = low - error * np.abs(low), high + error * np.abs(high)
    return np.where(np.isnan(apart), np.inf, apart)
