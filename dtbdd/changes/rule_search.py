"""The rule of at most three conditions that best meets an aim, such as F1 on some flipped rows.

Small trees propose rules. Each is then improved a condition at a time, on histograms of the columns.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dtbdd.changes.round_numbers import roundest
from dtbdd.changes.rule_aims import Aim
from dtbdd.changes.rule_columns import Attribute, Condition
from dtbdd.learn.growth import induce
from dtbdd.learn.recipe import Recipe
from dtbdd.learn.training_data import TrainingData
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Schema
from dtbdd.space.floats import MAX64
from dtbdd.space.splits import Split

MOST_CONDITIONS = 3
_BINS = 128  # And one more, for NaN.
_MOST_LISTED, _MOST_CODES = 8, 12
_TREE_ROWS, _STARTS_PER_TREE, _ROUNDS = 1_500, 2, 4
_FOR_ROUNDNESS = 0.003  # The share of its score that a rule gives up for each round threshold.

Columns = Mapping[Attribute, Array]
Rule = tuple[Condition, ...]


class _View(NamedTuple):
    """A column in bins: of the numbers from each of `starts` on, or else of just that value."""

    attribute: Attribute
    starts: Array
    ordered: bool


_Draft = dict[int, Array]  # For a view's number, which of its bins are in.


class RuleSearch:
    """Searches the sample `rows`. Half of a column's bins go where those of them are that `notable` marks."""

    def __init__(self, columns: Columns, rows: Array, notable: Array) -> None:
        self._views, bins = list[_View](), []
        for attribute, values in columns.items():
            for view in _views(attribute, own := values[rows], notable):
                at = np.maximum(np.searchsorted(view.starts, own, side="right") - 1, 0)
                at = at if view.ordered else np.where(view.starts[at] == own, at, _BINS - 1)
                self._views.append(view)
                bins.append(np.where(np.isnan(own), _BINS, at))
        self._bins = np.array(bins, dtype=np.int32).reshape(len(bins), len(rows))
        self._slots = np.ascontiguousarray(self._bins.T) + (_BINS + 1) * np.arange(len(bins))
        self._ordered = np.array([view.ordered for view in self._views], dtype=np.bool_)
        self._nominal = np.array([view.attribute.categories is not None for view in self._views], dtype=np.bool_)
        self._sizes = np.array([len(view.starts) for view in self._views], dtype=np.intp)
        self._columns = np.array([view.attribute.column for view in self._views])

    def best(self, aim: Aim, budget: Budget) -> Rule:
        """The best rule for an aim on the sample's rows. It is empty if no condition is of any use."""
        if not self._views or not (aim.marked & aim.pool).any():
            return ()
        self._aim, self._pool, self._price = aim, aim.pool, aim.price
        self._known: dict[tuple, tuple[Array, Array]] = {}
        starts = [{}, *self._from_trees()] if aim.asks_trees else [{}]
        draft = max((self._improved(start, budget) for start in starts), key=self._merit)
        return tuple(self._condition(view, bins) for view, bins in draft.items())

    def _from_trees(self) -> Iterator[_Draft]:
        """The best nodes of two trees: one weighs rows as the data does, and one weighs both kinds alike."""
        kinds = [np.flatnonzero(self._pool & (self._aim.marked == kind)) for kind in (False, True)]
        rows = np.concatenate([own[:_TREE_ROWS] for own in kinds])
        views = np.unique(self._columns, return_index=True)[1].tolist()
        features = (Feature(f"x{at}", Kind.NUMERIC if self._ordered[at] else Kind.NOMINAL) for at in views)
        schema, bins = Schema(tuple(features)), self._bins[np.ix_(views, rows)].T
        matrix, target = np.where(bins == _BINS, math.nan, bins), self._aim.marked[rows].astype(np.int32)
        values = np.append(np.arange(_BINS), math.nan)
        for totals in np.array([self._aim.weight[own].sum() for own in kinds]), np.ones(2):
            weight = (totals / np.maximum(np.bincount(target, minlength=2), 1))[target]
            recipe = Recipe(nominal_splits="two-way", max_depth=MOST_CONDITIONS, min_samples_leaf=2)
            nodes = induce(TrainingData(schema, matrix, target, (False, True), weight), recipe).nodes
            drafts: dict[int, _Draft] = {0: {}}
            for node, split in enumerate(nodes.tolist()):
                if isinstance(split, Split):
                    view, passing = views[split.feature], split.passing.holds(values)
                    for child, kept in (node + 1, passing), (int(nodes.no[node]), ~passing):
                        drafts[child] = drafts[node] | {view: drafts[node].get(view, True) & kept}
            yield from sorted(drafts.values(), key=self._score, reverse=True)[:_STARTS_PER_TREE]

    def _rows(self, draft: _Draft) -> Array:
        rows = self._pool
        for view, bins in draft.items():
            rows = rows & bins[self._bins[view]]
        return rows

    def _totals(self, draft: _Draft) -> tuple[float, float]:
        """The hits of the draft's rows, and their weight."""
        rows = self._rows(draft)
        return float(self._aim.hits @ rows), float(self._aim.weight @ rows)

    def _score(self, draft: _Draft) -> float:
        return float(self._aim.score(*self._totals(draft)))

    def _merit(self, draft: _Draft) -> float:
        costs = (float(self._costs(np.array([view]), bins[None])[0]) for view, bins in draft.items())
        return self._score(draft) - self._price * sum(costs)

    def _costs(self, views: Array, bins: Array) -> Array:
        """How much there is to say of each row of `bins`, in ends of ranges."""
        sizes, ordered = self._sizes[views], self._ordered[views]
        inside = (bins[:, :-1] & (np.arange(_BINS) < sizes[:, None])).sum(axis=1)
        ends = 2 - bins[:, 0] - bins[np.arange(len(views)), sizes - 1]
        negated = self._nominal[views] & bins[:, _BINS - 1]
        listed = np.where(negated, sizes - inside, inside)
        in_sets = np.where(listed > _MOST_LISTED, 1e9, 0.75 + 0.4 * listed)
        return np.maximum(np.where(ordered, ends * (inside > 0), in_sets), 1) + 0.3 * bins[:, -1]

    def _improved(self, draft: _Draft, budget: Budget) -> _Draft:
        """Drop, replace or add one condition at a time, while that helps."""
        merit = self._merit(draft)
        for _ in range(_ROUNDS):
            before = merit
            for leaving in [*draft, *[-1] * (MOST_CONDITIONS - len(draft))]:
                budget.check()
                others = {view: bins for view, bins in draft.items() if view != leaving}
                for other in others, others | self._best_addition(others, self._totals(draft)):
                    if (found := self._merit(other)) > merit + 1e-12:
                        draft, merit = other, found
            if merit == before:
                break
        return draft

    def _histograms(self, draft: _Draft) -> tuple[Array, Array]:
        """Per view and bin, the hits of the draft's rows, and their weight."""
        key = tuple(sorted((view, bins.tobytes()) for view, bins in draft.items()))
        if key not in self._known:
            rows, size = self._rows(draft), len(self._views) * (_BINS + 1)
            slots, views = self._slots[rows].ravel(), len(self._views)
            hits, weight = (
                np.bincount(slots, own[rows].repeat(views), size).reshape(-1, _BINS + 1)
                for own in (self._aim.hits, self._aim.weight)
            )
            self._known[key] = hits, weight
        return self._known[key]

    def _best_addition(self, draft: _Draft, totals: tuple[float, float]) -> _Draft:
        """Near a rule with these `totals`, the score is about a sum over bins, and so easy to maximise."""
        (hits, rows), best, top = self._histograms(draft), {}, -math.inf
        free = np.flatnonzero(~np.isin(self._columns, self._columns[list(draft)]))
        for _ in range(2 if len(free) else 0):
            gains = self._aim.gains(hits[free], rows[free], totals)
            ordered = self._ordered[free]
            options = [(free[ordered], bins) for bins in _runs(gains[ordered], self._price)]
            for negated, own in (False, ~ordered), (True, self._nominal[free]):
                options.append((free[own], self._sets(free[own], gains[own], negated)))
            views, bins = (np.concatenate(parts) for parts in zip(*options, strict=True))
            own_hits, own_rows = (hits[views] * bins).sum(axis=1), (rows[views] * bins).sum(axis=1)
            merits = self._aim.score(own_hits, own_rows) - self._price * self._costs(views, bins)
            if merits[at := int(merits.argmax())] > top:
                best, top, totals = {int(views[at]): bins[at]}, merits[at], (own_hits[at], own_rows[at])
        return best

    def _sets(self, views: Array, gains: Array, negated: bool) -> Array:
        """The values that are worth naming, or all but those that are worth leaving out."""
        worth = (-1 if negated else 1) * gains[:, :-1] * (np.arange(_BINS) < self._sizes[views, None])
        rank = np.argsort(np.argsort(-worth, axis=1, kind="stable"), axis=1)
        named = (worth > 0.4 * self._price * (rank > 0)) & (rank < _MOST_LISTED)
        return np.column_stack([named != negated, gains[:, -1] > 0.3 * self._price])

    def _condition(self, number: int, bins: Array) -> Condition:
        view, missing = self._views[number], bool(bins[-1])
        inside = np.flatnonzero(bins[: len(view.starts)])
        if not view.ordered or not len(inside):
            negated = bool(self._nominal[number] and bins[_BINS - 1])
            members = view.starts[bins[: len(view.starts)] != negated]
            return Condition(view.attribute, members=tuple(members.tolist()), negated=negated, missing=missing)
        low = float(view.starts[inside[0]]) if inside[0] else -MAX64
        high = math.nextafter(view.starts[inside[-1] + 1], -math.inf) if inside[-1] + 1 < len(view.starts) else MAX64
        return Condition(view.attribute, low, high, missing=missing)


