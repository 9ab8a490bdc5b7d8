"""Look for a flipped label where two models' totals differ and a boundary between classes is near.

With many trees the totals lie densely around a tie, so nearly any real change flips some label. The walk only
suggests points, from a fixed seed and with a fixed amount of work; both models then judge them.

A walk starts in a leaf where the models differ. Each move works out both models' totals along one whole feature, and
goes to the cell that is nearest to a tie. Leaves that were only cast to float32 are left to the tie band.
"""

import math
from collections.abc import Iterator
from itertools import count, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dtbdd.checkers.brute import first_difference
from dtbdd.checkers.protocol import Outcome, Question, Votes
from dtbdd.running.budget import Budget
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees
from ensembles.engines._boundary import Walker

if TYPE_CHECKING:
    from ensembles.sums.labels import LabelQuestion

# In units of work, of which a millisecond has about 200,000: so much per node, and so much at most.
_GLANCE, _LONG_LOOK = (100, 20_000_000), (10_000, 400_000_000)
_WORK_PER_WALK, _WORK_PER_CHECK = 5_000, 100_000
_PATIENCE = 24
_HEAT, _NEAR = 0.3, 0.01  # As shares of a typical leaf.
_BITS = 56
_FLOAT32_ROOM = 2.0**-22


class Tally(NamedTuple):
    """Leaf `node[k]` adds `amount[k]` to total `column[k]`. The left model's classes come first, then the right's."""

    node: Array
    column: Array
    amount: Array
    base: Array  # Minus infinity for a class that a model does not have.
    leaf: float  # The size of a typical one.
    noise: float  # Leads that are no further apart count as equal.
    only: int = -1  # Of two classes, the one that the left model has to give; or any.


class Boundary:
    """Walks that each keep to the next of `boxes`."""

    def __init__(self, question: Question, tally: Tally, boxes: Iterator[Box], seed: int = 0) -> None:
        self._question, self._boxes = question, boxes
        self._walker, unit = _walker(question.trees, tally, seed)
        self._near = 0 if question.votes else _NEAR * tally.leaf / unit  # Votes tie often, and that says little.
        self._walks = self._overhead = 0

    def look(self, budget: Budget) -> Outcome | None:
        """A glance, which turns into a long look if it comes very near a flip."""
        nodes = len(self._question.trees.test)
        allowed, long_look = (min(per_node * nodes, most) for per_node, most in (_GLANCE, _LONG_LOOK))
        budget.check()
        while self._walker.work + self._overhead < allowed:
            if found := self.walk(budget):
                return found
            allowed = long_look if self._walker.closest < self._near else allowed
        return None

    def walk(self, budget: Budget) -> Outcome | None:
        """One more walk. Every fourth may meet NaN, and now and then one has more patience."""
        self._walks += 1
        self._overhead += _WORK_PER_WALK
        patience = _PATIENCE * math.isqrt(self._walks & -self._walks)
        point = self._walker.walk(next(self._boxes), patience, self._walks % 4 == 0, budget.check)
        if point is None:
            return None
        self._overhead += _WORK_PER_CHECK
        return first_difference(self._question, point[None])


def drawn_leaves(trees: CellTrees, weight: Array, seed: int = 0) -> Iterator[Box]:
    """The boxes of leaves that are drawn in proportion to `weight`. Every fifth box is the whole grid."""
    totals, generator = np.cumsum(weight / (weight.max(initial=0) or 1)), np.random.default_rng(seed)
    for number in count():
        box = Box(trees.grid)
        if totals[-1:].any() and number % 5 != 1:
            trees.narrow_to(box, int(np.searchsorted(totals[:-1], generator.random() * totals[-1], side="right")))
        yield box


def of_votes(question: Votes, boxes: Iterator[Box], seed: int = 0) -> Boundary:
    trees, classes = question.trees, question.classes
    leaves = np.flatnonzero(trees.test < 0)
    column = question.label[leaves] + classes * (leaves >= trees.roots[question.left_members])
    return Boundary(question, Tally(leaves, column, np.ones(len(leaves)), np.zeros(2 * classes), 1.0, 0.0), boxes, seed)


