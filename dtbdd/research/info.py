"""What a model is, and how large it is as a tree, as a multi-valued diagram and as a BDD."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from dtbdd.diagrams import full_diagram
from dtbdd.diagrams.diagram import Diagram
from dtbdd.diagrams.proposition import Proposition
from dtbdd.errors import LimitError, ScopeError, UndecidedError, UnsupportedError
from dtbdd.formats.load import load
from dtbdd.logic.cell_text import axis_name
from dtbdd.research.representations import (
    BDD_NODES,
    Compilable,
    axes_in,
    check_node_budget,
    compilable,
    diagram_of,
    one_tree,
    part_of,
    with_diagram,
)
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.running.isolation import isolated
from dtbdd.space.alike import each
from dtbdd.space.domain import Domain
from dtbdd.space.matching import shortlist
from dtbdd.space.values import Value
from dtbdd.trees.measures import Measures, measure
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.majority import Majority

_TITLES = {
    "stored": "as stored",
    "simplified": "one simplified tree",
    "diagram": "diagram",
    "diagram-given": "diagram, order as given",
    "bdd-met": "BDD, order as met",
    "bdd-frequency": "BDD, order by frequency",
    "bdd-sifted": "BDD, order sifted",
    "bdd-given": "BDD, order as given",
}
_MOST_LEVELS = 24


@dataclass(frozen=True)
class Size:
    """The internal nodes of one representation. Without them, `note` says why."""

    nodes: int | None
    seconds: float | None = None
    note: str = ""
    order: tuple[str, ...] = ()  # The features of a diagram or a BDD, from the top.
    tests: int | None = None  # The two-way tests that the nodes stand for, which compares one form with another.


@dataclass(frozen=True, repr=False)
class Info:
    source: str
    kind: str  # "tree", "vote" or "sum".
    trees: int
    features: dict[str, str]  # Each one's kind.
    classes: tuple[Value, ...] | None
    outputs: int
    link: str | None
    notes: tuple[str, ...]
    measures: Measures
    on: str  # The output that the simplified tree, the diagram and the BDDs give.
    sizes: dict[str, Size]  # "stored", "simplified", "diagram", "bdd-met", "bdd-frequency" and "bdd-sifted".

    def to_dict(self) -> dict[str, Any]:
        return asdict(replace(self, features={})) | {"features": dict(self.features)}  # `asdict` is slow on many.

    def __repr__(self) -> str:
        shape = self.measures
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(self.features.values()).items())
        levels = [f"{count:,}" for count in shape.breadth[:_MOST_LEVELS]] + (
            ["..."] if shape.depth >= _MOST_LEVELS else []
        )
        read = [
            ("read from", self.source),
            ("trees", f"{self.trees:,}" + {"tree": "", "vote": ", which vote", "sum": ", summed"}[self.kind]),
            ("features", f"{kinds}: {shortlist(list(self.features), 8)}" if kinds else "none"),
            ("classes", shortlist(list(self.classes), 10) if self.classes else "none: a regressor"),
            ("scores", f"{self.outputs:,} per input" if self.outputs else "none: labels only"),
            ("link", self.link),
            *(("note", note) for note in self.notes),
        ]
        measures = [
            ("nodes", f"{shape.nodes:,}"),
            ("leaves", f"{shape.leaves:,}"),
            ("attributes", f"{shape.attributes:,} tested"),
            ("depth", f"{shape.depth:,} (average {shape.average_depth:.2f})"),
            ("breadth", f"{' '.join(levels)} (average {shape.average_breadth:,.2f})"),
        ]
        lines = []
        for title, facts in ("Model", read), ("Measures" + (", over all trees" if self.trees > 1 else ""), measures):
            lines += [title, *(f"  {name:<12}{text}" for name, text in facts if text), ""]
        lines.append(f"{f'Size, for the {self.on}s':<27}{'internal nodes':>14}{'two-way tests':>15}{'built in':>11}")
        for name, size in self.sizes.items():
            nodes, tests = ("-" if count is None else f"{count:,}" for count in (size.nodes, size.tests))
            seconds = "" if size.seconds is None else f"{size.seconds:.3f} s"
            lines.append(f"  {_TITLES[name]:<25}{nodes:>14}{tests:>15}{seconds:>11}  {size.note}".rstrip())
        return "\n".join(lines)


def info(
    model: Any,
    *,
    on: str | None = None,
    order: Sequence[str] | None = None,
    domain: Domain | None = None,
    timeout: float | None = 3,
    max_nodes: int = BDD_NODES,
    trust_pickle: bool = False,
) -> Info:
    """What was read, the model's measures, and its size as stored, as one tree, as a diagram and as a BDD.

    These give a classifier's labels unless `on` is "score". Each gets `timeout` seconds, and a diagram or a BDD
    `max_nodes` while it is built. `order` lists the features that go on top in "diagram-given" and "bdd-given".
    """
    Budget(timeout)
    check_node_budget(max_nodes)
    loaded = load(model, trust_pickle)
    if isinstance(order, Iterator):  # It is read more than once.
        order = list(order)
    part = part_of(loaded, on)
    link = None
    if isinstance(loaded, Additive):
        link = str(loaded.link)
    return Info(
        source=loaded.source,
        kind="tree" if isinstance(loaded, Tree) else "vote" if isinstance(loaded, Majority) else "sum",
        trees=1 if isinstance(loaded, Tree) else len(loaded.nodes.roots),
        features=dict(
            zip(loaded.schema.names, each(loaded.schema.features, lambda f: f.kind.value, object), strict=True)
        ),
        classes=loaded.classes,
        outputs=loaded.outputs,
        link=link,
        notes=loaded.notes,
        measures=loaded.measures() if isinstance(loaded, Proposition) else measure(loaded),
        on=part,
        sizes=_sizes(loaded, part, domain, timeout, max_nodes, order),
    )


def _sizes(
    model: Model, part: str, domain: Domain | None, timeout: float | None, most_nodes: int, given: Sequence[str] | None
) -> dict[str, Size]:
    sizes, clock, tree = {"stored": Size(model.size, tests=_tests_in(model))}, Budget(timeout), None
    try:
        tree, shortfall = one_tree(model, part, domain, timeout)
        note = "not fully reduced within the budget" if shortfall else ""
        sizes["simplified"] = Size(tree.size, clock.elapsed, note, tests=_tests_in(tree))
    except (LimitError, UndecidedError, OutOfBudget):
        sizes["simplified"] = Size(None, note=_spent(clock, timeout, "past the budget: too many nodes"))
    except (UnsupportedError, ScopeError) as error:
        if isinstance(error, ScopeError) and domain not in (None, Domain()):
            raise
        return sizes | {"simplified": Size(None, note=str(error))}
    source = model if isinstance(model, Tree) or part == "label" else tree
    bdds = [f"bdd-{order}" for order in (*full_diagram.ORDERS, *(["given"] if given is not None else []))]
    if source is None:
        diagrams = ["diagram"] if given is None else ["diagram", "diagram-given"]
        return sizes | dict.fromkeys([*diagrams, *bdds], Size(None, note="not built: it needs that tree"))
    ready = compilable(source, part, domain)
    diagram, sizes["diagram"] = _diagram_size(ready, [], timeout, most_nodes)
    if given is not None:
        own, sizes["diagram-given"] = _diagram_size(ready, axes_in(ready, given), timeout, most_nodes)
        diagram = diagram or own
    if diagram is not None:
        ready = with_diagram(ready, diagram)
    elif isinstance(source, Additive):
        return sizes | dict.fromkeys(bdds, Size(None, note="not built: it needs the diagram"))
    sizes |= {f"bdd-{order}": _bdd_size(ready, order, timeout, most_nodes) for order in full_diagram.ORDERS}
    if given is not None:
        sizes["bdd-given"] = _bdd_size(ready, axes_in(ready, given), timeout, most_nodes)
    start, sifted = sizes["bdd-frequency"], sizes["bdd-sifted"]
    if start.nodes is not None and sifted.nodes is not None and start.nodes < sifted.nodes:
        sizes["bdd-sifted"] = replace(start, seconds=sifted.seconds, note="sifting found no better order")
    return sizes


def _tests_in(model: Model) -> int:
    """A multiway split stands for a chain of two-way tests."""
    return model.size if isinstance(model, Proposition) else int((model.nodes.split >= 0).sum())


def _diagram_size(
    ready: Compilable, on_top: list[int], timeout: float | None, most_nodes: int
) -> tuple[Diagram | None, Size]:
    budget = Budget(timeout)
    try:
        diagram = diagram_of(ready, budget, most_nodes, on_top)
    except (LimitError, OutOfBudget) as error:
        return None, Size(None, note=_spent(budget, timeout, str(error).removeprefix("the diagram is ")))
    order = tuple(axis_name(ready.cells, axis) for axis in diagram.order.tolist())
    return diagram, Size(diagram.size, budget.elapsed, order=order, tests=diagram.tests)


def _bdd_size(ready: Compilable, order: str | list[int], timeout: float | None, most_nodes: int) -> Size:
    budget = Budget(timeout)
    try:
        if not budget.expired:
            isolated(Budget(), full_diagram.prepare)  # Starting a worker is not charged to the diagram.
        built = isolated(budget := Budget(timeout), full_diagram.measure, ready.subject, order, most_nodes)
    except LimitError:
        return Size(None, note=f"past the budget of {most_nodes:,} nodes")
    except OutOfBudget as error:
        return Size(None, note=_spent(budget, timeout, str(error)))
    names = tuple(axis_name(ready.cells, axis) for axis in built.order)
    return Size(built.nodes, built.seconds, order=names, tests=built.nodes)


def _spent(budget: Budget, timeout: float | None, otherwise: str) -> str:
    return f"past the budget of {timeout:g} s" if budget.expired else otherwise
