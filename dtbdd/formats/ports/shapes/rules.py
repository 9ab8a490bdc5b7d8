"""A choice between constants as a circuit, for rules whose tree would be too large."""

from collections.abc import Callable
from typing import Any

from dtbdd.diagrams.circuit import FALSE, TRUE, Circuit
from dtbdd.formats.ports.symbols.algebra import Algebra
from dtbdd.formats.ports.symbols.conditions import Both, Condition, Not, Order, Test
from dtbdd.formats.ports.symbols.scalars import MIRRORED
from dtbdd.formats.ports.symbols.values import Choice, Constant, Undefined, Value, core


class RuleCircuit:
    """`firing` has, for each way to a constant: where it is taken, the constant, and its place in words."""

    def __init__(self, value: Value, algebra: Algebra) -> None:
        self._algebra = algebra
        self._plain: dict[int, Any] = {}
        self._choices: list[Choice] = []  # Each comes after its arms.
        self._seen: set[int] = set()
        self.tests: dict[Test, str] = {}
        root = self._collected(value)
        self.circuit = Circuit(self.tests.values(), algebra.spend)
        self._wires: dict[int, int] = {}
        self.firing: list[tuple[int, Constant, str]] = []
        reached = {id(root): TRUE}
        for choice in reversed(self._choices):
            holds = self._wire(choice.condition)
            for arm, taken, word in (choice.yes, holds, "the rule"), (choice.no, holds ^ 1, "none up to the rule"):
                arm, wire = self._collected(arm), self.circuit.both(reached[id(choice)], taken)
                if isinstance(arm, Constant):
                    self.firing.append((wire, arm, f"{word} on line {choice.line}"))
                else:
                    reached[id(arm)] = self.circuit.either(reached.get(id(arm), FALSE), wire)

    def _once(self, part: Any, make: Callable[[], Any]) -> Any:
        if id(part) not in self._plain:
            self._plain[id(part)] = part, make()
        return self._plain[id(part)][1]

    def _collected(self, given: Value) -> Value:
        """A choice or a constant."""
        value = core(given)
        if isinstance(value, Undefined):
            raise value.refusal()
        if not isinstance(value, Choice | Constant):
            value = self._once(value, lambda: self._algebra.tabulator.tree(given))
        if isinstance(value, Choice) and id(value) not in self._seen:
            self._seen.add(id(value))
            self._collect_tests(value.condition)
            self._collected(value.yes)
            self._collected(value.no)
            self._choices.append(value)
        return value

    def _collect_tests(self, condition: Condition) -> None:
        if id(condition) in self._seen:
            return
        self._seen.add(id(condition))
        if isinstance(condition, Test):
            self.tests[condition] = str(len(self.tests))
        elif isinstance(condition, Both):
            self._collect_tests(condition.first)
            self._collect_tests(condition.second)
        elif isinstance(condition, Not):
            self._collect_tests(condition.inner)
        elif isinstance(condition, Order):
            self._collect_tests(self._once(condition, lambda: self._by_arms(condition)))

    def _by_arms(self, order: Order) -> Condition:
        relation, left, right = order.relation, core(order.left), core(order.right)
        if isinstance(left, Constant):
            relation, left, right = MIRRORED[relation], right, left
        tree = left if isinstance(left, Choice) else self._algebra.tabulator.tree(left)
        if isinstance(tree, Choice):
            return self._algebra.where(tree, relation, right)
        return self._algebra.compare(relation, tree, right)

    def _wire(self, condition: Condition) -> int:
        if isinstance(condition, bool):
            return TRUE if condition else FALSE
        if isinstance(condition, Test):
            return self.circuit.inputs[self.tests[condition]]
        if isinstance(condition, Not):
            return self._wire(condition.inner) ^ 1
        if isinstance(condition, Order):
            return self._wire(self._plain[id(condition)][1])
        if id(condition) not in self._wires:
            self._wires[id(condition)] = self.circuit.both(self._wire(condition.first), self._wire(condition.second))
        return self._wires[id(condition)]
