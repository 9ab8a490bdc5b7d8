"""Agglomerative clustering from centroids alone, so that memory is linear in the rows."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int64_t


cdef inline double _squared_distance(const double* a, const double* b, Py_ssize_t width) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t at
    for at in range(0, width - 1, 2):
        even += (a[at] - b[at]) * (a[at] - b[at])
        odd += (a[at + 1] - b[at + 1]) * (a[at + 1] - b[at + 1])
    if width % 2:
        even += (a[width - 1] - b[width - 1]) * (a[width - 1] - b[width - 1])
    return even + odd


cdef class _Groups:
    cdef double[:, ::1] centre
    cdef double[::1] weight, gap
    cdef int64_t[::1] label, nearest, stamp, seen, live
    cdef Py_ssize_t count
    cdef bint ward

    cdef inline double distance(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        if self.label[a] == self.label[b]:
            return INFINITY
        cdef double squared = _squared_distance(&self.centre[a, 0], &self.centre[b, 0], self.centre.shape[1])
        return squared * self.weight[a] * self.weight[b] / (self.weight[a] + self.weight[b]) if self.ward else squared

    cdef void look_round(self, Py_ssize_t a, Py_ssize_t end) noexcept nogil:
        """Find the nearest to `a` of the first `end` groups, and let each of them know if `a` is its nearest."""
        cdef Py_ssize_t at, b
        cdef double distance
        self.gap[a] = INFINITY
        for at in range(end):
            b = self.live[at]
            distance = self.distance(a, b)
            if distance < self.gap[a]:
                self.gap[a], self.nearest[a], self.seen[a] = distance, b, self.stamp[b]
            if distance < self.gap[b]:
                self.gap[b], self.nearest[b], self.seen[b] = distance, a, self.stamp[a]

    cdef Py_ssize_t closest(self) noexcept nogil:
        """One of the two nearest groups. A gap to a group that has since changed is still a lower bound."""
        cdef Py_ssize_t at, a
        while True:
            a = self.live[0]
            for at in range(1, self.count):
                if self.gap[self.live[at]] < self.gap[a]:
                    a = self.live[at]
            if self.gap[a] == INFINITY or self.seen[a] == self.stamp[self.nearest[a]]:
                return a
            self.look_round(a, self.count)

    cdef void merge(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef Py_ssize_t at, kept = 0
        cdef double share = self.weight[b] / (self.weight[a] + self.weight[b])
        for at in range(self.centre.shape[1]):
            self.centre[a, at] += share * (self.centre[b, at] - self.centre[a, at])
        self.weight[a] += self.weight[b]
        self.label[a] = -1 - a
        self.stamp[a] += 1
        self.stamp[b] += 1
        for at in range(self.count):
            self.live[kept] = self.live[at]
            kept += self.live[at] != b
        self.count = kept
        self.look_round(a, kept)


def agglomerate(points, weight, label, Py_ssize_t until, bint ward):
    """Merge the two nearest groups with different labels until `until` are left, by Ward's or centroid distance.

    A merged group has a fresh label. Returns each merge as (a, b): group b joins group a.
    """
    cdef _Groups groups = _Groups()
    cdef Py_ssize_t a, b, size = len(points)
    groups.centre, groups.weight = np.array(points, np.float64, order="C"), np.array(weight, np.float64)
    groups.label, groups.live, groups.gap = np.array(label, np.int64), np.arange(size), np.full(size, np.inf)
    groups.nearest, groups.stamp, groups.seen = np.zeros((3, size), np.int64)
    groups.count, groups.ward = size, ward
    for a in range(size):
        PyErr_CheckSignals()
        with nogil:
            groups.look_round(a, a)
    merges = []
    while groups.count > until:
        PyErr_CheckSignals()
        with nogil:
            a = groups.closest()
            if groups.gap[a] == INFINITY:
                break
            a, b = min(a, groups.nearest[a]), max(a, groups.nearest[a])
            groups.merge(a, b)
        merges.append((a, b))
    return merges
