"""What follows a sum of leaves: the link function, and the rule that picks a label."""

import math
import struct
from dataclasses import dataclass

import numpy as np

from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.space.floats import MAX32
from dtbdd.space.values import spell
from ensembles.step_kinds import AFFINE, CURVES, KINDS
from ensembles.steps import Step, Steps, bounds, composed, spread

_PERCENT = "sigmoid/100"  # onnxmltools ends a binary LightGBM forest so.
FUNCTION_NAMES = frozenset([_PERCENT, *(name for name, kind in KINDS.items() if kind.as_link is not None)])
_FAR = 1e30  # Cuts are looked for up to here, which leaves float32 room for a calibrator's factor.


@dataclass(frozen=True)
class LabelRule:
    """How raw scores, as the runtime computes them, become a position in the list of classes.

    With `cut`, there are two classes, and the second wins if the last score is above it. Otherwise the first of
    the largest scores wins. With `after_link` these are the scores after the link, where rounding can make ties.
    """

    cut: float | None = None
    after_link: bool = False
    below: bool = False  # The second class wins where the score is not above the cut.
    first: bool = False  # The cut is on the first score.

    def __post_init__(self) -> None:
        if self.cut is not None and not math.isfinite(self.cut):
            raise InputError(f"the cut between two classes must be finite, not {self.cut}")

    def __call__(self, scores: Array) -> Array:
        if self.cut is None:
            return scores.argmax(axis=1)
        return np.asarray((scores[:, self.first - 1] > self.cut) != self.below, np.intp)


