"""The default tolerance: each number that a model stores is allowed an error, on the inputs where it applies.

Each leaf that an input reaches, and the base, may be off by what storing it in float32 explains:

- A number of ordinary size, by 2^-23 of that size. Ordinary is up to 4,096 times the lower quartile of the steps
  between neighbouring leaves, and up to 16 if both models hold the number alike or neither stores float32.
- A larger one, such as a sentinel or a timestamp, by as much as the largest ordinary one, plus its distance to its
  float32 copy if the other model stores one. So a huge leaf or a large base excuses nothing else.
- A float32 model's base under a sigmoid or exp, also by its distance to the other base, up to two float32 steps after
  the link.
- Any number, also by 2^-46 of its size, for float64 arithmetic, and by a floor of under 4e-15.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dtbdd.deadline import checkpoint
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.trees.nodes import LEAF
from ensembles.additive import Additive
from ensembles.sparse_leaves import Entries
from ensembles.sums.alignment import Alignment
from ensembles.sums.side import Side
from ensembles.sums.terms import Terms, exact_sum

_ONE_STEP = 2.0**-23  # Of float32, relative to the number, at most.
_FLOAT64_NOISE = 2.0**-46
_SMALL = 16.0  # A step of this, 2e-6, may pass in any model.
_ORDINARY = 4096  # A number is of ordinary size up to so many times the lower quartile of the steps between leaves.


class _Allowance(NamedTuple):
    """In raw scores: for each number in the leaves, and per output for what applies to every input."""

    leaves: Entries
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
        return base + leaves.reach(side.trees.roots, side.nodes)

    def at(self, leaves: list[Array]) -> Array:
        """Per row and output, at each model's own leaves."""
        if self.given is not None:
            return np.broadcast_to(self.most, (leaves[0].shape[1], len(self.most)))
        left, right = (
            (allowed.leaves.totals(at) + allowed.base) @ reads.T
            for allowed, reads, at in zip(self.allowed, self._reads, leaves, strict=True)
        )
        return np.asarray(left + right)

    def excess(self, alignment: Alignment, weights: tuple[Array, Array], scales: tuple[Fraction, Fraction]) -> Terms:
        """At least the left's weighted raw scores less the right's, less the allowances of both."""
        held = alignment.involved(weights)
        left, right = (
            self.lowered(i, weights[i] * (1 - 2 * i), scales[i], held[i], alignment.pairs[i]) for i in (0, 1)
        )
        return alignment.subtract(left, -right, held)

    def lowered(
        self, which: int, weights: Array, scale: Fraction, chosen: Array | None = None, whole: Array | None = None
    ) -> Terms:
        """At least a side's weighted raw scores less their allowances, times `scale`, over `Side.part`."""
        side, allowed = self._sides[which], self.allowed[which]
        trees, nodes = side.part(weights, chosen, whole)
        value = np.zeros(len(nodes))
        for output in np.flatnonzero(weights).tolist():
            scores = side.model.entries.at(nodes, output) * weights[output] * float(side.factor * scale)
            # The few roundings here lose under 2^-50 of a leaf. Each leaf pays for its own out of its float64 noise,
            # since a bound for the whole tree would let one huge leaf drown the others.
            allowance = allowed.leaves.at(nodes, output) * abs(weights[output]) * float(scale)
            value += scores - (allowance - _FLOAT64_NOISE / 4 * np.abs(scores))
        constant = (side.base(weights) - exact_sum(allowed.base * np.abs(weights)) * Fraction(1 - 2.0**-30)) * scale
        return Terms(trees, value, constant)


def _allowance(model: Additive, other: Additive) -> _Allowance:
    """A number may be off by a float32 step, unless it is so large that a step could hide the rest of the model.

    A large one may be off only by its distance to its float32 copy in `other`. Where nothing was rounded, as both
    models hold the number alike or neither stores float32, all but small numbers count as large.
    """
    factor, base = abs(model.scale / model.divisor), np.abs(model.base)
    ordinary, entries, parts = _ordinary_size(model) * factor, model.entries, []
    for sizes, most in (np.abs(entries.amount) * factor, ordinary[entries.output]), (base, ordinary):
        checkpoint(len(entries.amount))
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
    return _Allowance(entries.holding(parts[0]), parts[1] + floor * (len(model.nodes.roots) + 1))


def _ordinary_size(model: Additive) -> Array:
    """Per output, the size past which a stored number stands out: a sentinel, or an offset such as a timestamp."""
    entries, leaves = model.entries, np.flatnonzero(model.nodes.split == LEAF)
    # Each leaf's neighbours in its tree. At an end that is the leaf itself, which makes no step.
    later, earlier = np.empty((2, len(model.nodes)), dtype=np.int64)
    later[leaves[:-1]], earlier[leaves[1:]] = leaves[1:], leaves[:-1]
    firsts, lasts = leaves[np.searchsorted(leaves, model.nodes.roots)], np.append(model.nodes.roots, len(later))[1:] - 1
    later[lasts], earlier[firsts] = lasts, firsts
    node = entries.node
    column = entries.output - np.repeat(model.first_output, np.diff(model.nodes.roots, append=len(later)))[node]
    # A step from a zero is found from its other end.
    steps = np.abs([entries.amount - model.values[later[node], column], entries.amount])
    steps[1] *= model.values[earlier[node], column] == 0
    order, sizes = np.argsort(entries.output, kind="stable"), np.zeros(len(model.base))
    for output, own in enumerate(np.split(order, np.cumsum(np.bincount(entries.output))[:-1])):
        found = steps.take(own, axis=1)
        if len(found := found[found > 0]):
            sizes[output] = np.partition(found, (len(found) - 1) // 4)[(len(found) - 1) // 4]
    return sizes * _ORDINARY


def _stores_float32(model: Additive) -> bool:
    return model.arithmetic.float32 or bool((round32(model.entries.amount) == model.entries.amount).all())


def _sizes(model: Additive) -> Array:
    """The sorted sizes of a model's numbers, as they count in a raw score."""
    return np.unique(np.abs(np.append(model.entries.amount * abs(model.scale / model.divisor), model.base)))


def _distance(sizes: Array, copies: Array, most: Array) -> Array:
    """From each size to the nearest of the sorted `copies`, or 0 if that is further than `most`."""
    above = np.minimum(np.searchsorted(copies, sizes), len(copies) - 1)
    distance = np.minimum(np.abs(copies[above] - sizes), np.abs(copies[np.maximum(above - 1, 0)] - sizes))
    return np.where(distance <= most, distance, 0.0)