def _views(attribute: Attribute, values: Array, notable: Array) -> Iterator[_View]:
    known = ~np.isnan(values)
    distinct, counts = np.unique(values[known], return_counts=True)
    if not len(distinct):
        return
    if attribute.categories is not None:  # The last bin is for all other values.
        yield _View(attribute, np.sort(distinct[np.argsort(-counts, kind="stable")[: _BINS - 1]]), False)
        return
    if distinct.tolist() == [0, 1]:
        yield _View(attribute, distinct, False)
        return
    starts = distinct
    if len(distinct) > _BINS:
        ranked = (np.sort(values[rows]) for rows in (known, known & notable) if rows.any())
        starts = np.unique([own[np.linspace(0, len(own) - 1, _BINS // 2).astype(np.intp)] for own in ranked])
    yield _View(attribute, starts, True)
    if 2 < len(distinct) <= _MOST_CODES and (distinct == np.floor(distinct)).all():  # They may be categories' codes.
        yield _View(attribute, distinct, False)


def _runs(gains: Array, price: float) -> Iterator[Array]:
    """Per row of `gains`, the best runs of bins: from the first, to the last, anywhere, and none."""
    sums = np.column_stack([np.zeros(len(gains)), np.cumsum(gains[:, :-1], axis=1)])
    stop, place = (sums - np.minimum.accumulate(sums, axis=1)).argmax(axis=1), np.arange(_BINS + 1)
    start = np.where(place <= stop[:, None], sums, math.inf).argmin(axis=1)
    none = np.zeros_like(stop)
    for low, high in (none, sums.argmax(axis=1)), (sums.argmin(axis=1), none + _BINS), (start, stop), (none, none):
        yield np.column_stack([(low[:, None] <= place[:-1]) & (place[:-1] < high[:, None]), gains[:, -1] > 0.3 * price])


def rows_of(rule: Rule, columns: Columns, count: int) -> Array:
    rows = np.ones(count, dtype=np.bool_)
    for condition in rule:
        rows &= condition.holds(columns[condition.attribute])
    return rows


def rounded(rule: Rule, columns: Columns, aim: Aim) -> Rule:
    """Each end at the roundest number that does about as well as the best one. The aim is on all rows."""
    conditions, pool = list(rule), aim.pool
    for at, sign in ((at, sign) for at, condition in enumerate(rule) if condition.members is None for sign in (1, -1)):
        end, values = "low" if sign > 0 else "high", columns[rule[at].attribute]
        if abs(getattr(conditions[at], end)) < MAX64:
            conditions[at] = _with_end(conditions[at], sign, -MAX64)
            rows = pool & rows_of(tuple(conditions), columns, len(pool))
            conditions[at] = _with_end(conditions[at], sign, _lower_end(sign * values[rows], aim.hits[rows], aim))
    return tuple(sorted(conditions, key=lambda condition: condition.attribute.column))


def _with_end(condition: Condition, sign: int, end: float) -> Condition:
    return replace(condition, low=end) if sign > 0 else replace(condition, high=0.0 - end)


def _lower_end(values: Array, hits: Array, aim: Aim) -> float:
    known = ~np.isnan(values)  # The others are in wherever the end is.
    distinct, places = np.unique(values[known], return_inverse=True)
    if not len(distinct):
        return -MAX64
    above, rows = (np.cumsum(np.bincount(places, own)[::-1])[::-1] for own in (hits[known], None))
    scores = aim.score(above + hits[~known].sum(), rows + np.count_nonzero(~known))
    best = int(scores.argmax())
    # A rule that is all but exact gives up nothing.
    worse = np.flatnonzero(scores < scores[best] * (1 - _FOR_ROUNDNESS * min(1, 10 * (1 - scores[best]))))
    before, last = worse[worse < best].max(initial=-1), worse[worse > best].min(initial=len(scores)) - 1
    low = math.nextafter(distinct[before], math.inf) if before >= 0 else distinct[0]
    # With digits to spare, the end stays near the rows that it was found on.
    return roundest(low, distinct[last], distinct[best], finer=1 if low * distinct[last] <= 0 else 0)
