"""Which function of a program is the model."""

from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.formats.ports.code.form import Function
from dtbdd.formats.ports.code.machine import Machine
from dtbdd.formats.ports.symbols.values import Undefined
from dtbdd.space.matching import shortlist

_USUAL_NAMES = "predict", "score", "apply_catboost_model"

Named = list[tuple[str, Function]]
"""Functions under the names by which they are called. In Python those need not be the names of their `def`."""


def entry_of(machine: Machine, wanted: str | None) -> Function:
    functions = [(name, cell.value) for name, cell in machine.globals.items() if isinstance(cell.value, Function)]
    functions += [(own.name, own) for own in machine.overloaded]
    names = list(dict.fromkeys(name for name, _ in functions))
    if wanted is not None and wanted not in names:
        raise UsageError(f"--entry {shortlist([wanted])} is none of the functions: {shortlist(names)}")
    found: Function | Undefined = machine.globals[wanted or _outermost(functions)].value
    if isinstance(found, Undefined):
        raise found.refusal()
    return found


def functions_of(machine: Machine) -> tuple[str, ...]:
    """Those that --entry could name."""
    values = ((name, cell.value) for name, cell in machine.globals.items())
    return tuple(name for name, own in values if isinstance(own, Function) and own.parameters)


def _outermost(functions: Named) -> str:
    candidates = [(name, own) for name, own in functions if own.parameters and name != "main"]
    if not candidates:
        raise UnsupportedError("the file has no function that takes inputs")
    public = [(name, own) for name, own in candidates if not own.is_private] or candidates
    uncalled = list(dict.fromkeys(name for name, _ in public if not _is_called(name, public)))
    usual = [name for name in uncalled if name in _USUAL_NAMES]
    if len(usual) == 1:
        return usual[0]
    # One that a private function calls may be only a part of the model.
    if len(uncalled) == 1 and not _is_called(uncalled[0], candidates):
        return uncalled[0]
    names = list(dict.fromkeys(name for name, _ in candidates))
    raise UsageError(f"--entry must say which function is the model: {shortlist(names)}")


def _is_called(name: str, callers: Named) -> bool:
    return any(other != name and own.mentions(name) for other, own in callers)
