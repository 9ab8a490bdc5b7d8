"""The whole verdict: the user's rows first, and then an engine's answer for every reading of the models."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from dtbdd.checkers.protocol import Engine, Verdict
from dtbdd.checkers.result import Coverage, Result, Witness
from dtbdd.comparison.deciding import decide, different, objection_to, plain_result
from dtbdd.comparison.pair_study import PairStudy
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.rejected_inputs import find_rejection
from dtbdd.comparison.silence import with_silence
from dtbdd.errors import LimitError, ScopeError, UsageError
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.caveats import Caveat, unproved
from dtbdd.study.options import TOL_DIGITS
from dtbdd.study.readings import Reading
from dtbdd.study.side_conditions import settle
from dtbdd.text import rounded_up

if TYPE_CHECKING:
    from dtbdd.comparison.on_rows import Severities
    from ensembles.sums.labels import LabelQuestion

_GLANCE_STEPS = 50  # For a witness with two answers, where one with a rejection is at hand.
_NO_SCOPE = Coverage((), "", False, "", ("none, as the time ran out before it was worked out",))


def verdict_of(study: PairStudy) -> Result:
    """The verdict within the study's own timeout."""
    budget = study.budget
    try:
        with budget.watching():
            comparison = study.comparison(study.plainest if study.data is None else study.on_data)
            if objection := objection_to(study.engine, comparison):
                raise UsageError(f"the engine {study.options.engine} does not apply here: {objection}")
            if study.rows is None:
                return from_engine(study, study.engine, budget)
            from dtbdd.comparison.on_rows import severities_of

            return with_rows(study, severities_of(comparison, study.rows), budget)
    except OutOfBudget as stop:
        return out_of_time(study, stop)


def with_rows(study: PairStudy, severities: "Severities", budget: Budget) -> Result:
    """The verdict, given how much the models differ on each of the user's rows."""
    from dtbdd.comparison.on_rows import from_data, row_counts, with_line

    data, comparison = study.rows, study.comparison(study.on_data)
    assert data is not None
    result = from_data(comparison, data, severities, budget)
    result = from_engine(study, study.engine, budget) if result is None else _stated(study, result)
    return replace(with_line(result, data.summary("a model")), data=row_counts(comparison, data, severities))


def from_engine(study: PairStudy, engine: Engine, budget: Budget) -> Result:
    """The engine's verdict, which is "equivalent" only if it is that for every reading."""
    readings = dict.fromkeys([study.plainest, *study.readings])
    result = settle(Agreement(study, engine, budget), readings, study.assumptions)
    return _stated(study, replace(result, seconds=budget.elapsed))


def out_of_time(study: PairStudy, stop: OutOfBudget) -> Result:
    """Unknown, unless a row of the data had disagreed by then."""
    from dtbdd.comparison.on_rows import RowsLeft, from_data, with_line

    budget, comparison = study.budget, study.first_comparison
    if comparison is None:
        reason = "the time ran out while the models were cut into cells"
        result = Result(Verdict.UNKNOWN, None, _NO_SCOPE, "none", budget.elapsed, exact=False, reason=reason)
        return replace(result, options=study.options.to_dict())
    if isinstance(stop, RowsLeft) and study.rows is not None:
        found = from_data(comparison, study.rows, stop.severities, budget)
        if found is not None:
            return _stated(study, with_line(found, str(stop)))
    return _stated(study, _unknown(plain_result(comparison, Verdict.UNKNOWN, "none", budget), str(stop)))


def _stated(study: PairStudy, result: Result) -> Result:
    """With all that was asked for. A difference that rests on an assumption is no verdict either."""
    witness = result.witness
    if witness is not None and study.unsettled and "rejects" not in witness.left | witness.right:
        plain = plain_result(result.comparison, Verdict.UNKNOWN, result.engine, study.budget)
        result = _because(plain, study.unsettled)
    return replace(result, scope=study.coverage(result.scope), options=study.options.to_dict(), study=study)


