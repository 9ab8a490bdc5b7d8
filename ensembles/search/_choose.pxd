from libc.stdint cimport int32_t, int64_t

from ensembles.search._problem cimport Problem, Scratch

cdef struct Choice:
    int32_t axis, cut  # As in a Decision. The axis is -1 if none has two live cells.
    int64_t below, above  # The bound on each side.

cdef Choice choose(const Problem* p, int64_t need, int64_t alive, Scratch* s) noexcept nogil
