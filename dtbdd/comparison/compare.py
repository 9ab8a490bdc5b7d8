"""The verdict on two models."""

from dataclasses import replace
from typing import Any

from dtbdd import files
from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result
from dtbdd.comparison.pair_study import PairStudy
from dtbdd.comparison.verdict import verdict_of
from dtbdd.comparison.way_to_green import with_way_to_green
from dtbdd.errors import NotEquivalentError
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Listener
from dtbdd.space.domain import Domain
from dtbdd.study.loaded import all_read, loaded_or_unread
from dtbdd.study.options import Cutoff, Options, stated
from dtbdd.study.provenance import hashed_files
from dtbdd.study.study import check_certificate_path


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
    The rows of `data`, a CSV file, an array or a data frame, are in scope as they stand. With `strict`, labels
    have no tie band.
    `jobs` is a number of cores or an executor for long searches. `progress` is called with the engine at work and
    its lower and upper bound, which may be None. `replay` runs the witness, or probe rows, through the models' own
    libraries, and raises if they contradict our reading.
    An "equivalent" is written to the file `certificate` with a proof that `verify` checks, within a `timeout` of its
    own. If none can be made, that raises an error whose `result` is the verdict.

    `domain` narrows the inputs in scope, and `engine` names one engine to use alone. `trust_pickle` opens pickle and
    joblib files, which can run any code. It returns a `Result`.
    """
    check_certificate_path(certificate, a, b, data)
    options = Options(
        on=on,
        tol=tol,
        domain=stated(domain),
        cutoff=cutoff,
        margin=margin,
        strict=strict,
        engine=engine,
        timeout=timeout,
        jobs=jobs,
    )
    given = [loaded_or_unread(source, trust_pickle) for source in (a, b)]
    if (loaded := all_read(given)) is None:
        from dtbdd.comparison.by_running import verdict_by_running
        from dtbdd.study.run_study import RunStudy

        running = RunStudy(given, options, data)
        running.refuse(certificate=certificate)
        return replace(verdict_by_running(running)[0], files=hashed_files(given, running.data))
    study = PairStudy.of(loaded, options, data, progress=progress, names_categories=certificate is None)
    result = with_way_to_green(study, verdict_of(study))
    result = replace(result, seconds=study.budget.elapsed, files=hashed_files(study.loaded, study.data))
    if replay:
        from dtbdd.comparison.replay import replay_result

        result = replace(result, replay=replay_result(result, study))
    if certificate is not None and result.verdict is Verdict.EQUIVALENT:
        from dtbdd.certificates.of_verdicts import of_verdict

        files.write(certificate, of_verdict(result, study.certificate_budget()))
    return result


def assert_equivalent(a: Any, b: Any, **options: Any) -> Result:
    """Raise an `AssertionError` that shows why, unless `compare(a, b, **options)` proves them equivalent.

    An unknown verdict raises too. It returns the `Result`.
    """
    __tracebackhide__ = True
    result = compare(a, b, **options)
    if result.verdict is not Verdict.EQUIVALENT:
        raise NotEquivalentError(str(result))
    return result
