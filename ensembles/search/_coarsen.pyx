"""Restates a problem as a batch: its numbers rounded up to 32 bits, and its tables in the order for vector loops."""

from libc.math cimport ceil, fabs, log2
from libc.stdint cimport int32_t

from ensembles.search._batch cimport DEAD, MOST_TOTAL, Class, Extent, Span, first_class, first_run
from ensembles.search._problem cimport HUGE, Piece
from ensembles.search._wide cimport Real, Wide, spread

cdef enum:
    LONG = 32  # Longer spans are not sorted among themselves.
    MOST_CLASSES = 8  # Per piece, on average. Past this, the sparse tables of `_tighten.pyx` are faster.
    SHARPNESS = 16  # The gap must be so many times what rounding adds to it.


cdef inline void* carve(char* block, size_t* used, size_t count, size_t size) noexcept nogil:
    cdef size_t start = used[0]
    used[0] += (count * size + sizeof(Wide) - 1) // sizeof(Wide) * sizeof(Wide)
    return block + start if block != NULL else NULL


cdef size_t lay_out(Batch* b, char* block, const Problem* p) noexcept nogil:
    """Returns the bytes that it takes. `block` may be NULL, to learn just that."""
    cdef size_t used = 0
    cdef int32_t cells = 1, classes = 1, pieces = 1, a
    for a in range(p.n.axes):
        cells = max(cells, p.axis[a + 1].cell - p.axis[a].cell + 1)
        classes = max(classes, first_class(p, a + 1) - first_class(p, a))
        pieces = max(pieces, p.run[first_run(p, a + 1)].piece - p.run[first_run(p, a)].piece)
    b.p, b.bound = p, <Wide*>carve(block, &used, 1, sizeof(Wide))
    b.peak = <Wide*>carve(block, &used, p.n.axes, sizeof(Wide))
    b.ceiling = <Wide*>carve(block, &used, p.n.cells, sizeof(Wide))
    b.price = <Wide*>carve(block, &used, p.n.runs, sizeof(Wide))
    b.score = <Wide*>carve(block, &used, p.n.leaves, sizeof(Wide))
    b.size = used // sizeof(Wide)
    b.earlier = <Wide*>carve(block, &used, 1, sizeof(Wide))
    b.axis = <Wide*>carve(block, &used, 1, sizeof(Wide))
    b.cut = <Wide*>carve(block, &used, 1, sizeof(Wide))
    b.by_run = <Wide*>carve(block, &used, pieces, max(sizeof(Wide), sizeof(Span)))
    b.by_class = <Wide*>carve(block, &used, classes, sizeof(Wide))
    b.table = <Wide*>carve(block, &used, cells * <size_t>(log2(cells) + 2), sizeof(Wide))
    b.count = <Wide*>carve(block, &used, cells, sizeof(Wide))
    b.mass = <Real*>carve(block, &used, p.n.leaves + 1, sizeof(Real))
    b.tree_mass = <Real*>carve(block, &used, p.n.trees, sizeof(Real))
    b.leaves = <Span*>carve(block, &used, p.n.runs, sizeof(Span))
    b.pieces = <Span*>carve(block, &used, p.n.pieces, sizeof(Span))
    b.classes = <Class*>carve(block, &used, p.n.edges, sizeof(Class))
    b.extent = <Extent*>carve(block, &used, p.n.runs, sizeof(Extent))
    return used


cdef inline int64_t rounded_up(int64_t value, int bits) noexcept nogil:
    return -(-value >> bits)


cdef inline int64_t top_price(const Problem* p, int32_t k) noexcept nogil:
    cdef int64_t top = -HUGE
    cdef int32_t r
    for r in range(p.link[k].run, p.link[k + 1].run):
        top = max(top, p.run[r].price)
    return top


cdef int unit_bits(const Problem* p, int64_t need) noexcept nogil:
    """How many low bits must go for the numbers to fit, or -1 if the problem does not suit a batch."""
    cdef double largest = 4 * (p.bound[0] - need + 1.0), width, top, peak, size
    cdef int64_t classes = 0
    cdef int32_t a, k, r
    for r in range(p.n.pieces):
        classes += p.piece[r].hi - p.piece[r].lo
    if p.n.sums > 1 or classes > <int64_t>MOST_CLASSES * p.n.pieces:
        return -1
    for a in range(p.n.axes):
        width, peak, size = 0, p.lane[a].peak, fabs(p.lane[a].peak)
        for k in range(p.lane[a].link, p.lane[a + 1].link):
            top = top_price(p, k)
            peak, size = peak - top, size + fabs(top)
            for r in range(p.link[k].run, p.link[k + 1].run):
                width = max(width, top - p.run[r].price)
        # The last term covers the rounding of these floats, and keeps `coarsen` within 64 bits.
        largest = max(largest, width * (p.lane[a + 1].link - p.lane[a].link), fabs(peak), size * 2.0**-20)
        if max(size, width) > HUGE // 2:
            return -1
    k = max(0, <int>ceil(log2(4 * largest / MOST_TOTAL)))  # Prices may grow fourfold.
    return k if rounded_up(p.bound[0] - need, k) >= <int64_t>SHARPNESS * (p.n.links + p.n.axes) else -1


