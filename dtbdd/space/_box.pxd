cimport cython
from libc.stdint cimport int32_t, uint64_t

cdef enum:
    LEFT = 1
    RIGHT = 2
    BOTH = 3


@cython.final
cdef class Box:
    cdef readonly object grid
    cdef object storage
    cdef Py_ssize_t axes, top
    cdef const int32_t *ordered
    cdef const int32_t *word_start
    cdef const int32_t *test_axis
    cdef const int32_t *test_cut
    cdef const int32_t *test_mask
    cdef const uint64_t *masks
    # Axis a keeps the ordered cells from ends[2a] to just before ends[2a + 1], and the loose cells in its words.
    # The words follow the ends in memory, so that one trail serves both.
    cdef uint64_t *ends
    cdef uint64_t *words
    cdef uint64_t *trail

    cdef inline int side(self, int32_t test) noexcept nogil:
        """Where the test sends the live cells: LEFT, RIGHT or BOTH."""
        cdef int32_t axis = self.test_axis[test], word
        cdef uint64_t low = self.ends[2 * axis], high = self.ends[2 * axis + 1], cut = self.test_cut[test]
        cdef const uint64_t *mask = self.masks + self.test_mask[test]
        cdef int sides = ((low < cut) * LEFT | (high > cut) * RIGHT) if low < high else 0
        for word in range(self.word_start[axis], self.word_start[axis + 1]):
            sides |= (self.words[word] & mask[0] != 0) * LEFT | (self.words[word] & ~mask[0] != 0) * RIGHT
            mask += 1
        return sides

    cdef inline void narrow(self, int32_t test, int side) noexcept nogil:
        """Keep the cells that the test sends to `side`."""
        cdef int32_t axis = self.test_axis[test], word
        cdef uint64_t low = self.ends[2 * axis], high = self.ends[2 * axis + 1], cut = self.test_cut[test]
        cdef const uint64_t *mask = self.masks + self.test_mask[test]
        cut = min(max(cut, low), high)
        self.assign(2 * axis + (side == LEFT), cut)
        for word in range(self.word_start[axis], self.word_start[axis + 1]):
            self.assign(2 * self.axes + word, self.words[word] & (mask[0] if side == LEFT else ~mask[0]))
            mask += 1

    cdef inline void assign(self, Py_ssize_t slot, uint64_t value) noexcept nogil:
        # Each change drops a cell, so the trail never needs more entries than there are cells.
        if self.ends[slot] != value:
            self.trail[self.top], self.trail[self.top + 1] = slot, self.ends[slot]
            self.top += 2
            self.ends[slot] = value

    cdef inline Py_ssize_t mark(self) noexcept nogil:
        return self.top

    cdef inline void undo(self, Py_ssize_t mark) noexcept nogil:
        while self.top > mark:
            self.top -= 2
            self.ends[self.trail[self.top]] = self.trail[self.top + 1]


cdef inline int32_t settle(Box box, const int32_t *tests, const int32_t *right, int32_t node) noexcept nogil:
    """The first node on the way down that is a leaf, or whose test the box leaves open."""
    cdef int side
    while tests[node] >= 0:
        side = box.side(tests[node])
        if side == BOTH:
            break
        node = node + 1 if side == LEFT else right[node]
    return node
