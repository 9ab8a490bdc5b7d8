"""The exact comparison of many pairs of trees in one call."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t

from dtbdd.space._box cimport LEFT, RIGHT, Box, settle


def agree(Box box, trees, const int32_t[::1] outcome, const int32_t[::1] first, const int32_t[::1] second):
    """For each i, whether the trees rooted at first[i] and second[i] have one outcome at every point."""
    cdef const int32_t[::1] tests = trees.test, right = trees.right
    cdef int64_t[:, ::1] waiting = np.empty((int(trees.lengths.max()) + 1, 4), np.int64)
    result = np.ones(first.shape[0], np.uint8)
    cdef uint8_t[::1] same = result
    cdef Py_ssize_t pair, top, start = box.mark()
    cdef int32_t a, b, test
    with nogil:
        for pair in range(first.shape[0]):
            a, b, top = first[pair], second[pair], 0
            while True:
                a, b = settle(box, &tests[0], &right[0], a), settle(box, &tests[0], &right[0], b)
                test = tests[a] if tests[a] >= 0 else tests[b]
                if test >= 0:
                    waiting[top, 0], waiting[top, 1], waiting[top, 2], waiting[top, 3] = a, b, test, box.mark()
                    top += 1
                    box.narrow(test, LEFT)
                    continue
                same[pair] = outcome[a] == outcome[b]
                if not top or not same[pair]:
                    break
                top -= 1
                a, b = waiting[top, 0], waiting[top, 1]
                box.undo(waiting[top, 3])
                box.narrow(waiting[top, 2], RIGHT)
            box.undo(start)
    return result.view(np.bool_)
