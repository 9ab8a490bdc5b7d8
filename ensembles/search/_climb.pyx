"""Local search for good points: move along one axis at a time, and when stuck, jump into another leaf."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t

from ensembles.search._problem cimport HUGE

cdef enum:
    LOOSE_TRIES = 32  # Unordered cells are tried one by one, so only this many in a move.
    OVERRUN = 200_000  # The work by which an ascent may exceed its allowance.
    PATIENCE = 64  # Jumps without gain after which a worse point is taken.


cdef class Climber:
    """Maximises the least of a forest's sums. `value` and `point` are the best that it has met."""

    cdef const int32_t[::1] test, right, roots, sum_of, test_axis, test_cut, ordered, sizes, axes
    cdef const int64_t[::1] leaf_value, test_mask, offsets
    cdef const uint64_t[::1] masks
    cdef int32_t[::1] here, home, best, leaf, head, entry_tree, entry_next, seen, stack
    cdef int64_t[::1] total
    cdef int64_t[:, ::1] profile
    cdef uint64_t state
    cdef int64_t work, stop, home_value
    cdef int32_t failures
    cdef readonly int64_t value

    def __init__(self, forest, axes, uint64_t seed):
        grid = forest.grid
        self.test, self.right, self.roots, self.sum_of = forest.test, forest.right, forest.roots, forest.sum_of
        self.leaf_value, self.offsets, self.axes = forest.value, forest.offsets, np.asarray(axes, np.int32)
        self.test_axis, self.test_cut, self.masks = grid.test_axis, grid.test_cut, grid.masks
        self.ordered, self.sizes, self.test_mask = grid.ordered, grid.sizes, np.asarray(grid.test_mask, np.int64)
        self.here, self.home, self.best, self.head, self.seen = np.zeros((5, grid.axes), np.int32)
        self.leaf = np.zeros(len(forest.roots), np.int32)
        self.entry_tree, self.entry_next = np.empty((2, len(forest.test) // 2 + 1), np.int32)
        self.stack = np.empty(len(forest.test) + 2, np.int32)
        self.total = np.zeros(len(forest.offsets), np.int64)
        self.profile = np.zeros((len(forest.offsets), grid.sizes.max(initial=0) + 1), np.int64)
        self.state, self.value, self.home_value = 2 * seed + 1, -HUGE, -HUGE

    @property
    def point(self):
        return np.array(self.best)

    def climb(self, const int32_t[::1] start, int64_t work):
        """Spend about `work` units. They go first to `start`, if that is not None: a cell for each of `axes`."""
        cdef int32_t k
        cdef bint given = start is not None
        self.stop += work
        if self.work >= self.stop:  # The last ascent has spent this already.
            return
        with nogil:
            if given:
                for k in range(start.shape[0]):
                    self.here[self.axes[k]] = start[k]
                self.ascend()
            while self.work < self.stop and self.axes.shape[0]:
                self.jump()
                self.ascend()

    cdef inline uint64_t random(self, uint64_t below) noexcept nogil:
        self.state = self.state * 6364136223846793005ULL + 1442695040888963407ULL
        return (self.state >> 32) * below >> 32

    cdef inline bint goes_left(self, int32_t test, int32_t cell) noexcept nogil:
        cdef int32_t bit = cell - self.ordered[self.test_axis[test]]
        if bit < 0:
            return cell < self.test_cut[test]
        return self.masks[self.test_mask[test] + (bit >> 6)] >> (bit & 63) & 1

    cdef inline int32_t child(self, int32_t node) noexcept nogil:
        cdef int32_t test = self.test[node]
        self.work += 1
        return node + 1 if self.goes_left(test, self.here[self.test_axis[test]]) else self.right[node]

    cdef inline int32_t descend(self, int32_t node) noexcept nogil:
        while self.test[node] >= 0:
            node = self.child(node)
        return node

    cdef void jump(self) noexcept nogil:
        """Leave home by random ways down a few trees, moving as little as each test allows."""
        cdef int32_t k, node, test, axis, tries
        cdef bint left
        for k in range(self.axes.shape[0]):
            self.here[self.axes[k]] = self.home[self.axes[k]]
        for k in range(1 + <int32_t>self.random(3)):
            node = self.roots[self.random(self.roots.shape[0])]
            while self.test[node] >= 0:
                test, left = self.test[node], self.random(2)
                axis = self.test_axis[test]
                for tries in range(4):
                    if self.goes_left(test, self.here[axis]) == left:
                        break
                    if tries == 0 and self.random(2) and 0 < self.test_cut[test] < self.ordered[axis]:
                        self.here[axis] = self.test_cut[test] - left
                    else:
                        self.here[axis] = self.random(self.sizes[axis])
                node = self.child(node)

    cdef int64_t survey(self) noexcept nogil:
        """Evaluate the point, and list for each axis the trees that test it on the way."""
        cdef int32_t k, t, node, axis, entries = 0
        cdef int64_t least = HUGE
        for k in range(self.axes.shape[0]):
            self.head[self.axes[k]] = self.seen[self.axes[k]] = -1
        for k in range(self.total.shape[0]):
            self.total[k] = self.offsets[k]
        for t in range(self.roots.shape[0]):
            node = self.roots[t]
            while self.test[node] >= 0:
                axis = self.test_axis[self.test[node]]
                if self.seen[axis] != t:
                    self.entry_tree[entries], self.entry_next[entries] = t, self.head[axis]
                    self.seen[axis], self.head[axis] = t, entries
                    entries += 1
                node = self.child(node)
            self.leaf[t] = node
            self.total[self.sum_of[t]] += self.leaf_value[node]
        for k in range(self.total.shape[0]):
            least = min(least, self.total[k])
        self.work += self.axes.shape[0] + self.roots.shape[0]
        return least

    cdef void ascend(self) noexcept nogil:
        # Within a round the lists go stale, so a move may miss a tree. Only surveyed values are believed.
        cdef int64_t value = self.survey(), before = -HUGE
        cdef int32_t k, shift, count = self.axes.shape[0]
        cdef bint moved
        while value > before:
            self.note(value)
            if self.work > self.stop + OVERRUN:
                break
            moved, shift = False, self.random(count)
            for k in range(count):
                moved |= self.move(self.axes[(k + shift) % count])
            if not moved:
                break
            before, value = value, self.survey()
        self.failures += 1
        if self.failures > PATIENCE:
            self.home_value, self.failures = -HUGE, 0

    cdef void note(self, int64_t value) noexcept nogil:
        cdef int32_t k
        if value >= self.home_value:
            if value > self.home_value:
                self.failures = 0
            self.home_value = value
            for k in range(self.axes.shape[0]):
                self.home[self.axes[k]] = self.here[self.axes[k]]
        if value > self.value:
            self.value = value
            for k in range(self.axes.shape[0]):
                self.best[self.axes[k]] = self.here[self.axes[k]]

    cdef void add_profile(self, int32_t t, int32_t axis) noexcept nogil:
        """Add the steps that tree t's value takes along the axis's ordered cells."""
        cdef int32_t node = self.roots[t], lo = 0, hi = self.ordered[axis], top = 0, cut
        cdef int64_t gain
        while True:
            if self.test[node] < 0:
                gain = self.leaf_value[node] - self.leaf_value[self.leaf[t]]
                self.profile[self.sum_of[t], lo] += gain
                self.profile[self.sum_of[t], hi] -= gain
                if top == 0:
                    return
                top -= 2
                node, lo, hi = self.stack[top], hi, self.stack[top + 1]
            elif self.test_axis[self.test[node]] != axis:
                node = self.child(node)
            else:
                cut = self.test_cut[self.test[node]]
                if lo < cut < hi:
                    self.stack[top], self.stack[top + 1], hi = self.right[node], hi, cut
                    top += 2
                node = node + 1 if lo < cut else self.right[node]
                self.work += 1

    cdef bint move(self, int32_t axis) noexcept nogil:
        """Go to the axis's best cell."""
        cdef int32_t ordered = self.ordered[axis], loose = self.sizes[axis] - ordered, sums = self.total.shape[0]
        cdef int32_t start = self.here[axis], best = start, entry = self.head[axis], c, g, t, k
        cdef int64_t least, top = HUGE
        if entry < 0:
            return False
        for g in range(sums):
            top = min(top, self.total[g])
            for c in range(ordered + 1):
                self.profile[g, c] = 0
            self.profile[g, 0] = self.total[g]
        while entry >= 0 and ordered:
            self.add_profile(self.entry_tree[entry], axis)
            entry = self.entry_next[entry]
        for c in range(ordered):
            least = HUGE
            for g in range(sums):
                least = min(least, self.profile[g, c])
                self.profile[g, c + 1] += self.profile[g, c]
            if least > top:
                top, best = least, c
        self.work += ordered // 2
        for k in range(min(loose, <int32_t>LOOSE_TRIES)):
            self.here[axis] = ordered + (k if loose <= LOOSE_TRIES else <int32_t>self.random(loose))
            least = self.follow(axis)
            if least > top:
                top, best = least, self.here[axis]
        self.here[axis] = best
        if loose or best != start:
            self.follow(axis)
        return best != start

    cdef int64_t follow(self, int32_t axis) noexcept nogil:
        """Bring the axis's trees up to date, and return the least sum."""
        cdef int32_t entry = self.head[axis], t, node
        cdef int64_t least = HUGE
        while entry >= 0:
            t = self.entry_tree[entry]
            node = self.descend(self.roots[t])
            self.total[self.sum_of[t]] += self.leaf_value[node] - self.leaf_value[self.leaf[t]]
            self.leaf[t], entry = node, self.entry_next[entry]
        for t in range(self.total.shape[0]):
            least = min(least, self.total[t])
        return least
