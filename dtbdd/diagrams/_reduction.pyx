"""From the states of an expansion to the nodes of a reduced diagram, and points down such a diagram."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp

from dtbdd.diagrams._tables cimport (
    Table, candidate, clear, fill, first_slot, high_half, low_half, mixed, next_slot, packed,
)


@cython.final
cdef class Reduction:
    """Takes `Expansion.graph`, and in `target` the terminal ~outcome of each state that was not expanded."""

    cdef readonly Py_ssize_t nodes
    cdef Py_ssize_t left
    cdef const int64_t[::1] expanded, edges
    cdef int64_t[::1] own_edges, first
    cdef int32_t[::1] target, level
    cdef Table table  # The nodes of the current level.

    def __init__(self, expanded, edges, target):
        self.expanded, self.edges, self.target, self.left = expanded, edges, target, len(expanded) // 2
        self.own_edges, self.first = np.empty(len(edges), np.int64), np.zeros(self.left + 1, np.int64)
        self.level = np.empty(self.left, np.int32)

    def __dealloc__(self):
        clear(&self.table)

    def run(self, Py_ssize_t steps):
        """Go on from the bottom for about `steps` edges. True once it is done."""
        cdef Py_ssize_t start, stop
        while self.left and steps > 0:
            self.left -= 1
            start, stop = self.expanded[2 * self.left + 1], self.edges.shape[0]
            if 2 * self.left + 2 < self.expanded.shape[0]:
                stop = self.expanded[2 * self.left + 3]
            self.reduce(high_half(self.expanded[2 * self.left]), low_half(self.expanded[2 * self.left]), start, stop)
            steps -= stop - start
        return not self.left

    cdef int reduce(self, int32_t state, int32_t level, Py_ssize_t start, Py_ssize_t stop) except -1:
        cdef int64_t* own = &self.own_edges[self.first[self.nodes]]
        cdef Py_ssize_t at, slot, found, count = 0
        cdef int32_t child
        cdef uint64_t digest = 0
        for at in range(start, stop):
            child = self.target[low_half(self.edges[at])]
            if count and low_half(own[count - 1]) == child:
                count -= 1
            own[count] = packed(high_half(self.edges[at]), child)
            count += 1
        if count == 1:
            self.target[state] = low_half(own[0])
            return 0
        if self.nodes and self.level[self.nodes - 1] != level:
            clear(&self.table)
        for at in range(count):
            digest = mixed(digest + own[at])
        slot = first_slot(&self.table, digest)
        while self.table.slots[slot]:
            found = candidate(&self.table, slot, digest)
            if found >= 0 and self.first[found + 1] - self.first[found] == count:
                if not memcmp(&self.own_edges[self.first[found]], own, count * sizeof(int64_t)):
                    self.target[state] = found
                    return 0
            slot = next_slot(&self.table, slot)
        fill(&self.table, slot, digest, self.nodes)
        self.target[state], self.level[self.nodes] = self.nodes, level
        self.first[self.nodes + 1] = self.first[self.nodes] + count
        self.nodes += 1
        return 0

    def arrays(self):
        """`root`, `level`, `first`, `end` and `child` of the diagram, numbered by its shape alone."""
        met = self.breadth_first()
        levels = np.asarray(self.level)[met]
        by_level = np.argsort(levels.astype(np.uint16) if levels.max(initial=0) < 2**16 else levels, kind="stable")
        cdef int32_t[::1] old = met[by_level], new = np.empty(self.nodes, np.int32)
        cdef int64_t[::1] first = np.zeros(self.nodes + 1, np.int64)
        cdef int32_t[::1] end = np.empty(self.first[self.nodes], np.int32), child = np.empty_like(end)
        cdef Py_ssize_t node, at, count = 0
        for node in range(self.nodes):
            new[old[node]] = node
        for node in range(self.nodes):
            for at in range(self.first[old[node]], self.first[old[node] + 1]):
                end[count], child[count] = high_half(self.own_edges[at]), low_half(self.own_edges[at])
                if child[count] >= 0:
                    child[count] = new[child[count]]
                count += 1
            first[node + 1] = count
        return min(self.target[0], 0), levels[by_level], np.asarray(first), np.asarray(end), np.asarray(child)

    cdef breadth_first(self):
        cdef int32_t[::1] queue = np.empty(self.nodes, np.int32), seen = np.zeros(self.nodes, np.int32)
        cdef Py_ssize_t place, at, count = 1
        cdef int32_t child
        if self.nodes:
            queue[0] = self.target[0]
        for place in range(self.nodes):
            for at in range(self.first[queue[place]], self.first[queue[place] + 1]):
                child = low_half(self.own_edges[at])
                if child >= 0 and not seen[child]:
                    seen[child], queue[count] = True, child
                    count += 1
        return np.asarray(queue)


def descend(diagram, const int32_t[:, ::1] points):
    """The outcome at each point."""
    cdef const int32_t[::1] order = diagram.order, level = diagram.level, end = diagram.end, child = diagram.child
    cdef const int64_t[::1] first = diagram.first
    cdef int32_t[::1] found = np.empty(points.shape[0], np.int32)
    cdef int32_t node, cell, root = diagram.root
    cdef Py_ssize_t row, low, high, middle
    with nogil:
        for row in range(points.shape[0]):
            node = root
            while node >= 0:
                cell, low, high = points[row, order[level[node]]], first[node], first[node + 1] - 1
                while low < high:
                    middle = (low + high) // 2
                    low, high = (low, middle) if cell < end[middle] else (middle + 1, high)
                node = child[low]
            found[row] = ~node
    return np.asarray(found)
