"""Expand a tally of trees from the top, a whole axis at a time, and meet each distinct state once.

A *term* is what is left of a tree once the axes above are fixed; equal terms are one number. A *state* has, for each
side, its winner or its totals so far, and the terms that are still open. It waits at the first level that they test.
"""

import numpy as np

cimport cython
from libc.float cimport DBL_MIN
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy, memset

from dtbdd.diagrams._tables cimport (
    Table, Words, candidate, clear, extend, fill, first_slot, high_half, low_half, mixed, next_slot, packed, push,
    release,
)

cdef enum:
    OPEN = -1
    TERM_WORDS = 4
    # A state's words: its number and its count of entries; its mass; each side's winner and totals; the entries.
    MASS = 1
    HEAD = 2

cdef int64_t BEATEN = -(<int64_t>1 << 61)


cdef struct Term:
    int32_t test, left, right
    int32_t top  # The first level that it tests.
    int32_t side
    int32_t place  # Among the entries of the state that is being made, or -1.
    int32_t runs  # Where its runs start, or -1 until they are needed. A run is the cell at which it ends, and a term.
    int32_t added  # It is a leaf that goes into the totals, and need not be remembered.


cdef struct Level:
    Words states
    Table table


cdef struct Cursor:
    int32_t term, copies
    int32_t run  # Its current one.
    int32_t next  # The next cursor whose run ends at the same cell.


