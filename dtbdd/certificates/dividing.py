"""The proof of one case: divide the inputs until weights and prices close every box."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from dtbdd.certificates.case_arrays import Region, Table, runs
from dtbdd.certificates.checker import Inequality, Replay, Space, lowest_cell
from dtbdd.certificates.prices import Dual, levelling, lowered
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array

Step = dict[str, Any]
_FEWEST_BITS = 24  # With fewer than 2^this combinations of leaves, dividing is cheaper than pricing.
_SLACK = 1e-12  # Floats only suggest. This near to zero, the checker's own arithmetic decides.
_FLOOR = 0.2  # The share of a group that all its leaves have in the choice of a split.


class Counterexample(Exception):
    """The case is met where each tree is at one of these `leaves`, which each model numbers from 0."""

    def __init__(self, leaves: list[int], has_counters: bool) -> None:
        super().__init__("the prover came to an input on which the claim does not follow")
        self.leaves, self.has_counters = leaves, has_counters


def counterexample(space: Space, box: list[int]) -> Counterexample:
    """The first input of a box."""
    point = [lowest_cell(cells) for cells in box]
    leaves = [leaf for tree in range(len(space.roots)) for (leaf,) in space.walk(point, (tree,))]
    return Counterexample(leaves, any(model.tables for model in space.models))


def groups_of(replay: Replay, grouping: int) -> list[tuple[int, ...]]:
    """With one of its own for each tree that is in none."""
    group_of = replay.group_of(grouping)
    return list(dict.fromkeys(group_of.get(tree, (tree,)) for tree in range(len(replay.space.roots))))


class Search:
    """`guess` has weights for the inequalities under which the groups nearly cancel."""

    def __init__(
        self, replay: Replay, inequalities: list[Inequality], grouping: int, guess: list[float], budget: Budget
    ) -> None:
        self.replay, self.inequalities, self.grouping, self.budget = replay, inequalities, grouping, budget
        self.table = Table(replay, inequalities, groups_of(replay, grouping), Budget(min(budget.remaining, 1e9)))
        self.guess = guess
        self.plain = np.vstack([np.eye(len(guess)), guess]) if len(guess) > 1 else np.ones((1, len(guess)))

    def proof(self) -> list[Step | int]:
        table, steps = self.table, list[Step | int]()
        waiting = [(table.root, np.array(self.guess, dtype=np.float64), np.zeros(len(table.price_group)))]
        while waiting:
            self.budget.check()
            region, weights, prices = waiting.pop()
            step, dual = self._closed(region, weights, prices)
            if step is not None:
                steps.append(step)
                continue
            literal = self._split(region, dual)
            steps.append(table.names[literal])
            waiting += [(table.narrowed(region, side), dual.weights, dual.prices) for side in (literal ^ 1, literal)]
        return steps

    def _closed(self, region: Region, weights: Array, prices: Array) -> tuple[Step | None, Dual]:
        """A step that closes the region, or else the weights and prices that came closest."""
        table, value = self.table, self.table.value[:, region.leaves]
        starts, lengths = runs(groups := table.group[region.leaves])
        dual = Dual(math.inf, weights, prices, np.ones(len(groups)))
        rejected = np.count_nonzero(table.partial[groups[starts]]) < np.count_nonzero(table.partial)
        if rejected or not self.replay.space.in_order(region.box):
            return self._step([]), dual
        mixed = self.plain @ value
        tops = np.maximum.reduceat(mixed, starts, axis=1) if len(starts) else mixed
        bounds, slack = tops.sum(axis=1) + self.plain @ region.settled, _SLACK * (self.plain @ table.size)
        for row in np.flatnonzero(bounds <= slack).tolist():
            step = self._step(self.guess if row == len(self.guess) else self.plain[row].astype(int).tolist())
            if bounds[row] < -slack[row] or self.replay.closes(self.inequalities, region.box, step):
                return step, dual
        if len(starts) < 3 or np.log2(lengths).sum() < _FEWEST_BITS:
            return None, dual._replace(weights=self.plain[-1])
        if region is table.root and (level := levelling(table, self.plain[-1])) is not None:
            unit = 2.0 ** (52 - math.frexp(np.abs(level).max())[1])
            step = self._step((unit * self.plain[-1]).tolist(), self._rows(np.round(level * unit)))
            if self.replay.closes(self.inequalities, region.box, step):
                return step, dual
        dual = lowered(table, region, weights, prices, -1e-9 * float(weights @ table.size))
        return (self._priced(region, dual) if dual.bound < 0 else None), dual

    def _step(self, weights: Iterable[float], prices: Iterable[list[int]] = ()) -> Step:
        chosen = [[at, weight] for at, weight in enumerate(weights) if weight]
        return {"weights": chosen, "groups": self.grouping, "prices": list(prices)}

    def _priced(self, region: Region, dual: Dual) -> Step | None:
        """The step with the smallest whole prices that still close the region."""
        table, starts = self.table, runs(self.table.group[region.leaves])[0]
        coarsest = 2.0 ** math.floor(-math.log2(min(-dual.bound, dual.prices.max() or 1.0)))
        for unit in coarsest * 4.0 ** np.arange(1, 10):
            prices, weights = np.round(dual.prices * unit), (dual.weights * unit).astype(np.float32).astype(float)
            scores = weights @ table.value[:, region.leaves] - prices[table.pays[region.leaves]].sum(axis=1)
            earned = table.in_cells(np.bincount(table.price_literal, prices, len(table.literals)))
            bound = np.maximum.reduceat(np.where(region.live, earned, -np.inf), table.first_cell[:-1]).sum()
            bound += np.maximum.reduceat(scores, starts).sum() + weights @ region.settled
            if bound < -_SLACK * (weights @ table.size + prices.sum()):
                return self._step(weights.tolist(), self._rows(prices))
        return None

    def _rows(self, prices: Array) -> list[list[int]]:
        table, used = self.table, np.flatnonzero(prices)
        columns = table.price_group[used].tolist(), table.price_literal[used].tolist(), prices[used].tolist()
        return [
            [table.groups[group][0], table.names[at], int(price)] for group, at, price in zip(*columns, strict=True)
        ]

    def _split(self, region: Region, dual: Dual) -> int:
        """The literal with the most promising leaves wholly on each side."""
        table = self.table
        undecided = (table.in_literals(region.live) > 0).reshape(-1, 2).all(axis=1)
        if not undecided.any() or not (len(region.leaves) or self._is_near(region)):
            raise counterexample(self.replay.space, region.box)
        if not len(region.leaves):
            return 2 * int(undecided.argmax())
        starts, lengths = runs(table.group[region.leaves])
        mixed = dual.weights @ table.value[:, region.leaves]
        spread = np.maximum.reduceat(mixed, starts) - np.minimum.reduceat(mixed, starts)
        worth = spread / (spread.max() or 1.0) + 1e-6
        shares = dual.shares / np.add.reduceat(dual.shares, starts).repeat(lengths) + _FLOOR / lengths.repeat(lengths)
        sets = table.sets[region.leaves]
        per_set = np.bincount(
            sets.ravel(), (shares * worth.repeat(lengths)).repeat(sets.shape[1]), table.inner_set.max() + 1
        )
        sides = np.bincount(table.outer_literal, per_set[table.inner_set], len(table.literals)).reshape(-1, 2)
        return 2 * int(np.where(undecided, (sides + 1e-12).prod(axis=1), -1).argmax())

    def _is_near(self, region: Region) -> bool:
        """Whether floats cannot tell that all inequalities hold, so that leaves which look level may not be."""
        point = [cells & -cells for cells in region.box]
        steps = (self._step(row) for row in np.eye(len(self.guess), dtype=int).tolist())
        return not self.replay.space.in_order(point) or any(
            self.replay.closes(self.inequalities, point, step) for step in steps
        )
