from libc.stdint cimport int32_t, int64_t

from ensembles.search._problem cimport Problem, Scratch

cdef bint tighten(Problem* p, int32_t axis, int64_t need, Scratch* s) noexcept nogil
