"""The verdict on two models."""

from dataclasses import replace
from typing import Any

from dtbdd.app.comparison import Comparison
from dtbdd.app.load import load
from dtbdd.checkers.arguments import Jobs
from dtbdd.checkers.budget import Budget, Listener
from dtbdd.checkers.protocol import Engine, Outcome, Verdict, Votes
from dtbdd.checkers.result import Cause, Result
from dtbdd.errors import NotEquivalentError, UsageError
from dtbdd.space.domain import Domain
from ensembles.engines.registry import engine_named


def compare(
    a: Any,
    b: Any,
    on: str = "all",
    tol: float | None = None,
    domain: Domain | None = None,
    engine: str = "auto",
    timeout: float | None = 60,
    jobs: Jobs = None,
    *,
    trust_pickle: bool = False,
    replay: bool = False,
    progress: Listener | None = None,
) -> Result:
    """Prove that `a` and `b` agree on every input in scope, or find an input where they differ.

    Each is a model, a path or a fitted object. `on` is "label", "score" or "all" that both have. Scores may differ by
    `tol`, which by default allows for leaves rounded to float32. After `timeout` seconds the verdict is unknown.
    `jobs` is a number of cores or an executor for long searches. `progress` is called with the engine at work and
    its lower and upper bound, which may be None. `replay` runs the witness, or probe rows, through the models' own
    libraries, and raises if they contradict our reading.
    """
    chosen = engine_named(engine, jobs)
    left, right = load(a, trust_pickle), load(b, trust_pickle)
    budget = Budget(timeout)
    comparison = Comparison(left, right, on, tol, domain, as_sums=engine in ("align", "search"))
    listen(comparison, budget, progress)
    if objection := objection_to(chosen, comparison):
        raise UsageError(f"the engine {engine} does not apply here: {objection}")
    result = decide(comparison, chosen, budget)
    return replayed(result, a, b) if replay else result


def replayed(result: Result, a: Any, b: Any) -> Result:
    """`result` with what the libraries say. `a` and `b` are the files or objects that its models were read from."""
    from dtbdd.app.second_opinion import second_opinion

    return replace(result, replay=second_opinion(result, (a, b)))


def assert_equivalent(a: Any, b: Any, **options: Any) -> Result:
    """Raise an `AssertionError` that shows why, unless `compare(a, b, **options)` proves them equivalent."""
    __tracebackhide__ = True
    result = compare(a, b, **options)
    if result.verdict is not Verdict.EQUIVALENT:
        raise NotEquivalentError(str(result))
    return result


def listen(comparison: Comparison, budget: Budget, progress: Listener | None) -> None:
    """Keep the bounds that a search reports, for the report's plot, and pass them on to `progress`."""

    def listener(engine: str, lower: float | None, upper: float | None) -> None:
        if lower is not None and upper is not None:
            comparison.history.append((budget.elapsed, lower, upper))
        if progress is not None:
            progress(engine, lower, upper)

    budget.listener = listener


def objection_to(engine: Engine, comparison: Comparison) -> str | None:
    return next(filter(None, map(engine.objection, comparison.questions.values())), None)


def decide(comparison: Comparison, engine: Engine, budget: Budget) -> Result:
    outcomes = _outcomes(comparison, engine, budget)
    scores, witness, causes = comparison.scores, None, tuple[Cause, ...]()
    order = Verdict.DIFFERENT, Verdict.UNKNOWN, Verdict.EQUIVALENT
    part, outcome = min(outcomes.items(), key=lambda item: (order.index(item[1].verdict), item[1].exact))
    if outcome.verdict is Verdict.DIFFERENT:
        assert outcome.point is not None
        point = comparison.polish(comparison.questions[part], outcome.point)
        witness = comparison.witness(point)
        if witness is None or not witness.left["differs"]:
            reason = "the engine found a candidate that evaluating both models does not confirm"
            outcome, witness = replace(outcome, verdict=Verdict.UNKNOWN, reason=reason), None
        else:
            comparison.points.append(point)
            causes = _causes(comparison)
    if outcome.verdict is Verdict.EQUIVALENT and (doubt := comparison.pair.cells.scope.doubt):
        outcome = replace(outcome, verdict=Verdict.UNKNOWN, reason=doubt)
        outcomes = {part: outcome}
    proved = [name for name, other in outcomes.items() if other.verdict is Verdict.EQUIVALENT]
    established = "".join(
        f"; the {name}s are proved to agree" + ("" if outcomes[name].exact else ", ties apart") for name in proved
    )
    engines = {other.engine: None for other in outcomes.values() if other.verdict is outcome.verdict}
    gap = outcomes["score"].gap if "score" in outcomes else None
    tol = 0.0 if scores is None else float(scores.tol.max())
    return Result(
        verdict=outcome.verdict,
        witness=witness,
        scope=comparison.scope,
        engine=", ".join(engines) or outcome.engine,
        seconds=budget.elapsed,
        exact=outcome.exact and outcome.verdict is not Verdict.UNKNOWN,
        reason=outcome.reason + (established if outcome.verdict is Verdict.UNKNOWN else ""),
        tol=tol,
        proved_gap=tol if gap is None and "score" in proved else gap,
        rounding=None if scores is None or scores.after_link else float(scores.rounding.max()),
        causes=causes,
        _context=comparison,
    )


def _outcomes(comparison: Comparison, engine: Engine, budget: Budget) -> dict[str, Outcome]:
    """An outcome per question, up to the first difference. No hard question keeps an easy one from its turn."""
    questions, outcomes = comparison.questions, dict[str, Outcome]()
    if "label" in questions and "score" in questions and not isinstance(questions["label"], Votes):
        # Scores are the easier question for sums, but a flipped label makes the better witness.
        questions = {part: questions[part] for part in ("score", "label")}
    first, *rest = questions
    turns = [(first, 0.5), *((part, 1.0) for part in rest), (first, 1.0)] if rest else [(first, 1.0)]
    for part, share in turns:
        if part not in outcomes or (outcomes[part].verdict is Verdict.UNKNOWN and not budget.expired):
            outcomes[part] = engine.decide(questions[part], budget.part(budget.remaining * share))
        if outcomes[part].verdict is Verdict.DIFFERENT:
            if part == "score" and "label" in questions and "label" not in outcomes:
                return _flip_instead(questions["label"], outcomes[part]) or outcomes
            break
    return outcomes


def _flip_instead(question: Any, found: Outcome) -> dict[str, Outcome] | None:
    from ensembles.engines.probe import probe

    flip = probe(question, Budget())
    return None if flip is None else {"label": replace(flip, engine=found.engine)}


def _causes(comparison: Comparison) -> tuple[Cause, ...]:
    if comparison.exact_leaves:
        return ()
    from ensembles.sums.causes import causes

    return causes(comparison.scores or comparison.questions["label"])
