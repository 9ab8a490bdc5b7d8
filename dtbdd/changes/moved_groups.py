"""Rules for groups whose scores move far more than the other rows' do.

A group that is turned down hides among ordinary flips, but not among ordinary moves. Two trainings differ a little in
every region, and on enough rows all of that is significant. So a group is judged by the size of its move.

The rule is the one that explains most of the variance of the moves, in log-odds for probabilities. A *spread* is the
root mean square of the other rows' moves, or of those with like scores if that is larger. The group's median move must
be about 1.9 spreads if it holds 10% of the rows, and 2.7 if it holds 1%. Smaller groups, and those of under eight rows,
are left to the search by flips.
"""

from typing import NamedTuple

import numpy as np

from dtbdd.changes.held_out import FOLDS, MOST_SEGMENTS, MOST_WEAK, SPECK, Found
from dtbdd.changes.rule_aims import Rises
from dtbdd.changes.rule_search import Columns, Rule, RuleSearch, rounded, rows_of
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array

_SAMPLE, _FEWEST_ROWS, _MOST_OUTPUTS, _BANDS = 6_000, 8, 3, 8
_MEASURED = 20_000  # So many rows show how the rows outside a group move.
# Typical moves, in spreads of the other rows' moves: the least of a large group, of its rows when they are held out,
# and of further rows that it takes in.
_LEAST_SPREADS, _HELD_OUT_SPREADS, _FURTHER_SPREADS = 1.5, 1.2, 1.2
_ORDINARY = 0.5  # So many spreads of each move do not count, so that a wide, slight drift does not beat a small group.
_MOST_OF, _FURTHER_SHARE = 0.75, 0.4
_SUSPECT = 0.85  # Of the move that makes a group.
# So that a rule takes in a group and not just its worst part, the search cuts moves off: at so many spreads, or at this
# share of the largest ones.
_CAP, _CAP_SHARE = 4.0, 0.6
_LEAST_SPREAD = 0.02  # Of the old scores' own. Where nothing else moves, a group must still move by something.


class _Candidate(NamedTuple):
    rule: Rule
    rows: Array
    line: Array  # The moves that it was found in.
    pool: Array  # The rows that it was found among.


