"""Growing arrays and hash tables for the diagram's loops."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc


cdef struct Words:
    int64_t* at
    Py_ssize_t count, room


# A slot holds the high half of a hash and a value plus 1, or 0 if it is free. Users probe it and compare for themselves.
cdef struct Table:
    uint64_t* slots
    Py_ssize_t count, size


cdef inline int64_t* extend(Words* words, Py_ssize_t more) except NULL:
    """Room for `more` words at the end. Pointers into `words` do not survive this."""
    cdef void* moved
    if words.count + more >= words.room:
        moved = realloc(words.at, (2 * (words.count + more) + 16) * sizeof(int64_t))
        if moved == NULL:
            raise MemoryError
        words.at, words.room = <int64_t*>moved, 2 * (words.count + more) + 16
    words.count += more
    return words.at + words.count - more


cdef inline int push(Words* words, int64_t word) except -1:
    extend(words, 1)[0] = word
    return 0


cdef inline void release(Words* words) noexcept:
    free(words.at)
    words.at, words.count, words.room = NULL, 0, 0


cdef inline int64_t packed(int64_t high, int64_t low) noexcept:
    return <int64_t>(<uint64_t>high << 32 | <uint32_t>low)


cdef inline int high_half(int64_t word) noexcept:
    return <int>(word >> 32)


cdef inline int low_half(int64_t word) noexcept:
    return <int>word


cdef inline uint64_t mixed(uint64_t word) noexcept:
    word = (word ^ word >> 32) * 0x9E3779B97F4A7C15ULL + 1
    return (word ^ word >> 29) * 0xBF58476D1CE4E5B9ULL


cdef inline Py_ssize_t first_slot(Table* table, uint64_t digest) except -1:
    """Where to start looking. The table then has room for one more value."""
    cdef Table old = table[0]
    cdef Py_ssize_t at, slot, size = max(16, 2 * old.size)
    cdef uint64_t* slots
    if 2 * old.count >= old.size:
        slots = <uint64_t*>calloc(size, sizeof(uint64_t))
        if slots == NULL:
            raise MemoryError
        table.slots, table.size = slots, size
        for at in range(old.size):
            if old.slots[at]:
                slot = (old.slots[at] >> 32) & (size - 1)
                while slots[slot]:
                    slot = next_slot(table, slot)
                slots[slot] = old.slots[at]
        free(old.slots)
    return (digest >> 32) & (table.size - 1)


cdef inline Py_ssize_t next_slot(Table* table, Py_ssize_t slot) noexcept:
    return (slot + 1) & (table.size - 1)


cdef inline Py_ssize_t candidate(Table* table, Py_ssize_t slot, uint64_t digest) noexcept:
    """The value in a full slot if its hash fits, or else -1."""
    if table.slots[slot] >> 32 != digest >> 32:
        return -1
    return <Py_ssize_t><uint32_t>table.slots[slot] - 1


cdef inline void fill(Table* table, Py_ssize_t slot, uint64_t digest, Py_ssize_t value) noexcept:
    table.slots[slot] = packed(digest >> 32, value + 1)
    table.count += 1


cdef inline void clear(Table* table) noexcept:
    free(table.slots)
    table.slots, table.count, table.size = NULL, 0, 0
