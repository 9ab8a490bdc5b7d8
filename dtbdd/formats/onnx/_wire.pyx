"""Loops over protobuf's wire format. Every read is checked; damage raises ValueError(offset)."""

import numpy as np

from libc.stdint cimport int8_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp


cdef inline Py_ssize_t _varint(const uint8_t* data, Py_ssize_t at, Py_ssize_t stop, uint64_t* value) noexcept nogil:
    """Read one number, and return where it ends, or -1."""
    cdef int shift = 0
    value[0] = 0
    while 0 <= at < stop and shift < 70:
        value[0] |= <uint64_t>(data[at] & 127) << shift
        at += 1
        if data[at - 1] < 128:
            return at
        shift += 7
    return -1


cdef const uint8_t* _checked(bytes data, Py_ssize_t start, Py_ssize_t stop) except NULL:
    if not 0 <= start <= stop <= len(data):
        raise ValueError(start)
    return <const uint8_t*><const char*>data


def runs(bytes content, Py_ssize_t start, Py_ssize_t stop):
    """A message's fields as (tag, tag length, start, stop, count), one entry for each run of the same tag."""
    cdef const uint8_t* data = _checked(content, start, stop)
    cdef Py_ssize_t at = start, after, tag_size, run_tag_size = 0, count = 0
    cdef uint64_t tag, size, run_tag = 0
    found = []
    while at < stop:
        after = _varint(data, at, stop, &tag)
        tag_size, size = after - at, 0
        if tag & 7 == 0:
            after, size = _varint(data, after, stop, &size), 0
        elif tag & 7 == 2:
            after = _varint(data, after, stop, &size)
        elif tag & 7 == 1 or tag & 7 == 5:
            size = 8 if tag & 7 == 1 else 4
        else:
            after = -1
        if after < 0 or tag < 8 or size > <uint64_t>(stop - after):
            raise ValueError(at)
        if tag != run_tag or tag_size != run_tag_size:
            if count:
                found.append((run_tag, run_tag_size, start, at, count))
            run_tag, run_tag_size, start, count = tag, tag_size, at, 0
        count += 1
        at = after + <Py_ssize_t>size
    if count:
        found.append((run_tag, run_tag_size, start, at, count))
    return found


def varints(bytes content, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t tag_size, Py_ssize_t count):
    """`count` integers, each after a tag of `tag_size` bytes, which fill the range."""
    cdef const uint8_t* data = _checked(content, start, stop)
    result = np.empty(count, np.int64)
    cdef int64_t[::1] out = result
    cdef Py_ssize_t at = start, row
    cdef uint64_t value
    for row in range(count):
        at = _varint(data, at + tag_size, stop, &value)
        if at < 0:
            break
        out[row] = <int64_t>value
    if at != stop:
        raise ValueError(start)
    return result


def spans(bytes content, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t tag_size, Py_ssize_t count):
    """Where each of `count` length-prefixed fields starts and stops."""
    cdef const uint8_t* data = _checked(content, start, stop)
    result = np.empty((count, 2), np.int64)
    cdef int64_t[:, ::1] out = result
    cdef Py_ssize_t at = start, row
    cdef uint64_t size
    for row in range(count):
        at = _varint(data, at + tag_size, stop, &size)
        if at < 0 or size > <uint64_t>(stop - at):
            raise ValueError(start)
        out[row, 0] = at
        at += <Py_ssize_t>size
        out[row, 1] = at
    return result


def mark(bytes content, const int64_t[:, ::1] places, bytes word, int8_t code, int8_t[::1] codes):
    """Set `codes` to `code` at each of the `places` that holds `word`."""
    cdef const char* data = content
    cdef const char* wanted = word
    cdef Py_ssize_t row, size = len(word), last = len(content) - size
    for row in range(min(places.shape[0], codes.shape[0])):
        if places[row, 1] - places[row, 0] == size and 0 <= places[row, 0] <= last:
            if memcmp(data + places[row, 0], wanted, size) == 0:
                codes[row] = code
