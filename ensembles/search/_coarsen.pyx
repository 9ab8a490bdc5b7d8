"""Restates a problem as a batch: its numbers rounded to 16 bits, and its tables as lists for vector loops."""

from libc.math cimport fabs, log2
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcmp, memset

from ensembles.search._batch cimport DEAD, MOST, Border, Class, Gather, Pair, Shelf
from ensembles.search._problem cimport HUGE, Piece, Run

cdef enum:
    LONG = 32  # Longer gathers are not sorted among themselves.
    MOST_CLASSES = 8  # Per piece, on average. Past this, the sparse tables of `_tighten.pyx` are faster.
    MOST_MEMBERS = 1 << 24  # Their offsets then fit 32 bits.
    SHARPNESS = 3  # The gap must have so many units per tree, as rounding gives each tree up to one.
    BUCKETS = 64

cdef struct Sizes:
    int64_t leaves, classes


cdef Sizes sizes_of(const Problem* p, int32_t first_axis, int32_t stop_axis) noexcept nogil:
    cdef int32_t first = p.link[p.lane[first_axis].link].run, stop = p.link[p.lane[stop_axis].link].run, k
    cdef Sizes sizes = Sizes(0, 0)
    for k in range(first, stop):
        sizes.leaves += p.run[k].end - p.run[k].first
    for k in range(p.run[first].piece, p.run[stop].piece):
        sizes.classes += p.piece[k].hi - p.piece[k].lo
    return sizes


cdef inline int64_t middle_price(const Problem* p, int32_t k, double* width) noexcept nogil:
    """Halfway between link k's extreme prices. `width` is raised to their distance."""
    cdef int64_t low = p.run[p.link[k].run].price, high = low
    cdef int32_t r
    for r in range(p.link[k].run, p.link[k + 1].run):
        low, high = min(low, p.run[r].price), max(high, p.run[r].price)
    width[0] = max(width[0], <double>high - <double>low)
    return low // 2 + high // 2


cdef int64_t unit_for(const Problem* p, int64_t need) noexcept nogil:
    """The unit in which the numbers fit, or 0 if the problem does not suit a batch."""
    cdef double gap = p.bound[0] - need + 1.0, room = MOST - 0.7 * p.n.links - 16, width = 0, size, unit
    cdef int32_t a, k
    if p.n.sums > 1 or room < MOST // 8:
        return 0
    cdef Sizes sizes = sizes_of(p, 0, p.n.axes)
    if sizes.classes > <int64_t>MOST_CLASSES * p.n.pieces or sizes.leaves + sizes.classes > MOST_MEMBERS:
        return 0
    for a in range(p.n.axes):
        size = fabs(p.lane[a].peak)
        for k in range(p.lane[a].link, p.lane[a + 1].link):
            size += fabs(middle_price(p, k, &width))
        if max(size, width) > HUGE // 2 or p.axis[a + 1].cell - p.axis[a].cell >= DEAD:
            return 0
    unit = max(gap / room, width / (1.5 * MOST)) + 1  # Prices are left some room to grow.
    return <int64_t>unit if gap / unit >= SHARPNESS * p.n.trees else 0


