"""Derived fields that are functions of one input, as steps of the front."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.formats.front import INFINITE, KEEP, MISSING, Step, Table
from dtbdd.formats.pmml import choices
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.input_fields import OVERFLOWING, Field, fill_facts, interval, optype_of
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.space.values import Value, ValueSet, spell

Find = Callable[[Element, str], Field]
"""The field of some name, for the element that asks."""

_UNARY: dict[str, Any] = {"abs": np.abs, "floor": np.floor, "ceil": np.ceil, "sqrt": np.sqrt}
_BINARY: dict[str, tuple[Any, str]] = {
    "+": (operator.add, "offset"),
    "-": (operator.sub, "mean"),
    "*": (operator.mul, "factor"),
    "/": (operator.truediv, "scale"),
    "threshold": (operator.gt, "threshold"),
}
_NEGATIVE = ValueSet(((-math.inf, -5e-324),))
_TO_FLOAT = Step("DerivedField", round32)
_TO_INTEGER = Step("DerivedField", rejects=OVERFLOWING)


def derived_field(declaration: Element, find: Find) -> Field:
    data_type, optype = declaration.data_type(), optype_of(declaration)
    found = _expression(expression_in(declaration), data_type, find)
    if (found.data_type, found.optype) != (data_type, optype):
        found = _cast(found, data_type, declaration)
    return replace(found, declaration=declaration, optype=optype)


def expression_in(holder: Element) -> Element:
    found = [child for child in holder.children if child.tag not in ("Value", "Interval", "Decisions")]
    return found[0] if len(found) == 1 else holder.fail("needs one expression")


def _cast(field: Field, data_type: str, where: Element) -> Field:
    if field.data_type == data_type:
        return field.then(data_type)
    if "string" in (field.data_type, data_type) or not _always_fits(field, data_type):
        where.refuse(f"a cast from {field.data_type} to {data_type}")
    return field.then(data_type, _TO_FLOAT) if data_type == "float" else field.then(data_type)


def _always_fits(field: Field, data_type: str) -> bool:
    """JPMML raises on a fraction for an integer, and on all but 0 and 1 for a boolean."""
    if data_type in ("float", "double") or field.data_type == "boolean":
        return True
    table = field.origin.steps[-1] if field.origin.steps else None
    if not isinstance(table, Table):
        return False
    outputs = [output for output in (*table.listed.values(), table.other, table.missing) if output == output]
    if data_type == "boolean":
        return all(output in (0, 1) for output in outputs)
    return all(isinstance(output, int | float) and float(output).is_integer() for output in outputs)


def _expression(element: Element, wanted: str | None, find: Find) -> Field:
    """The value of an expression. `wanted` is the type that it is cast to, or None for an argument of a function."""
    if element.tag == "Apply":
        return _apply(element, wanted, find)
    if element.tag == "MapValues":
        return _mapped(element, element.data_type(wanted or "string"), find)
    if element.tag not in ("FieldRef", "NormDiscrete", "Discretize"):
        element.refuse()
    field = find(element, element.get("field"))
    if element.tag == "Discretize":
        return _binned(element, element.data_type(wanted or "string"), field)
    if element.tag == "NormDiscrete":
        listed = {element.as_value(element.get("value"), field.data_type): 1.0}
        return field.then("double", Table(element.tag, listed, 0.0, _optional(element, "mapMissingTo", "double")))
    if "mapMissingTo" not in element.attributes:
        return field
    if wanted is None:  # JPMML hands the function a word.
        return field.failing_on(MISSING)
    fill = _optional(element, "mapMissingTo", wanted)
    if wanted != field.data_type:
        field = _cast(field, wanted, element)
    table = Table("DerivedField", other=KEEP, missing=fill, facts=fill_facts(fill))
    invalid = field.invalid
    if invalid and float(fill) in invalid:
        invalid = None
    return replace(field, origin=field.origin.then(table), order=(), invalid=invalid)


def _optional(element: Element, name: str, data_type: str) -> Value:
    return element.as_value(element.get(name), data_type) if name in element.attributes else math.nan


def _apply(element: Element, wanted: str | None, find: Find) -> Field:
    name, arguments = element.get("function"), element.children
    if name in choices.FUNCTIONS:
        return choices.chosen(element, wanted, find)
    choices.refuse_options(element)
    if len(arguments) != (1 if name in _UNARY else 2 if name in _BINARY else -1):
        element.refuse(f"the function {spell(name[:60])}")
    variables = [argument for argument in arguments if argument.tag != "Constant"]
    if len(variables) != 1:
        element.refuse(f"the function {spell(name)} of {len(variables)} fields")
    field = _expression(variables[0], None, find)
    if field.data_type in ("string", "boolean"):
        element.refuse("arithmetic on words or truth values")
    if name in _UNARY:
        return _unary(element, name, field)
    return _binary(element, name, field, field_first=arguments[0] is variables[0])


def _unary(element: Element, name: str, field: Field) -> Field:
    step = Step("DerivedField", _UNARY[name], (0.0,), facts={"function": name})
    field = field.failing_on(MISSING)  # Only the four basic operations hand a missing value on.
    if name == "abs":
        return field.then(field.data_type, step)
    if name == "sqrt":
        return _undefined_on(_NEGATIVE, element, field).then("double", step)
    return field.then("integer", step, _TO_INTEGER)


def _binary(element: Element, name: str, field: Field, field_first: bool) -> Field:
    """The result has the wider of the two types, so an integer over an integer is cut off."""
    constant, constant_type = choices.constant(element.children[field_first])
    if isinstance(constant, str | bool) or not math.isfinite(constant):
        element.refuse("a constant that is no finite number")
    if name == "/" and not (field_first and constant):
        element.refuse("a division by a field or by 0")
    data_type = max(field.data_type, constant_type, key=choices.NUMBER_TYPES.index)
    function, fact = _BINARY[name]

    def apply(values: Array) -> Array:
        result = function(values, constant) if field_first else function(constant, values)
        if data_type == "integer":
            return np.trunc(result, dtype=np.float64)
        return round32(result) if data_type == "float" else result

    if name == "threshold":
        field = field.failing_on(MISSING)
    elif name == "*" and constant == 0:
        field = _undefined_on(INFINITE, element, field)
    result = field.then(data_type, Step("DerivedField", apply, facts={fact: constant}))
    return result.then(data_type, _TO_INTEGER) if data_type == "integer" else result


def _undefined_on(values: ValueSet, element: Element, field: Field) -> Field:
    """The argument of a function that gives NaN for `values`."""
    treatment = element.choice("invalidValueTreatment", "returnInvalid asMissing", "returnInvalid")
    return field if treatment == "asMissing" else field.failing_on(values)


def _mapped(element: Element, data_type: str, find: Find) -> Field:
    if len(element.all("FieldColumnPair")) != 1 or element.all("TableLocator"):
        element.refuse("several fields or a table in another file")
    pair = element.one("FieldColumnPair")
    field = find(pair, pair.get("field"))
    listed = inline_table(element, field.data_type, data_type)
    others = (_optional(element, name, data_type) for name in ("defaultValue", "mapMissingTo"))
    return field.then(data_type, Table(element.tag, listed, next(others), next(others)))


def inline_table(mapping: Element, key_type: str, data_type: str) -> dict[Value, Value]:
    """What a MapValues of one field lists."""
    key = mapping.one("FieldColumnPair").get("column").rpartition(":")[2]
    output = mapping.get("outputColumn").rpartition(":")[2]
    listed: dict[Value, Value] = {}
    for row in mapping.within("InlineTable"):
        value = row.as_value(row.one(output).text, data_type)
        if listed.setdefault(row.as_value(row.one(key).text, key_type), value) != value:
            row.fail("maps a value that is already mapped")
    return {key: value for key, value in listed.items() if key == key}


def _binned(element: Element, data_type: str, field: Field) -> Field:
    if field.data_type == "string":
        element.refuse("words as its input")
    bins = [
        (ValueSet.of([interval(one.one("Interval"))]), one.as_value(one.get("binValue"), data_type))
        for one in element.all("DiscretizeBin")
    ]
    other, missing = (_optional(element, name, data_type) for name in ("defaultValue", "mapMissingTo"))
    return field.then(data_type, *choices.by_ranges(element.tag, bins, other, missing))
