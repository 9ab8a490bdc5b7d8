"""Loops over the UTF-8 bytes of a CSV file, which make no Python object per cell. They cut as the csv module does."""

import numpy as np

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.float cimport LDBL_MANT_DIG
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp

cdef extern from "Python.h":
    double PyOS_string_to_double(const char *text, char **end, void *overflow) except? -1.0

cdef extern from *:
    """
    #ifndef __GNUC__
    #define __builtin_prefetch(address)
    #endif
    """
    void prefetch "__builtin_prefetch"(const void *address)

ctypedef const unsigned char *Text

cdef enum:
    AHEAD = 12  # In a wide table each cell of a column is a cache miss, so later ones are fetched early.
    LONGEST_NUMBER = 64
    LONGEST_EXACT = 22  # Up to here, a float holds every power of ten.


cdef inline Text _closing(Text at, Text end) noexcept:
    """The quote that closes the one at `at`, or else `end`."""
    at += 1
    while at < end and not (at[0] == b'"' and at[1] != b'"'):
        at += 2 if at[0] == b'"' else 1
    return at


cdef inline Text _field_end(Text at, Text end, Text delimiter, Py_ssize_t length) noexcept:
    """The delimiter or line feed after the field that starts at `at`, or else `end`."""
    while at[0] == b" ":
        at += 1
    if at[0] == b'"':
        at = _closing(at, end)
    while at < end and at[0] != b"\n":
        if at[0] == delimiter[0] and (length == 1 or memcmp(at, delimiter, length) == 0):
            break
        at += 1
    return at


cdef inline bint _shows(unsigned char byte) noexcept:
    return 32 < byte < 128 and byte != b'"'


cdef str _text(Text at, Text end):
    """What a field says, without its quotes and the spaces round it."""
    cdef str quoted = ""
    cdef Text closing
    while at < end and at[0] == b" ":
        at += 1
    if at < end and at[0] == b'"':
        closing = _closing(at, end)
        quoted = PyUnicode_DecodeUTF8(<const char *>at + 1, closing - at - 1, "surrogatepass").replace('""', '"')
        at = min(closing + 1, end)
    return (quoted + PyUnicode_DecodeUTF8(<const char *>at, end - at, "surrogatepass")).strip()


cdef inline bint _is_filled(Text at, Text end) except -1:
    if at == end:
        return False
    return _shows(at[0]) or (end - at > 1 and _shows(at[1])) or len(_text(at, end)) > 0


def scan_records(bytes data, bytes delimiter):
    """Per record its line, its number of fields, and how many of them it takes to reach its last filled one.

    Also where each record starts, and where the last one ends: past the data if a quote never closes.
    """
    cdef Py_ssize_t most = data.count(b"\n") + 2, count = 0, place, length = len(delimiter)
    cdef Text first = data, end = first + len(data), at = first, stop, mark = delimiter
    arrays = [np.empty(most, np.int32) for _ in range(3)] + [np.empty(most, np.int64)]
    cdef int32_t[::1] lines = arrays[0], widths = arrays[1], filled = arrays[2]
    cdef int64_t[::1] starts = arrays[3]
    cdef int32_t line = 1, width
    while at < end:
        starts[count], lines[count], filled[count], width, stop = at - first, line, 0, 0, at
        while stop < end and stop[0] != b"\n":
            stop = _field_end(at, end, mark, length)
            width += 1
            if _is_filled(at, stop):
                filled[count] = width
            if not _shows(at[0]):  # Only a quoted field can hold line feeds.
                for place in range(stop - at):
                    line += at[place] == b"\n"
            at = stop + length
        at, line, widths[count] = stop + 1, line + 1, width
        count += 1
    starts[count] = at - first
    return arrays[0][:count], arrays[1][:count], arrays[2][:count], arrays[3][: count + 1]


def field_offsets(bytes data, bytes delimiter, const int64_t[::1] starts, Py_ssize_t width):
    """How far into each record its first `width` fields start, and the next one would; of shape (width + 1, records)."""
    cdef Py_ssize_t row, field, length = len(delimiter)
    cdef Text first = data, end = first + len(data), at, mark = delimiter
    result = np.zeros((width + 1, starts.shape[0]), np.int64)
    cdef int64_t[:, ::1] found = result
    for row in range(starts.shape[0]):
        at = first + starts[row]
        for field in range(width):
            at = _field_end(min(at, end), end, mark, length) + length
            found[field + 1, row] = at - first - starts[row]
    return result


def read_texts(bytes data, const int64_t[::1] start, const int64_t[::1] stop):
    cdef Text first = data
    return [_text(first + start[cell], first + stop[cell]) for cell in range(start.shape[0])]


def find_cells(bytes data, const int64_t[::1] start, const int64_t[::1] stop, str text):
    """The cells that say `text`."""
    cdef bytes wanted = text.encode("utf-8", "surrogatepass")
    cdef Text first = data, at, end, same = wanted
    cdef Py_ssize_t cell, length = len(wanted)
    found = []
    for cell in range(start.shape[0]):
        at, end = first + start[cell], first + stop[cell]
        if at < end and _shows(at[0]) and _shows((end - 1)[0]):
            if end - at == length and memcmp(at, same, length) == 0:
                found.append(cell)
        elif _text(at, end) == text:
            found.append(cell)
    return found


