"""Derived fields that are functions of one input, as steps of the front."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from dtbdd.formats.front import KEEP, Origin, Step, Table
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.input_fields import Field, interval
from dtbdd.space.arrays import Array
from dtbdd.space.floats import MAX64
from dtbdd.space.values import Value, ValueSet, spell

Find = Callable[[Element, str], Field]
"""The field of some name, for the element that asks."""

_UNARY: dict[str, Any] = {"abs": np.abs, "floor": np.floor, "ceil": np.ceil, "sqrt": np.sqrt}
_BINARY: dict[str, tuple[Any, str]] = {
    "+": (operator.add, "offset"),
    "-": (operator.sub, "mean"),
    "*": (operator.mul, "factor"),
    "/": (operator.truediv, "scale"),
    "threshold": (operator.gt, "threshold"),  # pypmml gives 0 for a missing value too.
}


def derived_field(declaration: Element, find: Find) -> Field:
    data_type = declaration.data_type()
    origin, found = _expression(expression_in(declaration), data_type, find)
    if (found == "string") != (data_type == "string") or (data_type in ("integer", "boolean") and found != data_type):
        declaration.refuse(f"a cast from {found} to {data_type}")
    return Field(origin, data_type, declaration)


def expression_in(holder: Element) -> Element:
    found = [child for child in holder.children if child.tag not in ("Value", "Interval", "Decisions")]
    return found[0] if len(found) == 1 else holder.fail("needs one expression")


def _expression(element: Element, wanted: str, find: Find) -> tuple[Origin, str]:
    """Where an expression's value comes from, and its data type."""
    if element.tag == "Apply":
        return _apply(element, wanted, find)
    if element.tag == "MapValues":
        return _mapped(element, element.data_type(wanted), find)
    if element.tag not in ("FieldRef", "NormDiscrete", "Discretize"):
        element.refuse()
    field = find(element, element.get("field"))
    if element.tag == "Discretize":
        return _binned(element, element.data_type(wanted), field)
    if element.tag == "NormDiscrete":
        listed = {element.as_value(element.get("value"), field.data_type): 1.0}
        return field.origin.then(Table(element.tag, listed, 0.0, _optional(element, "mapMissingTo"))), "integer"
    return _filled(field.origin, _optional(element, "mapMissingTo", field.data_type)), field.data_type


def _optional(element: Element, name: str, data_type: str = "double") -> Value:
    return element.as_value(element.get(name), data_type) if name in element.attributes else math.nan


def _filled(origin: Origin, fill: Value) -> Origin:
    facts = {"fill value": fill} if isinstance(fill, str) or math.isfinite(fill) else {}
    return origin.then(Table("DerivedField", other=KEEP, missing=fill, facts=facts)) if fill == fill else origin


def _apply(element: Element, wanted: str, find: Find) -> tuple[Origin, str]:
    name, arguments = element.get("function"), element.children
    for option in "mapMissingTo", "defaultValue":
        if option in element.attributes:
            element.refuse(f"a {option}")
    if name == "if":
        return _imputed(element, find)
    if len(arguments) != (1 if name in _UNARY else 2 if name in _BINARY else -1):
        element.refuse(f"the function {spell(name[:60])}")
    variables = [argument for argument in arguments if argument.tag != "Constant"]
    if len(variables) != 1:
        element.refuse(f"the function {spell(name)} of {len(variables)} fields")
    origin, found = _expression(variables[0], "double", find)
    if found == "string":
        element.refuse("arithmetic on words")
    if name in _UNARY:
        step = Step("DerivedField", _UNARY[name], (0.0,), facts={"function": name})
        return origin.then(step), "integer" if name in ("floor", "ceil") else "double"
    first = arguments[0] is variables[0]
    constant, (function, fact) = arguments[first].as_number(arguments[first].text), _BINARY[name]
    if not math.isfinite(constant) or (name == "/" and not (first and constant)):
        element.refuse("a division by a field or by 0, or a constant that is not finite")

    def apply(values: Array) -> Array:
        return function(values, constant) if first else function(constant, values)

    return origin.then(Step("DerivedField", apply, facts={fact: constant})), "double"


def _imputed(element: Element, find: Find) -> tuple[Origin, str]:
    """`if` as exporters write an imputer: the field itself unless it is missing, and then a constant."""
    if len(element.children) == 3:
        test, kept, fill = element.children
        function = test.get("function", "")
        kept, fill = (fill, kept) if function == "isMissing" else (kept, fill)
        same = [(child.tag, child.attributes) for child in test.children] == [("FieldRef", kept.attributes)]
        if function in ("isMissing", "isNotMissing") and same and (kept.tag, fill.tag) == ("FieldRef", "Constant"):
            origin, data_type = _expression(kept, "double", find)
            return _filled(origin, fill.as_value(fill.text, data_type)), data_type
    return element.refuse("an `if` that does more than fill in missing values")


def _mapped(element: Element, data_type: str, find: Find) -> tuple[Origin, str]:
    if len(element.all("FieldColumnPair")) != 1 or element.all("TableLocator"):
        element.refuse("several fields or a table in another file")
    pair = element.one("FieldColumnPair")
    field = find(pair, pair.get("field"))
    key, output = pair.get("column").rpartition(":")[2], element.get("outputColumn").rpartition(":")[2]
    listed: dict[Value, Value] = {}
    for row in element.within("InlineTable"):
        value = row.as_value(row.one(output).text, data_type)
        if listed.setdefault(row.as_value(row.one(key).text, field.data_type), value) != value:
            row.fail("maps a value that is already mapped")
    others = (_optional(element, name, data_type) for name in ("defaultValue", "mapMissingTo"))
    known = {key: value for key, value in listed.items() if key == key}
    return field.origin.then(Table(element.tag, known, next(others), next(others))), data_type


def _binned(element: Element, data_type: str, field: Field) -> tuple[Origin, str]:
    bins = element.all("DiscretizeBin")
    ranges = [ValueSet.of([interval(one.one("Interval"))]) for one in bins]

    gaps = (~ValueSet.of(ends for members in ranges for ends in members.intervals)) & ValueSet(((-MAX64, MAX64),))
    if gaps and element.attributes.get("defaultValue") != element.attributes.get("mapMissingTo"):
        element.refuse("values outside its bins, to which pypmml gives mapMissingTo in place of defaultValue,")

    def position(values: Array) -> Array:
        found = np.where(np.isnan(values), math.nan, -1.0)
        for at in reversed(range(len(ranges))):
            found[ranges[at].holds(values)] = at
        return found

    edges = [end for members in ranges for ends in members.intervals for end in ends]
    outputs: dict[Value, Value] = {at: one.as_value(one.get("binValue"), data_type) for at, one in enumerate(bins)}
    table = Table(element.tag, outputs, other := _optional(element, "mapMissingTo", data_type), other)
    return field.origin.then(Step(element.tag, position, edges), table), data_type