@cython.final
cdef class Expansion:
    """`leaf` gives each leaf of `trees` its row in `amounts`, `side` and `added`. `base` has a row per side.

    A side elects among its first `choices` columns: the one that leads all others by more than `slack`, or with a
    slack of 0 the first of the greatest. `below[start[level] + cell]` is the chance of the cells below that one.
    """

    cdef readonly Py_ssize_t states
    cdef Py_ssize_t levels, sides, width, head, waiting, resume, steps
    cdef const int32_t[::1] size, ordered, test_level, test_cut, test_mask, choices
    cdef const uint64_t[::1] masks
    cdef const int64_t[::1] slack, start
    cdef const double[::1] below
    cdef int32_t[::1] ending  # Per cell, the first cursor whose run ends there.
    cdef Level* level
    cdef Table term_table
    cdef Words terms, bounds, runs, stack, cursors, parent, child, totals, edges, expanded

    def __init__(self, trees, order, leaf, amounts, side, added, base, choices, slack, below, start):
        grid = trees.grid
        self.levels, self.sides, self.width = len(order), len(base), base.shape[1]
        self.head = HEAD + self.sides * (1 + self.width)
        self.size, self.ordered = grid.sizes[order], grid.ordered[order]
        level_of = np.zeros(grid.axes, np.int32)
        level_of[order] = np.arange(len(order))
        self.test_level, self.test_cut, self.test_mask = level_of[grid.test_axis], grid.test_cut, grid.test_mask
        self.masks, self.choices, self.slack, self.below, self.start = grid.masks, choices, slack, below, start
        self.ending = np.full(grid.sizes.max(initial=0) + 1, -1, np.int32)
        self.level = <Level*>calloc(self.levels + 1, sizeof(Level))
        if self.level == NULL:
            raise MemoryError
        extend(&self.totals, 2 * self.sides * self.width)
        self.take_leaves(amounts, side, added)
        self.take_trees(trees.test, trees.right, trees.roots, leaf, base)

    def __dealloc__(self):
        cdef Py_ssize_t level
        if self.level != NULL:
            for level in range(self.levels + 1):
                release(&self.level[level].states)
                clear(&self.level[level].table)
        free(self.level)
        clear(&self.term_table)
        release(&self.terms)
        release(&self.bounds)
        release(&self.runs)
        release(&self.stack)
        release(&self.cursors)
        release(&self.parent)
        release(&self.child)
        release(&self.totals)
        release(&self.edges)
        release(&self.expanded)

    @property
    def bytes(self):
        """About how much memory it holds."""
        words = self.terms.count + self.bounds.count + self.runs.count + self.term_table.size
        return 8 * (words + self.waiting + self.edges.count + self.expanded.count)

    def masses(self, Py_ssize_t level):
        """The chance of each state that waits at `level`."""
        cdef int64_t* state = self.level[level].states.at
        cdef Py_ssize_t at
        result = np.empty(self.level[level].table.count)
        cdef double[::1] found = result
        for at in range(found.shape[0]):
            memcpy(&found[at], state + MASS, sizeof(double))
            state += self.head + low_half(state[0])
        return result

    def expand(self, Py_ssize_t level, double least, Py_ssize_t steps):
        """Go on for about `steps` steps with the states of `level` that have the mass `least`. True once it is done."""
        cdef Level* own = &self.level[level]
        cdef int64_t* state
        cdef double mass
        clear(&own.table)
        self.steps = 0
        while self.resume < own.states.count:
            if self.steps >= steps:
                return False
            state = own.states.at + self.resume
            self.resume += self.head + low_half(state[0])
            memcpy(&mass, state + MASS, sizeof(double))
            if mass >= least:
                self.branch(level, state, mass)
        self.waiting -= own.states.count
        self.resume = 0
        release(&own.states)
        return True

    def closed(self):
        """The states that test nothing: their numbers, their winners, and the leaves that they remember, in turn."""
        cdef Level* own = &self.level[self.levels]
        cdef Py_ssize_t row, side, at, count = own.table.count, kept = 0
        cdef int64_t* state = own.states.at
        entries = own.states.count - count * self.head
        found = [np.empty(shape, np.int32) for shape in (count, (count, self.sides), entries)]
        cdef int32_t[::1] numbers = found[0], leaves = found[2]
        cdef int32_t[:, ::1] winners = found[1]
        for row in range(count):
            numbers[row] = high_half(state[0])
            for side in range(self.sides):
                winners[row, side] = state[HEAD + side * (1 + self.width)]
            for at in range(low_half(state[0])):
                leaves[kept] = high_half(state[self.head + at])
                kept += 1
            state += self.head + low_half(state[0])
        return found

    def graph(self):
        """Two words per expanded state, from the top: its number with its level, and its first edge; and the edges.

        An edge is the cell at which it ends, with a state. The arrays live only as long as this object.
        """
        return _view(&self.expanded), _view(&self.edges)

    cdef inline Term* term(self, Py_ssize_t number) noexcept:
        return <Term*>self.terms.at + number

    cdef int take_leaves(self, const int64_t[:, ::1] amounts, const int32_t[::1] side, const int32_t[::1] added) except -1:
        cdef Py_ssize_t leaf, column
        cdef int64_t* bounds
        for leaf in range(side.shape[0]):
            extend(&self.terms, TERM_WORDS)
            self.term(leaf)[0] = Term(-1, -1, -1, self.levels, side[leaf], -1, -1, added[leaf])
            bounds = extend(&self.bounds, 2 * self.width)
            for column in range(self.width):
                bounds[column] = bounds[self.width + column] = amounts[leaf, column]
        return 0

    cdef int take_trees(
        self, const int32_t[::1] test, const int32_t[::1] right, const int32_t[::1] roots, leaf, const int64_t[:, ::1] base
    ) except -1:
        cdef int32_t[::1] made = np.array(leaf, np.int32)
        cdef Py_ssize_t node, side, column, member
        for node in reversed(range(test.shape[0])):
            if test[node] >= 0:
                made[node] = self.split(test[node], made[node + 1], made[right[node]])
        cdef int64_t* head = extend(&self.parent, self.head)
        for side in range(self.sides):
            head[HEAD + side * (1 + self.width)] = OPEN
            for column in range(self.width):
                head[HEAD + side * (1 + self.width) + 1 + column] = base[side, column]
        cdef Cursor* cursors = <Cursor*>extend(&self.cursors, 2 * roots.shape[0])
        self.start_totals(head)
        for member in range(roots.shape[0]):
            cursors[member] = Cursor(made[roots[member]], 1, -1, -1)
            self.count(cursors[member].term, 1)
        return self.arrive(head, cursors, roots.shape[0], 1.0)

    cdef int32_t split(self, int32_t test, int32_t left, int32_t right) except -1:
        """The term with this test on top."""
        if left == right:
            return left
        cdef uint64_t digest = mixed(mixed(packed(left, right)) + test)
        cdef Py_ssize_t column, found, slot = first_slot(&self.term_table, digest), width = self.width
        while self.term_table.slots[slot]:
            found = candidate(&self.term_table, slot, digest)
            if found >= 0 and self.term(found).test == test:
                if self.term(found).left == left and self.term(found).right == right:
                    return found
            slot = next_slot(&self.term_table, slot)
        found = self.terms.count // TERM_WORDS
        extend(&self.terms, TERM_WORDS)
        cdef int32_t top = min(self.test_level[test], self.term(left).top, self.term(right).top)
        self.term(found)[0] = Term(test, left, right, top, self.term(left).side, -1, -1, False)
        fill(&self.term_table, slot, digest, found)
        cdef int64_t* own = extend(&self.bounds, 2 * width)
        cdef int64_t* first = self.bounds.at + 2 * width * left
        cdef int64_t* second = self.bounds.at + 2 * width * right
        for column in range(width):
            own[column] = min(first[column], second[column])
            own[width + column] = max(first[width + column], second[width + column])
        return found

    cdef int find_runs(self, int32_t wanted, Py_ssize_t level) except -1:
        """Work out what a term becomes in each cell of its first level, children first."""
        cdef Term* term
        push(&self.stack, wanted)
        while self.stack.count:
            term = self.term(self.stack.at[self.stack.count - 1])
            if self.lacks_runs(term.left, level):
                push(&self.stack, term.left)
            elif self.lacks_runs(term.right, level):
                push(&self.stack, term.right)
            else:
                self.stack.count -= 1
                self.join_runs(self.stack.at[self.stack.count], level)
        return 0

    cdef inline bint lacks_runs(self, int32_t number, Py_ssize_t level) noexcept:
        return self.term(number).top == level and self.term(number).runs < 0

    cdef int join_runs(self, int32_t number, Py_ssize_t level) except -1:
        cdef Term term = self.term(number)[0]
        cdef int32_t size = self.size[level], ordered = self.ordered[level], cell = 0, end, made, loose
        cdef Py_ssize_t first = self.runs.count
        cdef Py_ssize_t at_left = self.term(term.left).runs if self.term(term.left).top == level else -1
        cdef Py_ssize_t at_right = self.term(term.right).runs if self.term(term.right).top == level else -1
        cdef int64_t left, right
        while cell < size:
            left = packed(size, term.left) if at_left < 0 else self.runs.at[at_left]
            right = packed(size, term.right) if at_right < 0 else self.runs.at[at_right]
            end = min(high_half(left), high_half(right))
            if self.test_level[term.test] != level:
                made = self.split(term.test, low_half(left), low_half(right))
            elif cell < self.test_cut[term.test]:
                made, end = low_half(left), min(end, self.test_cut[term.test])
            elif cell < ordered:
                made, end = low_half(right), min(end, ordered)
            else:
                loose, end = cell - ordered, cell + 1
                made = low_half(left if self.masks[self.test_mask[term.test] + loose // 64] >> loose % 64 & 1 else right)
            if self.runs.count > first and low_half(self.runs.at[self.runs.count - 1]) == made:
                self.runs.count -= 1
            push(&self.runs, packed(end, made))
            if at_left >= 0 and end == high_half(left):
                at_left += 1
            if at_right >= 0 and end == high_half(right):
                at_right += 1
            cell = end
            self.steps += 4
        self.term(number).runs = first
        return 0

    cdef int branch(self, Py_ssize_t level, int64_t* state, double mass) except -1:
        """Sweep the level's cells, and give the state an edge for each run in which none of its terms changes."""
        cdef Py_ssize_t at, count = low_half(state[0]), first = self.edges.count
        cdef int32_t size = self.size[level], cell = 0, end, moving, following, target
        cdef double chance  # A state that has any keeps some mass, however small.
        cdef const double* below = &self.below[self.start[level]]
        self.cursors.count = 0
        cdef Cursor* cursors = <Cursor*>extend(&self.cursors, 2 * count)
        self.start_totals(state)
        for at in range(count):
            cursors[at] = Cursor(high_half(state[self.head + at]), low_half(state[self.head + at]), -1, -1)
            if self.lacks_runs(cursors[at].term, level):
                self.find_runs(cursors[at].term, level)
            if self.term(cursors[at].term).top == level:
                self.enter(cursors, at, self.term(cursors[at].term).runs)
            self.count(cursors[at].term, cursors[at].copies)
        push(&self.expanded, packed(high_half(state[0]), level))
        push(&self.expanded, first)
        while cell < size:
            end = cell + 1
            while self.ending[end] < 0:
                end += 1
            chance = below[end] - below[cell]
            target = self.arrive(state, cursors, count, max(mass * chance, DBL_MIN) if chance else 0.0)
            if self.edges.count > first and low_half(self.edges.at[self.edges.count - 1]) == target:
                self.edges.count -= 1
            push(&self.edges, packed(end, target))
            moving, self.ending[end] = self.ending[end], -1
            while moving >= 0 and end < size:
                following = cursors[moving].next
                self.count(cursors[moving].term, -cursors[moving].copies)
                self.enter(cursors, moving, cursors[moving].run + 1)
                self.count(cursors[moving].term, cursors[moving].copies)
                moving = following
            cell = end
        self.steps += size
        return 0

    cdef inline void enter(self, Cursor* cursors, int32_t at, int32_t run) noexcept:
        cdef int32_t end = high_half(self.runs.at[run])
        cursors[at].term, cursors[at].run, cursors[at].next = low_half(self.runs.at[run]), run, self.ending[end]
        self.ending[end] = at

    cdef inline void start_totals(self, int64_t* state) noexcept:
        """`totals` has, per side, the least and then the greatest that each column can still become."""
        cdef Py_ssize_t side, column, width = self.width
        for side in range(self.sides):
            for column in range(width):
                self.totals.at[2 * width * side + column] = state[HEAD + side * (1 + width) + 1 + column]
                self.totals.at[2 * width * side + width + column] = self.totals.at[2 * width * side + column]

    cdef inline void count(self, int32_t number, int64_t copies) noexcept:
        cdef Py_ssize_t at, length = 2 * self.width
        cdef int64_t* totals = self.totals.at + length * self.term(number).side
        cdef int64_t* bounds = self.bounds.at + length * number
        for at in range(length):
            totals[at] += copies * bounds[at]
        self.steps += 1 + length

    cdef inline bint elect(self, Py_ssize_t side, int64_t* own) noexcept:
        """Write a side's winner into `own` if it is certain. Else mark the columns that can no longer win."""
        cdef Py_ssize_t column, leader = 0, rivals = 0
        cdef int64_t* least = self.totals.at + 2 * self.width * side
        cdef int64_t* most = least + self.width
        if own[0] != OPEN or not self.choices[side]:
            return own[0] != OPEN
        for column in range(self.choices[side]):
            if least[column] > least[leader]:
                leader = column
        for column in range(self.choices[side]):
            if column == leader:
                continue
            if least[leader] - most[column] + (leader < column) <= self.slack[side]:
                rivals += 1
            elif not self.slack[side]:
                own[1 + column] = BEATEN
        if not rivals:
            own[0] = leader
            memset(own + 1, 0, self.width * sizeof(int64_t))
        return not rivals

    cdef inline void normalise(self, Py_ssize_t side, int64_t* own) noexcept:
        """Only the differences between the columns that can still win matter, so states that share those are one."""
        cdef Py_ssize_t column
        cdef int64_t shift = BEATEN
        for column in range(self.choices[side]):
            shift = max(shift, own[1 + column])
        for column in range(self.choices[side]):
            own[1 + column] = BEATEN if own[1 + column] < BEATEN // 2 else own[1 + column] - shift

    cdef int32_t arrive(self, int64_t* parent, Cursor* cursors, Py_ssize_t count, double mass) except -1:
        """The number of the state that the cursors stand for, which gains `mass`."""
        cdef Py_ssize_t side, at, column, entries = 0, level = self.levels, width = self.width
        cdef uint64_t digest = 0
        cdef bint settled = True
        cdef Term* term
        cdef int64_t* own
        self.child.count = 0
        cdef int64_t* state = extend(&self.child, self.head + count)
        memcpy(state, parent, self.head * sizeof(int64_t))
        for side in range(self.sides):
            settled &= self.elect(side, state + HEAD + side * (1 + width))
        if settled:
            count = 0
        for at in range(count):
            term = self.term(cursors[at].term)
            own = state + HEAD + term.side * (1 + width)
            if own[0] != OPEN:
                continue
            if term.added:
                for column in range(width):
                    own[1 + column] += cursors[at].copies * self.bounds.at[2 * width * cursors[at].term + column]
                continue
            if term.place < 0:
                term.place, level = entries, min(level, term.top)
                state[self.head + entries] = packed(cursors[at].term, 0)
                entries += 1
            state[self.head + term.place] += cursors[at].copies
            digest += mixed(cursors[at].term) * cursors[at].copies  # A sum, as the entries have no order.
        for side in range(self.sides):
            self.normalise(side, state + HEAD + side * (1 + width))
        for at in range(HEAD, self.head):
            digest = mixed(digest + state[at])
        cdef int32_t number = self.look_up(level, state, entries, digest, mass)
        for at in range(entries):
            self.term(high_half(state[self.head + at])).place = -1
        self.steps += 16 + count + self.head
        return number

    cdef int32_t look_up(self, Py_ssize_t level, int64_t* state, Py_ssize_t entries, uint64_t digest, double mass) except -1:
        cdef Level* own = &self.level[level]
        cdef Py_ssize_t found, slot = first_slot(&own.table, digest)
        cdef double before
        while own.table.slots[slot]:
            found = candidate(&own.table, slot, digest)
            if found >= 0 and self.is_same(own.states.at + found, state, entries):
                memcpy(&before, own.states.at + found + MASS, sizeof(double))
                mass += before
                memcpy(own.states.at + found + MASS, &mass, sizeof(double))
                return high_half(own.states.at[found])
            slot = next_slot(&own.table, slot)
        state[0] = packed(self.states, entries)
        memcpy(state + MASS, &mass, sizeof(double))
        found = own.states.count
        memcpy(extend(&own.states, self.head + entries), state, (self.head + entries) * sizeof(int64_t))
        fill(&own.table, slot, digest, found)
        self.waiting += self.head + entries
        self.states += 1
        return self.states - 1

    cdef inline bint is_same(self, int64_t* stored, int64_t* state, Py_ssize_t entries) noexcept:
        cdef Py_ssize_t at, place
        if low_half(stored[0]) != entries or memcmp(stored + HEAD, state + HEAD, (self.head - HEAD) * sizeof(int64_t)):
            return False
        for at in range(self.head, self.head + entries):
            place = self.term(high_half(stored[at])).place
            if place < 0 or state[self.head + place] != stored[at]:
                return False
        return True


cdef _view(Words* words):
    return np.asarray(<int64_t[:words.count]>words.at) if words.count else np.empty(0, np.int64)