@dataclass(frozen=True)
class Link:
    """The function `name`, applied to `slope` times the raw scores.

    A wrapper's link has `folds` instead, and the wrapper's class as its `name`. Each fold takes an equal share of
    the raw scores through its steps, and the output is the mean of the folds.
    """

    name: str = "identity"
    slope: float = 1.0
    folds: tuple[Steps, ...] = ()

    def __post_init__(self) -> None:
        if self.folds and (self.name in FUNCTION_NAMES or self.slope != 1):
            raise InputError("a link with folds has no slope and no function of its own")
        if self.name not in FUNCTION_NAMES and not self.folds:
            known = ", ".join(sorted(FUNCTION_NAMES))
            raise UnsupportedError(f"the link {self.name!r} is not modelled; known are {known}")
        if not 0 < self.slope < math.inf:
            raise InputError(f"the slope of a link must be positive and finite, not {self.slope}")

    def __call__(self, raw: Array, exact: bool = False) -> Array:
        """The link of scores with shape (rows, outputs), in their own precision. `exact` keeps steps in float64."""
        if not self.folds:
            function = KINDS[self._function].as_link
            assert function is not None
            with np.errstate(over="ignore", under="ignore"):
                outputs = function(raw * raw.dtype.type(self.slope))
            return outputs / 100 if self.name == _PERCENT else outputs
        results = []
        for steps, scores in zip(self.folds, np.hsplit(raw, len(self.folds)), strict=True):
            for step in steps:
                scores = step(scores, exact)
            results.append(scores)
        return np.asarray(sum(results[1:], results[0]) / len(results))

    @property
    def _function(self) -> str:
        return "sigmoid" if self.name == _PERCENT else self.name

    def __str__(self) -> str:
        if not self.folds:
            return self.name if self.slope == 1 else f"{self.name} of {spell(self.slope)} times the score"
        steps = ", ".join(step.name for step in self.folds[0] if step.name != "identity")
        if len(self.folds) > 1:
            steps += f"; the mean of {len(self.folds)} folds"
        return f"{spell(self.name)} ({steps})"

    @property
    def jumps(self) -> bool:
        """Whether it has a calibration curve, which can turn the rounding of a sum into a large difference."""
        return any(step.name in CURVES for steps in self.folds for step in steps)

    def as_folds(self, width: int, float32: bool = False) -> tuple[Steps, ...]:
        """Any link as steps, for `width` raw scores in this precision."""
        if self.folds:
            return self.folds
        steps = []
        if self.slope != 1:
            steps.append(Step.of("multiply", [self.slope] * width, float32))
        if self.name != "identity":
            steps.append(Step(self._function, (), float32))
        if self.name == _PERCENT:
            steps.append(Step.of("divide", [100] * width, float32))
        return (tuple(steps),)

    def as_run(self, width: int, float32: bool, output32: bool = False) -> tuple[tuple[Steps, ...], bool]:
        """All that is done to sums of this precision, which may be rounded to float32 first: each fold's steps, and
        whether the mean of several is in float32. An identity stands just where a number is rounded to float32."""
        folds, found = self.as_folds(width, float32 or output32), []
        for steps in folds:
            own, narrow = list[Step](), float32
            for step in (Step("identity", (), output32), *steps):
                if step.float32 and not narrow and step.name not in AFFINE:
                    own, narrow = [*own, Step("identity", (), True)], True
                if step.name != "identity":
                    own, narrow = [*own, step], step.float32
            found.append(tuple(own))
        return tuple(found), len(folds) > 1 and all(steps[-1].float32 if steps else float32 for steps in folds)

    def width_after(self, width: int) -> int:
        """The number of outputs for `width` raw scores."""
        folds, widths = self.as_folds(width), set()
        for steps in folds:
            own = width // len(folds)
            for step in steps:
                own = step.width_after(own)
            widths.add(own)
        if width % len(folds) or len(widths) > 1:
            raise InputError(f"the {len(folds)} folds of the link do not fit {width} scores")
        return widths.pop()

    def bounds(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Per row and output, bounds on the exact output for raw scores between the rows `low` and `high`."""
        folds = self.as_folds(low.shape[1])
        ranges = np.mean(list(map(bounds, folds, np.hsplit(low, len(folds)), np.hsplit(high, len(folds)))), axis=0)
        error = (len(folds) - 1) * 2.0**-51
        return ranges[0] * (1 - np.sign(ranges[0]) * error), ranges[1] * (1 + np.sign(ranges[1]) * error)

    def bounds_as_run(self, ends: Array, float32: bool) -> Array:
        """From the least and the greatest raw scores in this precision, as two rows, those of a library's outputs."""
        folds, results = self.as_folds(ends.shape[1], float32), []
        with np.errstate(all="ignore"):
            for steps, own in zip(folds, np.hsplit(ends, len(folds)), strict=True):
                for step in steps:
                    own = step.bounds_as_run(own)
                results.append(own)
            return np.asarray(sum(results[1:], results[0]) / len(results), np.float64)

    def doubt_at(self, output: float, width: int, float32: bool) -> float:
        """About how far a runtime's own code can take an output of this size from our emulation."""
        return max((step.doubt_at(output) for steps in self.as_folds(width, float32) for step in steps), default=0.0)

    def spread(self, ends: Array, apart: Array, float32: bool | None = None) -> Array:
        """Per output, how far the link takes raw scores that are `apart` and lie between the two rows of `ends`.

        The link is exact, unless `float32` says in which precision one of the two runs.
        """
        folds = self.as_folds(len(apart), bool(float32))
        rows = (np.hsplit(row[None], len(folds)) for row in (*ends, apart))
        each = [
            spread(steps, steps, low, high, moved, rounded=float32 is not None)[0]
            for steps, low, high, moved in zip(folds, *rows, strict=True)
        ]
        return np.asarray(np.mean(each, axis=0))

    def signs(self, width: int) -> Array:
        """Per output and raw score, the direction as in `StepKind.signs`."""
        folds, parts = self.as_folds(width), []
        for steps in folds:
            signs = np.eye(width // len(folds))
            for step in steps:
                signs = composed(step.kind.signs(step.numbers, len(signs)), signs)
            parts.append(signs)
        return np.hstack(parts)

    def pull_back(
        self, cutoff: float, width: int = 1, float32: bool = False, *, inclusive: bool = True, first: bool = False
    ) -> LabelRule:
        """The rule that picks the second of two classes where its output reaches `cutoff`.

        With `first` that is said of the first class, and without `inclusive` the output has to be above `cutoff`.
        The model has `width` raw scores in this precision. Where one of them decides, the rule is a cut on it, found
        by bisection in the library's own arithmetic. As in NumPy, a Python float takes the output's precision.
        """
        dtype, reaches = np.float32 if float32 else np.float64, np.greater_equal if inclusive else np.greater
        if width > 1 and (self.folds or self.name == "softmax"):
            cut = float(np.result_type(self(np.zeros((1, width), dtype)), cutoff).type(cutoff))
            return LabelRule(math.nextafter(cut, -math.inf) if inclusive else cut, True, first, first)
        link = self if self.name == "exp" else Link("steps", folds=self.as_folds(1, float32))

        def second_wins(raw: float) -> bool:
            outputs = link(np.array([[raw]], dtype))[0]
            output = 1 - outputs if first and width == len(outputs) == 1 else outputs
            return bool(reaches(output[first - 1], cutoff)) != first

        low, high, below = _rank(-_FAR), _rank(_FAR), second_wins(-_FAR)
        if second_wins(_FAR) == below:
            return LabelRule(-MAX32 if below else MAX32)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if second_wins(_ranked(middle)) == below else (low, middle)
        return LabelRule(_ranked(low), below=below, first=first and width > 1)

    def larger_output(self, width: int, float32: bool) -> LabelRule:
        """The rule that picks the first of the largest outputs: a cut, if a lone raw score decides it."""
        if width > 1 or self.folds[0][-1].name != "complement":
            return LabelRule(after_link=True)
        return self.pull_back(0.5, float32=float32, inclusive=False)


def isolation_link(offset: float, float32: bool) -> Link:
    """From the relative length of a path to an IsolationForest's decision function."""
    negate = Step.of("multiply", [-1], float32)
    steps = negate, Step("power_of_two", (), float32), negate, Step.of("add", [offset], float32)
    return Link("IsolationForest", folds=(steps,))


def _rank(number: float) -> int:
    """A float's position among all floats."""
    return int(struct.unpack("q", struct.pack("d", abs(number)))[0]) * (-1 if number < 0 else 1)


def _ranked(rank: int) -> float:
    return math.copysign(struct.unpack("d", struct.pack("q", abs(rank)))[0], rank)
