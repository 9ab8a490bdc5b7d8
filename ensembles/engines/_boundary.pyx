"""Walk to the boundary between two labels and along it, looking at a whole line of cells with each move."""

import numpy as np

cimport cython
from libc.math cimport log
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t

from dtbdd.space._box cimport Box

cdef enum:
    LOOSE_TRIES = 6  # Unordered cells are tried one by one, so only this many in a move.
    WORK_BETWEEN_CHECKS = 4_000_000

cdef int64_t FLIP = -1, NOWHERE = INT64_MAX

cdef struct Step:  # From `cell` on, `tree` is at `leaf`.
    int32_t cell, tree, leaf, next

cdef struct Test:
    int32_t axis, cut, right


@cython.final
cdef class Walker:
    """`base` has the left model's total for each class, and then the right one's.

    Leaf n adds `amount[k]` to total `column[k]`, for k from `entries[n]` to just before `entries[n + 1]`. A point's
    *miss* is the least lead of either model over a class on which their leads are more than `noise` apart.
    If `only` is not -1, there are two classes, and a flip counts only where the left model gives that one.
    """

    cdef const int32_t[::1] test, roots, entries, column, ordered, sizes, test_mask
    cdef const int64_t[::1] amount, base
    cdef const uint64_t[::1] masks
    cdef int32_t[::1] here, leaf, head, stack
    cdef uint64_t[::1] above  # Per node, the axes that are tested on the way to it, modulo 64.
    cdef int64_t[::1] total
    cdef object storage
    cdef Step* steps
    cdef Test* nodes
    cdef Box box
    cdef uint64_t state
    cdef int64_t noise, current, best, checked
    cdef int32_t best_cell, equals, only
    cdef double heat
    cdef bint missing
    cdef readonly int64_t work, closest

    def __init__(self, trees, entries, column, amount, base, int64_t noise, double heat, uint64_t seed, int32_t only):
        """A move that raises the miss by about `heat` is still taken."""
        grid, count = trees.grid, len(trees.test)
        self.test, self.roots, self.entries, self.column = trees.test, trees.roots, entries, column
        self.amount, self.base, self.noise, self.heat, self.state = amount, base, noise, heat, 2 * seed + 1
        self.ordered, self.sizes, self.test_mask, self.masks = grid.ordered, grid.sizes, grid.test_mask, grid.masks
        self.here, self.leaf = np.zeros(grid.axes, np.int32), np.zeros(len(trees.roots), np.int32)
        self.head = np.full(grid.sizes.max(initial=0) + 1, -1, np.int32)
        self.stack, self.above = np.empty(count + 2, np.int32), np.zeros(count, np.uint64)
        self.total, self.only = np.array(base), only
        cdef int32_t[:, ::1] steps = np.empty((count + 1, 4), np.int32), nodes = np.empty((count + 1, 3), np.int32)
        cdef const int32_t[::1] axis = grid.test_axis, cut = grid.test_cut, right = trees.right
        cdef int32_t node, test
        self.storage, self.steps, self.nodes = (steps, nodes), <Step*>&steps[0, 0], <Test*>&nodes[0, 0]
        for node in range(self.test.shape[0]):
            test = self.test[node]
            self.nodes[node] = Test(axis[test], cut[test], right[node]) if test >= 0 else Test(-1, 0, 0)
            if test >= 0:
                self.above[node + 1] = self.above[right[node]] = self.above[node] | 1ULL << (axis[test] & 63)

    def walk(self, Box box, int32_t patience, bint missing, check):
        """From a random point of `box` to one of it where the models elect different classes, or None.

        It ends after `patience` moves without a new `closest` miss. With `missing`, numbers may become NaN.
        """
        cdef int32_t axis = -1, idle = 0, tree
        self.box, self.missing = box, missing
        for axis in range(self.here.shape[0]):
            self.here[axis] = self.random_cell(axis)
        self.total[:] = self.base
        for tree in range(self.roots.shape[0]):
            self.leaf[tree] = self.descend(self.roots[tree])
            self.count(self.leaf[tree], 1)
        self.work += self.here.shape[0]
        self.closest = self.current = self.miss()
        with nogil:
            while self.current != FLIP and idle < patience and self.roots.shape[0]:
                axis = self.random_axis(axis)
                if axis >= 0:
                    self.move(axis)
                idle = 0 if self.current < self.closest else idle + 1
                self.closest = min(self.closest, self.current)
                if self.work > self.checked + WORK_BETWEEN_CHECKS:
                    self.checked = self.work
                    with gil:
                        check()
        return np.array(self.here) if self.current == FLIP else None

    cdef inline uint64_t random(self, uint64_t below) noexcept nogil:
        self.state = self.state * 6364136223846793005ULL + 1442695040888963407ULL
        return (self.state >> 32) * below >> 32

    cdef int32_t random_cell(self, int32_t axis) noexcept nogil:
        cdef int32_t low = self.box.ends[2 * axis], high = self.box.ends[2 * axis + 1]
        return low + self.random(high - low) if low < high else self.random_loose_cell(axis)

    cdef int32_t random_loose_cell(self, int32_t axis) noexcept nogil:
        """The next live one from a random place, or -1."""
        cdef int32_t loose = self.sizes[axis] - self.ordered[axis], start = self.random(loose), k, bit
        for k in range(loose):
            bit = (start + k) % loose
            if self.box.words[self.box.word_start[axis] + (bit >> 6)] >> (bit & 63) & 1:
                return self.ordered[axis] + bit
        return -1

    cdef int32_t random_axis(self, int32_t last) noexcept nogil:
        """One that some tree tests at this point, and if possible not the last one. -1 if none is met."""
        cdef int32_t tries, node, axis = -1, seen
        for tries in range(8):
            node, seen = self.roots[self.random(self.roots.shape[0])], 0
            while self.nodes[node].axis >= 0:
                seen += 1
                if self.random(seen) == 0:
                    axis = self.nodes[node].axis
                node = self.child(node)
            if axis >= 0 and axis != last:
                break
        return axis

    cdef inline int32_t child(self, int32_t node) noexcept nogil:
        cdef Test* test = &self.nodes[node]
        cdef int32_t cell = self.here[test.axis], bit = cell - self.ordered[test.axis]
        self.work += 1
        if bit < 0:
            return node + 1 if cell < test.cut else test.right
        return node + 1 if self.masks[self.test_mask[self.test[node]] + (bit >> 6)] >> (bit & 63) & 1 else test.right

    cdef inline int32_t descend(self, int32_t node) noexcept nogil:
        while self.nodes[node].axis >= 0:
            node = self.child(node)
        return node

    cdef inline void count(self, int32_t leaf, int64_t sign) noexcept nogil:
        cdef int32_t k
        for k in range(self.entries[leaf], self.entries[leaf + 1]):
            self.total[self.column[k]] += sign * self.amount[k]
        self.work += 1 + (self.entries[leaf + 1] - self.entries[leaf]) // 4

    cdef inline void place(self, int32_t tree, int32_t leaf) noexcept nogil:
        if leaf != self.leaf[tree]:
            self.count(self.leaf[tree], -1)
            self.count(leaf, 1)
            self.leaf[tree] = leaf

    cdef int64_t miss(self) noexcept nogil:
        cdef int32_t classes = self.total.shape[0] // 2, first = 0, second = 0, rival
        cdef int64_t* left = &self.total[0]
        cdef int64_t* right = left + classes
        cdef int64_t least = NOWHERE, ours, theirs
        self.work += classes
        if self.only >= 0:
            ours, theirs = left[self.only] - left[1 - self.only], right[1 - self.only] - right[self.only]
            return FLIP if min(ours, theirs) > 0 else -min(ours, theirs)
        for rival in range(1, classes):
            first = rival if left[rival] > left[first] else first
            second = rival if right[rival] > right[second] else second
        if first != second:
            return FLIP if left[first] - left[second] + right[second] - right[first] > self.noise else NOWHERE
        for rival in range(classes):
            ours, theirs = left[first] - left[rival], right[first] - right[rival]
            if max(ours, theirs) - min(ours, theirs) > self.noise:
                least = min(least, ours, theirs)
        return least

    cdef void move(self, int32_t axis) noexcept nogil:
        """Go to the axis's best cell at which some leaf changes, unless that is much worse."""
        cdef int32_t low = self.box.ends[2 * axis], high = self.box.ends[2 * axis + 1], start = self.here[axis]
        cdef int32_t count = 0, k, cell
        cdef double leeway = -self.heat * log((self.random(1 << 30) + 1.0) / (1 << 30))
        self.best, self.best_cell, self.equals = NOWHERE, start, 0
        if low < high:
            count = self.lay_out(axis, low, high)
            self.sweep(low, high, start)
        if self.missing or low == high:
            for k in range(min(self.sizes[axis] - self.ordered[axis], <int32_t>LOOSE_TRIES)):
                cell = self.random_loose_cell(axis)
                if cell >= 0 and cell != start:
                    self.follow(axis, cell)
                    self.consider(cell, cell + 1)
        cell = start
        if self.best <= self.current or self.best - self.current <= leeway:
            cell = self.best_cell
        if low <= cell < high:
            self.here[axis] = cell
            for k in range(count):
                if self.steps[k].cell <= cell and (
                    k + 1 == count or self.steps[k + 1].tree != self.steps[k].tree or self.steps[k + 1].cell > cell
                ):
                    self.place(self.steps[k].tree, self.steps[k].leaf)
        else:
            self.follow(axis, cell)
        self.current = self.miss()

    cdef int32_t lay_out(self, int32_t axis, int32_t low, int32_t high) noexcept nogil:
        """List each tree's leaves along the axis, in rising order, and chain those that start at one cell."""
        cdef int32_t count = 0, tree, node, lo, hi, top, cut
        for tree in range(self.roots.shape[0]):
            if not self.above[self.leaf[tree]] >> (axis & 63) & 1:
                continue
            node, lo, hi, top = self.roots[tree], low, high, 0
            while True:
                if self.nodes[node].axis == axis:
                    cut = self.nodes[node].cut
                    if lo < cut < hi:
                        self.stack[top], self.stack[top + 1], hi = self.nodes[node].right, hi, cut
                        top += 2
                    node = node + 1 if lo < cut else self.nodes[node].right
                    self.work += 1
                elif self.nodes[node].axis >= 0:
                    node = self.child(node)
                else:
                    self.steps[count] = Step(lo, tree, node, self.head[lo])
                    self.head[lo] = count
                    count += 1
                    if top == 0:
                        break
                    top -= 2
                    node, lo, hi = self.stack[top], hi, self.stack[top + 1]
        self.work += self.roots.shape[0] // 4 + (high - low) // 4 + 8
        return count

    cdef void sweep(self, int32_t low, int32_t high, int32_t start) noexcept nogil:
        """Consider each run of cells that `lay_out` has made, but for the one that holds `start`."""
        cdef int32_t cell = low, stop, k
        while cell < high:
            k, self.head[cell], stop = self.head[cell], -1, cell + 1
            while k >= 0:
                self.place(self.steps[k].tree, self.steps[k].leaf)
                k = self.steps[k].next
            while stop < high and self.head[stop] < 0:
                stop += 1
            if not cell <= start < stop:
                self.consider(cell, stop)
            cell = stop

    cdef inline void consider(self, int32_t low, int32_t high) noexcept nogil:
        cdef int64_t miss = self.miss()
        if miss <= self.best:
            self.equals = self.equals + 1 if miss == self.best else 1
            if self.random(self.equals) == 0:
                self.best, self.best_cell = miss, low + self.random(high - low)

    cdef void follow(self, int32_t axis, int32_t cell) noexcept nogil:
        cdef int32_t tree
        self.here[axis] = cell
        for tree in range(self.roots.shape[0]):
            if self.above[self.leaf[tree]] >> (axis & 63) & 1:
                self.place(tree, self.descend(self.roots[tree]))
        self.work += self.roots.shape[0] // 4
