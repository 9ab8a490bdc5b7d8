"""Sums of trees as they pass through a graph, and the linear steps that a graph takes on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dtbdd import limits
from dtbdd.errors import UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.trees.nodes import LEAF, Nodes

_SPARE_ROUNDINGS = 5  # Those that `rounding_bound` allows beyond one per tree and partial sum, less one for the casts.


class Part(NamedTuple):
    """The trees of one ensemble node."""

    nodes: Nodes
    values: Array  # Per node, a row of float64.
    first: Array  # Per tree, the output at which its rows start.

    @classmethod
    def join(cls, parts: Sequence["Part"]) -> "Part":
        """The trees of all `parts`, whose rows are equally wide."""
        if len(parts) == 1:
            return parts[0]
        nodes, values, first = zip(*parts, strict=True)
        return cls(Nodes.join(nodes), np.concatenate(values), np.concatenate(first))

    def outputs(self) -> Array:
        """The output that each entry of `values` feeds."""
        sizes = np.diff(self.nodes.roots, append=len(self.nodes))
        return np.repeat(self.first, sizes)[:, None] + np.arange(self.values.shape[1])

    def widened(self, width: int, outputs: int) -> "Part":
        """The same trees with rows of `width`, in a model with that many `outputs`."""
        if width == self.values.shape[1]:
            return self
        limits.check(len(self.nodes) * width, limits.LEAF_VALUES, "leaf values")
        first = np.minimum(self.first, outputs - width)
        values = np.zeros((len(self.nodes), width))
        np.put_along_axis(values, self._replace(first=self.first - first).outputs(), self.values, axis=1)
        return Part(self.nodes, values, first)


@dataclass(frozen=True, eq=False)
class Sum:
    """`base + scale * (sum of the leaves reached) / divisor`."""

    parts: tuple[Part, ...]
    base: Array
    float32: bool  # Some step of the sum rounds to float32.
    output32: bool = False
    scale: float = 1.0
    divisor: float = 1.0
    roundings: int = 0  # The most steps that round after a leaf has been added.
    in_float64: tuple[int, ...] = ()  # As in `Arithmetic`.

    def __post_init__(self) -> None:
        limits.check(sum(len(part.nodes) for part in self.parts), limits.NODES, "nodes")
        limits.check(sum(part.values.size for part in self.parts), limits.LEAF_VALUES, "leaf values")
        limits.check(self.width, limits.OUTPUTS, "outputs")
        if self.roundings > _SPARE_ROUNDINGS:
            raise UnsupportedError("so long a chain of arithmetic on the scores is not modelled")

    @property
    def width(self) -> int:
        return len(self.base)

    @property
    def is_table(self) -> bool:
        """This is one tree and nothing more, so any step on its scores can be taken on its leaves instead."""
        plain = self.scale == self.divisor == 1 and not self.base.any() and not self.roundings
        return plain and len(self.parts) == 1 and len(self.parts[0].first) == 1

    def dense(self) -> list[Array]:
        """Each part's leaves, with one column per output."""
        return [part.widened(self.width, self.width).values for part in self.parts]

    def with_dense(self, values: Sequence[Array], base: Array) -> "Sum":
        parts = (
            Part(part.nodes, np.asarray(rows, np.float64), np.zeros_like(part.first))
            for part, rows in zip(self.parts, values, strict=True)
        )
        return replace(self, parts=tuple(parts), base=base)

    def with_table(self, table: Array) -> "Sum":
        leaves = (self.parts[0].nodes.split == LEAF)[:, None]
        return self.with_dense([np.where(leaves, table, 0)], np.zeros(table.shape[1]))

    def columns(self, columns: Sequence[int]) -> "Sum":
        if list(columns) == list(range(self.width)):
            return self
        return self.with_dense([values[:, columns] for values in self.dense()], self.base[list(columns)])

    def columns_match(self, sign: int) -> bool:
        """There are two columns, and the first is `sign` times the second."""
        return self.width == 2 and all(
            (rows[:, 0] == sign * rows[:, 1]).all() for rows in [self.base[None], *self.dense()]
        )

    def mirrored(self, offset: float = 0.0) -> "Sum":
        """The columns `offset - s` and `s`, from the one column s."""
        return self.with_dense([part.values * [-1, 1] for part in self.parts], self.base * [-1, 1] + [offset, 0])

    def _leaves_times(self, factors: Array) -> tuple[Part, ...]:
        return tuple(part._replace(values=part.values * factors[part.outputs()]) for part in self.parts)

    def unscaled(self) -> "Sum":
        """The same sum with its scale and divisor moved into the leaves."""
        if self.scale == self.divisor == 1:
            return self
        parts = self._leaves_times(np.full(self.width, self.scale / self.divisor))
        return replace(self, parts=parts, scale=1.0, divisor=1.0)

    def rounded_again(self, dtype: np.dtype, steps: int = 1) -> "Sum":
        """After further steps of arithmetic in `dtype`."""
        float32 = self.float32 or self.output32 or dtype == np.float32
        return replace(self, float32=float32, output32=False, roundings=self.roundings + steps)

    def times(self, factors: Array, divide: bool = False) -> "Sum":
        """Multiplied or divided by one number per output, in the precision of `factors`."""
        step = np.divide if divide else np.multiply
        if (factors == 1).all():
            return self
        if self.is_table:
            return self.with_table(step(self.dense()[0].astype(factors.dtype), factors))
        exact = bool((np.abs(np.frexp(factors)[0]) == 0.5).all())  # Powers of two.
        result, factors = self.rounded_again(factors.dtype, 0 if exact else 1), factors.astype(np.float64)
        base, factor = step(self.base, factors), float(factors[0])
        if factor <= 0 or (factors != factor).any():
            return replace(result, base=base, parts=self._leaves_times(step(1.0, factors)))
        if divide:
            return replace(result, base=base, divisor=self.divisor * factor)
        return replace(result, base=base, scale=self.scale * factor)

    def plus(self, offsets: Array) -> "Sum":
        if not offsets.any():
            return self
        # Offsets that cancel would hide the rounding of the steps between them.
        kept = self.base_as_tree() if (self.base * offsets < 0).any() else self
        return replace(kept.rounded_again(offsets.dtype), base=kept.base + offsets)

    def base_as_tree(self) -> "Sum":
        if not self.base.any():
            return self
        plain = self.unscaled()
        constant = Part(Nodes.of([LEAF]), self.base[None], np.zeros(1, np.int64))
        return replace(plain, parts=(*plain.parts, constant), base=np.zeros(self.width))

    def least(self, weights: Array) -> float:
        """A lower bound on the weighted sum of the outputs."""
        least = 0.0
        for part in self.unscaled().parts:
            rows = np.where(part.nodes.split == LEAF, (part.values * weights[part.outputs()]).sum(axis=1), np.inf)
            least += np.minimum.reduceat(rows, part.nodes.roots).sum()
        return least + float(self.base @ weights)

    def magnitude(self) -> float:
        """An upper bound on the size of any output."""
        peaks = (np.maximum.reduceat(np.abs(part.values).max(axis=1), part.nodes.roots) for part in self.parts)
        return float(sum(peak.sum() for peak in peaks) * self.scale / self.divisor + np.abs(self.base).max())


