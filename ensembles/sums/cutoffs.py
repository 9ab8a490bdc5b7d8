"""Labels decided at the user's cut-off, and flips that count only beyond a margin around it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self, cast

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.values import spell
from dtbdd.trees.model import Model
from ensembles.additive import Additive
from ensembles.sums.alignment import Alignment
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.question import Way
from ensembles.sums.side import as_sum, numeric_leaves
from ensembles.sums.terms import Terms


@dataclass(frozen=True)
class Cutoffs:
    """For each model, the output from which it gives its second class."""

    levels: tuple[float, float]
    margin: float = 0.0

    @classmethod
    def of(cls, models: Sequence[Model], cutoff: float | Sequence[float] | None, margin: float | None) -> Self:
        if cutoff is None and any(model.classes is None for model in models):
            raise UsageError("--margin needs --cutoff, as a regressor has none of its own")
        given = np.ravel(np.array(0.5 if cutoff is None else cutoff, dtype=object)).tolist()
        if len(given) not in (1, 2) or not all(isinstance(level, Real) and math.isfinite(level) for level in given):
            raise UsageError(f"the cut-off is a number, or one for each model, not {cutoff!r}")
        if margin is not None and not (isinstance(margin, Real) and 0 <= margin < math.inf):
            raise UsageError(f"the margin is a number, zero or more, not {margin!r}")
        lists = [model.keys if model.port and model.keys else model.classes for model in models]
        if lists[0] and lists[1] and lists[0] == lists[1][::-1]:
            raise UnsupportedError("a cut-off is on the second class, and the models list their classes in reverse")
        for model, level in zip(models, (given[0], given[-1]), strict=True):
            for name, number in ("cut-off", level), ("margin", margin or 0):
                if not 0 <= number <= 1 and _gives_probabilities(
                    model
                ):  # No label could flip, so all gates would pass.
                    raise UsageError(f"the {name} is on a probability, so from 0 to 1, not {spell(number)}")
        return cls((float(given[0]), float(given[-1])), float(margin or 0))

    def applied(self, pair: Pair, moves: tuple[int, int] = (0, 0)) -> Pair:
        """The pair with these cut-offs, each moved up or down by the margin. An output at such a level is past it."""
        left, right = (
            with_cutoff(model, level + move * self.margin, inclusive=move >= 0)
            for model, level, move in zip(pair.models, self.levels, moves, strict=True)
        )
        return pair.with_models(left, right)

    def __str__(self) -> str:
        levels = " and ".join(map(spell, dict.fromkeys(self.levels)))
        return f" at the cut-off {levels}" + (f", beyond a margin of {spell(self.margin)}" if self.margin else "")


def _gives_probabilities(model: Model) -> bool:
    """Whether it is a classifier whose outputs all lie from 0 to 1."""
    if not model.outputs or len(model.keys or model.classes or ()) != 2:
        return False
    summed = as_sum(model, labels=False)
    if summed.link.name == "identity":  # A tree or a forest with the classes' shares in its leaves.
        return model.outputs == 2 and bool(((summed.values >= 0) & (summed.values <= 1)).all())
    far = np.full((1, len(summed.base)), 1e30)
    low, high = summed.link.bounds(-far, far)
    return bool(low.min() > -1e-9 and high.max() < 1 + 1e-9)


def with_cutoff(model: Model, level: float, inclusive: bool) -> Additive:
    if not model.outputs and numeric_leaves(model) is None:
        raise UnsupportedError("a cut-off needs a probability or a value, and one model gives labels only")
    classes = model.keys or model.classes if model.outputs else None
    summed = as_sum(model, labels=False)
    width = summed.link.width_after(len(summed.base))
    if len(classes or ()) > 2 or width > max(len(classes or ()), 1) or summed.link.name == "argmax":
        raise UnsupportedError(f"a cut-off needs two classes or one value, and one model has {width} outputs")
    rule = summed.link.pull_back(level, len(summed.base), summed.arithmetic.gives_float32, inclusive=inclusive)
    return replace(summed, rule=rule, classes=classes or (False, True), indexed=model.indexed or classes is None)


class MarginQuestion(LabelQuestion):
    """Is one model at least the margin above its cut-off where the other is at least that far below?"""

    ties_at_cut = False

    def __init__(self, pair: Pair, tol: float | None, cutoffs: Cutoffs) -> None:
        super().__init__(pair, tol)
        self._cutoffs = cutoffs
        self.directions = [LabelQuestion(cutoffs.applied(pair, (up, -up)), tol) for up in (1, -1)]
        if any(side.model.rule and side.model.rule.after_link for own in self.directions for side in own.sides):
            raise UnsupportedError("--margin needs outputs that follow from one sum, unlike a softmax or several folds")
        if len(set(map(tuple, self.numbers))) > 1:
            raise UnsupportedError("--margin needs both models to have the same two classes")
        self._share(self.alignment)

    def _share(self, alignment: Alignment) -> None:
        for question in self, *self.directions:
            question.alignment = alignment

    def realigned(self, alignment: Alignment) -> Self:
        other = type(self)(self.pair, self._tol, self._cutoffs)
        other._share(alignment)  # noqa: SLF001
        return other.with_ties(self.ties)

    def in_band(self, leaves: list[Array]) -> Array:
        """A flip from beyond the margin to beyond it is at no tie."""
        return np.zeros(leaves[0].shape[1], dtype=np.bool_)

    def _flipped(self, leaves: list[Array]) -> list[Array]:
        labels = ([q.sides[i].model.labels_at(leaves[i]) for i in (0, 1)] for q in self.directions)
        return [(left == 1 - down) & (right == down) for down, (left, right) in enumerate(labels)]

    def severity_at(self, leaves: list[Array]) -> Array:
        return np.asarray(np.any(self._flipped(leaves), axis=0))

    def flips(self, clear: int | None, only: int | None = None) -> Iterator[Way]:
        for down, question in enumerate(self.directions):
            yield from question.flips(clear, only=int(self.numbers[0][1 - down]))

    def plain_parts(self) -> Iterator[tuple[LabelQuestion, int]]:
        for down, question in enumerate(self.directions):
            if next(question.flips(None, only := int(self.numbers[0][1 - down])), None) is not None:
                yield question, only

    def certain_at(self, point: Array) -> tuple[list[Terms], None]:
        down = cast(int, np.argmax(self._flipped(self.leaves(point[None]))))
        return self.directions[down].certain_at(point)
