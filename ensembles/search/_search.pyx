"""Branch and bound, in steps of bounded work.

The open region with the highest bound goes first, and the search plunges from it while that looks worthwhile.
A region waits as its path of decisions and a problem to restrict: its parent's while memory lasts, then an ancestor's.

A region that is near enough to closing goes to a `Descent`, whose nodes cost far less but are not kept. It asks whether
any point comes within a stride of the region's bound. If none does, the region waits again with that lower bound.
"""

import numpy as np

from libc.math cimport log, pow
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memcpy

from ensembles.search._batch cimport Sweeper
from ensembles.search._choose cimport Choice, choose
from ensembles.search._descent cimport GOING, OVER, Descent, Progress, Trail
from ensembles.search._problem cimport HUGE, Decision, Problem, Root, Scratch, Workspace, allocate, least_bound
from ensembles.search._restrict cimport restrict
from ensembles.search._tighten cimport tighten

from ensembles.search.sweepers import SWEEPERS

cdef double PROGRESS = 0.25  # Sweeps over the axes go on while each takes this much off the gap's logarithm.
cdef double PLUNGE = 0.9  # A child is taken up at once if its gap is this share of the largest.
cdef double NODES_PER_SLOT = 50  # The wanted size of a descent. At eight times this it is given up.
cdef double STRIDE = 0.4  # Of a descent's reach. Each takes about twenty times the work of the one before.
cdef double SMALL = 3000  # Up to so many leaves, the first descent is tried on the whole gap: failing costs little.

cdef struct Node:
    int64_t rank, bound  # The highest rank goes first.
    Problem* source
    Decision* path
    int32_t depth


