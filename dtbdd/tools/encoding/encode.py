"""Write the question about two models in the format that a file's name asks for."""

import os
from typing import Any

from dtbdd import files
from dtbdd.comparison.questions import Comparison, unexpanded
from dtbdd.comparison.witnesses import unshared_causes
from dtbdd.errors import ScopeError, UnsupportedError, UsageError
from dtbdd.formats.load import load
from dtbdd.space.domain import Domain
from dtbdd.tools.encoding import dimacs, smtlib

FORMATS = {".cnf": ("DIMACS", dimacs), ".smt2": ("SMT-LIB", smtlib)}
_FRAMES = (
    "caveat: A pipeline computes in its frame's type, and the file covers float64 frames; --dtype float32 writes the"
    " question for float32 ones."
)
_SCORES = (
    "Scores are exact sums of the stored leaves, before the link. They differ if one is further from the other than"
    " the tolerance. The libraries' rounding while they add is not in the file."
)
_LABELS = (
    "A sum's label is that of its exact scores, the first class winning a tie. The libraries' rounding is not in the"
    " file, so where it decides a near tie, the answer can be another than that of compare."
)


def output_format(path: files.StrPath) -> tuple[str, Any]:
    """The name of the format and its writer."""
    if files.extension(path) not in FORMATS:
        raise UsageError(f"{os.fspath(path)}: encode writes DIMACS as .cnf or SMT-LIB as .smt2; choose one of these")
    return FORMATS[files.extension(path)]


def encode(
    a: Any, b: Any, path: files.StrPath, on: str = "all", tol: float | None = None, domain: Domain | None = None
) -> list[str]:
    """Write a formula that is satisfiable exactly if the models differ. Returns the notes on what that covers."""
    writer = output_format(path)[1]
    comparison = Comparison(*unexpanded(load(a), load(b), on), on, tol, domain)
    if comparison.pair.cells.has_unknowns:
        raise UnsupportedError("a model's counters (CTR) on combinations are too many to write out; use compare")
    scope = comparison.pair.cells.scope
    notes = list(comparison.scope.lines)
    caveats = (*scope.caveats, *(() if "label" in comparison.questions else comparison.classes.caveats))
    notes += [f"caveat: {caveat.summary}" for caveat in caveats]
    if scope.narrows_to_float32:
        notes.append("caveat: A model reads float64, but the file covers float32 inputs; --dtype float64 covers all.")
    if scope.domain.dtype is None and any(model.on_float32 is not None for model in comparison.given):
        notes.append(_FRAMES)
    notes += [_SCORES if question is comparison.scores else _LABELS for question in comparison.sums.values()]
    heading = ["Written by dtbdd. Satisfiable exactly if the two models differ."]
    if unshared := unshared_causes(comparison):
        notes.append(f"The models differ whatever their trees say, so the formula is trivial: {unshared[0].example}.")
        text = writer.satisfiable(heading + notes)
    elif doubt := comparison.classes.objection or scope.doubt:
        raise ScopeError(f"no formula could show that the models are equivalent: {doubt}")
    else:
        text = writer.write(comparison, heading + notes)
    files.write(path, text)
    return notes
