"""Proofs as data, and their file: JSON Lines, a header and then one step a line."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from dtbdd import files, hooks
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.values import spell
from dtbdd.trees.boolean import Preorder

FORMAT, VERSION = "dtbdd-proof", 1
AXIOMS = {
    1: "p(x, x) = x",
    2: "p(q(x, y), q(z, w)) = q(p(x, z), p(y, w))",
    3: "p(p(x, y), z) = p(x, z)",
    4: "p(x, p(y, z)) = p(x, z)",
}


class Step(NamedTuple):
    """One use of an axiom. A backward step carries what it brings in, so that checking needs no search."""

    at: str  # The way from the root: 1 to a first child, 0 to a second.
    axiom: int
    forward: bool = True  # From left to right.
    attribute: str | None = None  # p, for axiom 1 backward.
    subtree: Preorder | None = None  # y, for axioms 3 and 4 backward.

    def __str__(self) -> str:
        return f"axiom {self.axiom} {'forward' if self.forward else 'backward'} at {self.at or 'the root'}"


class DamagedStep(InputError):
    """A proof file whose header is sound and whose step `number` is not."""

    def __init__(self, number: int, cause: str) -> None:
        super().__init__(f"step {number}: {cause}")
        self.number, self.cause = number, cause


@dataclass(frozen=True, repr=False)
class Proof:
    """A derivation of one Boolean tree from another. `verify` checks it; `str(proof)` shows it step by step."""

    start: Preorder
    end: Preorder
    steps: tuple[Step, ...]

    def save(self, path: files.StrPath) -> None:
        files.write(path, self.dumps())

    def dumps(self) -> str:
        """The text of the proof's file."""
        return "".join(json.dumps(record) + "\n" for record in self.records())

    def records(self) -> Iterator[dict[str, Any]]:
        yield {"format": FORMAT, "version": VERSION, "from": self.start, "to": self.end}
        for number, step in enumerate(self.steps, 1):
            direction = "forward" if step.forward else "backward"
            record = {"step": number, "at": step.at, "axiom": step.axiom, "direction": direction}
            brought = {"attribute": step.attribute, "subtree": step.subtree}
            yield record | {key: value for key, value in brought.items() if value is not None}

    def __str__(self) -> str:
        return "\n".join(hooks.call("narrate", self))

    def __repr__(self) -> str:
        return f"<Proof: {len(self.steps):,} steps>"


def read_proof(text: str) -> tuple[Preorder, Preorder, Iterator[Step]]:
    """The two trees of a proof file, and its steps. A line is read when its turn comes, and may raise DamagedStep."""
    first, *lines = [line for line in text.split("\n") if line.strip()] or [""]
    header = _record(first)
    if header is None and FORMAT in first[:40]:
        raise InputError("the proof's first line is damaged or cut off, before step 1")
    if header is None or header.get("format") != FORMAT:
        raise InputError("not a proof; `dtbdd prove A B -o FILE` writes one")
    if type(header.get("version")) is not int or header["version"] != VERSION:
        found = json.dumps(header.get("version"))[:20]
        raise UnsupportedError(f"the proof has version {found}, and this dtbdd reads version {VERSION}")
    start, end = _preorder(header.get("from")), _preorder(header.get("to"))
    if start is None or end is None:
        raise InputError(f'the proof\'s "{"to" if start else "from"}" is not a tree')
    return start, end, (_step(number, line) for number, line in enumerate(lines, 1))


def _record(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _step(number: int, line: str) -> Step:
    record = _record(line)
    if record is None:
        raise DamagedStep(number, "its line is damaged or cut off")
    if unknown := record.keys() - {"step", "at", "axiom", "direction", "attribute", "subtree"}:
        raise DamagedStep(number, f"it has the unknown field {spell(min(unknown)[:40])}")
    if record.get("step") != number:
        raise DamagedStep(number, "it is missing or out of order")
    if record.get("direction") not in ("forward", "backward"):
        raise DamagedStep(number, "its direction is neither forward nor backward")
    subtree = _preorder(record.get("subtree"))
    if subtree is None and "subtree" in record:
        raise DamagedStep(number, "its subtree is not a tree")
    # The checker looks at the other fields, since it gets steps from elsewhere too.
    forward = record["direction"] == "forward"
    return Step(record.get("at", 0), record.get("axiom", 0), forward, record.get("attribute"), subtree)


def _preorder(nodes: Any) -> Preorder | None:
    if not isinstance(nodes, list):
        return None
    open_places = 1
    for node in nodes:
        leaf = isinstance(node, list) and len(node) == 1 and _is_label(node[0])
        if not open_places or not (leaf or isinstance(node, str)):
            return None
        open_places += -1 if leaf else 1
    return None if open_places else tuple(node if isinstance(node, str) else (node[0],) for node in nodes)


def _is_label(value: Any) -> bool:
    return isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))
