"""Grow a tree by every strategy, and find out which strategies really differ."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from dtbdd.checkers.pair import same_trees
from dtbdd.checkers.protocol import Verdict
from dtbdd.errors import UsageError
from dtbdd.learn.growth import induce
from dtbdd.learn.recipe import Recipe, applicable
from dtbdd.learn.sources import from_arrays
from dtbdd.learn.training_data import TrainingData
from dtbdd.research.simplify import simplified
from dtbdd.running.budget import Budget
from dtbdd.space.features import Schema
from dtbdd.trees.measures import Measures, measure
from dtbdd.trees.tree import Tree


@dataclass(frozen=True)
class Strategy:
    name: str
    tree: Tree  # Labels only, over the scope of the comparison.
    error: float | None  # The weighted share of held-out rows that it gets wrong.
    measures: Measures
    simplified: int  # Internal nodes after `simplify`.
    fully_simplified: bool  # False if the time ran out first.
    equivalent_to: tuple[str, ...]
    undecided: tuple[str, ...]  # Strategies that could not be compared with it in time.


@dataclass(frozen=True)
class Strategies:
    """One tree per strategy, all grown on the same rows."""

    strategies: tuple[Strategy, ...]
    training_rows: int
    held_out_rows: int

    @property
    def groups(self) -> list[list[str]]:
        """The strategies, grouped by proved equivalence."""
        names = [strategy.name for strategy in self.strategies]
        groups = (tuple(n for n in names if n == s.name or n in s.equivalent_to) for s in self.strategies)
        return [list(group) for group in dict.fromkeys(groups)]

    def to_dict(self) -> dict[str, Any]:
        rows = [
            {"name": s.name, "error": s.error, "size": s.tree.size, **asdict(s.measures), "simplified": s.simplified}
            | {"fully_simplified": s.fully_simplified, "equivalent_to": [*s.equivalent_to], "undecided": [*s.undecided]}
            for s in self.strategies
        ]
        counts = {"training_rows": self.training_rows, "held_out_rows": self.held_out_rows}
        return counts | {"strategies": rows, "groups": self.groups}

    def __str__(self) -> str:
        letter = {name: chr(ord("A") + at) for at, group in enumerate(self.groups) for name in group}
        table = [["strategy", "error", "nodes", "leaves", "attributes", "depth", "avg depth", "avg breadth"]]
        table[0] += ["splits", "simplified", "group"]
        for s in self.strategies:
            m = s.measures
            table.append([s.name, "-" if s.error is None else f"{s.error:.1%}"])
            table[-1] += [f"{count:,}" for count in (m.nodes, m.leaves, m.attributes, m.depth)]
            table[-1] += [f"{m.average_depth:.2f}", f"{m.average_breadth:.2f}", f"{s.tree.size:,}"]
            table[-1] += [f"{'' if s.fully_simplified else '<= '}{s.simplified:,}", letter[s.name]]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table]
        held = f"; the error is on {self.held_out_rows:,} others" if self.held_out_rows else ""
        lines += ["", f"Grown on {self.training_rows:,} rows{held}."]
        lines += [f"equivalent: {', '.join(group)}" for group in self.groups if len(group) > 1]
        undecided = [f"unknown: {s.name} against {', '.join(s.undecided)}" for s in self.strategies if s.undecided]
        if not undecided and len(self.groups) == len(self.strategies):
            lines.append("No two of the trees are equivalent.")
        scope = "Scope: labels, on all finite numbers and the table's categories; NaN in the columns that have it."
        return "\n".join([*lines, *undecided, scope])


def compare_criteria(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    holdout: float = 0.25,
    nominal: Iterable[Any] = (),
    timeout: float | None = 60,
    **options: Any,
) -> Strategies:
    """Grow a classifier by each criterion and bottom-up, on all rows but the share `holdout`, and compare them.

    `options` are the estimators' parameters. `timeout` limits simplifying and comparing, not growing.
    """
    if unknown := options.keys() - (Recipe.__annotations__.keys() - {"criterion", "bottom_up"}):
        raise UsageError(f"compare_criteria has no option {min(unknown)!r}")
    return try_strategies(from_arrays(X, y, sample_weight, nominal=nominal), Recipe(**options), holdout, timeout)


def try_strategies(data: TrainingData, recipe: Recipe, holdout: float, timeout: float | None) -> Strategies:
    if data.classes is None:
        raise UsageError("the criteria compare class counts, and this target is a quantity; see --task")
    if not (isinstance(holdout, int | float) and 0 <= holdout < 1):
        raise UsageError(f"holdout is {holdout!r}; give a number from 0 to below 1")
    Budget(timeout)  # Refuses a bad value before the long work.
    data = data.take(data.weight > 0)
    training, held = data.hold_out(holdout, recipe.random_state) if holdout else (data, None)
    recipes = {name: replace(recipe, criterion=name) for name in [*applicable(len(data.classes or ())), "consensus"]}
    recipes["bottom_up"] = replace(recipe, bottom_up=True)
    schema = _seen(data)
    trees = {name: replace(induce(training, r).tree(), schema=schema, values=None) for name, r in recipes.items()}
    budget = Budget(timeout)
    first_of, undecided = _group(trees, budget)
    strategies = [
        Strategy(
            name,
            tree,
            None if held is None else error_on(tree, held),
            measure(tree),
            *_simplified_size(tree, budget.remaining / (len(trees) - at)),
            tuple(other for other in trees if other != name and first_of[other] == first_of[name]),
            tuple(other for other in trees if {first_of[name], first_of[other]} in undecided),
        )
        for at, (name, tree) in enumerate(trees.items())
    ]
    return Strategies(tuple(strategies), len(training), len(data) - len(training))


def error_on(tree: Tree, data: TrainingData) -> float:
    """The weighted share of wrong labels, or a regressor's root mean squared error."""
    leaves = tree.nodes.descend(data.matrix)[0]
    if tree.label is not None:
        return float(np.average(tree.label[leaves] != data.target, weights=data.weight))
    assert tree.values is not None
    return float(np.average((tree.values[leaves, 0] - data.target) ** 2, weights=data.weight) ** 0.5)


def _seen(data: TrainingData) -> Schema:
    """The features without unseen categories or NaN that the data lacks: differences there would be mere defaults."""
    gaps = [bool(np.isnan(column).any()) for column in data.matrix.T]
    features = (replace(f, missing=gap, unseen=None) for f, gap in zip(data.schema.features, gaps, strict=True))
    return replace(data.schema, features=tuple(features))


def _group(trees: dict[str, Tree], budget: Budget) -> tuple[dict[str, str], list[set[str]]]:
    """For each tree the first that is equivalent to it, and the pairs of such firsts that have no verdict."""
    first_of: dict[str, str] = {}
    undecided: list[set[str]] = []
    for name, tree in trees.items():
        first_of[name] = name
        for other in dict.fromkeys(first for first in first_of.values() if first != name):
            verdict = same_trees(trees[other], tree, "label", budget).verdict
            if verdict is Verdict.EQUIVALENT:
                first_of[name] = other
                break
            if verdict is Verdict.UNKNOWN:
                undecided.append({name, other})
    return first_of, undecided


def _simplified_size(tree: Tree, seconds: float) -> tuple[int, bool]:
    reduction = simplified(tree, exact=False, on="label", domain=None, timeout=seconds)
    return reduction.tree.size, reduction.shortfall is None
