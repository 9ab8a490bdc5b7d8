"""Turns trees into the tables that `_problem.pxd` describes."""

import numpy as np

from libc.stdint cimport uint64_t
from libc.stdlib cimport free, malloc, qsort, realloc


cdef inline void* carve(char* block, size_t* used, size_t count, size_t size) noexcept nogil:
    cdef size_t start = used[0]
    used[0] += ((count + 1) * size + 7) & ~<size_t>7
    return block + start if block != NULL else NULL


cdef size_t lay_out(Problem* p, char* block, Counts n) noexcept nogil:
    cdef size_t used = 0
    carve(block, &used, 0, sizeof(Problem))
    p.bound = <int64_t*>carve(block, &used, n.sums, 8)
    p.point = <int32_t*>carve(block, &used, n.width, 4)
    p.axis = <Axis*>carve(block, &used, n.axes, sizeof(Axis))
    p.cell = <int32_t*>carve(block, &used, n.cells, 4)
    p.ceiling = <int64_t*>carve(block, &used, n.cells, 8)
    p.lane = <Lane*>carve(block, &used, n.lanes, sizeof(Lane))
    p.link = <Link*>carve(block, &used, n.links, sizeof(Link))
    p.edge = <int32_t*>carve(block, &used, n.edges, 4)
    p.run = <Run*>carve(block, &used, n.runs, sizeof(Run))
    p.piece = <Piece*>carve(block, &used, n.pieces, sizeof(Piece))
    p.tree = <Tree*>carve(block, &used, n.trees, sizeof(Tree))
    p.score = <int64_t*>carve(block, &used, n.leaves, 8)
    p.n, p.bytes, p.users, p.depth = n, used, 1, 0
    return used


cdef Problem* allocate(Counts n) noexcept nogil:
    """One block with room for these counts, or NULL."""
    cdef Problem trial
    cdef Problem* p = <Problem*>malloc(lay_out(&trial, NULL, n))
    if p != NULL:
        lay_out(p, <char*>p, n)
    return p


cdef struct Region:  # Some cells of one axis, as pieces in a pool.
    int32_t start, stop

cdef struct Draft:  # A run, before the runs are sorted by axis.
    int32_t axis, tree, first, end
    Region region

cdef struct Pending:  # A test above the node at hand.
    int32_t node, in_right
    Region outer


