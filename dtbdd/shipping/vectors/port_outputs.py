"""What a port gives for a row, how far rounding may take that, and whether a change to one leaf would show in it."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dtbdd import deadline, limits
from dtbdd.space.arrays import Array, frozen
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, NO_ROUTE
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.links import LabelRule, Link
from ensembles.majority import Majority
from ensembles.sparse_leaves import Entries
from ensembles.sums.side import ballots_of

_LEAVES_PER_BATCH = 2**19
_ROWS_PER_WALK = 512
_UNIT32, _UNIT64 = 2.0**-24, 2.0**-48  # The latter leaves room for answers printed with 15 digits.
_LARGEST_ROUNDED_LEAF = 16.0  # As in a comparison, an outsized float64 leaf excuses nothing.
_MOST_OTHER_LABELS = 7
_MANY_OUTPUTS = 32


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
            self.values = frozen(ballots_of(model), np.float64)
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

    def batches(self, rows: int) -> list[slice]:
        """Few enough rows to hold all their leaves, but if there is room, enough to be worth a walk of each tree."""
        cells = max(1, len(self.first_output) * self.values.shape[1])
        batch = max(1, _LEAVES_PER_BATCH // cells, min(_ROWS_PER_WALK, 8 * _LEAVES_PER_BATCH // cells))
        return [slice(at, at + batch) for at in range(0, max(rows, 1), batch)]

    def leaves(self, encoded: Array) -> Iterator[Array]:
        """The leaves of a few rows at a time."""
        for rows in self.batches(len(encoded)):
            deadline.checkpoint(len(encoded) * len(self.first_output))
            yield self.model.nodes.descend(encoded[rows])

    @cached_property
    def entries(self) -> Entries:
        first = np.repeat(self.first_output, np.diff(self.model.nodes.roots, append=len(self.values)))
        return Entries.of(self.values, first, len(self.base))

    def raw(self, leaves: Array) -> Array:
        """The raw scores, added in float64."""
        return np.asarray(self.base + self.factor * self.entries.totals(leaves))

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
        """How far a port that computes in this precision may be from each output."""
        output, slack = self.output(kind, sums.raw), sums.slack32 if float32 else sums.slack64
        if kind == "label" or (kind == "value" and self.picks):
            return np.zeros(output.shape)
        if kind == "score" or not self.is_linked:
            return slack
        if self.link.name == "softmax" and len(self.base) > _MANY_OUTPUTS:
            apart = self.link.slope * (slack + slack.max(axis=1, keepdims=True))
            low, high = _share(output, 1 - output, -apart), _share(output, 1 - output, apart)
        else:
            low, high = self.link.bounds(sums.raw - slack, sums.raw + slack)
        # Runtimes get small probabilities by subtracting from 1.
        size = np.maximum(np.abs(output), self.model.classes is not None)
        with np.errstate(invalid="ignore"):
            moved = np.nan_to_num(np.maximum(high - output, output - low), posinf=0.0)
        return np.asarray(moved + 4 * (_UNIT32 if float32 else _UNIT64) * np.nan_to_num(size))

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

    def shows(self, kind: str, sums: Sums, row: Array, leaf: Array, other: Array, way: Array) -> Array:
        """Whether each `change` moves its row's output by clearly more than rounding could explain."""
        output, enough = self.output(kind, sums.raw), 2 * self.tolerance(kind, sums, self.float32)
        is_lone = self.values.shape[1] == 1 and kind != "label" and not (self.picks or self.link.folds)
        with np.errstate(invalid="ignore"):
            if is_lone and len(self.base) > _MANY_OUTPUTS:
                column = self.first_output[np.searchsorted(self.model.nodes.roots, leaf, side="right") - 1]
                after = self._lone_output(kind, sums.raw, row, column, self.change(leaf, other, way)[:, 0])
                return np.asarray(np.abs(after - output[row, column]) > enough[row, column])
            shows, batch = np.zeros(len(row), np.bool_), max(1, _LEAVES_PER_BATCH // len(self.base))
            for at in (slice(start, start + batch) for start in range(0, len(row), batch)):
                deadline.checkpoint(len(row) * len(self.base))
                moved = self.moved(sums.raw[row[at]], leaf[at], self.change(leaf[at], other[at], way[at]))
                shows[at] = (np.abs(self.output(kind, moved) - output[row[at]]) > enough[row[at]]).any(axis=1)
        return shows

    def _lone_output(self, kind: str, raw: Array, row: Array, column: Array, change: Array) -> Array:
        """The output of just the score that changes, which moves most. It costs no more with more classes."""
        if kind == "value" and self.link.name == "softmax":
            share = self.link(raw)[row, column]
            return _share(share, 1 - share, self.link.slope * self.factor * change)
        return self.output(kind, (raw[row, column] + self.factor * change)[:, None])[:, 0]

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


def _share(own: Array, rest: Array, rise: Array) -> Array:
    """A softmax's output after its own score has risen."""
    grown = own * np.exp(np.clip(rise, -700, 700))
    return np.asarray(grown / (grown + rest))
