"""Descend all trees together, and collect the boxes in which a sum's two best classes are nearly tied."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from dtbdd.space._box cimport LEFT, RIGHT, Box, settle

cdef int64_t STEPS_BETWEEN_PAUSES = 500_000
cdef int64_t STEPS_PER_FIND = 100  # For each tree, as the caller evaluates both models there.


def near_ties(Box box, trees, const double[:, ::1] value, const int32_t[::1] first, const double[::1] base, double band):
    """Yields a point in each box of constant leaves where no class leads by more than `band`; and None now and then.

    Tree t adds its leaf's row of `value` to the classes from `first[t]` on. Trees past those in `first` add nothing.
    `band` must allow for the rounding of these sums.
    """
    cdef const int32_t[::1] tests = trees.test, right = trees.right
    cdef int32_t[::1] at = trees.roots.copy()
    cdef int32_t[:, ::1] moves = np.empty((tests.shape[0] + 1, 2), np.int32)  # A member, and the node that it left.
    cdef int32_t[:, ::1] forks = np.empty((tests.shape[0] + 1, 3), np.int32)  # A test, the box's mark, the moves.
    cdef double[:, ::1] lowest = np.array(value), highest = np.array(value)  # Of the leaves below each node.
    cdef double[::1] spread = np.zeros(value.shape[0]), low = np.array(base), high = np.array(base)
    cdef Py_ssize_t counted = first.shape[0], width = value.shape[1], member, column, moved = 0, depth = 0
    cdef int32_t node, test
    cdef int64_t steps = 0
    cdef double widest, sure, best, second
    for node in reversed(range(value.shape[0])):
        if tests[node] >= 0:
            for column in range(width):
                lowest[node, column] = min(lowest[node + 1, column], lowest[right[node], column])
                highest[node, column] = max(highest[node + 1, column], highest[right[node], column])
                spread[node] += highest[node, column] - lowest[node, column]
    while True:
        steps += counted * width + base.shape[0]
        if steps > STEPS_BETWEEN_PAUSES:
            steps = 0
            yield None
        test, widest = -1, -1
        for column in range(base.shape[0]):
            low[column] = high[column] = base[column]
        for member in range(at.shape[0]):
            if member >= counted and test >= 0:
                break
            node = settle(box, &tests[0], &right[0], at[member])
            if node != at[member]:
                moves[moved, 0], moves[moved, 1], at[member] = member, at[member], node
                moved += 1
            if member >= counted:
                test = tests[node]
                continue
            for column in range(width):
                low[first[member] + column] += lowest[node, column]
                high[first[member] + column] += highest[node, column]
            if tests[node] >= 0 and spread[node] > widest:
                test, widest = tests[node], spread[node]
        sure = best = second = -INFINITY
        for column in range(base.shape[0]):
            sure, second, best = max(sure, low[column]), max(second, min(best, high[column])), max(best, high[column])
        if second >= sure - band:
            if test >= 0:
                forks[depth, 0], forks[depth, 1], forks[depth, 2] = test, box.mark(), moved
                depth += 1
                box.narrow(test, LEFT)
                continue
            steps += STEPS_PER_FIND * (counted + 8)
            yield box.point()
        if not depth:
            return
        depth -= 1
        while moved > forks[depth, 2]:
            moved -= 1
            at[moves[moved, 0]] = moves[moved, 1]
        box.undo(forks[depth, 1])
        box.narrow(forks[depth, 0], RIGHT)