cdef int rising(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


cdef class Tracer:
    """Walks the trees once, noting a run whenever an axis's region changes."""

    cdef const int32_t[::1] test, test_axis, test_cut, ordered, sizes
    cdef const int64_t[::1] test_mask
    cdef const uint64_t[::1] masks
    cdef int32_t[::1] since, last_tree, touched
    cdef Region* region
    cdef Piece* pool
    cdef Draft* drafts
    cdef Pending* stack
    cdef size_t pooled, pool_room, most_pieces
    cdef int32_t drafted, leaves, links
    cdef size_t pieces, ticks
    cdef object check

    def __init__(self, forest, size_t most_pieces, check):
        grid = forest.grid
        self.test, self.test_axis, self.test_cut = forest.test, grid.test_axis, grid.test_cut
        self.ordered, self.sizes, self.masks = grid.ordered, grid.sizes, grid.masks
        self.test_mask = np.asarray(grid.test_mask, np.int64)
        self.since, self.last_tree, self.touched = np.full((3, grid.axes + 1), -1, np.int32)
        self.most_pieces, self.check = most_pieces, check
        self.region = <Region*>malloc((grid.axes + 1) * sizeof(Region))
        self.drafts = <Draft*>malloc((2 * len(forest.test) + 1) * sizeof(Draft))
        self.stack = <Pending*>malloc((len(forest.test) // 2 + 1) * sizeof(Pending))
        if self.region == NULL or self.drafts == NULL or self.stack == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.region)
        free(self.pool)
        free(self.drafts)
        free(self.stack)

    cdef inline int tick(self) except -1 nogil:
        self.ticks += 1
        if self.ticks % (1 << 18) == 0:
            with gil:
                if self.check is not None:
                    self.check()
        return 0

    cdef int add(self, size_t start, int32_t lo, int32_t hi) except -1 nogil:
        """Add cells to the region that begins at `start` and ends the pool."""
        cdef Piece* grown
        if lo >= hi:
            return 0
        if self.pooled > start and self.pool[self.pooled - 1].hi == lo:
            self.pool[self.pooled - 1].hi = hi
            return 0
        if self.pooled == self.pool_room:
            self.pool_room = 2 * self.pool_room + 1024
            grown = NULL
            if self.pooled < self.most_pieces:
                grown = <Piece*>realloc(self.pool, self.pool_room * sizeof(Piece))
            if grown == NULL:
                raise MemoryError
            self.pool = grown
        self.pool[self.pooled].lo, self.pool[self.pooled].hi = lo, hi
        self.pooled += 1
        return 0

    cdef int enter(self, Pending* at) except -1 nogil:
        """Make the axis's region the part of the outer one that goes to this side of the test."""
        cdef int32_t test = self.test[at.node], axis = self.test_axis[test], cut = self.test_cut[test]
        cdef int32_t ordered = self.ordered[axis], k, bit
        cdef size_t start = self.pooled
        cdef Piece piece
        for k in range(at.outer.start, at.outer.stop):
            piece = self.pool[k]
            if at.in_right:
                self.add(start, max(piece.lo, cut), min(piece.hi, ordered))
            else:
                self.add(start, piece.lo, min(piece.hi, cut, ordered))
            for bit in range(max(piece.lo - ordered, 0), piece.hi - ordered):
                if <int32_t>(self.masks[self.test_mask[test] + (bit >> 6)] >> (bit & 63) & 1) != at.in_right:
                    self.add(start, ordered + bit, ordered + bit + 1)
        self.region[axis].start, self.region[axis].stop = start, self.pooled
        return 0

    cdef void close(self, int32_t axis, int32_t tree) noexcept nogil:
        if self.since[axis] < self.leaves:
            self.drafts[self.drafted] = Draft(axis, tree, self.since[axis], self.leaves, self.region[axis])
            self.drafted += 1
            self.pieces += self.region[axis].stop - self.region[axis].start
            self.since[axis] = self.leaves

    cdef int trace(self, int32_t tree, int32_t node) except -1 nogil:
        """Returns the number of axes that the tree tests."""
        cdef int32_t depth = 0, axes = 0, first = self.leaves, axis, k
        cdef Pending* at
        while True:
            if self.test[node] >= 0:
                axis = self.test_axis[self.test[node]]
                if self.last_tree[axis] != tree:
                    self.last_tree[axis], self.since[axis], self.touched[axes] = tree, first, axis
                    axes += 1
                    self.region[axis].start, self.region[axis].stop = self.pooled, self.pooled + 1
                    self.add(self.pooled, 0, self.sizes[axis])
                self.close(axis, tree)
                self.stack[depth] = Pending(node, 0, self.region[axis])
                self.enter(&self.stack[depth])
                depth += 1
            else:
                self.leaves += 1
                while depth:
                    at = &self.stack[depth - 1]
                    axis = self.test_axis[self.test[at.node]]
                    self.close(axis, tree)
                    if not at.in_right:
                        at.in_right = 1
                        self.enter(at)
                        break
                    self.region[axis] = at.outer
                    depth -= 1
                if not depth:
                    break
            node += 1
            self.tick()
        for k in range(axes):
            self.close(self.touched[k], tree)
        self.links += axes
        return axes


cdef class Root:
    """The whole space, with no prices yet. It is never changed, so threads may share it."""

    def __init__(self, forest, size_t memory, check=None):
        """Raises MemoryError past `memory` bytes. `check` is called now and then, and may raise to stop the work."""
        cdef Tracer tracer = Tracer(forest, memory // (2 * sizeof(Piece)), check)
        cdef const int32_t[::1] roots = forest.roots
        cdef int32_t[::1] links = np.empty(len(roots), np.int32)
        cdef int32_t t, k
        with nogil:
            for t in range(roots.shape[0]):
                links[t] = tracer.trace(t, roots[t])
        self.axes = np.flatnonzero(np.asarray(tracer.last_tree) >= 0)

        cdef Counts n
        cdef Problem trial
        if tracer.pieces * sizeof(Piece) > memory:
            raise MemoryError
        n.sums, n.trees, n.leaves = len(forest.offsets), len(roots), tracer.leaves
        n.width = n.axes = len(self.axes)
        n.cells = forest.grid.sizes[self.axes].sum()
        n.lanes, n.links, n.runs = min(tracer.links, n.axes * n.sums), tracer.links, tracer.drafted
        n.pieces, n.edges = tracer.pieces, tracer.pieces + tracer.links  # All but a link's last edge start a piece.
        if lay_out(&trial, NULL, n) <= memory:
            self.problem = allocate(n)
        if self.problem == NULL:
            raise MemoryError
        self.fill_trees(forest, links)

        # A counting sort, which keeps each axis's runs in the order of their sums, trees and leaves.
        cdef int32_t[::1] stop = np.zeros(forest.grid.axes + 1, np.int32), order = np.empty(n.runs, np.int32)
        for k in range(n.runs):
            stop[tracer.drafts[k].axis + 1] += 1
        for k in range(1, stop.shape[0]):
            stop[k] += stop[k - 1]
        for k in range(n.runs):
            order[stop[tracer.drafts[k].axis]] = k
            stop[tracer.drafts[k].axis] += 1
        cdef int32_t[::1] mark = np.zeros(n.cells + 1, np.int32)
        with nogil:
            fill_axes(self.problem, tracer, order, &mark[0])
        for k in np.flatnonzero(forest.spare_axes[self.axes]):
            self.problem.ceiling[self.problem.axis[k + 1].cell - 1] = -HUGE

    def __dealloc__(self):
        free(self.problem)

    cdef fill_trees(self, forest, const int32_t[::1] links):
        cdef Problem* p = self.problem
        cdef const int32_t[::1] test = forest.test, roots = forest.roots, sum_of = forest.sum_of
        cdef const int64_t[::1] value = forest.value
        cdef int32_t t, k, leaves = 0
        cdef int64_t top
        for k in range(p.n.sums):
            p.bound[k] = forest.offsets[k]
        for t in range(p.n.trees):
            p.tree[t] = Tree(sum_of[t], leaves, links[t], t)
            top = -HUGE
            for k in range(roots[t], roots[t + 1] if t + 1 < p.n.trees else test.shape[0]):
                if test[k] < 0:
                    p.score[leaves] = value[k]
                    top = max(top, value[k])
                    leaves += 1
            for k in range(p.tree[t].leaf, leaves):
                p.score[k] -= top
            p.bound[sum_of[t]] += top
        p.tree[p.n.trees].leaf = leaves


cdef class Workspace:
    """One thread's scratch space for the problems of a root."""

    def __init__(self, Root root):
        cdef Problem* p = root.problem
        cdef Scratch* s = &self.scratch
        cdef int32_t k, size = 1, edges = 0
        self.buffers = []
        for k in range(p.n.axes):
            size = max(size, p.axis[k + 1].cell - p.axis[k].cell)
        for k in range(p.n.lanes):
            edges = max(edges, p.link[p.lane[k + 1].link].edge - p.link[p.lane[k].link].edge)
        size += 1
        s.leaf_rank, s.tree_rank = <int32_t*>self.buffer(p.n.leaves, 4), <int32_t*>self.buffer(p.n.trees, 4)
        s.cell_rank, s.class_rank = <int32_t*>self.buffer(p.n.cells, 4), <int32_t*>self.buffer(size, 4)
        s.cell_mark, s.class_mark = <int32_t*>self.buffer(size, 4), <int32_t*>self.buffer(size, 4)
        s.cell_table = <int64_t*>self.buffer(size, 8 * int(size).bit_length())
        s.class_table = <int64_t*>self.buffer(size, 8 * int(size).bit_length())
        s.class_best = <int64_t*>self.buffer(edges, 8)
        s.mass, s.tree_mass = <double*>self.buffer(p.n.leaves, 8), <double*>self.buffer(p.n.trees, 8)
        s.below, s.above = <double*>self.buffer(size, 8), <double*>self.buffer(size, 8)
        s.level = <uint8_t*>self.buffer(size, 1)
        s.level[1] = 0
        for k in range(2, size + 1):
            s.level[k] = s.level[k >> 1] + 1

    cdef void* buffer(self, size_t count, size_t size) except NULL:
        cdef uint8_t[::1] block = np.empty((count + 16) * size, np.uint8)
        self.buffers.append(block)
        return &block[0]


cdef int fill_axes(Problem* p, Tracer tracer, const int32_t[::1] order, int32_t* mark) except -1 nogil:
    cdef int32_t axes = 0, cells = 0, lanes = 0, links = 0, edges = 0, pieces = 0, r = 0
    cdef int32_t axis, tree, size, first_piece, k
    cdef Draft* draft
    while r < p.n.runs:
        axis = tracer.drafts[order[r]].axis
        size = tracer.sizes[axis]
        p.axis[axes], p.point[axes] = Axis(axes, cells, lanes), 0
        for k in range(size):
            p.cell[cells + k], p.ceiling[cells + k] = k, HUGE
        while r < p.n.runs and tracer.drafts[order[r]].axis == axis:
            tree = tracer.drafts[order[r]].tree
            if lanes == p.axis[axes].lane or p.lane[lanes - 1].sum != p.tree[tree].sum:
                p.lane[lanes] = Lane(p.tree[tree].sum, links, 0)
                lanes += 1
            p.link[links] = Link(tree, r, edges)
            links += 1
            first_piece = pieces
            while r < p.n.runs:
                draft = &tracer.drafts[order[r]]
                if draft.axis != axis or draft.tree != tree:
                    break
                p.run[r] = Run(draft.first, draft.end, pieces, 0)
                for k in range(draft.region.start, draft.region.stop):
                    p.piece[pieces] = tracer.pool[k]
                    pieces += 1
                r += 1
                tracer.tick()
            edges += find_classes(p.piece + first_piece, pieces - first_piece, p.edge + edges, mark)
        axes += 1
        cells += size
    p.n.lanes, p.n.edges = lanes, edges
    p.axis[axes], p.lane[lanes].link = Axis(0, cells, lanes), links
    p.link[links], p.run[r].piece = Link(0, r, edges), pieces
    return 0


cdef int32_t find_classes(Piece* piece, int32_t pieces, int32_t* edge, int32_t* mark) noexcept nogil:
    """List the pieces' ends as edges, and restate the pieces by them. `mark` is all 0, before and after."""
    cdef int32_t edges = 0, k, end
    for k in range(2 * pieces):
        end = piece[k >> 1].hi if k & 1 else piece[k >> 1].lo
        if not mark[end]:
            mark[end], edge[edges] = 1, end
            edges += 1
    qsort(edge, edges, sizeof(int32_t), rising)
    for k in range(edges):
        mark[edge[k]] = k
    for k in range(pieces):
        piece[k] = Piece(mark[piece[k].lo], mark[piece[k].hi])
    for k in range(edges):
        mark[edge[k]] = 0
    return edges