cdef inline void* carve(char* block, size_t* used, size_t count, size_t size) noexcept nogil:
    cdef size_t start = used[0]
    used[0] += (count * size + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
    return block + start if block != NULL else NULL


cdef size_t lay_out(Batch* b, char* block, const Problem* p) noexcept nogil:
    """Returns the bytes that it takes. `block` may be NULL, to learn just that. `b.slots` must be set."""
    cdef size_t used = 0, row = b.slots * sizeof(int16_t), cells = 1, classes = 1, runs = 1, pairs = 1
    cdef Sizes sizes = sizes_of(p, 0, p.n.axes)
    cdef int32_t a, first, stop
    for a in range(p.n.axes):
        first, stop = p.lane[a].link, p.lane[a + 1].link
        cells = max(cells, <size_t>(p.axis[a + 1].cell - p.axis[a].cell + 1))
        classes = max(classes, <size_t>(p.link[stop].edge - p.link[first].edge))
        runs = max(runs, <size_t>(p.link[stop].run - p.link[first].run))
        pairs = max(pairs, <size_t>sizes_of(p, a, a + 1).classes)
    b.p, b.size = p, 1 + p.n.axes + p.n.cells + p.n.leaves + p.n.runs  # There may be as many sets as runs.
    b.bound = <int16_t*>carve(block, &used, b.size, row)
    b.axis = <int16_t*>carve(block, &used, 1, row)
    b.cut = <int16_t*>carve(block, &used, 1, row)
    b.by_set = <int16_t*>carve(block, &used, runs, row)
    b.by_class = <int16_t*>carve(block, &used, classes, row)
    b.claim = <int16_t*>carve(block, &used, classes, row)
    b.table = <int16_t*>carve(block, &used, cells * <size_t>(log2(cells) + 2), row)
    b.count = <int16_t*>carve(block, &used, cells, row)
    b.mass = <int16_t*>carve(block, &used, p.n.leaves + 1, row)
    b.shelf = <Shelf*>carve(block, &used, p.n.axes + 1, sizeof(Shelf))
    b.leaves_of_set = <Gather*>carve(block, &used, p.n.runs, sizeof(Gather))
    b.classes_of_set = <Gather*>carve(block, &used, p.n.runs, sizeof(Gather))
    b.sets_of_class = <Gather*>carve(block, &used, p.n.edges, sizeof(Gather))
    b.members = <int32_t*>carve(block, &used, sizes.leaves + 2 * sizes.classes, sizeof(int32_t))
    b.classes = <Class*>carve(block, &used, p.n.edges, sizeof(Class))
    b.class_order = <int32_t*>carve(block, &used, p.n.edges, sizeof(int32_t))
    b.starts = <Border*>carve(block, &used, p.n.runs, sizeof(Border))
    b.ends = <Border*>carve(block, &used, p.n.runs, sizeof(Border))
    b.leaf_pairs = <Pair*>carve(block, &used, p.n.leaves, sizeof(Pair))
    b.class_pairs = <Pair*>carve(block, &used, pairs, sizeof(Pair))
    b.tally = <int32_t*>carve(block, &used, max(runs, classes), sizeof(int32_t))
    b.fine = <int64_t*>carve(block, &used, p.n.leaves, sizeof(int64_t))
    return used


cdef inline int64_t floored(int64_t value, int64_t unit) noexcept nogil:
    cdef int64_t whole = value // unit  # C rounds towards 0.
    return whole - 1 if whole * unit > value else whole


cdef inline void fill(const Batch* b, int16_t* rows, int32_t row, int64_t value) noexcept nogil:
    """Set the first slot. The others are closed, and get their numbers when they are opened."""
    rows[<size_t>row * b.slots] = <int16_t>value


cdef int32_t list_gathers(
    Batch* b, const Pair* pairs, int32_t count, bint by_set, int32_t owners, Gather* gathers, int32_t first
) noexcept nogil:
    """A gather for each set in `pairs`, or for each other. Members are listed from `first` on; returns their end."""
    cdef int32_t place[LONG + 2]
    cdef int32_t* tally = b.tally
    cdef int32_t k, own, length, row = b.slots * sizeof(int16_t)
    memset(tally, 0, owners * sizeof(int32_t))
    memset(place, 0, sizeof(place))
    for k in range(count):
        tally[pairs[k].set if by_set else pairs[k].other] += 1
    for own in range(owners):
        place[min(tally[own], LONG) + 1] += 1
    for k in range(LONG):
        place[k + 1] += place[k]
    for own in range(owners):
        length = min(tally[own], LONG)
        gathers[place[length]] = Gather(own, 0, tally[own])
        place[length] += 1
    for k in range(owners):
        gathers[k].first = tally[gathers[k].own] = first
        first += gathers[k].count
    for k in range(count):
        own = pairs[k].set if by_set else pairs[k].other
        b.members[tally[own]] = (pairs[k].other if by_set else pairs[k].set) * row
        tally[own] += 1
    return first


cdef void list_classes(Batch* b, int32_t a, const uint8_t* levels) noexcept nogil:
    cdef const Problem* p = b.p
    cdef int32_t size = p.axis[a + 1].cell - p.axis[a].cell, first = p.lane[a].link, count = 0
    cdef int32_t later = p.lane[a + 1].link - first, k, i, level, row, takes
    cdef Class* classes = b.classes + b.shelf[a].classes
    cdef int32_t* order = b.class_order + b.shelf[a].classes
    cdef const int32_t* edge
    for k in range(first, p.lane[a + 1].link):
        edge, takes = p.edge + p.link[k].edge, -1 if p.tree[p.link[k].tree].links > 1 else 0
        order[k - first] = count
        for i in range(p.link[k + 1].edge - p.link[k].edge - 1):
            level = levels[edge[i + 1] - edge[i]]
            row = level * size
            classes[count] = Class(edge[i], edge[i + 1], row + edge[i], row + edge[i + 1] - (1 << level), takes)
            if i:
                order[later] = count
                later += 1
            count += 1
    b.shelf[a + 1].classes += count


cdef void list_borders(Batch* b, int32_t a) noexcept nogil:
    cdef const Problem* p = b.p
    cdef int32_t size = p.axis[a + 1].cell - p.axis[a].cell, k, r
    cdef Shelf* stop = &b.shelf[a + 1]
    cdef const int32_t* edge
    cdef const Piece* first
    cdef const Piece* last
    cdef Border border
    for k in range(p.lane[a].link, p.lane[a + 1].link):
        edge = p.edge + p.link[k].edge
        for r in range(p.link[k].run, p.link[k + 1].run):
            first, last = p.piece + p.run[r].piece, p.piece + p.run[r + 1].piece - 1
            border = Border(p.run[r].first, p.run[r].end, edge[first.lo], 0, 0)
            if border.cell:
                b.starts[stop.starts] = border
                stop.starts += 1
            border.cell = edge[last.hi]
            if last != first:
                border.gap_lo, border.gap_hi = edge[(last - 1).hi], edge[last.lo]
            if border.cell < size or border.gap_hi:
                b.ends[stop.ends] = border
                stop.ends += 1


cdef inline bint is_alike(const Problem* p, const Run* one, const Run* other) noexcept nogil:
    cdef int32_t pieces = one[1].piece - one.piece
    if one.price != other.price or pieces != other[1].piece - other.piece:
        return False
    return memcmp(p.piece + one.piece, p.piece + other.piece, pieces * sizeof(Piece)) == 0


cdef Sizes list_sets(Batch* b, int32_t a, int64_t unit, int64_t* peak) noexcept nogil:
    """Price the axis's sets, and pair them with their leaves and classes. Returns how many such pairs there are.

    What all of a link's prices share moves into `peak`, and what rounding takes off them goes to the leaves.
    """
    cdef const Problem* p = b.p
    cdef Shelf* stop = &b.shelf[a + 1]
    cdef const Run* latest[BUCKETS]  # Runs by a hash of their cells. A clash only makes two sets of one.
    cdef int32_t set_of[BUCKETS]
    cdef int64_t rest_of[BUCKETS]
    cdef int32_t k, r, i, c, bucket, classes = 0
    cdef Sizes pairs = Sizes(0, 0)
    cdef int64_t middle, price
    cdef double width = 0
    cdef const Run* run
    memset(latest, 0, sizeof(latest))
    for k in range(p.lane[a].link, p.lane[a + 1].link):
        middle = middle_price(p, k, &width)
        peak[0] -= middle
        for r in range(p.link[k].run, p.link[k + 1].run):
            run = &p.run[r]
            bucket = (8 * p.piece[run.piece].lo + p.piece[run.piece].hi + 29 * (run[1].piece - run.piece)) % BUCKETS
            if latest[bucket] == NULL or latest[bucket] < p.run + p.link[k].run or not is_alike(p, latest[bucket], run):
                price = floored(run.price - middle, unit)
                fill(b, b.price, stop.sets, price)
                latest[bucket], set_of[bucket] = run, stop.sets - b.shelf[a].sets
                rest_of[bucket] = run.price - middle - price * unit
                stop.sets += 1
                for i in range(run.piece, run[1].piece):
                    for c in range(p.piece[i].lo, p.piece[i].hi):
                        b.class_pairs[pairs.classes] = Pair(set_of[bucket], classes + c)
                        pairs.classes += 1
            for i in range(run.first, run.end):
                b.leaf_pairs[pairs.leaves] = Pair(set_of[bucket], i)
                b.fine[i] += rest_of[bucket]
                pairs.leaves += 1
        classes += p.link[k + 1].edge - p.link[k].edge - 1
    return pairs


cdef int64_t set_costs(Batch* b, int64_t gap, int64_t unit) noexcept nogil:
    """Returns what the bound has to gain, so that no cost is below 0."""
    cdef const Problem* p = b.p
    cdef int64_t gain = 0, top
    cdef int32_t t, i
    for t in range(p.n.trees):
        top = 0
        for i in range(p.tree[t].leaf, p.tree[t + 1].leaf):
            top = max(top, b.fine[i])
        for i in range(p.tree[t].leaf, p.tree[t + 1].leaf):
            fill(b, b.cost, i, min((top - b.fine[i]) // unit, DEAD) if p.score[i] >= -gap else DEAD)
        gain += top
    return gain


cdef bint coarsen(Batch* b, int64_t need, int64_t unit, const uint8_t* levels) noexcept nogil:
    """Put the whole problem in the first slot. False if its bound does not fit after all.

    A point is worth the bound, plus its prices, less its costs and the peaks. Prices are rounded down, so the peaks
    still cover them, and the leaves get the rest. Only then are costs rounded down, so no point loses.
    """
    cdef const Problem* p = b.p
    cdef int64_t gap = p.bound[0] - need, bound = gap, peak
    cdef int32_t a, i, sets, classes, members = 0
    cdef Sizes pairs
    cdef Shelf start
    cdef Gather* gathers
    b.peak = b.bound + b.slots
    b.shut = b.peak + p.n.axes * b.slots
    b.cost = b.shut + <size_t>p.n.cells * b.slots
    b.price = b.cost + <size_t>p.n.leaves * b.slots
    memset(b.bound, 0, <size_t>b.size * b.slots * sizeof(int16_t))
    for i in range(p.n.leaves):
        b.fine[i] = p.score[i]
    b.shelf[0] = Shelf(0, 0, 0, 0)
    for a in range(p.n.axes):
        start, peak = b.shelf[a], p.lane[a].peak
        b.shelf[a + 1] = start
        list_classes(b, a, levels)
        list_borders(b, a)
        pairs = list_sets(b, a, unit, &peak)
        fill(b, b.peak, a, floored(peak, unit))
        bound -= peak - floored(peak, unit) * unit
        sets, classes = b.shelf[a + 1].sets - start.sets, b.shelf[a + 1].classes - start.classes
        members = list_gathers(b, b.leaf_pairs, pairs.leaves, True, sets, b.leaves_of_set + start.sets, members)
        members = list_gathers(b, b.class_pairs, pairs.classes, True, sets, b.classes_of_set + start.sets, members)
        gathers = b.sets_of_class + start.classes
        members = list_gathers(b, b.class_pairs, pairs.classes, False, classes, gathers, members)
    b.size -= p.n.runs - b.shelf[p.n.axes].sets
    for i in range(p.n.cells):
        fill(b, b.shut, i, 0 if p.ceiling[i] >= need else -1)
    bound = floored(bound + set_costs(b, gap, unit), unit)
    for i in range(b.slots):
        b.bound[i] = -1
    fill(b, b.bound, 0, max(bound, -1))
    return bound <= MOST
