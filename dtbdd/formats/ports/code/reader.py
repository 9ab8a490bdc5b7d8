"""A program as a model: which function is it, and what are its inputs and outputs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from dtbdd.errors import UnsupportedError
from dtbdd.formats.ports.code import form
from dtbdd.formats.ports.code.entries import entry_of, functions_of
from dtbdd.formats.ports.code.inputs import Calling, Entry
from dtbdd.formats.ports.code.library import as_number, elements
from dtbdd.formats.ports.code.machine import Machine
from dtbdd.formats.ports.code.memory import UNSET, Array
from dtbdd.formats.ports.code.operators import Dynamic
from dtbdd.formats.ports.guards import at_line, with_deep_stack
from dtbdd.formats.ports.readings import alike_in_all_variants, with_variants
from dtbdd.formats.ports.shapes.models import Evaluated, model_of
from dtbdd.formats.ports.stated_labels import stated_labels
from dtbdd.formats.ports.symbols.conditions import Column
from dtbdd.formats.ports.symbols.scalars import TEXT, NotModelledError
from dtbdd.formats.ports.symbols.values import NULL, Constant, Undefined, Value
from dtbdd.space.features import Feature, Lookup, Naming
from dtbdd.space.matching import shortlist
from dtbdd.trees.model import Model
from dtbdd.trees.port import OTHER_CALLS, Nones, in_every_reading


def read_code(text: str, language: str, folder: str, entry: str | None) -> Model:
    with at_line(lambda: 0):
        if language == "Python":
            from dtbdd.formats.ports.code.from_python import lower_python

            program = lower_python(text)
        else:
            from dtbdd.formats.ports.code.from_c import lower_c
            from dtbdd.formats.ports.code.from_java import lower_java

            program = lower_java(text) if language == "Java" else lower_c(text, folder)
    return _in_all_calls(program, entry, stated_labels(text), Calling(), Nones())


def _in_all_calls(program: form.Program, entry: str | None, labels: Any, plain: Calling, nones: Nones) -> Model:
    """With a reading for each way to pass a missing value that the function tells apart, or that `nones` asks for."""
    machine = Machine(program.language, plain)
    read = {plain: _read(machine, program, entry, labels)}
    nones = nones.joined(_nones_of(machine))
    # A call with None reaches further branches, which may ask the same of further columns.
    while unread := [calling for calling in _other_calls(plain, nones) if calling not in read]:
        other = Machine(program.language, unread[0])
        read[unread[0]] = _read(other, program, entry)
        nones = nones.joined(_nones_of(other))
    calls = zip(OTHER_CALLS, _other_calls(plain, nones), strict=True)
    readings = {"NaN": read[plain]} | {name: read[own] for name, own in calls}
    inputs = machine.inputs
    open_ended = bool(inputs.elements) and inputs.width is None
    model = with_variants(readings, open_ended=open_ended, functions=functions_of(machine), nones=nones)
    if not machine.is_python or plain.in_float32:
        return model
    assert model.port is not None

    def called(calling: Calling, further: Nones) -> Model:
        return with_deep_stack(partial(_in_all_calls, program, entry, labels, calling, nones.joined(further)))

    port = model.port._replace(
        on_float32=cache(partial(_beside, model, partial(called, plain._replace(in_float32=True), nones))),
        read_again=cache(lambda names, further: called(plain._replace(given=plain.given | names), further)),
    )
    function = entry_of(machine, entry)
    if inputs.holder is None and len(inputs.parameters) != len(function.parameters):
        port = port._replace(optional=_optional_inputs(program, function, entry, plain.given))
    return model.amended(port=port)


def _beside(wide: Model, read: Callable[[], Model]) -> Model:
    """The reading for NumPy's float32. Rows are laid out once for both, so it must have the inputs of `wide`."""
    try:
        narrow = read()
    except UnsupportedError as error:
        raise UnsupportedError(f"on a row of NumPy's float32, {error}") from None
    if _inputs_of(narrow) != _inputs_of(wide):
        raise UnsupportedError("on a row of NumPy's float32, the function reads other inputs, which is not modelled")
    if alike_in_all_variants(wide, narrow):
        return wide
    note = "is given NumPy's float32, which rounds its constants unless float(...) is put round the inputs"
    return in_every_reading(narrow, lambda own: own.amended(notes=(*own.notes, note)))


def _inputs_of(model: Model) -> list[Feature]:
    return [replace(feature, float32=False) for feature in model.schema.features]


def _nones_of(machine: Machine) -> Nones:
    operators = machine.operators
    if not isinstance(operators, Dynamic):
        return Nones()
    words = frozenset(own.name for own in operators.asked_which | operators.expect_none if own.holds == "words")
    numbers = frozenset(own.name for own in operators.expect_none) - words
    return Nones(words, numbers, frozenset(machine.inputs.defaulted))


def _other_calls(plain: Calling, nones: Nones) -> tuple[Calling, ...]:
    """Each goes further than the one before, so that the same name means the same call for any function."""
    in_all = plain._replace(none_in=nones.words | nones.numbers)
    absent = plain._replace(none_in=in_all.none_in | nones.absent, absent=nones.absent)
    return plain._replace(none_in=nones.words), in_all, absent


def _optional_inputs(
    program: form.Program, function: form.Function, entry: str | None, given: frozenset[str]
) -> tuple[str, ...]:
    """The parameters with a default that can be inputs too. The others, such as a cut-off for one, are settings."""
    found: list[str] = []
    for name, default in function.defaults.items():
        if name not in given and isinstance(default, Constant):
            with suppress(UnsupportedError):
                _read(Machine("Python", Calling(given=given.union(found, [name]))), program, entry)
                found.append(name)
    return tuple(found)


