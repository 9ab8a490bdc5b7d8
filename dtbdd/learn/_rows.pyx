"""The rows at a node, kept sorted by every numeric column, and the search for their best cut.

Columns are sorted once, and a split hands the order down. Some criteria peel a few rows off a large node thousands
of times over, which would cost rows times depth. After such a split the large side stays in place, the peeled rows
are struck out, and a tree of class counts over each column lets the search skip runs that cannot hold a better cut.
"""

import numpy as np

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uintptr_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from dtbdd.learn._scores cimport Node, has_bound, may_beat, prepare, score

cdef enum:
    BLOCK = 16  # Entries under one leaf of a count tree.
    LOPSIDED = 32  # A split peels if it takes less than one row in this many.
    LARGE = 256  # Smaller nodes are always scanned whole.
    MOST_INDEXED_CLASSES = 32

cdef double _TIE = 1e-10
TIE = _TIE

# An entry is a row's rank in the column (MISSING for NaN) in the high half, and the row in the low half.
cdef int64_t MISSING = INT32_MAX, STRUCK = 1LL << 31


cdef inline int64_t _rank(int64_t entry) noexcept nogil:
    return entry >> 32


cdef inline int32_t _row(int64_t entry) noexcept nogil:
    return entry & INT32_MAX


cdef int _ascending(const void* a, const void* b) noexcept nogil:
    return ((<int64_t*> a)[0] > (<int64_t*> b)[0]) - ((<int64_t*> a)[0] < (<int64_t*> b)[0])


cdef struct Scan:
    Node node
    const int64_t* entries
    const double* counts  # The column's count tree, or NULL.
    Py_ssize_t known, last  # Entries before the NaNs; the rows on the left once all of these are.
    Py_ssize_t least_rows, most_rows  # On the left.
    double bar
    double* left  # Per class, then the number of rows.
    double* best_left
    int32_t low, high  # The rows on both sides of the best cut; -1 for none.
    bint missing_left, best_missing_left


cdef class Sample:
    """What all nodes share. `target` holds classes, and may change between searches; for regression, `value` is set."""

    cdef const double[:, ::1] columns
    cdef const int32_t[::1] target
    cdef const double[::1] weight, value
    cdef int32_t[:, ::1] places  # Per row and column, where its entry stands in a node that has count trees.
    cdef int32_t[::1] branch
    cdef double[::1] standard, xlogx, scratch
    cdef Py_ssize_t classes, width
    cdef bint regression

    def __init__(self, columns, target, weight, classes, value=None):
        self.columns, self.target, self.weight, self.value = columns, target, weight, value
        self.classes, self.width, self.regression = classes, len(columns), value is not None
        self.places = np.empty((len(weight), len(columns) + 1), np.int32)
        self.branch, self.standard = np.zeros(len(weight), np.int32), np.zeros(len(weight))
        self.scratch, self.xlogx = np.zeros(3 * (classes + 1)), None
        if weight.sum() <= 2**24 and (weight == np.floor(weight)).all():
            whole = np.arange(weight.sum() + 1)
            self.xlogx = whole * np.log(np.maximum(whole, 1))

    def root(self):
        # One more column, of equal ranks, lists a node's rows even if there are no numbers.
        entries = np.tile(np.arange(self.weight.shape[0]), (self.width + 1, 1))
        for at, column in enumerate(np.asarray(self.columns)):
            entries[at] |= np.where(np.isnan(column), MISSING, np.unique(column, return_inverse=True)[1]) << 32
        entries.sort(axis=1)
        return _rows(self, entries)

    cdef inline void add(self, double* sums, int32_t row) noexcept nogil:
        if self.regression:
            sums[0] += self.weight[row]
            sums[1] += self.weight[row] * self.standard[row]
        else:
            sums[self.target[row]] += self.weight[row]
        sums[self.classes] += 1


cdef Rows _rows(Sample sample, int64_t[:, ::1] entries):
    cdef Rows rows = Rows.__new__(Rows)
    rows.sample, rows.entries, rows.count, rows.counts = sample, entries, entries.shape[1], None
    return rows


