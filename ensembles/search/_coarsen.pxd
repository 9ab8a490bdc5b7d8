from libc.stdint cimport int64_t, uint8_t

from ensembles.search._batch cimport Batch
from ensembles.search._problem cimport Problem

cdef size_t lay_out(Batch* b, char* block, const Problem* p) noexcept nogil
cdef int unit_bits(const Problem* p, int64_t need) noexcept nogil
cdef void coarsen(Batch* b, int64_t need, int bits, const uint8_t* levels) noexcept nogil
