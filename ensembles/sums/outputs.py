"""Which numbers of one model are compared with which of the other."""

from typing import NamedTuple

import numpy as np

from dtbdd.space.arrays import Array
from ensembles.sums.classes import check_widths, class_order
from ensembles.sums.side import Side, link_of

FOLLOWS_WITHIN = 2.0**-44  # Class fractions add up to 1 only within float64 rounding.


class Outputs(NamedTuple):
    """The compared numbers are `scores @ matrix.T + offset`. Weights are 0, 1 or -1."""

    matrix: Array
    offset: Array

    def pick(self, rows: Array | list[int]) -> "Outputs":
        return Outputs(self.matrix[rows], self.offset[rows])

    def __call__(self, scores: Array) -> Array:
        return scores @ self.matrix.T + self.offset


def needs_link(sides: tuple[Side, Side]) -> bool:
    """Whether only the scores after the link can be compared."""
    left, right = (side.original for side in sides)
    if link_of(left) != link_of(right):
        return True
    # Under other links, one class's raw score says nothing of the other's.
    order = class_order(left, right).order
    alike = left.outputs == right.outputs and (left.outputs > 1 or order is None or order[0] == 0)
    return link_of(left) not in ("identity", "sigmoid") and not alike


def compared_outputs(sides: tuple[Side, Side], after_link: bool) -> tuple[Outputs, Outputs]:
    """Class beside class. Two classes reduce to the second where, in both models, the first follows from it alike."""
    order = class_order(sides[0].original, sides[1].original).order
    (left, left_total), (right, right_total) = (_all_outputs(side, after_link) for side in sides)
    picks = any(link_of(side.model) == "argmax" for side in sides)
    if len(left.matrix) == len(right.matrix) == 2:
        right = right if order is None else right.pick(order)
        if left_total is not None and left_total == right_total:
            return left.pick([1]), right.pick([1])
    elif {len(left.matrix), len(right.matrix)} == {1, 2} and (left_total, right_total) != (None, None) and not picks:
        return left.pick([-1]), right.pick([-1])  # A lone number stands for the second class.
    elif order is not None and len(order) == len(right.matrix):
        right = right.pick(order)
    check_widths([side.original for side in sides], len(left.matrix), len(right.matrix))
    return left, right


def _all_outputs(side: Side, after_link: bool) -> tuple[Outputs, float | None]:
    """Every score, the first of two classes' too; and what those two add up to, if that is the same everywhere."""
    model, link = side.model, link_of(side.model)
    width = 1 if after_link and link == "argmax" else len(model.base)
    stored = Outputs(np.eye(width), np.zeros(width))
    if len(side.original.keys or side.original.classes or ()) != 2 or not side.original.outputs or link == "argmax":
        return stored, None
    if model.link.name == "softmax":
        return (stored, 1.0) if after_link else (Outputs(np.array([[1.0, -1.0], [-1.0, 1.0]]), np.zeros(2)), 0.0)
    if width == 2:
        return stored, _total(side, link) if link == "identity" or not after_link else None
    if not after_link and link not in ("identity", "sigmoid"):
        return stored, None
    total = 0.0 if model.opposite or (link == "sigmoid" and not after_link) else 1.0
    return Outputs(np.array([[-1.0], [1.0]]), np.array([total, 0.0])), total


def _total(side: Side, link: str) -> float | None:
    both = side.terms(np.ones(2))
    totals = (0.0, 1.0) if link == "identity" else (0.0,) if link == "sigmoid" else ()
    return next((t for t in totals if max(both.upper - t, t - both.lower) <= FOLLOWS_WITHIN), None)
