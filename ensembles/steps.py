"""The steps that links are made of: what each computes, its range, and how far it can spread a difference."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.arrays import Array

# Each is convex, concave, or changes from one to the other at 0, which `_widest_rise` relies on. All but square rise.
FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda x: x,
    "sigmoid": lambda x: 1 / (1 + _c_exp(-x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "signed_square": lambda x: x * np.abs(x),
    "step": lambda x: (x > 0).astype(x.dtype),
    "power_of_two": lambda x: (2 ** x.astype(np.float64)).astype(x.dtype),
    "log": lambda x: np.log(np.maximum(x, 0)),
    "log1p": lambda x: np.log1p(np.maximum(x, -1)),
    "sqrt": lambda x: np.sqrt(np.maximum(x, 0)),
    **{name: getattr(np, name) for name in ("exp", "expm1", "exp2", "square", "sinh", "arcsinh", "tanh", "cbrt")},
}
AFFINE: dict[str, np.ufunc] = {"multiply": np.multiply, "divide": np.divide, "add": np.add}
CURVES = ("interpolate", "nearest")
_ACROSS: dict[str, Callable[[Array], Array]] = {
    "softmax": lambda x: _shares(np.exp(x - x.max(axis=1, keepdims=True))),
    "normalise": lambda x: _shares(x),
    "argmax": lambda x: x.argmax(axis=1)[:, None].astype(x.dtype),
    "second": lambda x: x[:, -1:],
    "complement": lambda x: np.hstack([1 - x, x]),
    "mirror": lambda x: np.hstack([-x, x]),
}
_OWN_ERROR = 2.0**-49  # Of one step in float64, relative to its result.
_UNDERFLOW = 1e-30  # Shares of a total below this can be anything in float32.


def _c_exp(x: Array) -> Array:
    """The C library's exp, which the libraries call. NumPy's differs in the last place."""
    powers = np.fromiter(map(math.exp, np.minimum(x, 709.0).ravel().tolist()), np.float64, x.size)
    return powers.reshape(x.shape).astype(x.dtype)


def _shares(x: Array) -> Array:
    total = x.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(x, total, out=np.full_like(x, 1 / x.shape[1]), where=total != 0))


@dataclass(frozen=True)
class Step:
    """One operation on rows of scores. `numbers` has, per column, a constant, or a curve's x and then its y values."""

    name: str
    numbers: tuple[tuple[float, ...], ...] = ()
    float32: bool = False

    def __post_init__(self) -> None:
        if self.name not in (*FUNCTIONS, *AFFINE, *CURVES, *_ACROSS):
            raise UnsupportedError(f"the step {self.name[:40]!r} of a link is not modelled")
        usable = bool(self.numbers) == (self.name in (*AFFINE, *CURVES))
        for numbers in self.numbers:
            usable = usable and bool(np.isfinite(numbers).all())
            if self.name in AFFINE:
                usable = usable and len(numbers) == 1 and (self.name, numbers) != ("divide", (0,))
            elif usable := usable and len(numbers) > 0 and len(numbers) % 2 == 0:
                rises, climbs = np.diff(np.reshape(numbers, (2, -1)))
                usable = bool(((rises > 0) | ((rises == 0) & (self.name == "nearest"))).all() and (climbs >= 0).all())
        if not usable:
            raise InputError(f"the numbers of a link's step {self.name} are not finite, or do not fit it")

    @classmethod
    def of(cls, name: str, constants: Sequence[float] | Array, float32: bool = False) -> "Step":
        """An affine step, with a constant per column."""
        return cls(name, tuple((float(constant),) for constant in constants), float32)

    @property
    def constants(self) -> Array:
        return np.array(self.numbers)[:, 0]

    def width_after(self, width: int) -> int:
        doubles = self.name in ("complement", "mirror")
        if len(self.numbers) not in (0, width) or (doubles and width != 1):
            raise InputError(f"a link's step {self.name} does not fit {width} scores")
        return 2 if doubles else 1 if self.name in ("second", "argmax") else width

    def __call__(self, x: Array, exact: bool = False) -> Array:
        """In the step's own precision, or with `exact` in float64."""
        dtype = np.float32 if self.float32 and not exact else np.float64
        with np.errstate(all="ignore"):
            if self.name in AFFINE:
                return np.asarray(AFFINE[self.name](x, self.constants), dtype)
            x = x.astype(dtype, copy=False)
            if self.name not in CURVES:
                return (FUNCTIONS.get(self.name) or _ACROSS[self.name])(x)
            curves = (np.reshape(numbers, (2, -1)).astype(dtype) for numbers in self.numbers)
            return np.column_stack([self._on_curve(at, *curve) for at, curve in zip(x.T, curves, strict=True)])

    def _on_curve(self, at: Array, xs: Array, ys: Array) -> Array:
        at = np.clip(at, xs[0], xs[-1])
        if self.name == "nearest":
            return np.asarray(ys[np.abs(at[:, None] - xs).argmin(axis=1)])
        if at.dtype == np.float64 or len(xs) == 1:
            return np.asarray(np.interp(at, xs, ys), at.dtype)
        left = np.searchsorted(xs, at).clip(1, len(xs) - 1) - 1
        return np.asarray((np.diff(ys) / np.diff(xs))[left] * (at - xs[left]) + ys[left])

    def bounds(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Bounds on the exact output, for rows of inputs between `low` and `high`."""
        if self.name == "argmax":
            return np.zeros((len(low), 1)), np.full((len(low), 1), low.shape[1] - 1.0)
        if self.name in ("softmax", "normalise"):  # A share is least where the others are greatest.
            own = np.eye(low.shape[1], dtype=np.bool_)
            low, high = (
                np.column_stack([self(np.where(mask, mine, others), True)[:, mask] for mask in own])
                for mine, others in ((low, high), (high, low))
            )
            # The shares of a total of 0 are equal.
            low, high = np.minimum(low, np.where(high < low, 0, 1)), np.maximum(high, np.where(high < low, 1, 0))
            return np.nan_to_num(low, nan=0) * (1 - 1e-12), np.nan_to_num(high, nan=1) * (1 + 1e-12)
        ends = [self(low, True), self(high, True)]
        ends += [self(np.clip(0.0, low, high), True)] * (self.name == "square")
        low, high = np.min(ends, axis=0), np.max(ends, axis=0)
        return low * (1 - np.sign(low) * _OWN_ERROR), high * (1 + np.sign(high) * _OWN_ERROR)

    def spread(self, other: "Step", low: Array, high: Array, apart: Array) -> Array:
        """How far this step and its namesake can end apart, on one row of inputs in a range that are `apart`."""
        if self.name == "add":
            return np.asarray(apart + np.abs(self.constants - other.constants))
        if self.name in AFFINE:
            ours, theirs = (step(np.ones_like(low), True) for step in (self, other))
            moved = np.where(ours == theirs, 0.0, np.abs(ours - theirs) * np.maximum(-low, high))
            return np.asarray(np.abs(ours) * apart + moved)
        if self.name in CURVES:
            curves = zip(self.numbers, other.numbers, apart[0], strict=True)
            return np.array([[self._curves_apart(*each) for each in curves]])
        if self.name in FUNCTIONS:
            return np.where(apart > 0, self._widest_rise(low, high, apart), 0.0)
        if self.name == "softmax":  # A share p moves by at most p (1 - p) times twice the largest move.
            return np.full_like(apart, apart.max() / 2)
        if self.name == "normalise":
            return np.full_like(apart, apart.sum() / max(np.maximum(low, 0).sum(), 1e-300))
        if self.name == "argmax":
            return np.full((1, 1), apart.shape[1] * float(apart.any()))
        return apart[:, -1:] if self.name == "second" else np.hstack([apart, apart])

    def _widest_rise(self, low: Array, high: Array, apart: Array) -> Array:
        """Over a window of the width `apart`. It is at one end of the range, or at 0."""
        rises = []
        for start in low, high - apart, *(np.clip(at, low, np.maximum(low, high - apart)) for at in (-apart / 2, 0)):
            window = np.maximum(start, low), np.minimum(start + apart, high)
            least, most = self.bounds(np.nextafter(window[0], -np.inf), np.nextafter(window[1], np.inf))
            rises.append(most - least)
        return np.asarray(np.max(rises, axis=0))

    def _curves_apart(self, ours: tuple[float, ...], theirs: tuple[float, ...], apart: float) -> float:
        (xs, ys), (other_xs, other_ys) = np.reshape(ours, (2, -1)), np.reshape(theirs, (2, -1))
        if self.name == "nearest":
            alike = not apart and np.array_equal(xs, other_xs)
            return float(np.abs(ys - other_ys).max()) if alike else math.inf
        knots = np.union1d(xs, other_xs)
        between = np.abs(np.interp(knots, xs, ys) - np.interp(knots, other_xs, other_ys)).max()
        return float(between + (np.diff(ys) / np.diff(xs)).max(initial=0) * apart)


Steps = tuple[Step, ...]


def bounds(steps: Steps, low: Array, high: Array) -> tuple[Array, Array]:
    with np.errstate(all="ignore"):
        for step in steps:
            low, high = step.bounds(low, high)
    return low, high


def spread(ours: Steps, theirs: Steps, low: Array, high: Array, apart: Array, rounded: bool = False) -> Array:
    """How far two lists of namesakes can end apart, on inputs in a range that are `apart`. All are single rows.

    With `rounded`, `ours` runs in its own precision.
    """
    before_sigmoid = None
    with np.errstate(all="ignore"):
        for step, other in zip(ours, theirs, strict=True):
            error = (2.0**-22 if step.float32 else _OWN_ERROR) * rounded
            if rounded and step.name in CURVES:  # A curve casts its input, and measures from its points.
                apart = apart + error * np.array([max(map(abs, numbers)) for numbers in step.numbers])
            elif rounded and step.float32 and step.name not in AFFINE:
                apart = apart + 2.0**-24 * np.maximum(-low, high)
            given, apart = apart, step.spread(other, low, high, apart)
            if step.name == "normalise" and before_sigmoid is not None and (low.sum() > _UNDERFLOW or not rounded):
                # This is a softmax of log sigmoids, whose slope is below 1.
                apart = np.minimum(apart, before_sigmoid.max() / 2 + error)
            before_sigmoid = given if step.name == "sigmoid" else None
            ranges = np.array([step.bounds(low, high), other.bounds(low, high)])
            low, high = ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)
            apart = np.fmin(apart * (1 + _OWN_ERROR), high - low)
            if rounded:
                apart = apart + error * np.maximum(-low, high)
                low, high = low - error * np.abs(low), high + error * np.abs(high)
    return np.where(np.isnan(apart), np.inf, apart)