class MovedGroups:
    """`scores` has the old and the new model's raw scores: a row for each of the data's, and a column per output."""

    def __init__(self, columns: Columns, scores: Array, budget: Budget) -> None:
        self._columns, self._budget, self._count = columns, budget, scores.shape[1]
        unit = max(scores.max(), -scores.min()) or 1
        self._moves = ((scores[1] - scores[0]) / unit).astype(np.float32)
        self._levels = (scores[0].max(axis=1) / unit).astype(np.float32)
        self._measured = np.random.default_rng(0).permutation(self._count)[:_MEASURED].copy()
        self._sample = self._measured[:_SAMPLE]
        self._floor = max(_LEAST_SPREAD * float((scores[0][self._measured] / unit).std(axis=0).max()), 1e-6)
        self._fewest = max(_FEWEST_ROWS, SPECK * self._count)
        self.has_suspect = False  # Whether some rows moved far, but failed a test.

    def find(self) -> list[Found]:
        """Each is judged against the rows in no group, so that several groups do not hide each other."""
        if np.count_nonzero(_sizes(self._moves) > _LEAST_SPREADS * self._floor) < self._fewest:
            return []
        self._search = RuleSearch(self._columns, self._sample, self._lines(self._everyone)[0][self._sample] > 2)
        kept = self._candidates()
        self.has_suspect = any(self._strength(own.rows, ~own.rows) >= _SUSPECT for own in kept)
        while kept:
            others = ~np.any([own.rows for own in kept], axis=0)
            strengths = [self._strength(own.rows, others) for own in kept]
            if min(strengths) >= 1:
                break
            del kept[int(np.argmin(strengths))]
        found, taken = [], ~self._everyone
        for own in kept[:MOST_SEGMENTS]:
            if 2 * np.count_nonzero(own.rows & taken) > np.count_nonzero(own.rows):  # An earlier rule was widened.
                continue
            unseen = self._unseen(own)
            if self._spreads(unseen, others & ~unseen, fewest=_FEWEST_ROWS / 2) >= _HELD_OUT_SPREADS:
                rule = self._widened(own.rule, taken, others)
                rows = self._rows(rule)
                found.append(Found(rule, unseen | (rows & ~own.rows & ~taken), self._spreads(rows, others & ~rows)))
                taken |= rows
        return found

    def _rows(self, rule: Rule) -> Array:
        return rows_of(rule, self._columns, self._count)

    def _widened(self, rule: Rule, taken: Array, others: Array) -> Rule:
        """Without the conditions that only part a group's largest moves from its lesser ones, or from opposite ones."""
        core = self._rows(rule)
        for condition in rule:
            wider = tuple(own for own in rule if own is not condition)
            further = self._rows(wider) & ~core & ~taken
            if wider and self._goes_with(further, core, others & ~further):
                return self._widened(wider, taken, others)
        return rule

    @property
    def _everyone(self) -> Array:
        return np.ones(self._count, dtype=np.bool_)

    def _candidates(self) -> list[_Candidate]:
        """Each among the rows that those before it leave."""
        found, pool, weak = list[_Candidate](), self._everyone, 0
        while weak < MOST_WEAK and len(found) <= MOST_SEGMENTS and np.count_nonzero(pool) > 2 * self._fewest:
            rivals = [self._candidate(line, pool) for line in self._lines(pool)]
            rivals = [own for own in rivals if self._spreads(own.rows, pool & ~own.rows)]
            if not rivals:
                break
            found.append(best := self._most_telling(rivals, pool))
            pool = pool & ~best.rows
            if self._strength(best.rows, pool) < _SUSPECT:
                weak += 1
        return found

    def _most_telling(self, rivals: list[_Candidate], pool: Array) -> _Candidate:
        """The strongest. But where a group moves both ways, that is only its rising or its falling part."""
        best = max(rivals, key=lambda own: self._strength(own.rows, pool & ~own.rows))
        for own in rivals:
            further, others = own.rows & ~best.rows, pool & ~own.rows & ~best.rows
            holds_it = np.count_nonzero(own.rows & best.rows) >= _MOST_OF * np.count_nonzero(best.rows)
            if holds_it and self._goes_with(further, best.rows, others) and self._strength(own.rows, others) >= 1:
                best = own
        return best

    def _goes_with(self, further: Array, core: Array, others: Array) -> bool:
        """Whether further rows belong to a group. Its neighbours share some of its leaves, and so move a little too."""
        least = max(_FURTHER_SPREADS, _FURTHER_SHARE * self._spreads(core, others, fewest=1))
        return self._spreads(further, others, fewest=1) >= least

    def _lines(self, pool: Array) -> list[Array]:
        """Per row and in spreads: the size of its move, then its rise and its fall in the main outputs."""
        pool = self._measured[pool[self._measured]]
        moves = self._moves - np.median(self._moves[pool], axis=0)
        spread = max(float(np.median(_sizes(moves[pool]))) / 0.6745, self._floor)
        cap = max(_CAP, _CAP_SHARE * float(np.quantile(_sizes(moves[pool]), 1 - SPECK)) / spread)
        moves = np.clip(moves / spread, -cap, cap)
        outputs = np.argsort(-np.square(moves[pool]).sum(axis=0), kind="stable")[:_MOST_OUTPUTS]
        lines = [_sizes(moves), *(sign * moves[:, output] for output in outputs for sign in (1, -1))]
        return [np.maximum(line - _ORDINARY, 0) for line in lines]

    def _best(self, line: Array, pool: Array) -> Rule:
        fewest = max(_FEWEST_ROWS, SPECK * len(self._sample))
        return self._search.best(Rises(line[self._sample], pool[self._sample], fewest), self._budget)

    def _candidate(self, line: Array, pool: Array) -> _Candidate:
        rule = rounded(self._best(line, pool), self._columns, Rises(line, pool, self._fewest))
        return _Candidate(rule, pool & self._rows(rule), line, pool)

    def _unseen(self, candidate: _Candidate) -> Array:
        unseen, fold = ~self._everyone, (np.arange(self._count, dtype=np.int32) % FOLDS).astype(np.int8)
        np.random.default_rng(1).shuffle(fold)
        for held in (fold == number for number in range(FOLDS)):
            rows = candidate.pool & self._rows(self._best(candidate.line, candidate.pool & ~held))
            if np.count_nonzero(rows) <= 3 * np.count_nonzero(candidate.rows):  # Or else it is about other rows.
                unseen |= held & rows
        return unseen

    def _strength(self, rows: Array, others: Array) -> float:
        """From 1 on, `rows` are a group. A small one needs more: it is picked from more rules, and shares leaves."""
        count = max(1, int(np.count_nonzero(rows)))
        return self._spreads(rows, others) / (_LEAST_SPREADS + max(4, 0.12 * self._count**0.5) / count**0.5)

    def _spreads(self, rows: Array, others: Array, fewest: float | None = None) -> float:
        """How far `rows` typically move from where the `others` go, in spreads of those. 0 if they are no group."""
        others = self._measured[others[self._measured]]
        if np.count_nonzero(rows) < (fewest or self._fewest) or len(others) < _FEWEST_ROWS:
            return 0.0
        own, rest = self._moves[rows], self._moves[others]
        if _sizes(own).mean() <= _sizes(rest).mean():  # It is the others that move.
            return 0.0
        shift = np.median(rest, axis=0)
        squares = np.square(_sizes(rest - shift))
        # A forest's moves are larger where it is unsure, so the others that had like scores count too.
        edges = np.quantile(self._levels[others], np.arange(1, _BANDS) / _BANDS)
        band = np.searchsorted(edges, self._levels[others])
        by_band = np.bincount(band, squares, _BANDS) / np.maximum(np.bincount(band, minlength=_BANDS), 1)
        alike = by_band[np.searchsorted(edges, self._levels[rows])].mean()
        return float(np.median(_sizes(own - shift)) / max(np.sqrt(max(squares.mean(), alike)), self._floor))


def _sizes(moves: Array) -> Array:
    return np.asarray(np.abs(moves).max(axis=1))
