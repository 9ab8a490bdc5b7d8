"""Loops over the flat layout of trees: nodes in preorder, so that a split's yes child comes right after it."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

from dtbdd.trees._forks cimport LANES, NODES_PER_ROW, Fork, abreast, make_leaf

cdef enum:
    GT = 2  # As in `Op`.
    IN = 5


def preorder(const uint8_t[::1] leaf, const int64_t[::1] yes, const int64_t[::1] no, const int64_t[::1] roots):
    """The nodes that `roots` reach, in preorder. A bad link raises ValueError(tree, node, cause)."""
    cdef Py_ssize_t size = leaf.shape[0], count = 0, top, tree
    cdef int64_t node
    order = np.empty(size, np.int64)
    cdef int64_t[::1] out = order, stack = np.empty(size + 2, np.int64)
    cdef uint8_t[::1] seen = np.zeros(size, np.uint8)
    for tree in range(roots.shape[0]):
        stack[0], top = roots[tree], 1
        while top:
            top -= 1
            node = stack[top]
            if not 0 <= node < size:
                raise ValueError(tree, node, "is out of range")
            if seen[node]:
                raise ValueError(tree, node, "is reached twice (a cycle or a shared node)")
            seen[node], out[count] = 1, node
            count += 1
            if not leaf[node]:
                stack[top], stack[top + 1] = no[node], yes[node]
                top += 2
    return order[:count]


def link(const int32_t[::1] split):
    """Each node's no child (-1 at leaves) and the roots, given which nodes split. None if the last tree is cut off."""
    cdef Py_ssize_t size = split.shape[0], node, top = 0, trees = 0
    no_array, root_array = np.full(size, -1, np.int32), np.empty(size, np.int32)
    cdef int32_t[::1] no = no_array, roots = root_array, waiting = np.empty(size, np.int32)
    with nogil:
        for node in range(size):
            if node == 0 or split[node - 1] < 0:
                if top:
                    top -= 1
                    no[waiting[top]] = node
                else:
                    roots[trees] = node
                    trees += 1
            if split[node] >= 0:
                waiting[top] = node
                top += 1
    return None if top else (no_array, root_array[:trees].copy())


def depths(const int32_t[::1] no, const uint8_t[::1] continues):
    """Each node's depth. A node that `continues` a multiway split lies as deep as its parent."""
    result = np.zeros(no.shape[0], np.int32)
    cdef int32_t[::1] depth = result
    cdef Py_ssize_t node
    for node in range(no.shape[0]):
        if no[node] >= 0:
            depth[node + 1] = depth[node] + 1
            depth[no[node]] = depth[node] + 1 - continues[no[node]]
    return result


def intern(const uint64_t[::1] first, const uint64_t[::1] second):
    """Number the distinct pairs by first appearance. Returns each pair's number, and where each number first stands."""
    cdef Py_ssize_t size = first.shape[0], row, count = 0
    cdef uint64_t slot, slots = 2
    cdef int32_t found
    while slots < <uint64_t>(2 * size):
        slots *= 2
    number_array, place_array = np.empty(size, np.int32), np.empty(size, np.int32)
    cdef int32_t[::1] numbers = number_array, places = place_array, table = np.zeros(slots, np.int32)
    with nogil:
        for row in range(size):
            slot = (first[row] ^ (first[row] >> 29)) * 0x9E3779B97F4A7C15ULL + second[row]
            slot = (slot ^ (slot >> 32)) * 0xD6E8FEB86659FD93ULL
            slot = (slot ^ (slot >> 32)) & (slots - 1)
            while True:
                found = table[slot] - 1
                if found < 0:
                    found, places[count], table[slot] = count, row, count + 1
                    count += 1
                    break
                if first[places[found]] == first[row] and second[places[found]] == second[row]:
                    break
                slot = (slot + 1) & (slots - 1)
            numbers[row] = found
    return number_array, place_array[:count].copy()


cdef bint _is_oblivious(const int32_t *split, const int32_t *no, const uint8_t *op, const double *bound,
                        int32_t node, int32_t end) noexcept nogil:
    """Whether each level of a tree has a single comparison, as in CatBoost's: so both branches are always alike."""
    cdef int32_t size
    while split[node] >= 0:
        size = no[node] - node - 1
        if op[split[node]] >= IN or bound[split[node]] != bound[split[node]]:
            return False
        if end - no[node] != size or memcmp(split + node + 1, split + no[node], size * sizeof(int32_t)):
            return False
        node, end = node + 1, no[node]
    return True