def _read(machine: Machine, program: form.Program, entry: str | None, labels: dict[Any, Any] | None = None) -> Model:
    with at_line(lambda: machine.algebra.line):
        machine.load(program)
        function = entry_of(machine, entry)
        machine.algebra.line = function.line
        call = _Call(machine, function)
        outputs = call.outputs()
        machine.inputs.check_length()
        raised = machine.algebra.nonzero(machine.raised.value)
        outputs = [machine.algebra.choose(raised, NULL, output) for output in outputs]
        columns, naming = _columns(machine)
        lookup = Lookup.NAME if machine.is_python else Lookup.CHECKED
        notes = [f"is the function {function.name}", *program.notes, *call.notes, *_notes_on_none(machine)]
        source = f"{program.language} code"
        model = model_of(
            Evaluated(
                outputs, columns, machine.algebra, source, naming, lookup, notes, machine.is_python, labels=labels
            )
        )
    assert model.port is not None
    return model.amended(port=model.port._replace(none_in=machine.calling.none_in))


class _Call:
    """The entry function, called as its parameters suggest."""

    def __init__(self, machine: Machine, function: form.Function) -> None:
        self._machine, self._function = machine, function
        self.notes: list[str] = []
        self._written: Array | None = None

    def outputs(self) -> list[Value]:
        machine = self._machine
        parameters = self._function.parameters
        required = [own for own in parameters if own.default is None or own.name in machine.calling.given]
        if all(own.default is not None for own in parameters):  # Without inputs it would be no model.
            required = parameters
        if defaults := [own.name for own in parameters if own not in required]:
            self.notes.append(f"is called with its defaults for {shortlist(defaults)}")
        result = machine.call(self._function, [], {own.name: self._argument(own) for own in required})
        if self._written is None or not self._written.cells:
            return [as_number(own) for own in (elements(result) if isinstance(result, Array) else [result])]
        outputs = [as_number(cell.value) for cell in self._written.cells]
        return outputs if isinstance(result, Constant) else [*outputs, as_number(result)]

    def _argument(self, parameter: form.Parameter) -> Any:
        inputs, declared = self._machine.inputs, parameter.declared or form.Declared(self._machine.inputs.type)
        if declared.type is None or declared.depth > 1 or (declared.depth and declared.type is TEXT):
            raise NotModelledError(f"the type of the parameter {parameter.name}")
        if declared.depth:
            return self._array(parameter.name, declared)
        if inputs.array is None:
            inputs.parameters.append(inputs.new(parameter.name, declared.type))
            if declared.type is TEXT:
                inputs.parameters[-1].column.use_as("words")
            return inputs.parameters[-1]
        if parameter.name == "pred_margin":
            self.notes.append("is called with pred_margin = 0")
            return Constant(0, declared.type)
        return Undefined(f"a use of {parameter.name}, a parameter beside the array of inputs,")

    def _array(self, name: str, declared: form.Declared) -> Array:
        inputs, kind = self._machine.inputs, declared.type
        assert kind is not None
        if inputs.array is None and not inputs.parameters:
            inputs.type = kind
            inputs.array = Array([], kind, fresh=self._entry_at if declared.is_entry else inputs.at)
            if declared.is_entry:
                self.notes.append("takes an Entry as missing just where the caller has marked it so")
            return inputs.array
        if self._written is not None or declared.is_const or declared.is_entry:
            raise NotModelledError(f"the further array {name}")
        start: Value = UNSET
        if inputs.array is not None and inputs.array.fresh == self._entry_at:  # TL2cgen's callers clear the result.
            start = self._machine.operators.convert(Constant(0, self._machine.operators.integer), kind)
            self.notes.append(f"is called with zeros in {name}")
        self._written = Array([], kind, fresh=lambda _: start)
        return self._written

    def _entry_at(self, position: int) -> Entry:
        number = self._machine.inputs.at(position)
        assert number is not None
        return Entry(number)


def _columns(machine: Machine) -> tuple[list[Column], Naming]:
    inputs = machine.inputs
    if inputs.holder is not None and (inputs.holder.column.holds or (inputs.fields and inputs.elements)):
        raise NotModelledError(f"the use of {inputs.holder.column.name} in two ways")
    if inputs.fields:
        return [own.column for own in inputs.fields.values()], Naming.FREE
    if inputs.array is not None:
        inputs.at(0)
        if inputs.are_floats:
            if machine.calling.none_in:
                raise NotModelledError("a test for None beside float() of every input, which raises on None,")
            for own in inputs.elements:
                own.column.use_as("numbers")
        return [own.column for own in inputs.elements], Naming.POSITIONS
    return [own.column for own in inputs.parameters], Naming.NAMES


def _notes_on_none(machine: Machine) -> list[str]:
    calling, operators, notes = machine.calling, machine.operators, []
    if calling.absent:
        notes.append(f"gets a row without the key where {shortlist(sorted(calling.absent))} is missing")
    if as_none := sorted(calling.none_in - calling.absent):
        notes.append(f"gets a missing value in {shortlist(as_none)} as None")
    asked = operators.asked_which - operators.expect_none if isinstance(operators, Dynamic) else ()
    if numbers := sorted(
        column.name for column in asked if column.holds != "words" and column.name not in calling.none_in
    ):
        notes.append(f"gets a missing number in {shortlist(numbers)} as NaN, and not as None")
    return notes