cdef inline unsigned char _in_shape(unsigned char byte, bint *after_digit) noexcept:
    """In a shape all digits are alike, but for a first one that is 0."""
    cdef bint digit = b"0" <= byte <= b"9", kept = not digit or (byte == b"0" and not after_digit[0])
    after_digit[0] |= digit
    return byte if kept else b"1"


cdef inline bint _same_shape(Text one, Text other, Py_ssize_t length) noexcept:
    cdef bint in_one = False, in_other = False
    cdef Py_ssize_t at
    for at in range(length):
        if _in_shape(one[at], &in_one) != _in_shape(other[at], &in_other):
            return False
    return True


def distinct_cells(bytes data, const int64_t[::1] start, const int64_t[::1] stop, bint by_shape):
    """Number the distinct cells by first appearance. Returns each cell's number, and where each number first stands."""
    cdef Py_ssize_t size = start.shape[0], cell, count = 0, length, place
    cdef uint64_t slot, slots = 2
    while slots < <uint64_t>(2 * size):
        slots *= 2
    number_array, place_array = np.empty(size, np.int32), np.empty(size, np.int32)
    cdef int32_t[::1] numbers = number_array, places = place_array, table = np.zeros(slots, np.int32)
    cdef Text first = data, at, other
    cdef int32_t found
    cdef bint after_digit
    for cell in range(size):
        prefetch(first + start[min(cell + AHEAD, size - 1)])
        at, length, slot, after_digit = first + start[cell], stop[cell] - start[cell], 0, False
        for place in range(length):
            slot = (slot + (_in_shape(at[place], &after_digit) if by_shape else at[place])) * 0x9E3779B97F4A7C15ULL
        slot = (slot >> 32) & (slots - 1)
        while True:
            found = table[slot] - 1
            if found < 0:
                found, places[count], table[slot] = count, cell, count + 1
                count += 1
                break
            other = first + start[places[found]]
            if first + stop[places[found]] - other == length:
                if _same_shape(at, other, length) if by_shape else memcmp(at, other, length) == 0:
                    break
            slot = (slot + 1) & (slots - 1)
        numbers[cell] = found
    return number_array, place_array[:count].copy()


cdef long double[LONGEST_EXACT + 1] _TENS
cdef uint64_t _MOST_EXACT = 1ULL << (63 if LDBL_MANT_DIG in (64, 113) else 53)
_TENS[0] = 1
for _power in range(LONGEST_EXACT):
    _TENS[_power + 1] = _TENS[_power] * 10


cdef inline double _quotient(uint64_t whole, Py_ssize_t decimals) noexcept:
    """The float nearest to whole / 10^decimals, or NaN. Both are exact, so the division is the first to round."""
    cdef long double wide = <long double>whole / _TENS[decimals]
    cdef double nearest = <double>wide
    cdef long double mirrored = wide + (wide - nearest)
    # Rounding again can only go wrong from just halfway between two floats.
    return NAN if wide != nearest and <double>mirrored == mirrored else nearest


def read_numbers(bytes data, const int64_t[::1] start, const int64_t[::1] stop, unsigned char decimal):
    """Python's floats for cells whose digits are known to write a number. NaN where there are none, or very many."""
    result = np.full(start.shape[0], NAN)
    cdef double[::1] found = result
    cdef char[LONGEST_NUMBER + 1] plain
    cdef Text first = data, at, end
    cdef Py_ssize_t cell, length, digits, point
    cdef uint64_t whole
    cdef bint short_cut
    for cell in range(start.shape[0]):
        prefetch(first + start[min(cell + AHEAD, start.shape[0] - 1)])
        at, end, length, digits, point, whole, short_cut = first + start[cell], first + stop[cell], 0, 0, -1, 0, True
        while at < end and length < LONGEST_NUMBER:
            if b"0" <= at[0] <= b"9":
                short_cut &= whole < _MOST_EXACT // 10
                plain[length], length, digits, whole = at[0], length + 1, digits + 1, 10 * whole + (at[0] - 48)
            elif at[0] == decimal:
                plain[length], length, point = b".", length + 1, digits
            elif at[0] == b"-" or (at[0] == 0xE2 and at[1] == 0x88):  # Or the minus sign of Unicode.
                plain[length], length = b"-", length + 1
            elif at[0] in b"eE":
                plain[length], length, short_cut = b"e", length + 1, False
            at += 1
        if not digits or at < end:
            continue
        if short_cut and digits <= LONGEST_EXACT:
            found[cell] = _quotient(whole, 0 if point < 0 else digits - point) * (-1 if plain[0] == b"-" else 1)
        if found[cell] != found[cell]:
            plain[length] = 0
            found[cell] = PyOS_string_to_double(plain, NULL, NULL)
    return result
