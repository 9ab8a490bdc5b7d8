"""What stands for the caller's arguments while a function is evaluated."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dtbdd.formats.ports.code.memory import Array
from dtbdd.formats.ports.symbols.conditions import Column, Condition, negate
from dtbdd.formats.ports.symbols.scalars import FLOAT32, FLOAT64, NotModelledError, Type, related
from dtbdd.formats.ports.symbols.values import Input, Value, number_of


class Calling(NamedTuple):
    """How a Python function is called. Otherwise a missing value is NaN, and a parameter keeps its default."""

    none_in: frozenset[str] = frozenset()  # The columns whose missing value is None.
    absent: frozenset[str] = frozenset()  # The fields that a row lacks where their value is missing.
    given: frozenset[str] = frozenset()  # The parameters that have a default, and are inputs all the same.
    in_float32: bool = False  # Its numbers are NumPy's float32.


class Entry(NamedTuple):
    """An element of TL2cgen's array. Its member `missing` is -1 for a missing value."""

    number: Input


class MissingMark(NamedTuple):
    is_missing: Condition

    def compare(self, operator: str, other: Value) -> Condition:
        if operator not in ("==", "!=") or number_of(other) != -1:
            raise NotModelledError("a test of Entry.missing against anything but -1")
        return self.is_missing if operator == "==" else negate(self.is_missing)


class Length(NamedTuple):
    """That of the caller's array, which is taken to be as long as the function asks."""

    inputs: "Inputs"
    line: int

    def compare(self, operator: str, other: Value) -> Condition:
        wanted = number_of(other)
        if not isinstance(wanted, int) or operator not in ("==", "!=", ">=", "<") or not 0 <= wanted < 100_000:
            raise NotModelledError("this use of the number of inputs")
        inputs = self.inputs
        if wanted == 0 and operator in ("==", "!="):
            return operator == "!="
        if inputs.width is not None:
            return inputs.width != wanted if operator == "!=" else related(operator, inputs.width, wanted)
        if operator in ("==", "!="):
            inputs.width = wanted
        inputs.length_line = self.line
        inputs.at(wanted - 1)
        return operator in ("==", ">=")


@dataclass
class Inputs:
    """The columns, which are the function's parameters, or else the elements or the fields of one of them."""

    parameters: list[Input] = field(default_factory=list)
    elements: list[Input] = field(default_factory=list)
    fields: dict[str, Input] = field(default_factory=dict)
    holder: Input | None = None  # In Python, the parameter that turned out to hold the others.
    array: Array | None = None
    type: Type = FLOAT64
    in_float32: bool = False
    are_floats: bool = False  # The function has put float() round every element.
    width: int | None = None  # If the function insists on one.

    length_line: int = 0  # That of a test of the array's length, which was taken to pass.
    defaulted: set[str] = field(default_factory=set)  # The fields that are read with a default.

    def check_length(self) -> None:
        """Once the function has run. What was assumed must not have led it into a branch for bad calls."""
        is_read = any(own.column.holds for own in self.elements)
        if self.length_line and (not is_read or len(self.elements) > (self.width or len(self.elements))):
            raise NotModelledError("a branch for another number of inputs", self.length_line)

    def new(self, name: str, declared: Type) -> Input:
        return Input(Column(name, declared), FLOAT32 if self.in_float32 else declared)

    def at(self, position: int) -> Input | None:
        for at in range(len(self.elements), position + 1):
            self.elements.append(self.new(f"x{at}", self.type))
        return self.elements[position] if position >= 0 else None

    def open(self, parameter: Input) -> None:
        if parameter.steps or self.parameters != [parameter]:
            raise NotModelledError("a look into one of several parameters, or into a number,")
        self.holder = parameter

    def as_array(self, parameter: Input) -> Array:
        self.open(parameter)
        if self.array is None:
            self.array = Array([], fresh=self.at)
        return self.array

    def named(self, parameter: Input, name: str) -> Input:
        self.open(parameter)
        if name not in self.fields:
            self.fields[name] = self.new(name, FLOAT64)
        return self.fields[name]
