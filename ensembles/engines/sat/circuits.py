"""A formula, a BDD or a list of rules for a solver: gate by gate, with no tree made for it."""

from collections.abc import Sequence
from typing import Any

from dtbdd.checkers.on_diagrams import DiagramQuestion
from dtbdd.diagrams.vote_circuit import Ballot, Gates, winners
from ensembles.engines.sat.clauses import Clauses
from ensembles.engines.sat.vote_encoding import TreeClauses


def encode_circuits(question: DiagramQuestion, clauses: Clauses) -> TreeClauses:
    """The clauses can be satisfied exactly if the labels differ somewhere."""
    spans = zip(question.trees.roots.tolist(), question.trees.lengths.tolist(), strict=True)
    members = [range(root, root + length) for root, length in spans]
    encoding = TreeClauses(question.trees, question.label, members, clauses)
    clauses.add([labels_differ(clauses, question, [encoding.ballots[nodes] for nodes in members])])
    return encoding


def labels_differ(gates: Gates, question: DiagramQuestion, ballots: Sequence[Ballot]) -> Any:
    """The signal for that, given where each of the question's trees gives each of its own labels."""

    def both(a: Any, b: Any) -> Any:
        return gates.all([a, b])

    def differ(a: Any, b: Any) -> Any:
        return gates.any([both(a, gates.negate(b)), both(gates.negate(a), b)])

    given = []
    for side in question.sides:
        if side.circuit is None:
            ballot = winners(gates, [ballots[side.members]])[0]
        else:
            (netlist, wires), inputs = side.circuit, [stump.get(1, gates.false) for stump in ballots[side.members]]
            ballot = dict(enumerate(netlist.fold(wires, gates.false, inputs, gates.negate, both, differ)))
        given.append({side.numbers[label]: where for label, where in ballot.items()})
    left, right = given
    return gates.negate(gates.any([both(left[label], right[label]) for label in left if label in right]))
