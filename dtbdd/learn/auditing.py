"""For each split of any tree, the criteria under which it is the best one on given data."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtbdd.errors import InputError
from dtbdd.learn._rows import Rows
from dtbdd.learn.best_split import SplitSearch
from dtbdd.learn.recipe import VARIANCE, Recipe, applicable
from dtbdd.learn.training_data import TrainingData
from dtbdd.space.arrays import Array
from dtbdd.space.splits import Op
from dtbdd.space.values import spell
from dtbdd.trees.printing import condition
from dtbdd.trees.tree import Tree


@dataclass(frozen=True)
class AuditedSplit:
    node: int  # Its position in `tree.nodes`.
    depth: int
    test: str
    rows: int
    best_under: tuple[str, ...]  # Ties included. Empty if the split does not separate the rows.


@dataclass(frozen=True)
class Audit:
    """A tree's splits in preorder, each with the criteria that rank it best among all splits of its rows."""

    criteria: tuple[str, ...]
    splits: tuple[AuditedSplit, ...]

    @property
    def agreement(self) -> dict[str, int]:
        """For each criterion, the number of splits that it ranks best."""
        return {name: sum(name in split.best_under for split in self.splits) for name in self.criteria}

    def to_dict(self) -> dict[str, Any]:
        splits = [vars(split) | {"best_under": list(split.best_under)} for split in self.splits]
        return {"criteria": list(self.criteria), "agreement": self.agreement, "splits": splits}

    def __str__(self) -> str:
        lines = []
        for split in self.splits:
            verdict = "all" if split.best_under == self.criteria else ", ".join(split.best_under) or "none"
            lines.append(f"{'  ' * min(split.depth, 20)}{split.test}  ({split.rows:,} rows)  best under: {verdict}")
        width = max(map(len, self.criteria))
        totals = [
            f"{name:<{width}}  best at {count:,} of {len(lines):,} splits" for name, count in self.agreement.items()
        ]
        return "\n".join([*lines, "", *totals]).lstrip("\n")


def audit_splits(tree: Tree, encoded: Array, data: TrainingData, min_samples_leaf: int = 1) -> Audit:
    """`encoded` holds the rows as `tree` sees them, and `data` the same rows with every column that could compete."""
    nodes, reached = tree.nodes, tree.nodes.descend(encoded)
    if (silent := tree.silent_at(reached) & (data.weight > 0)).any():
        raise InputError(f"row {silent.argmax() + 1}: the model gives no prediction")
    leaves = reached[0][data.weight > 0]
    data = data.take(data.weight > 0)
    style = "multiway" if (nodes.splits.op >= Op.CASE).any() else "two-way"
    search = SplitSearch(data, Recipe(nominal_splits=style, min_samples_leaf=min_samples_leaf))
    judges = {"variance": VARIANCE} if data.classes is None else applicable(len(data.classes))
    audited: list[AuditedSplit] = []
    pending: list[tuple[int, int, Rows | None]] = [(0, 0, search.root())]
    while pending:
        node, depth, rows = pending.pop()
        if nodes.split[node] < 0:
            continue
        children, count = [child for _, child in nodes.branches(node)], 0 if rows is None else rows.count
        if tree.silent is not None and len(going_on := [child for child in children if not tree.silent[child]]) < 2:
            pending += [(child, depth, rows) for child in going_on]  # A guard, and no split that was chosen.
            continue
        parts: dict[int, Rows] = {}
        best: tuple[str, ...] = ()
        if rows is not None:
            # In preorder, a row's branch is that of the last child before its leaf.
            taken, branch = np.unique(np.searchsorted(children, leaves[rows.ids()], "right") - 1, return_inverse=True)
            if len(taken) > 1:
                if search.regression:
                    rows.standardize()
                table, mixed = search.table(rows, branch), np.ptp(data.target[rows.ids()]) > 0
                standards = {name: search.standard(rows, judge, -math.inf) for name, judge in judges.items() if mixed}
                best = tuple(name for name, standard in standards.items() if standard.is_met(table, 1.0))
            parts = dict(zip(taken.tolist(), rows.divide(branch, len(taken)), strict=True))
        audited.append(AuditedSplit(node, depth, _wording(tree, node), count, best))
        pending += [(child, depth + 1, parts.get(at)) for at, child in reversed(list(enumerate(children)))]
    return Audit(tuple(judges), tuple(audited))


def _wording(tree: Tree, node: int) -> str:
    split = tree.nodes.splits[tree.nodes.split[node]]
    feature = tree.schema.features[split.feature]
    return f"{spell(feature.name)} (multiway)" if split.op >= Op.CASE else condition(feature, split)
