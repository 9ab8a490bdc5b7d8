"""A model as one tree and as one diagram, for `info` and `draw`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dtbdd.diagrams.full_diagram import REJECTED, Subject
from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.reduce.simplifying import Reduction
from dtbdd.space.cells import Cells
from dtbdd.space.domain import Domain
from dtbdd.tools.simplify import simplified
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, number_rows
from dtbdd.trees.routing import cut
from dtbdd.trees.tree import Tree
from ensembles.majority import Majority

BDD_NODES = 1_000_000


@dataclass(frozen=True, eq=False)
class Compilable:
    """What a diagram is built from, and the way back to the model's own terms."""

    model: Model
    cells: Cells
    subject: Subject
    outcomes: list[Any]  # Labels, or lists of scores.


def part_of(model: Model, on: str | None) -> str:
    """The output to represent: as asked, or else a classifier's labels and a regressor's scores."""
    if on not in (None, "label", "score"):
        raise UsageError(f"on must be label or score, not {on!r}")
    if on == "label" and model.classes is None:
        raise UsageError("a regressor has no labels")
    if on == "score" and not model.outputs:
        raise UsageError("this model has labels only, and no scores")
    return on or ("score" if model.classes is None else "label")


def one_tree(model: Model, part: str, domain: Domain | None, timeout: float | None) -> Reduction:
    if part == "score" and not isinstance(model, Tree):
        raise UnsupportedError("the scores of a sum are not made into one tree or BDD: each sum would be a leaf")
    return simplified(model, False, part, domain, timeout)


def compilable(model: Tree | Majority, part: str, domain: Domain | None) -> Compilable:
    cells, trees = cut([model], domain)
    if part == "label":
        outcome, outcomes = model.label, list(model.classes or ())
    else:
        assert isinstance(model, Tree) and model.values is not None
        outcome = number_rows(model.values)
        outcomes = model.values[np.unique(outcome, return_index=True)[1]].tolist()
    assert outcome is not None
    return Compilable(
        model, cells, Subject(trees, np.where(trees.test < LEAF, REJECTED, outcome[trees.origin])), outcomes
    )


def axis_name(cells: Cells, axis: int) -> str:
    """The feature on an axis, or its one-hot group."""
    column = int(np.argmax(cells.column_axis == axis))
    groups = (name for name, columns in cells.scope.groups.items() if column in columns)
    return next(groups, cells.scope.columns[column].name)


def check_node_budget(most_nodes: int) -> None:
    if not isinstance(most_nodes, int | np.integer) or not 0 < most_nodes <= 10**9:
        raise UsageError(f"max_nodes must be a whole number from 1 to 1,000,000,000, not {most_nodes!r}")
