"""Proofs of equivalence from the four axioms, and the check of those and of certificates."""

import contextlib
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from dtbdd import files
from dtbdd.errors import InternalError, NotEquivalentError, UndecidedError, UnsupportedError, UsageError
from dtbdd.formats.load import load
from dtbdd.logic.attributes import Terms, terms_of, whole_domain
from dtbdd.logic.checker import Verification, check
from dtbdd.logic.proof import Attributes, Proof, Step, read_proof
from dtbdd.logic.prover import derive
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.domain import Domain
from dtbdd.study.loaded import Loaded
from dtbdd.study.options import Cutoff, Options, stated
from dtbdd.trees.boolean import Preorder, single_tree
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree

if TYPE_CHECKING:
    from dtbdd.certificates.verifying import Confirmation


class NoProofError(NotEquivalentError):
    """The trees differ. `result` is their comparison, and `witness` an input that shows it."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result, self.witness = result, getattr(result, "witness", None)


def provable(source: Any, model: Model) -> Tree:
    """`model` if proofs can speak of it. A refusal names `source` if that is a file."""
    with files.naming(source) if isinstance(source, str | os.PathLike) else contextlib.nullcontext():
        if model.classes is None:
            raise UnsupportedError("a proof needs a tree with labels, not a regressor")
        model.refuse_variants("a proof")
        return single_tree(model, "a proof")


def prove(
    a: Any, b: Any, *, domain: Domain | None = None, timeout: float | None = 60, trust_pickle: bool = False
) -> Proof:
    """A checked derivation of the tree `b` from `a`, by their labels, for the inputs in `domain`.

    Different trees raise an error whose `witness` is an input where they differ.
    """
    from dtbdd.comparison.compare import compare

    first, second = (provable(source, load(source, trust_pickle)) for source in (a, b))
    budget = Budget(timeout)
    result = compare(first, second, on="label", domain=whole_domain(first, second, domain), timeout=timeout, jobs=1)
    if result.witness is not None:
        raise NoProofError(f"there is no proof, as the trees differ at {result.witness.input}", result)
    start, end, attributes = terms_of(first, second, domain)
    try:
        proof = derive(start, end, budget.check, attributes)
    except OutOfBudget:
        raise UndecidedError(f"no proof was finished within {timeout:g} s; raise the timeout") from None
    if not (verification := check(proof.start, proof.end, proof.steps, start, end, attributes)):
        raise InternalError(str(verification))
    return proof


def verify(
    proof: Proof | files.StrPath,
    a: Any,
    b: Any,
    *,
    domain: Domain | None = None,
    trust_pickle: bool = False,
    on: str = "all",
    tol: float | None = None,
    cutoff: Cutoff = None,
    any_claim: bool = False,
) -> "Verification | Confirmation":
    """Check a certificate for `a` and `b`, or replay a proof from `a` to `b`. It is truthy only if that holds.

    A certificate has to prove what `compare` would claim with the same arguments, unless `any_claim` will do.
    A proof needs the `domain` that it was made for.
    """
    from dtbdd.certificates.verifying import confirm, is_certificate

    def terms() -> Terms:
        first, second = (Loaded.of(source, trust_pickle) for source in (a, b))
        if on == "score" or tol is not None or cutoff is not None:
            raise UsageError("a proof from the axioms is about the trees' own labels, so it shows nothing of scores")
        return terms_of(provable(first.source, first.model), provable(second.source, second.model), domain)

    if isinstance(proof, Proof):
        return _checked(proof.start, proof.end, proof.steps, proof.attributes, terms())
    if not isinstance(proof, str | os.PathLike):
        raise UsageError(f"verify takes a proof, or the path of one or of a certificate, not {type(proof).__name__}")
    if is_certificate(text := files.read_text(proof)):
        options = Options(on=on, tol=tol, cutoff=cutoff, domain=stated(domain))
        return confirm(proof, text, [Loaded.of(source, trust_pickle) for source in (a, b)], options, any_claim)
    with files.naming(proof):
        parts = read_proof(text)
    found = terms()
    with files.naming(proof):
        return _checked(*parts, found)


def _checked(start: Preorder, end: Preorder, steps: Iterable[Step], claimed: Attributes, terms: Terms) -> Verification:
    theirs, ours = ({name: len(values) for name, values in own} for own in (claimed, terms.attributes))
    if theirs != ours:
        return Verification(
            False, 0, 0, "its attributes have other values; give the trees and the domain that it was made for"
        )
    return check(start, end, steps, *terms)
