"""The range of a sum of trees within each of many windows."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t


def ranges(trees, const double[::1] value, const int32_t[:, ::1] low, const int32_t[:, ::1] high):
    """Two rows: per window, the sum of each tree's least leaf there, and that of its greatest.

    A leaf counts if each test on its path, taken alone, lets some of the window through.
    """
    cdef const int32_t[::1] test = trees.test, right = trees.right, roots = trees.roots, ordered = trees.grid.ordered
    cdef const int32_t[::1] axis_of = trees.grid.test_axis, cut = trees.grid.test_cut, start = trees.grid.test_mask
    cdef const uint64_t[::1] masks = trees.grid.masks
    if not low.shape[1] == high.shape[1] == ordered.shape[0] or low.shape[0] != high.shape[0]:
        raise ValueError("the windows do not fit the grid")
    result = np.zeros((2, low.shape[0]))
    cdef double[:, ::1] sums = result
    cdef int32_t[::1] waiting = np.empty(test.shape[0] // 2 + 1, np.int32)
    cdef Py_ssize_t tree, window, top
    cdef int32_t node, axis, first, last, cell
    cdef double least, greatest
    cdef bint goes_left, goes_right
    with nogil:
        for tree in range(roots.shape[0]):
            for window in range(low.shape[0]):
                node, top, least, greatest = roots[tree], 0, INFINITY, -INFINITY
                while True:
                    if test[node] < 0:
                        least, greatest = min(least, value[node]), max(greatest, value[node])
                        if not top:
                            break
                        top -= 1
                        node = waiting[top]
                        continue
                    axis = axis_of[test[node]]
                    first, last = low[window, axis], high[window, axis]
                    goes_left = first < cut[test[node]]
                    goes_right = min(last, ordered[axis] - 1) >= max(first, cut[test[node]])
                    cell = max(first - ordered[axis], 0)
                    while cell <= last - ordered[axis] and not (goes_left and goes_right):
                        if masks[start[test[node]] + cell // 64] >> (cell % 64) & 1:
                            goes_left = True
                        else:
                            goes_right = True
                        cell += 1
                    if goes_left and goes_right:
                        waiting[top] = right[node]
                        top += 1
                    node = node + 1 if goes_left else right[node]
                sums[0, window] += least
                sums[1, window] += greatest
    return result
