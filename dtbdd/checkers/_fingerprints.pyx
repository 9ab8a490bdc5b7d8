"""Arithmetic modulo the prime 2^61 - 1 over the leaves of trees."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t

from dtbdd.space._box cimport BOTH, LEFT, RIGHT, Box

cdef uint64_t PRIME = (1ULL << 61) - 1


cdef inline uint64_t fold(uint64_t x) noexcept nogil:
    x = (x & PRIME) + (x >> 61)
    return x - PRIME if x >= PRIME else x


cdef inline uint64_t times(uint64_t a, uint64_t b) noexcept nogil:
    # In halves of 31 and 30 bits, since not every compiler has 128-bit integers.
    cdef uint64_t a_high = a >> 31, a_low = a & 0x7FFFFFFFULL, b_high = b >> 31, b_low = b & 0x7FFFFFFFULL
    cdef uint64_t middle = a_high * b_low + a_low * b_high
    return fold(2 * a_high * b_high + (middle >> 30) + ((middle & 0x3FFFFFFFULL) << 31) + a_low * b_low)


cdef inline uint64_t weigh(Box box, Py_ssize_t axis, const uint64_t *below) noexcept nogil:
    """The weight of an axis's live cells. `below[c]` is the weight of its cells before c."""
    cdef uint64_t bits, total = fold(below[box.ends[2 * axis + 1]] + PRIME - below[box.ends[2 * axis]])
    cdef Py_ssize_t word, cell
    for word in range(box.word_start[axis], box.word_start[axis + 1]):
        bits, cell = box.words[word], box.ordered[axis] + 64 * (word - box.word_start[axis])
        while bits:
            if bits & 1:
                total = fold(total + below[cell + 1] + PRIME - below[cell])
            bits >>= 1
            cell += 1
    return total


def leaf_weights(Box box, trees, const uint64_t[::1] below, const int64_t[::1] start):
    """For each leaf, the weight of the points of `box` that reach it; 0 at other nodes. None if a divisor was 0."""
    cdef const int32_t[::1] tests = trees.test, right = trees.right, roots = trees.roots
    cdef Py_ssize_t size = tests.shape[0], top = 0, leaves = 0, tree, axis, leaf, begin = box.mark()
    result = np.zeros(size, np.uint64)
    cdef uint64_t[::1] weights = result, divisors = np.empty(size, np.uint64)
    cdef int32_t[::1] reached = np.empty(size, np.int32)
    cdef uint64_t[:, ::1] waiting = np.empty((size // 2 + 1, 4), np.uint64)
    cdef uint64_t whole = 1, product = 1, weight, divisor, both, left, inverse
    cdef int32_t node, test
    cdef int side
    with nogil:
        for axis in range(box.axes):
            whole = times(whole, weigh(box, axis, &below[start[axis]]))
        # A test scales a path's weight by its side's share of the axis. Divisors are kept apart until the end.
        for tree in range(roots.shape[0]):
            node, weight, divisor = roots[tree], whole, 1
            while True:
                test = tests[node]
                if test < 0:
                    weights[node], divisors[leaves], reached[leaves] = times(weight, product), divisor, node
                    product = times(product, divisor)
                    leaves += 1
                    if not top:
                        break
                    top -= 1
                    box.undo(waiting[top, 1])
                    box.narrow(tests[waiting[top, 0]], RIGHT)
                    node, weight, divisor = right[waiting[top, 0]], waiting[top, 2], waiting[top, 3]
                    continue
                side = box.side(test)
                if side == BOTH:
                    axis = box.test_axis[test]
                    both = weigh(box, axis, &below[start[axis]])
                    waiting[top, 0], waiting[top, 1] = node, box.mark()
                    box.narrow(test, LEFT)
                    left, divisor = weigh(box, axis, &below[start[axis]]), times(divisor, both)
                    waiting[top, 2], waiting[top, 3] = times(weight, fold(both + PRIME - left)), divisor
                    weight = times(weight, left)
                    top += 1
                node = right[node] if side == RIGHT else node + 1
            box.undo(begin)
    if product == 0:
        return None
    # Montgomery's trick: one inverse, of the product of all divisors, serves every leaf.
    inverse = pow(int(product), -1, int(PRIME))
    with nogil:
        for leaf in reversed(range(leaves)):
            weights[reached[leaf]] = times(weights[reached[leaf]], inverse)
            inverse = times(inverse, divisors[leaf])
    return result


def products(const uint64_t[::1] first, const uint64_t[::1] second):
    result = np.empty(first.shape[0], np.uint64)
    cdef uint64_t[::1] out = result
    cdef Py_ssize_t place
    for place in range(first.shape[0]):
        out[place] = times(first[place], second[place])
    return result


def sums(const uint64_t[::1] terms, const int32_t[::1] starts):
    """The sum of `terms` from each of `starts` to the next."""
    result = np.zeros(starts.shape[0], np.uint64)
    cdef uint64_t[::1] out = result
    cdef Py_ssize_t run, place
    for run in range(starts.shape[0]):
        for place in range(starts[run], starts[run + 1] if run + 1 < starts.shape[0] else terms.shape[0]):
            out[run] = fold(out[run] + terms[place])
    return result
