"""Depth-first search of one problem, a batch of regions at a time. It closes regions, and never finds a point."""

from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from ensembles.search._coarsen cimport ALIGNMENT, coarsen, lay_out, unit_for
from ensembles.search._problem cimport allocate
from ensembles.search._restrict cimport restrict

cdef double STALLED = 0.6  # A region is split once a sweep leaves this share of its gap.
cdef double CROWDED = 0.4  # Until this share of the slots lacks room to split, they go on sweeping.
cdef int BLURRED = 4  # A region is retired after so many splits within the rounding.
cdef double IDLE = 0.1  # Waiting regions are taken up once this share of the slots is free.


cdef void decide(const Batch* b, int32_t chooser, bint above, Page* page, int32_t slot) noexcept nogil:
    """Take a slot's region to one side of the cut that was chosen for the slot `chooser`."""
    cdef int32_t a = b.axis[chooser], cut = b.p.axis[a].cell + b.cut[chooser], c
    cdef int16_t* shut = page.rows + (b.shut - b.bound) + slot
    cdef Trail* trail = &page.at[slot]
    for c in range(b.p.axis[a].cell if above else cut, cut if above else b.p.axis[a + 1].cell):
        shut[<size_t>c * b.slots] = -1
    trail.path[trail.depth] = Decision(b.p.axis[a].origin, b.p.cell[cut], above)
    trail.depth += 1
    if 2 * b.bound[chooser] <= b.p.n.trees:
        trail.blurred += 1


cdef inline void insert_by_bound(int32_t* slots, int32_t count, int32_t slot, const int16_t* bound) noexcept nogil:
    while count and bound[slots[count - 1]] < bound[slot]:
        slots[count] = slots[count - 1]
        count -= 1
    slots[count] = slot


cdef inline int32_t open_slot(const Page* page, int32_t slots) noexcept nogil:
    cdef int32_t slot
    for slot in range(slots):
        if page.rows[slot] >= 0:
            return slot
    return -1


