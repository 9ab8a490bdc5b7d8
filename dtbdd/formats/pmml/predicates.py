"""Predicates as sets of numbers on the features of an inner model, in PMML's logic of true, false and unknown."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from dtbdd.formats.front import Origin, Table
from dtbdd.formats.pmml.derived import Find
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.input_fields import EVERY_NUMBER, Field
from dtbdd.space.values import Value, ValueSet

TAGS = "True", "False", "SimplePredicate", "SimpleSetPredicate", "CompoundPredicate"
_ITEM = re.compile(r'"((?:\\.|[^"\\])*+)"|(\S+)', re.DOTALL)
_ORDERS = "lessThan lessOrEqual greaterThan greaterOrEqual"


class Atom(NamedTuple):
    feature: int
    numbers: ValueSet  # Where it is true.
    on_missing: bool | None = None


class Compound(NamedTuple):
    operator: str
    parts: tuple["Predicate", ...]


Predicate = Atom | Compound | bool | None
"""None is unknown."""


class Features:
    """The inner model's features: one for each field that is tested. Categories become their positions in a list."""

    def __init__(self) -> None:
        self.origins: list[Origin] = []
        self._known: dict[Field, tuple[int, dict[Value, Value] | None, bool]] = {}

    def add(self, origin: Origin) -> int:
        self.origins.append(origin)
        return len(self.origins) - 1

    def predicate(self, holder: Element, find: Find) -> Predicate:
        found = [child for child in holder.children if child.tag in TAGS]
        return self._read(found[0], find) if len(found) == 1 else holder.fail("needs one predicate")

    def _read(self, element: Element, find: Find) -> Predicate:
        if element.tag not in TAGS:
            element.refuse()
        if element.tag in ("True", "False"):
            return element.tag == "True"
        if element.tag == "CompoundPredicate":
            operator = element.choice("booleanOperator", "and or surrogate")  # pypmml misreads xor.
            if any(child.get("booleanOperator", "") == "surrogate" for child in element.children):
                element.refuse("a surrogate inside it, on which evaluators disagree,")
            return _combined(operator, [self._read(child, find) for child in element.children])
        field = find(element, element.get("field"))
        feature = self._feature(field)[0]
        if element.tag == "SimpleSetPredicate":
            items = _ITEM.findall(element.one("Array").text)
            numbers = (self._number(field, element, bare or quoted.replace('\\"', '"')) for quoted, bare in items)
            inside = element.choice("booleanOperator", "isIn isNotIn") == "isIn"
            return _membership(feature, ValueSet.points(numbers), inside)
        operator = element.choice("operator", f"equal notEqual isMissing isNotMissing {_ORDERS}")
        if operator.endswith("Missing"):
            return Atom(feature, ValueSet(), True) if operator == "isMissing" else Atom(feature, EVERY_NUMBER, False)
        number = self._number(field, element, element.get("value"))
        if operator in ("equal", "notEqual"):
            return _membership(feature, ValueSet.points([number]), operator == "equal")
        if math.isnan(number) or (field.is_categorical and not self._feature(field)[2]):
            element.refuse("an order on values that their field does not list")
        side = (-math.inf, number) if operator in ("lessOrEqual", "greaterThan") else (number, math.inf)
        return _membership(feature, ValueSet((side,)), operator.endswith("Equal"))

    def _feature(self, field: Field) -> tuple[int, dict[Value, Value] | None, bool]:
        """A field's feature, the codes of its categories, and whether it declares them."""
        if field not in self._known:
            listed = field.values("valid") if field.is_categorical else []
            codes: dict[Value, Value] | None = {value: float(code) for code, value in enumerate(listed)}
            if codes is not None and (listed or field.data_type == "string"):
                # pypmml tests a value that is not declared as if it were missing.
                origin = field.origin.then(Table("DataField", codes, math.nan if listed else -1.0, math.nan))
            else:
                origin, codes = field.origin, None
            self._known[field] = self.add(origin), codes, bool(listed)
        return self._known[field]

    def _number(self, field: Field, element: Element, text: str) -> float:
        _, codes, declared = self._feature(field)
        continuous = not field.is_categorical and field.data_type != "boolean"
        value = element.as_value(text, "double" if continuous else field.data_type)
        if codes is None:
            return float(value)
        return float(codes.get(value, math.nan) if declared else codes.setdefault(value, float(len(codes))))


def _membership(feature: int, numbers: ValueSet, inside: bool) -> Atom:
    return Atom(feature, numbers if inside else ValueSet((~numbers).intervals))


def atoms(predicate: Predicate) -> Iterator[Atom]:
    if isinstance(predicate, Atom):
        yield predicate
    elif isinstance(predicate, Compound):
        for part in predicate.parts:
            yield from atoms(part)


def given(predicate: Predicate, feature: int, value: float) -> Predicate:
    """What is left of `predicate` once one feature's value is known."""
    if isinstance(predicate, Compound):
        return _combined(predicate.operator, [given(part, feature, value) for part in predicate.parts])
    if isinstance(predicate, Atom) and predicate.feature == feature:
        return predicate.on_missing if math.isnan(value) else value in predicate.numbers
    return predicate


def _combined(operator: str, parts: list[Predicate]) -> Predicate:
    if operator == "surrogate":
        parts = [part for part in parts if part is not None] or [None]
        if isinstance(parts[0], bool):
            return parts[0]
    else:
        deciding = operator == "or"
        if deciding in parts:
            return deciding
        parts = list(dict.fromkeys(part for part in parts if not isinstance(part, bool))) or [not deciding]
    return parts[0] if len(parts) == 1 else Compound(operator, tuple(parts))
