"""Descend a few trees together, and add up their leaves with nothing lost."""

import numpy as np

from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int32_t, int64_t

from dtbdd.space._box cimport LEFT, RIGHT, Box, settle

cdef int64_t STEPS_BETWEEN_CHECKS = 200_000


cdef inline double lost(double first, double second) noexcept nogil:
    """What rounding takes from first + second, exactly (Knuth's two-sum)."""
    cdef double total = first + second, part = total - first
    return (first - (total - part)) + (second - part)


def extremes(Box box, trees, const double[::1] value, int64_t most_boxes, check):
    """The least and greatest sum of leaves, a bound on their error, and a point for each.

    The error is infinite if there are more than `most_boxes` boxes of constant leaves. `check` may raise.
    """
    cdef const int32_t[::1] tests = trees.test, right = trees.right
    cdef int32_t[::1] at = trees.roots.copy()
    cdef int32_t[:, ::1] moves = np.empty((tests.shape[0] + 1, 2), np.int32)  # A member, and the node that it left.
    cdef int32_t[:, ::1] forks = np.empty((tests.shape[0] + 1, 3), np.int32)  # A test, the box's mark, the moves.
    cdef Py_ssize_t members = at.shape[0], member, moved = 0, depth = 0, start = box.mark()
    cdef int32_t node, test
    cdef int64_t steps = 0
    cdef double low = INFINITY, high = -INFINITY, error = 0, total, rest, slip, doubt
    lowest = highest = None
    while True:
        steps += members
        if steps > STEPS_BETWEEN_CHECKS:
            steps = 0
            check()
        test = -1
        for member in range(members):
            node = settle(box, &tests[0], &right[0], at[member])
            if node != at[member]:
                moves[moved, 0], moves[moved, 1], at[member] = member, at[member], node
                moved += 1
            if tests[node] >= 0:
                test = tests[node]
                break
        if test >= 0:
            forks[depth, 0], forks[depth, 1], forks[depth, 2] = test, box.mark(), moved
            depth += 1
            box.narrow(test, LEFT)
            continue
        total = rest = doubt = 0
        for member in range(members):
            slip = lost(total, value[at[member]])
            total += value[at[member]]
            doubt += fabs(lost(rest, slip))
            rest += slip
        doubt += fabs(lost(total, rest))
        total += rest
        most_boxes -= 1
        if most_boxes < 0 or not (isfinite(total) and isfinite(doubt)):
            error = INFINITY
            break
        error = max(error, 2 * doubt)  # Doubled, since adding the doubts up rounds too.
        if total < low:
            low, lowest = total, box.point()
        if total > high:
            high, highest = total, box.point()
        if not depth:
            break
        depth -= 1
        while moved > forks[depth, 2]:
            moved -= 1
            at[moves[moved, 0]] = moves[moved, 1]
        box.undo(forks[depth, 1])
        box.narrow(forks[depth, 0], RIGHT)
    box.undo(start)
    return low, high, error, [point for point in (lowest, highest) if point is not None]


cdef inline int64_t live_cells(Box box, Py_ssize_t axis) noexcept nogil:
    cdef int64_t count = max(0, <int64_t>box.ends[2 * axis + 1] - <int64_t>box.ends[2 * axis])
    cdef unsigned long long bits
    cdef Py_ssize_t word
    for word in range(box.word_start[axis], box.word_start[axis + 1]):
        bits = box.words[word]
        while bits:
            bits &= bits - 1
            count += 1
    return count


def product_sum(Box box, trees, list value, int32_t first, int32_t second, points, check):
    """The sum over the `points` points of `box` of one tree's value times another's, in Python integers.

    `first` and `second` are roots. If `second` is negative, it is the sum of the first tree's values alone.
    """
    cdef const int32_t[::1] tests = trees.test, right = trees.right
    cdef Py_ssize_t start = box.mark(), mark
    cdef int32_t test
    cdef int64_t both, steps = 0
    cdef list waiting = []
    total = 0
    while True:
        steps += 10
        if steps > STEPS_BETWEEN_CHECKS:
            steps = 0
            check()
        first = settle(box, &tests[0], &right[0], first)
        test = tests[first]
        if test < 0 and value[first]:
            if second < 0:
                total += value[first] * points
            else:
                second = settle(box, &tests[0], &right[0], second)
                test = tests[second]
                if test < 0 and value[second]:
                    total += value[first] * value[second] * points
        if test >= 0:
            both, mark = live_cells(box, box.test_axis[test]), box.mark()
            box.narrow(test, LEFT)
            left = points // both * live_cells(box, box.test_axis[test])
            waiting.append((first, second, test, mark, points - left))
            points = left
        elif waiting:
            first, second, test, mark, points = waiting.pop()
            box.undo(mark)
            box.narrow(test, RIGHT)
        else:
            box.undo(start)
            return total
