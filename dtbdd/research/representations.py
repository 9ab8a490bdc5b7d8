"""A model as one tree and as one diagram, for `info` and `draw`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dtbdd.diagrams.diagram import Diagram
from dtbdd.diagrams.full_diagram import REJECTED, ModelUnderCheck, as_stored
from dtbdd.diagrams.proposition import Proposition, has_large_tree
from dtbdd.errors import LimitError, UsageError
from dtbdd.logic.cell_text import axes_by_name
from dtbdd.reduce.simplifying import Reduction
from dtbdd.reduce.sum_as_tree import score_tree
from dtbdd.research.simplify import simplified
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.cells import Cells
from dtbdd.space.domain import Domain
from dtbdd.space.matching import shortlist
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF
from dtbdd.trees.routing import cut
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.diagrams.encoding import outcomes_of
from ensembles.diagrams.of_model import label_diagram, tree_diagram

BDD_NODES = 1_000_000


@dataclass(frozen=True, eq=False)
class Compilable:
    """What a diagram is built from, and the way back to the model's own terms."""

    model: Model
    cells: Cells
    subject: ModelUnderCheck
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
        model = score_tree(model, domain, Budget(timeout))
    if has_large_tree(model):
        raise LimitError("its tree is too large")
    return simplified(model, False, part, domain, timeout)


def compilable(model: Model, part: str, domain: Domain | None) -> Compilable:
    """For a tree, or the labels of any model. A sum has a BDD only `with_diagram`."""
    if isinstance(model, Additive):
        cells, trees = cut([model], domain)
        return Compilable(model, cells, ModelUnderCheck(trees, np.zeros_like(trees.test)), list(model.classes or ()))
    whole = model if isinstance(model, Proposition) and not model.has_small_tree else None
    source = model if whole is None else whole.stumps
    (cells, trees), (outcome, outcomes) = cut([source], domain), outcomes_of(source, part)
    outcome = np.where(trees.test < LEAF, REJECTED, outcome[trees.origin])
    circuit = None if whole is None else (whole.netlist, whole.wire)
    subject = ModelUnderCheck(trees, outcome, circuit, None if model.votes is None else model.votes.tolist())
    return Compilable(model, cells, subject, outcomes)


def diagram_of(ready: Compilable, budget: Budget, most_nodes: int, on_top: Sequence[int] = ()) -> Diagram:
    """Raises `LimitError` and `OutOfBudget`."""
    trees, outcome = ready.subject.trees, ready.subject.outcome
    if ready.subject.circuit is not None:
        raise LimitError("it needs the tree of a formula or a BDD, which is too large")
    if not isinstance(ready.model, Tree):
        return label_diagram(ready.model, trees, budget, most_nodes, on_top)
    return tree_diagram(trees, np.where(outcome == REJECTED, len(ready.outcomes), outcome), budget, most_nodes, on_top)


def with_diagram(ready: Compilable, diagram: Diagram) -> Compilable:
    """An ensemble's BDDs come from its diagram. Those of a single tree need none."""
    if isinstance(ready.model, Tree):
        return ready
    return replace(ready, subject=replace(ready.subject, diagram=diagram, rejected=len(ready.outcomes)))


def through_diagram(ready: Compilable, budget: Budget, most_nodes: int) -> Compilable:
    """An ensemble with its diagram. Where that is past the budget, dd may still count a vote in another order."""
    if isinstance(ready.model, Additive):
        return with_diagram(ready, diagram_of(ready, budget, most_nodes))
    with suppress(LimitError, OutOfBudget):
        return with_diagram(ready, diagram_of(ready, budget.part(budget.remaining / 2), most_nodes))
    return ready


def axes_in(ready: Compilable, order: Sequence[str]) -> list[int]:
    """The tested axes: those of the features in `order`, and then the rest as they are met."""
    axes, met = axes_by_name(ready.cells), as_stored(ready.subject.trees)
    if isinstance(order, str) or not isinstance(order, Iterable):
        raise UsageError(f"order must be a list of features, not {order!r}")
    for name in (order := list(order)):
        if not isinstance(name, str) or name not in axes:
            known = shortlist(list(axes), 12)
            raise UsageError(f"the order names {name!r}, but the features are {known}")
    return list(dict.fromkeys([*(axes[name] for name in order if axes[name] in met), *met]))


def check_node_budget(most_nodes: int) -> None:
    if not isinstance(most_nodes, int | np.integer) or not 0 < most_nodes <= 10**9:
        raise UsageError(f"max_nodes must be a whole number from 1 to 1,000,000,000, not {most_nodes!r}")
