"""Picks the cut to branch on: the one with the most promising leaves wholly on each side of it."""

from libc.math cimport pow

from ensembles.engines.branching._problem cimport HUGE, least_bound

cdef double[16] K
def knob(i, v):
    K[i] = v


cdef void weigh_leaves(const Problem* p, int64_t need, Scratch* s) noexcept nogil:
    """Make `mass` a running total of the leaves' weights, which fall with the score to 0 for a dead leaf."""
    cdef int32_t t, i, k, r
    cdef double total = 0, weight, scale, start
    cdef int64_t lo, hi
    s.mass[0] = 0
    for t in range(p.n.trees):
        s.tree_mass[t] = 0
    for k in range(p.n.links):
        lo, hi = HUGE, -HUGE
        for r in range(p.link[k].run, p.link[k + 1].run):
            lo, hi = min(lo, p.run[r].price), max(hi, p.run[r].price)
        s.tree_mass[p.link[k].tree] += hi - lo
    for t in range(p.n.trees):
        scale, start = K[0] / (p.bound[p.tree[t].sum] - need + 1.0), total
        for i in range(p.tree[t].leaf, p.tree[t + 1].leaf):
            weight = max(1 + p.score[i] * scale, 0.0)
            weight *= weight
            total += weight * weight
            s.mass[i + 1] = total
        s.tree_mass[t] = pow(s.tree_mass[t] * scale + 1e-3, K[2]) * pow(total - start + 1e-3, -K[1]) * (1 if p.tree[t].links > 1 else 1e-3)


cdef Choice choose(const Problem* p, int64_t need, Scratch* s) noexcept nogil:
    cdef Choice choice = Choice(-1, 0, -HUGE, -HUGE)
    cdef int32_t a, k, r, c, size, lo, hi, best_axis = -1, best_cut = 0
    cdef const int32_t* edge
    cdef const int64_t* ceiling
    cdef double weight, merit, best = -1, below, above
    weigh_leaves(p, need, s)
    for a in range(p.n.axes):
        ceiling, size = p.ceiling + p.axis[a].cell, p.axis[a + 1].cell - p.axis[a].cell
        lo, hi = 0, size - 1
        while lo < hi and ceiling[lo] < need:
            lo += 1
        while lo < hi and ceiling[hi] < need:
            hi -= 1
        if lo == hi:
            continue
        for c in range(size + 1):
            s.below[c] = s.above[c] = 0
        for k in range(p.lane[p.axis[a].lane].link, p.lane[p.axis[a + 1].lane].link):
            edge = p.edge + p.link[k].edge
            for r in range(p.link[k].run, p.link[k + 1].run):
                weight = (s.mass[p.run[r].end] - s.mass[p.run[r].first]) * s.tree_mass[p.link[k].tree]
                s.above[edge[p.piece[p.run[r].piece].lo]] += weight
                s.below[edge[p.piece[p.run[r + 1].piece - 1].hi]] += weight
        for c in range(size):
            s.below[c + 1] += s.below[c]
            s.above[size - c - 1] += s.above[size - c]
        for c in range(lo + 1, hi + 1):
            merit = (s.below[c] + K[3]) * (s.above[c] + K[3])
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
K[0], K[1], K[2], K[3] = 2, 1, 0, 1e-3
