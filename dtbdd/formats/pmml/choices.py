"""`if` and conditions on one field, as exporters write imputers, indicators and sentinels for missing values."""

import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from dtbdd.formats.front import KEEP, REJECT, Step, Table
from dtbdd.formats.front.column_steps import Fate
from dtbdd.formats.pmml.elements import Element, is_number
from dtbdd.formats.pmml.input_fields import NOTHING, Field, ends_of, fill_facts
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.space.values import Value, ValueSet, spell

NUMBER_TYPES = "integer", "float", "double"  # From narrow to wide.
_ORDERS = {
    "lessThan": operator.lt,
    "lessOrEqual": operator.le,
    "greaterThan": operator.gt,
    "greaterOrEqual": operator.ge,
}
FUNCTIONS = (
    frozenset(["if", "and", "or", "not", "isMissing", "isNotMissing", "equal", "notEqual", "isIn", "isNotIn"])
    | _ORDERS.keys()
)
_UNLISTED = "\0"  # No XML text holds it.

_Outcome = Value | Fate
"""A constant, NaN for a missing value, `KEEP` for the field's own value, or `REJECT` where JPMML raises."""
_Rule = Callable[[Value], _Outcome]
_ON_INVALID: dict[str, _Outcome] = {"returnInvalid": REJECT, "asIs": KEEP, "asMissing": math.nan}


def constant(element: Element) -> tuple[Value, str]:
    """A Constant's value and type. Without a stated type, it goes by its spelling."""
    text = element.text
    spelled = "integer" if re.fullmatch(r"\s*[-+]?\d+\s*", text) else "double" if is_number(text) else "string"
    data_type = element.data_type(spelled)
    if element.get("missing", "false") in ("true", "1") or (not text and data_type != "string"):
        return math.nan, data_type
    return element.as_value(text, data_type), data_type


def refuse_options(element: Element) -> None:
    for option in "mapMissingTo", "defaultValue":
        if option in element.attributes:
            element.refuse(f"a {option}")


def pieces(sets: Sequence[ValueSet]) -> Iterator[tuple[float, float]]:
    """The intervals that no set divides."""
    ends = [ends for members in sets for ends in members.intervals]
    after = (math.nextafter(high, math.inf) for _, high in ends if high < math.inf)
    lows = sorted({-math.inf, *(low for low, _ in ends), *after})
    return zip(lows, [*(math.nextafter(low, -math.inf) for low in lows[1:]), math.inf], strict=True)


def by_ranges(name: str, bins: Sequence[tuple[ValueSet, Value]], other: Value, missing: Value) -> tuple[Step, Table]:
    """The steps that give each set of numbers its value. Of sets that overlap, the last counts."""

    def position(values: Array) -> Array:
        found = np.where(np.isnan(values), math.nan, -1.0)
        for at, (members, _) in enumerate(bins):
            found[members.holds(values)] = at
        return found

    outputs: dict[Value, Value] = {at: value for at, (_, value) in enumerate(bins)}
    return Step(name, position, ends_of(*(members for members, _ in bins))), Table(name, outputs, other, missing)


def chosen(element: Element, wanted: str | None, find: Callable[[Element, str], Field]) -> Field:
    """The value of an Apply of one of `FUNCTIONS`. `wanted` is the type that it is then cast to, if any."""
    names = {reference.get("field") for reference in _references(element)}
    if len(names) != 1:
        element.refuse(f"a condition on {len(names)} fields")
    choice = _Choice(find(element, names.pop()), wanted)
    rule = choice.value(element)
    types = choice.types or {wanted or "double"}
    if len(types) > 1 and (wanted is None or not types <= set(NUMBER_TYPES)):
        element.refuse("branches of several types")
    data_type = types.pop() if len(types) == 1 else "double"
    if choice.field.data_type == "string":
        return _of_words(choice.field, rule, choice.compared, data_type)
    return _of_numbers(choice.field, rule, choice.compared, data_type)


def _references(element: Element) -> Iterator[Element]:
    if element.tag == "FieldRef":
        yield element
    for child in element.children:
        yield from _references(child)


