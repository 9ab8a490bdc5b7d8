"""The steps of branch and bound one by one, for a caller that writes down why each region is closed.

Whoever replays that sees only prices. So no leaf or cell is dropped for falling short, as it is in `_search.pyx`.
"""

import numpy as np

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from ensembles.search._choose cimport Choice, choose
from ensembles.search._problem cimport HUGE, Decision, Problem, Root, Workspace, allocate
from ensembles.search._restrict cimport restrict
from ensembles.search._tighten cimport tighten

cdef double PROGRESS = 0.1  # Sweeps go on while each takes this much off the gap's logarithm.
cdef int64_t ANYTHING = -(HUGE // 2)  # A need that every leaf and cell meets.

cdef enum:
    SHIFT_STEP = 4  # Prices lose their low bits so many at a time.


cdef class Part:
    """A region of a root with one sum, and its prices."""

    cdef Problem* problem
    cdef Workspace workspace

    def __dealloc__(self):
        free(self.problem)

    @staticmethod
    def whole(Root root):
        return restricted(root.problem, NULL, 0, Workspace(root))

    def side(self, int32_t axis, int32_t cut, bint above):
        cdef Decision decision = Decision(axis, cut, above)
        return restricted(self.problem, &decision, 1, self.workspace)

    @property
    def bound(self):
        return self.problem.bound[0]

    @property
    def bytes(self):
        return self.problem.bytes

    def lower(self, int64_t need):
        """Price the axes until the bound is below `need`, or stalls."""
        cdef Problem* p = self.problem
        cdef double gap, before = 1e9
        cdef int32_t a
        with nogil:
            while p.bound[0] >= need:
                gap = log(p.bound[0] - need + 1.0)
                if before - gap <= PROGRESS:
                    break
                before = gap
                for a in range(p.n.axes):
                    if p.bound[0] >= need:
                        tighten(p, a, ANYTHING, &self.workspace.scratch)

    def cut(self, int64_t need):
        """The axis, among the root's, and the cell to branch at. None if every tree is at one leaf."""
        cdef Choice choice = choose(self.problem, need, ANYTHING, &self.workspace.scratch)
        return None if choice.axis < 0 else (choice.axis, choice.cut)

    def prices(self, int64_t need):
        """For a bound below `need`: prices that keep it there, and by how many bits they are shifted.

        A row has a tree, an axis, a cell, and what the tree pays more below that cell than from there on.
        Rounding down costs less than one unit per link.
        """
        cdef const Problem* p = self.problem
        cdef int64_t* top = self.workspace.scratch.class_table
        cdef int64_t spare = (need - 1 - p.bound[0]) // max(p.n.links, 1), step
        cdef int64_t[:, ::1] rows = np.empty((p.n.edges + 1, 4), np.int64)
        cdef int32_t shift = 0, count = 0, a, k, c
        while spare >> (shift + SHIFT_STEP):
            shift += SHIFT_STEP
        for a in range(p.n.axes):
            for k in range(p.lane[a].link, p.lane[a + 1].link):
                for c in range(1, class_prices(p, k, top)):
                    step = (top[c - 1] >> shift) - (top[c] >> shift)
                    if step:
                        rows[count, 0], rows[count, 1] = p.tree[p.link[k].tree].origin, p.axis[a].origin
                        rows[count, 2], rows[count, 3] = p.cell[p.axis[a].cell + p.edge[p.link[k].edge + c]], step
                        count += 1
        return np.array(rows[:count]), shift


cdef Part restricted(const Problem* source, const Decision* path, int32_t depth, Workspace workspace):
    cdef Part part = Part()
    part.workspace, part.problem = workspace, allocate(source.n)
    if part.problem == NULL:
        raise MemoryError
    if not restrict(source, path, depth, ANYTHING, part.problem, &workspace.scratch):
        raise ValueError("the region is empty")
    part.problem.depth = 0  # So a path from here starts with its first decision.
    return part


cdef int32_t class_prices(const Problem* p, int32_t k, int64_t* top) noexcept nogil:
    """Put the highest price in each of link k's classes in `top`, and return their number."""
    cdef int32_t classes = p.link[k + 1].edge - p.link[k].edge - 1, r, i, c
    for c in range(classes):
        top[c] = -HUGE
    for r in range(p.link[k].run, p.link[k + 1].run):
        for i in range(p.run[r].piece, p.run[r + 1].piece):
            for c in range(p.piece[i].lo, p.piece[i].hi):
                top[c] = max(top[c], p.run[r].price)
    return classes
