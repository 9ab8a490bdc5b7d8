"""One tree from a table and the options of `dtbdd learn`."""

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from dtbdd.errors import UsageError
from dtbdd.learn.growth import induce
from dtbdd.learn.recipe import Recipe
from dtbdd.learn.training_data import TrainingData
from dtbdd.research.criteria_study import error_on
from dtbdd.shipping.save import save
from dtbdd.tables import Table
from dtbdd.tables.fields import meaning
from dtbdd.text import counted
from dtbdd.trees.measures import measure
from dtbdd.trees.tree import Tree


class Learnt(NamedTuple):
    tree: Tree
    data: TrainingData
    output: str | None
    loses_nan: bool  # Its text leaves out routes for NaN that the data taught.

    def to_dict(self) -> dict[str, Any]:
        counts = {"rows": len(self.data), "size": self.tree.size, **asdict(measure(self.tree))}
        error = error_on(self.tree, self.data)
        return counts | {"training_error": error, "output": self.output, "tree": str(self.tree)}

    def __str__(self) -> str:
        if self.output is None:
            return str(self.tree)
        measures, error = measure(self.tree), error_on(self.tree, self.data)
        fit = f"RMS error {error:.4g}" if self.data.classes is None else f"error {error:.1%}"
        shape = f"{counted(self.tree.size, 'split')}, {counted(measures.leaves, 'leaf', 'leaves')}"
        return f"{self.output}: {shape}, depth {measures.depth:,}; {fit} on its data"


def recipe_for(data: TrainingData, table: Table, criterion: str | None, **options: Any) -> Recipe:
    attribute_cost, error_cost = options.pop("attribute_cost"), options.pop("error_cost")
    if data.classes is None and (criterion or error_cost or options["bottom_up"]):
        flags = "--criterion, --bottom-up and --error-cost"
        raise UsageError(f"{flags} need classes, and this target is a quantity; see --task")
    words = {label for label in data.classes or () if isinstance(label, str)}
    label = {text: text if text in words else meaning(text) for *pair, _ in error_cost for text in pair}
    return Recipe(
        criterion=(criterion or "gini").replace("-", "_"),
        clusters_per_class=options.pop("clusters_per_class") or None,
        attribute_costs={table.names[table.position(name)]: cost for name, cost in attribute_cost},
        cost_matrix={(label[true], label[said]): cost for true, said, cost in error_cost} or None,
        **options,
    )


def grow(data: TrainingData, recipe: Recipe, output: str | None, no_missing: bool) -> Learnt:
    tree = induce(data, recipe).tree()
    # Where NaN goes is worth keeping only if the data taught it.
    learnt_nan = not no_missing and bool(np.isnan(data.matrix[:, np.unique(tree.nodes.splits.feature)]).any())
    if output is not None:
        save(tree, output, on="label", missing=learnt_nan)
    return Learnt(tree, data, output, learnt_nan and output is None)