cdef class Search:
    """Finds points where every sum is at least `need`, within the regions that it is given."""

    cdef Root root
    cdef Problem* shared  # The root's, which keeps no count of its users.
    cdef Workspace workspace
    cdef Scratch* scratch
    cdef Node* heap
    cdef size_t waiting, room, memory, held, path_bytes
    cdef Node node  # The region at hand, if `busy`,
    cdef Problem* problem  # and its problem, once that is made.
    cdef Problem* anchor  # The nearest problem above it that there was room to keep.
    cdef bint busy, depth_first, plunging, arrived
    cdef int32_t cursor
    cdef double gap_before
    cdef int64_t work, next_plunge
    cdef int32_t[::1] spot
    cdef Descent descent
    cdef bint descending
    cdef double wanted_nodes
    cdef int64_t level  # What the descent at hand needs.
    cdef public double reach  # How far below a problem's bound a descent of the wanted size gets, as learned so far.
    cdef readonly int64_t descents
    cdef public int64_t need
    cdef readonly int64_t nodes

    def __init__(self, Root root, int64_t need, size_t memory, bint depth_first=False, Sweeper sweeper=None):
        cdef Problem* p = root.problem
        self.root, self.need, self.memory, self.depth_first = root, need, memory, depth_first
        self.workspace = Workspace(root)
        self.scratch = &self.workspace.scratch
        self.descent = Descent(memory // 4, sweeper or SWEEPERS[0])
        self.wanted_nodes = NODES_PER_SLOT * (self.descent.batch.slots + 4)
        self.shared, self.spot = p, np.zeros(p.n.width, np.int32)

    def __dealloc__(self):
        self.finish()
        self.release(self.anchor)
        while self.waiting:
            self.waiting -= 1
            self.discard(&self.heap[self.waiting])
        free(self.heap)

    def step(self, int64_t work):
        """Do about `work` units, and stop early at a point. Returns that point's cells on the root's axes, or None."""
        cdef int64_t stop = self.work + work
        self.arrived = False
        with nogil:
            while self.work < stop and not self.arrived and (self.busy or self.waiting):
                self.advance()
        return np.array(self.spot) if self.arrived else None

    @property
    def done(self):
        return not (self.busy or self.waiting)

    @property
    def bound(self):
        """No point in the open regions has every sum above this. None if no region is open."""
        cdef int64_t bound = self.node.bound if self.busy else -HUGE
        cdef size_t k
        for k in range(self.waiting):
            bound = max(bound, self.heap[k].bound)
            if self.heap[0].rank == self.heap[0].bound:  # No region is ranked by depth, so the first is the highest.
                break
        return bound if bound >= self.need else None

    def hint(self):
        """The best-looking cell on each of the root's axes in the region at hand, or None."""
        cdef Problem* p = self.problem if self.problem != NULL else self.node.source
        cdef int32_t a, c, best
        if not self.busy:
            return None
        for a in range(p.n.width):
            self.spot[a] = p.point[a]
        for a in range(p.n.axes):
            best = p.axis[a].cell
            for c in range(best, p.axis[a + 1].cell):
                if p.ceiling[c] > p.ceiling[best]:
                    best = c
            self.spot[p.axis[a].origin] = p.cell[best]
        return np.array(self.spot)

    def add(self, int64_t bound, bytes path):
        """Open a region that a search of the same root gave away. The empty path is the whole space."""
        cdef Node node = Node(0, min(bound, least_bound(self.root.problem)), self.root.problem, NULL, 0)
        node.path, node.depth = <Decision*><char*>path, len(path) // sizeof(Decision)
        self.postpone(&node, NULL, 0, node.bound, node.source)

    def give(self):
        """Close the first waiting region and return its bound and path, or None."""
        cdef Node node
        while self.waiting:
            node = self.pop()
            region = node.bound, (<char*>node.path)[:node.depth * sizeof(Decision)]
            self.discard(&node)
            if node.bound >= self.need:
                return region
        return None

    def give_all(self):
        """Close every region, the one at hand too, and return them."""
        if self.busy:
            self.postpone(&self.node, NULL, 0, self.node.bound, self.node.source)
            self.finish()
        return list(iter(self.give, None))

    cdef int advance(self) except -1 nogil:
        """One indivisible piece of work: take up a region, price one axis, branch, or go on with a descent."""
        cdef Problem* p = self.problem
        cdef double gap
        cdef int32_t a
        self.work += 1
        if not self.busy:
            self.node, self.busy = self.pop(), True
            self.move_anchor(self.node.source)
            self.plunging = self.work >= self.next_plunge  # Now and then to the bottom, for the points there.
            if self.plunging:
                self.next_plunge = 8 * self.work
        elif self.node.bound < self.need:
            self.finish()
        elif p == NULL:
            self.take_up()
        elif self.descending:
            self.descend()
        elif self.cursor < p.n.axes:
            a = self.cursor
            self.cursor += 1
            self.work += self.size_of_axis(a)
            if tighten(p, a, self.need, self.scratch):
                self.node.bound = min(self.node.bound, least_bound(p))
            else:
                self.finish()
        else:
            gap = self.log_gap()
            if self.gap_before - gap > PROGRESS:
                self.cursor, self.gap_before = 0, gap
            elif self.plunging or not self.start_descent():
                self.split()
        return 0

    cdef bint start_descent(self) noexcept nogil:
        cdef int64_t bound = least_bound(self.problem)
        if not self.reach:
            self.reach = (bound - self.need + 1.0) * max(0.25, min(SMALL / self.problem.n.leaves, 2.0))
        cdef int64_t stride = <int64_t>(STRIDE * self.reach) + 1
        self.level = self.need
        if not self.depth_first and bound - self.need > self.reach:
            # Levels count from `need`, so that the last stride, which costs most, is a whole one.
            self.level += max((self.node.bound - self.need - stride // 8) // stride, 0) * stride
        if bound - self.level <= self.reach:
            self.descending = self.descent.start(self.problem, self.level, self.scratch)
        return self.descending

    cdef int descend(self) except -1 nogil:
        cdef Problem* p = self.problem
        cdef Progress progress = self.descent.advance()
        cdef int64_t nodes = self.descent.nodes
        cdef Trail trail
        cdef Node best
        cdef bint in_vain = self.descent.retirements and self.level > self.need
        self.work += p.n.runs
        if progress == GOING and nodes < 8 * self.wanted_nodes and not in_vain:
            return 0
        self.descending = False
        self.nodes += nodes
        self.descents += 1
        cdef double share = (p.bound[0] - self.level + 1.0) / self.reach
        cdef double growth = share * log(self.wanted_nodes) / log(nodes + 2.0)  # Nodes are exponential in the share.
        if share > 0.7 or nodes > self.wanted_nodes:
            self.reach = min(self.reach * pow(min(growth, 2.0), 0.3), HUGE / 4.0)
        if (progress != OVER or self.descent.retirements) and (self.level > self.need or not nodes):
            return self.split()
        self.keep_if_room(p)
        cdef bint is_promising = self.descent.retirements and self.descent.leftover(&trail)
        if is_promising:  # It may well hold a better point, which would close most of the others.
            self.branch(&best, &self.node, trail.path, trail.depth, min(self.node.bound, trail.bound), p)
        while self.descent.leftover(&trail):
            self.postpone(&self.node, trail.path, trail.depth, min(self.node.bound, trail.bound), self.anchor)
        if self.level > self.need:
            self.postpone(&self.node, NULL, 0, self.level - 1, self.anchor)
        self.finish()
        if is_promising:
            self.node, self.busy, self.plunging = best, True, True
        return 0

    cdef void keep_if_room(self, Problem* p) noexcept nogil:
        if self.held < self.memory // 2:
            self.move_anchor(p)

    cdef int64_t size_of_axis(self, int32_t a) noexcept nogil:
        cdef Problem* p = self.problem
        cdef int32_t first = p.lane[p.axis[a].lane].link, stop = p.lane[p.axis[a + 1].lane].link
        return p.link[stop].run - p.link[first].run + <int64_t>(stop - first) * p.n.leaves // (8 * p.n.trees)

    cdef double log_gap(self) noexcept nogil:
        """The logarithm of the product of the sums' gaps, a gap being how far a bound lies above `need`."""
        cdef double total = 0
        cdef int32_t g
        for g in range(self.problem.n.sums):
            total += log(self.problem.bound[g] - self.need + 1.0)
        return total

    cdef int take_up(self) except -1 nogil:
        cdef Problem* p = allocate(self.node.source.n)
        cdef int32_t a
        if p == NULL:
            raise MemoryError
        self.problem, self.cursor = p, 0
        self.held += p.bytes
        self.work += p.n.runs + p.n.width // 8
        self.nodes += 1
        if not restrict(self.node.source, self.node.path, self.node.depth, self.need, p, self.scratch):
            self.finish()
        elif p.n.axes == 0:
            for a in range(p.n.width):
                self.spot[a] = p.point[a]
            self.arrived = True
            self.finish()
        else:
            self.node.bound, self.gap_before = min(self.node.bound, least_bound(p)), self.log_gap()
        return 0

    cdef int split(self) except -1 nogil:
        cdef Problem* p = self.problem
        cdef Choice choice = choose(p, self.need, self.need, self.scratch)
        cdef Decision decision = Decision(choice.axis, choice.cut, choice.above < choice.below)
        cdef int64_t bound = min(self.node.bound, max(choice.below, choice.above))
        cdef Node better
        self.work += p.n.runs
        self.keep_if_room(p)
        if choice.axis < 0:  # Each axis has one live cell, so restricting again arrives at a point.
            self.branch(&better, &self.node, NULL, 0, self.node.bound, p)
        else:
            self.postpone(&self.node, &decision, 1, min(bound, choice.below, choice.above), self.anchor)
            decision.above = not decision.above
            if not self.worth_plunging(bound):
                self.postpone(&self.node, &decision, 1, bound, self.anchor)
                self.finish()
                return 0
            self.branch(&better, &self.node, &decision, 1, bound, p)
        self.finish()
        self.node, self.busy = better, True
        return 0

    cdef bint worth_plunging(self, int64_t bound) noexcept nogil:
        if self.plunging or self.depth_first or self.heap[0].rank != self.heap[0].bound:
            return True
        return bound - self.need >= PLUNGE * (self.heap[0].bound - self.need)

    cdef int postpone(self, Node* parent, Decision* more, int32_t count, int64_t bound, Problem* source) except -1 nogil:
        cdef Node node
        self.branch(&node, parent, more, count, bound, source)
        return self.push(node)

    cdef int branch(
        self, Node* node, Node* parent, Decision* more, int32_t count, int64_t bound, Problem* source
    ) except -1 nogil:
        node[0] = Node(bound, bound, source, NULL, parent.depth + count)
        node.path = <Decision*>malloc((node.depth + 1) * sizeof(Decision))
        if node.path == NULL:
            raise MemoryError
        memcpy(node.path, parent.path, parent.depth * sizeof(Decision))
        if count:
            memcpy(node.path + parent.depth, more, count * sizeof(Decision))
        if self.depth_first or self.path_bytes > self.memory // 4:
            node.rank = HUGE + node.depth  # Deepest first, under which the heap stops growing.
        self.retain(source)
        self.path_bytes += node.depth * sizeof(Decision) + 3 * sizeof(Node)
        return 0

    cdef void finish(self) noexcept nogil:
        self.release(self.problem)
        if self.busy:
            self.discard(&self.node)
        self.problem, self.busy, self.descending = NULL, False, False

    cdef void discard(self, Node* node) noexcept nogil:
        self.path_bytes -= node.depth * sizeof(Decision) + 3 * sizeof(Node)
        free(node.path)
        self.release(node.source)

    cdef void move_anchor(self, Problem* p) noexcept nogil:
        self.retain(p)
        self.release(self.anchor)
        self.anchor = p

    cdef void retain(self, Problem* p) noexcept nogil:
        if p != self.shared:
            p.users += 1

    cdef void release(self, Problem* p) noexcept nogil:
        if p == NULL or p == self.shared:
            return
        p.users -= 1
        if p.users == 0:
            self.held -= p.bytes
            free(p)

    cdef int push(self, Node node) except -1 nogil:
        cdef size_t k = self.waiting
        cdef Node* grown
        if k == self.room:
            grown = <Node*>realloc(self.heap, (2 * k + 64) * sizeof(Node))
            if grown == NULL:
                self.discard(&node)
                raise MemoryError
            self.heap, self.room = grown, 2 * k + 64
        while k and self.heap[(k - 1) >> 1].rank < node.rank:
            self.heap[k] = self.heap[(k - 1) >> 1]
            k = (k - 1) >> 1
        self.heap[k] = node
        self.waiting += 1
        return 0

    cdef Node pop(self) noexcept nogil:
        cdef Node first = self.heap[0]
        cdef size_t k = 0, child = 1
        self.waiting -= 1
        while child < self.waiting:
            child += child + 1 < self.waiting and self.heap[child + 1].rank > self.heap[child].rank
            if self.heap[child].rank <= self.heap[self.waiting].rank:
                break
            self.heap[k] = self.heap[child]
            k, child = child, 2 * child + 1
        self.heap[k] = self.heap[self.waiting]
        return first
