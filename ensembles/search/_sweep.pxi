# `_tighten.pyx` and `_choose.pyx` for a batch of regions, in vector instructions.

from libc.stdint cimport int16_t, int32_t

from ensembles.search._batch cimport DEAD, MOST, MOST_SLOTS, Batch, Border, Class, Gather, Sweeper
from ensembles.search._problem cimport Problem

include "_wide.pxi"

cdef enum:
    WHOLE = 1 << 14


cdef inline Wide* row_at(const Wide* rows, int32_t offset) noexcept nogil:
    return <Wide*>(<char*>rows + offset)


cdef vectorised best_by_class(Batch* b, int32_t a) noexcept nogil:
    """What each tree can reach in each class, were it not for the lane's own prices.

    A dead set counts as one that costs just too much, and nothing as less than -MOST. Both only overrate a class.
    """
    cdef const Wide* price = <Wide*>b.price + b.shelf[a].sets
    cdef const Wide* cost = <Wide*>b.cost
    cdef const int32_t* members = b.members
    cdef const Gather* gathers = b.leaves_of_set
    cdef Wide* by_set = <Wide*>b.by_set
    cdef Wide* best = <Wide*>b.by_class
    cdef Wide too_much = (<Wide*>b.bound)[0] + spread(1), lowest = spread(-MOST), found
    cdef Py_ssize_t k, i
    cdef Gather gather
    for k in range(b.shelf[a].sets, b.shelf[a + 1].sets):
        gather, found = gathers[k], too_much
        for i in range(gather.first, gather.first + gather.count):
            found = smaller(found, row_at(cost, members[i])[0])
        by_set[gather.own] = price[gather.own] - found
    gathers = b.sets_of_class
    for k in range(b.shelf[a].classes, b.shelf[a + 1].classes):
        gather, found = gathers[k], lowest
        for i in range(gather.first, gather.first + gather.count):
            found = larger(found, row_at(by_set, members[i])[0])
        best[gather.own] = found


cdef vectorised find_shortfalls(Batch* b, int32_t a, int32_t size) noexcept nogil:
    """Lower the peak and the bound to the best cell's. `table` gets what each cell falls short of that by, or DEAD.

    No live cell's total is above the old peak, so modulo 2^16 a shortfall can only come out too small.
    """
    cdef const Class* classes = b.classes + b.shelf[a].classes
    cdef const int32_t* order = b.class_order + b.shelf[a].classes
    cdef const Wrapping* best = <Wrapping*>b.by_class
    cdef Wide* shut = <Wide*>b.shut + b.p.axis[a].cell
    cdef Wrapping* steps = <Wrapping*>b.count
    cdef Wrapping* peak = <Wrapping*>b.peak + a
    cdef Wide* shortfall = <Wide*>b.table
    cdef Wide* bound = <Wide*>b.bound
    cdef Wide zero = spread(0), one = spread(1), endless = spread(DEAD), least = endless, own, left
    cdef Wrapping running = peak[0]
    cdef Py_ssize_t links = b.p.lane[a + 1].link - b.p.lane[a].link, k, c
    for c in range(size):
        steps[c] = <Wrapping>zero
    for k in range(links):
        running -= best[order[k]]
    for k in range(links, b.shelf[a + 1].classes - b.shelf[a].classes):
        c = order[k]
        steps[classes[c].lo] += best[c] - best[c - 1]
    for c in range(size):
        running -= steps[c]
        own = (<Wide>running | above(zero, <Wide>running) | shut[c]) & endless
        least = smaller(least, own)
        shortfall[c] = own
    peak[0] -= <Wrapping>least
    left = larger(bound[0] - least, -one)
    bound[0] = left
    for c in range(size):
        own = shortfall[c] - least
        shut[c] = above(own, left)
        shortfall[c] = (own | shut[c]) & endless


cdef vectorised build_minima(Wide* table, int32_t size) noexcept nogil:
    """Row j of the table gets the least of each 2^j neighbours in row 0."""
    cdef Py_ssize_t span = 1, c
    while 2 * span <= size:
        for c in range(size - 2 * span + 1):
            table[size + c] = smaller(table[c], table[c + span])
        table += size
        span *= 2


