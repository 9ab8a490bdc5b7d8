"""The certificate of an upper bound on the gap."""

from typing import TYPE_CHECKING, NamedTuple

from dtbdd.certificates import cancelling
from dtbdd.certificates.checker import Refused
from dtbdd.certificates.prover import Certificate, Claim
from dtbdd.certificates.scopes import scope_of, window_scopes
from dtbdd.checkers.result import Result
from dtbdd.comparison.certifying import (
    DIFFERENT_LINKS,
    FEW_BOXES,
    differences,
    explaining,
    state_outputs,
    state_verdict,
    within,
)
from dtbdd.comparison.near_rows import Neighbourhoods
from dtbdd.comparison.questions import Comparison
from dtbdd.running.budget import Budget
from dtbdd.trees.model import Model
from ensembles.sums.linked import LinkedScores, score_question
from ensembles.sums.scores import ScoreQuestion

if TYPE_CHECKING:
    from dtbdd.comparison.user_rows import UserRows


class Bound(NamedTuple):
    """No score differs by more than `upper`: anywhere, or with a `radius`, `around` these rows."""

    comparison: Comparison
    upper: float
    around: "UserRows | None" = None
    radius: float | None = None


def of_gap(
    bound: Bound,
    models: tuple[Model, Model],
    budget: Budget,
    outcome: object,
    equivalent: Result | None = None,
    may_loosen: bool = False,
) -> tuple[str, float]:
    """The certificate of a bound, and of a verdict `equivalent`; and the bound that it has. An error holds `outcome`.

    Between equivalent models the gap is rounding noise. If its bound takes a long search, it `may_loosen` that.
    """
    comparison, upper, around, radius = bound
    with explaining(f"the upper bound {upper:.7g}", outcome):
        certificate = Certificate(*models)
        claim = None if equivalent is None else state_verdict(certificate, equivalent, budget)
        if around is not None and radius is not None:
            comparison = comparison.within(around.domain_with_all())
        cells, question = comparison.pair.cells, comparison.scores or score_question(comparison.plain, None)
        guesses = cancelling.of_sums(question.alignment, 1.0, question.noise, budget)
        if around is not None and radius is not None:
            windows, known = Neighbourhoods(around, cells, radius).windows, list(guesses)
            for _, scope in window_scopes(cells, windows.low, windows.high):
                _state(certificate.claim(scope, known, budget), question, upper)
        elif claim is None or not may_loosen or question.after_link or question.proved_gap > question.noise:
            _state(claim or certificate.claim(scope_of(cells), guesses, budget), question, upper)
        elif not claim.holds(within(differences(question), upper), boxes=FEW_BOXES):
            _state(claim, question, upper := max(upper, question.proved_gap))
        kinds = [caveat.kind for caveat in (cells.scope if equivalent is None else equivalent).caveats]
        return certificate.text(kinds + ["float32"] * (equivalent is None and cells.scope.narrows_to_float32)), upper


def _state(claim: Claim, question: ScoreQuestion, upper: float) -> None:
    if isinstance(question, LinkedScores):
        state_outputs(claim, question, upper)
    elif question.after_link:
        raise Refused(DIFFERENT_LINKS)
    else:
        claim.state(within(differences(question), upper))
