"""How far a library's floating-point sum can be from the exact one."""

import math

import numpy as np

from dtbdd.space.arrays import Array
from ensembles.additive import Additive, per_output


def relative_error(model: Additive) -> Array:
    """Per output, how far the runtime's score can be from the exact one, as a share of its terms' total size.

    In any order of adding, a term passes through at most one rounding per tree and per partial sum, and six for
    its cast, the scale, the divisor and the base. n roundings of u each lose at most (1 + u)^n - 1 < e^(nu) - 1.
    """
    return np.expm1(_roundings(model) * model.arithmetic.unit) + model.arithmetic.output32 * 2.0**-23


def _roundings(model: Additive) -> Array:
    trees = per_output(model, np.ones((len(model.nodes.roots), model.values.shape[1])))
    return trees + len(model.arithmetic.groups) + 6


def rounding_bound(model: Additive, up_to: float = math.inf) -> Array:
    """Per output, a bound on |runtime score - exact score|, apart from the share of leaves larger than `up_to`."""
    arithmetic, roots = model.arithmetic, model.nodes.roots
    factor = abs(model.scale / model.divisor)
    magnitude = np.abs(model.base) + factor * model.entries.reach(roots, up_to=up_to)
    replaced = np.zeros(len(model.base))
    if arithmetic.addends is not None:
        replaced = factor * model.entries_of(arithmetic.addends - model.values).reach(roots)
    tiniest = 2.0**-149 if arithmetic.float32 or arithmetic.output32 else 5e-324
    return (magnitude + replaced) * relative_error(model) + replaced + _roundings(model) * max(factor, 1.0) * tiniest
