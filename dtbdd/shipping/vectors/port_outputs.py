"""What a port gives for a row, how far rounding may take that, and whether a change to one leaf would show in it."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dtbdd import limits
from dtbdd.space.arrays import Array, frozen
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, NO_ROUTE
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.links import LabelRule, Link
from ensembles.majority import Majority

_LEAVES_PER_BATCH = 2**19
_UNIT32, _UNIT64 = 2.0**-24, 2.0**-48  # The latter leaves room for answers printed with 15 digits.
_LARGEST_ROUNDED_LEAF = 16.0  # As in a comparison, an outsized float64 leaf excuses nothing.
_MOST_OTHER_LABELS = 7


class Sums(NamedTuple):
    """Per row and output: the raw score, and how far a port that adds in float32 or in float64 may be from it."""

    raw: Array
    slack32: Array
    slack64: Array
    routed: Array  # Per row, whether every tree has a branch for it.

    def take(self, rows: Array) -> "Sums":
        return Sums(*(part[rows] for part in self))


class Outputs:
    """Any model as a sum of leaves. A vote adds up a 1 for each tree's label.

    `kinds` are what it gives, the most telling first: "value" after the link, raw "score", and "label".
    """

    def __init__(self, model: Model) -> None:
        self.model, self.link, self.rule, self.factor, self.float32 = model, Link(), LabelRule(), 1.0, False
        self.first_output = np.zeros(len(model.nodes.roots), dtype=np.int32)
        if isinstance(model, Additive):
            self.values, self.base, self.first_output = model.values, model.base, model.first_output
            self.link, self.rule, self.factor = model.link, model.rule or self.rule, model.scale / model.divisor
            self.float32 = model.arithmetic.float32 or model.arithmetic.output32
        elif isinstance(model, Tree) and model.values is not None:
            self.values, self.base = model.values, np.zeros(model.outputs)
        else:
            assert isinstance(model, Tree | Majority) and model.label is not None and model.classes is not None
            limits.check(len(model.label) * len(model.classes), limits.LEAF_VALUES, "leaf values")
            self.values = frozen(model.label[:, None] == np.arange(len(model.classes)), np.float64)
            self.base = np.zeros(len(model.classes))
        self.is_linked = self.link != Link()
        self.kinds = ["value"] if model.outputs > 0 else []
        if model.outputs > 0 and self.is_linked:
            self.kinds.append("score")
        if model.classes is not None:
            self.kinds.append("label")
        self.picks = self.kinds[0] == "label" or self.link.name in ("argmax", "step")
        # Whether a wrong leaf can leave the output as it is.
        self.hides = self.is_linked or (self.picks and len(self.first_output) > 1)
        others = self.values.shape[1] - 1
        self.per_leaf = min(max(others, 1), _MOST_OTHER_LABELS) if self.picks and self.hides else 1
        sizes = np.abs(self.values[model.nodes.split == LEAF]).max(axis=1)
        self.usual_leaf = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0

    def leaves(self, encoded: Array) -> Iterator[Array]:
        """The leaves of a few rows at a time."""
        batch = max(1, _LEAVES_PER_BATCH // max(1, len(self.first_output) * self.values.shape[1]))
        return (self.model.nodes.descend(encoded[at : at + batch]) for at in range(0, max(len(encoded), 1), batch))

    def expected(self, encoded: Array) -> dict[str, Array]:
        """Each kind of output in the library's own arithmetic, as columns; labels by their position."""
        ways: dict[str, Callable[[Array], Array]] = {"value": self.model.values_at, "score": self.model.scores_at}
        ways["label"] = lambda leaves: self.model.labels_at(leaves)[:, None]
        found = [[ways[kind](leaves) for kind in self.kinds] for leaves in self.leaves(encoded)]
        return dict(zip(self.kinds, map(np.concatenate, zip(*found, strict=True)), strict=True))

    def sums(self, encoded: Array) -> Sums:
        return Sums(*map(np.concatenate, zip(*map(self._sums, self.leaves(encoded)), strict=True)))

    def _sums(self, leaves: Array) -> Sums:
        total, size, rounded, drift = np.zeros((4, leaves.shape[1], len(self.base)))
        for first in np.unique(self.first_output).tolist():
            terms, at = self.values[leaves[self.first_output == first]], slice(first, first + self.values.shape[1])
            partial, sizes = np.cumsum(terms, axis=0), np.abs(terms)
            total[:, at] += partial[-1]
            size[:, at] += sizes.sum(axis=0)
            rounded[:, at] += np.minimum(sizes, _LARGEST_ROUNDED_LEAF, out=sizes).sum(axis=0)
            # The errors of n additions mostly cancel, but less so in a mean, which adds the same numbers many times.
            steps = max(3 * math.sqrt(len(terms)), len(terms) / 2 * (abs(self.factor) * len(terms) <= 1.01))
            highest = np.maximum(partial.max(axis=0), -partial.min(axis=0)) * abs(self.factor)
            drift[:, at] += steps * (highest + np.abs(self.base[at]))
        stored32 = size * abs(self.factor) + np.abs(self.base)
        stored64 = rounded * abs(self.factor) + np.minimum(np.abs(self.base), _LARGEST_ROUNDED_LEAF)
        routed = (self.model.nodes.split[leaves] != NO_ROUTE).all(axis=0)
        slacks = _UNIT32 * (2 * stored32 + drift), 2 * _UNIT32 * stored64 + _UNIT64 * (stored32 + drift)
        return Sums(self.base + self.factor * total, *slacks, routed)

    def output(self, kind: str, raw: Array) -> Array:
        if kind == "label":
            return self.rule(self.link(raw) if self.rule.after_link else raw)[:, None]
        return self.link(raw) if kind == "value" else raw

    def tolerance(self, kind: str, sums: Sums, float32: bool) -> Array:
        """How far an answer of this precision may be from each output."""
        output, slack = self.output(kind, sums.raw), sums.slack32 if float32 or self.float32 else sums.slack64
        if kind == "label" or (kind == "value" and self.picks):
            return np.zeros(output.shape)
        if kind == "score" or not self.is_linked:
            return slack
        low, high = self.link.bounds(sums.raw - slack, sums.raw + slack)
        # Runtimes get small probabilities by subtracting from 1.
        size = np.maximum(np.abs(output), self.model.classes is not None)
        with np.errstate(invalid="ignore"):
            moved = np.nan_to_num(np.maximum(high - output, output - low), posinf=0.0)
        return np.asarray(moved + 4 * (_UNIT32 if float32 or self.float32 else _UNIT64) * np.nan_to_num(size))

    def moved(self, raw: Array, leaf: Array, change: Array) -> Array:
        """`raw` with each row's `leaf` changed by so much."""
        tree = np.searchsorted(self.model.nodes.roots, leaf, side="right") - 1
        raw, columns = raw.copy(), self.first_output[tree, None] + np.arange(change.shape[1])
        raw[np.arange(len(raw))[:, None], columns] += self.factor * change
        return raw

    def change(self, leaf: Array, other: Array, way: Array) -> Array:
        """From `leaf` to `other`; or, where that is -1, a fault of the leaf itself: another label, or a nudge."""
        own, width = self.values[leaf], self.values.shape[1]
        if not self.picks:
            wrong = own + (np.arange(width) == 0) * self.usual_leaf / 4
        elif width > 1:
            wrong = np.take_along_axis(own, (np.arange(width) + 1 + way[:, None]) % width, axis=1)
        else:
            wrong = -own
        return np.asarray(np.where(other[:, None] < 0, wrong, self.values[other]) - own)

    def shows(self, kind: str, sums: Sums, leaf: Array, change: Array) -> Array:
        """Whether each row's output changes by clearly more than rounding could explain."""
        with np.errstate(invalid="ignore"):
            gap = np.abs(self.output(kind, self.moved(sums.raw, leaf, change)) - self.output(kind, sums.raw))
        return np.asarray((gap > 2 * self.tolerance(kind, sums, float32=False)).any(axis=1))

    def margin(self, raw: Array) -> Array:
        """How far each row is from where its output is most sensitive."""
        if not self.hides:
            return np.zeros(len(raw))
        if self.picks and raw.shape[1] > 1:
            return np.asarray(np.diff(np.sort(raw, axis=1)[:, -2:], axis=1)[:, 0])
        if self.link.name == "softmax":
            return np.asarray(np.ptp(raw, axis=1))
        if self.link.folds:
            return np.asarray(np.abs(self.link(raw) - 0.5).max(axis=1))
        return np.asarray(np.abs(raw - (self.rule.cut or 0.0) * self.picks).max(axis=1))
