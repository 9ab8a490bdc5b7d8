"""Sweeps in vectors of 128 bits."""

cdef extern from *:
    """
    #define DTBDD_BITS 128
    """

include "_sweep.pxi"
