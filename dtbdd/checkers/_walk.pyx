"""Descend all trees together under one box, and stop at each box where the two votes are settled and differ."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t

from dtbdd.space._box cimport BOTH, LEFT, RIGHT, Box

cdef enum:
    PAUSED = 0
    FOUND = 1
    DONE = 2
    OPEN = -1


@cython.final
cdef class Walk:
    """With `agreeing`, it stops where the votes agree instead. Without labels, wherever each tree is at one leaf."""

    cdef readonly Box box
    cdef readonly int64_t steps
    cdef const int32_t[::1] test, right, label
    cdef const int64_t[::1] weight
    cdef int64_t[::1] counts
    cdef int32_t[::1] at
    cdef int32_t[:, ::1] moves  # Each entry is a member and the node that it left.
    cdef int32_t[:, ::1] forks  # Each entry is a test whose right side waits, the box's mark, and the count of moves.
    cdef Py_ssize_t members, left_members, classes, moved, depth
    cdef bint labelled, agreeing, finished

    def __init__(self, trees, label=None, left_members=0, classes=0, box=None, agreeing=False, weights=None):
        self.agreeing = agreeing
        self.weight = np.ones(len(trees.roots), np.int64) if weights is None else weights
        self.box = Box(trees.grid) if box is None else box
        self.test, self.right, self.at = trees.test, trees.right, trees.roots.copy()
        self.labelled, self.members, self.left_members = label is not None, len(trees.roots), left_members
        self.label, self.classes = label if self.labelled else trees.test, classes
        self.counts = np.zeros(classes, np.int64)
        self.moves, self.forks = np.empty((len(trees.test) + 1, 2), np.int32), np.empty((len(trees.test) + 1, 3), np.int32)

    def run(self, int64_t steps):
        """Go on for about `steps` steps. Returns True at a find, which `box` then holds, False at the end, else None."""
        cdef int status
        with nogil:
            status = self.advance(self.steps + steps)
        return None if status == PAUSED else status == FOUND

    cdef int advance(self, int64_t limit) noexcept nogil:
        cdef Py_ssize_t member, first
        cdef int32_t test, left, right
        while self.steps < limit:
            if self.finished:
                if not self.depth:
                    return DONE
                self.backtrack()
            self.steps += self.members + 1
            for member in range(self.members):
                self.descend(member)
            first, left, right = 0, OPEN, OPEN
            if self.labelled:
                left = self.winner(0, self.left_members)
                if left != OPEN:
                    first, right = self.left_members, self.winner(self.left_members, self.members)
            while first < self.members and self.test[self.at[first]] < 0:
                first += 1
            if right != OPEN or first == self.members:
                self.finished = True
                if (left == right) == self.agreeing or not self.labelled:
                    return FOUND
            else:
                test = self.test[self.at[first]]
                self.forks[self.depth, 0], self.forks[self.depth, 1] = test, self.box.mark()
                self.forks[self.depth, 2] = self.moved
                self.depth += 1
                self.box.narrow(test, LEFT)
        return PAUSED

    cdef inline void descend(self, Py_ssize_t member) noexcept nogil:
        """Move a member past the tests that the box decides."""
        cdef int32_t node = self.at[member]
        cdef int side
        while self.test[node] >= 0:
            side = self.box.side(self.test[node])
            if side == BOTH:
                break
            node = node + 1 if side == LEFT else self.right[node]
            self.steps += 1
        if node != self.at[member]:
            self.moves[self.moved, 0], self.moves[self.moved, 1] = member, self.at[member]
            self.moved += 1
            self.at[member] = node

    cdef inline void backtrack(self) noexcept nogil:
        self.depth -= 1
        while self.moved > self.forks[self.depth, 2]:
            self.moved -= 1
            self.at[self.moves[self.moved, 0]] = self.moves[self.moved, 1]
        self.box.undo(self.forks[self.depth, 1])
        self.box.narrow(self.forks[self.depth, 0], RIGHT)
        self.finished = False

    cdef inline int32_t winner(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """The label that these members elect whatever the undecided ones do, or OPEN."""
        if stop - start == 1:
            return self.label[self.at[start]] if self.test[self.at[start]] < 0 else OPEN
        cdef Py_ssize_t member
        cdef int32_t best = 0, label
        cdef int64_t undecided = 0
        cdef bint safe
        for member in range(start, stop):
            if self.test[self.at[member]] >= 0:
                undecided += self.weight[member]
                continue
            label = self.label[self.at[member]]
            self.counts[label] += self.weight[member]
            if self.counts[label] + (label < best) > self.counts[best]:
                best = label
        # Of the classes without a vote, the lowest is the strongest rival.
        safe = self.classes == 1 or self.beats(best, best == 0, undecided)
        for member in range(start, stop):
            if self.test[self.at[member]] < 0:
                label = self.label[self.at[member]]
                safe = safe and (label == best or self.beats(best, label, undecided))
        for member in range(start, stop):
            if self.test[self.at[member]] < 0:
                self.counts[self.label[self.at[member]]] = 0
        return best if safe else OPEN

    cdef inline bint beats(self, int32_t best, int32_t rival, int64_t undecided) noexcept nogil:
        return self.counts[best] + (best < rival) > self.counts[rival] + undecided
