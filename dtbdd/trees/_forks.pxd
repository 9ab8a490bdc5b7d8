"""A tree of comparisons, laid out for many rows. That pays where it has at most NODES_PER_ROW nodes for each."""

from libc.stdint cimport int32_t

cdef enum:
    LANES = 8
    NODES_PER_ROW = 8


cdef struct Fork:
    double bound
    Fork *next[3]  # For a value up to the bound, one above it, and NaN.
    Py_ssize_t feature


cdef inline void make_leaf(Fork *fork) noexcept nogil:
    fork.bound, fork.feature, fork.next[0], fork.next[1], fork.next[2] = 0, 0, fork, fork, fork


cdef inline void abreast(Fork *root, int32_t first, const double *rows, Py_ssize_t width, int32_t *leaves) noexcept nogil:
    """Take LANES rows down a tree together and without branches, so that no step waits for the one before."""
    cdef Fork *at[LANES]
    cdef Fork *fork
    cdef Py_ssize_t lane, moved = 1
    cdef double value
    for lane in range(LANES):
        at[lane] = root
    while moved:
        moved = 0
        for lane in range(LANES):
            fork = at[lane]
            value = rows[lane * width + fork.feature]
            at[lane] = fork = fork.next[2 if value != value else value > fork.bound]
            moved |= <Py_ssize_t>fork.next[0] ^ <Py_ssize_t>fork
    for lane in range(LANES):
        leaves[lane] = first + <int32_t>(at[lane] - root)
