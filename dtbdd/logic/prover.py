"""Derive a tree from an equivalent one with Zantema's four axioms, following his proof of completeness.

Clean the first tree, reshape it into the cleaned second tree, and undo the second tree's cleaning.

For sizes n and k on a attributes this takes O(nk + na + ka) steps.
"""

from collections.abc import Callable, Sequence
from typing import Any

from dtbdd import limits
from dtbdd.errors import LimitError, NotEquivalentError, UnsupportedError
from dtbdd.logic.proof import Attributes, Proof, Step
from dtbdd.space.values import spell
from dtbdd.trees.boolean import Preorder
from dtbdd.trees.stackless import Call, finish

_Move = tuple[str, int, bool, Any, int | None]
"""A position, an axiom, whether it goes forward, the attribute or the subtrees that come or go, and a branch."""


def derive(
    start: Preorder, end: Preorder, check_time: Callable[[], None] = lambda: None, attributes: Attributes = ()
) -> Proof:
    """A proof that leads from `start` to `end`. `check_time` is called now and then, and may raise."""
    if start == end:
        return Proof(start, end, (), attributes)
    prover = _Prover(check_time, attributes)
    first, second = prover.number(start), prover.number(end)
    target = finish(prover.clean(second, ""))
    undoing = [
        (at, axiom, axiom == 2 or not forward, part, k) for at, axiom, forward, part, k in reversed(prover.moves)
    ]
    prover.moves.clear()
    finish(prover.morph(finish(prover.clean(first, "")), target, ""))
    return Proof(start, end, tuple(prover.step(move) for move in prover.moves + undoing), attributes)


class _Prover:
    """Subtrees are numbers, equal exactly if the subtrees are identical. Each method rewrites the one at `at`."""

    def __init__(self, check_time: Callable[[], None], attributes: Attributes) -> None:
        self.check_time = check_time
        self.listed = {name: [f"[{k}]" for k in range(len(values))] for name, values in attributes}
        self.terms: list[tuple[Any, ...]] = []
        self.numbers: dict[tuple[Any, ...], int] = {}
        self.bits: dict[str, int] = {}
        self.tested: list[int] = []  # Per subtree, a bit for each attribute in it.
        self.is_clean: list[bool] = []
        self.moves: list[_Move] = []
        self.file_bytes = 0

    def _add(self, term: tuple[Any, ...], tested: int, is_clean: bool) -> int:
        if term not in self.numbers:
            self.numbers[term] = len(self.terms)
            self.terms.append(term)
            self.tested.append(tested)
            self.is_clean.append(is_clean)
        return self.numbers[term]

    def turns(self, p: str) -> Sequence[str]:
        """The way to each child of a test of `p`."""
        return self.listed.get(p, "10")

    def number(self, nodes: Preorder) -> int:
        done: list[int] = []
        for node in reversed(nodes):
            done.append(
                self.branch(node, [done.pop() for _ in self.turns(node)])
                if isinstance(node, str)
                else self._add(node, 0, True)
            )
        return done[0]

    def branch(self, p: str, children: Sequence[int]) -> int:
        if p not in self.bits:
            limits.check(len(self.bits) + 1, limits.ATTRIBUTES, "attributes")
            self.bits[p] = 1 << len(self.bits)
        below, is_clean = 0, True
        for child in children:
            below, is_clean = below | self.tested[child], is_clean and self.is_clean[child]
        return self._add((p, *children), below | self.bits[p], is_clean and not below & self.bits[p])

    def tests(self, term: int, p: str) -> bool:
        return bool(self.tested[term] & self.bits[p])

    def spend(self, file_bytes: int) -> None:
        self.check_time()
        self.file_bytes += file_bytes
        if self.file_bytes > limits.PROOF_BYTES:
            raise LimitError(f"the proof would be past the limit of {limits.PROOF_BYTES:,} bytes; compare needs none")

    def use(self, at: str, axiom: int, forward: bool, part: Any = None, branch: int | None = None) -> None:
        self.spend(len(at) + 80)
        self.moves.append((at, axiom, forward, part, branch))

    def lift(self, p: str, term: int, at: str) -> Call[list[int]]:
        """Rewrite `term` to p(strip(p, 1, term), strip(p, 0, term)), with a child per value; return those."""
        if not self.tests(term, p):
            self.use(at, 1, False, p)
            return [term] * len(self.turns(p))
        q, *children = self.terms[term]
        if q != p:
            rows = []
            for child, turn in zip(children, self.turns(q), strict=True):
                rows.append((yield self.lift(p, child, at + turn)))
            self.use(at, 2, True)
            return [self.branch(q, column) for column in zip(*rows, strict=True)]
        for k, turn in enumerate(self.turns(p)):
            if self.tests(children[k], p):
                dropped = yield self.lift(p, children[k], at + turn)
                children[k] = dropped.pop(k)
                self.use(at, 3 if p in self.listed else 3 + k, True, dropped, k if p in self.listed else None)
        return children

    def clean(self, term: int, at: str) -> Call[int]:
        if self.is_clean[term]:
            return term
        p = self.terms[term][0]
        children = yield self.lift(p, term, at)
        for k, turn in enumerate(self.turns(p)):
            children[k] = yield self.clean(children[k], at + turn)
        return self.branch(p, children)

    def morph(self, term: int, target: int, at: str) -> Call[None]:
        """Rewrite the clean `term` to the clean `target`."""
        if term == target:
            return
        if self.tested[target]:
            p, *targets = self.terms[target]
            for child, goal, turn in zip((yield self.lift(p, term, at)), targets, self.turns(p), strict=True):
                yield self.morph(child, goal, at + turn)
        elif self.tested[term]:
            p, *children = self.terms[term]
            for child, turn in zip(children, self.turns(p), strict=True):
                yield self.morph(child, target, at + turn)
            self.use(at, 1, True, p)
        elif None in (labels := [self.terms[leaf][0] for leaf in (term, target)]):
            raise UnsupportedError(
                "a proof needs both trees to take the same inputs; add defaults (*:), or give a domain"
            )
        else:
            ours, theirs = map(spell, labels)
            raise NotEquivalentError(f"there is no proof: one tree says {ours} where the other says {theirs}")

    def step(self, move: _Move) -> Step:
        at, axiom, forward, part, branch = move
        if forward:
            return Step(at, axiom, branch=branch)
        if axiom == 1:
            return Step(at, axiom, False, attribute=part)
        nodes, pending = [], part[::-1]
        while pending:
            term = self.terms[pending.pop()]
            nodes.append(term if len(term) == 1 else term[0])
            pending += reversed(term[1:])
        self.spend(8 * len(nodes))
        return Step(at, axiom, False, subtree=tuple(nodes), branch=branch)
