"""The default tolerance: each number that a model stores is allowed an error, on the inputs where it applies."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.trees.nodes import LEAF
from ensembles.additive import Additive, per_output
from ensembles.sums.side import Side
from ensembles.sums.terms import Terms, exact_sum

_ONE_STEP = 2.0**-23  # Of float32, relative to the number, at most.
_FLOAT64_NOISE = 2.0**-46
_SMALL = 16.0  # A step of this, 2e-6, may pass in any model.
_ORDINARY = 4096  # A number is of ordinary size up to so many times the lower quartile of the steps between leaves.


class _Allowance(NamedTuple):
    """In raw scores: per node and column of its leaves, and per output for what applies to every input."""

    leaves: Array
    base: Array


class Tolerance:
    """How far each output may differ: by `given` everywhere, or else by the allowances of the numbers reached.

    `reads` says, per side, how much each raw score counts in each output. At any input, an output's tolerance lies
    between `least` and `most`.
    """

    def __init__(self, sides: tuple[Side, Side], reads: list[Array], given: float | None) -> None:
        self.given, self._sides, self._reads = given, sides, reads
        if given is not None:
            self.least = self.most = np.full(len(reads[0]), float(given))
            return
        self.allowed = [_allowance(sides[i].model, sides[1 - i].model) for i in (0, 1)]
        # Adding up to 2^23 allowances rounds by less than 2^-30 of their total.
        self.least = (reads[0] @ self.allowed[0].base + reads[1] @ self.allowed[1].base) * (1 - 2.0**-30)
        self.most = (reads[0] @ self._largest(0) + reads[1] @ self._largest(1)) * (1 + 2.0**-30)

    def _largest(self, which: int) -> Array:
        side, (leaves, base) = self._sides[which], self.allowed[which]
        roots = side.trees.roots
        return base + per_output(side.model, np.maximum.reduceat(leaves[side.nodes], roots)) if len(roots) else base

    def at(self, leaves: list[Array]) -> Array:
        """Per row and output, at each model's own leaves."""
        if self.given is not None:
            return np.broadcast_to(self.most, (leaves[0].shape[1], len(self.most)))
        left, right = (
            (side.totals_at(allowed.leaves, at) + allowed.base) @ reads.T
            for side, allowed, reads, at in zip(self._sides, self.allowed, self._reads, leaves, strict=True)
        )
        return np.asarray(left + right)

    def lowered(self, which: int, weights: Array, scale: Fraction) -> Terms:
        """At least a side's weighted raw scores less their allowances, times `scale`."""
        side, allowed = self._sides[which], self.allowed[which]
        per_node = np.repeat(side.tree_weights(weights), side.trees.lengths, axis=0)
        scores = side.values * per_node * float(side.factor * scale)
        # The few roundings here lose under 2^-50 of a leaf. Each leaf pays for its own out of its float64 noise,
        # since a bound for the whole tree would let one huge leaf drown the others.
        spare = allowed.leaves[side.nodes] * np.abs(per_node) * float(scale) - _FLOAT64_NOISE / 4 * np.abs(scores)
        constant = (side.base(weights) - exact_sum(allowed.base * np.abs(weights)) * Fraction(1 - 2.0**-30)) * scale
        return Terms(side.trees, (scores - spare).sum(axis=1), constant)


def _allowance(model: Additive, other: Additive) -> _Allowance:
    """A number may be off by a float32 step, unless it is so large that a step could hide the rest of the model.

    A large one may be off only by its distance to its float32 copy in `other`. Where nothing was rounded, as both
    models hold the number alike or neither stores float32, all but small numbers count as large.
    """
    factor, base = abs(model.scale / model.divisor), np.abs(model.base)
    ordinary = _ordinary_size(model) * factor
    lengths = np.diff(model.nodes.roots, append=len(model.nodes))
    feeds = np.repeat(model.first_output, lengths)[:, None] + np.arange(model.values.shape[1])
    parts = []
    for sizes, most in (np.abs(model.values) * factor, ordinary[feeds]), (base, ordinary):
        allowed = _ONE_STEP * np.minimum(np.minimum(sizes, most), _SMALL) + _FLOAT64_NOISE * sizes
        rounded = sizes > np.minimum(most, _SMALL)
        if rounded.any() and (_stores_float32(model) or _stores_float32(other)):
            others = _sizes(other)
            rounded[rounded] = ~np.isin(sizes[rounded], others)
            allowed[rounded] = _ONE_STEP * np.minimum(sizes, most)[rounded] + _FLOAT64_NOISE * sizes[rounded]
            large = rounded & (sizes > most) & (round32(sizes) != sizes) & _stores_float32(other)
            # A copy is at most three roundings of half a step away: the leaf's, a factor's and their product's.
            copies = np.setdiff1d(others, np.abs(other.base[round32(other.base) != other.base]))
            allowed[large] += _distance(sizes[large], np.append(0.0, copies), 1.5 * _ONE_STEP * sizes[large])
        parts.append(allowed)
    if model.link.name in ("sigmoid", "exp") and model.arithmetic.float32:
        # XGBoost stores its base after the link. A step of the chance p moves the logit by 1 / (1 - p) steps,
        # and XGBoost keeps p within 1e-6, or e^-14, of 0 and 1.
        stretch = 1 + np.exp(np.minimum(base, 14)) if model.link.name == "sigmoid" else 1
        parts[1] += _distance(base, np.unique(np.abs(other.base)), 2 * _ONE_STEP * (base + stretch))
    # A floor far below any step, for leaves that are zero or that float32 cannot hold.
    floor = np.maximum(np.minimum(ordinary, _SMALL) * 2.0**-52, 2.0**-149 if model.arithmetic.float32 else 1e-300)
    return _Allowance(parts[0], parts[1] + floor * (len(lengths) + 1))


def _ordinary_size(model: Additive) -> Array:
    """Per output, the size past which a stored number stands out: a sentinel, or an offset such as a timestamp."""
    leaves = np.flatnonzero(model.nodes.split == LEAF)
    tree = np.searchsorted(model.nodes.roots, leaves, side="right") - 1
    together = tree[1:] == tree[:-1]
    steps, first = np.abs(np.diff(model.values[leaves], axis=0))[together], model.first_output[tree[1:][together]]
    sizes = np.zeros(len(model.base))
    for start in np.unique(first).tolist():
        for output, column in enumerate(steps[first == start].T, start):
            if len(column := column[column > 0]):
                sizes[output] = np.partition(column, (len(column) - 1) // 4)[(len(column) - 1) // 4]
    return sizes * _ORDINARY


def _stores_float32(model: Additive) -> bool:
    return model.arithmetic.float32 or bool((round32(model.values) == model.values).all())


def _sizes(model: Additive) -> Array:
    """The sorted sizes of a model's numbers, as they count in a raw score."""
    return np.unique(np.abs(np.concatenate([model.values.ravel() * abs(model.scale / model.divisor), model.base])))


def _distance(sizes: Array, copies: Array, most: Array) -> Array:
    """From each size to the nearest of the sorted `copies`, or 0 if that is further than `most`."""
    above = np.minimum(np.searchsorted(copies, sizes), len(copies) - 1)
    distance = np.minimum(np.abs(copies[above] - sizes), np.abs(copies[np.maximum(above - 1, 0)] - sizes))
    return np.where(distance <= most, distance, 0.0)
