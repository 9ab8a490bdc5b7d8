# Several regions of one problem, side by side. They share its tables, and each has a slot in every number.
#
# The numbers mean what they do in `_problem.pxd`, for a single sum, in units so coarse that they fit 32 bits.
# What is needed is 0, so a slot whose bound is negative is closed. Each axis has one lane.

from libc.stdint cimport int32_t

from ensembles.search._problem cimport Problem
from ensembles.search._wide cimport Real, Wide

cdef enum:
    DEAD = -(1 << 30)
    MOST_TOTAL = 1 << 28  # Of a lane's offers, whatever their signs. No price or change of a price then passes 2^30.

cdef struct Span:  # A run's leaves, or the classes of one of its pieces, numbered within the lane.
    int32_t run, first, count

cdef struct Class:
    int32_t lo, hi  # Its cells.
    int32_t left, right  # Two entries of the table of minima that cover them.
    int32_t takes  # -1 if its tree has other axes, else 0.

cdef struct Extent:  # From a run's first cell to the end of its last.
    int32_t tree, lo, hi
    int32_t gap_lo, gap_hi  # The cells before its last piece that it skips, such as those below NaN. Else 0.

cdef struct Batch:
    const Problem* p
    # Lane by lane. Spans are sorted by their length, so that the processor foresees where each loop ends.
    Span* leaves
    Span* pieces
    Class* classes
    Extent* extent
    # A slot's state is `size` numbers in a row, of which these are parts.
    int32_t size
    Wide* bound
    Wide* peak
    Wide* ceiling
    Wide* price
    Wide* score
    # The bound before the last sweep, and the axis, or -1, and the cell to branch at.
    Wide* earlier
    Wide* axis
    Wide* cut
    # Scratch space.
    Wide* by_run
    Wide* by_class
    Wide* table
    Wide* count
    Real* mass
    Real* tree_mass


cdef inline int32_t first_class(const Problem* p, int32_t a) noexcept nogil:
    return p.link[p.lane[a].link].edge - p.lane[a].link


cdef inline int32_t first_run(const Problem* p, int32_t a) noexcept nogil:
    return p.link[p.lane[a].link].run


cdef void tighten_all(Batch* b, bint plain) noexcept nogil
cdef void choose_all(Batch* b, bint plain) noexcept nogil
