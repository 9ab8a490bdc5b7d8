"""The diagram of one model."""

from collections.abc import Sequence

from dtbdd.diagrams.building import build, chosen_order
from dtbdd.diagrams.diagram import Diagram
from dtbdd.diagrams.tally import of_vote
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.model import Model
from ensembles.diagrams.tallies import Members


def label_diagram(
    model: Model, trees: CellTrees, budget: Budget, most_nodes: int | None, on_top: Sequence[int] = ()
) -> Diagram:
    """`trees` is the model's cut. An outcome is a position in its classes, or one past them where it rejects."""
    tallies, order = [Members(model, trees).by_label()], chosen_order(trees, on_top)
    return build(trees, tallies, order, budget.check, join=_only, most_nodes=most_nodes)


def tree_diagram(
    trees: CellTrees, outcome: Array, budget: Budget, most_nodes: int, on_top: Sequence[int] = ()
) -> Diagram:
    """That of a single tree with any `outcome` per node."""
    tally = of_vote(trees, range(1), outcome)
    return build(trees, [tally], chosen_order(trees, on_top), budget.check, join=_only, most_nodes=most_nodes)


def _only(outcomes: list[Array]) -> Array:
    return outcomes[0]
