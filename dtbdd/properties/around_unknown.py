"""Properties that hold whatever a pipeline's unknown steps give."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dtbdd.checkers.result import Level
from dtbdd.errors import Error
from dtbdd.formats.sklearn.free_columns import with_free_columns
from dtbdd.formats.unknown.sameness import Spelling
from dtbdd.properties.findings import Checked, Finding, Status
from dtbdd.space.domain import Domain
from dtbdd.study.loaded import Loaded, Unread
from dtbdd.study.run_study import RunStudy

_PASSED_ON = "on", "tol", "cutoff", "margin", "strict", "jobs"


def with_proofs(study: RunStudy, ran: Checked, asked: Mapping[str, Any], check: Callable[..., Checked]) -> Checked:
    """`ran`, with what no row refuted put to `check`, on a model that is read. `asked` has `monotone` and `within`."""
    (given,), steps = study.given, study.runners[0].steps
    assert isinstance(given, Unread)
    is_whole = given.opened.serving is None and (given.model_only or not given.opened.beside)
    if len(steps) < 2 or not is_whole or all(own.verdict is Status.FAILS for own in ran.properties):
        return ran
    model, domain, untouched = _read_part(study)
    if model is None:
        return ran
    findings, scope = list(ran.properties), ran.scope
    options = {name: getattr(study.options, name) for name in _PASSED_ON}
    for at, finding in enumerate(findings):
        if finding.verdict is Status.FAILS or finding.kind == "stable" or not untouched.issuperset(finding.features):
            continue
        with suppress(Error):  # It may not apply to what is read, and the rows have had their say.
            seconds = study.budget.remaining / (len(findings) - at)
            proof = check(model, **_alone(finding, asked), **options, domain=domain, timeout=seconds)
            if proof.verdict is Status.HOLDS:
                findings[at], scope = proof.properties[0], proof.scope
    statuses = {own.verdict for own in findings}
    if Status.HOLDS not in statuses:
        return ran
    line = f"not read, and taken to give any values: {study.obstacle}"
    scope = replace(scope, lines=(line, *scope.lines), brief=(line, *scope.brief) if scope.brief else ())
    scope = scope if statuses == {Status.HOLDS} else ran.scope
    return replace(ran, properties=tuple(findings), scope=scope, level=Level.SHARED, seconds=study.budget.elapsed)


def _read_part(study: RunStudy) -> tuple[Loaded | None, Domain, set[str]]:
    """A model that gives all that the pipeline can, its domain, and the raw columns that only it reads."""
    steps = study.runners[0].steps
    with suppress(Error):
        if (freed := with_free_columns(steps)) is not None:
            is_steady = study.plain_rows is not None and study.unsteady is None and not Spelling(freed.parts).chance
            domain = Domain(features=study.options.domain.features)
            return Loaded.of(freed.pipeline), domain, freed.untouched if is_steady else set()
    with suppress(Error):
        return Loaded.of(steps[-1][1]), Domain(), set()
    return None, Domain(), set()


def _alone(finding: Finding, asked: Mapping[str, Any]) -> dict[str, Any]:
    if finding.kind == "ignores":
        return {"ignores": finding.features}
    if finding.kind == "monotone":
        return {"monotone": {name: asked["monotone"][name] for name in finding.features}}
    return {"within": asked["within"]}
