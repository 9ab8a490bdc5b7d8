"""Proofs of equivalence from the four axioms, and their check."""

import contextlib
import os
from typing import Any

from dtbdd import files
from dtbdd.errors import InternalError, NotEquivalentError, UndecidedError, UsageError
from dtbdd.formats.load import load
from dtbdd.logic.checker import Verification, check
from dtbdd.logic.proof import Proof, read_proof
from dtbdd.logic.prover import derive
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.trees.boolean import boolean_tree, preorder
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree


class NoProofError(NotEquivalentError):
    """The trees differ. `result` is their comparison, and `witness` an input that shows it."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result, self.witness = result, getattr(result, "witness", None)


def provable(source: Any, model: Model) -> Tree:
    """`model` if proofs can speak of it. A refusal names `source` if that is a file."""
    with files.naming(source) if isinstance(source, str | os.PathLike) else contextlib.nullcontext():
        return boolean_tree(model, "a proof")


def prove(a: Any, b: Any, *, timeout: float | None = 60, trust_pickle: bool = False) -> Proof:
    """A checked derivation of the Boolean tree `b` from `a`, by their labels.

    Different trees raise an error whose `witness` is an input where they differ.
    """
    from dtbdd.comparison.compare import compare

    first, second = (provable(source, load(source, trust_pickle)) for source in (a, b))
    budget = Budget(timeout)
    result = compare(first, second, on="label", timeout=timeout, jobs=1)
    if result.witness is not None:
        raise NoProofError(f"there is no proof, as the trees differ at {result.witness.input}", result)
    start, end = preorder(first, "a proof"), preorder(second, "a proof")
    try:
        proof = derive(start, end, budget.check)
    except OutOfBudget:
        raise UndecidedError(f"no proof was finished within {timeout:g} s; raise the timeout") from None
    if not (verification := check(proof.start, proof.end, proof.steps, start, end)):
        raise InternalError(str(verification))
    return proof


def verify(proof: Proof | files.StrPath, a: Any, b: Any, *, trust_pickle: bool = False) -> Verification:
    """Replay `proof`, or the proof in a file, from `a` to `b`. The result is truthy only if it holds."""
    if not isinstance(proof, Proof | str | os.PathLike):
        raise UsageError(f"verify takes a proof or the path of one, not {type(proof).__name__}")
    first, second = (preorder(provable(source, load(source, trust_pickle)), "a proof") for source in (a, b))
    if isinstance(proof, Proof):
        return check(proof.start, proof.end, proof.steps, first, second)
    with files.naming(proof):
        return check(*read_proof(files.read_text(proof)), first, second)
