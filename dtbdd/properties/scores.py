"""The numbers of one model that a property is about, and how its link moves with them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.values import spell
from dtbdd.study.scope_text import probability_classes
from ensembles.links import Link
from ensembles.sums.outputs import compared_outputs
from ensembles.sums.side import Side, link_of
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
        return self.link.signs(len(self.basis))

    def bounds_as_run(self, ends: Array) -> Array:
        return self.link.bounds_as_run(ends, self.model.arithmetic.gives_float32)

    def doubt_at(self, output: float) -> float:
        return self.link.doubt_at(output, len(self.basis), self.model.arithmetic.gives_float32)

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

    @property
    def output_noun(self) -> str:
        return "probability" if probability_classes(self.model) else "output"

    def name(self, output: int, noun: str) -> str:
        if not self._classes or (self._last and self._last + 1 != len(self._classes)):
            return f"{noun} {output}" if self._last else noun
        return f"{noun} for class {spell(self._classes[output if self._last else -1])}"

    def words(self, noun: str) -> str:
        """All that are shown."""
        return f"the {self.name(self.shown[0], noun)}" if len(self.shown) == 1 else f"any {noun}"
