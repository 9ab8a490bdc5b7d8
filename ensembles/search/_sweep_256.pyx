"""Sweeps in vectors of 256 bits."""

cdef extern from *:
    """
    #define DTBDD_BITS 256
    """

include "_sweep.pxi"
