"""Any model as BDDs or as pyeda's expressions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from dtbdd.diagrams import conversion
from dtbdd.diagrams.building import DiagramTooLargeError
from dtbdd.diagrams.managers import TooLargeError
from dtbdd.errors import LimitError
from dtbdd.formats.load import load
from dtbdd.logic.variables import Encoding
from dtbdd.research.representations import BDD_NODES, check_node_budget, part_of
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.domain import Domain
from ensembles.diagrams.encoding import encoding_of, true_wire


class Functions(Mapping[Any, Any]):
    """For each label or score, the function that is true where the model gives it.

    `constraint` is true for the assignments that stand for an input; elsewhere the functions mean nothing.
    `variables` has each variable's name, and the feature that it speaks of.
    """

    def __init__(self, encoding: Encoding, functions: list[Any], variable: Callable[[str], Any]) -> None:
        self._encoding, self._variable = encoding, variable
        self._functions, self.constraint = dict(zip(encoding.wires, functions, strict=False)), functions[-1]
        self.variables = {name: own.feature for name, own in encoding.variables.items()}

    def assignment(self, row: Mapping[str, Any]) -> dict[Any, bool]:
        """The variables' values for one input in scope, as dd's `let` or pyeda's `restrict` takes them."""
        return {self._variable(name): value for name, value in self._encoding.assignment(row).items()}

    def __getitem__(self, outcome: Any) -> Any:
        return self._functions[outcome]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def __repr__(self) -> str:
        return f"<Functions: {len(self):,} outcomes on {len(self.variables):,} variables>"


def to_bdd(
    model: Any,
    manager: Any = None,
    *,
    order: Iterable[str] | None = None,
    per_class: bool = False,
    on: str | None = None,
    domain: Domain | None = None,
    timeout: float | None = 60,
    max_nodes: int = BDD_NODES,
    trust_pickle: bool = False,
) -> Any:
    """Any model in dd: in `manager`, which gets the variables that it lacks, or in a new one.

    Two classes on Boolean features give one BDD, of the higher class. Any other model, and any with `per_class`, gives
    a mapping from each class or score to a BDD, with `constraint`, `variables` and `assignment(row)`.
    `order` lists the features or variables that go on top. `on` and `domain` are as in `info`.
    """
    budget = Budget(timeout)
    if isinstance(order, Iterable) and not isinstance(order, str):
        order = list(order)

    def build(encoding: Encoding, wires: list[int]) -> list[Any]:
        bdd = conversion.new_manager(reordering=order is None) if manager is None else manager
        return conversion.to_bdd(encoding.netlist, wires, bdd, encoding.ordered(order), max_nodes, budget.check)

    return _converted(model, trust_pickle, per_class, on, domain, budget, max_nodes, build, str, order)


def to_pyeda(
    model: Any,
    *,
    per_class: bool = False,
    on: str | None = None,
    domain: Domain | None = None,
    timeout: float | None = 60,
    max_nodes: int = BDD_NODES,
    trust_pickle: bool = False,
) -> Any:
    """As `to_bdd`, with pyeda's expressions in place of BDDs.

    Two classes on Boolean features give one expression, and any other model a mapping from each class or score to one.
    It needs the extra `eda`.
    """

    def build(encoding: Encoding, wires: list[int]) -> list[Any]:
        return conversion.to_pyeda(encoding.netlist, wires)

    variable = conversion.pyeda_variable
    return _converted(model, trust_pickle, per_class, on, domain, Budget(timeout), max_nodes, build, variable)


def _converted(
    source: Any,
    trust_pickle: bool,
    per_class: bool,
    on: str | None,
    domain: Domain | None,
    budget: Budget,
    most_nodes: int,
    build: Callable[[Encoding, list[int]], list[Any]],
    variable: Callable[[str], Any],
    order: Any = None,
) -> Any:
    check_node_budget(most_nodes)
    model = load(source, trust_pickle)
    part = part_of(model, on)
    try:
        encoding = encoding_of(model, part, domain, budget, most_nodes, order if isinstance(order, list) else ())
        if part == "label" and not per_class and (wire := true_wire(encoding)) is not None:
            return build(encoding, [wire])[0]
        return Functions(encoding, build(encoding, [*encoding.wires.values(), encoding.constraint]), variable)
    except (TooLargeError, DiagramTooLargeError):
        raise LimitError(f"past the budget of {most_nodes:,} nodes; raise max_nodes, or narrow the domain") from None
    except OutOfBudget as error:
        raise LimitError(f"past the budget, as {error}; raise the timeout, or narrow the domain") from None
