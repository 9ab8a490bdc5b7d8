"""Pictures of models."""

import numbers
from collections.abc import Sequence
from typing import Any

from dtbdd.errors import LimitError, UsageError
from dtbdd.formats.load import load
from dtbdd.report import svg, text_and_dot
from dtbdd.report.sketch import MOST_SHAPES, Sketch, sketch_trees
from dtbdd.space.domain import Domain
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.majority import Majority

_VERTICES_THAT_FIT = 80


def draw(
    model: Any,
    format: str = "svg",
    *,
    depth: int | None = None,
    tree: int | None = None,
    bdd: bool = False,
    order: str | Sequence[str] = "met",
    on: str | None = None,
    domain: Domain | None = None,
    timeout: float | None = 60,
    max_nodes: int = 1_000_000,
    trust_pickle: bool = False,
) -> str:
    """A model's trees, or with `bdd` its BDD, as "svg", "dot" or "text".

    What lies below `depth` is folded; by default, what would not fit. `tree` picks one tree of an ensemble.
    A BDD's `order` is "met", "frequency", "sifted" or a list of features.
    `on`, `domain` and the budgets are as in `info`.
    """
    if format not in ("svg", "dot", "text"):
        raise UsageError(f"format must be svg, dot or text, not {format!r}")
    for name, value in ("depth", depth), ("tree", tree):
        if value is not None and not (isinstance(value, numbers.Integral) and value >= 0):
            raise UsageError(f"{name} must be a whole number, zero or more, not {value!r}")
    loaded = load(model, trust_pickle)
    if tree is not None and tree >= len(loaded.nodes.roots):
        raise UsageError(f"there is no tree {tree}: the model has {len(loaded.nodes.roots):,}, counted from 0")
    if bdd:
        if format == "svg":
            text_and_dot.find_graphviz()
        chosen = loaded if tree is None else _member(loaded, tree)
        sketch = _sketch_bdd(chosen, order, on, domain, timeout, max_nodes, depth)
    else:
        sketch = sketch_trees(loaded, depth, tree)
    if format == "svg":
        return text_and_dot.through_graphviz(sketch) if bdd else svg.document(sketch)
    return text_and_dot.dot(sketch) if format == "dot" else text_and_dot.text(sketch)


def _member(model: Model, tree: int) -> Model:
    if isinstance(model, Tree | Majority):
        return model if isinstance(model, Tree) else model.trees[tree]
    assert isinstance(model, Additive)
    return model.member(tree)


def _sketch_bdd(
    model: Model,
    order: str | Sequence[str],
    on: str | None,
    domain: Domain | None,
    timeout: float | None,
    most_nodes: int,
    depth: int | None,
) -> Sketch:
    from dtbdd.diagrams import full_diagram
    from dtbdd.report.diagram import sketch_diagram
    from dtbdd.research.representations import (
        axes_in,
        check_node_budget,
        compilable,
        one_tree,
        part_of,
        through_diagram,
    )
    from dtbdd.running.budget import Budget, OutOfBudget
    from dtbdd.running.isolation import isolated

    if isinstance(order, str) and order not in full_diagram.ORDERS:
        raise UsageError(f"order must be met, frequency, sifted or a list of features, not {order!r}")
    check_node_budget(most_nodes)
    part, budget = part_of(model, on), Budget(timeout)
    source = model if isinstance(model, Tree) or part == "label" else one_tree(model, part, domain, timeout).tree
    ready, most = compilable(source, part, domain), _VERTICES_THAT_FIT if depth is None else MOST_SHAPES
    axes = order if isinstance(order, str) else axes_in(ready, order)
    advice = "try another --order, or one --tree"
    try:
        if not isinstance(source, Tree):
            ready = through_diagram(ready, budget, most_nodes)
        size, vertices = isolated(budget, full_diagram.vertices, ready.subject, axes, most_nodes, depth, most)
    except OutOfBudget as error:
        raise LimitError(f"the BDD was not built, as {error}; raise --timeout, {advice}") from None
    except LimitError:
        raise LimitError(f"the BDD needs more than {most_nodes:,} nodes; raise --max-nodes, {advice}") from None
    return sketch_diagram(ready, size, vertices)
