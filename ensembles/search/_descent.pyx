"""Depth-first search of one problem, a batch of regions at a time. It closes regions, and never finds a point."""

from libc.stdlib cimport free, malloc

from ensembles.search._batch cimport DEAD, choose_all, tighten_all
from ensembles.search._coarsen cimport coarsen, lay_out, unit_bits
from ensembles.search._wide cimport SLOTS, Wide

cdef double STALLED = 0.6  # A region is split once a sweep leaves this share of its gap.


cdef inline int32_t* slots(Wide* number) noexcept nogil:
    return <int32_t*>number


cdef inline void copy(const int32_t* source, size_t step, int32_t* target, size_t stride, int32_t size) noexcept nogil:
    cdef int32_t i
    for i in range(size):
        target[i * stride] = source[i * step]


cdef void decide(Batch* b, int32_t slot, bint above, int32_t* state, size_t stride, Trail* trail) noexcept nogil:
    """Take a state, whose numbers are `stride` apart, to one side of the cut that was chosen for the slot."""
    cdef int32_t a = slots(b.axis)[slot], cut = b.p.axis[a].cell + slots(b.cut)[slot], c
    cdef int32_t* ceiling = state + (b.ceiling - b.bound) * stride
    for c in range(b.p.axis[a].cell if above else cut, cut if above else b.p.axis[a + 1].cell):
        ceiling[c * stride] = DEAD
    trail.path[trail.depth] = Decision(b.p.axis[a].origin, b.p.cell[cut], above)
    trail.depth += 1


cdef class Descent:
    """`plain` keeps to the instructions that every processor has. The numbers are the same either way."""

    def __init__(self, size_t memory, bint plain):
        self.memory, self.plain = memory, plain

    def __dealloc__(self):
        free(self.block)

    cdef bint start(self, const Problem* p, int64_t need, Scratch* s) noexcept nogil:
        """False if the problem does not suit a batch, or there is no room for one."""
        cdef Batch* b = &self.batch
        cdef int bits = unit_bits(p, need), slot
        if bits < 0:
            return False
        cdef size_t tables = lay_out(b, NULL, p)
        cdef size_t room = sizeof(Wide) + tables + sizeof(int32_t) * MOST_WAITING * b.size
        if room > self.room:
            free(self.block)
            self.block = <char*>malloc(room) if room <= self.memory else NULL
            self.room = room if self.block != NULL else 0
            if self.block == NULL:
                return False
        lay_out(b, self.block + -<size_t>self.block % sizeof(Wide), p)
        coarsen(b, need, bits, s.level)
        for slot in range(1, SLOTS):
            slots(b.bound)[slot] = -1
        self.stack = <int32_t*>(<char*>b.bound + tables)
        self.at[0].depth = self.waiting = self.nodes = 0
        return True

    cdef Progress advance(self) noexcept nogil:
        """One sweep for every slot. Then stalled regions are split, and waiting ones take the free slots."""
        cdef Batch* b = &self.batch
        cdef int32_t* bound = slots(b.bound)
        cdef int32_t slot
        cdef bint stalled[8]
        cdef bint busy = False
        b.earlier[0] = b.bound[0]
        if self.nodes:  # The problem comes with its prices set.
            tighten_all(b, self.plain)
        choose_all(b, self.plain)
        for slot in range(SLOTS):
            stalled[slot] = bound[slot] >= 0 and bound[slot] >= STALLED * slots(b.earlier)[slot]
            if stalled[slot] and (slots(b.axis)[slot] < 0 or self.at[slot].depth == DEEPEST):
                return STUCK
        if self.waiting + SLOTS > MOST_WAITING:
            return STUCK
        for slot in range(SLOTS):
            if stalled[slot]:
                self.split(slot)
        for slot in range(SLOTS):
            if bound[slot] < 0 and self.waiting:
                self.waiting -= 1
                self.at[slot] = self.trails[self.waiting]
                copy(self.stack + <size_t>self.waiting * b.size, 1, bound + slot, SLOTS, b.size)
            busy |= bound[slot] >= 0
        return GOING if busy else CLOSED

    cdef void split(self, int32_t slot) noexcept nogil:
        """One side stays in the slot. The other takes a free one, or waits."""
        cdef Batch* b = &self.batch
        cdef int32_t* state = slots(b.bound) + slot
        cdef int32_t* other = self.stack + <size_t>self.waiting * b.size
        cdef Trail* trail = &self.trails[self.waiting]
        cdef size_t stride = 1
        cdef int32_t idle = 0
        while idle < SLOTS and slots(b.bound)[idle] >= 0:
            idle += 1
        if idle < SLOTS:
            other, trail, stride = slots(b.bound) + idle, &self.at[idle], SLOTS
        else:
            self.waiting += 1
        copy(state, SLOTS, other, stride, b.size)
        trail[0] = self.at[slot]
        decide(b, slot, False, state, SLOTS, &self.at[slot])
        decide(b, slot, True, other, stride, trail)
        self.nodes += 2

    cdef bint leftover(self, Trail* trail) noexcept nogil:
        """Close a region that is still open, and say which. False if there is none."""
        cdef int32_t* bound = slots(self.batch.bound)
        cdef int32_t slot
        for slot in range(SLOTS):
            if bound[slot] >= 0:
                bound[slot], trail[0] = -1, self.at[slot]
                return True
        if not self.waiting:
            return False
        self.waiting -= 1
        trail[0] = self.trails[self.waiting]
        return True
