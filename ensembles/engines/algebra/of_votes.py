"""`algebra` for votes. A vote is a sum of one-hot vectors, and equal counts elect equal labels."""

import contextlib
from itertools import islice, repeat

import numpy as np

from dtbdd.checkers import walk
from dtbdd.checkers.fingerprints import PRIME, Weights, residues
from dtbdd.checkers.protocol import Outcome, Verdict, Votes
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from ensembles.engines import boundary
from ensembles.engines.algebra import groups
from ensembles.engines.algebra.exact import constant_sum, extremes, group_of, nonzero_box
from ensembles.engines.members import first_twins

_FLIP_SECONDS = 0.05


class Counts:
    """The left's counts less the right's. `open` marks the members that are not yet proved to cancel."""

    def __init__(self, question: Votes) -> None:
        self.question, trees = question, question.trees
        self.open = np.ones(len(trees.roots), dtype=np.bool_)
        self._on_left = np.arange(len(trees.roots)) < question.left_members
        self._sign = np.repeat(np.where(self._on_left, 1, -1), trees.lengths)
        self._label = np.where(trees.test < 0, question.label, 0)
        # A random number per class turns a vector of counts into one number.
        self._marks = np.random.default_rng(1).integers(2**59, 2**60, question.classes)[self._label] * self._sign
        self._prints = Weights(trees.grid).fingerprints(trees, residues(self._marks))

    @property
    def look_equal(self) -> bool:
        """False proves that the counts differ somewhere. True is only a hint."""
        return self._look_equal(np.flatnonzero(self.open))

    def _look_equal(self, members: Array) -> bool:
        return sum(self._prints[members].tolist()) % PRIME == 0

    def cancel_groups(self, budget: Budget) -> Outcome | None:
        """Close the groups that are small enough to overlay."""
        self._close_twins()
        members = np.flatnonzero(self.open)
        for group in groups.by_fingerprint(self._prints[members], budget):
            self._close(members[group], budget)
        members = np.flatnonzero(self.open)
        if len(members):
            nodes = self.question.trees.nodes_of(members)
            value = (np.random.default_rng(2).normal(size=self.question.classes)[self._label] * self._sign)[nodes]
            for group in groups.by_relation(self.question.trees.take(nodes), value, 1e-9, budget):
                self._close(members[group], budget)
        if self.open.any():
            self._close(np.flatnonzero(self.open), budget)
        return None if self.open.any() else Outcome(Verdict.EQUIVALENT)

    def _close_twins(self) -> None:
        """Identical members need no overlay."""
        waiting: dict[range, list[int]] = {}
        for member, first in enumerate(first_twins(self.question)):
            twins = waiting.setdefault(first, [])
            if self.open[member] and self._on_left[member]:
                twins.append(member)
            elif self.open[member] and twins:
                self.open[member] = self.open[twins.pop()] = False

    def _close(self, members: Array, budget: Budget) -> None:
        if not self._look_equal(members) or 2 * self._on_left[members].sum() != len(members):
            return
        trees, nodes = group_of(self.question.trees, members)
        if all(extremes(trees, value, budget)[:3] == (0, 0, 0) for value in self._packed(nodes, len(members) // 2)):
            self.open[members] = False

    def _packed(self, nodes: Array, per_side: int) -> list[Array]:
        """Values per node whose sums are all zero just where the counts agree. Each digit counts one class."""
        sign, (used, label) = self._sign[nodes], np.unique(self._label[nodes], return_inverse=True)
        if per_side == 1:
            return [sign * label]
        bits = per_side.bit_length()
        word, digit = np.divmod(label, 52 // bits)
        return [sign * (word == k) * 2.0 ** (bits * digit) for k in range((len(used) - 1) // (52 // bits) + 1)]

    def cancel_rest(self, budget: Budget) -> Outcome | None:
        """Close all open members at once if their squared difference sums to zero."""
        members = np.flatnonzero(self.open)
        if len(members) and self.look_equal:
            trees, nodes = group_of(self.question.trees, members)
            bits, label = len(members).bit_length(), np.unique(self._label[nodes], return_inverse=True)[1]
            value = [sign << bits * k for sign, k in zip(self._sign[nodes].tolist(), label.tolist(), strict=True)]
            if constant_sum(trees, value, budget) == 0:
                self.open[:] = False
        return None if self.open.any() else Outcome(Verdict.EQUIVALENT)

    def with_shared_members(self) -> Votes:
        """The same question, in which both sides have the left's version of each closed group, or the right's."""
        trees, closed = self.question.trees, [~self.open & self._on_left, ~self.open & ~self._on_left]
        if self.open.all():
            return self.question
        shared = min(closed, key=lambda side: trees.lengths[side].sum())
        left, right = (np.flatnonzero(shared | (self.open & side)) for side in (self._on_left, ~self._on_left))
        nodes = trees.nodes_of(np.concatenate([left, right]))
        return Votes(trees.take(nodes), self.question.label[nodes], len(left), self.question.classes)

    def find_flip(self, budget: Budget) -> Outcome | None:
        """Find a box where the counts differ, and look in it for a point where that changes the winner."""
        question = self.question
        trees, nodes = group_of(question.trees, np.flatnonzero(self.open))
        box = nonzero_box(trees, residues(self._marks[nodes]), budget)
        if box is None:
            return None
        if found := boundary.of_votes(question, repeat(box)).look(budget):
            return found
        with contextlib.suppress(OutOfBudget):
            for flip in islice(walk.finds(walk.start(question, box), budget.part(_FLIP_SECONDS)), 1):
                return Outcome(Verdict.DIFFERENT, flip.point())
        return None


def run(question: Votes, budget: Budget) -> Outcome:
    budget.check()
    counts = Counts(question)
    reason = "the vote counts differ, but no input was found where that changes the label; try --engine sat"
    found = counts.cancel_groups(budget) or counts.cancel_rest(budget) or counts.find_flip(budget)
    return found or Outcome(Verdict.UNKNOWN, reason=reason)
