"""A program as a model: which function is it, and what are its inputs and outputs."""

from typing import Any

from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.formats.ports.code import form
from dtbdd.formats.ports.code.inputs import Entry
from dtbdd.formats.ports.code.library import as_number, elements
from dtbdd.formats.ports.code.machine import Machine
from dtbdd.formats.ports.code.memory import UNSET, Array
from dtbdd.formats.ports.code.operators import Dynamic
from dtbdd.formats.ports.guards import at_line
from dtbdd.formats.ports.readings import with_variants
from dtbdd.formats.ports.shapes.models import Evaluated, model_of
from dtbdd.formats.ports.stated_labels import stated_labels
from dtbdd.formats.ports.symbols.conditions import Column
from dtbdd.formats.ports.symbols.scalars import TEXT, NotModelledError
from dtbdd.formats.ports.symbols.values import NULL, Constant, Input, Undefined, Value
from dtbdd.space.features import Lookup, Naming
from dtbdd.space.matching import shortlist
from dtbdd.trees.model import Model

_USUAL_NAMES = "predict", "score", "apply_catboost_model"


def read_code(text: str, language: str, folder: str, entry: str | None) -> Model:
    with at_line(lambda: 0):
        if language == "Python":
            from dtbdd.formats.ports.code.from_python import lower_python

            program = lower_python(text)
        else:
            from dtbdd.formats.ports.code.from_c import lower_c
            from dtbdd.formats.ports.code.from_java import lower_java

            program = lower_java(text) if language == "Java" else lower_c(text, folder)
    machine = Machine(language)
    readings = {"NaN": _read(machine, program, entry, stated_labels(text))}
    if isinstance(machine.operators, Dynamic):
        words = frozenset(column.name for column in machine.operators.asked_which if column.holds == "words")
        if words:
            readings["None"] = _read(Machine(language, words), program, entry)
    return with_variants(readings, open_ended=bool(machine.inputs.elements) and machine.inputs.width is None)


def _read(machine: Machine, program: form.Program, entry: str | None, labels: dict[Any, Any] | None = None) -> Model:
    with at_line(lambda: machine.algebra.line):
        machine.load(program)
        function = _entry(machine, entry)
        machine.algebra.line = function.line
        call = _Call(machine, function)
        outputs = call.outputs()
        raised = machine.algebra.nonzero(machine.raised.value)
        outputs = [machine.algebra.choose(raised, NULL, output) for output in outputs]
        columns, naming = _columns(machine)
        lookup = Lookup.NAME if machine.is_python else Lookup.CHECKED
        notes = [f"is the function {function.name}", *program.notes, *call.notes, *_notes_on_none(machine)]
        source = f"{program.language} code"
        return model_of(
            Evaluated(
                outputs, columns, machine.algebra, source, naming, lookup, notes, machine.is_python, labels=labels
            )
        )


def _entry(machine: Machine, wanted: str | None) -> form.Function:
    if wanted is not None and isinstance(twice := getattr(machine.globals.get(wanted), "value", None), Undefined):
        raise twice.refusal()
    functions = {name: cell.value for name, cell in machine.globals.items() if isinstance(cell.value, form.Function)}
    if wanted is not None:
        if wanted not in functions:
            raise UsageError(f"--entry {shortlist([wanted])} is none of the functions: {shortlist([*functions])}")
        return functions[wanted]
    candidates = [own for own in functions.values() if own.parameters and own.name != "main"]
    candidates = [own for own in candidates if not own.is_private] or candidates
    outermost = [f for f in candidates if not any(g is not f and g.mentions(f.name) for g in candidates)]
    usual = [own for own in outermost if own.name in _USUAL_NAMES]
    for found in outermost, usual:
        if len(found) == 1:
            return found[0]
    if not candidates:
        raise UnsupportedError("the file has no function that takes inputs")
    raise UsageError(f"--entry must say which function is the model: {shortlist([own.name for own in candidates])}")


class _Call:
    """The entry function, called as its parameters suggest."""

    def __init__(self, machine: Machine, function: form.Function) -> None:
        self._machine, self._function = machine, function
        self.notes: list[str] = []
        self._written: Array | None = None

    def outputs(self) -> list[Value]:
        machine = self._machine
        required = [own for own in self._function.parameters if own.default is None]
        if defaults := [own.name for own in self._function.parameters if own.default is not None]:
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
            inputs.parameters.append(Input(Column(parameter.name, declared.type), declared.type))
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
        return [own.column for own in inputs.elements], Naming.POSITIONS
    return [own.column for own in inputs.parameters], Naming.NAMES


def _notes_on_none(machine: Machine) -> list[str]:
    asked = machine.operators.asked_which if isinstance(machine.operators, Dynamic) else ()
    numbers = sorted(column.name for column in asked if column.holds != "words")
    return [f"gets a missing number in {shortlist(numbers)} as NaN, and not as None"] if numbers else []
