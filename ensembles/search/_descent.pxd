from libc.stdint cimport int32_t, int64_t

from ensembles.search._batch cimport Batch
from ensembles.search._problem cimport Decision, Problem, Scratch

cdef enum:
    DEEPEST = 24
    MOST_WAITING = 64

cdef enum Progress:
    GOING, CLOSED, STUCK

cdef struct Trail:  # A region, by its decisions below the problem.
    int32_t depth
    Decision path[DEEPEST]


cdef class Descent:
    cdef Batch batch
    cdef char* block
    cdef size_t room, memory
    cdef int32_t* stack  # The states of the waiting regions.
    cdef int32_t waiting
    cdef Trail at[8]  # Per slot.
    cdef Trail trails[MOST_WAITING]
    cdef bint plain
    cdef int64_t nodes

    cdef bint start(self, const Problem* p, int64_t need, Scratch* s) noexcept nogil
    cdef Progress advance(self) noexcept nogil
    cdef bint leftover(self, Trail* trail) noexcept nogil
    cdef void split(self, int32_t slot) noexcept nogil
