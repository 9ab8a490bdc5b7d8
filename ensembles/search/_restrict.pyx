"""Copies what is left of a problem in a smaller region, so that work shrinks as the search goes down.

Dead leaves and cells go, cells that no live leaf tells apart become one, and so do runs that admit the same cells.
Links that say nothing go, and with them trees and axes. Prices stay, which gives the copy a warm start.
"""

from libc.string cimport memcpy, memset

from ensembles.search._problem cimport HUGE, Axis, Lane, Link, Piece, Run, Tree, least_bound


cdef bint rank_cells(
    const Problem* p, const Decision* path, int32_t depth, int64_t need, int32_t* rank
) noexcept nogil:
    """Make `rank` count the live cells before each cell. False if an axis has none."""
    cdef int32_t a, c, d, stop
    rank[0] = 0
    for c in range(p.n.cells):
        rank[c + 1] = p.ceiling[c] >= need
    for d in range(p.depth, depth):
        a, stop = 0, p.n.axes
        while a < stop:
            c = (a + stop) >> 1
            if p.axis[c].origin < path[d].axis:
                a = c + 1
            else:
                stop = c
        if a < p.n.axes and p.axis[a].origin == path[d].axis:
            for c in range(p.axis[a].cell, p.axis[a + 1].cell):
                rank[c + 1] &= (p.cell[c] >= path[d].cut) == path[d].above
    for c in range(p.n.cells):
        rank[c + 1] += rank[c]
    for a in range(p.n.axes):
        if rank[p.axis[a + 1].cell] == rank[p.axis[a].cell]:
            return False
    return True


cdef bint copy_leaves(const Problem* p, int64_t need, Problem* q, Scratch* s) noexcept nogil:
    """Copy the live leaves, and make `leaf_rank` count them. False if a tree has none."""
    cdef int32_t* rank = s.leaf_rank
    cdef int32_t a, k, r, i, t, live, barred = 0, leaves = 0
    cdef const int32_t* cells
    cdef const int32_t* edge
    cdef int64_t least
    memset(rank, 0, (p.n.leaves + 1) * sizeof(int32_t))
    for a in range(p.n.axes):
        cells = s.cell_rank + p.axis[a].cell
        k = p.axis[a + 1].cell - p.axis[a].cell
        if cells[k] - cells[0] == k:
            continue
        for k in range(p.lane[p.axis[a].lane].link, p.lane[p.axis[a + 1].lane].link):
            edge = p.edge + p.link[k].edge
            for r in range(p.link[k].run, p.link[k + 1].run):
                live = 0
                for i in range(p.run[r].piece, p.run[r + 1].piece):
                    live += cells[edge[p.piece[i].hi]] - cells[edge[p.piece[i].lo]]
                rank[p.run[r].first] += live == 0
                rank[p.run[r].end] -= live == 0
    for t in range(p.n.trees):
        least = need - p.bound[p.tree[t].sum]
        q.tree[t] = Tree(p.tree[t].sum, leaves, 0, p.tree[t].origin)
        for i in range(p.tree[t].leaf, p.tree[t + 1].leaf):
            barred += rank[i]
            rank[i], q.score[leaves] = leaves, p.score[i]
            leaves += (barred == 0) & (p.score[i] >= least)
        if leaves == q.tree[t].leaf:
            return False
    rank[p.n.leaves] = q.tree[p.n.trees].leaf = leaves
    return True


cdef inline void reprice(Problem* q, Run* run, int64_t price) noexcept nogil:
    """Raise a run's price at the cost of its leaves."""
    cdef int32_t i
    cdef int64_t change = run.price - price
    if change:
        for i in range(run.first, run.end):
            q.score[i] = max(q.score[i] + max(change, -HUGE), -HUGE)
        run.price = price


cdef inline bint same_pieces(const Piece* a, int32_t count, int32_t other_count) noexcept nogil:
    """Whether the `count` pieces at `a` equal those that follow them."""
    cdef int32_t i
    if count != other_count:
        return False
    for i in range(count):
        if a[i].lo != a[count + i].lo or a[i].hi != a[count + i].hi:
            return False
    return True


cdef inline void append_link(Problem* q, int32_t tree, int32_t edges, int32_t runs, int32_t pieces) noexcept nogil:
    """Take in what was written past the ends of q's tables: so many more edges, and runs and pieces up to these."""
    q.link[q.n.links] = Link(tree, q.n.runs, q.n.edges)
    q.tree[tree].links += 1
    q.n.links, q.n.edges, q.n.runs, q.n.pieces = q.n.links + 1, q.n.edges + edges, runs, pieces


