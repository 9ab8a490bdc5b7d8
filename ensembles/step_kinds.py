"""The table of the steps that links are made of: what each computes, its direction, its range and its error.

Arrays have a row per input and a column per score. `numbers` are a step's own, as `Step` has them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dtbdd.space.arrays import Array

Numbers = tuple[tuple[float, ...], ...]

# A library's exp or log is off by at most two ulps, which is four roundings. In float32 that is all that counts. In
# float64 our own evaluation is off by as much, and twice the sum of both leaves room for a sum and a quotient.
ERROR_32, ERROR_64 = 4 * 2.0**-24, 16 * 2.0**-53

LINK_ERROR = 1e-12
"""Of a whole link that we evaluate in float64, as a share of its value. Each of a few steps is off by `ERROR_64`, and
exp magnifies that of its argument up to 709 times."""

TIE_ROUNDINGS = 16
"""Two shares of one total keep their order if their ratio is above 1 plus so many roundings: four for each exp, one
for each sum and each quotient, and four to spare for a slope."""

_ALL_NUMBERS = -math.inf, math.inf


class StepKind(ABC):
    rounds_alike = False  # Every runtime rounds it in the same way, which keeps the order of its results.
    limits = _ALL_NUMBERS  # No rounding takes a result past these.
    gives_shares = False  # Runtimes may take a small result as 1 less a large one, so its error does not shrink.
    steepest: float | None = None  # The most that a result moves if each input moves by 1, where one number says it.

    @property
    def as_link(self) -> Callable[[Array], Array] | None:
        """How libraries compute it as a model's own link. None if it stands only in wrappers."""
        return None

    def accepts(self, numbers: Numbers) -> bool:
        return not numbers

    def width_after(self, width: int) -> int | None:
        """None if it does not take so many scores."""
        return width

    @abstractmethod
    def apply(self, x: Array, numbers: Numbers, dtype: type[np.floating]) -> Array: ...

    def signs(self, numbers: Numbers, width: int) -> Array:
        """Per result and input: 1 if the result never falls as the input rises, -1 if it never rises, 0 if both.

        NaN stands for neither.
        """
        return np.eye(width)

    def extremes(self, low: Array, high: Array, numbers: Numbers) -> list[Array]:
        """The inputs between two rows at which the results are least and greatest."""
        return [low, high]

    def bounds(self, low: Array, high: Array, numbers: Numbers) -> tuple[Array, Array]:
        """Bounds on the exact results, for inputs between `low` and `high`."""
        ends = [self.apply(x, numbers, np.float64) for x in self.extremes(low, high, numbers)]
        low, high = np.min(ends, axis=0), np.max(ends, axis=0)
        return low * (1 - np.sign(low) * ERROR_64), high * (1 + np.sign(high) * ERROR_64)

    def rounded_extremes(self, ends: Array, numbers: Numbers, dtype: type[np.floating]) -> Array:
        """For a kind that `rounds_alike`: the rows between `ends` among which its rounded results are extreme."""
        return ends

    @abstractmethod
    def spread(self, ours: Numbers, theirs: Numbers, low: Array, high: Array, apart: Array) -> Array:
        """How far two such steps can end apart, on one row of inputs from `low` to `high` that are `apart`."""