class Agreement:
    """The inquiry whether two models agree."""

    def __init__(self, study: PairStudy, engine: Engine, budget: Budget) -> None:
        self._study, self._engine, self._budget = study, engine, budget
        self._decided: list[Result] = []

    def ask(self, reading: Reading) -> Result:
        try:
            comparison = self._study.comparison(reading)
        except OutOfBudget as stop:
            if not self._decided:
                raise
            return self._blaming(reading, _unknown(self._decided[0], str(stop)))
        rejection = find_rejection(comparison)
        budget = self._budget.steps(_GLANCE_STEPS) if isinstance(rejection, Witness) else self._budget
        result = with_silence(self._decided_once(comparison, budget), comparison, budget)
        if result.verdict is Verdict.DIFFERENT:
            return result
        if isinstance(rejection, Witness):
            return different(comparison, rejection, "scope", self._budget)
        if comparison.classes.objection:
            raise ScopeError(comparison.classes.objection)
        if result.verdict is Verdict.UNKNOWN:
            return self._blaming(reading, result)
        result = _with_bound(_with_band(self._with_room_for_rounding(result)))
        return result if rejection is None else self.assuming(result, [rejection])

    def _decided_once(self, comparison: Comparison, budget: Budget) -> Result:
        """Readings often put the very same question."""
        for earlier in self._decided:
            if comparison.asks_the_same_as(earlier.comparison):
                return replace(earlier, scope=comparison.scope, comparison=comparison)
        self._decided.append(self.of_trees(comparison, budget))
        return self._decided[-1]

    def of_trees(self, comparison: Comparison, budget: Budget) -> Result:
        """Whether the trees agree, on the inputs that both models take."""
        result = decide(comparison, self._engine, budget, self._study.rows)
        if result.verdict is Verdict.UNKNOWN and comparison.on_diagrams and not budget.expired:
            with suppress(LimitError):  # No order suits the diagrams, but the trees may be within the limits.
                result = decide(comparison.as_trees(), self._engine, budget, self._study.rows)
        if comparison.on_diagrams and self._is_within_tol(result.witness):
            reason = "long lists of rules are compared exactly, and the difference that was found is within --tol"
            return _unknown(plain_result(comparison, Verdict.UNKNOWN, result.engine, budget), reason)
        return result

    def _is_within_tol(self, witness: Witness | None) -> bool:
        """For rules that give scores, which stand as labels in a circuit."""
        tol = self._study.options.tol
        if witness is None or not tol or all(own.model.classes is not None for own in self._study.loaded):
            return False
        left, right = witness.left.get("label"), witness.right.get("label")
        return isinstance(left, int | float) and isinstance(right, int | float) and abs(left - right) <= tol

    def _with_room_for_rounding(self, result: Result) -> Result:
        """A search stops once the exact sums are within the user's tolerance, so it is asked again for less."""
        room = result.tol - (result.rounding or 0.0)
        if not _rounds_past_tol(result) or room <= 0:
            return result
        comparison: Comparison = result.comparison
        closer = decide(comparison.of_scores_within(room), self._engine, self._budget, explain=False)
        if closer.verdict is Verdict.EQUIVALENT:
            return replace(result, proved_gap=closer.proved_gap)
        return result

    def _blaming(self, reading: Reading, result: Result) -> Result:
        """An unknown that names the further reading which it is about, if the first one is proved."""
        if self._decided[0].verdict is not Verdict.EQUIVALENT or reading is self._study.plainest:
            return result
        caveat = reading.left_out(result.reason)
        if caveat is None:
            caveat = Caveat("float32", f"A model reads float64, and on such inputs {result.reason}.", "--dtype float32")
        return replace(_unknown(result, f"{result.reason}; {unproved([caveat])}"), caveats=(caveat,))

    def standing(self, answer: Result) -> Verdict:
        return answer.verdict

    def joined(self, proofs: list[Result]) -> Result:
        """The plainest reading is asked only for its witnesses, unless it is also the main one."""
        covering = proofs if self._study.plainest is self._study.main else proofs[1:]
        widest = max(covering, key=lambda proof: proof.band or 0)
        figures: dict[str, Any] = {
            name: _largest(covering, name) for name in ("tol", "proved_gap", "rounding", "bound", "band")
        }
        exact = all(proof.exact for proof in covering)
        return replace(covering[0], exact=exact, caveats=widest.caveats, proofs=tuple(covering), **figures)

    def assuming(self, answer: Result, assumptions: Sequence[Caveat]) -> Result:
        if answer.verdict is Verdict.EQUIVALENT:
            return _because(answer, assumptions)
        reason = f"{answer.reason}; {unproved(assumptions)}"
        return replace(answer, reason=reason, caveats=(*answer.caveats, *assumptions))


