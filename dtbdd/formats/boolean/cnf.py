"""A DIMACS CNF file as the model that is true where all its clauses hold. Variable k is the attribute xk."""

from dtbdd import files, limits
from dtbdd.diagrams.circuit import Circuit
from dtbdd.diagrams.proposition import Proposition
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.boolean import integer
from dtbdd.formats.source import Source

_EXTENSIONS = {"a": "quantifiers", "e": "quantifiers", "x": "XOR clauses"}


def read(source: Source) -> Proposition:
    clauses = _clauses(source.text or files.decode(source.data))
    variables = sorted({abs(literal) for clause in clauses for literal in clause})
    circuit = Circuit(f"x{variable}" for variable in variables)
    wires = [circuit.any([circuit.inputs[f"x{abs(k)}"] ^ (k < 0) for k in clause]) for clause in clauses]
    return Proposition.of(circuit, circuit.all(wires), "DIMACS CNF")


def _clauses(text: str) -> list[list[int]]:
    lines = ((number, line.split()) for number, line in enumerate(text.split("\n"), 1))
    lines = ((number, words) for number, words in lines if words and not words[0].startswith("c"))
    number, header = next(lines, (1, []))
    if header[1:] and header[1] != "cnf":
        raise UnsupportedError(f"line {number}: {header[1][:40]!r} is not read, only plain cnf")
    if len(header) != 4:
        raise InputError(f"line {number}: expected 'p cnf VARIABLES CLAUSES'")
    variables, promised, literals = integer(header[2], number), integer(header[3], number), 0
    clauses: list[list[int]] = [[]]
    for number, words in lines:
        if words == ["%"]:  # SATLIB's files end like this.
            break
        if words[0][0] in _EXTENSIONS:
            raise UnsupportedError(f"line {number}: {_EXTENSIONS[words[0][0]]} are not read")
        literals += len(words)
        limits.check(literals, limits.FORMULA_PARTS, "literals")
        for literal in (integer(word, number) for word in words):
            if abs(literal) > variables:
                raise InputError(f"line {number}: variable {abs(literal)} is past the header's {variables}")
            if literal:
                clauses[-1].append(literal)
            else:
                clauses.append([])
    if clauses.pop():
        raise InputError(f"line {number}: the last clause does not end in 0; the file may be cut off")
    if len(clauses) != promised:
        raise InputError(f"the header says {promised:,} clauses, but the file has {len(clauses):,}")
    return clauses
