"""Derive a Boolean tree from an equivalent one with Zantema's four axioms, following his proof of completeness.

Clean the first tree, reshape it into the cleaned second tree, and undo the second tree's cleaning.
"""

from collections.abc import Callable
from typing import Any

from dtbdd import limits
from dtbdd.errors import LimitError, NotEquivalentError
from dtbdd.logic.proof import Proof, Step
from dtbdd.space.values import Value, spell
from dtbdd.trees.boolean import Preorder, fold
from dtbdd.trees.stackless import Call, finish

_Move = tuple[str, int, bool, Any]
"""A position, an axiom, whether it goes forward, and the attribute or subtree that comes or goes."""


def derive(start: Preorder, end: Preorder, check_time: Callable[[], None] = lambda: None) -> Proof:
    """A proof that leads from `start` to `end`. `check_time` is called now and then, and may raise."""
    if start == end:
        return Proof(start, end, ())
    prover = _Prover(check_time)
    first, second = (fold(nodes, prover.leaf, prover.branch) for nodes in (start, end))
    target = finish(prover.clean(second, ""))
    undoing = [(at, axiom, axiom == 2 or not forward, part) for at, axiom, forward, part in reversed(prover.moves)]
    prover.moves.clear()
    finish(prover.morph(finish(prover.clean(first, "")), target, ""))
    return Proof(start, end, tuple(prover.step(move) for move in prover.moves + undoing))


class _Prover:
    """Subtrees are numbers, equal exactly if the subtrees are identical. Each method rewrites the one at `at`."""

    def __init__(self, check_time: Callable[[], None]) -> None:
        self.check_time = check_time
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

    def leaf(self, label: Value) -> int:
        return self._add((label,), 0, True)

    def branch(self, p: str, yes: int, no: int) -> int:
        if p not in self.bits:
            limits.check(len(self.bits) + 1, limits.ATTRIBUTES, "attributes")
            self.bits[p] = 1 << len(self.bits)
        below = self.tested[yes] | self.tested[no]
        is_clean = self.is_clean[yes] and self.is_clean[no] and not below & self.bits[p]
        return self._add((p, yes, no), below | self.bits[p], is_clean)

    def tests(self, term: int, p: str) -> bool:
        return bool(self.tested[term] & self.bits[p])

    def spend(self, file_bytes: int) -> None:
        self.check_time()
        self.file_bytes += file_bytes
        if self.file_bytes > limits.PROOF_BYTES:
            raise LimitError(f"the proof would be past the limit of {limits.PROOF_BYTES:,} bytes; compare needs none")

    def use(self, at: str, axiom: int, forward: bool, part: Any = None) -> None:
        self.spend(len(at) + 80)
        self.moves.append((at, axiom, forward, part))

    def lift(self, p: str, term: int, at: str) -> Call[tuple[int, int]]:
        """Rewrite `term` to p(strip(p, 1, term), strip(p, 0, term)), and return those two children."""
        if not self.tests(term, p):
            self.use(at, 1, False, p)
            return term, term
        q, yes, no = self.terms[term]
        if q != p:
            x, y = yield self.lift(p, yes, at + "1")
            z, w = yield self.lift(p, no, at + "0")
            self.use(at, 2, True)
            return self.branch(q, x, z), self.branch(q, y, w)
        if self.tests(yes, p):
            yes, dropped = yield self.lift(p, yes, at + "1")
            self.use(at, 3, True, dropped)
        if self.tests(no, p):
            dropped, no = yield self.lift(p, no, at + "0")
            self.use(at, 4, True, dropped)
        return yes, no

    def clean(self, term: int, at: str) -> Call[int]:
        if self.is_clean[term]:
            return term
        p = self.terms[term][0]
        yes, no = yield self.lift(p, term, at)
        return self.branch(p, (yield self.clean(yes, at + "1")), (yield self.clean(no, at + "0")))

    def morph(self, term: int, target: int, at: str) -> Call[None]:
        """Rewrite the clean `term` to the clean `target`."""
        if term == target:
            return
        if self.tested[target]:
            p, target_yes, target_no = self.terms[target]
            yes, no = yield self.lift(p, term, at)
            yield self.morph(yes, target_yes, at + "1")
            yield self.morph(no, target_no, at + "0")
        elif self.tested[term]:
            p, yes, no = self.terms[term]
            yield self.morph(yes, target, at + "1")
            yield self.morph(no, target, at + "0")
            self.use(at, 1, True, p)
        else:
            ours, theirs = (spell(self.terms[leaf][0]) for leaf in (term, target))
            raise NotEquivalentError(f"there is no proof: one tree says {ours} where the other says {theirs}")

    def step(self, move: _Move) -> Step:
        at, axiom, forward, part = move
        if forward:
            return Step(at, axiom)
        if axiom == 1:
            return Step(at, axiom, False, attribute=part)
        nodes, pending = [], [part]
        while pending:
            term = self.terms[pending.pop()]
            nodes.append(term if len(term) == 1 else term[0])
            pending += reversed(term[1:])
        self.spend(8 * len(nodes))
        return Step(at, axiom, False, subtree=tuple(nodes))
