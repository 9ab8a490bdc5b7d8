"""The best split of a node, under one criterion or by the consensus of several."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dtbdd.learn import candidates, criteria
from dtbdd.learn._rows import TIE, Rows, Sample
from dtbdd.learn.candidates import Test
from dtbdd.learn.recipe import Criterion, Recipe
from dtbdd.learn.training_data import TrainingData
from dtbdd.space.arrays import Array
from dtbdd.space.features import Kind


class Choice(NamedTuple):
    feature: int
    score: float
    test: Test
    table: Array | None = None  # Left out where nothing needs it.


class Standard(NamedTuple):
    """What a split has to reach to be best at a node under one criterion."""

    criterion: Criterion
    best: list[Choice]  # The columns' best splits that tie for first place, in column order.
    merit: float
    least: float  # The first of two stages.

    def is_met(self, table: Array, cost: float) -> bool:
        if self.criterion.two_way and len(table) != 2:
            return False
        score = float(self.criterion.score(table[None])[0])
        merit = float(criteria.gain_ratio(table)) if self.criterion.two_stage else score
        return score >= self.least - TIE and merit / cost >= self.merit - TIE


class SplitSearch:
    """Searches the nodes of one tree. `target` may be changed between searches, as bottom-up induction does."""

    def __init__(self, data: TrainingData, recipe: Recipe) -> None:
        self.data, self.recipe, self.costs = data, recipe, recipe.costs(data)
        self.regression = data.classes is None
        self.classes = 2 if data.classes is None else len(data.classes)
        self.target = np.zeros(len(data), np.int32) if self.regression else data.target.astype(np.int32)
        # Weights far from 1 would overflow or vanish in the products that the criteria take.
        self.weight = data.weight if 1e-6 < data.weight.max() < 1e12 else data.weight / data.weight.max()
        self._nominal = [at for at, feature in enumerate(data.schema.features) if feature.kind is Kind.NOMINAL]
        self._numeric = sorted(set(range(len(self.costs))).difference(self._nominal))
        self._slot = {feature: slot for slot, feature in enumerate(self._numeric)}
        self._numeric_costs = self.costs[self._numeric]
        self._found = np.zeros((len(self._numeric), 3 + self.classes))
        self._levels: dict[int, tuple[Array, Array]] = {}

    def root(self) -> Rows:
        numbers = np.ascontiguousarray(self.data.matrix.T[self._numeric])
        value = np.ascontiguousarray(self.data.target, dtype=np.float64) if self.regression else None
        return Sample(numbers, self.target, self.weight, self.classes, value).root()

    def best(self, rows: Rows, judges: Sequence[Criterion], least: float) -> Choice | None:
        """The split that most `judges` rank best, if any scores `least`. Ties go to the first column."""
        judge = judges[0]
        if len(judges) == 1 and judge.kernel is not None and not judge.two_stage:
            choices = self._tabulated(rows, judge, self._nominal, least) if self._nominal else []
            slot = rows.best_cuts(
                judge.kernel, self._numeric_costs, self.recipe.min_samples_leaf, least, False, self._found
            )
            choices += [self._cut(slot)] if slot >= 0 else []
            if len(choices) < 2:
                return choices[0] if choices else None
            top = max(choice.score / self.costs[choice.feature] for choice in choices)
            return min((c for c in choices if c.score / self.costs[c.feature] >= top - TIE), key=lambda c: c.feature)
        standards = [self.standard(rows, judge, least) for judge in judges]
        if len(judges) == 1:
            return next(iter(standards[0].best), None)
        return self._consensus(standards)

    def _consensus(self, standards: list[Standard]) -> Choice | None:
        nominees: dict[tuple[float, bytes], tuple[Choice, Array]] = {}
        for choice in sorted((c for s in standards for c in s.best), key=lambda c: (c.feature, c.test.threshold)):
            assert choice.table is not None
            nominees.setdefault((self.costs[choice.feature], choice.table.tobytes()), (choice, choice.table))
        if len(nominees) < 2:
            return next((choice for choice, _ in nominees.values()), None)
        votes = [sum(s.is_met(table, cost) for s in standards) for (cost, _), (_, table) in nominees.items()]
        return list(nominees.values())[votes.index(max(votes))][0]

    def standard(self, rows: Rows, judge: Criterion, least: float = 0.0) -> Standard:
        """Rank the best split of every column."""
        floor = -math.inf if judge.two_stage or least <= 0 else least
        tabulated = self._tabulated(
            rows, judge, range(len(self.costs)) if judge.kernel is None else self._nominal, floor
        )
        scores, spread = np.full(len(self.costs), -math.inf), np.ones(len(self.costs))
        totals = np.array(rows.totals())
        if judge.kernel is not None and self._numeric:
            rows.best_cuts(judge.kernel, self._numeric_costs, self.recipe.min_samples_leaf, floor, True, self._found)
            scores[self._numeric] = self._found[:, 0]
            if judge.two_stage:
                share = np.clip(self._found[:, 3:].sum(axis=1) / totals.sum(), 1e-15, 1 - 1e-15)
                spread[self._numeric] = -share * np.log2(share) - (1 - share) * np.log2(1 - share)
        for choice in tabulated:
            scores[choice.feature] = choice.score
            if judge.two_stage and choice.table is not None:
                spread[choice.feature] = max(float(criteria.entropy(choice.table.sum(axis=1))), 1e-15)
        usable = scores[scores > -math.inf]
        mean = float(usable.sum() / len(usable)) if judge.two_stage and len(usable) else -math.inf
        merits = scores / spread
        merits[(scores < mean - TIE) | (merits < (least - TIE if least > 0 else -math.inf))] = -math.inf
        merits /= self.costs
        top, known = float(merits.max()), {choice.feature: choice for choice in tabulated}
        first = np.flatnonzero(merits >= top - TIE).tolist() if top > -math.inf else []
        return Standard(judge, [known.get(at) or self._cut(self._slot[at], totals) for at in first], top, mean)

    def _cut(self, slot: int, totals: Array | None = None) -> Choice:
        score, threshold, missing, *left = self._found[slot].tolist()
        table = None if totals is None else np.array([left, totals - left])
        return Choice(self._numeric[slot], score, Test(threshold, None if missing < 0 else missing > 0), table)

    def _tabulated(self, rows: Rows, judge: Criterion, features: Sequence[int], least: float) -> list[Choice]:
        """The best split on each of `features`, found by scoring count tables."""
        if not features:
            return []
        ids, choices = rows.ids(), []
        weight, target = self.weight[ids], self.target[ids]
        amounts = weight * self._standardized(ids) if self.regression else None
        for feature in features:
            values, sums = self._sums(feature, ids, target, weight, amounts)
            if len(values) < 2:
                continue
            if feature in self._slot:
                tables, test = candidates.thresholds(values, sums)
            elif self._is_multiway(judge):
                tables, test = candidates.multiway(values, sums)
            else:
                tables, test = candidates.two_way(values, sums, self.regression)
            allowed = np.flatnonzero(tables[:, :, -1].min(axis=1) >= self.recipe.min_samples_leaf)
            if len(allowed):
                scores = judge.score(tables[allowed, :, :-1])
                at = int((scores >= scores.max() - TIE).argmax())
                if scores[at] >= least - TIE:
                    choices.append(Choice(feature, float(scores[at]), test(allowed[at]), tables[allowed[at], :, :-1]))
        return choices

    def table(self, rows: Rows, branch: Array) -> Array:
        """The count table of the split that sends each of `rows.ids()` to its `branch`."""
        ids, table = rows.ids(), np.zeros((branch.max() + 1, self.classes))
        np.add.at(table, (branch, self.target[ids]), self.weight[ids])
        if self.regression:
            table[:, 1] = np.bincount(branch, self.weight[ids] * self._standardized(ids))
        return table

    def _is_multiway(self, judge: Criterion) -> bool:
        return self.recipe.nominal_splits == "multiway" and not judge.two_way

    def _standardized(self, ids: Array) -> Array:
        centred = self.data.target[ids] - np.average(self.data.target[ids], weights=self.weight[ids])
        return centred / (math.sqrt(np.average(centred**2, weights=self.weight[ids])) or 1.0)

    def _sums(
        self, feature: int, ids: Array, target: Array, weight: Array, amounts: Array | None
    ) -> tuple[Array, Array]:
        """A column's distinct values at a node, NaN last, and their sums as `candidates` takes them."""
        if feature not in self._levels:
            self._levels[feature] = np.unique(self.data.matrix[:, feature], return_inverse=True)
        values, level = self._levels[feature][0], self._levels[feature][1][ids]
        if len(values) > 4 * len(ids) + 64:
            present, level = np.unique(level, return_inverse=True)
            values = values[present]
        width = self.classes + 1
        sums = np.bincount(level * width + target, weight, len(values) * width).reshape(-1, width)
        sums[:, -1] = np.bincount(level, minlength=len(values))
        if amounts is not None:
            sums[:, 1] = np.bincount(level, amounts, len(values))
        seen = sums[:, -1] > 0
        return values[seen], sums[seen]

    def divide(self, rows: Rows, feature: int, test: Test) -> list[Rows]:
        """The rows of each branch."""
        if test.groups is None:
            return rows.cut(self._slot[feature], test.threshold, bool(test.missing_left))
        values, level = self._levels[feature]
        branch = np.zeros(len(values), dtype=np.int32)
        sizes = [len(group) for group in test.groups]
        branch[np.searchsorted(values, np.concatenate(test.groups))] = np.repeat(np.arange(len(sizes)), sizes)
        return rows.divide(branch[level[rows.ids()]], len(sizes))
