"""Picks the cut to branch on: the one with the most promising leaves wholly on each side of it."""

from ensembles.search._problem cimport HUGE, least_bound

cdef double REACH = 2.0 / 3  # A leaf weighs nothing once it would cost this share of the gap between bound and need.
cdef double SLIGHT = 1e-3


cdef void weigh_leaves(const Problem* p, int64_t need, Scratch* s) noexcept nogil:
    """Make `mass` a running total of the leaves' weights, and `tree_mass` the factor that gives each tree 1 in all."""
    cdef int32_t t, i
    cdef double total = 0, weight, scale, start
    s.mass[0] = 0
    for t in range(p.n.trees):
        scale, start = 1 / (REACH * (p.bound[p.tree[t].sum] - need + 1.0)), total
        for i in range(p.tree[t].leaf, p.tree[t + 1].leaf):
            weight = max(1 + p.score[i] * scale, 0.0)
            weight *= weight
            total += weight * weight
            s.mass[i + 1] = total
        # Prices capture a tree on one axis exactly, so it hardly calls for branching.
        s.tree_mass[t] = (1 if p.tree[t].links > 1 else SLIGHT) / (total - start + SLIGHT)


cdef void weigh_sides(const Problem* p, int32_t a, Scratch* s) noexcept nogil:
    """For each cut of axis a, the weight of the leaves wholly below it, and wholly above it."""
    cdef int32_t size = p.axis[a + 1].cell - p.axis[a].cell, k, r, c, last
    cdef const int32_t* edge
    cdef double weight
    for c in range(size + 1):
        s.below[c] = s.above[c] = 0
    for k in range(p.lane[p.axis[a].lane].link, p.lane[p.axis[a + 1].lane].link):
        edge = p.edge + p.link[k].edge
        for r in range(p.link[k].run, p.link[k + 1].run):
            weight = (s.mass[p.run[r].end] - s.mass[p.run[r].first]) * s.tree_mass[p.link[k].tree]
            s.above[edge[p.piece[p.run[r].piece].lo]] += weight
            last = p.run[r + 1].piece - 1
            if last > p.run[r].piece:  # A cut below a last piece, such as NaN, leaves little of the leaf above it.
                weight /= 2
                s.below[edge[p.piece[last - 1].hi]] += weight
            s.below[edge[p.piece[last].hi]] += weight
    for c in range(size):
        s.below[c + 1] += s.below[c]
        s.above[size - c - 1] += s.above[size - c]


cdef Choice choose(const Problem* p, int64_t need, int64_t alive, Scratch* s) noexcept nogil:
    """A cut that has, on each side, a cell whose ceiling is at least `alive`."""
    cdef Choice choice = Choice(-1, 0, -HUGE, -HUGE)
    cdef int32_t a, c, lo, hi, best_axis = -1, best_cut = 0
    cdef const int64_t* ceiling
    cdef double merit, best = -1
    weigh_leaves(p, need, s)
    for a in range(p.n.axes):
        ceiling, lo, hi = p.ceiling + p.axis[a].cell, 0, p.axis[a + 1].cell - p.axis[a].cell - 1
        while lo < hi and ceiling[lo] < alive:
            lo += 1
        while lo < hi and ceiling[hi] < alive:
            hi -= 1
        if lo < hi:
            weigh_sides(p, a, s)
        for c in range(lo + 1, hi + 1):
            merit = (s.below[c] + SLIGHT) * (s.above[c] + SLIGHT)
            if merit > best:
                best, best_axis, best_cut = merit, a, p.axis[a].cell + c
    if best_axis >= 0:
        choice.axis, choice.cut = p.axis[best_axis].origin, p.cell[best_cut]
        for c in range(p.axis[best_axis].cell, best_cut):
            choice.below = max(choice.below, p.ceiling[c])
        for c in range(best_cut, p.axis[best_axis + 1].cell):
            choice.above = max(choice.above, p.ceiling[c])
        choice.below, choice.above = min(choice.below, least_bound(p)), min(choice.above, least_bound(p))
    return choice
