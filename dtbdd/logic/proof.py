"""Proofs as data, and their file: JSON Lines, a header and then one step a line."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from dtbdd import files
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.values import spell
from dtbdd.trees.boolean import Preorder

FORMAT, VERSION = "dtbdd-proof", 2
Attributes = tuple[tuple[str, tuple[str, ...]], ...]
"""The attributes that are not Boolean, each with its values in the order of its children."""

AXIOMS = {
    1: "p(x, x) = x",
    2: "p(q(x, y), q(z, w)) = q(p(x, z), p(y, w))",
    3: "p(p(x, y), z) = p(x, z)",
    4: "p(x, p(y, z)) = p(x, z)",
}


class Step(NamedTuple):
    """One use of an axiom. A backward step carries what it brings in, so that checking needs no search."""

    at: str  # The way from the root: 1 to a first child, 0 to a second, [k] to the child for value k.
    axiom: int
    forward: bool = True  # From left to right.
    attribute: str | None = None  # p, for axiom 1 backward.
    subtree: Preorder | None = None  # y, for axioms 3 and 4 backward. With `branch`, all the new children in turn.
    branch: int | None = None  # For axiom 3 on an attribute with listed values, the child that repeats the test.

    def __str__(self) -> str:
        return f"axiom {self.axiom} {'forward' if self.forward else 'backward'} at {self.at or 'the root'}" + (
            "" if self.branch is None else f", branch {self.branch}"
        )


class DamagedStep(InputError):
    """A proof file whose header is sound and whose step `number` is not."""

    def __init__(self, number: int, cause: str) -> None:
        super().__init__(f"step {number}: {cause}")
        self.number, self.cause = number, cause


@dataclass(frozen=True, repr=False)
class Proof:
    """A derivation of one tree from another. `verify` checks it; `str(proof)` shows it step by step."""

    start: Preorder
    end: Preorder
    steps: tuple[Step, ...]
    attributes: Attributes = ()

    def save(self, path: files.StrPath) -> None:
        files.write(path, self.dumps())

    def dumps(self) -> str:
        """The text of the proof's file."""
        return "".join(json.dumps(record) + "\n" for record in self.records())

    def records(self) -> Iterator[dict[str, Any]]:
        header = {"format": FORMAT, "version": 1, "from": self.start, "to": self.end}
        wider = self.attributes or (None,) in self.start + self.end
        yield header | ({"version": VERSION, "attributes": dict(self.attributes)} if wider else {})
        for number, step in enumerate(self.steps, 1):
            direction = "forward" if step.forward else "backward"
            record = {"step": number, "at": step.at, "axiom": step.axiom, "direction": direction}
            brought = {"attribute": step.attribute, "subtree": step.subtree, "branch": step.branch}
            yield record | {key: value for key, value in brought.items() if value is not None}

    def __str__(self) -> str:
        from dtbdd.logic.narration import narrate

        return "\n".join(narrate(self))

    def __repr__(self) -> str:
        return f"<Proof: {len(self.steps):,} steps>"


def read_proof(text: str) -> tuple[Preorder, Preorder, Iterator[Step], Attributes]:
    """A proof file's trees, steps and attributes. A step is read when its turn comes, and may raise DamagedStep."""
    first, *lines = [line for line in text.split("\n") if line.strip()] or [""]
    header = _record(first)
    if header is None and FORMAT in first[:40]:
        raise InputError("the proof's first line is damaged or cut off, before step 1")
    if header is None or header.get("format") != FORMAT:
        raise InputError("not a proof or a certificate; `dtbdd prove A B -o FILE` or `--certificate` writes one")
    if type(header.get("version")) is not int or not 1 <= header["version"] <= VERSION:
        found = json.dumps(header.get("version"))[:20]
        raise UnsupportedError(f"the proof has version {found}, and this dtbdd reads up to version {VERSION}")
    listed = header.get("attributes", {})
    if not isinstance(listed, dict) or not all(isinstance(values, list) and values[1:] for values in listed.values()):
        raise InputError('the proof\'s "attributes" do not list two values or more each')
    arity = {name: len(values) for name, values in listed.items()}
    start, end = _preorder(header.get("from"), arity), _preorder(header.get("to"), arity)
    if start is None or end is None:
        raise InputError(f'the proof\'s "{"to" if start else "from"}" is not a tree')
    attributes = tuple((name, tuple(map(str, values))) for name, values in listed.items())
    return start, end, (_step(number, line) for number, line in enumerate(lines, 1)), attributes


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
    if unknown := record.keys() - {"step", "at", "axiom", "direction", "attribute", "subtree", "branch"}:
        raise DamagedStep(number, f"it has the unknown field {spell(min(unknown)[:40])}")
    if record.get("step") != number:
        raise DamagedStep(number, "it is missing or out of order")
    if record.get("direction") not in ("forward", "backward"):
        raise DamagedStep(number, "its direction is neither forward nor backward")
    subtree = _nodes(record.get("subtree"))
    if subtree is None and "subtree" in record:
        raise DamagedStep(number, "its subtree is not a tree")
    # The checker looks at the other fields, since it gets steps from elsewhere too.
    forward = record["direction"] == "forward"
    return Step(
        record.get("at", 0), record.get("axiom", 0), forward, record.get("attribute"), subtree, record.get("branch")
    )


def _nodes(nodes: Any) -> Preorder | None:
    if not isinstance(nodes, list):
        return None
    if not all(isinstance(n, str) or (isinstance(n, list) and len(n) == 1 and _is_label(n[0])) for n in nodes):
        return None
    return tuple(node if isinstance(node, str) else (node[0],) for node in nodes)


def _preorder(listed: Any, arity: dict[str, int]) -> Preorder | None:
    nodes, open_places = _nodes(listed), 1
    for node in nodes or ():
        if not open_places:
            return None
        open_places += arity.get(node, 2) - 1 if isinstance(node, str) else -1
    return None if open_places else nodes


def _is_label(value: Any) -> bool:
    return isinstance(value, int | str | None) or (isinstance(value, float) and math.isfinite(value))
