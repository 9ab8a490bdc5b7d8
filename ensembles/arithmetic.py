"""How a library adds up leaves in floating point, and how far that can be from the exact sum."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from dtbdd.space.arrays import Array

if TYPE_CHECKING:
    from ensembles.additive import Additive


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """A runtime's steps for one row on one thread: add the leaves in tree order, scale, divide, add the base."""

    float32: bool = False  # Every step rounds to float32.
    base_first: bool = False  # The sum starts at the base. Only without a scale or a divisor.
    output32: bool = False  # The result is rounded to float32 on its way out, after a label rule on raw scores.
    groups: tuple[int, ...] = ()  # The trees at which a new partial sum starts. Partial sums are then added in order.
    addends: Array | None = None  # Per node, what the runtime adds in place of the stored value.

    @property
    def unit(self) -> float:
        """The relative error of one step."""
        return 2.0**-24 if self.float32 else 2.0**-53


def runtime_scores(model: "Additive", leaves: Array, inside: bool = False) -> Array:
    """The raw scores that the library computes at `leaves`, in its own precision; with `inside`, before `output32`."""
    arithmetic = model.arithmetic
    dtype: type[np.floating] = np.float32 if arithmetic.float32 else np.float64
    values = model.values if arithmetic.addends is None else arithmetic.addends
    width, rows = values.shape[1], leaves.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        base = model.base.astype(dtype)
        total = np.zeros((rows, len(base)), dtype)
        for start, stop in pairwise((0, *arithmetic.groups, len(leaves))):
            partial = np.zeros_like(total) + (base if arithmetic.base_first and start == 0 else dtype(0))
            firsts = model.first_output[start:stop]
            for first in np.unique(firsts) if width < len(base) else firsts[:1]:
                terms = values[leaves[start:stop][firsts == first]].astype(dtype, copy=False)
                terms[0] += partial[:, first : first + width]
                # Unlike sum, which adds pairwise, cumsum adds in order.
                partial[:, first : first + width] = np.cumsum(terms, axis=0, out=terms)[-1]
            total += partial
        total = total * dtype(model.scale) / dtype(model.divisor)
        total = total if arithmetic.base_first else total + base
        return total.astype(np.float32) if arithmetic.output32 and not inside else total


def per_output(model: "Additive", per_tree: Array) -> Array:
    """Add up one row per tree, each at the outputs that its tree feeds."""
    totals = np.zeros(len(model.base))
    np.add.at(totals, model.first_output[:, None] + np.arange(per_tree.shape[1]), per_tree)
    return totals


def relative_error(model: "Additive") -> Array:
    """Per output, how far the runtime's score can be from the exact one, as a share of its terms' total size.

    In any order of adding, a term passes through at most one rounding per tree and per partial sum, and six for
    its cast, the scale, the divisor and the base. n roundings of u each lose at most (1 + u)^n - 1 < e^(nu) - 1.
    """
    return np.expm1(_roundings(model) * model.arithmetic.unit) + model.arithmetic.output32 * 2.0**-23


def _roundings(model: "Additive") -> Array:
    trees = per_output(model, np.ones((len(model.nodes.roots), model.values.shape[1])))
    return trees + len(model.arithmetic.groups) + 6


def rounding_bound(model: "Additive", up_to: float = math.inf) -> Array:
    """Per output, a bound on |runtime score - exact score|, apart from the share of leaves larger than `up_to`."""
    arithmetic, roots = model.arithmetic, model.nodes.roots
    factor = abs(model.scale / model.divisor)
    magnitude, replaced = np.abs(model.base), np.zeros(len(model.base))
    if len(roots):
        sizes = np.abs(model.values)
        magnitude = magnitude + factor * per_output(model, np.maximum.reduceat(sizes * (sizes <= up_to), roots))
        if arithmetic.addends is not None:
            replaced = factor * per_output(model, np.maximum.reduceat(np.abs(arithmetic.addends - model.values), roots))
    tiniest = 2.0**-149 if arithmetic.float32 or arithmetic.output32 else 5e-324
    return (magnitude + replaced) * relative_error(model) + replaced + _roundings(model) * max(factor, 1.0) * tiniest
