"""What is done to all regions of a batch at once. `_sweep.pxi` has the code, for vectors of any width."""


cdef class Sweeper:
    cdef void tighten(self, Batch* b) noexcept nogil:
        """Price each axis in turn."""

    cdef void choose(self, Batch* b) noexcept nogil:
        """Fill in `axis` and `cut`."""

    cdef void move(self, int32_t rows, const int16_t* source, int16_t* target, const int16_t* origin) noexcept nogil:
        """Each slot of `target` whose `origin` is not negative gets that slot of `source`, which may be `target`."""
