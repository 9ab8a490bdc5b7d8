from libc.stdint cimport int16_t, int32_t, int64_t

from ensembles.search._batch cimport MOST_SLOTS, Batch, Sweeper
from ensembles.search._problem cimport Decision, Problem, Scratch

cdef enum:
    DEEPEST = 28
    MOST_RETIRED = 48

cdef enum Progress:
    GOING, OVER, STUCK

cdef struct Trail:  # A region, by its decisions below the problem.
    int32_t depth
    int32_t blurred  # How many of them were taken with a bound that rounding alone may explain.
    int64_t bound  # Set once it is left over.
    Decision path[DEEPEST]

cdef struct Page:  # A batch's state, and which region each slot has.
    int16_t* rows
    Trail at[MOST_SLOTS]


cdef class Descent:
    cdef Sweeper sweeper
    cdef Problem* problem
    cdef Batch batch
    cdef char* block
    cdef size_t room, memory
    cdef Page pages[DEEPEST + 1]  # The first is at work. The others wait, as a stack.
    cdef int32_t top, most_pages
    cdef Trail retired[MOST_RETIRED]  # Regions that these numbers cannot close.
    cdef int32_t retirements
    cdef int64_t nodes, need, unit

    cdef bint start(self, const Problem* p, int64_t need, Scratch* s) noexcept nogil
    cdef Progress advance(self) noexcept nogil
    cdef bint leftover(self, Trail* trail) noexcept nogil
    cdef void give_up(self, Page* page, int32_t slot, Trail* trail) noexcept nogil
    cdef bint retire(self, int32_t* slots, int32_t* count) noexcept nogil
    cdef bint make_room(self) noexcept nogil
    cdef void split_into(self, Page* page, const int16_t* origin) noexcept nogil
    cdef void set_aside(self, const int32_t* slots, int32_t count) noexcept nogil
    cdef void take_up(self, const int32_t* idle, int32_t count) noexcept nogil
