"""A choice between constants as a circuit, for rules whose tree would be too large."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from dtbdd.diagrams.circuit import FALSE, TRUE, Circuit
from dtbdd.formats.ports.symbols.algebra import Algebra
from dtbdd.formats.ports.symbols.conditions import Both, Condition, Not, Order, Test, any_of, both, either, negate
from dtbdd.formats.ports.symbols.scalars import NotModelledError, fold, related
from dtbdd.formats.ports.symbols.tabulating import TooManyPathsError
from dtbdd.formats.ports.symbols.values import Choice, Constant, Operation, Undefined, Value, core

_MOST_CASES = 100_000


class RuleCircuit:
    """`firing` has, for each way to a constant: where it is taken, the constant, and its place in words."""

    def __init__(self, value: Value, algebra: Algebra) -> None:
        self._algebra = algebra
        self._made: dict[Any, Any] = {}
        self._cases_left = _MOST_CASES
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

    def _once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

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
            self._collect_tests(self._once(condition, lambda: self._by_cases(condition)))

    def _by_cases(self, order: Order) -> Condition:
        pairs = product(self._cases(order.left).items(), self._cases(order.right).items())
        return any_of(both(a, b) for (left, a), (right, b) in pairs if related(order.relation, left, right))

    def _cases(self, value: Value) -> dict[Any, Condition]:
        """Where it is each constant. A sum of points has few of those, however many paths it has."""
        if isinstance(value, Constant):
            return {value.value: True}
        if isinstance(value, Undefined):
            raise value.refusal()
        return self._once(("cases", value), lambda: self._gathered(value))

    def _gathered(self, value: Value) -> dict[Any, Condition]:
        found: dict[Any, Condition] = {}
        for constant, where in self._each_case(value):
            self._cases_left -= 1
            if self._cases_left < 0:
                raise TooManyPathsError("a result that is neither a sum of trees nor a choice among few values")
            found[constant] = either(found.get(constant, False), where)
        return {constant: where for constant, where in found.items() if where is not False}

    def _each_case(self, value: Value) -> Iterator[tuple[Any, Condition]]:
        if isinstance(value, Choice):
            for arm, taken in (value.yes, value.condition), (value.no, negate(value.condition)):
                yield from ((constant, both(taken, where)) for constant, where in self._cases(arm).items())
        elif isinstance(value, Operation):
            for cases in product(*(self._cases(operand).items() for operand in value.operands)):
                constant = fold(value.name, value.type, *(own for own, _ in cases))
                yield constant, both(cases[0][1], cases[-1][1])
        else:
            raise NotModelledError("a result that follows an input itself, and not tests on it,")

    def _wire(self, condition: Condition) -> int:
        if isinstance(condition, bool):
            return TRUE if condition else FALSE
        if isinstance(condition, Test):
            return self.circuit.inputs[self.tests[condition]]
        if isinstance(condition, Not):
            return self._wire(condition.inner) ^ 1
        if isinstance(condition, Order):
            return self._wire(self._made[condition])
        if id(condition) not in self._wires:
            self._wires[id(condition)] = self.circuit.both(self._wire(condition.first), self._wire(condition.second))
        return self._wires[id(condition)]