cdef inline bint copy_intact_link(
    const Problem* p, int32_t k, const int32_t* cells, Problem* q, Scratch* s
) noexcept nogil:
    """The short way for a link that has kept all its classes. False if it has lost a run."""
    cdef const Run* old = p.run + p.link[k].run
    cdef const int32_t* edge = p.edge + p.link[k].edge
    cdef Run* new = q.run + q.n.runs
    cdef int32_t runs = p.link[k + 1].run - p.link[k].run, edges = p.link[k + 1].edge - p.link[k].edge
    cdef int32_t pieces = old[runs].piece - old.piece, shift = q.n.pieces - old.piece, i
    cdef bint intact = True
    for i in range(runs):
        new[i] = Run(s.leaf_rank[old[i].first], s.leaf_rank[old[i].end], old[i].piece + shift, old[i].price)
        intact &= new[i].first < new[i].end
    if not intact:
        return False
    memcpy(q.piece + q.n.pieces, p.piece + old.piece, pieces * sizeof(Piece))
    for i in range(edges):
        q.edge[q.n.edges + i] = cells[edge[i]] - cells[0]
        s.cell_mark[cells[edge[i]] - cells[0]] = 1
    append_link(q, p.link[k].tree, edges, q.n.runs + runs, q.n.pieces + pieces)
    return True


cdef void copy_link(
    const Problem* p, int32_t k, const int32_t* cells, Problem* q, Lane* lane, Scratch* s
) noexcept nogil:
    """Append link k to q, with its edges counted in live cells, unless every leaf admits every cell."""
    cdef const int32_t* edge = p.edge + p.link[k].edge
    cdef int32_t* rank = s.class_rank
    cdef int32_t* mark = s.class_mark
    cdef int32_t edges = p.link[k + 1].edge - p.link[k].edge, runs = q.n.runs, pieces = q.n.pieces
    cdef int32_t classes = 0, r, i, lo, hi, start, kept = 0
    cdef Run* run
    cdef Run* last
    rank[0] = mark[0] = 0
    for i in range(1, edges):
        classes += cells[edge[i]] > cells[edge[i - 1]]
        rank[i], mark[i] = classes, 0
    if classes == edges - 1 and copy_intact_link(p, k, cells, q, s):
        return
    for r in range(p.link[k].run, p.link[k + 1].run):
        run = &q.run[runs]
        run[0] = Run(s.leaf_rank[p.run[r].first], s.leaf_rank[p.run[r].end], pieces, p.run[r].price)
        if run.first == run.end:
            continue
        start, last = pieces, run - (runs > 0)
        for i in range(p.run[r].piece, p.run[r + 1].piece):
            lo, hi = rank[p.piece[i].lo], rank[p.piece[i].hi]
            if pieces > start and q.piece[pieces - 1].hi == lo:
                q.piece[pieces - 1].hi = hi
            elif lo < hi:
                q.piece[pieces] = Piece(lo, hi)
                pieces += 1
        if runs > q.n.runs and same_pieces(q.piece + last.piece, start - last.piece, pieces - start):
            if run.price > last.price:
                reprice(q, last, run.price)
            else:
                reprice(q, run, last.price)
            last.end, pieces = run.end, start
        else:
            runs += 1
    if pieces == q.n.pieces + 1 and q.piece[pieces - 1].hi - q.piece[pieces - 1].lo == classes:
        lane.peak -= q.run[runs - 1].price
        return

    mark[0] = mark[classes] = 1
    for i in range(q.n.pieces, pieces):
        mark[q.piece[i].lo] = mark[q.piece[i].hi] = 1
    for i in range(edges):
        if i == 0 or rank[i] > rank[i - 1]:
            lo, hi = cells[edge[i]] - cells[0], mark[rank[i]]
            q.edge[q.n.edges + kept], mark[rank[i]] = lo, kept
            s.cell_mark[lo] |= hi
            kept += hi
    for i in range(q.n.pieces, pieces):
        q.piece[i] = Piece(mark[q.piece[i].lo], mark[q.piece[i].hi])
    append_link(q, p.link[k].tree, kept, runs, pieces)


