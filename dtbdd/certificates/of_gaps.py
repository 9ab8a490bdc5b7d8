"""The certificate of an upper bound on the gap."""

from dtbdd.certificates import cancelling
from dtbdd.certificates.checker import Refused
from dtbdd.certificates.of_verdicts import (
    DIFFERENT_LINKS,
    FEW_BOXES,
    certifiable,
    certificate_for,
    differences,
    explaining,
    state_outputs,
    state_verdict,
    within,
)
from dtbdd.certificates.prover import Certificate, Claim
from dtbdd.certificates.scopes import scope_of, window_scopes
from dtbdd.checkers.result import Result
from dtbdd.comparison.gap import GapSearch
from dtbdd.comparison.questions import Comparison
from dtbdd.running.budget import Budget
from dtbdd.study.near_rows import Neighbourhoods
from ensembles.sums.linked import LinkedScores, score_question
from ensembles.sums.scores import ScoreQuestion


def of_gap(
    search: GapSearch,
    upper: float,
    budget: Budget,
    outcome: object,
    equivalent: Result | None = None,
    may_loosen: bool = False,
) -> tuple[str, float]:
    """The certificate of a bound, and of a verdict `equivalent`; and the bound that it has. An error holds `outcome`.

    Between equivalent models the gap is rounding noise. If its bound takes a long search, it `may_loosen` that.
    """
    with explaining(f"the upper bound {upper:.7g}", outcome):
        if all(reading.is_mixed for reading in search.found):
            raise Refused("it is for the data's mix of float32 and other types, and the checker knows only one type")
        certificate = certificate_for(search.study)
        proofs = {} if equivalent is None else {own.comparison.reading: own for own in certifiable(equivalent)}
        for reading in search.found:
            if not reading.is_in_snapshots:
                continue
            proof = proofs.pop(reading, None)
            claim = None if proof is None else state_verdict(certificate, proof, budget)
            upper = _state_bound(certificate, claim, search, search.comparison(reading), upper, budget, may_loosen)
        for proof in proofs.values():
            state_verdict(certificate, proof, budget)
        caveats = search.study.assumptions if equivalent is None else equivalent.caveats
        return certificate.text(caveat.kind for caveat in caveats), upper


def _state_bound(
    certificate: Certificate,
    claim: Claim | None,
    search: GapSearch,
    comparison: Comparison,
    upper: float,
    budget: Budget,
    may_loosen: bool,
) -> float:
    """State the bound for one reading, in the verdict's `claim` if there is one. Returns the bound that was stated."""
    cells, question = comparison.pair.cells, comparison.scores or score_question(comparison.plain, None)
    guesses = cancelling.of_sums(question.alignment, 1.0, question.noise, budget)
    if search.around is not None and search.radius is not None:
        windows, known = Neighbourhoods(search.around, cells, search.radius).boxes, list(guesses)
        for _, scope in window_scopes(cells, windows.low, windows.high, comparison.reading.frame):
            _state(certificate.claim(scope, known, budget), question, upper)
    elif claim is None or not may_loosen or question.after_link or question.proved_gap > question.noise:
        _state(claim or certificate.claim(scope_of(cells, comparison.reading.frame), guesses, budget), question, upper)
    elif not claim.holds(within(differences(question), upper), boxes=FEW_BOXES):
        upper = max(upper, question.proved_gap)
        _state(claim, question, upper)
    return upper


def _state(claim: Claim, question: ScoreQuestion, upper: float) -> None:
    if isinstance(question, LinkedScores):
        state_outputs(claim, question, upper)
    elif question.after_link:
        raise Refused(DIFFERENT_LINKS)
    else:
        claim.state(within(differences(question), upper))
