"""Do two models' scores stay within a tolerance of each other?"""

from fractions import Fraction
from functools import cached_property

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.errors import ScopeError
from dtbdd.space.arrays import Array
from dtbdd.trees.model import Model
from ensembles.additive import Additive
from ensembles.sums.alignment import Alignment
from ensembles.sums.side import Side, leaf_scores
from ensembles.sums.terms import Terms

ROUNDING_DOUBT = "the exact scores differ by more than tol, but the libraries' rounding hides that; try a larger --tol"


def link_of(model: Model) -> str:
    """The link of the compared scores. Softmax over two classes is the sigmoid of their difference."""
    if not isinstance(model, Additive):
        return "identity"
    return "sigmoid" if model.link.name == "softmax" and len(model.base) == 2 else model.link.name


def compared_outputs(pair: Pair, after_link: bool = False) -> tuple[Array, Array]:
    """For each model, the matrix from its scores to the compared ones: class beside class, one for two classes."""
    numbers, matrices = pair.class_numbers, []
    same_classes = sorted(numbers[0]) == sorted(numbers[1])
    for model, own in zip(pair.models, numbers, strict=True):
        width = model.outputs or leaf_scores(model).shape[1]
        order = np.argsort(own)[np.argsort(np.argsort(numbers[0]))] if same_classes else np.arange(len(own))
        matrix = np.eye(width)[order] if width == len(own) and model.outputs else np.eye(width)
        if len(own) == 2 and width == 2:
            difference = not after_link and isinstance(model, Additive) and model.link.name == "softmax"
            matrix = matrix[1:] - matrix[:1] * difference
        elif len(own) == 2 and order[0] == 1 and link_of(model) == "sigmoid" and not after_link:
            matrix = -matrix
        matrices.append(matrix)
    if len(matrices[0]) != len(matrices[1]):
        advice = "; try --on label" * all(model.classes is not None for model in pair.models)
        raise ScopeError(f"the models give {len(matrices[0])} and {len(matrices[1])} scores per row{advice}")
    return matrices[0], matrices[1]


class ScoreQuestion:
    """Scores are exact sums of the stored leaves: before the link if both links are the same, else after it."""

    def __init__(self, pair: Pair, tol: float | None) -> None:
        self.pair, self.trees, self.doubt = pair, pair.trees, ""
        self.sides = Side.of(pair, 0, labels=False), Side.of(pair, 1, labels=False)
        self.after_link = link_of(pair.models[0]) != link_of(pair.models[1])
        self.outputs = compared_outputs(pair, self.after_link)
        numbers, other = pair.class_numbers, pair.models[1]
        swapped = len(numbers[0]) == 2 and list(numbers[0]) == list(numbers[1][::-1])
        # The right model's one probability is that of the other class.
        self.complement = self.after_link and swapped and other.outputs == 1 and link_of(other) == "sigmoid"
        slopes = [side.model.link.slope for side in self.sides]
        fold = slopes[0] != slopes[1] and not self.after_link
        self.scales = (Fraction(slopes[0]), Fraction(slopes[1])) if fold else (Fraction(1), Fraction(1))
        self.tol = self._default_tol() if tol is None else np.full(len(self.outputs[0]), float(tol))
        self.rounding = self._spread(0, self.sides[0].rounding) + self._spread(1, self.sides[1].rounding)
        mix = np.random.default_rng(0).uniform(1, 2, len(self.tol)) if len(self.tol) > 1 else np.ones(1)
        left, right = (mix @ self.outputs[i] * float(self.scales[i]) for i in (0, 1))
        self.alignment = Alignment(self.sides, (left, right))

    def _spread(self, side: int, per_raw_score: Array) -> Array:
        return np.abs(self.outputs[side]) @ per_raw_score * float(self.scales[side])

    def _default_tol(self) -> Array:
        single = all(len(side.trees.roots) == 1 for side in self.sides)
        precisions = {side.model.arithmetic.float32 or side.model.arithmetic.output32 for side in self.sides}
        if single and len(precisions) == 1 and not self.after_link:
            return np.zeros(len(self.outputs[0]))
        return np.maximum(self._spread(0, self.sides[0].tolerance), self._spread(1, self.sides[1].tolerance))

    @cached_property
    def differences(self) -> list[Terms]:
        """Per output, left less right before the link."""
        return [self.alignment.difference(weights, self.scales) for weights in zip(*self.outputs, strict=True)]

    def runtime_gaps(self, leaves: list[Array]) -> Array:
        """|left - right| as the libraries compute it, per row and output, at each model's own leaves."""
        models = [side.model for side in self.sides]
        return self._gaps(
            [(m._values_at if self.after_link else m._scores_at)(at) for m, at in zip(models, leaves, strict=True)]
        )

    def gaps(self, leaves: list[Array]) -> Array:
        """The same in float64."""
        sums = [side.sums_at(at) for side, at in zip(self.sides, leaves, strict=True)]
        return self._gaps(
            [side.model.link(raw) for side, raw in zip(self.sides, sums, strict=True)] if self.after_link else sums
        )

    def _gaps(self, scores: list[Array]) -> Array:
        left, right = (
            scores[i][:, self.outputs[i].argmax(axis=1)]
            if self.after_link
            else scores[i] @ self.outputs[i].T * float(self.scales[i])
            for i in (0, 1)
        )
        right = 1 - right if self.complement else right
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(np.abs(left - right), nan=np.inf, posinf=np.inf)

    def exact_gap(self, leaves: list[Array], row: int, output: int) -> Fraction:
        left, right = (
            self.sides[i].exact_at(leaves[i][:, row], self.outputs[i][output]) * self.scales[i] for i in (0, 1)
        )
        return abs(left - right)

    @cached_property
    def _own_error(self) -> Array:
        """How far `gaps` can be from the exact gap, before the link."""
        sizes = (self._spread(i, side.reach + np.abs(side.model.base)) for i, side in enumerate(self.sides))
        return sum(sizes, np.zeros(1)) * (len(self.trees.roots) + 8) * 2.0**-52 + 1e-300

    def _beyond_tol(self, leaves: list[Array], gaps: Array, asked: Array) -> Array:
        """Of the rows and outputs `asked`, those whose exact gap is above the tolerance."""
        beyond = asked & (gaps > self.tol)
        if not self.after_link:
            for row, output in np.argwhere(asked & (np.abs(gaps - self.tol) <= self._own_error)):
                beyond[row, output] = self.exact_gap(leaves, row, output) > self.tol[output]
        return beyond

    def leaves(self, points: Array) -> list[Array]:
        return [side.leaves(points) for side in self.sides]

    def severity_at(self, leaves: list[Array]) -> Array:
        """Per row, the largest gap that is above the tolerance both exactly and in the libraries' arithmetic, or 0."""
        runtime = self.runtime_gaps(leaves)
        shown = runtime > self.tol
        if shown.any():
            shown = self._beyond_tol(leaves, self.gaps(leaves), shown)
        return np.where(shown, runtime, 0.0).max(axis=1)

    def severity(self, points: Array) -> Array:
        return self.severity_at(self.leaves(points))

    def differs(self, points: Array) -> Array:
        leaves = self.leaves(points)
        gaps = self.gaps(leaves)
        beyond = self._beyond_tol(leaves, gaps, np.ones(gaps.shape, dtype=np.bool_))
        shown = (beyond & (self.runtime_gaps(leaves) > self.tol)).any(axis=1)
        if (beyond.any(axis=1) & ~shown).any():
            self.doubt = ROUNDING_DOUBT
        return np.asarray(shown)
