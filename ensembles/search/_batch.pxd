# Several regions of one problem, side by side. They share its tables, and each has a *slot* in every *row* of numbers.
#
# The numbers mean what they do in `_problem.pxd`, for a single sum, in units so coarse that they fit 16 bits. But:
#   what is needed is 0, so a slot whose bound is negative is closed;
#   a leaf has a *cost*, which is its score negated;
#   a link's runs that admit the same cells are one *set*, with one price;
#   a peak is kept modulo 2^16.

from libc.stdint cimport int16_t, int32_t, int64_t

from ensembles.search._problem cimport Problem

cdef enum:
    MOST = 10000  # Of a bound, and of a price either way. Three times this fits.
    DEAD = 32767  # Any cost above the bound is as dead as this.
    MOST_SLOTS = 32

cdef struct Pair:  # A set, and one of its leaves or classes.
    int32_t set, other

cdef struct Gather:  # `own` takes something from `count` others, which `Batch.members` lists from `first` on.
    int32_t own, first, count

cdef struct Class:
    int32_t lo, hi  # Its cells.
    int32_t left, right  # Two entries of the table of minima that cover them.
    int32_t takes  # -1 if its tree has other axes, else 0.

cdef struct Border:  # The leaves first..end-1 lie wholly on one side of the cut before `cell`.
    int32_t first, end, cell
    int32_t gap_lo, gap_hi  # The cells before their last piece that they skip, such as those below NaN. Else 0.

cdef struct Shelf:  # Where an axis's entries start in each table. Its sets and classes are numbered from 0.
    int32_t sets, classes, starts, ends

cdef struct Batch:
    const Problem* p
    int32_t slots
    Shelf* shelf
    # Gathers are sorted by their count, so that the processor foresees where each loop ends.
    Gather* leaves_of_set
    Gather* classes_of_set
    Gather* sets_of_class
    int32_t* members  # Rows, by their offsets in bytes.
    Class* classes
    int32_t* class_order  # Each link's first class, then all others.
    Border* starts
    Border* ends
    # The regions' state is `size` rows, of which these are parts.
    int32_t size
    int16_t* bound
    int16_t* peak
    int16_t* shut  # Per cell, -1 if it is dead, else 0.
    int16_t* price
    int16_t* cost
    # The axis, or -1, and the cell to branch at.
    int16_t* axis
    int16_t* cut
    # Scratch space.
    int16_t* by_set
    int16_t* by_class
    int16_t* claim
    int16_t* table
    int16_t* count
    int16_t* mass
    Pair* leaf_pairs
    Pair* class_pairs
    int32_t* tally
    int64_t* fine


cdef class Sweeper:
    cdef readonly int32_t slots

    cdef void tighten(self, Batch* b) noexcept nogil
    cdef void choose(self, Batch* b) noexcept nogil
    cdef void move(self, int32_t rows, const int16_t* source, int16_t* target, const int16_t* origin) noexcept nogil