class _Choice:
    """Turns expressions into functions of the field's value."""

    def __init__(self, field: Field, wanted: str | None) -> None:
        self.field, self.wanted = field, wanted
        self.compared: list[Value] = []  # The constants that the value is compared with.
        self.types: set[str] = set()  # Those of the results.

    def value(self, element: Element) -> _Rule:
        if element.tag == "Constant":
            return self._constant(element)
        if element.tag == "FieldRef":
            refuse_options(element)
            self.types.add(self.field.data_type)
            return lambda value: KEEP if value == value else math.nan
        if element.get("function", "") != "if":
            self.types.add("boolean")
            return self._condition(element)
        refuse_options(element)
        if len(element.children) not in (2, 3):
            element.fail("has the wrong number of arguments")
        condition = self._condition(element.children[0])
        branches = [*map(self.value, element.children[1:]), lambda _: math.nan]
        treatment = element.choice("invalidValueTreatment", "returnInvalid asIs asMissing", "returnInvalid")

        def choose(value: Value) -> _Outcome:
            if (holds := condition(value)) is REJECT:
                return REJECT
            outcome = branches[0 if holds else 1](value)
            if outcome is not KEEP or self.field.invalid == NOTHING:
                return outcome
            if self.field.invalid is None:
                element.refuse("a field whose invalid values are kept asIs")
            return _ON_INVALID[treatment] if float(value) in self.field.invalid else KEEP

        return choose

    def _constant(self, element: Element) -> _Rule:
        value, data_type = constant(element)
        if value == value and self.wanted == "integer" and data_type in NUMBER_TYPES:
            value, data_type = element.as_value(element.text, "integer"), "integer"
        if value == value:
            self.types.add(data_type)
        return lambda _: value

    def _condition(self, element: Element) -> _Rule:
        """JPMML evaluates every argument, and raises if one that it needs is missing."""
        if element.tag == "FieldRef" and self.field.data_type == "boolean":
            refuse_options(element)
            self.compared.append(0.0)
            return lambda value: bool(value) if value == value else REJECT
        if element.tag != "Apply":
            element.refuse("a condition around it")
        refuse_options(element)
        name, arguments = element.get("function"), element.children
        if name in ("and", "or", "not"):
            return self._logic(element, name)
        if name not in FUNCTIONS - {"if"}:
            element.refuse(f"the function {spell(name[:60])} in a condition or a branch")
        if [argument.tag for argument in arguments] != ["FieldRef", *["Constant"] * (len(arguments) - 1)]:
            element.refuse(f"the function {spell(name)} of anything but a field and constants")
        refuse_options(arguments[0])
        others = [self._comparable(argument) for argument in arguments[1:]]
        self.compared += others
        if name in ("isIn", "isNotIn"):
            return lambda value: (value in others) == (name == "isIn")
        if len(others) != (0 if name.endswith("Missing") else 1):
            element.fail("has the wrong number of arguments")
        if name.endswith("Missing"):
            return lambda value: (value != value) == (name == "isMissing")
        if name in _ORDERS and (self.field.optype != "continuous" or self.field.data_type == "string"):
            element.refuse("an order on categories")
        compare = _ORDERS.get(name, operator.eq if name == "equal" else operator.ne)
        return lambda value: bool(compare(value, others[0])) if value == value else REJECT

    def _logic(self, element: Element, name: str) -> _Rule:
        parts = [self._condition(argument) for argument in element.children]
        if not parts or (len(parts) == 1) != (name == "not"):
            element.fail("has the wrong number of arguments")

        def combined(value: Value) -> _Outcome:
            truths = [part(value) for part in parts]
            if REJECT in truths:
                return REJECT
            return {"and": all(truths), "or": any(truths), "not": not truths[0]}[name]

        return combined

    def _comparable(self, element: Element) -> Value:
        """A constant in the type of the field that it is compared with."""
        value, data_type = constant(element)
        if value != value or (data_type == "string") != (self.field.data_type == "string"):
            element.refuse("a value that does not fit the field that it is compared with")
        return float(round32(value)) if self.field.data_type == "float" else value


def _of_words(field: Field, rule: _Rule, compared: list[Value], data_type: str) -> Field:
    outcomes = [rule(value) for value in (*compared, _UNLISTED, math.nan)]
    if REJECT in outcomes:
        *listed, other, missing = (math.nan if outcome is REJECT else 0.0 for outcome in outcomes)
        field = field.failing_where(Table("alarm", dict(zip(compared, listed, strict=True)), other, missing))
    *fates, other_fate, fill = (math.nan if outcome is REJECT else outcome for outcome in outcomes)
    assert not isinstance(fill, Fate)
    table = Table("DerivedField", dict(zip(compared, fates, strict=True)), other_fate, fill, fill_facts(fill))
    return field.then(data_type, table)


def _of_numbers(field: Field, rule: _Rule, compared: list[Value], data_type: str) -> Field:
    runs: dict[_Outcome, list[tuple[float, float]]] = {}
    for low, high in pieces([*(ValueSet.points([float(value)]) for value in compared), field.invalid or NOTHING]):
        runs.setdefault(rule(low), []).append((low, high))
    on_missing = rule(math.nan)
    field = field.failing_on(ValueSet.of(runs.pop(REJECT, []), nan=on_missing is REJECT))
    fill = math.nan if isinstance(on_missing, Fate) else on_missing
    bins = [(ValueSet.of(own), outcome) for outcome, own in runs.items() if not isinstance(outcome, Fate)]
    if KEEP not in runs:
        return field.then(data_type, *by_ranges("DerivedField", bins, math.nan, fill))

    def apply(values: Array) -> Array:
        result = np.where(np.isnan(values), fill, values)
        for members, outcome in bins:
            result[members.holds(values)] = outcome
        return result

    step = Step("DerivedField", apply, ends_of(*(members for members, _ in bins)), facts=fill_facts(fill))
    # The field's own value keeps its order and its mark, which no later condition looks into.
    return replace(field.then(data_type, step), invalid=NOTHING if field.invalid == NOTHING else None)
