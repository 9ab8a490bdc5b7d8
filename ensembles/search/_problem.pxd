# The search's form of some sums of trees within one region.
#
# A tree is a row of leaves. A *link* ties a tree to an axis that it tests: it parts the row into *runs* of leaves that
# admit the same cells, and the axis into *classes* of cells that the tree does not tell apart. A *lane* holds the
# links of one sum to one axis. Each table ends with a sentinel, so the next entry says where an entry's items stop.
#
# Each run has a price, which is taken from its leaves and paid to its cells. For every sum:
#   a leaf's value = its score + the prices of its runs + a constant of its tree, and no score is above 0;
#   a lane's peak >= the total, at any live cell, of each link's highest price there;
#   the bound = the trees' constants + the peaks.
# So whatever the prices are, no point is worth more than the bound plus the scores of its leaves.

from libc.stdint cimport int32_t, int64_t, uint8_t

cdef extern from *:
    """
    #define DTBDD_HUGE ((int64_t)1 << 62)
    """
    const int64_t HUGE "DTBDD_HUGE"  # Beyond any sum. -HUGE marks a dead leaf or cell.

cdef struct Axis:
    int32_t origin, cell, lane

cdef struct Lane:
    int32_t sum, link
    int64_t peak

cdef struct Link:
    int32_t tree, run, edge

cdef struct Run:
    int32_t first, end, piece
    int64_t price

cdef struct Piece:  # Classes lo..hi-1. A run has several if it admits NaN or a set.
    int32_t lo, hi

cdef struct Tree:
    int32_t sum, leaf, links, origin

cdef struct Counts:
    int32_t sums, width, axes, cells, lanes, links, edges, runs, pieces, trees, leaves

cdef struct Problem:
    Counts n
    size_t bytes
    int32_t users, depth
    int64_t* bound  # Per sum.
    int32_t* point  # The grid's cell on each of the `width` first axes, once that axis is gone.
    Axis* axis
    int32_t* cell  # The grid's cell that stands for it.
    int64_t* ceiling  # Per cell, a bound on the least of the sums there.
    Lane* lane
    Link* link
    int32_t* edge  # Per link, the cell at which each class starts, then the number of cells.
    Run* run
    Piece* piece
    Tree* tree
    int64_t* score

cdef struct Decision:
    int32_t axis, cut, above  # Keep the grid's cells from `cut` up, or those below it.

cdef struct Scratch:
    int32_t* leaf_rank
    int32_t* tree_rank
    int32_t* cell_rank
    int32_t* class_rank
    int32_t* cell_mark
    int32_t* class_mark
    int64_t* cell_table
    int64_t* class_table
    int64_t* class_best
    double* mass
    double* tree_mass
    double* below
    double* above
    uint8_t* level  # The floor of log2.

cdef Problem* allocate(Counts n) noexcept nogil


cdef inline int64_t least_bound(const Problem* p) noexcept nogil:
    cdef int64_t least = HUGE
    cdef int32_t g
    for g in range(p.n.sums):
        least = min(least, p.bound[g])
    return least


cdef class Root:
    cdef Problem* problem
    cdef readonly object axes

    cdef fill_trees(self, forest, const int32_t[::1] links)


cdef class Workspace:
    cdef Scratch scratch
    cdef list buffers

    cdef void* buffer(self, size_t count, size_t size) except NULL
