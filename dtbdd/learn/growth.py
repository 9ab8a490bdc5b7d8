"""Grow a tree from the root. Top-down and bottom-up induction differ only in what each split tries to separate."""

import math
from typing import Any

import numpy as np

from dtbdd.errors import InputError
from dtbdd.learn._rows import Rows
from dtbdd.learn.best_split import Choice, SplitSearch
from dtbdd.learn.grown import Grown
from dtbdd.learn.hierarchy import Hierarchy
from dtbdd.learn.recipe import SINGLE, Recipe
from dtbdd.learn.training_data import TrainingData
from dtbdd.space.arrays import Array
from dtbdd.space.features import Kind
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import ValueSet
from dtbdd.trees.nodes import LEAF, Nodes

_MOST_RARE_CLASSES = 1000  # Every node holds a share per class, so such a tree would fill the memory.

# What is still to be written, in preorder: rows to split at some depth, or a finished node with its values.
_Step = tuple[Rows | Split | int, Any]


def induce(data: TrainingData, recipe: Recipe) -> Grown:
    """Grow a tree, and prune it if the recipe holds rows out for that."""
    if data.classes is None and np.abs(data.target).max() > 1e150:
        raise InputError("the targets are too large to square; scale them down")
    if len(data.classes or ()) > max(_MOST_RARE_CLASSES, len(data) // 2):
        raise InputError("nearly every row has a class of its own; is the target an identifier or a quantity?")
    data = data.take(data.weight > 0)
    if recipe.validation_fraction is None:
        return _Growth(data, recipe).run()
    training, validation = data.hold_out(recipe.validation_fraction, recipe.random_state)
    return _Growth(training, recipe).run().pruned(validation)


class _Growth:
    def __init__(self, data: TrainingData, recipe: Recipe) -> None:
        self.data, self.recipe, self.losses = data, recipe, recipe.losses(data)
        self.judges = [SINGLE["information_gain"]] if recipe.bottom_up else recipe.judges(data)
        self.search = SplitSearch(data, recipe)
        self.hierarchy = Hierarchy(data, recipe.clusters_per_class) if recipe.bottom_up else None
        self._medians: dict[int, float] = {}

    def run(self) -> Grown:
        preorder: list[Split | int] = []
        values: list[list[float]] = []
        pending: list[_Step] = [(self.search.root(), 0)]
        while pending:
            subject, detail = pending.pop()
            if isinstance(subject, Rows):
                pending += reversed(self._expand(subject, detail))
            else:
                preorder.append(subject)
                values.append(detail)
        return Grown(self.data.schema, self.data.classes, Nodes.of(preorder), np.array(values), self.losses)

    def _expand(self, rows: Rows, depth: int) -> list[_Step]:
        recipe, (value, impurity) = self.recipe, self._summary(rows)
        if impurity <= recipe.max_impurity or depth == recipe.max_depth or rows.count < 2 * recipe.min_samples_leaf:
            return [(LEAF, value)]
        if self.hierarchy is not None:
            ids = rows.ids()
            self.search.target[ids] = self.hierarchy.sides(ids)
            rows.targets_changed()
        # A regressor's scores are shares of the node's variance. A split that gains nothing is allowed: see XOR.
        least = recipe.min_gain / (impurity if self.search.regression else 1) if recipe.min_gain else -math.inf
        choice = self.search.best(rows, self.judges, least)
        if choice is None:
            return [(LEAF, value)]
        children = self.search.divide(rows, choice.feature, choice.test)
        if choice.test.groups is None:
            return self._threshold(choice, children, value, depth + 1)
        if recipe.nominal_splits == "multiway" and self._has_branch_per_value(choice.test.groups):
            return self._multiway(choice.feature, choice.test.groups, children, value, depth + 1)
        return self._two_way(choice, children, value, depth + 1)

    def _has_branch_per_value(self, groups: tuple[Array, ...]) -> bool:
        return all(len(group) == 1 for group in groups) and not all(judge.two_way for judge in self.judges)

    def _summary(self, rows: Rows) -> tuple[list[float], float]:
        """A node's values, and its Gini impurity or variance."""
        if self.data.classes is None:
            _, mean, variance = rows.standardize()
            return [mean], variance
        if self.hierarchy is None:
            totals = rows.totals()
        else:
            ids = rows.ids()
            totals = np.bincount(self.data.target[ids], self.data.weight[ids], len(self.data.classes)).tolist()
        weight = sum(totals)
        shares = [total / weight for total in totals]
        return shares, sum([share * (1 - share) for share in shares])

    def _threshold(self, choice: Choice, children: list[Rows], value: list[float], depth: int) -> list[_Step]:
        feature, (threshold, missing_left, _), (low, high) = choice.feature, choice.test, children
        if missing_left is None:
            missing_left = self._median(feature) <= threshold
        if self.data.schema.features[feature].kind is Kind.BOOLEAN and threshold < 1:
            return [(Split(Op.TRUE, feature, missing=not missing_left), value), (high, depth), (low, depth)]
        return [(Split(Op.LE, feature, threshold, missing=missing_left), value), (low, depth), (high, depth)]

    def _median(self, feature: int) -> float:
        """What NaN counts as where no training row shows its way. One stand-in keeps equal subtrees equal."""
        if feature not in self._medians:
            column = self.data.matrix[:, feature]
            order = np.argsort(column)[: np.count_nonzero(~np.isnan(column))]
            weight = np.cumsum(self.data.weight[order])
            self._medians[feature] = float(column[order[np.searchsorted(weight, weight[-1] / 2)]])
        return self._medians[feature]

    def _multiway(
        self, feature: int, groups: tuple[Array, ...], children: list[Rows], value: list[float], depth: int
    ) -> list[_Step]:
        """A case per value. The default branch has the rows with NaN, or else is a leaf with the node's majority."""
        steps: list[_Step] = []
        default: _Step = (LEAF, value)
        for group, child in zip(groups, children, strict=True):
            if np.isnan(group[0]):
                default = (child, depth)
            else:
                case = Split(Op.NEXT_CASE if steps else Op.CASE, feature, members=ValueSet.points(group.tolist()))
                steps += [(case, value), (child, depth)]
        return [*steps, default]

    def _two_way(self, choice: Choice, children: list[Rows], value: list[float], depth: int) -> list[_Step]:
        """The test lists the lighter side, so that values that the node never saw go with the majority."""
        assert choice.test.groups is not None and choice.table is not None
        weights = choice.table[:, 0] if self.search.regression else choice.table.sum(axis=1)
        codes = [group[~np.isnan(group)].tolist() for group in choice.test.groups]
        yes = int(not codes[0] or (bool(codes[1]) and weights[1] < weights[0]))
        missing = len(codes[yes]) < len(choice.test.groups[yes])
        split = Split(Op.IN, choice.feature, members=ValueSet.points(codes[yes]), missing=missing)
        return [(split, value), (children[yes], depth), (children[1 - yes], depth)]
