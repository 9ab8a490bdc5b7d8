from libc.stdint cimport int64_t, uint8_t

from ensembles.search._batch cimport Batch
from ensembles.search._problem cimport Problem

cdef enum:
    ALIGNMENT = 64

cdef int64_t unit_for(const Problem* p, int64_t need) noexcept nogil
cdef size_t lay_out(Batch* b, char* block, const Problem* p) noexcept nogil
cdef bint coarsen(Batch* b, int64_t need, int64_t unit, const uint8_t* levels) noexcept nogil
