"""The proof checker: all that must be right for a verified proof to be true.

It shares no logic with the prover or the engines, and it never searches: each step says where and how it applies.

A proof file is JSON Lines: a header, and then one step a line. The header has:

- `format`: "dtbdd-proof".
- `version`: 1 if all attributes are Boolean, else 2.
- `attributes`: in version 2, the values of each attribute that is not Boolean, in the order of its children.
- `from`, `to`: a tree in preorder. A string is an attribute, and a list of one value a leaf; `[null]` rejects the
  input.

A step has:

- `step`, which counts from 1, and `axiom`, from 1 to 4.
- `at`: the way from the root: `1` to a first child, `0` to a second, `[k]` to the child for value k, from 0.
- `direction`: "forward" rewrites an axiom's left side to its right side, and "backward" the other way. Axiom 2 is the
  same both ways.
- `attribute`: p, for axiom 1 backward.
- `subtree`: y in preorder, for axioms 3 and 4 backward; with `branch`, all the new children in turn.
- `branch`: k, for axiom 3 on one of `attributes`. Axioms 1 and 2 hold for any number of children, and 3 and 4 become
  one: under branch k, a repeated test is its own branch k.
"""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from dtbdd.logic.proof import Attributes, DamagedStep, Step
from dtbdd.space.values import spell
from dtbdd.trees.boolean import Preorder

_TURN = re.compile(r"\[[0-9]{1,9}\]|.", re.DOTALL)


@dataclass(frozen=True)
class Verification:
    """Truthy only if the proof holds. Otherwise `step` is the first bad one, or 0 for a proof from another tree."""

    holds: bool
    steps: int  # How many were replayed without fault.
    step: int | None = None
    reason: str = ""

    def __bool__(self) -> bool:
        return self.holds

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        if self.holds:
            return f"the proof holds ({self.steps:,} {'step' if self.steps == 1 else 'steps'})"
        return f"the proof fails at step {self.step}: {self.reason}"


class BadStep(Exception):
    """A step does not apply."""


class Replay:
    """A tree under rewriting. Subtrees are numbered, and equal numbers mean identical subtrees."""

    def __init__(self, start: Preorder, attributes: Attributes = ()) -> None:
        self.terms: list[tuple[Any, ...]] = []  # (label,) or (attribute, first child, second child, ...)
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._values = {name: len(values) for name, values in attributes}  # Any other attribute is Boolean.
        # The subtree in focus and its position; and each node above it, with the child taken and its own position's
        # length. Steps come near one another.
        self.focus, self._at = self.number(start), ""
        self._above: list[tuple[int, int, int]] = []

    def _term(self, *parts: Any) -> int:
        if parts not in self._numbers:
            self._numbers[parts] = len(self.terms)
            self.terms.append(parts)
        return self._numbers[parts]

    def number(self, nodes: Preorder) -> int:
        return self._trees(nodes, 1)[0]

    def _trees(self, nodes: Preorder, count: int) -> list[int]:
        done: list[int] = []
        try:
            for node in reversed(nodes):
                if isinstance(node, str):
                    done.append(self._term(node, *[done.pop() for _ in range(self._values.get(node, 2))]))
                else:
                    done.append(self._term(node[0]))
        except (IndexError, KeyError, TypeError):
            done = []
        if len(done) != count:
            raise BadStep("its subtree is not " + ("a tree" if count == 1 else f"{count} trees"))
        return done[::-1]

    def move(self, at: str) -> int:
        """Put the focus on the subtree at `at`, and return it."""
        while not at.startswith(self._at):
            parent, child, length = self._above.pop()
            p, *children = self.terms[parent]
            children[child] = self.focus
            self.focus, self._at = self._term(p, *children), self._at[:length]
        for turn in _TURN.findall(at, len(self._at)):
            p, *children = self.terms[self.focus]
            child = (int(turn[1:-1]) if turn[1:] else -1) if p in self._values else "10".find(turn)
            if not 0 <= child < len(children):
                raise BadStep(f"the tree has no node at {spell(at[:60]) if at.strip('01') else at[:60]}")
            self._above.append((self.focus, child, len(self._at)))
            self.focus, self._at = children[child], self._at + turn
        return self.focus

    def apply(self, step: Step) -> None:
        if not isinstance(step.at, str):
            raise BadStep("its position is not a string of 1s and 0s")
        if type(step.axiom) is not int or not 1 <= step.axiom <= 4:
            raise BadStep("its axiom is not 1, 2, 3 or 4")
        if not isinstance(step.attribute, str if step.axiom == 1 and not step.forward else type(None)):
            raise BadStep("an attribute's name belongs with axiom 1 backward, and only there")
        if (step.subtree is not None) != (step.axiom > 2 and not step.forward):
            raise BadStep("a subtree belongs with axioms 3 and 4 backward, and only there")
        if step.branch is not None and (type(step.branch) is not int or step.axiom != 3):
            raise BadStep("a branch is a number, and belongs with axiom 3")
        self.focus = self._rewritten(self.move(step.at), step)

    def _rewritten(self, term: int, step: Step) -> int:
        def need(holds: bool, cause: str) -> None:
            if not holds:
                raise BadStep(f"{step} does not apply: {cause}")

        make = self._term
        if step.attribute is not None:  # x = p(x, x)
            return make(step.attribute, *[term] * self._values.get(step.attribute, 2))
        p, *children = self.terms[term]
        need(bool(children), "that node is a leaf")
        if step.axiom == 1:  # p(x, x) = x
            need(len(set(children)) == 1, "the children differ")
            return children[0]
        below = [self.terms[child] for child in children]
        if step.axiom == 2:  # p(q(x, y), q(z, w)) = q(p(x, z), p(y, w)), which is its own inverse
            q = below[0][0]
            need(all(len(own) > 1 and own[0] == q for own in below), "the children do not test one attribute")
            return make(q, *(make(p, *column) for column in zip(*(own[1:] for own in below), strict=True)))
        # p(p(x, y), z) = p(x, z) and p(x, p(y, z)) = p(x, z): under branch k, only a repeated test's branch k counts.
        need((step.branch is not None) == (p in self._values), "a branch belongs with listed values, and only there")
        k = step.axiom - 3 if step.branch is None else step.branch
        need(0 <= k < len(children), "that node has no such branch")
        if step.subtree is None:
            need(len(below[k]) > 1 and below[k][0] == p, "that child does not repeat the test")
            children[k] = below[k][1 + k]
        else:
            others = self._trees(step.subtree, len(children) - 1)
            children[k] = make(p, *others[:k], children[k], *others[k:])
        return make(p, *children)


def check(
    start: Preorder,
    end: Preorder,
    steps: Iterable[Step],
    first: Preorder,
    second: Preorder,
    attributes: Attributes = (),
) -> Verification:
    """Whether `steps`, said to lead from `start` to `end`, lead from the tree `first` to the tree `second`.

    `attributes` are those of the two trees, never those that the proof claims.
    """
    if start != first:
        swapped = (start, end) == (second, first)
        hint = "; give the trees in the other order" if swapped else ""
        return Verification(False, 0, 0, f"it starts from another tree than the first one{hint}")
    replay, done = Replay(first, attributes), 0
    try:
        for step in steps:
            replay.apply(step)
            done += 1
    except BadStep as error:
        return Verification(False, done, done + 1, str(error))
    except DamagedStep as error:
        return Verification(False, done, error.number, error.cause)
    if end != second:
        return Verification(False, done, done, "it ends at another tree than the second one")
    if replay.move("") != replay.number(second):
        return Verification(False, done, done + 1, "that step is missing, as the second tree has not been reached")
    return Verification(True, done)
