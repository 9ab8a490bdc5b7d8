"""Loops that make and follow trees over cells."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from dtbdd.space._box cimport BOTH, LEFT, RIGHT, Box
from dtbdd.trees._forks cimport LANES, NODES_PER_ROW, Fork, abreast, make_leaf


def clean(Box box, const int32_t[::1] split, const int32_t[::1] no, const int32_t[::1] roots,
          const int32_t[::1] test_of, const uint8_t[::1] yes_is_left):
    """Restate trees within `box`, without the splits that are decided. Returns test, right, roots and origin."""
    cdef Py_ssize_t size = split.shape[0], count = 0, top = 0, tree, start = box.mark()
    arrays = [np.empty(length, np.int32) for length in (size, size, roots.shape[0], size)]
    cdef int32_t[::1] tests = arrays[0], right = arrays[1], new_roots = arrays[2], origin = arrays[3]
    cdef int64_t[:, ::1] waiting = np.empty((size // 2 + 1, 3), np.int64)
    cdef int32_t node, row, left_child, right_child
    cdef int side
    with nogil:
        for tree in range(roots.shape[0]):
            node, new_roots[tree] = roots[tree], count
            while True:
                row = split[node]
                if row < 0:
                    tests[count], right[count], origin[count] = row, -1, node
                    count += 1
                    if not top:
                        break
                    top -= 1
                    node, right[waiting[top, 1]] = waiting[top, 0], count
                    box.undo(waiting[top, 2])
                    box.narrow(tests[waiting[top, 1]], RIGHT)
                    continue
                left_child = node + 1 if yes_is_left[row] else no[node]
                right_child = no[node] if yes_is_left[row] else node + 1
                side = LEFT if test_of[row] < 0 else box.side(test_of[row])
                if side == BOTH:
                    tests[count], origin[count] = test_of[row], node
                    waiting[top, 0], waiting[top, 1], waiting[top, 2] = right_child, count, box.mark()
                    top += 1
                    count += 1
                    box.narrow(test_of[row], LEFT)
                node = right_child if side == RIGHT else left_child
            box.undo(start)
    return arrays[0][:count], arrays[1][:count], arrays[2], arrays[3][:count]


def overlay(Box box, first, const int32_t[::1] upper, second, const int32_t[::1] lower, const int64_t[::1] most):
    """Put the tree at lower[i] of `second` into each leaf of the one at upper[i] of `first`, in most[i] nodes or not at all.

    Returns test, right, roots (-1 for a pair that did not fit), and each node's node in `first` and in `second`.
    """
    cdef const int32_t[::1] test_a = first.test, right_a = first.right, test_b = second.test, right_b = second.right
    cdef Py_ssize_t size = int(np.sum(most)) + 1, count = 0, top, pair, start = box.mark()
    arrays = [np.empty(length, np.int32) for length in (size, size, upper.shape[0], size, size)]
    cdef int32_t[::1] tests = arrays[0], right = arrays[1], roots = arrays[2], from_a = arrays[3], from_b = arrays[4]
    cdef int64_t[:, ::1] waiting = np.empty((int(np.max(most, initial=0)) + 1, 2), np.int64)
    cdef int32_t a, b, parent
    cdef int side
    with nogil:
        for pair in range(upper.shape[0]):
            a, b, top, roots[pair] = upper[pair], lower[pair], 0, count
            while True:
                if count - roots[pair] == most[pair]:
                    count, roots[pair] = roots[pair], -1
                    break
                while test_a[a] >= 0:
                    side = box.side(test_a[a])
                    if side == BOTH:
                        break
                    a = a + 1 if side == LEFT else right_a[a]
                while test_b[b] >= 0:
                    side = box.side(test_b[b])
                    if side == BOTH:
                        break
                    b = b + 1 if side == LEFT else right_b[b]
                tests[count] = test_a[a] if test_a[a] >= 0 else max(test_b[b], -1)
                right[count], from_a[count], from_b[count] = -1, a, b
                count += 1
                if tests[count - 1] >= 0:
                    waiting[top, 0], waiting[top, 1] = count - 1, box.mark()
                    top += 1
                    box.narrow(tests[count - 1], LEFT)
                elif top:
                    top -= 1
                    parent = waiting[top, 0]
                    a, b, right[parent] = from_a[parent], from_b[parent], count
                    box.undo(waiting[top, 1])
                    box.narrow(tests[parent], RIGHT)
                else:
                    break
            box.undo(start)
    return [array if place == 2 else array[:count].copy() for place, array in enumerate(arrays)]


def leaves(trees, const int32_t[:, ::1] points):
    """The leaf that each point reaches in each tree, with shape (trees, points)."""
    grid = trees.grid
    cdef const int32_t[::1] tests = trees.test, right = trees.right, roots = trees.roots, ordered = grid.ordered
    cdef const int32_t[::1] axis = grid.test_axis, cut = grid.test_cut, mask = grid.test_mask
    cdef const uint64_t[::1] masks = grid.masks
    result = np.empty((roots.shape[0], points.shape[0]), np.int32)
    cdef int32_t[:, ::1] reached = result
    cdef Py_ssize_t tree, point, done, count = points.shape[0]
    cdef Py_ssize_t most = NODES_PER_ROW * count if count >= LANES and 0 < points.shape[1] < tests.shape[0] else 0
    cdef int32_t node, test, cell, loose, root, end
    cdef bint left
    # As numbers for the forks, with NaN for an axis's only loose cell.
    cdef const double[:, ::1] rows = np.where(np.asarray(points) < grid.ordered, np.asarray(points), np.nan) if most else None
    cdef const int32_t[::1] loose_cells = grid.loose
    cdef uint8_t[::1] room = np.empty((min(most, tests.shape[0]) + 1) * sizeof(Fork), np.uint8)
    cdef Fork *forks = <Fork *>&room[0]
    cdef Fork *fork
    with nogil:
        for tree in range(roots.shape[0]):
            root, end, done = roots[tree], roots[tree + 1] if tree + 1 < roots.shape[0] else tests.shape[0], 0
            if end - root <= most:
                for node in range(root, end):
                    fork, test = forks + node - root, tests[node]
                    if test < 0:
                        make_leaf(fork)
                    elif loose_cells[axis[test]] > 1:
                        break
                    else:
                        fork.bound, fork.feature = cut[test] - 1, axis[test]
                        fork.next[0], fork.next[1] = fork + 1, forks + right[node] - root
                        fork.next[2] = fork.next[not (loose_cells[axis[test]] and masks[mask[test]] & 1)]
                else:
                    while done + LANES <= count:
                        abreast(forks, root, &rows[done, 0], rows.shape[1], &reached[tree, done])
                        done += LANES
            for point in range(done, count):
                node = roots[tree]
                while tests[node] >= 0:
                    test = tests[node]
                    cell = points[point, axis[test]]
                    loose = cell - ordered[axis[test]]
                    left = cell < cut[test] if loose < 0 else masks[mask[test] + loose // 64] >> (loose % 64) & 1
                    node = node + 1 if left else right[node]
                reached[tree, point] = node
    return result


def collapse(const int32_t[::1] tests, const int32_t[::1] right, const int32_t[::1] key):
    """Make a leaf of each subtree whose leaves share one key. Returns the nodes that stay, with a leaf standing for each."""
    cdef Py_ssize_t size = tests.shape[0], node, count = 0
    # For a subtree with one key, its last leaf; otherwise -1.
    cdef int32_t[::1] last = np.empty(size, np.int32)
    result = np.empty(size, np.int32)
    cdef int32_t[::1] kept = result
    with nogil:
        for node in reversed(range(size)):
            if tests[node] < 0:
                last[node] = node
            elif last[node + 1] >= 0 and last[right[node]] >= 0 and key[last[node + 1]] == key[last[right[node]]]:
                last[node] = last[right[node]]
            else:
                last[node] = -1
        node = 0
        while node < size:
            kept[count] = max(node, last[node])
            node = kept[count] + 1
            count += 1
    return result[:count]


def spanning(trees, const int64_t[::1] chosen, const uint8_t[::1] whole, const int32_t[::1] marked):
    """The nodes of the chosen trees that stay when each subtree without any of the sorted `marked` becomes a leaf.

    Trees that are `whole` keep all their nodes. The time goes by the nodes that stay.
    """
    cdef const int32_t[::1] tests = trees.test, right = trees.right, roots = trees.roots
    result = np.empty(tests.shape[0], np.int32)
    cdef int32_t[::1] kept = result, ends = np.empty(tests.shape[0] + 1, np.int32)
    cdef Py_ssize_t at, tree, node, top, mark = 0, count = 0
    with nogil:
        for at in range(chosen.shape[0]):
            tree = chosen[at]
            node, top, ends[0] = roots[tree], 1, roots[tree + 1] if tree + 1 < roots.shape[0] else tests.shape[0]
            while top:
                while mark < marked.shape[0] and marked[mark] < node:
                    mark += 1
                if tests[node] >= 0 and (whole[tree] or (mark < marked.shape[0] and marked[mark] < ends[top - 1])):
                    kept[count], ends[top] = node, right[node]
                    node, top = node + 1, top + 1
                else:
                    top -= 1
                    kept[count], node = ends[top] - 1, ends[top]
                count += 1
    return result[:count].copy()


def walk_to(Box box, trees, int32_t root, int32_t target):
    """Narrow `box` to the points that reach `target`, if it has any. Returns whether it had."""
    cdef const int32_t[::1] tests = trees.test, right = trees.right
    cdef Py_ssize_t start = box.mark()
    cdef int32_t node = root
    cdef int side
    while node != target:
        side = LEFT if target < right[node] else RIGHT
        if not box.side(tests[node]) & side:
            box.undo(start)
            return False
        box.narrow(tests[node], side)
        node = node + 1 if side == LEFT else right[node]
    return True
