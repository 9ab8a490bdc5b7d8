"""Pack targets into points. A target is a leaf, or a split with one cell of its axis.

A point serves a split's target if it gets there in that cell, and the leaf that it then reaches differs by the
target's `need` from the leaf that the wrong turn would give it.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint64_t

from dtbdd.space._box cimport BOTH, LEFT, RIGHT, Box

cdef enum:
    NO_ROUTE = -2
    SURVEY_STEPS = 20000  # Pairs of leaves to try for a target on its own,
    SHARED_STEPS = 16  # and in a point that serves others already.
    SHARED_TRIES = 64  # Targets of one split to try in such a point.


@cython.final
cdef class Hits:
    """A table of four columns that grows."""

    cdef int64_t[:, ::1] rows
    cdef Py_ssize_t count

    def __init__(self):
        self.rows, self.count = np.empty((1024, 4), np.int64), 0

    cdef inline int add(self, int64_t target, int64_t point, int64_t leaf, int64_t other) except -1:
        if self.count == self.rows.shape[0]:
            self.rows = np.concatenate([self.rows, self.rows])
        cdef int64_t *row = &self.rows[self.count, 0]
        row[0], row[1], row[2], row[3] = target, point, leaf, other
        self.count += 1
        return 0


@cython.final
cdef class Packer:
    cdef readonly object need  # Per target; negative if no point gets there.
    cdef Box box
    cdef const int32_t[::1] test, left, right, roots, cell, sizes, cell_start
    cdef const uint8_t[::1] plain
    cdef const double[:, ::1] values
    cdef double[::1] needs
    cdef int64_t[::1] first, below, here  # Per node: its first target, and how many wait in its subtree and at it.
    cdef int64_t[::1] served_until  # Per node: none of its targets before this one waits.
    cdef int32_t[::1] waiting, parent
    cdef int64_t[:, ::1] frames, forks
    cdef uint64_t seed
    cdef Py_ssize_t room  # How many more targets the box may serve.

    def __init__(self, grid, plain, test, left, right, roots, values, target_node, target_cell):
        """Targets come sorted by node and cell. `plain` marks the cells that fill what no target decides."""
        self.box, self.plain, self.sizes, self.seed = Box(grid), plain, grid.sizes, 1
        self.test, self.left, self.right, self.roots, self.values = test, left, right, roots, values
        self.cell_start = (np.cumsum(grid.sizes) - grid.sizes).astype(np.int32)
        self.cell, self.first = target_cell, np.searchsorted(target_node, np.arange(len(test) + 1)).astype(np.int64)
        self.need = np.full(len(target_node), -1.0)
        self.needs, self.waiting = self.need, np.zeros(len(target_node), np.int32)
        self.below, self.here, self.served_until = np.zeros((3, len(test)), np.int64)
        parent, inner = np.full(len(test), -1, np.int32), np.flatnonzero(test >= 0)
        parent[left[inner]] = parent[right[inner]] = inner
        self.parent = parent
        self.frames, self.forks = np.empty((2, np.diff(roots, append=len(test)).max(initial=0) + 1, 5), np.int64)

    def expect(self, const int32_t[::1] counts):
        """Have each target wait to be served so many times."""
        cdef Py_ssize_t node, target
        self.waiting[:] = counts
        for node in reversed(range(self.test.shape[0])):
            self.here[node], self.served_until[node] = 0, self.first[node]
            for target in range(self.first[node], self.first[node + 1]):
                self.here[node] += counts[target]
            self.below[node] = self.here[node]
            if self.test[node] >= 0:
                self.below[node] += self.below[self.left[node]] + self.below[self.right[node]]

    def survey(self, Py_ssize_t tree, double enough):
        """Set the `need` of a tree's waiting targets: the largest difference that they can have, up to `enough`."""
        self.walk(self.roots[tree], SURVEY_STEPS, enough)

    def pack(self, Py_ssize_t rows, Py_ssize_t most, Py_ssize_t fills, Py_ssize_t first_tree, Py_ssize_t trees):
        """Up to `rows` boxes that serve up to `most` waiting targets each, as `fills` random points of each."""
        result = np.empty((rows, fills, self.box.axes), np.int32)
        cdef int32_t[:, :, ::1] points = result
        cdef Py_ssize_t row, turn, fill, axis, start
        cdef int32_t root
        for row in range(rows):
            self.room, start = most, self.draw(max(trees, 1))
            for turn in range(trees):
                root = self.roots[first_tree + (start + turn) % trees]
                while self.room and self.below[root]:
                    if not self.walk(root, SHARED_STEPS if self.room < most else INT64_MAX, -1):
                        break
            if self.room == most:
                return result[:row]
            for fill in range(fills):
                for axis in range(self.box.axes):
                    points[row, fill, axis] = self.any_cell(axis)
            self.box.undo(0)
        return result

    def hits(self, const int32_t[:, ::1] points, bint faint, Py_ssize_t first_tree, Py_ssize_t trees):
        """Serve waiting targets of some trees. Gives rows of target, point, leaf, and the leaf after a wrong turn (or -1).

        With `faint`, any difference between the two leaves will do. One tree at a time stays in the cache.
        """
        cdef Py_ssize_t row, tree, target
        cdef int32_t node, child, leaf, other, cell
        cdef const int32_t *point
        cdef double gap
        cdef Hits found = Hits()
        for tree in range(first_tree, first_tree + trees):
            for row in range(points.shape[0]):
                node, leaf, point = self.roots[tree], -1, &points[row, 0]
                while self.below[node]:
                    if self.test[node] < 0:
                        for target in range(self.first[node], self.first[node + 1]):
                            if self.waiting[target]:
                                self.serve(node, target)
                                found.add(target, row, node, -1)
                        break
                    child = self.child_at(node, point)
                    if self.here[node]:
                        cell = point[self.box.test_axis[self.test[node]]]
                        target = self.target_from(node, cell)
                        if target < self.first[node + 1] and self.cell[target] == cell and self.waiting[target]:
                            leaf = self.leaf_at(child, point) if leaf < 0 else leaf
                            other = self.leaf_at(self.left[node] + self.right[node] - child, point)
                            gap = self.gap(leaf, other)
                            if gap > 0 if faint else gap >= self.needs[target]:
                                self.serve(node, target)
                                found.add(target, row, leaf, other)
                    node = child
        return np.asarray(found.rows)[: found.count]

    cdef bint walk(self, int32_t root, int64_t steps, double enough) noexcept nogil:
        """Narrow the box so that it serves more targets of a tree, deep ones first; or survey them all.

        True if it stopped short, to start anew: a target that it passed over may fit the narrower box by luck.
        """
        cdef Py_ssize_t top = 1, target, mark, start, stop, tries, kept = 0
        cdef bint passed_over = False
        cdef int32_t node, child, test
        cdef int side
        cdef double need, gap
        self.frames[0, 0], self.frames[0, 1], self.frames[0, 2] = root, self.box.mark(), LEFT
        while top:
            node, mark, side = self.frames[top - 1, 0], max(self.frames[top - 1, 1], kept), self.frames[top - 1, 2]
            test = self.test[node]
            self.box.undo(mark)
            if test >= 0 and side <= RIGHT:
                self.frames[top - 1, 2] += 1
                child = self.left[node] if side == LEFT else self.right[node]
                if self.below[child] and self.side(test) & side:
                    self.narrow(test, side)
                    self.frames[top, 0], self.frames[top, 1], self.frames[top, 2] = child, self.box.mark(), LEFT
                    top += 1
                continue
            top -= 1
            if not self.here[node]:
                continue
            start, stop = self.targets_in_box(node)
            tries = 0
            for target in range(start, stop):
                if self.waiting[target] and (test < 0 or self.pin(self.box.test_axis[test], self.cell[target])):
                    need = enough if enough >= 0 else self.needs[target]
                    gap = INFINITY if test < 0 else self.part_ways(node, need, steps)
                    if enough >= 0:
                        self.needs[target] = min(gap, enough)
                    elif gap >= need:
                        self.serve(node, target)
                        self.room -= 1
                        if passed_over or not self.room or (test < 0 and self.here[node]):
                            return True
                        kept, steps = self.box.mark(), SHARED_STEPS
                        break
                    passed_over = True
                    self.box.undo(mark)
                    tries += 1
                    if steps == SHARED_STEPS and tries == SHARED_TRIES:
                        break
        return False

    cdef double part_ways(self, int32_t split, double need, int64_t steps) noexcept nogil:
        """Narrow the box to a leaf on each side of a decided split, such that the two differ by `need`.

        Returns the largest difference that it met, or -1 if the box has no way on. The caller undoes a failure.
        """
        cdef int32_t node = self.child(split), wrong = self.left[split] + self.right[split] - node, leaf = -1, test
        cdef Py_ssize_t top = 0
        cdef double best = -1
        cdef int side
        while True:
            test = self.test[node]
            if test >= 0:
                side = self.side(test)
                if side == BOTH:
                    side = LEFT + self.draw(2)
                    if leaf < 0 and self.below[self.left[node]] != self.below[self.right[node]]:
                        side = LEFT if self.below[self.left[node]] > self.below[self.right[node]] else RIGHT
                    self.forks[top, 0], self.forks[top, 1] = node, self.box.mark()
                    self.forks[top, 2], self.forks[top, 3] = BOTH - side, leaf
                    top += 1
                    self.narrow(test, side)
            elif leaf < 0 and test != NO_ROUTE:
                leaf, node = node, wrong
                continue
            else:
                best = best if leaf < 0 else max(best, self.gap(leaf, node))
                steps -= 1
                if best >= need or not top or not steps:
                    return best
                top -= 1
                node, side, leaf = self.forks[top, 0], self.forks[top, 2], self.forks[top, 3]
                self.box.undo(self.forks[top, 1])
                self.narrow(self.test[node], side)
            node = self.left[node] if side == LEFT else self.right[node]

    cdef inline double gap(self, int32_t leaf, int32_t other) noexcept nogil:
        cdef double largest = INFINITY if self.test[other] == NO_ROUTE else 0
        cdef Py_ssize_t column
        for column in range(self.values.shape[1]):
            largest = max(largest, fabs(self.values[leaf, column] - self.values[other, column]))
        return largest

    cdef inline int64_t pinned(self, Py_ssize_t axis) noexcept nogil:
        """The one category that `pin` has kept, or -1. It stands in an unused end, so that no test reads all words."""
        return -1 if self.box.ordered[axis] else <int64_t>self.box.ends[2 * axis] - 1

    cdef inline int side(self, int32_t test) noexcept nogil:
        cdef int64_t cell = self.pinned(self.box.test_axis[test])
        if cell < 0:
            return self.box.side(test)
        return LEFT if self.box.masks[self.box.test_mask[test] + cell // 64] >> (cell % 64) & 1 else RIGHT

    cdef inline void narrow(self, int32_t test, int side) noexcept nogil:
        if self.pinned(self.box.test_axis[test]) < 0:
            self.box.narrow(test, side)

    cdef inline int32_t child(self, int32_t node) noexcept nogil:
        return self.left[node] if self.side(self.test[node]) == LEFT else self.right[node]

    cdef inline int32_t child_at(self, int32_t node, const int32_t *point) noexcept nogil:
        cdef int32_t test = self.test[node], axis = self.box.test_axis[test]
        cdef int64_t loose = point[axis] - self.box.ordered[axis]
        cdef bint goes_left = point[axis] < self.box.test_cut[test]
        if loose >= 0:
            goes_left = self.box.masks[self.box.test_mask[test] + loose // 64] >> (loose % 64) & 1
        return self.left[node] if goes_left else self.right[node]

    cdef inline int32_t leaf_at(self, int32_t node, const int32_t *point) noexcept nogil:
        while self.test[node] >= 0:
            node = self.child_at(node, point)
        return node

    cdef inline Py_ssize_t target_from(self, int32_t node, int64_t cell) noexcept nogil:
        """The node's first target in this cell or a later one."""
        cdef Py_ssize_t target = self.first[node], stop = self.first[node + 1], middle
        if target < stop and self.cell[stop - 1] == stop - 1 - target:  # It has each cell, as a split on categories does.
            return min(target + cell, stop)
        while target < stop:
            middle = (target + stop) // 2
            if self.cell[middle] < cell:
                target = middle + 1
            else:
                stop = middle
        return target

    cdef inline (Py_ssize_t, Py_ssize_t) targets_in_box(self, int32_t node) noexcept nogil:
        """A range that has all of the node's waiting targets whose cells the box holds. At least one must wait."""
        cdef int64_t cell = self.pinned(self.box.test_axis[self.test[node]]) if self.test[node] >= 0 else -1
        if cell < 0:
            while not self.waiting[self.served_until[node]]:
                self.served_until[node] += 1
            return self.served_until[node], self.first[node + 1]
        cdef Py_ssize_t target = self.target_from(node, cell)
        return target, min(target + 1, self.first[node + 1])

    cdef inline void serve(self, int32_t node, Py_ssize_t target) noexcept nogil:
        self.waiting[target] -= 1
        self.here[node] -= 1
        while node >= 0:
            self.below[node] -= 1
            node = self.parent[node]

    cdef inline bint holds(self, Py_ssize_t axis, int64_t cell) noexcept nogil:
        cdef int64_t loose = cell - self.box.ordered[axis]
        if self.pinned(axis) >= 0:
            return self.pinned(axis) == cell
        if loose < 0:
            return self.box.ends[2 * axis] <= <uint64_t>cell < self.box.ends[2 * axis + 1]
        return self.box.words[self.box.word_start[axis] + loose // 64] >> (loose % 64) & 1

    cdef inline bint pin(self, Py_ssize_t axis, int64_t cell) noexcept nogil:
        """Keep just this cell of the axis, if the box holds it."""
        cdef int64_t loose = cell - self.box.ordered[axis]
        cdef Py_ssize_t word, start = self.box.word_start[axis]
        if not self.holds(axis, cell):
            return False
        if not self.box.ordered[axis]:
            self.box.assign(2 * axis, cell + 1)
            return True
        if loose < 0:
            self.box.assign(2 * axis, cell)
        self.box.assign(2 * axis + 1, self.box.ends[2 * axis] + (loose < 0))
        for word in range(self.box.word_start[axis + 1] - start):
            self.box.assign(2 * self.box.axes + start + word, 1ULL << (loose % 64) if loose >= 0 and word == loose // 64 else 0)
        return True

    cdef int32_t any_cell(self, Py_ssize_t axis) noexcept nogil:
        """A random cell that the box holds, and a plain one if there is any."""
        cdef int64_t low = self.box.ends[2 * axis], count = self.box.ends[2 * axis + 1] - low, turn, cell, found = -1
        if not count or not self.box.ordered[axis]:
            low, count = self.box.ordered[axis], self.sizes[axis] - self.box.ordered[axis]
        cdef int64_t start = self.draw(count)
        if self.pinned(axis) >= 0:
            return self.pinned(axis)
        for turn in range(count):
            cell = low + (start + turn) % count
            if self.holds(axis, cell):
                found = cell
                if self.plain[self.cell_start[axis] + cell]:
                    break
        return found

    cdef inline int64_t draw(self, int64_t count) noexcept nogil:
        """The same numbers on every machine, so that answers can be checked on another."""
        self.seed = self.seed * 6364136223846793005ULL + 1442695040888963407ULL
        return (self.seed >> 33) % count
