"""Trees, votes and formulas in DIMACS: the clauses of the `sat` engine."""

from dataclasses import replace

from dtbdd.checkers.on_diagrams import DiagramQuestion
from dtbdd.checkers.protocol import Votes
from dtbdd.comparison.questions import Comparison
from dtbdd.errors import UnsupportedError
from dtbdd.research.encoding.legend import cell_texts, comments
from dtbdd.trees.nodes import number_pairs
from ensembles.engines.sat.circuits import encode_circuits
from ensembles.engines.sat.clauses import Clauses
from ensembles.engines.sat.vote_encoding import Encoding, TreeClauses

_READING = """Each feature is cut into cells, and any input in a cell does as well as another. In a solution, a feature
lies in the first of its cells whose variable is true, or else in the cell marked "otherwise". Variable 1 is true,
and those not listed are gates."""


def write(comparison: Comparison, heading: list[str]) -> str:
    found: list[list[int]] = []
    clauses = Clauses(found.append)
    encoding, legend = _encoded(comparison, clauses), [_READING]
    for axis, texts in enumerate(cell_texts(comparison.pair.cells)):
        start = 0
        for cell, variable in sorted(encoding.below.get(axis, {}).items()):
            legend.append(
                f"variable {variable}: {' or '.join(texts[start:cell])}" + (", or an earlier cell" if start else "")
            )
            start = cell
        legend.append(f"{'otherwise' if start else 'free'}: {' or '.join(texts[start:])}")
    body = (" ".join(map(str, [*clause, 0])) for clause in found)
    return "\n".join([*comments("c", heading + legend), f"p cnf {clauses.variables} {len(found)}", *body, ""])


def satisfiable(heading: list[str]) -> str:
    return "\n".join([*comments("c", heading), "p cnf 1 1", "1 0", ""])


def _encoded(comparison: Comparison, clauses: Clauses) -> TreeClauses:
    if not comparison.on_diagrams:
        return Encoding(_one_question(comparison), clauses)
    return encode_circuits(DiagramQuestion(comparison.pair), clauses)


def _one_question(comparison: Comparison) -> Votes:
    """Only single trees are asked two things. There, a label together with its scores is one label."""
    asked = [question.votes for question in comparison.questions.values() if question.votes]
    if comparison.sums:
        advice = ", or compare --on label" if asked else ""
        raise UnsupportedError(f"DIMACS holds trees and votes, not sums or a tolerance; write .smt2{advice}")
    if len(asked) == 1:
        return asked[0]
    label = number_pairs(asked[0].label, asked[1].label)[0]
    return replace(asked[0], label=label, classes=int(label.max()) + 1)
