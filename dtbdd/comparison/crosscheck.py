"""Every engine that applies, on the same pair."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Coverage, Result, Witness
from dtbdd.comparison.deciding import objection_to
from dtbdd.comparison.outside_checkers import Checker, as_checker, ask
from dtbdd.comparison.pair_study import ChangeStudy
from dtbdd.comparison.verdict import from_engine
from dtbdd.diagrams.proposition import expanded
from dtbdd.errors import InternalError, UndecidedError, UsageError
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Budget, Listener
from dtbdd.space.domain import Domain
from dtbdd.study.options import Options, stated
from dtbdd.text import printable
from ensembles.engines.registry import NAMES, engine_named


@dataclass(frozen=True)
class Crosscheck:
    """Each engine's result, and why the others did not run. Its truth is that of a `Result`.

    Of `results`, those named in `checkers` are the user's. They count for `agree`, and never for the verdict.
    """

    results: dict[str, Result]
    skipped: dict[str, str]
    checkers: tuple[str, ...] = ()
    paths: tuple[str, ...] = ("", "")  # Of the models' files, to name them.

    @property
    def agree(self) -> bool:
        """False if one engine has a witness against another's proof. A flip inside a tie band contradicts nothing."""
        return _agree(self.results.values())

    @property
    def of_engines(self) -> list[Result]:
        return [result for name, result in self.results.items() if name not in self.checkers]

    @property
    def disagreement(self) -> str:
        if not _agree(self.of_engines):
            return "an engine proved what this input refutes, which is a defect in dtbdd"
        if self.verdict is Verdict.UNKNOWN:
            return "the checkers contradict each other, and no engine decided"
        said = {name: self.results[name].verdict for name in self.checkers}
        wrong = [f"{name} says {own.value}" for name, own in said.items() if own not in (self.verdict, Verdict.UNKNOWN)]
        return f"{', '.join(wrong)}, but dtbdd's verdict is {self.verdict.value}"

    @property
    def best(self) -> Result:
        order = Verdict.DIFFERENT, Verdict.EQUIVALENT, Verdict.UNKNOWN
        return min(self.of_engines, key=lambda result: (order.index(result.verdict), not result.exact))

    @property
    def verdict(self) -> Verdict:
        return self.best.verdict

    @property
    def witness(self) -> Witness | None:
        return self.best.witness

    @property
    def scope(self) -> Coverage:
        return self.best.scope

    def __bool__(self) -> bool:
        if not self.agree:
            raise InternalError(f"the engines disagree: {self.disagreement}")
        if self.verdict is Verdict.UNKNOWN:
            raise UndecidedError("no engine decided, so the verdict is neither true nor false")
        return self.verdict is Verdict.EQUIVALENT

    def to_dict(self) -> dict[str, Any]:
        keys = "verdict", "exact", "seconds", "reason"
        rows = {name: result.to_dict() for name, result in self.results.items()}
        engines = [{"engine": name} | {key: row[key] for key in keys} for name, row in rows.items()]
        return self.best.to_dict() | {"agree": self.agree, "engines": engines, "skipped": dict(self.skipped)}

    def __str__(self) -> str:
        from dtbdd.report.as_text import as_text
        from dtbdd.report.wording.crosschecks import crosscheck_report

        return printable(as_text(crosscheck_report(self)))


def _agree(results: Iterable[Result]) -> bool:
    return not {Verdict.EQUIVALENT, Verdict.DIFFERENT} <= {result.verdict for result in results if result.exact}


def crosscheck(
    a: Any,
    b: Any,
    on: str = "all",
    tol: float | None = None,
    domain: Domain | None = None,
    timeout: float | None = 60,
    jobs: Jobs = None,
    *,
    checkers: Mapping[str, Any] | None = None,
    isolate: bool = False,
    strict: bool = False,
    trust_pickle: bool = False,
    progress: Listener | None = None,
) -> Crosscheck:
    """Run `compare` with every engine that applies, each for up to `timeout` seconds.

    `checkers` names your own, which are asked after the engines. Each is a function of the two loaded models that
    returns True, False or None, or a command line with {a} and {b}. With `isolate`, a function runs in a forked
    process, which is killed with its children at the deadline.

    The result has the `verdict` and the `witness`, whether all `agree`, and by engine the `results` and why the others
    were `skipped`.
    """
    outside = _named_checkers({} if checkers is None else checkers, (a, b), isolate)
    options = Options(on=on, tol=tol, domain=stated(domain), strict=strict, timeout=timeout, jobs=jobs)
    study = ChangeStudy.of((a, b), options, trust_pickle=trust_pickle)
    comparison = study.comparison(study.plainest)
    results, skipped = {}, {}
    for name in NAMES:
        engine = engine_named(name)
        if objection := objection_to(engine, comparison):
            skipped[name] = objection
        else:
            results[name] = from_engine(study, engine, Budget(timeout, progress, jobs))
    for name, checker in outside.items():
        budget = Budget(timeout, progress)
        budget.report(name)
        said, reason, _ = ask(checker, expanded(*comparison.given), budget)
        verdict = {True: Verdict.EQUIVALENT, False: Verdict.DIFFERENT, None: Verdict.UNKNOWN}[said]
        results[name] = Result(
            verdict, None, comparison.scope, name, budget.elapsed, exact=said is not None, reason=reason
        )
    return Crosscheck(results, skipped, tuple(outside), tuple(own.path or "" for own in study.loaded))


def _named_checkers(checkers: Mapping[str, Any], given: tuple[Any, Any], isolate: bool) -> dict[str, Checker]:
    if not isinstance(checkers, Mapping) or not all(isinstance(name, str) for name in checkers):
        raise UsageError('checkers must map names to functions or commands, as in {"mine": f}')
    if taken := [name for name in checkers if name in NAMES]:
        raise UsageError(f"{taken[0]!r} is the name of an engine; give the checker another")
    return {name: as_checker(checker, given, isolate) for name, checker in checkers.items()}
