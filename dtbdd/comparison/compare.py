"""The verdict on two models."""

import os
from dataclasses import replace
from typing import Any

from dtbdd import files
from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result
from dtbdd.comparison.deciding import objection_to
from dtbdd.comparison.questions import Comparison, Cutoff, domain_for_data, unexpanded
from dtbdd.comparison.silence import with_silence
from dtbdd.comparison.verdict import from_data, from_engine
from dtbdd.errors import NotEquivalentError, UsageError
from dtbdd.formats.load import load
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Budget, Listener, OutOfBudget
from dtbdd.space.domain import Domain
from ensembles.engines.registry import DIAGRAM_ENGINES, engine_named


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
    cutoff: Cutoff = None,
    margin: float | None = None,
    data: Any = None,
    strict: bool = False,
    trust_pickle: bool = False,
    replay: bool = False,
    progress: Listener | None = None,
    certificate: files.StrPath | None = None,
) -> Result:
    """Prove that `a` and `b` agree on every input in scope, or find an input where they differ.

    Each is a model, a path or a fitted object. `on` is "label", "score" or "all" that both have. Scores may differ by
    `tol`, which by default allows for numbers stored in float32. After `timeout` seconds the verdict is unknown.
    With `cutoff`, or one for each model, the second class is given from that probability or value on. A flip then
    counts only where both models are at least `margin` from it.
    The rows of `data`, a CSV file, an array or a data frame, are in scope as they stand. With `strict`, an
    "equivalent" that has caveats is unknown.
    `jobs` is a number of cores or an executor for long searches. `progress` is called with the engine at work and
    its lower and upper bound, which may be None. `replay` runs the witness, or probe rows, through the models' own
    libraries, and raises if they contradict our reading.
    An "equivalent" is written to the file `certificate` with a proof that `verify` checks, within a `timeout` of its
    own. If none can be made, that raises an error whose `result` is the verdict.
    """
    check_certificate_path(certificate, a, b, data)
    chosen = engine_named(engine)
    left, right = loaded = load(a, trust_pickle), load(b, trust_pickle)
    budget = Budget(timeout, jobs=jobs)
    if data is not None:
        from dtbdd.tables import opened

        data = opened(data)
    domain = domain_for_data(domain, data, left, right)
    if engine in DIAGRAM_ENGINES and cutoff is None:
        left, right = unexpanded(left, right, on)
    comparison = None
    try:
        with budget.watching():
            comparison = Comparison(left, right, on, tol, domain, chosen.as_sums, cutoff, margin, silence=True)
            listen(comparison, budget, progress)
            if objection := objection_to(chosen, comparison):
                raise UsageError(f"the engine {engine} does not apply here: {objection}")
            rows, result = None, None
            if data is not None:
                from dtbdd.comparison.user_rows import UserRows

                rows = UserRows(data, comparison.pair.cells.scope)
                result = from_data(comparison, rows, rows.severities(comparison), budget)
            if result is None:
                result = with_silence(from_engine(comparison, chosen, budget, strict, rows), comparison, budget, strict)
    except OutOfBudget as stop:
        from dtbdd.comparison.out_of_time import out_of_time

        result = out_of_time(stop, comparison, budget)
    if result.comparison is not None and timeout is not None:
        result.comparison.timeout = timeout
    result = replayed(result, a, b) if replay else result
    if certificate is not None and result.verdict is Verdict.EQUIVALENT:
        from dtbdd.comparison.certifying import of_verdict

        files.write(certificate, of_verdict(result, *loaded, Budget(timeout)))
    return result


def check_certificate_path(path: files.StrPath | None, *inputs: Any) -> None:
    """Before any work, refuse a certificate that could not be written, or that would replace one of `inputs`."""
    if path is not None:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"certificate must be a path, not {type(path).__name__}")
        files.check_output(path, [source for source in inputs if isinstance(source, str | os.PathLike)])


def replayed(result: Result, a: Any, b: Any) -> Result:
    """`result` with what the libraries say. `a` and `b` are the files or objects that its models were read from."""
    from dtbdd.comparison.replay import replay_result

    return replace(result, replay=replay_result(result, (a, b)))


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
