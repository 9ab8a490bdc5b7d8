"""The default tolerance behind a regressor's wrapper: the leaves' allowances, carried through the link."""

from fractions import Fraction

import numpy as np

from dtbdd.space.arrays import Array
from ensembles.sums.alignment import Alignment
from ensembles.sums.side import Side
from ensembles.sums.tolerance import Tolerance

_PLACES = 65  # Along the range of the raw scores.


class LinkedTolerance(Tolerance):
    """A link such as exp stretches some scores far more than others, so no one number suits every input.

    `least` is what the allowances at `point` come to where the link stretches least. It applies everywhere.
    """

    def __init__(self, sides: tuple[Side, Side], point: Array) -> None:
        self.given, self._sides = None, sides
        widths = [len(side.model.base) for side in sides]
        left, right = (side.model.link.folds for side in sides)
        self._shared = left == right and len(left) == 1 and widths[0] == widths[1]
        self._raw = [
            Tolerance(sides, [np.eye(widths[which], widths[i]) * (i == which or self._shared) for i in (0, 1)], None)
            for which in (0, 1)
        ]
        leaves = [side.leaves(point[None]) for side in sides]
        along = [np.linspace(side.raw_range[0], side.raw_range[1], _PLACES) for side in sides]
        self.least = self._stretched(along, [raw.at(leaves) for raw in self._raw]).min(axis=1).min(axis=0)
        self.most = self._stretched(along, [raw.most for raw in self._raw]).max(axis=1).min(axis=0)
        if self._shared:  # The link may be steepest between two places, and `holds_before_link` claims `most`.
            apart = self._raw[0].most
            ends = sides[0].raw_range + np.array([-apart, apart])
            self.most = np.maximum(self.most, sides[0].model.link.spread(ends, apart))

    def at(self, leaves: list[Array]) -> Array:
        sums = [side.sums_at(at) for side, at in zip(self._sides, leaves, strict=True)]
        stretched = self._stretched(sums, [raw.at(leaves) for raw in self._raw]).min(axis=0)
        return np.clip(stretched, self.least, self.most)

    def holds_before_link(self, alignment: Alignment) -> bool:
        """Whether one link follows raw scores that are proved to be within their allowances."""
        raw, unit = self._raw[0], np.eye(len(self._raw[0].most))
        sums = (raw.excess(alignment, (weights, weights), (Fraction(1), Fraction(1))) for weights in (*unit, *-unit))
        return self._shared and all(terms.near_top().upper <= 0 for terms in sums)

    def _stretched(self, raw: list[Array], allowed: list[Array]) -> Array:
        """Per side, row and output, how far the link spreads raw scores that are off by what is allowed."""
        found = []
        for side, scores, off in zip(self._sides, raw, allowed, strict=True):
            low, high = side.model.link.bounds(scores - off, scores + off)
            with np.errstate(invalid="ignore"):
                found.append(np.nan_to_num(high - low + 2.0**-46 * np.abs(high), posinf=0))
        return np.array(found)
