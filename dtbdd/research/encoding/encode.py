"""Write the question about two models in the format that a file's name asks for."""

import os
from typing import Any

from dtbdd import files
from dtbdd.checkers.result import Witness
from dtbdd.comparison.pair_study import PairStudy
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.rejected_inputs import find_rejection
from dtbdd.errors import ScopeError, UnsupportedError, UsageError
from dtbdd.research.encoding import dimacs, smtlib
from dtbdd.space.caveats import unproved
from dtbdd.space.domain import Domain
from dtbdd.study.options import Options, stated

FORMATS = {".cnf": ("DIMACS", dimacs), ".smt2": ("SMT-LIB", smtlib)}
_SCORES = (
    "Raw scores are exact sums of the stored leaves. They differ if one is further from the other than"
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
    study = PairStudy.of((a, b), Options(on=on, tol=tol, domain=stated(domain)))
    comparison = Comparison(study.main, study.options)
    if comparison.pair.cells.derived:
        raise UnsupportedError("a model's counters (CTR) on combinations are too many to write out; use compare")
    notes = list(comparison.scope.lines)
    left_out = (reading.left_out("the file does not speak") for reading in study.readings)
    notes += dict.fromkeys(f"not in the file: {caveat.with_remedy}" for caveat in left_out if caveat is not None)
    notes += [_SCORES if question is comparison.scores else _LABELS for question in comparison.sums.values()]
    heading = ["Written by dtbdd. Satisfiable exactly if the two models differ."]
    rejection = find_rejection(comparison)
    if isinstance(rejection, Witness):
        what = (rejection.left | rejection.right)["rejects"]
        notes.append(f"The models differ whatever their trees say, so the formula is trivial: only one takes {what}.")
        text = writer.satisfiable(heading + notes)
    elif comparison.classes.objection or study.assumptions_on_rows:
        doubt = comparison.classes.objection or unproved(study.assumptions_on_rows)
        raise ScopeError(f"no formula could show that the models are equivalent: {doubt}")
    else:
        text = writer.write(comparison, heading + notes)
    files.write(path, text)
    return notes