cdef class Descent:
    def __init__(self, size_t memory, Sweeper sweeper):
        self.memory, self.sweeper, self.batch.slots = memory, sweeper, sweeper.slots

    def __dealloc__(self):
        free(self.block)
        free(self.problem)

    cdef bint start(self, const Problem* p, int64_t need, Scratch* s) noexcept nogil:
        """False if the problem does not suit a batch, or there is no room for one."""
        if p.n.sums > 1 or p.bytes > self.memory:
            return False
        free(self.problem)
        self.problem = allocate(p.n)
        if self.problem == NULL or not restrict(p, NULL, p.depth, need, self.problem, s) or not self.problem.n.axes:
            return False
        self.need, self.unit = need, unit_for(self.problem, need)
        self.pages[0].at[0].depth = self.pages[0].at[0].blurred = self.top = self.retirements = self.nodes = 0
        return self.unit and self.make_room() and coarsen(&self.batch, need, self.unit, s.level)

    cdef bint make_room(self) noexcept nogil:
        cdef Batch* b = &self.batch
        cdef size_t tables = ALIGNMENT + lay_out(b, NULL, self.problem), k
        cdef size_t page = <size_t>b.size * b.slots * sizeof(int16_t)
        if tables + 4 * page > self.memory:
            return False
        self.most_pages = min(<size_t>DEEPEST, (self.memory - tables) // page)
        if tables + self.most_pages * page > self.room:
            free(self.block)
            self.room = tables + self.most_pages * page
            self.block = <char*>malloc(self.room)
            if self.block == NULL:
                self.room = 0
                return False
        cdef char* start = self.block + -<size_t>self.block % ALIGNMENT
        start += lay_out(b, start, self.problem)
        self.pages[0].rows = b.bound
        for k in range(self.most_pages):
            self.pages[k + 1].rows = <int16_t*>(start + k * page)
        return True

    cdef Progress advance(self) noexcept nogil:
        """One sweep for every slot. Then stalled regions are split, and waiting ones take the free slots."""
        cdef Batch* b = &self.batch
        cdef int16_t earlier[MOST_SLOTS]
        cdef int16_t origin[MOST_SLOTS]
        cdef int32_t stalled[MOST_SLOTS]
        cdef int32_t idle[MOST_SLOTS]
        cdef int32_t slot, stalls = 0, idles = 0
        memcpy(earlier, b.bound, b.slots * sizeof(int16_t))
        if self.nodes:  # The problem comes with its prices set.
            self.sweeper.tighten(b)
        for slot in range(b.slots):
            if b.bound[slot] < 0:
                idle[idles] = slot
                idles += 1
            elif b.bound[slot] >= STALLED * earlier[slot]:
                insert_by_bound(stalled, stalls, slot, b.bound)
                stalls += 1
        cdef int32_t splits = min(stalls, idles)
        cdef bint crowded = stalls - splits > CROWDED * b.slots
        if splits or crowded:
            self.sweeper.choose(b)
            if not self.retire(stalled, &stalls):
                return STUCK
            splits = min(stalls, idles)
            crowded = crowded and stalls > splits
        if crowded:
            if self.top == self.most_pages:
                return STUCK
            self.set_aside(stalled + splits, stalls - splits)
        if splits:
            memset(origin, -1, sizeof(origin))
            for slot in range(splits):
                origin[idle[slot]] = stalled[slot]
            self.sweeper.move(b.size, b.bound, b.bound, origin)
            self.split_into(&self.pages[0], origin)
        if self.top and idles - splits > IDLE * b.slots:
            self.take_up(idle + splits, idles - splits)
        return GOING if self.top or open_slot(&self.pages[0], b.slots) >= 0 else OVER

    cdef bint retire(self, int32_t* slots, int32_t* count) noexcept nogil:
        """Take the regions that are not to be split off the list. False if there are too many."""
        cdef int32_t k, slot, kept = 0
        cdef const Trail* trail
        for k in range(count[0]):
            slot = slots[k]
            trail = &self.pages[0].at[slot]
            if self.batch.axis[slot] >= 0 and trail.depth < DEEPEST and trail.blurred < BLURRED:
                slots[kept] = slot
                kept += 1
            elif self.retirements < MOST_RETIRED:
                self.give_up(&self.pages[0], slot, &self.retired[self.retirements])
                self.retirements += 1
            else:
                return False
        count[0] = kept
        return True

    cdef void give_up(self, Page* page, int32_t slot, Trail* trail) noexcept nogil:
        trail[0] = page.at[slot]
        trail.bound = self.need + (page.rows[slot] + 1) * self.unit - 1
        page.rows[slot] = -1

    cdef void split_into(self, Page* page, const int16_t* origin) noexcept nogil:
        """Slots of `page` hold copies of the regions `origin`. Each copy becomes one side, and its source the other."""
        cdef int32_t slot
        for slot in range(self.batch.slots):
            if origin[slot] >= 0:
                page.at[slot] = self.pages[0].at[origin[slot]]
                decide(&self.batch, origin[slot], True, page, slot)
                decide(&self.batch, origin[slot], False, &self.pages[0], origin[slot])
                self.nodes += 2

    cdef void set_aside(self, const int32_t* slots, int32_t count) noexcept nogil:
        """Split these regions, and let one side of each wait on a new page."""
        cdef Batch* b = &self.batch
        cdef int16_t origin[MOST_SLOTS]
        cdef int32_t k
        self.top += 1
        cdef Page* page = &self.pages[self.top]
        memcpy(page.rows, b.bound, <size_t>b.size * b.slots * sizeof(int16_t))
        for k in range(b.slots):
            origin[k] = page.rows[k] = -1
        for k in range(count):
            origin[slots[k]], page.rows[slots[k]] = slots[k], b.bound[slots[k]]
        self.split_into(page, origin)

    cdef void take_up(self, const int32_t* idle, int32_t count) noexcept nogil:
        """Move regions from the top page to these slots. A page goes once it is empty."""
        cdef Batch* b = &self.batch
        cdef Page* page = &self.pages[self.top]
        cdef int16_t origin[MOST_SLOTS]
        cdef int32_t slot, taken = 0
        memset(origin, -1, sizeof(origin))
        for slot in range(b.slots):
            if page.rows[slot] >= 0 and taken < count:
                origin[idle[taken]], self.pages[0].at[idle[taken]] = slot, page.at[slot]
                taken += 1
        self.sweeper.move(b.size, page.rows, b.bound, origin)
        for slot in range(taken):
            page.rows[origin[idle[slot]]] = -1
        if open_slot(page, b.slots) < 0:
            self.top -= 1

    cdef bint leftover(self, Trail* trail) noexcept nogil:
        """Close a region that is still open, and say which: first the highest retired one. False if none is."""
        cdef int32_t k, slot
        if self.retirements:
            slot = 0
            for k in range(self.retirements):
                if self.retired[k].bound > self.retired[slot].bound:
                    slot = k
            self.retirements -= 1
            trail[0], self.retired[slot] = self.retired[slot], self.retired[self.retirements]
            return True
        for k in range(self.top + 1):
            slot = open_slot(&self.pages[k], self.batch.slots)
            if slot >= 0:
                self.give_up(&self.pages[k], slot, trail)
                return True
        return False
