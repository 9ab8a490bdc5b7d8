"""`_tighten.pyx` and `_choose.pyx` for a batch of regions, in vector instructions."""

from libc.string cimport memset

from ensembles.search._wide cimport (
    SLOTS, Wrapping, above, as_real, has_avx2, larger, pick, real_above, real_larger, smaller, spread, spread_real,
    truncated, with_avx2,
)


cdef inline void best_by_class(Batch* b, int32_t a) noexcept nogil:
    """What each tree can reach in each class, were it not for the lane's own prices."""
    cdef const Problem* p = b.p
    cdef int32_t first = first_run(p, a), stop = first_run(p, a + 1), k, i
    cdef const Wide* price = b.price + first
    cdef const Wide* score = b.score
    cdef Wide* by_run = b.by_run
    cdef Wide* best = b.by_class
    cdef Wide dead = spread(DEAD), out = ~b.bound[0], top
    cdef Span span
    for k in range(first, stop):
        span = b.leaves[k]
        top = score[span.first]
        for i in range(span.first + 1, span.first + span.count):
            top = larger(top, score[i])
        by_run[span.run] = pick(above(top, out), top + price[span.run], dead)
    for i in range(first_class(p, a + 1) - first_class(p, a)):
        best[i] = dead
    for k in range(p.run[first].piece, p.run[stop].piece):
        span = b.pieces[k]
        top = by_run[span.run]
        for i in range(span.first, span.first + span.count):
            best[i] = larger(best[i], top)


cdef inline bint add_up(Batch* b, int32_t a, int32_t size) noexcept nogil:
    """Put the steps of the cells' totals in `table`, and those of their dead classes in `count`.

    False if totals might overflow.
    """
    cdef const Class* classes = b.classes + first_class(b.p, a)
    cdef const Wide* best = b.by_class
    cdef Wrapping* steps = <Wrapping*>b.table
    cdef Wide* holes = b.count
    cdef Wide dead = spread(DEAD), largest = spread(0), live, value
    cdef int32_t k, lo, hi, most = MOST_TOTAL // (b.p.lane[a + 1].link - b.p.lane[a].link)
    memset(steps, 0, (size + 1) * sizeof(Wide))
    memset(holes, 0, (size + 1) * sizeof(Wide))
    for k in range(first_class(b.p, a + 1) - first_class(b.p, a)):
        lo, hi, live = classes[k].lo, classes[k].hi, above(best[k], dead)
        value = best[k] & live
        steps[lo] += <Wrapping>value
        steps[hi] -= <Wrapping>value
        holes[lo] -= ~live
        holes[hi] += ~live
        value = larger(value, -value)
        largest = larger(largest, value)
    for k in range(SLOTS):
        if (<int32_t*>&largest)[k] > most:
            return False
    return True


cdef inline void share_shortfalls(Batch* b, int32_t a, int32_t size) noexcept nogil:
    """Set the peak, the bound and the ceilings, and fill `table` with the least share over any 2^j cells."""
    cdef const Class* classes = b.classes + first_class(b.p, a)
    cdef Wide* total = b.table
    cdef Wide* count = b.count
    cdef Wide* ceiling = b.ceiling + b.p.axis[a].cell
    cdef Wide dead = spread(DEAD), zero = spread(0), peak = dead, star = zero, takers = zero, holes = zero
    cdef Wide live, bound, share, holds
    cdef Wrapping running = <Wrapping>zero
    cdef int32_t k, c, lo, hi, span = 1
    for c in range(size):
        running += <Wrapping>total[c]
        holes += count[c]
        total[c] = pick(above(holes, zero) | above(zero, ceiling[c]), dead, <Wide>running)
        star = pick(above(total[c], peak), spread(c), star)
        peak = larger(peak, total[c])
        count[c] = zero
    live = above(peak, dead) & ~above(zero, b.bound[0])
    peak &= live
    bound = pick(live, b.bound[0] - b.peak[a] + peak, spread(-1))
    b.bound[0], b.peak[a] = bound, peak

    for k in range(first_class(b.p, a + 1) - first_class(b.p, a)):
        lo, hi = classes[k].lo, classes[k].hi
        holds = above(spread(hi), star) & ~above(spread(lo), star) & spread(classes[k].takes)
        takers -= holds
        count[lo] += holds
        count[hi] -= holds
    for c in range(size):
        takers += count[c]
        live = above(total[c], dead)
        share = peak - pick(live, total[c], peak)
        ceiling[c] = pick(live, smaller(ceiling[c], bound - share), dead)
        # The factor covers three roundings of 2^-24, so that the shares never add up to more than the shortfall.
        share = truncated(as_real(share) * spread_real(0.999999) / as_real(larger(takers, spread(1))))
        total[c] = pick(above(zero, ceiling[c]), -dead, share)
    while 2 * span <= size:
        for c in range(size - 2 * span + 1):
            total[size + c] = smaller(total[c], total[c + span])
        total += size
        span *= 2


