"""Any model as Boolean functions, one for each of its labels or scores."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dtbdd.diagrams.managers import TooLargeError
from dtbdd.diagrams.proposition import Proposition
from dtbdd.errors import LimitError
from dtbdd.logic.cell_text import axes_by_name
from dtbdd.logic.variables import Encoder, Encoding, encode_proposition
from dtbdd.reduce.sum_as_tree import score_tree
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.domain import Domain
from dtbdd.space.values import value_order
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, number_rows
from dtbdd.trees.routing import cut
from dtbdd.trees.tree import Tree
from ensembles.diagrams.of_model import label_diagram
from ensembles.majority import Majority

_GATES_PER_NODE = 3
_BY_TREE = 20_000  # Up to this size, a formula gets just the variables of its tree, in that tree's order.


def outcomes_of(model: Model, part: str) -> tuple[Array, list[Any]]:
    """For a tree or a vote, each leaf's outcome as a number, and the labels or lists of scores that those stand for."""
    if part == "label":
        return getattr(model, "label"), list(model.classes or ())  # noqa: B009
    assert isinstance(model, Tree) and model.values is not None
    leaves, outcome = np.flatnonzero(model.nodes.split == LEAF), np.zeros(len(model.nodes), dtype=np.int32)
    outcome[leaves] = number_rows(model.values[leaves])
    return outcome, model.values[leaves[np.unique(outcome[leaves], return_index=True)[1]]].tolist()


def encoding_of(
    model: Model, part: str, domain: Domain | None, budget: Budget, most_nodes: int, order: Sequence[Any] = ()
) -> Encoding:
    """Raises `LimitError` and `OutOfBudget`."""
    model = model.on_frames(getattr(domain, "dtype", None))
    whole = isinstance(model, Proposition) and domain in (None, Domain())
    if isinstance(model, Proposition) and whole and (not model.has_small_tree or model.size > _BY_TREE):
        return encode_proposition(model)
    if part == "score" and not isinstance(model, Tree):
        model = score_tree(model, domain, budget)
    cells, trees = cut([model], domain)
    most_gates = _GATES_PER_NODE * max(most_nodes, len(model.nodes))
    if not isinstance(model, Tree):
        share = budget.part(budget.remaining / 2) if isinstance(model, Majority) else budget
        try:
            diagram = label_diagram(model, trees, share, most_nodes, _axes_named(cells, order))
            encoder = Encoder(model, cells, _counting(share, most_gates, most_nodes), diagram.order.tolist())
            return encoder.of_diagram(diagram, model.classes or ())
        except (LimitError, OutOfBudget):
            # A circuit that counts a vote is always small, and dd may find an order in which its BDD is too.
            if not isinstance(model, Majority):
                raise
    outcome, outcomes = outcomes_of(model, part)
    if part == "score":
        outcomes = [scores[0] if len(scores) == 1 else tuple(scores) for scores in outcomes]
    return Encoder(model, cells, _counting(budget, most_gates, most_nodes)).of_vote(
        trees, outcome, outcomes, model.votes
    )


def _axes_named(cells: Cells, order: Sequence[Any]) -> list[int]:
    """Those of the features in `order`. It may also name variables, which only dd can put in their places."""
    axes = axes_by_name(cells) if order else {}
    return [axes[name] for name in order if isinstance(name, str) and name in axes]


def true_wire(encoding: Encoding) -> int | None:
    """The wire of the higher class, if the encoding is one Boolean function of Boolean features."""
    labels = sorted(encoding.wires, key=value_order) if encoding.is_boolean else []
    if labels and set(labels) <= {0, 1}:
        return encoding.wires.get(1, 0)
    return encoding.wires[labels[1]] if len(labels) == 2 else None


def _counting(budget: Budget, most_gates: int, most_nodes: int) -> Callable[[], None]:
    gates = iter(range(most_gates))

    def check() -> None:
        budget.check()
        if next(gates, None) is None:
            raise TooLargeError(most_nodes)

    return check