cdef void _step_down(const double *values, Py_ssize_t width, double bound, int32_t below, int32_t above,
                     bint nan_is_below, int32_t *nodes, Py_ssize_t count) noexcept nogil:
    """Move each row on by `below` nodes if its value is at most `bound`, and else by `above`. It takes no branch."""
    cdef Py_ssize_t row
    if nan_is_below:
        for row in range(count):
            nodes[row] += below + (above - below) * (values[row * width] > bound)
    else:
        for row in range(count):
            nodes[row] += above + (below - above) * (values[row * width] <= bound)


def descend(nodes, const double[:, ::1] rows):
    """The leaf that each row reaches in each tree of `nodes`, as an array of shape (trees, rows)."""
    cdef const int32_t[::1] split = nodes.split, no = nodes.no, roots = nodes.roots, feature = nodes.splits.feature
    cdef const uint8_t[::1] op = nodes.splits.op, missing = nodes.splits.missing.view(np.uint8)
    cdef const double[::1] bound = nodes.splits.bounds
    cdef const int64_t[::1] starts = nodes.splits.set_intervals[0]
    cdef const double[:, ::1] intervals = nodes.splits.set_intervals[1]
    if len(nodes.splits) and nodes.splits.feature.max() >= rows.shape[1]:
        raise ValueError("the rows are narrower than the tests")
    result = np.empty((roots.shape[0], rows.shape[0]), np.int32)
    cdef int32_t[:, ::1] leaves = result
    cdef Py_ssize_t tree, row, low, high, middle, done, most = NODES_PER_ROW * rows.shape[0] if rows.shape[1] else 0
    cdef int32_t node, test, root, end, far
    cdef double value
    cdef bint yes, are_many = rows.shape[0] >= LANES and len(nodes.splits) > 0
    cdef uint8_t[::1] room = np.empty((min(most, split.shape[0]) + 1) * sizeof(Fork), np.uint8)
    cdef Fork *forks = <Fork *>&room[0]
    cdef Fork *fork
    with nogil:
        for tree in range(roots.shape[0]):
            root, end, done = roots[tree], roots[tree + 1] if tree + 1 < roots.shape[0] else split.shape[0], 0
            if are_many and _is_oblivious(&split[0], &no[0], &op[0], &bound[0], root, end):
                for row in range(rows.shape[0]):
                    leaves[tree, row] = root
                node = root
                while split[node] >= 0:
                    test, far = split[node], no[node] - node
                    yes = op[test] < GT  # For a value up to the bound.
                    _step_down(&rows[0, feature[test]], rows.shape[1], bound[test], 1 if yes else far,
                               far if yes else 1, missing[test] == yes, &leaves[tree, 0], rows.shape[0])
                    node += 1
                continue
            if end - root <= most and rows.shape[0] >= LANES:
                for node in range(root, end):
                    fork, test = forks + node - root, split[node]
                    if test < 0:
                        make_leaf(fork)
                    elif op[test] >= IN or bound[test] != bound[test]:
                        break
                    else:
                        fork.bound, fork.feature, yes = bound[test], feature[test], op[test] >= GT
                        fork.next[yes], fork.next[not yes] = fork + 1, forks + no[node] - root
                        fork.next[2] = fork + 1 if missing[test] else forks + no[node] - root
                else:
                    while done + LANES <= rows.shape[0]:
                        abreast(forks, root, &rows[done, 0], rows.shape[1], &leaves[tree, done])
                        done += LANES
            for row in range(done, rows.shape[0]):
                node = roots[tree]
                while split[node] >= 0:
                    test = split[node]
                    value = rows[row, feature[test]]
                    if value != value:
                        yes = missing[test]
                    elif op[test] < IN:
                        yes = (value <= bound[test]) != (op[test] >= GT)
                    else:
                        low, high = starts[<Py_ssize_t>bound[test]], starts[<Py_ssize_t>bound[test] + 1]
                        yes = False
                        while low < high and not yes:
                            middle = (low + high) // 2
                            if value < intervals[middle, 0]:
                                high = middle
                            elif value > intervals[middle, 1]:
                                low = middle + 1
                            else:
                                yes = True
                    node = node + 1 if yes else no[node]
                leaves[tree, row] = node
    return result
