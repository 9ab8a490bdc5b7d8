"""Sweeps in vectors of 512 bits."""

cdef extern from *:
    """
    #define DTBDD_BITS 512
    """

include "_sweep.pxi"