cdef void sort_by_length(const Span* spans, int32_t count, Span* target) noexcept nogil:
    cdef int32_t start[LONG + 2]
    cdef int32_t k, length
    for k in range(LONG + 2):
        start[k] = 0
    for k in range(count):
        start[min(spans[k].count, LONG) + 1] += 1
    for k in range(LONG):
        start[k + 1] += start[k]
    for k in range(count):
        length = min(spans[k].count, LONG)
        target[start[length]] = spans[k]
        start[length] += 1


cdef void list_lane(Batch* b, int32_t a, const uint8_t* levels) noexcept nogil:
    cdef const Problem* p = b.p
    cdef int32_t first = first_run(p, a), size = p.axis[a + 1].cell - p.axis[a].cell, pieces = 0
    cdef int32_t k, r, i, own, row, level, tree, count
    cdef const int32_t* edge
    cdef const Piece* piece
    cdef Span* spans = <Span*>b.by_run
    for k in range(p.lane[a].link, p.lane[a + 1].link):
        edge, own, tree = p.edge + p.link[k].edge, p.link[k].edge - k, p.link[k].tree
        for i in range(p.link[k + 1].edge - p.link[k].edge - 1):
            level = levels[edge[i + 1] - edge[i]]
            row = level * size
            b.classes[own + i] = Class(
                edge[i], edge[i + 1], row + edge[i], row + edge[i + 1] - (1 << level), -(p.tree[tree].links > 1)
            )
        own -= first_class(p, a)
        for r in range(p.link[k].run, p.link[k + 1].run):
            piece, count = p.piece + p.run[r].piece, p.run[r + 1].piece - p.run[r].piece
            for i in range(count):
                spans[pieces + i] = Span(r - first, own + piece[i].lo, piece[i].hi - piece[i].lo)
            pieces += count
            b.extent[r] = Extent(tree, edge[piece[0].lo], edge[piece[count - 1].hi], 0, 0)
            if count > 1:
                b.extent[r].gap_lo, b.extent[r].gap_hi = edge[piece[count - 2].hi], edge[piece[count - 1].lo]
    sort_by_length(spans, pieces, b.pieces + p.run[first].piece)
    for r in range(first, first_run(p, a + 1)):
        spans[r - first] = Span(r - first, p.run[r].first, p.run[r].end - p.run[r].first)
    sort_by_length(spans, first_run(p, a + 1) - first, b.leaves + first)


cdef void coarsen(Batch* b, int64_t need, int bits, const uint8_t* levels) noexcept nogil:
    """Put the whole problem in every slot.

    A point is worth the bound, plus its scores and prices, less the peaks. The first three are rounded up and the
    peaks down, so no point loses. A peak must still cover its links' prices, each of which gains less than 1. So
    it gets 1 for each and 1 for itself, and the bound pays for that.
    """
    cdef const Problem* p = b.p
    cdef int64_t gap = p.bound[0] - need, top, peak
    cdef int32_t a, k, i
    b.bound[0] = spread(rounded_up(gap, bits) + p.n.links + p.n.axes)
    for a in range(p.n.axes):
        list_lane(b, a, levels)
        peak = p.lane[a].peak
        for k in range(p.lane[a].link, p.lane[a + 1].link):
            top = top_price(p, k)  # What all of a link's prices share moves into the peak.
            peak -= top
            for i in range(p.link[k].run, p.link[k + 1].run):
                b.price[i] = spread(rounded_up(p.run[i].price - top, bits))
        b.peak[a] = spread((peak >> bits) + p.lane[a + 1].link - p.lane[a].link + 1)
    for i in range(p.n.cells):
        b.ceiling[i] = spread(MOST_TOTAL if p.ceiling[i] >= need else DEAD)
    for i in range(p.n.leaves):
        b.score[i] = spread(rounded_up(p.score[i], bits) if p.score[i] >= -gap else DEAD)