cdef vectorised share_shortfalls(Batch* b, int32_t a, int32_t size) noexcept nogil:
    """Add to each class what it gets of its cells' shortfalls. A class without a live cell gets DEAD.

    It *claims* the least of them, if its tree has other axes. A cell meets the same *part* of all claims on it, and a
    class gets the least such part. Claims are added up in larger units, rounded up.
    """
    cdef const Class* classes = b.classes + b.shelf[a].classes
    cdef const int32_t* order = b.class_order + b.shelf[a].classes
    cdef Wide* offer = <Wide*>b.by_class
    cdef Wide* claim = <Wide*>b.claim
    cdef Wide* table = <Wide*>b.table
    cdef Wide* steps = <Wide*>b.count
    cdef Wide zero = spread(0), one = spread(1), dead = spread(DEAD), most = spread(MOST), claimed = zero, own, part
    cdef Py_ssize_t links = b.p.lane[a + 1].link - b.p.lane[a].link, k, c
    cdef Py_ssize_t count = b.shelf[a + 1].classes - b.shelf[a].classes
    cdef int32_t units = max(DEAD // links - 2, 0)  # Of the bound, so that all claims on a cell fit.
    cdef Wide scale = quotient(spread(units), larger((<Wide*>b.bound)[0], spread(units + 1)), 65535)
    build_minima(table, size)
    for k in range(count):
        own = smaller(table[classes[k].left], table[classes[k].right])
        claim[k] = own & above(dead, own) & spread(classes[k].takes)
    for c in range(size):
        steps[c] = zero
    for k in range(links):
        own = claim[order[k]]
        claimed += times(own, scale) - above(own, zero)
    for k in range(links, count):
        c = order[k]
        own, part = claim[c], claim[c - 1]
        steps[classes[c].lo] += times(own, scale) - above(own, zero) - times(part, scale) + above(part, zero)
    for c in range(size):
        claimed += steps[c]
        own = table[c]
        part = quotient(smaller(times(own, scale), claimed), larger(claimed, one), WHOLE)
        table[c] = pick(above(dead, own), larger(part - one, zero), dead)  # The quotient may be 1 too high.
    build_minima(table, size)
    for k in range(count):
        part = smaller(table[classes[k].left], table[classes[k].right])
        own = offer[k] + times(<Wrapping>claim[k] << 2, part)
        offer[k] = pick(above(dead, part), smaller(own, most), dead)


cdef vectorised set_prices(Batch* b, int32_t a) noexcept nogil:
    """Price each set at the least offer among its classes. A cost that might overflow is lowered first."""
    cdef const int32_t* members = b.members
    cdef const Gather* gathers = b.classes_of_set
    cdef const Wide* offer = <Wide*>b.by_class
    cdef Wide* price = <Wide*>b.price + b.shelf[a].sets
    cdef Wide* cost = <Wide*>b.cost
    cdef Wide* change = <Wide*>b.by_set
    cdef Wide none = spread(DEAD), too_much = spread(MOST + 1), dearest = spread(DEAD - 2 * MOST), least, live, own
    cdef Wide* leaf
    cdef Py_ssize_t k, i
    cdef Gather gather
    for k in range(b.shelf[a].sets, b.shelf[a + 1].sets):
        gather, least = gathers[k], none
        for i in range(gather.first, gather.first + gather.count):
            least = smaller(least, row_at(offer, members[i])[0])
        live, own = above(none, least), price[gather.own]
        least = pick(live, least, own)
        price[gather.own] = least
        change[gather.own] = pick(live, least - own, too_much)
    gathers = b.leaves_of_set
    for k in range(b.shelf[a].sets, b.shelf[a + 1].sets):
        gather = gathers[k]
        own = change[gather.own]
        for i in range(gather.first, gather.first + gather.count):
            leaf = row_at(cost, members[i])
            leaf[0] = smaller(leaf[0], dearest) + own


cdef vectorised bar_leaves(Batch* b, int32_t a) noexcept nogil:
    """Kill the leaves that lie wholly beyond the live cells, so that all axes see a split in the same sweep."""
    cdef const Wide* shut = <Wide*>b.shut + b.p.axis[a].cell
    cdef Wide* cost = <Wide*>b.cost
    cdef Wide dead = spread(DEAD), first = dead, last = spread(0), barred
    cdef Py_ssize_t c, k, i
    cdef Border border
    for c in range(b.p.axis[a + 1].cell - b.p.axis[a].cell):
        barred = spread(c) | shut[c]
        first, last = smaller(first, barred & dead), larger(last, barred)
    for k in range(b.shelf[a].starts, b.shelf[a + 1].starts):
        border = b.starts[k]
        barred = above(spread(border.cell), last) & dead
        for i in range(border.first, border.end):
            cost[i] |= barred
    for k in range(b.shelf[a].ends, b.shelf[a + 1].ends):
        border = b.ends[k]
        barred = ~above(spread(border.cell), first) & dead
        for i in range(border.first, border.end):
            cost[i] |= barred


cdef vectorised tighten(Batch* b) noexcept nogil:
    cdef int32_t a, size
    for a in range(1, b.p.n.axes):
        bar_leaves(b, a)
    for a in range(b.p.n.axes):
        size = b.p.axis[a + 1].cell - b.p.axis[a].cell
        best_by_class(b, a)
        find_shortfalls(b, a, size)
        share_shortfalls(b, a, size)
        set_prices(b, a)


cdef vectorised weigh_leaves(Batch* b) noexcept nogil:
    """Make `mass` a running total of the leaves' weights. Each tree has the same in all, and a lane's trees 2^16."""
    cdef const Problem* p = b.p
    cdef const Wide* cost = <Wide*>b.cost
    cdef Wrapping* mass = <Wrapping*>b.mass
    cdef Wide zero = spread(0), reach = times(larger((<Wide*>b.bound)[0], zero), spread(43690)) + spread(1)
    cdef Wide scale = quotient(spread(-1), reach, 1), weight, factor
    cdef Wrapping total = <Wrapping>zero, own
    cdef Py_ssize_t t, i
    cdef int32_t links = 2
    for t in range(p.n.axes):
        links = max(links, p.lane[t + 1].link - p.lane[t].link)
    cdef int32_t each = 65535 // links
    mass[0] = total
    for t in range(p.n.trees):
        own = <Wrapping>zero
        for i in range(p.tree[t].leaf, p.tree[t + 1].leaf):
            weight = <Wide>(<Wrapping>larger(reach - cost[i], zero) * <Wrapping>scale)
            weight = times(weight, weight)
            mass[i + 1] = <Wrapping>times(weight, weight)
            own += mass[i + 1] >> 8
        # Prices capture a tree on one axis exactly, so it does not call for branching.
        factor = spread(each if p.tree[t].links > 1 else 0)
        factor = quotient(factor, larger(<Wide>own, spread(each // 256 + 1)), 256)
        for i in range(p.tree[t].leaf, p.tree[t + 1].leaf):
            total += <Wrapping>times(<Wide>mass[i + 1], factor)
            mass[i + 1] = total


cdef vectorised weigh_sides(Batch* b, int32_t a, int32_t size, const Wide* last_live) noexcept nogil:
    """For each cut, put the weight of the leaves wholly below it in `table`, and of those wholly above in `count`."""
    cdef const Wrapping* mass = <Wrapping*>b.mass
    cdef Wrapping* below = <Wrapping*>b.table
    cdef Wrapping* beyond = <Wrapping*>b.count
    cdef Wrapping zero = <Wrapping>spread(0), weight, part, up = zero, down = zero
    cdef Py_ssize_t k, c
    cdef Border border
    for c in range(size + 1):
        below[c] = zero
        beyond[c] = zero
    for k in range(b.shelf[a].starts, b.shelf[a + 1].starts):
        border = b.starts[k]
        beyond[border.cell] += mass[border.end] - mass[border.first]
    for k in range(b.shelf[a].ends, b.shelf[a + 1].ends):
        border = b.ends[k]
        weight = mass[border.end] - mass[border.first]
        if border.gap_hi:  # Half of it ends at the gap, or all of it if the last piece is dead.
            part = <Wrapping>pick(above(spread(border.gap_hi), last_live[0]), <Wide>weight, <Wide>(weight >> 1))
            below[border.gap_lo] += part
            weight -= part
        below[border.cell] += weight
    for c in range(size):
        up += below[c]
        down += beyond[size - 1 - c]
        below[c] = up
        beyond[size - 1 - c] = down


cdef vectorised choose(Batch* b) noexcept nogil:
    cdef const Problem* p = b.p
    cdef const Wide* below = <Wide*>b.table
    cdef const Wide* beyond = <Wide*>b.count
    cdef const Wide* shut
    cdef Wide zero = spread(0), best = spread(-1), axis = best, cut = zero, last_live, none_before, here, merit, better
    cdef int32_t a, c, size
    weigh_leaves(b)
    for a in range(p.n.axes):
        size, shut = p.axis[a + 1].cell - p.axis[a].cell, <Wide*>b.shut + p.axis[a].cell
        last_live = zero
        for c in range(size):
            last_live = larger(last_live, spread(c) | shut[c])
        weigh_sides(b, a, size, &last_live)
        none_before = shut[0]
        for c in range(1, size):
            here = spread(c)
            merit = times(below[c], beyond[c]) | none_before | above(here, last_live)
            better = above(merit, best)
            best = larger(best, merit)
            axis, cut = pick(better, spread(a), axis), pick(better, here, cut)
            none_before &= shut[c]
    (<Wide*>b.axis)[0], (<Wide*>b.cut)[0] = axis, cut


cdef vectorised move(int32_t rows, const int16_t* source, int16_t* target, const int16_t* origin) noexcept nogil:
    cdef Wide origins = (<Wide*>origin)[0], kept = above(spread(0), origins)
    cdef int32_t moved[MOST_SLOTS]
    cdef Py_ssize_t row, k, count = 0
    if SHUFFLES:
        for row in range(rows):
            (<Wide*>target)[row] = pick(kept, (<Wide*>target)[row], shuffled((<Wide*>source)[row], origins))
        return
    for k in range(SLOTS):
        if origin[k] >= 0:
            moved[count] = k
            count += 1
    for row in range(rows):
        for k in range(count):
            target[row * SLOTS + moved[k]] = source[row * SLOTS + origin[moved[k]]]


cdef class Sweeps(Sweeper):
    def __init__(self):
        self.slots = SLOTS

    cdef void tighten(self, Batch* b) noexcept nogil:
        tighten(b)

    cdef void choose(self, Batch* b) noexcept nogil:
        choose(b)

    cdef void move(self, int32_t rows, const int16_t* source, int16_t* target, const int16_t* origin) noexcept nogil:
        move(rows, source, target, origin)


SWEEPER = Sweeps() if usable() else None