def _combined(terms: Sequence[Sum], parts: Sequence[Part], base: Array) -> Sum:
    return Sum(
        tuple(parts),
        base,
        float32=any(term.float32 for term in terms),
        output32=any(term.output32 for term in terms),
        roundings=max(term.roundings for term in terms),
    )


def added(terms: Sequence[Sum], dtype: np.dtype) -> Sum:
    """The sum of equally wide `terms`, added in `dtype`."""
    if len(terms) == 1:
        return terms[0]
    bases = np.array([term.base for term in terms])
    if ((bases.min(axis=0) < 0) & (bases.max(axis=0) > 0)).any():
        terms = [term.base_as_tree() for term in terms]
    parts = [part for term in terms for part in term.unscaled().parts]
    return _combined(terms, parts, np.sum([term.base for term in terms], axis=0)).rounded_again(dtype, 0)


def side_by_side(terms: Sequence[Sum]) -> Sum:
    """The outputs of all `terms`, in order."""
    base = np.concatenate([term.base for term in terms])
    if len({(term.scale, term.divisor) for term in terms}) > 1:
        terms = [term.unscaled() for term in terms]
    if len({tuple(id(part.nodes) for part in term.parts) for term in terms}) == 1:
        limits.check(sum(len(part.nodes) for part in terms[0].parts) * len(base), limits.LEAF_VALUES, "leaf values")
        rows = [np.hstack(columns) for columns in zip(*(term.dense() for term in terms), strict=True)]
        parts = list(terms[0].with_dense(rows, base).parts)
    else:
        starts = np.cumsum([0, *(term.width for term in terms)])
        parts = [part._replace(first=part.first + starts[i]) for i, term in enumerate(terms) for part in term.parts]
    return replace(_combined(terms, parts, base), scale=terms[0].scale, divisor=terms[0].divisor)
