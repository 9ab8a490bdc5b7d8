"""The proof checker: all that must be right for a verified proof to be true.

It shares no logic with the prover or the engines, and it never searches: each step says where and how it applies.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from dtbdd.logic.proof import DamagedStep, Step
from dtbdd.space.values import spell
from dtbdd.trees.boolean import Preorder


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
            return f"the proof holds ({self.steps:,} step{'s' * (self.steps != 1)})"
        return f"the proof fails at step {self.step}: {self.reason}"


class BadStep(Exception):
    """A step does not apply."""


class Replay:
    """A tree under rewriting. Subtrees are numbered, and equal numbers mean identical subtrees."""

    def __init__(self, start: Preorder) -> None:
        self.terms: list[tuple[Any, ...]] = []  # (label,) or (attribute, first child, second child)
        self._numbers: dict[tuple[Any, ...], int] = {}
        # The subtree in focus, its position, and the nodes above it. Steps come near one another.
        self.focus, self._at = self.number(start), ""
        self._above: list[int] = []

    def _term(self, *parts: Any) -> int:
        if parts not in self._numbers:
            self._numbers[parts] = len(self.terms)
            self.terms.append(parts)
        return self._numbers[parts]

    def number(self, nodes: Preorder) -> int:
        done: list[int] = []
        try:
            for node in reversed(nodes):
                done.append(self._term(node, done.pop(), done.pop()) if isinstance(node, str) else self._term(node[0]))
            (root,) = done
        except (IndexError, KeyError, TypeError, ValueError):
            raise BadStep("its subtree is not a tree") from None
        return root

    def move(self, at: str) -> int:
        """Put the focus on the subtree at `at`, and return it."""
        while not at.startswith(self._at):
            p, first, second = self.terms[self._above.pop()]
            self.focus = self._term(p, self.focus, second) if self._at[-1] == "1" else self._term(p, first, self.focus)
            self._at = self._at[:-1]
        for turn in at[len(self._at) :]:
            if turn not in "01" or len(self.terms[self.focus]) == 1:
                raise BadStep(f"the tree has no node at {spell(at[:60]) if at.strip('01') else at[:60]}")
            self._above.append(self.focus)
            self.focus = self.terms[self.focus][1 if turn == "1" else 2]
            self._at += turn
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
        self.focus = self._rewritten(self.move(step.at), step)

    def _rewritten(self, term: int, step: Step) -> int:
        def need(holds: bool, cause: str) -> None:
            if not holds:
                raise BadStep(f"{step} does not apply: {cause}")

        make = self._term
        if step.attribute is not None:  # x = p(x, x)
            return make(step.attribute, term, term)
        need(len(self.terms[term]) == 3, "that node is a leaf")
        p, first, second = self.terms[term]
        if step.subtree is not None:  # p(x, z) = p(p(x, y), z) and p(x, z) = p(x, p(y, z))
            y = self.number(step.subtree)
            return make(p, make(p, first, y), second) if step.axiom == 3 else make(p, first, make(p, y, second))
        if step.axiom == 1:  # p(x, x) = x
            need(first == second, "the two children differ")
            return first
        left, right = self.terms[first], self.terms[second]
        if step.axiom == 2:  # p(q(x, y), q(z, w)) = q(p(x, z), p(y, w)), which is its own inverse
            need(len(left) == len(right) == 3 and left[0] == right[0], "the children do not test one attribute")
            (q, x, y), (_, z, w) = left, right
            return make(q, make(p, x, z), make(p, y, w))
        if step.axiom == 3:  # p(p(x, y), z) = p(x, z)
            need(len(left) == 3 and left[0] == p, "the first child does not repeat the test")
            return make(p, left[1], second)
        need(len(right) == 3 and right[0] == p, "the second child does not repeat the test")
        return make(p, first, right[2])  # p(x, p(y, z)) = p(x, z)


def check(start: Preorder, end: Preorder, steps: Iterable[Step], first: Preorder, second: Preorder) -> Verification:
    """Whether `steps`, said to lead from `start` to `end`, lead from the tree `first` to the tree `second`."""
    if start != first:
        swapped = (start, end) == (second, first)
        hint = "; give the trees in the other order" if swapped else ""
        return Verification(False, 0, 0, f"it starts from another tree than the first one{hint}")
    replay, done = Replay(first), 0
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