@dataclass(frozen=True)
class Function(StepKind):
    """It acts on each score alone. It is convex or concave, or it has one on each side of 0 and looks alike on both.

    It never falls, unless it `turns` at 0. With `link`, a model can have it as its link, which libraries compute so.
    A test holds each entry of `KINDS` to this.
    """

    function: Callable[[Array], Array]
    link: Callable[[Array], Array] | None = None
    turns: bool = False
    rounds_alike: bool = False
    limits: tuple[float, float] = _ALL_NUMBERS
    gives_shares: bool = False
    steepest: float | None = None

    def __post_init__(self) -> None:
        if self.turns and self.link is not None:
            raise ValueError("gaps and cut-offs need a model's own link never to fall")

    @property
    def as_link(self) -> Callable[[Array], Array] | None:
        return self.link

    def apply(self, x: Array, numbers: Numbers, dtype: type[np.floating]) -> Array:
        return self.function(x.astype(dtype, copy=False))

    def signs(self, numbers: Numbers, width: int) -> Array:
        return np.diag(np.full(width, np.nan if self.turns else 1.0))

    def extremes(self, low: Array, high: Array, numbers: Numbers) -> list[Array]:
        return [low, high, np.clip(0.0, low, high)] if self.turns else [low, high]

    def spread(self, ours: Numbers, theirs: Numbers, low: Array, high: Array, apart: Array) -> Array:
        """The widest rise over a window of the width `apart` is at one end of the range, or at 0."""
        last_start = np.maximum(low, high - apart)
        rises = []
        for start in low, high - apart, np.clip(-apart / 2, low, last_start), np.clip(0, low, last_start):
            first, last = np.maximum(start, low), np.minimum(start + apart, high)
            least, most = self.bounds(np.nextafter(first, -np.inf), np.nextafter(last, np.inf), ())
            rises.append(most - least)
        return np.where(apart > 0, np.max(rises, axis=0), 0.0)


@dataclass(frozen=True)
class Affine(StepKind):
    """Each column has one constant."""

    operation: np.ufunc
    rounds_alike = True

    def accepts(self, numbers: Numbers) -> bool:
        if self.operation is np.divide and (0,) in numbers:
            return False
        return bool(numbers) and all(len(own) == 1 for own in numbers)

    def apply(self, x: Array, numbers: Numbers, dtype: type[np.floating]) -> Array:
        return np.asarray(self.operation(x, np.ravel(numbers)), dtype)

    def signs(self, numbers: Numbers, width: int) -> Array:
        return np.eye(width) if self.operation is np.add else np.diag(np.sign(np.ravel(numbers)))

    def spread(self, ours: Numbers, theirs: Numbers, low: Array, high: Array, apart: Array) -> Array:
        if self.operation is np.add:
            return np.asarray(apart + np.abs(np.ravel(ours) - np.ravel(theirs)))
        our_factor, their_factor = (self.apply(np.ones_like(low), own, np.float64) for own in (ours, theirs))
        moved = np.where(our_factor == their_factor, 0.0, np.abs(our_factor - their_factor) * np.maximum(-low, high))
        return np.asarray(np.abs(our_factor) * apart + moved)


