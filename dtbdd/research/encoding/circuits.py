"""A formula or a BDD in a solver's file: gate by gate, with no tree made for it."""

from collections.abc import Sequence
from typing import Any

from dtbdd.checkers.on_diagrams import DiagramQuestion
from dtbdd.diagrams.vote_circuit import Ballot, Gates, winners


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
            (netlist, wire), inputs = side.circuit, [stump.get(1, gates.false) for stump in ballots[side.members]]
            ballot = dict(enumerate(netlist.fold([wire ^ 1, wire], gates.false, inputs, gates.negate, both, differ)))
        given.append({side.numbers[label]: where for label, where in ballot.items()})
    left, right = given
    return gates.negate(gates.any([both(left[label], right[label]) for label in left if label in right]))
