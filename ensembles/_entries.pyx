"""Loops over `Entries`. Those of node n lie from start[n] to start[n + 1], in the order of their outputs."""

import numpy as np

from cython cimport floating
from libc.math cimport fabs
from libc.stdint cimport int32_t


def add_reached(entries, const int32_t[:, :] leaves, floating[:, ::1] totals):
    cdef const int32_t[::1] start = entries.start, output = entries.output
    cdef const double[::1] amount = entries.amount
    cdef Py_ssize_t tree, row, at
    cdef int32_t leaf
    with nogil:
        for tree in range(leaves.shape[0]):
            for row in range(leaves.shape[1]):
                leaf = leaves[tree, row]
                for at in range(start[leaf], start[leaf + 1]):
                    totals[row, output[at]] += <floating>amount[at]


def amounts_at(entries, const int32_t[::1] nodes, int32_t wanted):
    cdef const int32_t[::1] start = entries.start, output = entries.output
    cdef const double[::1] amount = entries.amount
    result = np.zeros(nodes.shape[0])
    cdef double[::1] found = result
    cdef Py_ssize_t at, low, high, middle
    with nogil:
        for at in range(nodes.shape[0]):
            low, high = start[nodes[at]], start[nodes[at] + 1]
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (low, middle) if output[middle] > wanted else (middle, high)
            if low < high and output[low] == wanted:
                found[at] = amount[low]
    return result


def add_largest(entries, const int32_t[::1] nodes, const int32_t[::1] roots, double up_to):
    cdef const int32_t[::1] start = entries.start, output = entries.output
    cdef const double[::1] amount = entries.amount
    result = np.zeros(entries.outputs)
    cdef double[::1] totals = result, largest = np.zeros(entries.outputs)
    cdef Py_ssize_t tree, place, at, low, high
    with nogil:
        for tree in range(roots.shape[0]):
            low, high = totals.shape[0], 0
            for place in range(roots[tree], roots[tree + 1] if tree + 1 < roots.shape[0] else nodes.shape[0]):
                for at in range(start[nodes[place]], start[nodes[place] + 1]):
                    if largest[output[at]] < fabs(amount[at]) <= up_to:
                        largest[output[at]] = fabs(amount[at])
                        low, high = min(low, output[at]), max(high, output[at] + 1)
            for at in range(low, high):
                totals[at] += largest[at]
                largest[at] = 0
    return result