cdef class Rows:
    """The rows at one node. Splitting uses them up."""

    cdef Sample sample
    cdef int64_t[:, ::1] entries
    cdef readonly Py_ssize_t count
    cdef bint peeled
    cdef double[:, :, ::1] counts  # Per column a heap of sums over blocks; slot 0 has the sums of the NaN rows.
    cdef double[::1] hints  # The last best scores: per column, then overall.

    def ids(self):
        entries = np.asarray(self.entries[self.sample.width])
        return entries if self.count == len(entries) else entries[entries < STRUCK]

    def totals(self):
        """The weight per class, as a list."""
        cdef double* sums = &self.sample.scratch[0]
        self._total(sums)
        return [sums[at] for at in range(self.sample.classes)]

    def standardize(self):
        """For regression: return the weight, mean and variance, and give the targets mean 0 and variance 1."""
        cdef Sample s = self.sample
        cdef int64_t[::1] rows = self.entries[s.width]
        cdef double first = s.value[rows[0]], weight = 0, shift = 0, variance = 0
        cdef Py_ssize_t at
        for at in range(self.count):
            weight += s.weight[rows[at]]
            shift += s.weight[rows[at]] * (s.value[rows[at]] - first)
        shift /= weight
        for at in range(self.count):
            s.standard[rows[at]] = s.value[rows[at]] - first - shift
            variance += s.weight[rows[at]] / weight * s.standard[rows[at]] * s.standard[rows[at]]
        for at in range(self.count if variance > 0 else 0):
            s.standard[rows[at]] /= sqrt(variance)
        return weight, first + shift, variance

    def targets_changed(self):
        self.counts, self.peeled = None, False

    cdef void _total(self, double* sums) noexcept nogil:
        cdef Py_ssize_t at, last = self.sample.width
        memset(sums, 0, (self.sample.classes + 1) * sizeof(double))
        if self.counts is not None:
            memcpy(sums, &self.counts[last, 1, 0], (self.sample.classes + 1) * sizeof(double))
            return
        for at in range(self.entries.shape[1]):
            if not self.entries[last, at] & STRUCK:
                self.sample.add(sums, _row(self.entries[last, at]))

    def best_cuts(
        self, int kernel, const double[::1] costs, Py_ssize_t min_rows, double least, bint each, double[:, ::1] out
    ):
        """Return the column with the best score per cost, or -1. Ties go to the first column and the lowest cut.

        That column's row of `out`, or with `each` every row, gets the score (-inf for no cut), the threshold, whether
        NaN goes left (-1 if there is none here), and the weight per class on the left.
        """
        cdef Sample s = self.sample
        cdef Scan scan
        cdef Py_ssize_t column, winner = -1
        cdef int attempt
        cdef double bar = -INFINITY
        if self.peeled and self.counts is None and has_bound(kernel) and s.classes <= MOST_INDEXED_CLASSES:
            self._index()
        cdef bint bounded = self.counts is not None and has_bound(kernel)
        scan.node.kernel, scan.node.classes, scan.node.total = kernel, s.classes, &s.scratch[0]
        scan.node.xlogx = NULL if s.xlogx is None else &s.xlogx[0]
        scan.left, scan.least_rows, scan.most_rows = &s.scratch[s.classes + 1], min_rows, self.count - min_rows
        with nogil:
            self._total(&s.scratch[0])
            prepare(&scan.node)
            # The best score is usually close to the parent's, and a high bar from the start skips far more.
            if each:
                for column in range(s.width):
                    for attempt in range(0 if bounded else 2, 3):
                        scan.bar = max(self._opening_bar(column, attempt), least - _TIE)
                        if self._search(&scan, column, bounded, &out[column, 0]):
                            if bounded:
                                self.hints[column] = out[column, 0]
                            break
            for attempt in range(3 if each else 0 if bounded else 2, 3):
                bar = self._opening_bar(s.width, attempt)
                for column in range(s.width):
                    scan.bar = max(bar * costs[column], least - _TIE)
                    if self._search(&scan, column, bounded, &out[column, 0]):
                        winner, bar = column, out[column, 0] / costs[column] + _TIE
                if winner >= 0:
                    if bounded:
                        self.hints[s.width] = bar
                    break
        return winner

    cdef inline double _opening_bar(self, Py_ssize_t hint, int attempt) noexcept nogil:
        return -INFINITY if attempt == 2 else self.hints[hint] * (0.8 if attempt == 0 else 0.3) - _TIE

    cdef Py_ssize_t _known(self, Py_ssize_t column) noexcept nogil:
        """How many entries stand before the NaNs."""
        cdef Py_ssize_t low = 0, high = self.entries.shape[1], middle
        while low < high and _rank(self.entries[column, high - 1]) == MISSING:
            middle = (low + high) // 2
            if _rank(self.entries[column, middle]) == MISSING:
                high = middle
            else:
                low = middle + 1
        return high

    cdef bint _search(self, Scan* scan, Py_ssize_t column, bint bounded, double* out) noexcept nogil:
        cdef Py_ssize_t at, classes = self.sample.classes, size = (classes + 1) * sizeof(double)
        cdef double* absent = &self.sample.scratch[2 * (classes + 1)]
        cdef double low, high
        scan.entries, scan.known, scan.best_left = &self.entries[column, 0], self._known(column), out + 3
        scan.low = -1
        memset(absent, 0, size)
        if self.counts is not None:
            memcpy(absent, &self.counts[column, 0, 0], size)
        else:
            for at in range(scan.known, self.entries.shape[1]):
                if not scan.entries[at] & STRUCK:
                    self.sample.add(absent, _row(scan.entries[at]))
        for at in range(2 if absent[classes] else 1):
            scan.missing_left, scan.last = at, self.count - (0 if at else <Py_ssize_t> absent[classes])
            if at:
                memcpy(scan.left, absent, size)
            else:
                memset(scan.left, 0, size)
            if bounded:
                scan.counts = &self.counts[column, 0, 0]
                self._descend(scan, 1)
            else:
                self._scan(scan, 0, scan.known)
        if scan.low < 0:
            out[0] = -INFINITY
            return False
        out[0], out[1], out[2] = scan.bar - _TIE, DBL_MAX, scan.best_missing_left if absent[classes] else -1
        if scan.high >= 0:
            low, high = self.sample.columns[column, scan.low], self.sample.columns[column, scan.high]
            out[1] = low / 2 + high / 2 if low <= low / 2 + high / 2 < high else low
        return True

    cdef void _scan(self, Scan* scan, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
        """Move entries to the left one by one, and try the cut after each."""
        cdef Py_ssize_t at, after, classes = scan.node.classes, rows
        cdef const int64_t* entries = scan.entries
        cdef double value
        for at in range(start, end):
            if entries[at] & STRUCK:
                continue
            self.sample.add(scan.left, _row(entries[at]))
            rows, after = <Py_ssize_t> scan.left[classes], at + 1
            if rows < scan.least_rows or rows > scan.most_rows:
                continue
            if rows < scan.last and _rank(entries[after]) == _rank(entries[at]) and not entries[after] & STRUCK:
                continue
            value = score(&scan.node, scan.left)
            if not value > scan.bar:
                continue
            if rows < scan.last:
                while entries[after] & STRUCK:
                    after += 1
                if _rank(entries[after]) == _rank(entries[at]):
                    continue
            scan.low, scan.high = _row(entries[at]), _row(entries[after]) if rows < scan.last else -1
            scan.bar, scan.best_missing_left = value + _TIE, scan.missing_left
            memcpy(scan.best_left, scan.left, classes * sizeof(double))

    cdef void _descend(self, Scan* scan, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t c, classes = scan.node.classes, blocks = self.counts.shape[1] // 2
        cdef const double* run = scan.counts + slot * (classes + 1)
        if not run[classes]:
            return
        if (
            scan.left[classes] + run[classes] < scan.least_rows
            or scan.left[classes] >= scan.most_rows
            or not may_beat(&scan.node, scan.left, run, scan.bar)
        ):
            for c in range(classes + 1):
                scan.left[c] += run[c]
        elif slot >= blocks:
            self._scan(scan, (slot - blocks) * BLOCK, min((slot - blocks + 1) * BLOCK, scan.known))
        else:
            self._descend(scan, 2 * slot)
            self._descend(scan, 2 * slot + 1)

    cdef _index(self):
        cdef Py_ssize_t column, at, c, blocks = 1, width = self.sample.width, classes = self.sample.classes
        cdef int64_t entry
        while blocks * BLOCK < self.entries.shape[1]:
            blocks *= 2
        self.counts, self.hints = np.zeros((width + 1, 2 * blocks, classes + 1)), np.zeros(width + 1)
        for column in range(width + 1):
            for at in range(self.entries.shape[1]):
                entry = self.entries[column, at]
                if not entry & STRUCK:
                    c = 0 if _rank(entry) == MISSING else blocks + at // BLOCK
                    self.sample.add(&self.counts[column, c, 0], _row(entry))
                    self.sample.places[_row(entry), column] = at
            for at in range(blocks - 1, 0, -1):
                for c in range(classes + 1):
                    self.counts[column, at, c] = self.counts[column, 2 * at, c] + self.counts[column, 2 * at + 1, c]

    def cut(self, Py_ssize_t column, double threshold, bint missing_left):
        """The rows with `column <= threshold`, and the others."""
        cdef Sample s = self.sample
        cdef Py_ssize_t at, size = self.entries.shape[1], known = self._known(column), edge = 0, high = known
        while edge < high:
            at = (edge + high) // 2
            if s.columns[column, _row(self.entries[column, at])] <= threshold:
                edge = at + 1
            else:
                high = at
        if self.counts is not None and 2 * self.count > size:
            rows = self._live_before(column, edge) + missing_left * <Py_ssize_t> self.counts[column, 0, s.classes]
            if rows * LOPSIDED < self.count:
                return [self._peel(column, rows, 0, edge, known if missing_left else size), self]
            if (self.count - rows) * LOPSIDED < self.count:
                return [self, self._peel(column, self.count - rows, edge, known, size if missing_left else known)]
        for at in range(size):
            if not self.entries[column, at] & STRUCK:
                s.branch[_row(self.entries[column, at])] = at >= edge and (at < known or not missing_left)
        return self._deal(2)

    def divide(self, branch, branches):
        """The rows of each branch, given the branch of each of `ids()`."""
        np.asarray(self.sample.branch)[self.ids()] = branch
        return self._deal(branches)

    cdef Py_ssize_t _live_before(self, Py_ssize_t column, Py_ssize_t edge) noexcept:
        cdef Py_ssize_t at, rows = 0, blocks = self.counts.shape[1] // 2, slot = blocks + edge // BLOCK
        if slot == 2 * blocks:
            return <Py_ssize_t> self.counts[column, 1, self.sample.classes]
        for at in range(edge - edge % BLOCK, edge):
            rows += not self.entries[column, at] & STRUCK
        while slot > 1:
            if slot % 2:
                rows += <Py_ssize_t> self.counts[column, slot - 1, self.sample.classes]
            slot //= 2
        return rows

    cdef Rows _peel(self, Py_ssize_t by, Py_ssize_t rows, Py_ssize_t start, Py_ssize_t end, Py_ssize_t tail):
        """Take out the rows whose entries in column `by` lie in start:end or from `tail` on."""
        cdef Sample s = self.sample
        cdef int64_t[:, ::1] taken = np.empty((s.width + 1, rows), np.int64)
        cdef Py_ssize_t column, at, count = 0
        cdef int64_t entry
        for at in range(start, end + self.entries.shape[1] - tail):
            entry = self.entries[by, at if at < end else at - end + tail]
            if not entry & STRUCK:
                taken[s.width, count] = _row(entry)
                count += 1
        for column in range(s.width + 1):
            for at in range(rows):
                taken[column, at] = self._strike(column, taken[s.width, at])
            qsort(&taken[column, 0], rows, sizeof(int64_t), _ascending)
        self.count -= rows
        return _rows(s, taken)

    cdef int64_t _strike(self, Py_ssize_t column, int32_t row) noexcept:
        cdef Py_ssize_t at = self.sample.places[row, column], c = self.sample.target[row], last = self.sample.classes
        cdef Py_ssize_t slot = self.counts.shape[1] // 2 + at // BLOCK
        cdef int64_t entry = self.entries[column, at]
        cdef double* sums = &self.counts[column, 0 if _rank(entry) == MISSING else slot, 0]
        self.entries[column, at] |= STRUCK
        sums[c], sums[last] = max(0.0, sums[c] - self.sample.weight[row]), sums[last] - 1
        if _rank(entry) == MISSING:
            return entry
        if self.sample.xlogx is None:  # Subtracting fractional weights would not leave an exact zero.
            memset(sums, 0, (last + 1) * sizeof(double))
            for at in range(at - at % BLOCK, min(at - at % BLOCK + BLOCK, self.entries.shape[1])):
                if not self.entries[column, at] & STRUCK and _rank(self.entries[column, at]) != MISSING:
                    self.sample.add(sums, _row(self.entries[column, at]))
        while slot > 1:
            slot //= 2
            self.counts[column, slot, c] = self.counts[column, 2 * slot, c] + self.counts[column, 2 * slot + 1, c]
            self.counts[column, slot, last] -= 1
        return entry

    cdef list _deal(self, Py_ssize_t branches):
        cdef Sample s = self.sample
        cdef Py_ssize_t column, at, part
        cdef int64_t entry
        cdef int64_t[::1] sizes = np.zeros(branches, np.int64)
        cdef Rows child
        for at in range(self.entries.shape[1]):
            if not self.entries[s.width, at] & STRUCK:
                sizes[s.branch[self.entries[s.width, at]]] += 1
        children = [_rows(s, np.empty((s.width + 1, sizes[part]), np.int64)) for part in range(branches)]
        cdef uintptr_t[::1] addresses = np.empty(branches, np.uintp)
        cdef int64_t** cursors = <int64_t**> &addresses[0]
        for part in range(branches):
            child = children[part]
            child.peeled = child.count >= LARGE and (self.count - child.count) * LOPSIDED < self.count
            cursors[part] = &child.entries[0, 0]
        with nogil:
            for column in range(s.width + 1):
                for at in range(self.entries.shape[1]):
                    entry = self.entries[column, at]
                    if not entry & STRUCK:
                        part = s.branch[_row(entry)]
                        cursors[part][0] = entry
                        cursors[part] += 1
        return children
