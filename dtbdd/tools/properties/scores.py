"""The numbers of one model that a property is about, and how its link moves with them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.values import spell
from ensembles.links import Link
from ensembles.steps import Step, Steps
from ensembles.sums.outputs import compared_outputs, link_of
from ensembles.sums.side import Side
from ensembles.sums.terms import Terms


class Scores:
    """Each row of `basis` weighs the raw scores into one score, and `link` takes those to the outputs.

    Changes are measured in the scores, or in the outputs if `after_link`, as in `compare`. Of two classes' outputs
    only the second is `shown`. With `raw`, the scores are those that a library's own constraints are about.
    """

    def __init__(self, side: Side, raw: bool = False) -> None:
        self.side, self.model = side, side.model
        link, width = self.model.link, len(self.model.base)
        self.after_link = bool(link.folds) or link.name in ("step", "argmax")
        if raw := raw and (self.after_link or link.name == "softmax"):
            self.basis, self.link, self.after_link = np.eye(width), Link(), False
        elif self.after_link:
            self.basis, self.link = np.eye(width), link
        else:
            self.basis = compared_outputs((side, side), False)[0].matrix
            self.link = replace(link, name=link_of(self.model))
        outputs = self.link.width_after(len(self.basis))
        given = side.original
        self._classes = (given.keys or given.classes or ()) if given.outputs and link.name != "argmax" else ()
        self.shown = [1] if outputs == len(self._classes) == 2 and not raw else list(range(outputs))
        self._last = outputs - 1

    @cached_property
    def terms(self) -> list[Terms]:
        return [self.side.terms(weights) for weights in self.basis]

    @cached_property
    def rounding(self) -> Array:
        """Per score, how far the library's can be from the exact one."""
        return np.asarray(np.abs(self.basis) @ self.side.rounding)

    @cached_property
    def signs(self) -> Array:
        return link_signs(self.link, len(self.basis))

    @cached_property
    def folds(self) -> tuple[Steps, ...]:
        """The link, in the library's precision."""
        return self.link.as_folds(len(self.basis), self.model.arithmetic.gives_float32)

    @property
    def has_link(self) -> bool:
        return self.link != Link()

    def exact(self, leaves: Array) -> Array:
        """The scores at the model's own leaves, added up in float64."""
        return np.asarray(self.side.sums_at(leaves) @ self.basis.T)

    def outputs_as_run(self, leaves: Array) -> Array:
        """The library's outputs, in the columns that `link` gives."""
        return self.model.values_at(leaves)[:, -1 - self._last :]

    def measured(self, leaves: Array, as_run: bool) -> Array:
        """The numbers in which changes are measured."""
        if self.after_link:
            return self.outputs_as_run(leaves) if as_run else self.link(self.exact(leaves), exact=True)
        return np.asarray(self.model.scores_at(leaves) @ self.basis.T) if as_run else self.exact(leaves)

    def name(self, output: int, noun: str) -> str:
        if not self._classes or (self._last and self._last + 1 != len(self._classes)):
            return f"{noun} {output}" if self._last else noun
        return f"{noun} for class {spell(self._classes[output if self._last else -1])}"

    def words(self, noun: str) -> str:
        """All that are shown."""
        return f"the {self.name(self.shown[0], noun)}" if len(self.shown) == 1 else f"any {noun}"


def link_signs(link: Link, width: int) -> Array:
    """Per output and score: 1 if the output never falls as the score rises, -1 if it never rises, 0 if both, or NaN."""
    folds, parts = link.as_folds(width), []
    for steps in folds:
        signs = np.eye(width // len(folds))
        for step in steps:
            signs = composed(_step_signs(step, len(signs)), signs)
        parts.append(signs)
    return np.hstack(parts)


def composed(outer: Array, inner: Array) -> Array:
    """The signs of one function after another."""
    (up, down), (rises, falls) = (((~(m <= 0)).astype(float), (~(m >= 0)).astype(float)) for m in (outer, inner))
    may_rise, may_fall = up @ rises + down @ falls > 0, up @ falls + down @ rises > 0
    return np.where(may_rise & may_fall, np.nan, may_rise * 1.0 - may_fall)


def _step_signs(step: Step, width: int) -> Array:
    if step.name in ("multiply", "divide"):
        return np.diag(np.sign(step.constants))
    if step.name == "square":
        return np.diag(np.full(width, np.nan))
    if step.name == "softmax":
        return 2 * np.eye(width) - 1
    if step.name in ("normalise", "argmax"):  # The shares of a total of 0 are equal, which breaks any order.
        return np.full((step.width_after(width), width), np.nan)
    if step.name in ("complement", "mirror"):
        return np.array([[-1.0], [1.0]])
    return np.eye(width)[-1:] if step.name == "second" else np.eye(width)
