"""How a port did on the rows, and the words for that."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from dtbdd.shipping.vectors.suspects import Suspect
from dtbdd.space.values import Value, spell
from dtbdd.text import counted, rounded_up

_NO_PROOF = "This is a test, never a proof: a port can still differ on other inputs."


@dataclass(frozen=True)
class Check:
    """How a port did. It is true if all rows passed. `failures` are rows, counted from 0."""

    rows: int
    compared: tuple[str, ...]
    failures: tuple[int, ...]
    example: dict[str, Any] | None = None  # The first failure: its `row`, what was `expected` and what was `given`.
    suspects: tuple[Suspect, ...] = ()
    notes: tuple[str, ...] = ()
    agreeing: tuple[str, ...] = ()  # Those of `compared` that are right on all rows.
    taken_for: Value | None = None  # The class that a lone score is taken for, although its name does not say.
    tolerance: float | None = None  # Of a pass: the most that any number was allowed to be off.
    only_expected: bool = False  # Of a pass: the answers were in the columns that dtbdd writes itself.

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, "proof": False} | asdict(self)

    def __str__(self) -> str:
        taken = "" if self.taken_for is None else f" (the port's score as that of the class {spell(self.taken_for)})"
        if self.passed:
            first = f"PASSED: the {kinds_text(self.compared)} agree on {counted(self.rows, 'row')}"
            if self.tolerance:
                first += f", within {rounded_up(self.tolerance)}"
            first += taken
            if self.only_expected:
                first += "; but no column of a port was read, only dtbdd's own expected ones"
            return "\n".join([first, *self.notes, _NO_PROOF])
        if self.example is None:
            return "\n".join([f"FAILED: the answers are not for these {counted(self.rows, 'row')}", *self.notes])
        differing = [own for own in self.compared if own not in self.agreeing]
        lines = [f"FAILED: the {kinds_text(differing)} differ on {len(self.failures):,} of {counted(self.rows, 'row')}"]
        lines[0] += taken
        if self.agreeing:
            lines[0] += f"; the {kinds_text(self.agreeing)} agree on all"
        expected, given = (" ".join(map(spell, self.example[key][:10])) for key in ("expected", "given"))
        lines.append(f"  row {self.example['row'] + 1:,}, counted from 1: expected {expected}, given {given}")
        lines += [*self.notes, *(["", "The failures point to"] if self.suspects else [])]
        return "\n".join(lines + [f"  {s.summary}: {counted(len(s.rows), 'row')}" for s in self.suspects])


def kinds_text(compared: Sequence[str]) -> str:
    return " and ".join(own if own in ("labels", "raw scores") else "outputs" for own in compared)