cdef inline void set_prices(Batch* b, int32_t a, const Wide* old_bound) noexcept nogil:
    """Price each run at the least offer among its classes. Old scores are judged by the bound that goes with them."""
    cdef const Problem* p = b.p
    cdef int32_t first = first_run(p, a), stop = first_run(p, a + 1), k, i
    cdef const Class* classes = b.classes + first_class(p, a)
    cdef const Wide* table = b.table
    cdef Wide* price = b.price + first
    cdef Wide* score = b.score
    cdef Wide* by_run = b.by_run
    cdef Wide* offer = b.by_class
    cdef Wide dead = spread(DEAD), none = -dead, out = ~old_bound[0], share, least, live, change, floor
    cdef Span span
    for k in range(first_class(p, a + 1) - first_class(p, a)):
        share = smaller(table[classes[k].left], table[classes[k].right])
        offer[k] = pick(above(none, share), offer[k] + (share & spread(classes[k].takes)), none)
    for k in range(stop - first):
        by_run[k] = none
    for k in range(p.run[first].piece, p.run[stop].piece):
        span = b.pieces[k]
        least = by_run[span.run]
        for i in range(span.first, span.first + span.count):
            least = smaller(least, offer[i])
        by_run[span.run] = least
    for k in range(first, stop):
        span = b.leaves[k]
        live = above(none, by_run[span.run])
        change, floor = (price[span.run] - by_run[span.run]) & live, pick(live, out, none)
        price[span.run] -= change
        for i in range(span.first, span.first + span.count):
            score[i] = pick(above(score[i], floor), score[i] + change, dead)


cdef inline void weigh_leaves(Batch* b) noexcept nogil:
    cdef const Problem* p = b.p
    cdef Real zero = spread_real(0), one = spread_real(1), slight = spread_real(1e-3), total = zero, weight
    cdef Real scale = spread_real(1.5) / as_real(larger(b.bound[0], spread(0)) + 1)
    cdef int32_t t, i
    b.mass[0] = zero
    for i in range(p.n.leaves):
        weight = real_larger(one + as_real(b.score[i]) * scale, zero)
        weight *= weight
        total += weight * weight
        b.mass[i + 1] = total
    for t in range(p.n.trees):
        total = b.mass[p.tree[t + 1].leaf] - b.mass[p.tree[t].leaf]
        b.tree_mass[t] = spread_real(1 if p.tree[t].links > 1 else 1e-3) / (total + slight)


cdef inline void choose(Batch* b) noexcept nogil:
    cdef const Problem* p = b.p
    cdef Real* below = <Real*>b.table
    cdef Real* beyond = <Real*>b.count
    cdef Real best = spread_real(-1), slight = spread_real(1e-3), weight, part, merit
    cdef Wide zero = spread(0), lowest, highest, live, better
    cdef int32_t a, r, c, size
    cdef Extent extent
    weigh_leaves(b)
    b.axis[0] = spread(-1)
    for a in range(p.n.axes):
        size = p.axis[a + 1].cell - p.axis[a].cell
        memset(below, 0, (size + 1) * sizeof(Real))
        memset(beyond, 0, (size + 1) * sizeof(Real))
        lowest, highest = spread(size), zero
        for c in range(size):
            live = ~above(zero, b.ceiling[p.axis[a].cell + c])
            lowest, highest = smaller(lowest, pick(live, spread(c), lowest)), pick(live, spread(c), highest)
        for r in range(first_run(p, a), first_run(p, a + 1)):
            extent = b.extent[r]
            weight = (b.mass[p.run[r].end] - b.mass[p.run[r].first]) * b.tree_mass[extent.tree]
            beyond[extent.lo] += weight
            if extent.gap_hi:  # Half of it ends at the gap, or all of it if the last piece is dead.
                part = weight * spread_real(0.5) * as_real(1 - above(spread(extent.gap_hi), highest))
                below[extent.gap_lo] += part
                weight -= part
            below[extent.hi] += weight
        for c in range(size):
            below[c + 1] += below[c]
            beyond[size - c - 1] += beyond[size - c]
        for c in range(1, size):
            merit = (below[c] + slight) * (beyond[c] + slight)
            better = real_above(merit, best) & above(spread(c), lowest) & ~above(spread(c), highest)
            best = real_larger(best, merit * as_real(-better))
            b.axis[0], b.cut[0] = pick(better, spread(a), b.axis[0]), pick(better, spread(c), b.cut[0])


cdef inline void tighten(Batch* b) noexcept nogil:
    cdef int32_t a, size
    cdef Wide bound
    for a in range(b.p.n.axes):
        size, bound = b.p.axis[a + 1].cell - b.p.axis[a].cell, b.bound[0]
        best_by_class(b, a)
        if add_up(b, a, size):  # Else the old prices are as valid as any.
            share_shortfalls(b, a, size)
            set_prices(b, a, &bound)


cdef with_avx2 tighten_avx2(Batch* b) noexcept nogil:
    tighten(b)


cdef with_avx2 choose_avx2(Batch* b) noexcept nogil:
    choose(b)


cdef void tighten_all(Batch* b, bint plain) noexcept nogil:
    if has_avx2() and not plain:
        tighten_avx2(b)
    else:
        tighten(b)


cdef void choose_all(Batch* b, bint plain) noexcept nogil:
    if has_avx2() and not plain:
        choose_avx2(b)
    else:
        choose(b)
