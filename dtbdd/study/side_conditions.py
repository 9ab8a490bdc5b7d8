"""What green means, for a verdict, a gate and a property alike.

An answer is green only if it is green for every reading of the models, and rests on no assumption.
"""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

from dtbdd.checkers.protocol import Verdict
from dtbdd.space.caveats import Caveat
from dtbdd.study.readings import Reading

Answer = TypeVar("Answer")


class Inquiry(Protocol[Answer]):
    """A question that can be put to any reading."""

    def ask(self, reading: Reading) -> Answer: ...

    def standing(self, answer: Answer) -> Verdict:
        """EQUIVALENT if it is proved for its reading, and DIFFERENT if a real input refutes it."""

    def joined(self, proofs: list[Answer]) -> Answer:
        """One answer that is true of all these readings."""

    def assuming(self, answer: Answer, assumptions: Sequence[Caveat]) -> Answer:
        """`answer` made unknown, with the options that state the assumptions."""


def settle(inquiry: Inquiry[Answer], readings: Iterable[Reading], assumptions: Sequence[Caveat]) -> Answer:
    proofs, undecided = [], []
    for reading in readings:
        answer = inquiry.ask(reading)
        standing = inquiry.standing(answer)
        if standing is Verdict.DIFFERENT:
            return answer
        if standing is Verdict.EQUIVALENT:
            proofs.append(answer)
        else:
            undecided.append(answer)
    answer = undecided[0] if undecided else inquiry.joined(proofs)
    return inquiry.assuming(answer, assumptions) if assumptions else answer