def flip_of_sums(question: "LabelQuestion", budget: Budget) -> Outcome | None:
    """Leaves that differ only as a cast to float32 makes them are left to the search of the tie band."""
    budget.check()
    if question.computes_alike:
        return None
    alignment, left = question.alignment, question.sides[0]
    difference = alignment.difference(alignment.mixes, question.scales)
    room = _FLOAT32_ROOM * float(
        np.abs(alignment.mixes[0]) @ (left.reach(question.ordinary[0]) + np.abs(left.model.base))
    )
    cuts = [float(own.offsets.sum() * scale) for own, scale in zip(question.margins, question.scales, strict=True)]
    if max(difference.upper, -difference.lower) <= room and abs(cuts[0] - cuts[1]) <= room:
        return None
    for part, only in question.plain_parts():
        boxes = drawn_leaves(difference.trees, np.abs(difference.value))
        if found := Boundary(question, _tally(part, only), boxes).look(budget):
            return found
    return None


def _tally(question: "LabelQuestion", only: int | None) -> Tally:
    classes = max(int(numbers.max()) for numbers in question.numbers) + 1
    assert only is None or classes == 2
    base, parts, sizes = np.full(2 * classes, -np.inf), [], []
    for which, margins in enumerate(question.margins):
        side, weights, offsets = margins.side, margins.weights, margins.offsets
        columns, scale = question.numbers[which] + which * classes, float(question.scales[which])
        base[columns] = (weights @ side.model.base + offsets) * scale
        node, output, amount = side.model.entries.listed(side.nodes)
        amount = amount * weights.sum(axis=0)[output] * (float(side.factor) * scale)
        parts.append((node + which * len(question.sides[0].nodes), columns[weights.argmax(axis=0)][output], amount))
        sizes.append(np.abs(amount[:: 1 + len(amount) // 10_000]))
    size = np.concatenate(sizes)
    leaf = float(np.quantile(size[size > 0], 0.75)) if size.any() else 1.0
    largest = float(np.abs(base[np.isfinite(base)]).max())
    noise = _FLOAT32_ROOM * (leaf * math.sqrt(len(question.trees.roots)) + largest)
    node, column, amount = map(np.concatenate, zip(*parts, strict=True))
    return Tally(node, column, amount, base, leaf, noise, -1 if only is None else only)


def _walker(trees: CellTrees, tally: Tally, seed: int) -> tuple[Walker, float]:
    """Trees of one shape are walked as one. Totals are whole multiples of the unit, so that they never drift."""
    shapes: dict[bytes, int] = {}
    spans = pairwise([*trees.roots.tolist(), len(trees.test)])
    shape = np.array([shapes.setdefault(trees.test[a:b].tobytes(), len(shapes)) for a, b in spans], dtype=np.int64)
    distinct = trees.take(trees.nodes_of(np.unique(shape, return_index=True)[1]))
    node = tally.node + np.repeat(distinct.roots[shape] - trees.roots, trees.lengths)[tally.node]
    order, known = np.argsort(node, kind="stable"), np.isfinite(tally.base)
    entries = np.append(0, np.cumsum(np.bincount(node, minlength=len(distinct.test)))).astype(np.int32)
    most = float(np.abs(tally.amount).max(initial=0)) * len(shape) + float(np.abs(tally.base[known]).max())
    unit = math.ldexp(1, max(math.frexp(most)[1] - _BITS, -1000))
    amount, base = (
        np.rint(values).astype(np.int64)
        for values in (tally.amount[order] / unit, np.where(known, tally.base / unit, -(2.0 ** (_BITS + 3))))
    )
    noise, heat = int(min(tally.noise / unit, 2.0**_BITS)), _HEAT * tally.leaf / unit
    return Walker(
        distinct, entries, tally.column[order].astype(np.int32), amount, base, noise, heat, seed, tally.only
    ), unit