def _largest(results: list[Result], name: str) -> float | None:
    return max((figure for result in results if (figure := getattr(result, name)) is not None), default=None)


def _unknown(result: Result, reason: str) -> Result:
    return replace(result, verdict=Verdict.UNKNOWN, exact=False, reason=reason, bound=None, band=None, proofs=())


def _because(result: Result, caveats: Sequence[Caveat]) -> Result:
    return replace(_unknown(result, unproved(caveats)), caveats=tuple(caveats))


def _with_band(result: Result) -> Result:
    """A proof that leaves the tie band open stands only where the band is the labels' tolerance."""
    if result.exact:
        return result
    from ensembles.sums.output_bounds import band_in_outputs

    comparison: Comparison = result.comparison
    questions = [cast("LabelQuestion", own) for own in comparison.sums.values() if own.has_band]
    band = max(band_in_outputs(question) for question in questions)
    remedy = "" if comparison.scores is None else "--on score"
    where = f"both models' outputs are within {rounded_up(band)} of a tie"
    if all(question.spares_ties for question in questions):
        caveat = Caveat("ties", f"Where {where}, rounding decides the label. --strict allows no such band.", remedy)
        return replace(result, band=band, caveats=(caveat,))
    detail = f"The labels agree unless {where}. Rounding decides there, and a bounded search found no flip."
    return _because(result, [Caveat("ties", detail, remedy)])


def _with_bound(result: Result) -> Result:
    """With the bound on the real outputs. A tolerance that the user gave has to hold the libraries' rounding too."""
    comparison: Comparison = result.comparison
    if result.verdict is not Verdict.EQUIVALENT or "score" not in comparison.questions:
        return result
    scores = comparison.scores
    if scores is None:
        return replace(result, bound=0.0)
    from ensembles.sums.output_bounds import output_bound

    bound = output_bound(scores, result.proved_gap or 0.0)
    if bound == math.inf and scores.computes_alike:
        return replace(result, bound=0.0, scope=replace(result.scope, outputs_note="raw scores"))
    if bound == math.inf:
        return _because(result, [Caveat("rounding", "The link can make anything of the libraries' own rounding.")])
    if _rounds_past_tol(result):
        reach = rounded_up((result.proved_gap or 0.0) + (result.rounding or 0.0))
        measured = result.scope.measured_note
        detail = f"With the libraries' own rounding, the {measured} are within {reach}, which is past --tol."
        return _because(result, [Caveat("rounding", detail)])
    return replace(result, bound=bound)


def _rounds_past_tol(result: Result) -> bool:
    """Whether the libraries' rounding may take both the scores and the outputs past a tolerance that the user gave."""
    comparison: Comparison = result.comparison
    scores, gap = comparison.scores, result.proved_gap or 0.0
    if comparison.tol is None or scores is None or scores.computes_alike:
        return False
    from ensembles.sums.output_bounds import output_bound

    return min(gap + (result.rounding or 0.0), output_bound(scores, gap)) > result.tol * TOL_DIGITS
