"""Predicates as sets of numbers on the features of an inner model, in PMML's logic of true, false and unknown."""

import math
import re
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from dtbdd.formats.front import Origin, Table
from dtbdd.formats.pmml.derived import Find
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.input_fields import EVERY_NUMBER, NOTHING, Field
from dtbdd.space.values import Value, ValueSet

TAGS = "True", "False", "SimplePredicate", "SimpleSetPredicate", "CompoundPredicate"
_ITEM = re.compile(r'"((?:\\.|[^"\\])*+)"|(\S+)', re.DOTALL)
_ORDERS = "lessThan lessOrEqual greaterThan greaterOrEqual"


class Failure(Enum):
    FAILS = "fails"


FAILS = Failure.FAILS
"""The evaluator raises, so the whole document gives no prediction."""


class Atom(NamedTuple):
    feature: int
    numbers: ValueSet  # Where it is true. An alarm is unknown for all numbers, and fails on NaN.
    on_missing: bool | Failure | None = None


class Compound(NamedTuple):
    operator: str
    parts: tuple["Predicate", ...]


Predicate = Atom | Compound | Failure | bool | None
"""None is unknown."""


class Features:
    """The inner model's features: one for each field that is tested. Words become their positions in a list."""

    def __init__(self) -> None:
        self.origins: list[Origin] = []
        self._positions: dict[Origin, int] = {}
        self._words: dict[Field, tuple[Origin, dict[Value, Value]]] = {}
        self._ranked: dict[Field, Field] = {}

    def _feature(self, origin: Origin) -> int:
        if origin not in self._positions:
            self._positions[origin] = len(self.origins)
            self.origins.append(origin)
        return self._positions[origin]

    def predicate(self, holder: Element, find: Find) -> Predicate:
        found = [child for child in holder.children if child.tag in TAGS]
        return self._read(found[0], find) if len(found) == 1 else holder.fail("needs one predicate")

    def _read(self, element: Element, find: Find) -> Predicate:
        if element.tag not in TAGS:
            element.refuse()
        if element.tag in ("True", "False"):
            return element.tag == "True"
        if element.tag == "CompoundPredicate":
            operator = element.choice("booleanOperator", "and or xor surrogate")
            return _combined(operator, [self._read(child, find) for child in element.children])
        field = find(element, element.get("field"))
        if element.tag == "SimplePredicate" and element.get("operator") in _ORDERS.split():
            field, atom = self._ordering(field, element)
        else:
            atom = self._matching(field, element)
        if not field.alarms:
            return atom
        # JPMML checks a field only when a predicate reads it.
        return Compound("surrogate", (*(Atom(self._feature(alarm), NOTHING, FAILS) for alarm in field.alarms), atom))

    def _matching(self, field: Field, element: Element) -> Atom:
        if element.tag == "SimpleSetPredicate":
            texts = [bare or quoted.replace('\\"', '"') for quoted, bare in _ITEM.findall(element.one("Array").text)]
            operator = element.choice("booleanOperator", "isIn isNotIn")
        else:
            operator = element.choice("operator", "equal notEqual isMissing isNotMissing")
            texts = [] if operator.endswith("Missing") else [element.get("value")]
        origin, values = field.origin, [element.as_value(text, field.data_type) for text in texts]
        if field.data_type == "string":
            if field not in self._words:
                codes: dict[Value, Value] = {}
                self._words[field] = origin.then(Table("DataField", codes, -1.0, math.nan)), codes
            origin, codes = self._words[field]
            values = [codes.setdefault(value, float(len(codes))) for value in values]
        feature = self._feature(origin)
        if operator.endswith("Missing"):
            return Atom(feature, NOTHING, True) if operator == "isMissing" else Atom(feature, EVERY_NUMBER, False)
        return _membership(feature, ValueSet.points(map(float, values)), operator in ("equal", "isIn"))

    def _ordering(self, field: Field, element: Element) -> tuple[Field, Atom]:
        """A test of less or greater, and the field that it is on."""
        operator, text = element.get("operator"), element.get("value")
        if field.order:
            if (value := element.as_value(text, field.data_type)) not in field.order:
                element.refuse("an order on values that their field does not list")
            field, number = self._ranks(field), float(field.order.index(value))
        elif field.data_type == "string" or (field.optype == "categorical" and field.data_type != "boolean"):
            element.refuse("an order on categories")
        elif field.data_type == "boolean" and text.lower() in ("true", "false"):
            number = float(text.lower() == "true")
        else:
            number = float(element.as_value(text, "float" if field.data_type == "float" else "double"))
        if math.isnan(number):
            element.fail("has NaN as its value")
        side = (-math.inf, number) if operator in ("lessOrEqual", "greaterThan") else (number, math.inf)
        return field, _membership(self._feature(field.origin), ValueSet((side,)), operator.endswith("Equal"))

    def _ranks(self, field: Field) -> Field:
        if field not in self._ranked:
            ranks: dict[Value, Value] = {value: float(rank) for rank, value in enumerate(field.order)}
            checked = field.failing_where(Table("alarm", ranks, other=math.nan, missing=0.0))
            self._ranked[field] = checked.then("double", Table("DataField", ranks, math.nan, math.nan))
        return self._ranked[field]


def _membership(feature: int, numbers: ValueSet, inside: bool) -> Atom:
    return Atom(feature, numbers if inside else ValueSet((~numbers).intervals))


def is_open(predicate: Predicate) -> bool:
    """Whether it still depends on a feature."""
    return isinstance(predicate, Atom | Compound)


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
    if not isinstance(predicate, Atom) or predicate.feature != feature:
        return predicate
    if math.isnan(value):
        return predicate.on_missing
    return None if predicate.on_missing is FAILS else value in predicate.numbers


def _can_fail(predicate: Predicate) -> bool:
    if isinstance(predicate, Compound):
        return any(map(_can_fail, predicate.parts))
    return predicate is FAILS or (isinstance(predicate, Atom) and predicate.on_missing is FAILS)


def _combined(operator: str, parts: list[Predicate]) -> Predicate:
    """Only a surrogate stops at the part that decides it. The others read all, and so fail if any part does."""
    if operator == "surrogate":
        parts = [part for part in parts if part is not None] or [None]
        if not is_open(parts[0]):
            return parts[0]
    elif FAILS in parts:
        return FAILS
    elif operator == "xor":
        if not any(map(is_open, parts)):
            return None if None in parts else parts.count(True) % 2 == 1
    elif (deciding := operator == "or") in parts:
        parts = [deciding, *filter(_can_fail, parts)]
    else:
        parts = list(dict.fromkeys(part for part in parts if not isinstance(part, bool))) or [not deciding]
    return parts[0] if len(parts) == 1 else Compound(operator, tuple(parts))
