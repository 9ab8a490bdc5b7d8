"""From an engine's answers to a result with a confirmed witness."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from dtbdd.checkers.protocol import Engine, Outcome, Question, Verdict
from dtbdd.checkers.result import Result, Witness
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.witnesses import plain_witness, unshared_causes
from dtbdd.deadline import OutOfBudget, checkpoint
from dtbdd.reasons import Reason
from dtbdd.running.budget import Budget
from ensembles.engines.registry import DIAGRAM_ENGINES

if TYPE_CHECKING:
    from dtbdd.study.user_rows import UserRows


def objection_to(engine: Engine, comparison: Comparison) -> str | None:
    if comparison.on_diagrams and engine.name not in DIAGRAM_ENGINES:
        return "it needs the tree of a formula or a BDD, which is too large"
    return next(filter(None, map(engine.objection, comparison.questions.values())), None)


def decide(
    comparison: Comparison, engine: Engine, budget: Budget, data: "UserRows | None" = None, explain: bool = True
) -> Result:
    """The verdict within the comparison's scope. A witness resembles a row of `data`, and with `explain` has causes."""
    outcomes = _outcomes(comparison, engine, budget)
    order = Verdict.DIFFERENT, Verdict.UNKNOWN, Verdict.EQUIVALENT
    part, outcome = min(outcomes.items(), key=lambda item: (order.index(item[1].verdict), item[1].exact))
    engines = ", ".join({other.engine: None for other in outcomes.values() if other.verdict is outcome.verdict})
    if outcome.verdict is Verdict.DIFFERENT:
        assert outcome.point is not None
        witness = plain_witness(comparison, outcome.point, _counting(comparison, part).severity, data)
        if witness is not None and witness.left["differs"]:
            if not explain:
                return replace(plain_result(comparison, Verdict.DIFFERENT, engines, budget), witness=witness)
            return different(comparison, witness, engines, budget)
        outcome = replace(outcome, verdict=Verdict.UNKNOWN, reason=Reason.UNCONFIRMED)
    if any(other.reason is Reason.UNREAL for other in outcomes.values()) and not budget.expired:
        from dtbdd.comparison.written_counters import refined

        if finer := refined(comparison):
            return decide(finer, engine, budget, data, explain)
    proved = [name for name, other in outcomes.items() if other.verdict is Verdict.EQUIVALENT]
    established = "".join(
        f"; the {name}s are proved to agree" + ("" if outcomes[name].exact else ", ties apart") for name in proved
    )
    result = plain_result(comparison, outcome.verdict, engines, budget)
    gap = outcomes["score"].gap if "score" in outcomes else None
    return replace(
        result,
        exact=outcome.exact and outcome.verdict is not Verdict.UNKNOWN,
        reason=outcome.reason + (established if outcome.verdict is Verdict.UNKNOWN else ""),
        stopped_by=outcome.reason if isinstance(outcome.reason, Reason) else None,
        proved_gap=result.tol if gap is None and "score" in proved else gap,
    )


def different(comparison: Comparison, witness: Witness, engine: str, budget: Budget) -> Result:
    """The result for a witness that both models have evaluated."""
    causes = unshared_causes(comparison)
    if not comparison.exact_leaves and "rejects" not in witness.left | witness.right:
        from dtbdd.comparison.causes.of_trees import causes as of_sums

        with suppress(OutOfBudget):  # The witness stands without them.
            checkpoint(len(comparison.pair.trees.test))
            causes = (*of_sums([*comparison.sums.values()][-1], comparison.scores), *causes)
    if any(model.stages for model in comparison.given):
        from dtbdd.comparison.causes.of_steps import step_causes

        causes = (*step_causes(comparison.pair), *causes)
    result = plain_result(comparison, Verdict.DIFFERENT, engine, budget)
    return replace(result, witness=witness, causes=causes)


def plain_result(comparison: Comparison, verdict: Verdict, engine: str, budget: Budget) -> Result:
    scores = comparison.scores
    rounding = None if scores is None else scores.known_rounding
    result = Result(verdict, None, comparison.scope, engine, budget.elapsed, comparison=comparison)
    return replace(result, tol=scores.noise if scores else 0.0, rounding=rounding)


def _outcomes(comparison: Comparison, engine: Engine, budget: Budget) -> dict[str, Outcome]:
    """An outcome per question, up to the first difference. No hard question keeps an easy one from its turn."""
    questions, outcomes = comparison.questions, dict[str, Outcome]()
    if "label" in comparison.sums and "score" in questions:
        # Scores are the easier question for sums, but a flipped label makes the better witness.
        questions = {part: questions[part] for part in ("score", "label")}
    first, *rest = questions
    turns = [(first, 0.5), *((part, 1.0) for part in rest), (first, 1.0)] if rest else [(first, 1.0)]
    for part, share in turns:
        if part not in outcomes or (outcomes[part].verdict is Verdict.UNKNOWN and not budget.expired):
            outcomes[part] = _outcome(comparison, part, engine, budget.part(budget.remaining * share))
        if outcomes[part].verdict is Verdict.DIFFERENT:
            if part == "score" and "label" in comparison.sums and "label" not in outcomes:
                from ensembles.engines.probe import probe

                flip = probe(comparison.sums["label"], Budget())
                if flip and (flip := _real(comparison, "label", flip, budget)).verdict is Verdict.DIFFERENT:
                    return {"label": replace(flip, engine=outcomes[part].engine)}
            break
    return outcomes


def _outcome(comparison: Comparison, part: str, engine: Engine, budget: Budget) -> Outcome:
    """An engine may meet a flip that the tie band allows. It is then asked again, and passes over such flips."""
    outcome = engine.decide(comparison.questions[part], budget)
    if outcome.verdict is Verdict.DIFFERENT and part in comparison.sums:
        assert outcome.point is not None
        counting = _counting(comparison, part)
        if counting is not comparison.questions[part] and not counting.severity(outcome.point[None])[0]:
            outcome = engine.decide(counting, budget)
            if outcome.verdict is Verdict.EQUIVALENT:
                return replace(outcome, exact=False)
    return _real(comparison, part, outcome, budget)


def _counting(comparison: Comparison, part: str) -> Question:
    """The question whose severity is that of the differences that count."""
    if part in comparison.sums and comparison.sums[part].spares_ties:
        from ensembles.sums.question import Ties

        return comparison.sums[part].with_ties(Ties.IGNORED)
    return comparison.questions[part]


def _real(comparison: Comparison, part: str, outcome: Outcome, budget: Budget) -> Outcome:
    """Where derived axes are free, a difference counts only at a point that some input gives."""
    cells = comparison.pair.cells
    if not cells.derived or outcome.verdict is not Verdict.DIFFERENT:
        return outcome
    severity = _counting(comparison, part).severity
    from ensembles.optimise.real_points import real_point

    assert outcome.point is not None
    point = real_point(cells, severity, outcome.point, budget)
    if severity(point[None])[0]:
        return replace(outcome, point=point)
    return Outcome(Verdict.UNKNOWN, engine=outcome.engine, reason=Reason.UNREAL)
