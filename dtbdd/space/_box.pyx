"""A box: some live cells on each axis of a grid. Compiled loops narrow it by tests, and undo that."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint64_t


cdef const int32_t *start_of(const int32_t[::1] array):
    return &array[0]


@cython.final
cdef class Box:
    def __init__(self, grid):
        self.grid, self.axes, self.top = grid, grid.axes, 0
        self.ordered, self.word_start = start_of(grid.ordered), start_of(grid.word_start)
        self.test_axis, self.test_cut = start_of(grid.test_axis), start_of(grid.test_cut)
        self.test_mask = start_of(grid.test_mask)
        cdef const uint64_t[::1] masks = grid.masks
        cdef const int32_t[::1] loose = grid.loose
        cdef uint64_t[::1] state = np.zeros(2 * self.axes + self.word_start[self.axes] + 1, np.uint64)
        cdef uint64_t[::1] trail = np.empty(2 * int(grid.sizes.sum(dtype=np.int64)) + 2, np.uint64)
        self.storage = state, trail
        self.masks, self.ends, self.words, self.trail = &masks[0], &state[0], &state[2 * self.axes], &trail[0]
        cdef Py_ssize_t axis, cell
        for axis in range(self.axes):
            self.ends[2 * axis + 1] = self.ordered[axis]
            for cell in range(loose[axis]):
                self.words[self.word_start[axis] + cell // 64] |= 1ULL << (cell % 64)

    def live(self, Py_ssize_t axis):
        """An axis's live cells, as a bit mask."""
        cdef object one = 1, loose = 0
        cdef Py_ssize_t word
        for word in reversed(range(self.word_start[axis], self.word_start[axis + 1])):
            loose = loose << 64 | self.words[word]
        return (one << self.ends[2 * axis + 1]) - (one << self.ends[2 * axis]) | loose << self.ordered[axis]

    def keep(self, Py_ssize_t axis, cells):
        """Narrow an axis to the bit mask `cells`, whose ordered cells must be next to each other."""
        cdef object one = 1
        cdef Py_ssize_t word
        cells &= self.live(axis)
        run, loose = cells & (one << self.ordered[axis]) - 1, cells >> self.ordered[axis]
        if run:
            self.assign(2 * axis, (run & -run).bit_length() - 1)
        self.assign(2 * axis + 1, run.bit_length() if run else self.ends[2 * axis])
        for word in range(self.word_start[axis], self.word_start[axis + 1]):
            self.assign(2 * self.axes + word, loose & 0xFFFFFFFFFFFFFFFF)
            loose >>= 64

    def sizes(self):
        """How many cells are live on each axis."""
        result = np.empty(self.axes, np.int64)
        cdef long long[::1] sizes = result
        cdef Py_ssize_t axis, word
        cdef uint64_t bits
        for axis in range(self.axes):
            sizes[axis] = self.ends[2 * axis + 1] - self.ends[2 * axis]
            for word in range(self.word_start[axis], self.word_start[axis + 1]):
                bits = self.words[word]
                while bits:
                    bits &= bits - 1
                    sizes[axis] += 1
        return result

    def point(self):
        """The first live cell of each axis."""
        result = np.zeros(self.axes, np.int32)
        cdef int32_t[::1] point = result
        cdef Py_ssize_t axis, cell
        for axis in range(self.axes):
            point[axis] = self.ends[2 * axis]
            if self.ends[2 * axis] == self.ends[2 * axis + 1]:
                for cell in range(64 * (self.word_start[axis + 1] - self.word_start[axis])):
                    if self.words[self.word_start[axis] + cell // 64] >> (cell % 64) & 1:
                        point[axis] = self.ordered[axis] + cell
                        break
        return result
