"""Lowers a problem's bound by setting the prices on one axis: block coordinate descent on the Lagrangian dual.

Each tree says what it can reach in each cell. The best cell's total is the new peak. What another cell falls short
by is shared out among the trees, which carry it to their other axes. Cells and leaves that cannot reach `need` die.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from ensembles.search._problem cimport HUGE, Lane, Piece, Run

cdef enum:
    FEW = 12  # Up to here a scan beats a sparse table.


cdef inline void build_minima(int64_t* table, int32_t size) noexcept nogil:
    """Row j of the table gets the least of each 2^j neighbours in row 0."""
    cdef int32_t span = 1, i
    while 2 * span <= size:
        for i in range(size - 2 * span + 1):
            table[size + i] = min(table[i], table[i + span])
        table += size
        span *= 2


cdef inline int64_t minimum(const int64_t* table, int32_t size, int32_t lo, int32_t hi, Scratch* s) noexcept nogil:
    cdef int32_t level = s.level[hi - lo]
    table += <size_t>level * size
    return min(table[lo], table[hi - (1 << level)])


cdef inline void best_by_class(Problem* p, int32_t k, int64_t least, int64_t* best, Scratch* s) noexcept nogil:
    """What link k's tree can reach in each class, were it not for the link's own prices. -HUGE is nothing."""
    cdef int32_t classes = p.link[k + 1].edge - p.link[k].edge - 1, r, i, c, level
    cdef int64_t* row
    cdef int64_t top
    cdef const Run* run
    cdef Piece piece
    if classes > FEW:
        for c in range((s.level[classes] + 1) * classes):
            s.class_table[c] = -HUGE
    else:
        for c in range(FEW):
            best[c] = -HUGE
    for r in range(p.link[k].run, p.link[k + 1].run):
        run = &p.run[r]
        top = p.score[run.first]
        for i in range(run.first + 1, run.end):
            top = max(top, p.score[i])
        top = top + run.price if top >= least else -HUGE
        for i in range(run.piece, run[1].piece):
            piece = p.piece[i]
            if classes > FEW:
                level = s.level[piece.hi - piece.lo]
                row, c = s.class_table + level * classes, piece.hi - (1 << level)
                row[piece.lo] = max(row[piece.lo], top)
                row[c] = max(row[c], top)
            else:
                for c in range(piece.lo, piece.hi):
                    best[c] = max(best[c], top)
    if classes > FEW:
        for level in range(s.level[classes] - 1, -1, -1):
            row = s.class_table + level * classes
            for c in range(classes - (2 << level) + 1):
                row[c] = max(row[c], row[classes + c])
                row[c + (1 << level)] = max(row[c + (1 << level)], row[classes + c])
        for c in range(classes):
            best[c] = s.class_table[c]


cdef inline void set_prices(Problem* p, int32_t k, int64_t least, int64_t* offer, Scratch* s) noexcept nogil:
    """Price each run of link k at the least offer among its classes. HUGE is the offer of a dead class."""
    cdef int32_t classes = p.link[k + 1].edge - p.link[k].edge - 1, r, i, c
    cdef int64_t price, change, alive
    cdef Run* run
    if classes > FEW:
        build_minima(offer, classes)
    for r in range(p.link[k].run, p.link[k + 1].run):
        run = &p.run[r]
        price = HUGE
        for i in range(run.piece, run[1].piece):
            if classes > FEW:
                price = min(price, minimum(offer, classes, p.piece[i].lo, p.piece[i].hi, s))
            else:
                for c in range(p.piece[i].lo, p.piece[i].hi):
                    price = min(price, offer[c])
        alive = least if price < HUGE else HUGE
        price = price if price < HUGE else run.price
        change, run.price = run.price - price, price
        for i in range(run.first, run.end):
            p.score[i] = p.score[i] + change if p.score[i] >= alive else -HUGE


cdef bint tighten_lane(Problem* p, Lane* lane, int64_t* ceiling, int32_t size, int64_t need, Scratch* s) noexcept nogil:
    cdef int64_t least = need - p.bound[lane.sum], peak = -HUGE, largest, value, bound
    cdef int64_t* total = s.cell_table
    cdef uint64_t* steps = <uint64_t*>s.cell_table  # Unsigned, as a step may wrap where no total does.
    cdef int32_t* count = s.cell_mark
    cdef int32_t first_edge = p.link[lane.link].edge, star = -1, k, c, classes, holes = 0, takers = 0
    cdef const int32_t* edge
    cdef int64_t* best
    cdef uint64_t running = 0
    cdef double reach = 0

    memset(steps, 0, (size + 1) * sizeof(int64_t))
    memset(count, 0, (size + 1) * sizeof(int32_t))
    for k in range(lane.link, lane[1].link):
        edge, best = p.edge + p.link[k].edge, s.class_best + p.link[k].edge - first_edge
        best_by_class(p, k, least, best, s)
        largest = 0
        for c in range(p.link[k + 1].edge - p.link[k].edge - 1):
            value = best[c]
            if value == -HUGE:
                count[edge[c]] += 1
                count[edge[c + 1]] -= 1
            else:
                steps[edge[c]] += <uint64_t>value
                steps[edge[c + 1]] -= <uint64_t>value
                largest = max(largest, value, -value)
        reach += largest
    if reach > HUGE // 4:  # Totals might overflow. The old prices are as valid as any.
        return True
    for c in range(size):
        running += steps[c]
        holes += count[c]
        total[c] = <int64_t>running if holes == 0 and ceiling[c] >= need else -HUGE
        if total[c] > peak:
            peak, star = total[c], c
    bound = p.bound[lane.sum] - lane.peak + peak
    if star < 0 or bound < need:
        return False
    p.bound[lane.sum], lane.peak = bound, peak

    # A cell's shortfall goes to the trees that have other axes and can tell the cell from the best one.
    memset(count, 0, (size + 1) * sizeof(int32_t))
    for k in range(lane.link, lane[1].link):
        if p.tree[p.link[k].tree].links > 1:
            edge = p.edge + p.link[k].edge
            while edge[1] <= star:
                edge += 1
            takers += 1
            count[edge[0]] -= 1
            count[edge[1]] += 1
    for c in range(size):
        takers += count[c]
        ceiling[c] = min(ceiling[c], bound - peak + total[c]) if total[c] > -HUGE else -HUGE
        total[c] = (peak - total[c]) // max(takers, 1) if ceiling[c] >= need else HUGE
    build_minima(total, size)
    for k in range(lane.link, lane[1].link):
        edge, best = p.edge + p.link[k].edge, s.class_best + p.link[k].edge - first_edge
        takers = p.tree[p.link[k].tree].links > 1
        for c in range(p.link[k + 1].edge - p.link[k].edge - 1):
            value = minimum(total, size, edge[c], edge[c + 1], s)
            s.class_table[c] = best[c] + takers * value if value < HUGE else HUGE
        set_prices(p, k, least, s.class_table, s)
    return True


cdef bint tighten(Problem* p, int32_t axis, int64_t need, Scratch* s) noexcept nogil:
    """False if that shows that no point has every sum >= need. No bound may be below `need` at the start."""
    cdef int32_t first = p.axis[axis].cell, g
    for g in range(p.axis[axis].lane, p.axis[axis + 1].lane):
        if not tighten_lane(p, &p.lane[g], p.ceiling + first, p.axis[axis + 1].cell - first, need, s):
            return False
    return True