cdef bint copy_axis(const Problem* p, int32_t a, int64_t need, Problem* q, Scratch* s) noexcept nogil:
    """Append axis a to q, or fix it if nothing tests it now. False if that takes a bound below `need`."""
    cdef int32_t first = p.axis[a].cell, size = p.axis[a + 1].cell - first, first_edge = q.n.edges
    cdef const int32_t* cells = s.cell_rank + first
    cdef int32_t* mark = s.cell_mark
    cdef int32_t live = cells[size] - cells[0], kept = 0, g, k, c
    cdef Axis axis = Axis(p.axis[a].origin, q.n.cells, q.n.lanes)
    cdef Lane lane
    memset(mark, 0, (live + 1) * sizeof(int32_t))
    for g in range(p.axis[a].lane, p.axis[a + 1].lane):
        lane = Lane(p.lane[g].sum, q.n.links, p.lane[g].peak)
        for k in range(p.lane[g].link, p.lane[g + 1].link):
            copy_link(p, k, cells, q, &lane, s)
        if q.n.links > lane.link:
            q.lane[q.n.lanes] = lane
            q.n.lanes += 1
        else:
            q.bound[lane.sum] -= lane.peak
            if q.bound[lane.sum] < need:
                return False
    mark[0] = 1
    for c in range(size):
        if cells[c + 1] > cells[c]:
            k = axis.cell + kept
            if mark[cells[c] - cells[0]]:
                q.cell[k], q.ceiling[k], mark[cells[c] - cells[0]] = p.cell[first + c], p.ceiling[first + c], kept
                kept += 1
            else:
                q.ceiling[k - 1] = max(q.ceiling[k - 1], p.ceiling[first + c])
    mark[live] = kept
    q.point[axis.origin] = q.cell[axis.cell]
    if q.n.lanes > axis.lane:
        for k in range(first_edge, q.n.edges):
            q.edge[k] = mark[q.edge[k]]
        q.axis[q.n.axes] = axis
        q.n.axes, q.n.cells = q.n.axes + 1, q.n.cells + kept
    return True


cdef bint drop_settled_trees(int32_t trees, int64_t need, Problem* q, int32_t* rank) noexcept nogil:
    """A tree without links is at one leaf, whose score joins the bound."""
    cdef int32_t t, k, kept = 0, leaves = 0, shift
    cdef Tree tree
    for t in range(trees):
        tree = q.tree[t]
        if tree.links:
            rank[t], shift = kept, tree.leaf - leaves
            for k in range(tree.leaf, q.tree[t + 1].leaf):
                q.score[leaves] = q.score[k]
                leaves += 1
            q.tree[kept] = Tree(tree.sum, tree.leaf - shift, tree.links, tree.origin)
            kept += 1
        else:
            q.bound[tree.sum] += q.score[tree.leaf]
            if q.bound[tree.sum] < need:
                return False
    q.tree[kept].leaf, q.n.trees, q.n.leaves = leaves, kept, leaves
    if kept < trees:
        for t in range(q.n.links):
            q.link[t].tree = rank[q.link[t].tree]
            shift = q.run[q.link[t].run].first - q.tree[q.link[t].tree].leaf
            for k in range(q.link[t].run, q.link[t + 1].run):
                q.run[k].first -= shift
                q.run[k].end -= shift
    return True


cdef bint restrict(
    const Problem* p, const Decision* path, int32_t depth, int64_t need, Problem* q, Scratch* s
) noexcept nogil:
    """Fill q, which has p's room, with p at the end of `path`. False if no point there has every sum >= need."""
    cdef int32_t a
    if least_bound(p) < need or not rank_cells(p, path, depth, need, s.cell_rank) or not copy_leaves(p, need, q, s):
        return False
    memcpy(q.bound, p.bound, p.n.sums * sizeof(int64_t))
    memcpy(q.point, p.point, p.n.width * sizeof(int32_t))
    q.n.axes = q.n.cells = q.n.lanes = q.n.links = q.n.edges = q.n.runs = q.n.pieces = 0
    q.depth = depth
    for a in range(p.n.axes):
        if not copy_axis(p, a, need, q, s):
            return False
    q.axis[q.n.axes], q.lane[q.n.lanes].link = Axis(0, q.n.cells, q.n.lanes), q.n.links
    q.link[q.n.links], q.run[q.n.runs].piece = Link(0, q.n.runs, q.n.edges), q.n.pieces
    return drop_settled_trees(p.n.trees, need, q, s.tree_rank)