@dataclass(frozen=True)
class Curve(StepKind):
    """A calibration curve. Each column has its points' x values, and then their y values, which never fall."""

    interpolates: bool  # Else an input takes the nearest point's value.
    rounds_alike = True

    def accepts(self, numbers: Numbers) -> bool:
        for own in numbers:
            if not own or len(own) % 2:
                return False
            x_steps, y_steps = np.diff(np.reshape(own, (2, -1)))
            if (x_steps < 0).any() or (y_steps < 0).any() or (self.interpolates and (x_steps == 0).any()):
                return False
        return bool(numbers)

    def apply(self, x: Array, numbers: Numbers, dtype: type[np.floating]) -> Array:
        curves = (np.reshape(own, (2, -1)).astype(dtype) for own in numbers)
        columns = zip(x.astype(dtype, copy=False).T, curves, strict=True)
        return np.column_stack([self._on_curve(at, xs, ys) for at, (xs, ys) in columns])

    def _on_curve(self, at: Array, xs: Array, ys: Array) -> Array:
        at = np.clip(at, xs[0], xs[-1])
        if not self.interpolates:
            return np.asarray(ys[np.abs(at[:, None] - xs).argmin(axis=1)])
        if at.dtype == np.float64 or len(xs) == 1:
            return np.asarray(np.interp(at, xs, ys), at.dtype)
        left = np.searchsorted(xs, at).clip(1, len(xs) - 1) - 1
        return np.asarray((np.diff(ys) / np.diff(xs))[left] * (at - xs[left]) + ys[left])

    def rounded_extremes(self, ends: Array, numbers: Numbers, dtype: type[np.floating]) -> Array:
        if not self.interpolates:
            return ends
        # A piece can round past the point at which it ends.
        most = max(map(len, numbers)) // 2
        knots = np.column_stack([np.resize(own[: len(own) // 2], most) for own in numbers]).astype(dtype)
        beside = np.nextafter(knots, dtype(-np.inf)), np.nextafter(knots, dtype(np.inf))
        return np.asarray(np.clip(np.vstack([ends, knots, *beside]), *ends))

    def spread(self, ours: Numbers, theirs: Numbers, low: Array, high: Array, apart: Array) -> Array:
        return np.array([[self._apart(*column) for column in zip(ours, theirs, apart[0], strict=True)]])

    def _apart(self, ours: tuple[float, ...], theirs: tuple[float, ...], apart: float) -> float:
        (xs, ys), (other_xs, other_ys) = np.reshape(ours, (2, -1)), np.reshape(theirs, (2, -1))
        if not self.interpolates:
            alike = not apart and np.array_equal(xs, other_xs)
            return float(np.abs(ys - other_ys).max()) if alike else math.inf
        knots = np.union1d(xs, other_xs)
        between = np.abs(np.interp(knots, xs, ys) - np.interp(knots, other_xs, other_ys)).max()
        return float(between + (np.diff(ys) / np.diff(xs)).max(initial=0) * apart)


class Normalise(StepKind):
    """Each score's share of their total. The shares of a total of 0 are equal, which breaks any order."""

    limits, gives_shares = (0, 1), True

    def apply(self, x: Array, numbers: Numbers, dtype: type[np.floating]) -> Array:
        return _shares(x.astype(dtype, copy=False))

    def signs(self, numbers: Numbers, width: int) -> Array:
        return np.full((width, width), np.nan)

    def bounds(self, low: Array, high: Array, numbers: Numbers) -> tuple[Array, Array]:
        least, most = self._against(low, high), self._against(high, low)
        crossed = most < least  # Only the equal shares of a total of 0 do that.
        least = np.nan_to_num(np.minimum(least, np.where(crossed, 0, 1)), nan=0)
        most = np.nan_to_num(np.maximum(most, np.where(crossed, 1, 0)), nan=1)
        return least * (1 - LINK_ERROR), most * (1 + LINK_ERROR)

    def _against(self, own: Array, others: Array) -> Array:
        """Each column's share where it has its `own` input, and the rest have the `others`."""
        masks = np.eye(own.shape[1], dtype=np.bool_)
        return np.column_stack([self.apply(np.where(mask, own, others), (), np.float64)[:, mask] for mask in masks])

    def spread(self, ours: Numbers, theirs: Numbers, low: Array, high: Array, apart: Array) -> Array:
        return np.full_like(apart, apart.sum() / max(np.maximum(low, 0).sum(), 1e-300))


class Softmax(Normalise):
    steepest = 0.5  # A share p moves by at most p (1 - p) times twice the largest move.

    @property
    def as_link(self) -> Callable[[Array], Array]:
        return lambda x: _shares(_wide_exp(x - x.max(axis=1, keepdims=True)))

    def apply(self, x: Array, numbers: Numbers, dtype: type[np.floating]) -> Array:
        x = x.astype(dtype, copy=False)
        return _shares(np.exp(x - x.max(axis=1, keepdims=True)))

    def signs(self, numbers: Numbers, width: int) -> Array:
        return 2 * np.eye(width) - 1

    def spread(self, ours: Numbers, theirs: Numbers, low: Array, high: Array, apart: Array) -> Array:
        return np.full_like(apart, apart.max() * self.steepest)


class Argmax(StepKind):
    """One column: the position of the first of the largest scores."""

    @property
    def as_link(self) -> Callable[[Array], Array]:
        return lambda x: self.apply(x, (), x.dtype.type)

    def width_after(self, width: int) -> int:
        return 1

    def apply(self, x: Array, numbers: Numbers, dtype: type[np.floating]) -> Array:
        return x.astype(dtype, copy=False).argmax(axis=1)[:, None].astype(dtype)

    def signs(self, numbers: Numbers, width: int) -> Array:
        return np.full((1, width), np.nan)

    def bounds(self, low: Array, high: Array, numbers: Numbers) -> tuple[Array, Array]:
        return np.zeros((len(low), 1)), np.full((len(low), 1), low.shape[1] - 1.0)

    def spread(self, ours: Numbers, theirs: Numbers, low: Array, high: Array, apart: Array) -> Array:
        return np.full((1, 1), apart.shape[1] * float(apart.any()))


class Second(StepKind):
    """The last column alone."""

    rounds_alike = True

    def width_after(self, width: int) -> int:
        return 1

    def apply(self, x: Array, numbers: Numbers, dtype: type[np.floating]) -> Array:
        return x.astype(dtype, copy=False)[:, -1:]

    def signs(self, numbers: Numbers, width: int) -> Array:
        return np.eye(width)[-1:]

    def spread(self, ours: Numbers, theirs: Numbers, low: Array, high: Array, apart: Array) -> Array:
        return apart[:, -1:]


@dataclass(frozen=True)
class BothClasses(StepKind):
    """From the second class's score alone, both classes'."""

    first: Callable[[Array], Array]
    rounds_alike = True

    def width_after(self, width: int) -> int | None:
        return 2 if width == 1 else None

    def apply(self, x: Array, numbers: Numbers, dtype: type[np.floating]) -> Array:
        x = x.astype(dtype, copy=False)
        return np.hstack([self.first(x), x])

    def signs(self, numbers: Numbers, width: int) -> Array:
        return np.array([[-1.0], [1.0]])

    def spread(self, ours: Numbers, theirs: Numbers, low: Array, high: Array, apart: Array) -> Array:
        return np.hstack([apart, apart])


def _wide_exp(x: Array) -> Array:
    """NumPy's float32 exp is often off in the last place, and the C library's, which XGBoost calls, is not."""
    return np.asarray(np.exp(x, dtype=np.float64), x.dtype)


def _c_exp(x: Array) -> Array:
    """The C library's exp itself, which SciPy's sigmoid calls. NumPy's differs in the last place of float64."""
    powers = np.fromiter(map(math.exp, np.minimum(x, 709.0).ravel().tolist()), np.float64, x.size)
    return powers.reshape(x.shape).astype(x.dtype)


def _shares(x: Array) -> Array:
    total = x.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(x, total, out=np.full_like(x, 1 / x.shape[1]), where=total != 0))


def _link(function: Callable[[Array], Array], rounds_alike: bool = False) -> Function:
    """A function that wrappers and models compute alike."""
    return Function(function, function, rounds_alike=rounds_alike)


KINDS: dict[str, StepKind] = {
    "identity": _link(lambda x: x, rounds_alike=True),
    "sigmoid": Function(
        lambda x: 1 / (1 + _c_exp(-x)),
        link=lambda x: 1 / (1 + _wide_exp(-x)),
        limits=(0, 1),
        gives_shares=True,
        steepest=0.25,
    ),
    "exp": Function(np.exp, link=_wide_exp),
    "softplus": _link(lambda x: np.logaddexp(x, 0)),
    "signed_square": _link(lambda x: x * np.abs(x)),
    "step": _link(lambda x: (x > 0).astype(x.dtype), rounds_alike=True),
    "power_of_two": Function(lambda x: (2 ** x.astype(np.float64)).astype(x.dtype)),
    "log": Function(lambda x: np.log(np.maximum(x, 0))),
    "log1p": Function(lambda x: np.log1p(np.maximum(x, -1))),
    "sqrt": Function(lambda x: np.sqrt(np.maximum(x, 0))),
    "expm1": Function(np.expm1, limits=(-1, math.inf)),
    "exp2": Function(np.exp2),
    "square": Function(np.square, turns=True),
    "sinh": Function(np.sinh),
    "arcsinh": Function(np.arcsinh),
    "tanh": Function(np.tanh, limits=(-1, 1)),
    "cbrt": Function(np.cbrt),
    "multiply": Affine(np.multiply),
    "divide": Affine(np.divide),
    "add": Affine(np.add),
    "interpolate": Curve(interpolates=True),
    "nearest": Curve(interpolates=False),
    "softmax": Softmax(),
    "normalise": Normalise(),
    "argmax": Argmax(),
    "second": Second(),
    "complement": BothClasses(lambda x: 1 - x),
    "mirror": BothClasses(np.negative),
}
AFFINE = {name: kind.operation for name, kind in KINDS.items() if isinstance(kind, Affine)}
CURVES = tuple(name for name, kind in KINDS.items() if isinstance(kind, Curve))
