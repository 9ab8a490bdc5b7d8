"""One number per input, as a sum of trees, with a bound on what our own float arithmetic lost in making it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_up
from dtbdd.trees.cell_trees import CellTrees


def exact_sum(values: Array) -> Fraction:
    """The sum of floats, without rounding."""
    terms, total = values[values != 0].tolist(), Fraction(0)
    while part := math.fsum(terms):
        total += Fraction(part)
        terms.append(-part)
    return total


def add(first: Array, second: Array) -> tuple[Array, Array]:
    """The rounded sums, and the size of each one's rounding error (Knuth's two-sum)."""
    total = first + second
    second_part = total - first
    return total, np.abs((first - (total - second_part)) + (second - second_part))


def multiply(values: Array, factor: Fraction) -> tuple[Array, Array]:
    """The rounded products, and a bound on each one's error."""
    product = values * float(factor)
    underflow = np.where((np.abs(product) < 2.0**-1021) & (values != 0), 5e-324, 0.0) if abs(factor) != 1 else 0.0
    exact = Fraction(float(factor)) == factor and abs(math.frexp(float(factor))[0]) == 0.5
    # The factor and the product each round by at most 2^-53; twice their sum also covers the terms of second order.
    return product, np.abs(product) * (0.0 if exact else 2.0**-51) + underflow


def worst_total(trees: CellTrees, errors: Array) -> Fraction:
    """The most that errors per node can add up to over the trees."""
    return exact_sum(np.maximum.reduceat(errors, trees.roots)) if errors.any() else Fraction(0)


@dataclass(frozen=True, eq=False)
class Terms:
    """Within `error` of `constant` plus the `value` of the leaf reached in each tree. Splits hold zero."""

    trees: CellTrees
    value: Array
    constant: Fraction = Fraction(0)
    error: Fraction = Fraction(0)

    @classmethod
    def join(cls, parts: Sequence["Terms"]) -> "Terms":
        if len(parts) == 1:
            return parts[0]
        tests = np.concatenate([part.trees.test for part in parts])
        trees = CellTrees.of(parts[0].trees.grid, tests, np.concatenate([part.trees.origin for part in parts]))
        constant, error = sum((p.constant for p in parts), Fraction(0)), sum((p.error for p in parts), Fraction(0))
        return cls(trees, np.concatenate([part.value for part in parts]), constant, error)

    def __neg__(self) -> "Terms":
        return Terms(self.trees, -self.value, -self.constant, self.error)

    def plus(self, amount: float | Fraction) -> "Terms":
        return replace(self, constant=self.constant + Fraction(amount))

    def times(self, factor: Fraction) -> "Terms":
        if factor == 1:
            return self
        value, errors = multiply(self.value, factor)
        return Terms(
            self.trees, value, self.constant * factor, self.error * abs(factor) + worst_total(self.trees, errors)
        )

    @cached_property
    def extremes(self) -> tuple[Array, Array]:
        """Each tree's least and greatest leaf."""
        leaf, roots = self.trees.test < 0, self.trees.roots
        if not len(roots):
            return np.empty(0), np.empty(0)
        lowest = np.minimum.reduceat(np.where(leaf, self.value, math.inf), roots)
        return lowest, np.maximum.reduceat(np.where(leaf, self.value, -math.inf), roots)

    @cached_property
    def upper(self) -> Fraction:
        """A bound from each tree's greatest leaf."""
        return self.constant + self.error + exact_sum(self.extremes[1])

    @cached_property
    def lower(self) -> Fraction:
        return self.constant - self.error + exact_sum(self.extremes[0])

    def at(self, points: Array) -> Array:
        """The totals at `points`, in float64."""
        return np.asarray(self.value[self.trees.leaves(points)].sum(axis=0) + float(self.constant))

    def select(self, trees: Array) -> "Terms":
        """Only these trees, with the same constant."""
        if len(trees) == len(self.trees.roots):
            return self
        nodes = self.trees.nodes_of(trees)
        return replace(self, trees=self.trees.take(nodes), value=self.value[nodes])

    def pruned(self) -> "Terms":
        """The same sum, with a leaf for each subtree that adds nothing."""
        nodes = self.trees.spanning(np.flatnonzero(self.value), np.arange(len(self.trees.roots)))
        return replace(self, trees=self.trees.take(nodes), value=self.value[nodes])

    def coarsened(self, slack: float = 0.0) -> "Terms":
        """At least this sum and at most `slack` above it: the flattest trees count with their greatest leaf."""
        lowest, highest = self.extremes
        order = np.argsort(highest - lowest)
        flat = np.cumsum((highest - lowest)[order]) <= slack
        return self.select(np.sort(order[~flat])).plus(exact_sum(highest[order[flat]]))

    def near_top(self) -> "Terms":
        """At least this sum, and positive at the same points. Leaves that alone keep it below zero are raised."""
        if self.upper <= 0:
            return self
        highest = np.repeat(self.extremes[1], self.trees.lengths)
        lowest = highest - 2 * (round_up(self.upper) + np.spacing(np.abs(highest)))
        return replace(self, value=np.where(self.trees.test < 0, np.maximum(self.value, lowest), 0.0))
