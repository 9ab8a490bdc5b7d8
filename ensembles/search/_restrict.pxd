from libc.stdint cimport int32_t, int64_t

from ensembles.search._problem cimport Decision, Problem, Scratch

cdef bint restrict(
    const Problem* p, const Decision* path, int32_t depth, int64_t need, Problem* q, Scratch* s
) noexcept nogil
