"""Every engine that applies, on the same pair."""

from dataclasses import dataclass
from typing import Any

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Coverage, Result, Witness
from dtbdd.checkers.wording import details, headline, scope_lines, witness_lines
from dtbdd.comparison.deciding import objection_to
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.verdict import from_engine
from dtbdd.errors import InternalError, UndecidedError
from dtbdd.formats.load import load
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Budget, Listener
from dtbdd.space.domain import Domain
from ensembles.engines.registry import NAMES, engine_named


@dataclass(frozen=True)
class Crosscheck:
    """Each engine's result, and why the others did not run. Its truth is that of a `Result`."""

    results: dict[str, Result]
    skipped: dict[str, str]

    @property
    def agree(self) -> bool:
        """False if one engine has a witness against another's proof. A flip inside a tie band contradicts nothing."""
        exact = {result.verdict for result in self.results.values() if result.exact}
        return not {Verdict.EQUIVALENT, Verdict.DIFFERENT} <= exact

    @property
    def _best(self) -> Result:
        order = Verdict.DIFFERENT, Verdict.EQUIVALENT, Verdict.UNKNOWN
        return min(self.results.values(), key=lambda result: (order.index(result.verdict), not result.exact))

    @property
    def verdict(self) -> Verdict:
        return self._best.verdict

    @property
    def witness(self) -> Witness | None:
        return self._best.witness

    @property
    def scope(self) -> Coverage:
        return self._best.scope

    def __bool__(self) -> bool:
        if not self.agree:
            raise InternalError("the engines disagree")
        if self.verdict is Verdict.UNKNOWN:
            raise UndecidedError("no engine decided, so the verdict is neither true nor false")
        return self.verdict is Verdict.EQUIVALENT

    def to_dict(self) -> dict[str, Any]:
        keys = "verdict", "exact", "seconds", "reason"
        rows = {name: result.to_dict() for name, result in self.results.items()}
        engines = [{"engine": name} | {key: row[key] for key in keys} for name, row in rows.items()]
        return self._best.to_dict() | {"agree": self.agree, "engines": engines, "skipped": dict(self.skipped)}

    def __str__(self) -> str:
        decided = sum(result.verdict is self.verdict for result in self.results.values())
        lines = [f"{self.verdict.value.upper()}: by {decided} of {len(self.results)} engines"]
        if self.verdict is Verdict.EQUIVALENT:
            lines = [f"{lines[0]}, {headline(self._best)}", *(f"  {line}" for line in details(self._best))]
        if not self.agree:
            lines = ["DISAGREEMENT: an engine proved what this input refutes, which is a defect in dtbdd"]
        lines += [*(witness_lines(self.witness) if self.witness else []), ""]
        for name, result in self.results.items():
            lines.append(f"  {name:<11}{result.verdict.value:<11}{result.seconds:8.3f} s  {result.reason}".rstrip())
        lines += [f"  {name:<11}skipped: {why}" for name, why in self.skipped.items()]
        return "\n".join(lines + scope_lines(self.scope))


def crosscheck(
    a: Any,
    b: Any,
    on: str = "all",
    tol: float | None = None,
    domain: Domain | None = None,
    timeout: float | None = 60,
    jobs: Jobs = None,
    *,
    strict: bool = False,
    trust_pickle: bool = False,
    progress: Listener | None = None,
) -> Crosscheck:
    """Run `compare` with every engine that applies, each for up to `timeout` seconds."""
    comparison = Comparison(load(a, trust_pickle), load(b, trust_pickle), on, tol, domain)
    results, skipped = {}, {}
    for name in NAMES:
        engine = engine_named(name)
        if objection := objection_to(engine, comparison):
            skipped[name] = objection
        else:
            results[name] = from_engine(comparison, engine, Budget(timeout, progress, jobs), strict)
    return Crosscheck(results, skipped)
